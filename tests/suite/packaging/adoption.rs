//! Packages that were made by hand: finding their drift, and taking them over.

use serde_json::Value;

use super::{crd, crd_files, package, project, sample_repository};
use crate::support::Project;
use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;

const UPSTREAM_URL: &str = "https://github.com/external-secrets/external-secrets";

/// A real package, with git sent to a repository of these upstream trees in place of the real one.
fn real_package(corpus: &Corpus, tree: &str, tags: &[&str]) -> Option<Project> {
    let project = project()?;
    corpus.unpack(&format!("trees/{tree}"), &project.path(""));
    let repo = GitRepo::init(&project, "../upstream");
    for tag in tags {
        repo.clear();
        corpus.unpack(&format!("trees/external-secrets-upstream-{tag}"), &repo.path);
        repo.release(tag);
    }
    project.write("../home/.gitconfig", format!("[url \"{}\"]\ninsteadOf = {UPSTREAM_URL}\n", repo.url()));
    Some(project)
}

fn saying(findings: &[Value], words: &str) -> usize {
    findings.iter().filter(|finding| finding["message"].as_str().unwrap().contains(words)).count()
}

#[test]
fn a_real_wrappers_drift_is_found_and_mended() {
    let corpus = need!(Corpus::with(&["trees/bigbang-external-secrets-1.3.1"]));
    let project = need!(real_package(&corpus, "bigbang-external-secrets-1.3.1-bb.1", &[]));
    let run = project.run(&["verify", "chart/", "--offline", "--format=json"]).exits(1);
    let drift = run.findings("crd-drift");
    assert_eq!([saying(&drift, "missing"), saying(&drift, "differs"), saying(&drift, "in its API")], [3, 18, 12]);
    assert_eq!(saying(&run.findings("pin-mismatch"), "helm-chart-0.16.2"), 1);
    run.says("3 missing").says("18 differing, 12 in more than descriptions");

    let before = project.snapshot("chart");
    project.run(&["init", "--offline"]).ok().says("--take-ownership");
    assert!(project.snapshot("chart") == before);
    project
        .run(&["sync", "--offline"])
        .ok()
        .says("replaced the hand-copied chart/crds/bundle.yaml")
        .never_says("--take-ownership");
    assert_eq!(project.snapshot("chart/crds").len(), 23);
    assert!(project.snapshot("crds-before-crdpack")["bundle.yaml"] == before["crds/bundle.yaml"]);
    for spared in ["Chart.yaml", "Chart.lock", "values.yaml"] {
        assert!(project.snapshot("chart")[spared] == before[spared], "{spared}");
    }
    assert!(project.run(&["verify", "--offline", "--format=json"]).ok().findings("crd-drift").is_empty());
    assert_eq!(package(&project), "dist/external-secrets-1.3.1-bb.1.tgz");
}

#[test]
fn a_real_fork_is_adopted_though_its_ref_and_commit_disagree() {
    let corpus = need!(Corpus::with(&["trees/bigbang-external-secrets-0.9.15", "trees/external-secrets-upstream-"]));
    let project = need!(real_package(
        &corpus,
        "bigbang-external-secrets-0.9.15-bb.3",
        &["v0.9.15", "v0.9.18", "helm-chart-0.9.18"]
    ));
    let before = project.snapshot("chart");
    project.run(&["init"]).ok().says("the ref v0.9.15 is not at the commit");
    assert!(project.snapshot("chart") == before);
    let kptfile = project.yaml("kptfile");
    assert_eq!(
        [&kptfile["layout"], &kptfile["suffix"], &kptfile["crds"]["sources"][0]["directory"]],
        ["fork", "bb", "deploy/crds"]
    );

    project.run(&["sync", "--offline"]).ok();
    assert_eq!(crd_files(&project, "chart/crds").len(), 13);
    assert!(!project.path("crds-before-crdpack").exists());
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "0.9.15-bb.3");
    assert_eq!(
        project.yaml("chart/Kptfile")["upstream"]["git"]["commit"],
        project.yaml("kptfile.lock")["upstream"]["commit"]
    );
}

/// A wrapper of the sample operator, with one CRD copied by kpt v1 from a git repository.
fn hand_made() -> Option<Project> {
    let project = project()?;
    let repo = GitRepo::init(&project, "../upstream");
    project.write("../upstream/crds/bundle.yaml", crd("Widget"));
    let commit = repo.release("v0.1.0");
    let git = format!("  git: {{repo: '{}', directory: /crds, ref: v0.1.0", repo.url());
    project.write(
        "chart/crds/Kptfile",
        format!(
            "apiVersion: kpt.dev/v1\nkind: Kptfile\nupstream:\n{git}}}\nupstreamLock:\n{git}, commit: '{commit}'}}\n"
        ),
    );
    project.write(
        "chart/charts/widget-operator-0.2.0.tgz",
        std::fs::read(format!("{}/widget-operator-0.2.0.tgz", sample_repository())).unwrap(),
    );
    let dependency =
        format!("{{name: widget-operator, version: 0.2.0, alias: upstream, repository: '{}'}}", sample_repository());
    let project = project.file(
        "chart/Chart.yaml",
        format!("apiVersion: v2\nname: widgets\nversion: 0.2.0-bb.2\ndependencies:\n- {dependency}\n"),
    );
    Some(
        project
            .file("chart/values.yaml", "upstream:\n  crds: {install: false}\n")
            .file("chart/crds/bundle.yaml", crd("Widget")),
    )
}

