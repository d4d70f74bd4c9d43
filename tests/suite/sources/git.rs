//! Git sources: tags, branches, commits and links.

use super::*;
use crate::support::git::GitRepo;

fn upstream<'a>(project: &'a Project, tag: &str, release: &Release) -> (GitRepo<'a>, String) {
    let repo = GitRepo::init(project, "../upstream.git");
    release.write(project, "../upstream.git/deploy/demo");
    let commit = repo.release(tag);
    (repo, commit)
}

fn init_at(project: &Project, name: &str) -> Run {
    project.run(&["init", &format!("../upstream.git/deploy/demo@{name}"), "--layout", "fork"])
}

#[test]
fn a_moved_tag_is_a_mismatch_even_with_a_warm_cache() {
    let project = need!(project());
    let (repo, first) = upstream(&project, "v1.0.0", &demo("1.0.0"));
    repo.git(&["tag", "--force", "--annotate", "-m", "annotated", "v1.0.0"]);
    init_at(&project, "v1.0.0").ok();
    assert_eq!(pin(&project)["commit"], first);

    let second = repo.release("v1.0.0");
    refused(&project, || project.run(&["sync"]))
        .says("tag has moved")
        .says(&first)
        .says(&second)
        .says("files are the same");
    project.run(&["sync", "--accept-digest"]).ok();
    assert_eq!((&pin(&project)["commit"], &pin(&project)["accepted"]["replaces"]), (&json!(second), &json!(first)));

    repo.clear();
    repo.release("v1.0.0");
    refused(&project, || project.run(&["sync"])).says("tag has moved").says("no chart at `/deploy/demo`");
}

#[test]
fn a_branch_stays_on_its_commit_and_a_commit_can_be_abbreviated() {
    let project = need!(project());
    let (repo, first) = upstream(&project, "first", &demo("1.0.0"));
    assert_eq!(init_at(&project, "main").ok().stderr.matches("Fetching").count(), 1);
    project.write("../upstream.git/deploy/demo/values.yaml", "greeting: goodbye\n");
    repo.release("second");
    repo.git(&["tag", "--delete", "first"]);
    forget_downloads(&project);
    project.run(&["sync", "--locked"]).ok();
    assert_eq!(pin(&project)["commit"], first);

    let other = need!(super::project());
    other.run(&["init", &format!("{}/deploy/demo@{}", repo.url(), &first[..8])]).ok();
    assert_eq!(pin(&other)["commit"], first);
}

#[test]
fn a_tag_that_holds_another_version_points_to_the_right_one() {
    let project = need!(project());
    let (repo, _) = upstream(&project, "v1.1.0", &demo("1.0.0"));
    demo("1.1.0").write(&project, "../upstream.git/deploy/demo");
    repo.release("helm-chart-1.1.0");
    refused(&project, || init_at(&project, "v1.1.0"))
        .says("demo 1.0.0, not 1.1.0")
        .says("the tag helm-chart-1.1.0 holds");
    refused(&project, || init_at(&project, "v1.1.1")).says("nearest refs are v1.1.0");
    refused(&project, || project.run(&["init", "../upstream.git/chart@main"])).says("these directories: deploy/demo");

    init_at(&project, "helm-chart-1.1.0").ok();
    repo.release("helm-chart-1.2.0");
    repo.release("v1.3.0");
    assert_eq!(project.run(&["outdated", "--format", "json"]).ok().json()["charts"][0]["newer"], json!(["1.2.0"]));
}

#[cfg(unix)]
#[test]
fn links_are_followed_within_the_repository_and_never_out_of_it() {
    let project =
        need!(project()).file("../private.txt", "not for the chart").file("../upstream.git/docs/a.txt", "shared");
    let (repo, _) = upstream(&project, "plain", &demo("1.0.0"));
    let link = |target: &str| {
        let path = project.path("../upstream.git/deploy/demo/linked");
        let _ = std::fs::remove_file(&path);
        std::os::unix::fs::symlink(target, path).unwrap();
        repo.release("linked");
    };
    for (target, fault) in [
        ("../../../private.txt", "leads outside the repository"),
        (project.path("../private.txt").to_str().unwrap(), "leads outside the repository"),
        ("linked", "leads in a circle"),
        ("..", "leads in a circle"),
        ("missing", "leads to nothing"),
    ] {
        link(target);
        refused(&project, || init_at(&project, "linked")).says("deploy/demo").says(fault);
    }
    project.write("../upstream.git/deploy/demo/.helmignore", "*.bak\n");
    project.write("../upstream.git/deploy/demo/old.bak", "ignored");
    link("../../docs");
    init_at(&project, "linked").ok();
    assert_eq!(project.read("chart/linked/a.txt"), "shared");
    assert!(!project.path("chart/old.bak").exists());
}

