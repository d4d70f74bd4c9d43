//! `init --umbrella`, and a profile that is an umbrella.

use super::fleet::write_chart;
use crate::support::{Project, tools};

const RELEASE: &str = "{{ if .Values.addons.webShop.enabled }}
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web-shop}
spec:
  targetNamespace: sales
  chartRef: {kind: OCIRepository, name: unused}
  values: {label: {{ .Values.label }} }
  postRenderers: [{kustomize: {images: [{name: a/shop, newTag: patched}]}}]
{{ end }}";
const POD: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {a: {{ .Values.label }} }}\n\
    spec: {containers: [{name: c, image: 'a/shop:1'}]}";

fn project() -> Option<Project> {
    tools::program("helm").and(tools::program("kubectl"))?;
    let project = Project::new();
    let values = "label: short\naddons: {webShop: {enabled: false}}";
    write_chart(&project, "../platform", "platform", &[("templates/r.yaml", RELEASE), ("values.yaml", values)]);
    write_chart(&project, "../shop", "web-shop", &[("templates/p.yaml", POD), ("values.yaml", "label: own")]);
    Some(project)
}

#[test]
fn init_reads_the_release_from_an_umbrella_or_says_that_it_guessed() {
    let project = need!(project());
    project.run(&["init", "../shop", "--umbrella=../platform"]).ok().says("`addons.webShop`").never_says("guess");
    assert_eq!(project.yaml("kptfile")["release"], serde_json::json!({"name": "sales-web-shop", "namespace": "sales"}));

    let project = need!(self::project());
    write_chart(&project, "../other", "other", &[]);
    project.run(&["init", "../other", "--umbrella=../platform"]).exits(2).says("platform does not deploy other");
    assert!(!project.path("kptfile").exists());
    project.run(&["init", "../other", "--name=given"]).ok().says("namespace is a guess: given in given");
}

#[test]
fn package_checks_what_the_umbrella_deploys() {
    let project = need!(project());
    project.run(&["init", "../shop", "--layout=fork", "--umbrella=../platform"]).ok();
    project.write("kptfile", project.read("kptfile") + "profiles: {site: {umbrella: {chart: ../platform}}}\n");
    project.run(&["sync"]).ok();
    project.run(&["package"]).ok();
    assert!(project.snapshot("dist").values().any(|file| String::from_utf8_lossy(file).contains("a/shop:patched")));

    // The umbrella is outside the package, so no earlier verdict may answer for it.
    project.replace("../platform/values.yaml", "short", &"x".repeat(70));
    let run = project.run(&["package", "--format=json"]).exits(1);
    assert_eq!(run.findings("name-too-long")[0]["profiles"], serde_json::json!(["site"]));
    project.run(&["verify", "--set=label=short"]).ok();
}

#[test]
fn a_bump_does_not_take_the_objects_of_an_umbrellas_profile_for_new() {
    let project = need!(project());
    project.run(&["init", "../shop", "--layout=fork", "--suffix=bb"]).ok();
    project.write("kptfile", project.read("kptfile") + "profiles: {site: {umbrella: {chart: ../platform}}}\n");
    project.run(&["sync"]).ok();
    project.run(&["bump", "--revision", "--dry-run", "--format=json"]).ok().never_says("\"added\"");
}

#[test]
fn a_value_that_the_keeper_would_refuse_is_named_with_a_remedy_for_the_package() {
    let project = need!(project());
    project.write("../shop/crds/widgets.yaml", super::fleet::widget_crd());
    project.run(&["init", "../shop", "--umbrella=../platform"]).ok().says("sets `label` outside").says("`null`");
    let verify = || {
        let flags = ["--umbrella", "--set=addons.webShop.enabled=true", "--package=web-shop=.", "--format=json"];
        project.run(&[&["verify", "../platform"], &flags[..]].concat())
    };
    verify().exits(1).says("if you cannot change the umbrella");
    project.write("chart/values.yaml", project.read("chart/values.yaml") + "label: null\n");
    project.run(&["sync"]).ok();
    assert!(verify().ok().findings("values-ignored").iter().all(|it| it["severity"] == "warning"));
    project.run(&["package", "--strict"]).ok();

    let moved = need!(self::project());
    moved.write("../shop/crds/widgets.yaml", super::fleet::widget_crd());
    moved.replace("../platform/templates/r.yaml", "{label: {{ .Values.label }} }", "{upstream: {label: a}}");
    moved.run(&["init", "../shop", "--umbrella=../platform"]).ok().never_says("outside");
}
