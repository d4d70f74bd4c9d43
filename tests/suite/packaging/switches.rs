//! The less usual ways in which charts turn their CRDs on and off.

use super::{behind, crd, crd_files, crd_names, rendered, with_upstream};
use crate::support::{Project, tools};

fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata:\n  {data}\n")
}

fn with_subchart(project: &Project, name: &str, kinds: &[&str]) {
    let folder = format!("../upstream/charts/{name}");
    project.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
    kinds.iter().for_each(|kind| project.write(&format!("{folder}/crds/{kind}.yaml"), crd(kind)));
}

fn with_dependencies(project: &Project, entries: &str) {
    project.replace(
        "../upstream/Chart.yaml",
        "version: 1.0.0\n",
        &format!("version: 1.0.0\ndependencies: [{entries}]\n"),
    );
}

#[test]
fn a_switch_that_is_a_string_stays_one() {
    let template = behind(r#"eq .Values.installCRDs "true""#, &crd("Widget"));
    let project = need!(with_upstream(&[("values.yaml", "installCRDs: \"false\"\n"), ("templates/a.yaml", &template)]));
    project.run(&["init", "../upstream", "--layout=wrap"]).ok().says("which adds 1 CRD: widgets.example.com");
    assert_eq!(crd_files(&project, "chart/crds"), ["widgets.example.com"]);
    assert_eq!(project.yaml("chart/values.yaml")["upstream"]["installCRDs"], "false");
    project.run(&["verify", "--set-string=upstream.installCRDs=true"]).exits(1).says("crd-duplicate");
}

#[test]
fn a_tag_is_a_switch_at_the_top_of_a_wrapper() {
    let helms = need!(tools::helms());
    for default in ["true", "false"] {
        let project = need!(with_upstream(&[("values.yaml", &format!("tags: {{crds: {default}}}\n"))]));
        with_subchart(&project, "apis", &[]);
        project.write("../upstream/charts/apis/templates/a.yaml", crd("Widget"));
        with_dependencies(&project, "{name: apis, version: 1.0.0, tags: [crds]}");
        project.run(&["init", "../upstream", "--layout=wrap"]).ok().says("tags.crds=false turns off");
        assert_eq!(crd_files(&project, "chart/crds"), ["widgets.example.com"]);
        project.run(&["package", "--strict"]).ok();
        for helm in &helms {
            assert_eq!(crd_names(&rendered(&project, helm, "chart", &[])), ["widgets.example.com"]);
        }
    }
}

#[test]
fn another_edition_of_the_same_crds_stays_off() {
    let project = need!(with_upstream(&[("values.yaml", "crds: {standard: true, experimental: false}\n")]));
    with_subchart(&project, "standard", &["Widget"]);
    with_subchart(&project, "experimental", &["Widget", "Gadget"]);
    project.replace("../upstream/charts/experimental/crds/Widget.yaml", "Namespaced", "Cluster");
    let entry = |name: &str| format!("{{name: {name}, version: 1.0.0, condition: crds.{name}}}");
    with_dependencies(&project, &format!("{}, {}", entry("standard"), entry("experimental")));
    project.run(&["extract", "../upstream", "--out=out"]).ok().says("charts/experimental/crds/Gadget.yaml");
    assert_eq!(crd_files(&project, "out"), ["widgets.example.com"]);
}

#[test]
fn only_crds_of_the_charts_own_domain_are_turned_on() {
    let project = need!(with_upstream(&[
        ("values.yaml", "crds: {gadget: false, report: false}\n"),
        ("templates/widget.yaml", &crd("Widget")),
        ("templates/gadget.yaml", &behind(".Values.crds.gadget", &crd("Gadget").replace("example", "more.example"))),
        ("templates/report.yaml", &behind(".Values.crds.report", &crd("Report").replace("example.com", "other.org"))),
    ]));
    project.run(&["extract", "../upstream", "--out=out"]).ok().says("left out the CRDs of templates/report.yaml");
    assert_eq!(crd_files(&project, "out"), ["gadgets.more.example.com", "widgets.example.com"]);
}

#[test]
fn a_features_crd_comes_with_it_though_the_switch_is_off() {
    let project = need!(with_upstream(&[
        ("values.yaml", "installCRDs: true\ngadgets: false\n"),
        ("templates/widget.yaml", &behind(".Values.installCRDs", &crd("Widget"))),
        ("templates/gadget.yaml", &behind("and .Values.installCRDs .Values.gadgets", &crd("Gadget"))),
        ("templates/feature.yaml", &behind(".Values.gadgets", &config_map("gadgets", "a: b"))),
    ]));
    project.run(&["init", "../upstream", "--layout=wrap"]).ok().says("no CRD from templates/gadget.yaml");
    assert_eq!(project.yaml("chart/values.yaml")["upstream"]["installCRDs"], false);
    for helm in need!(tools::helms()) {
        assert_eq!(crd_names(&rendered(&project, &helm, "chart", &[])), ["widgets.example.com"]);
        assert_eq!(crd_names(&rendered(&project, &helm, "chart", &["--set=upstream.gadgets=true"])).len(), 2);
    }

    project.replace("kptfile", "    installCRDs: true\n", "    installCRDs: true\n    gadgets: true\n");
    project.run(&["sync"]).ok().never_says("warning");
    assert_eq!(crd_files(&project, "chart/crds"), ["gadgets.example.com", "widgets.example.com"]);
    project.run(&["package"]).ok();
}

#[test]
fn a_switch_that_other_values_could_make_gate_more_is_not_used() {
    let optional = behind("and .Values.installCRDs .Values.more", &config_map("more", "a: b"));
    for (condition, other) in [(".Values.installCRDs", &optional[..]), ("or .Values.installCRDs .Values.legacy", "")] {
        let project = need!(with_upstream(&[
            ("values.yaml", "installCRDs: true\n"),
            ("templates/widget.yaml", &behind(condition, &crd("Widget"))),
            ("templates/other.yaml", other),
        ]));
        project.run(&["init", "../upstream", "--layout=wrap"]).ok();
        assert!(project.yaml("kptfile")["crds"]["disable"].is_null(), "{condition}");
        assert_eq!(crd_files(&project, "chart/crds"), ["widgets.example.com"]);
    }
}

#[test]
fn crds_that_only_a_job_installs_are_named() {
    let project = need!(with_upstream(&[("values.yaml", "crds: {full: true}\n"), ("files/all.yaml", &crd("Widget"))]));
    project.run(&["extract", "../upstream", "--out=../out"]).ok().says("left out the CRDs of files/all.yaml");
    project.run(&["init", "../upstream"]).ok().says("has CRDs in files/all.yaml").never_says("its publisher");
}

#[test]
fn a_crd_that_a_dependency_installs_is_not_missing_from_the_copies() {
    let project = need!(with_upstream(&[("crds/widget.yaml", &crd("Widget"))]));
    with_subchart(&project, "apis", &["Widget", "Gadget"]);
    with_dependencies(&project, "{name: apis, version: 1.0.0, condition: apis.installCRDs}");
    let drift = |on: &str| project.run(&["verify", "../upstream", "--format=json", "-f", on]).findings("crd-drift");
    project.write("on.yaml", "apis: {installCRDs: true}\n");
    assert_eq!(drift("on.yaml").len(), 0);
    project.write("../upstream/values.yaml", "apis: {installCRDs: false}\n");
    project.write("nothing.yaml", "{}\n");
    assert_eq!(drift("nothing.yaml")[0]["object"], "CustomResourceDefinition/gadgets.example.com");
}

#[test]
fn the_apis_that_a_chart_requires_are_kept() {
    let gate =
        behind(r#"not (.Capabilities.APIVersions.Has "cert-manager.io/v1")"#, "{{ fail \"no such API version\" }}\n");
    let project = need!(with_upstream(&[("templates/gate.yaml", &gate), ("crds/a.yaml", &crd("Widget"))]));
    project.run(&["init", "../upstream"]).exits(2).says("--api-versions");
    project.run(&["init", "../upstream", "--api-versions=cert-manager.io/v1"]).ok();
    assert_eq!(project.yaml("kptfile")["apiVersions"][0], "cert-manager.io/v1");
    project.run(&["package"]).ok();
}

#[test]
fn a_wrapper_gets_the_alias_only_if_no_values_could_show_it() {
    let name = config_map("fixed", "app: {{ .Values.nameOverride | default .Chart.Name }}");
    let optional = behind(".Values.persistence", &config_map("'{{ .Chart.Name }}'", "a: b"));
    for (other, flag, key) in
        [("", "--layout=wrap", "upstream"), (&optional, "--layout=wrap", "demo"), (&optional, "--alias=inner", "inner")]
    {
        let project = need!(with_upstream(&[("templates/a.yaml", &name), ("templates/b.yaml", other)]));
        let run = project.run(&["init", "../upstream", flag]).ok().says(&format!("go under `{key}:`"));
        assert_eq!(run.stderr.contains("templates/b.yaml"), !other.is_empty(), "{run}");
        assert_eq!(project.yaml("chart/values.yaml")[key]["nameOverride"] == "demo", key != "demo");
    }
}

#[test]
fn set_string_wins_over_set_in_either_order() {
    let project = need!(with_upstream(&[("templates/a.yaml", "")]));
    project.run(&["init", "../upstream", "--set-string=a=1", "--set=a=2,b=2", "--set-string=b=1"]).ok();
    assert_eq!(project.yaml("chart/values.yaml"), serde_json::json!({"a": "1", "b": "1"}));
}

#[test]
fn a_second_copy_of_a_shipped_crd_is_not_called_left_out() {
    for (kind, is_left_out) in [("Widget", false), ("Gadget", true)] {
        let old = behind(r#"semverCompare "<1.16" .Capabilities.KubeVersion.Version"#, &crd(kind));
        let project = need!(with_upstream(&[("templates/new.yaml", &crd("Widget")), ("templates/old.yaml", &old)]));
        assert_eq!(project.run(&["init", "../upstream"]).ok().stderr.contains("no CRD from"), is_left_out);
    }
}