#[test]
fn a_bundle_with_local_edits_is_not_replaced() {
    for edited_before_init in [true, false] {
        let project = need!(hand_made());
        let edit = || project.replace("chart/crds/bundle.yaml", "Namespaced", "Cluster");
        edited_before_init.then(edit);
        project.run(&["init"]).ok();
        (!edited_before_init).then(edit);
        let before = project.snapshot("");
        project.run(&["sync"]).exits(2).says("bundle.yaml holds local edits");
        assert!(project.snapshot("") == before);
        project.run(&["sync", "--force"]).ok();
        assert!(project.read("crds-before-crdpack/bundle.yaml").contains("Cluster"));
    }
}

#[test]
fn an_unedited_bundle_goes_and_the_packages_own_crd_stays() {
    let project = need!(hand_made()).file("chart/crds/own.yaml", crd("Own"));
    project.run(&["init"]).ok();
    project.run(&["sync"]).ok();
    assert_eq!(
        project.snapshot("chart/crds").into_keys().collect::<Vec<_>>(),
        ["gadgets.example.com.yaml", "own.yaml", "widgets.example.com.yaml"]
    );
    assert!(!project.path("crds-before-crdpack").exists());
}

#[test]
fn pins_that_disagree_are_reported() {
    let project = need!(hand_made());
    let mismatches = || project.run(&["verify", "chart", "--format=json"]).findings("pin-mismatch");
    assert_eq!(saying(&mismatches(), "crds/Kptfile is pinned to v0.1.0"), 1);
    project.replace("chart/crds/Kptfile", "v0.1.0", "v0.2.0");
    assert!(mismatches().is_empty());

    project.write("chart/Chart.lock", "dependencies:\n- {name: widget-operator, version: 0.1.0}\n");
    assert_eq!(saying(&mismatches(), "Chart.lock names another version"), 1);
    project.replace("chart/Chart.lock", "0.1.0", "0.2.0");
    assert_eq!(saying(&mismatches(), "made for other dependencies"), 1);
    project.replace("chart/Chart.yaml", "version: 0.2.0,", "version: 1.0.0,");
    assert_eq!(mismatches()[0]["severity"], "error");
}

#[test]
fn copies_that_match_are_no_drift() {
    let project = need!(hand_made());
    std::fs::remove_dir_all(project.path("chart/crds")).unwrap();
    project.run(&["extract", "chart", "--out", "chart/crds"]).ok();
    assert!(project.run(&["verify", "--format=json"]).findings("crd-drift").is_empty());
    std::fs::remove_file(project.path("chart/crds/gadgets.example.com.yaml")).unwrap();
    assert_eq!(
        project.run(&["verify", "--format=json"]).exits(1).findings("crd-drift")[0]["object"],
        "CustomResourceDefinition/gadgets.example.com"
    );
}

#[test]
fn of_two_aliases_init_and_sync_choose_the_same() {
    let entry = |alias| {
        format!("- {{name: widget-operator, version: 0.1.0, alias: {alias}, repository: '{}'}}\n", sample_repository())
    };
    let chart =
        format!("apiVersion: v2\nname: both\nversion: 1.0.0\ndependencies:\n{}{}", entry("edge"), entry("upstream"));
    let project = need!(super::project())
        .file("chart/Chart.yaml", chart.replace("alias: edge", "alias: edge, condition: edge.enabled"));
    project.write("chart/values.yaml", "edge: {enabled: false}\n");
    project.run(&["init"]).ok();
    project.run(&["sync", "--force"]).ok();
    let values = project.yaml("chart/values.yaml");
    assert_eq!((&values["upstream"]["crds"]["install"], &values["edge"]["crds"]), (&false.into(), &().into()));
    assert!(super::crd_files(&project, "chart/crds").contains(&"widgets.example.com".to_owned()));
}

#[test]
fn a_wrapper_whose_library_is_not_vendored_is_adopted() {
    let project = need!(project());
    project.write("../lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 1.0.0, type: library}");
    project.write("../lib/templates/_map.tpl", "{{ define \"lib.name\" }}ours{{ end }}");
    project.exec("helm", &["package", "../lib", "-d", "../site"]).ok();
    project.exec("helm", &["repo", "index", "../site"]).ok();
    let mirrors = format!(
        "https://a.example.com={},https://b.example.com={}",
        sample_repository(),
        project.path("../site").display()
    );
    let project = project.env("CRDPACK_MIRRORS", mirrors);
    project.write(
        "chart/Chart.yaml",
        "apiVersion: v2\nname: widgets\nversion: 0.1.0\ndependencies:\n\
         - {name: widget-operator, version: 0.1.0, repository: 'https://a.example.com', alias: upstream}\n\
         - {name: lib, version: 1.0.0, repository: 'https://b.example.com'}\n",
    );
    project.write(
        "chart/templates/map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ include \"lib.name\" . }}\n",
    );
    project.run(&["init"]).ok();
    project.run(&["sync"]).ok();
    project.exec("helm", &["template", "chart"]).ok().says("name: ours");
}
