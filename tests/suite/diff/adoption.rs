//! What `init` and the first `sync` tell the reviewer of an adoption, and how `init` finds a package in an umbrella.

use serde_json::json;

use super::repository::{CHANGELOG, Repository, URL, latest_entry};
use super::upstream::crd;
use crate::support::Project;
use crate::support::git::GitRepo;

const ACCOUNT: &str =
    "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: core, labels: {{ toJson .Values.labels }} }\n";

/// A hand-made wrapper, whose copy of the CRD is out of date.
fn hand_made() -> Option<Project> {
    let repository = Repository::new()?;
    let template = format!("{{{{ if .Values.installCRDs }}}}\n{}{{{{ end }}}}", crd("small, large"));
    let values = "installCRDs: true\nlabels: {}\n";
    repository.publish(
        "core",
        "1.0.0",
        "5.0.0",
        &[("templates/crd.yaml", &template), ("templates/sa.yaml", ACCOUNT), ("values.yaml", values)],
    );
    repository.vendor("core", "1.0.0");
    let entry = format!("- {{name: core, alias: upstream, version: 1.0.0, repository: \"{URL}\"}}\n");
    let project = repository.project.file("CHANGELOG.md", CHANGELOG).file("chart/crds/copy.yaml", crd("small"));
    project
        .write("chart/Chart.yaml", format!("apiVersion: v2\nname: ours\nversion: 1.0.0-bb.1\ndependencies:\n{entry}"));
    Some(project.file("chart/values.yaml", "upstream: {installCRDs: false}\n"))
}

#[test]
fn an_adoption_is_summed_up_marked_and_numbered() {
    let project = need!(hand_made()).file(".gitattributes", "*.png binary");
    let repo = GitRepo::init(&project, "");
    repo.release("by-hand");
    let init = project.run(&["init"]).ok().says("differs in `spec.versions");
    assert!(init.stdout.lines().chain(init.stderr.lines()).count() <= 24, "{init}");

    let sync = project.run(&["sync", "--format=markdown"]).ok();
    sync.says("| default | 1 | 0 | 1 |").says("`chart/crds/*.yaml`").says("to 1.0.0-bb.2");
    assert_eq!(latest_entry(&project).len(), 1);
    let marked = |file: &str| repo.git(&["check-attr", "linguist-generated", file]).ends_with(": set");
    assert!(marked("chart/crds/widgets.example.com.yaml") && marked("chart/templates/crdpack-keeper.yaml"));
    assert!(!marked("chart/values.yaml") && project.read(".gitattributes").starts_with("*.png binary\n"));
    project.run(&["package", "--base=by-hand"]).ok();
    assert_eq!(project.run(&["sync"]).ok().says("Unchanged").stdout, "");
}

#[test]
fn an_umbrella_may_call_the_package_something_else() {
    let project = need!(hand_made()).file("../platform/Chart.yaml", "apiVersion: v2\nname: platform\nversion: 1.0.0\n");
    let values = json!({"labels": {"a": "b"}, "upstream": {"db": {"password": "correct horse"}}});
    let release = json!({
        "apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "gadgets"},
        "spec": {"releaseName": "g", "targetNamespace": "tools", "chartRef": {"kind": "OCIRepository", "name": "x"}, "values": values},
    });
    project.write("../platform/templates/release.yaml", format!("{release:#}"));
    let init = |flags: &[&str]| project.run(&[&["init", "--umbrella=../platform"], flags].concat());
    init(&[]).exits(2).says("its packages are: gadgets").says("--package");
    init(&["--package=gadgets"]).ok().says("the umbrella gives the package").says("labels");
    assert_eq!(project.yaml("kptfile")["release"], json!({"name": "g", "namespace": "tools"}));

    let print =
        |flag: &str| project.run(&["entry", "--umbrella=../platform", "--name=gadgets", "--format=json", flag]).ok();
    assert_eq!(print("--show-secrets").json(), values);
    assert_eq!(print("--offline").never_says("horse").json()["labels"], values["labels"]);
}
