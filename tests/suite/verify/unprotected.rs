//! `crd-unprotected`: what trips it, and that following its help clears it.

use serde_json::Value;

use crate::support::{Project, Run, tools};

const KEEP: &str = "{helm.sh/resource-policy: keep}";

fn crd(kind: &str, annotations: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {plural}.example.com
  annotations: {annotations}
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: {kind}, plural: {plural}}}
  versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]
"
    )
}

fn severities(run: &Run) -> Vec<Value> {
    run.findings("crd-unprotected").iter().map(|finding| finding["severity"].clone()).collect()
}

/// A package of a chart with two CRDs that no value turns off.
fn package(layout: &str, annotations: &str) -> Project {
    let project = Project::new()
        .file("../upstream/Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n")
        .file("../upstream/values.yaml", "annotations: {}\ncrds: {keep: false, dropKeep: true, annotations: {}}\n")
        .file("../upstream/templates/widget.yaml", crd("Widget", annotations))
        .file("../upstream/templates/gadget.yaml", crd("Gadget", annotations));
    project.run(&["init", "../upstream", "--no-strip", "--layout", layout]).ok();
    project
}

#[test]
fn a_plain_chart_gets_a_note_for_what_an_uninstall_deletes() {
    need!(tools::program("helm"));
    for (path, annotations, want) in [
        ("templates/crd.yaml", "{}", Some("note")),
        ("templates/crd.yaml", "{helm.sh/resource-policy: delete}", Some("note")),
        ("templates/crd.yaml", KEEP, None),
        ("templates/crd.yaml", "{helm.sh/hook: pre-install}", None),
        ("crds/crd.yaml", "{}", None),
    ] {
        let project = Project::new()
            .file("Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n")
            .file(path, crd("Widget", annotations));
        let run = project.run(&["verify", "--format=json"]).ok();
        assert_eq!(severities(&run), want.as_slice(), "{path} {annotations}");
    }
}

#[test]
fn a_strict_package_fails_until_the_value_in_the_help_is_set() {
    need!(tools::program("helm"));
    let switched = format!("{{{{ if .Values.crds.keep }}}}{KEEP}{{{{ end }}}}");
    let annotated = r"--set=upstream.crds.annotations.helm\.sh/resource-policy=keep";
    for (annotations, help, remedy) in [
        (switched.as_str(), "set the value `upstream.crds.keep` to true", "--set=upstream.crds.keep=true"),
        ("{{ toJson .Values.crds.annotations }}", "to the value `upstream.crds.annotations`", annotated),
    ] {
        let project = package("wrap", annotations);
        let run = project.run(&["package", "--strict", "--format=json"]).exits(1).says("deletes 2 CRDs").says(help);
        assert_eq!(severities(&run), ["warning"]);
        project.run(&["package"]).ok();
        project.run(&["package", "--strict", remedy]).ok();
    }
}

#[test]
fn a_value_that_would_not_help_is_not_advised() {
    need!(tools::program("helm"));
    let negated = format!("{{{{ if not .Values.crds.dropKeep }}}}{KEEP}{{{{ end }}}}");
    for annotations in [&negated, "{{ toJson .Values.annotations }}"] {
        let run = package("wrap", annotations).run(&["verify", "--strict"]).exits(1);
        run.says("`strip: true`").never_says("the value `");
    }
}

#[test]
fn a_fork_clears_it_by_editing_the_templates() {
    need!(tools::program("helm"));
    let project = package("fork", "{}");
    project.run(&["package", "--strict"]).exits(1).says("`strip: true`");
    for file in ["chart/templates/widget.yaml", "chart/templates/gadget.yaml"] {
        project.replace(file, "annotations: {}", &format!("annotations: {KEEP}"));
    }
    project.run(&["sync"]).ok();
    project.run(&["package", "--strict"]).ok();
}
