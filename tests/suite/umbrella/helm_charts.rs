//! A kustomization's `helmCharts` are packages, in a plain folder and under Argo CD.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::fleet::{WIDGET, row, verdicts, widget_crd, write_chart};
use super::repository::{CLAIM, application, cause, checkout, commit, diff, kustomization, rows, verify, write};
use crate::support::{Project, tools, yaml_documents};

/// Its image shows all that the chart was given.
pub const POD: &str = r#"apiVersion: v1
kind: Pod
metadata: {name: "{{ .Release.Name }}"}
spec:
  containers:
  - {name: a, image: "app/{{ .Release.Name }}-{{ .Release.Namespace }}:{{ .Values.a }}-{{ .Values.b }}-{{ .Values.c }}"}
"#;

/// Publishes the chart in `../source` to a folder that mirrors charts.example.com.
pub fn publish(project: &Project, version: &str) {
    project.exec("helm", &["package", "../source", "--version", version, "--destination=../repository"]).ok();
    project.exec("helm", &["repo", "index", "../repository"]).ok();
}

pub fn mirrored() -> Option<Project> {
    let project = checkout()?;
    let mirror = format!("https://charts.example.com={}", project.path("../repository").display());
    Some(project.env("CRDPACK_MIRRORS", mirror))
}

#[test]
fn the_objects_are_those_that_kustomize_gives() {
    let (project, helm) = (need!(checkout()), need!(tools::program("helm3")));
    let hook = POD.replace(
        r#"{name: "{{ .Release.Name }}"}"#,
        r#"{name: "{{ .Release.Name }}-h", annotations: {helm.sh/hook: test}}"#,
    );
    let files = [
        ("templates/p.yaml", POD),
        ("templates/h.yaml", &hook.replace("app/", "test/")),
        ("values.yaml", "{a: own, b: own, c: own}"),
    ];
    write_chart(&project, "base/charts/app", "app", &files);
    project.write("base/file.yaml", "{a: file, b: file}");
    project.write("base/last.yaml", "{c: last}");
    let chart = |name: &str, mut entry: Value| {
        (entry["name"], entry["releaseName"], entry["namespace"]) = ("app".into(), name.into(), "n".into());
        entry
    };
    let charts = [
        chart(
            "over",
            json!({"valuesFile": "file.yaml", "valuesInline": {"a": "inline", "b": null}, "skipTests": true}),
        ),
        chart(
            "merge",
            json!({"valuesFile": "file.yaml", "valuesInline": {"a": "inline", "c": "inline"}, "valuesMerge": "merge"}),
        ),
        chart(
            "under",
            json!({"valuesInline": {"a": "inline"}, "valuesMerge": "merge", "additionalValuesFiles": ["last.yaml"]}),
        ),
        chart(
            "replace",
            json!({"valuesFile": "file.yaml", "valuesInline": {"a": "inline"}, "valuesMerge": "replace", "skipHooks": true}),
        ),
    ];
    project.write("base/kustomization.yaml", json!({"helmCharts": charts}).to_string());
    // This patch has no `target`, so no build passes without that chart's objects.
    let patch =
        "{apiVersion: v1, kind: Pod, metadata: {name: over}, spec: {initContainers: [{name: b, image: 'added:1'}]}}";
    let images = json!([{"name": "app/merge-n", "newName": "mirror/merge"}]);
    project.write(
        "live/kustomization.yaml",
        json!({"resources": ["../base"], "images": images, "patches": [{"patch": patch}]}).to_string(),
    );

    let built =
        project.exec("kubectl", &["kustomize", "live", "--enable-helm", "--helm-command", helm.to_str().unwrap()]).ok();
    let mut expected = BTreeSet::new();
    for pod in yaml_documents(&built.stdout) {
        let containers =
            ["containers", "initContainers"].iter().filter_map(|key| pod["spec"][key].as_array()).flatten();
        expected.extend(containers.map(|container| container["image"].as_str().unwrap().to_owned()));
    }
    assert_eq!(expected.len(), 7, "{built}");
    let before = project.snapshot("");
    let run = verify(&project, "live", &[]).ok();
    assert_eq!(run.json()["images"], json!(expected));
    assert_eq!(row(&run, "over")["images"].as_array().unwrap().len(), 2, "{run}");
    assert_eq!(project.snapshot(""), before);
}