#[test]
fn the_users_git_set_up_applies_and_their_repository_is_left_alone() {
    let project = need!(project());
    let (repo, _) = upstream(&project, "v1.0.0", &demo("1.0.0"));
    let named = Server::start();
    project
        .write("../home/.gitconfig", format!("[url \"{}\"]\n  insteadOf = {}\n", repo.url(), named.url("/demo.git")));
    let own = GitRepo::init(&project, "../own").path.join(".git");
    let before = project.snapshot("../own");
    let project = project.env("GIT_DIR", own);
    project.run(&["init", &named.url("/demo.git/deploy/demo@v1.0.0")]).ok();
    assert_eq!(pin(&project)["source"]["git"], named.url("/demo.git"));
    assert!(named.requests().is_empty() && project.snapshot("../own") == before);
}

#[test]
fn a_submodule_in_the_chart_is_refused_and_one_elsewhere_is_not() {
    let project = need!(project());
    let (repo, commit) = upstream(&project, "plain", &demo("1.0.0"));
    let add_submodule = |path: &str, tag: &str| {
        repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
        repo.git(&["commit", "-m", tag]);
        repo.git(&["tag", tag]);
    };
    add_submodule("third-party", "outside");
    add_submodule("deploy/demo/vendor", "inside");
    project.write("../upstream.git/deploy/demo/.helmignore", "vendor/\n");
    repo.git(&["add", "deploy/demo/.helmignore"]);
    add_submodule("more", "ignored");

    refused(&project, || init_at(&project, "inside")).says("deploy/demo/vendor is a git submodule");
    refused(&project, || project.run(&["init", "../upstream.git/third-party/chart@inside"]))
        .says("third-party is a git submodule");
    let with_crds = ["init", "../upstream.git/deploy/demo@plain", "--crds", "../upstream.git/deploy@inside"];
    refused(&project, || project.run(&with_crds)).says("deploy/demo/vendor is a git submodule");
    for tag in ["outside", "ignored"] {
        need!(super::project()).run(&["init", &format!("{}/deploy/demo@{tag}", repo.url())]).ok();
    }
}

#[test]
fn any_ref_can_be_named() {
    let project = need!(project());
    let (repo, first) = upstream(&project, "first", &demo("1.0.0"));
    let second = repo.release("second");
    repo.git(&["update-ref", "refs/pull/7/head", &second]);
    repo.git(&["branch", "first", &second]);
    repo.git(&["tag", "+odd", &first]);
    let unmerged = repo.git(&["commit-tree", "HEAD^{tree}", "-m", "on no branch"]);
    repo.git(&["update-ref", "refs/merge-requests/3/head", &unmerged]);
    for (name, commit) in [
        ("refs/pull/7/head", &second),
        ("merge-requests/3/head", &unmerged),
        ("first", &first),
        ("tags/first", &first),
        ("heads/first", &second),
        ("refs/heads/first", &second),
        ("+odd", &first),
    ] {
        let other = need!(super::project());
        other.run(&["init", &format!("{}/deploy/demo@{name}", repo.url())]).ok();
        forget_downloads(&other);
        other.run(&["sync", "--locked"]).ok();
        assert_eq!(&pin(&other)["commit"], commit, "{name}");
    }
    refused(&project, || init_at(&project, "refs/pull/8/head")).says("no tag, branch or commit `refs/pull/8/head`");
}

#[test]
fn a_branch_that_has_a_new_version_is_followed_with_bump() {
    let project = need!(project());
    let (repo, _) = upstream(&project, "v1.0.0", &demo("1.0.0"));
    init_at(&project, "main").ok();
    demo("1.0.1").write(&project, "../upstream.git/deploy/demo");
    let second = repo.release("v1.0.1");
    refused(&project, || project.run(&["sync", "--accept-digest"])).says("run `crdpack bump 1.0.1`");
    refused(&project, || project.run(&["bump"])).says("run `crdpack bump VERSION`");
    project.run(&["bump", "1.0.1"]).ok();
    assert_eq!(
        (&pin(&project)["commit"], &project.yaml("kptfile")["upstream"]["ref"]),
        (&json!(second), &json!("main"))
    );
}
