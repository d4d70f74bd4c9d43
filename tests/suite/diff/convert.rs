//! `sync --layout`. Helm's own renders before and after are the oracle.

use serde_json::{Value, json};

use super::repository::{CHANGELOG, Repository, URL, archives};
use super::upstream::crd;
use crate::support::{Project, yaml_documents};

const HELPERS: &str = "{{- define \"core.name\" -}}{{ default .Chart.Name .Values.nameOverride }}{{- end -}}\n";
const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ include \"core.name\" . }} }\n\
    data: {level: {{ .Values.log.level }}, format: {{ .Values.log.format }}, random: {{ randAlpha 9 | quote }} }\n";
const OURS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ include \"core.name\" $ }}-{{ include \"ours.mode\" . }} }\n\
    data: {format: {{ $.Values.log.format }} }\n";

fn fork() -> Option<Project> {
    let repository = Repository::new()?;
    let values = "# Upstream's remark\nlog:\n  level: info\n  format: text\n";
    let files = [
        ("templates/_helpers.tpl", HELPERS),
        ("templates/map.yaml", MAP),
        ("values.yaml", values),
        ("crds/crd.yaml", &crd("small")),
    ];
    repository.publish("core", "1.0.0", "5.0.0", &files);
    let project = repository.project.file("CHANGELOG.md", CHANGELOG);
    project.run(&["init", "core", "--repo", URL, "--layout=fork", "--suffix=bb"]).ok();
    project.replace("chart/values.yaml", "  level: info\n", "  # Auditors want this\n  level: debug\n");
    project.write("chart/values.yaml", project.read("chart/values.yaml") + "# Our own\nmesh: {mode: strict}\n");
    project.write(
        "chart/templates/_helpers.tpl",
        HELPERS.to_owned() + "{{ define \"ours.mode\" }}{{ .Values.mesh.mode }}{{ end }}\n",
    );
    project.write("chart/templates/ours.yaml", OURS);
    project.write("tests/values.yaml", "log:\n  format: json # for the collector\nmesh: {mode: open}\n");
    let profiles =
        "profiles:\n  test: {valuesFiles: [tests/values.yaml]}\n  quiet:\n    values:\n      log: {level: error}\n";
    project.write("kptfile", project.read("kptfile") + profiles);
    Some(project)
}

fn maps(project: &Project) -> Vec<Value> {
    let mut maps = yaml_documents(&project.exec("helm", &["template", "chart", "-f", "tests/values.yaml"]).ok().stdout);
    maps.retain(|object| object["kind"] == "ConfigMap");
    maps.iter_mut().for_each(|map| map["data"]["random"] = Value::Null);
    maps.sort_by_key(|map| map["metadata"]["name"].to_string());
    maps
}

#[test]
fn a_fork_becomes_a_wrapper_and_a_fork_again() {
    let project = need!(fork());
    let (before, values) = (maps(&project), project.yaml("chart/values.yaml"));
    assert_eq!(before.len(), 2);
    project.run(&["sync", "--layout=wrap"]).ok().says("--reuse-values");
    assert_eq!(maps(&project), before);
    assert_eq!(archives(&project), ["core-1.0.0.tgz"]);
    assert!(!project.path("chart/templates/map.yaml").exists());
    let wrapped = "# Our own\nmesh: {mode: strict}\n\nupstream:\n  log:\n    # Auditors want this\n    level: debug\n  nameOverride: core\n";
    assert_eq!(project.read("chart/values.yaml"), wrapped);
    assert_eq!(
        project.yaml("kptfile")["profiles"]["quiet"]["values"],
        json!({"upstream": {"log": {"level": "error"}}})
    );
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.0.0-bb.1");
    project.run(&["sync"]).ok().says("Unchanged");

    project.replace("chart/values.yaml", "  nameOverride: core\n", "  nameOverride: core # for now\n");
    project.run(&["sync", "--layout=fork"]).ok();
    assert_eq!(maps(&project), before);
    assert_eq!(project.yaml("chart/values.yaml")["log"], values["log"]);
    let comments = project.read("chart/values.yaml") + &project.read("tests/values.yaml");
    for comment in ["Upstream's remark", "Auditors", "Our own", "for now", "for the collector"] {
        assert!(comments.contains(comment), "{comment} in {comments}");
    }
    project.run(&["package"]).ok();
}

#[test]
fn an_edit_that_a_wrapper_cannot_hold_stops_it() {
    let project = need!(fork());
    // No profile renders this edit.
    project.replace(
        "chart/templates/map.yaml",
        "\ndata:",
        "\n{{ if .Values.mesh.frozen }}immutable: true{{ end }}\ndata:",
    );
    let before = project.snapshot("");
    project.run(&["sync", "--layout=wrap"]).exits(1).says("`templates/map.yaml`: it is upstream's, and has edits");
    assert_eq!(project.snapshot(""), before);

    project.replace("tests/values.yaml", "mode: open", "mode: open, frozen: true");
    project.run(&["sync", "--layout=wrap", "--force"]).ok().says("differs in `immutable` (test)");
    assert!(project.read("edits-before-conversion.patch").contains("+{{ if .Values.mesh.frozen }}"));
}
