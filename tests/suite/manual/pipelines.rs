//! The Renovate rule and the CI examples, with their own scripts.

use std::path::Path;

use serde_json::Value;

use super::{blocks, read, shell, shell_project};
use crate::diff::bump_many::{packages, versions};
use crate::packaging::sample_repository;
use crate::support::git::GitRepo;
use crate::support::server::{PASSWORD, Registry, Server, Tls, USERNAME};
use crate::support::{Project, tools, yaml_documents};

#[test]
fn the_renovate_rule_finishes_what_renovate_began_and_no_more() {
    let project = need!(packages()).file("c/tests/values.yaml", "image: {repository: a/b, tag: 1.0.0}\n");
    let repo = GitRepo::init(&project, "");
    repo.release("base");
    project.replace("a/chart/Chart.yaml", "lib, version: 0.1.0", "lib, version: 0.2.0");
    project.replace("b/chart/Chart.yaml", "core, version: 1.0.0", "core, version: 2.0.0");
    project.replace("c/tests/values.yaml", "1.0.0", "1.0.1");

    let config: Value = serde_json::from_str(blocks(&read("docs/bumping.md"), "json")[0]).unwrap();
    let tasks = &config["packageRules"][0]["postUpgradeTasks"];
    let command: Vec<&str> = tasks["commands"][0].as_str().unwrap().split(' ').skip(1).collect();
    for _ in 0..2 {
        project.run(&command).ok();
        assert_eq!(versions(&project), ["1.0.0-bb.1", "2.0.0-bb.0", "1.0.0-bb.0"]);
    }
    // Renovate commits its own edits, and what the filters match.
    repo.git(&["add", "c/tests/values.yaml"]);
    for filter in tasks["fileFilters"].as_array().unwrap() {
        let matched = repo.git(&["ls-files", "--cached", "--others", &format!(":(glob){}", filter.as_str().unwrap())]);
        repo.git(&[&["add", "--all", "--"][..], &Vec::from_iter(matched.lines()), &["c/tests"]].concat());
    }
    assert_eq!(repo.git(&["ls-files", "--modified", "--others", "--exclude-standard"]), "");
    project.run(&["package", "--base=base"]).ok();
}

/// A machine with no crdpack, on which `../local` stands for /usr/local, and a server that has a release.
fn runner(server: &Server) -> Option<Project> {
    tools::program("curl").and(tools::program("jq"))?;
    let project = shell_project()?;
    project.write(
        "../release/crdpack/bin/crdpack",
        format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_crdpack")),
    );
    project.write("../local/bin/sudo", "#!/bin/sh\nexec \"$@\"\n");
    shell(&project, "cd ../release; chmod +x crdpack/bin/* ../local/bin/*; tar -czf a.tar.gz crdpack").ok();
    server.serve("/a.tar.gz", std::fs::read(project.path("../release/a.tar.gz")).unwrap());
    let path = std::env::join_paths([project.path("../local/bin")].into_iter().chain(tools::search_path())).unwrap();
    Some(project.env("PATH", path).env("CRDPACK_URL", server.url("/a.tar.gz")))
}

fn run_lines<'a>(project: &Project, lines: impl IntoIterator<Item = &'a Value>) {
    for line in lines.into_iter().filter_map(Value::as_str) {
        shell(project, &line.replace("/usr/local", "../local")).ok();
    }
}

#[test]
fn the_github_workflow_builds_each_package_that_it_lists() {
    let server = Server::start();
    let mut project = need!(runner(&server)).env("GITHUB_OUTPUT", "../output").file("apps/a b/.keep", "");
    project.run(&["-C", "apps/a b", "init", "widget-operator", "--repo", &sample_repository()]).ok();
    let jobs = yaml_documents(&read("examples/ci/github-actions.yaml")).remove(0)["jobs"].take();
    let steps = |job: &str| jobs[job]["steps"].as_array().unwrap().iter().map(|step| &step["run"]);
    run_lines(&project, steps("list"));
    let matrix: Vec<Value> =
        serde_json::from_str(project.read("../output").strip_prefix("packages=").unwrap()).unwrap();
    let [package] = &matrix[..] else { panic!("{matrix:?}") };
    project = project.env("PACKAGE", package["path"].as_str().unwrap());
    run_lines(&project, steps("package"));
    assert_eq!(serde_json::from_str::<Value>(&project.read("findings.sarif")).unwrap()["version"], "2.1.0");
    assert!(project.snapshot("apps/a b/dist").keys().any(|file| Path::new(file).extension().unwrap() == "tgz"));
}

#[test]
fn the_gitlab_pipeline_publishes_what_helm_can_pull() {
    let (server, registry) = (Server::start(), need!(Registry::start(Tls::PrivateCa)));
    let project = need!(runner(&server))
        .env("SSL_CERT_FILE", registry.file("ca.pem"))
        .env("CI_REGISTRY", &registry.host)
        .env("CI_REGISTRY_IMAGE", format!("{}/group", registry.host))
        .env("CI_REGISTRY_USER", USERNAME)
        .env("CI_REGISTRY_PASSWORD", PASSWORD);
    project.run(&["init", "widget-operator", "--repo", &sample_repository(), "--version=0.2.0"]).ok();
    let pipeline = yaml_documents(&read("examples/ci/gitlab-ci.yaml")).remove(0);
    for job in ["package", "publish"] {
        let scripts = [&pipeline["default"]["before_script"], &pipeline[job]["script"]];
        run_lines(&project, scripts.into_iter().flat_map(|script| script.as_array().unwrap()));
    }
    assert!(project.read("findings.xml").contains("<testsuites"));
    project.exec("helm", &["pull", &registry.url("group/widget-operator"), "--version=0.2.0", "-d", "../tmp"]).ok();
    let [ours, pulled] = ["dist", "../tmp"]
        .map(|folder| std::fs::read(project.path(&format!("{folder}/widget-operator-0.2.0.tgz"))).unwrap());
    assert_eq!(ours, pulled);
}