#[test]
fn without_include_crds_a_crd_that_moves_to_crds_leaves_the_output() {
    let project = need!(mirrored());
    write_chart(&project, "../source", "app", &[("templates/w.yaml", &widget_crd())]);
    publish(&project, "1.0.0");
    std::fs::remove_file(project.path("../source/templates/w.yaml")).unwrap();
    project.write("../source/crds/w.yaml", widget_crd());
    publish(&project, "2.0.0");
    let entry = "helmCharts:\n- {name: app, repo: 'https://charts.example.com', version: 1.0.0, includeCRDs: false}\n";
    project.write("app/kustomization.yaml", format!("resources: [claim.yaml]\n{entry}"));
    project.write("app/claim.yaml", CLAIM);
    write(&project, "root.yaml", &[application("shop", json!([{"path": "app"}]))]);
    commit(&project);
    assert_eq!(rows(&diff(&project, "app", &[]).ok(), "change"), ["app unchanged"]);

    project.replace("app/kustomization.yaml", "1.0.0", "2.0.0");
    assert_eq!(rows(&diff(&project, "app", &[]).exits(1).says("crd-removed"), "change"), ["app moved"]);
    assert_eq!(rows(&diff(&project, "root.yaml", &[]).says("crd-removed"), "change"), ["shop moved"]);
    project.replace("app/kustomization.yaml", "false", "true");
    diff(&project, "root.yaml", &[]).ok().never_says("crd-removed");
    // One sync applies the CRD and then its resources.
    project.write("app/claim.yaml", format!("{CLAIM}---\n{WIDGET}"));
    verify(&project, "root.yaml", &[]).ok().never_says("package-order");

    // A chart that cannot be had is named, and the folder's own objects are still compared.
    project.replace("app/kustomization.yaml", "2.0.0", "3.0.0");
    project.replace("app/claim.yaml", "name: data", "name: other");
    assert_eq!(rows(&diff(&project, "app", &[]).exits(1).says("upgrade-deletes"), "result"), ["app not verified"]);
}

#[test]
fn a_changed_patch_changes_the_package() {
    let project = need!(checkout());
    write_chart(&project, "app/charts/app", "app", &[("templates/c.yaml", CLAIM)]);
    let settings = "helmCharts: [{name: app}]\npatches: [{path: patch.yaml, target: {name: data}}]";
    project.write("app/kustomization.yaml", settings);
    project.write("app/patch.yaml", "- {op: add, path: /spec/storageClassName, value: slow}");
    commit(&project);
    project.replace("app/patch.yaml", "slow", "fast");
    let run = diff(&project, "app", &[]).exits(1);
    assert_eq!(verdicts(&run, "upgrade-immutable"), ["app error"]);
    assert_eq!(run.findings("upgrade-immutable")[0]["locations"][0]["file"], "app/charts/app/templates/c.yaml");
}

#[test]
fn a_plugin_is_read_as_kustomize_and_flux_refuses_helm_charts() {
    let project = need!(checkout());
    write_chart(&project, "app/charts/app", "app", &[("templates/c.yaml", CLAIM)]);
    project.write("app/kustomization.yaml", "helmCharts: [{name: app, releaseName: one}, {name: absent}]");
    write(&project, "argo.yaml", &[application("shop", json!([{"path": "app", "plugin": {"name": "any"}}]))]);
    let run = verify(&project, "argo.yaml", &[]).exits(1).says("plugin does beyond kustomize is not verified");
    assert_eq!(rows(&run, "result"), ["shop:absent failed", "shop:one passed"]);
    assert!(cause(&run, "shop:absent").contains("there is no chart in charts/absent"), "{run}");

    write(&project, "flux.yaml", &[kustomization("shop", "app", json!({}))]);
    verify(&project, "flux.yaml", &[]).exits(1).says("which Flux does not render");
}
