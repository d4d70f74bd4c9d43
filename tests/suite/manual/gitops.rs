//! examples/argocd does what its README says, and the job for Renovate comments on it.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{blocks, read, shell, shell_project};
use crate::support::git::GitRepo;
use crate::support::server::{Reply, Server};
use crate::support::{tools, yaml_documents};

#[test]
fn the_argo_cd_example_verifies_and_its_bump_gets_one_comment() {
    need!(tools::program("curl").and(tools::program("jq")));
    let project = need!(shell_project()).env("CHARTS", tools::repository().join("tests/repository"));
    project.exec("cp", &["-r", tools::repository().join("examples/argocd/.").to_str().unwrap(), "."]).ok();
    let base = GitRepo::init(&project, "").release("base");
    let readme = read("examples/argocd/README.md");
    let [verify, bump] = blocks(&readme, "sh")[..] else { panic!("the README has two blocks") };
    shell(&project, verify).ok().says("0 errors, 0 warnings");
    let mirror = verify.lines().next().unwrap();
    shell(&project, &format!("{mirror}\n{bump}"))
        .exits(1)
        .says("Breaking changes in: widget-operator")
        .says("Images to mirror");

    let (gitlab, notes) = (Server::start(), Arc::new(Mutex::new(vec![json!({"id": 6, "body": "Looks good"})])));
    let (path, listed) = ("/projects/1/merge_requests/2/notes", notes.clone());
    gitlab.handle(path, move |_| Reply::ok(json!(*listed.lock().unwrap()).to_string()));
    gitlab.serve(&format!("{path}/7"), "{}");
    let job = yaml_documents(&read("examples/ci/gitlab-renovate.yaml")).remove(0)["upgrade-notice"].take();
    let project = project
        .env("UMBRELLA", job["variables"]["UMBRELLA"].as_str().unwrap())
        .env("CI_API_V4_URL", gitlab.url(""))
        .env("CI_MERGE_REQUEST_PROJECT_ID", "1")
        .env("CI_MERGE_REQUEST_IID", "2")
        .env("CI_MERGE_REQUEST_DIFF_BASE_SHA", base)
        .env("COMMENT_TOKEN", "token");
    let script = format!("{mirror}\n{}", job["script"][0].as_str().unwrap());
    shell(&project, &script).exits(1);
    let comment: Value = serde_json::from_str(&project.read("comment.json")).unwrap();
    assert!(comment["body"].as_str().unwrap().contains("| widget-operator | moved | 0.2.0 | 1.0.0 |"), "{comment}");
    notes.lock().unwrap().push(json!({"id": 7, "body": comment["body"]}));
    shell(&project, &script).exits(1);
    let writes = gitlab.requests().into_iter().filter(|request| !request.body.is_empty());
    assert_eq!(Vec::from_iter(writes.map(|request| request.path)), [path.to_owned(), format!("{path}/7")]);

    // GitHub lists a pull request's comments at one path, and edits one at another.
    let (github, paths) = (Server::start(), ["/repos/a/b/issues/2/comments", "/repos/a/b/issues/comments/7"]);
    let listed = notes.clone();
    github.handle(paths[0], move |_| Reply::ok(json!(*listed.lock().unwrap()).to_string()));
    github.serve(paths[1], "{}");
    let job = yaml_documents(&read("examples/ci/github-renovate.yaml")).remove(0)["jobs"]["upgrade-notice"].take();
    let project = project
        .env("GITHUB_API_URL", github.url(""))
        .env("GITHUB_REPOSITORY", "a/b")
        .env("NUMBER", "2")
        .env("BASE", "HEAD");
    let script = format!("{mirror}\n{}", job["steps"][3]["run"].as_str().unwrap());
    shell(&project, &script).exits(1);
    notes.lock().unwrap().pop();
    shell(&project, &script).exits(1);
    let writes = github.requests().into_iter().filter(|request| !request.body.is_empty());
    assert_eq!(Vec::from_iter(writes.map(|request| request.path)), [paths[1], paths[0]]);
}
