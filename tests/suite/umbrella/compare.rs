//! `diff --umbrella`.

use serde_json::{Value, json};

use super::fleet::{WIDGET, crd, row, verdicts, widget_crd, write_chart};
use super::repository::{application, checkout, checks, kustomization, release, write};
use crate::support::git::GitRepo;
use crate::support::{Project, Run, tools};

fn pod(image: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {{containers: [{{name: c, image: '{image}'}}]}}")
}

fn diff(project: &Project, flags: &[&str]) -> Run {
    project.run(&[&["diff", "cluster", "--umbrella", "--base=HEAD", "--offline"], flags].concat())
}

fn releases(project: &Project, releases: &[Value]) {
    write(project, "apps/all.yaml", releases);
}

/// A committed repository with an operator, a shop that asks for its API, and a bystander.
fn committed() -> Option<(Project, [Value; 3])> {
    let project = checkout()?;
    let files = [
        ("templates/c.yaml", &*widget_crd()),
        ("templates/p.yaml", &pod("a/operator:1")),
        ("values.yaml", "tls: false"),
    ];
    write_chart(&project, "charts/operator", "operator", &files);
    let asking = pod(r#"a/shop:{{ .Values.tag }}-{{ .Capabilities.APIVersions.Has "example.com/v1" }}"#);
    write_chart(&project, "charts/shop", "shop", &[("templates/p.yaml", &asking)]);
    write_chart(&project, "charts/bystander", "bystander", &[("templates/p.yaml", &pod("a/bystander:1"))]);
    let all = [
        release("operator", "operator", json!({"values": {"tls": true}})),
        release(
            "shop",
            "shop",
            json!({"values": {"tag": 1}, "dependsOn": [{"name": "operator", "namespace": "operator"}]}),
        ),
        release("bystander", "bystander", json!({})),
    ];
    releases(&project, &all);
    write(&project, "cluster/apps.yaml", &[kustomization("apps", "apps", json!({"prune": true}))]);
    GitRepo::init(&project, "").release("v1");
    Some((project, all))
}

fn renders(run: &Run, package: &str) -> usize {
    run.stderr.matches(&format!("Rendering {package} (")).count()
}

#[test]
fn only_what_changes_is_rendered() {
    let (project, [operator, mut shop, mut bystander]) = need!(committed());
    let run = diff(&project, &["--strict"]).ok().says("3 unchanged");
    assert!(!run.stderr.contains("Rendering"), "{run}");

    shop["spec"]["values"]["tag"] = 2.into();
    bystander["spec"]["interval"] = "1h".into();
    releases(&project, &[operator, shop, bystander]);
    let run = diff(&project, &["--format=json"]).ok();
    assert_eq!(["operator", "shop", "bystander"].map(|name| renders(&run, name)), [1, 2, 0], "{run}");
    assert_eq!(run.json()["images_to_mirror"], json!(["a/shop:2-true"]));
    assert_eq!([&row(&run, "shop")["change"], &row(&run, "operator")["change"]], ["changed", "unchanged"]);
}

#[test]
fn a_new_chart_brings_the_findings_of_a_plain_diff_and_a_notice() {
    let (project, _) = need!(committed());
    project.write("charts/operator/templates/c.yaml", crd("Widget", json!({"type": "string"})));
    project.write("apps/widget.yaml", WIDGET);
    project.write("charts/operator/values.yaml", "security: {tls: false}");
    project.replace("charts/operator/Chart.yaml", "1.0.0", "2.0.0");
    project.replace("charts/operator/templates/p.yaml", "operator:1", "operator:2");
    let run = diff(&project, &["--format=json"]).exits(1);
    assert_eq!(
        [verdicts(&run, "field-type"), verdicts(&run, "value-removed")],
        [["operator error"], ["operator warning"]]
    );
    let row = row(&run, "operator");
    assert_eq!([&row["old"], &row["new"], &row["change"], &row["result"]], ["1.0.0", "2.0.0", "moved", "breaking"]);

    let notice = diff(&project, &["--format=markdown"]).exits(1).stdout;
    let parts = [
        "## Upgrade from HEAD to cluster",
        "Breaking changes in: operator",
        "| operator | moved |",
        "a/operator:2\n",
        "`field-type`",
    ];
    assert!(parts.map(|part| notice.find(part).expect(part)).is_sorted(), "{notice}");
    diff(&project, &["--only=shop"]).ok();
}

#[test]
fn packages_come_go_and_are_renamed() {
    let (project, [mut operator, shop, bystander]) = need!(committed());
    releases(&project, &[shop.clone(), release("extra", "operator", json!({}))]);
    project.replace("apps/all.yaml", "charts/operator", "charts/extra");
    write_chart(&project, "charts/extra", "extra", &[("templates/p.yaml", &pod("a/extra:1"))]);
    let run =
        diff(&project, &["--format=json"]).exits(1).says("CustomResourceDefinition/widgets.example.com, with all");
    assert_eq!(verdicts(&run, "package-removed"), ["bystander warning", "operator error"]);
    assert_eq!(verdicts(&run, "package-added"), ["extra note"]);
    assert_eq!(run.json()["images_to_mirror"], json!(["a/extra:1"]));

    for (key, what) in [
        ("releaseName", "operator -> other"),
        ("storageNamespace", "storage namespace"),
        ("targetNamespace", "other-operator"),
    ] {
        let mut renamed = operator.clone();
        renamed["spec"][key] = "other".into();
        releases(&project, &[renamed, shop.clone(), bystander.clone()]);
        assert_eq!(
            verdicts(&diff(&project, &["--format=json"]).exits(1).says(what), "package-renamed"),
            ["operator error"]
        );
    }
    // Writing out the name that it had anyway changes nothing.
    operator["spec"]["releaseName"] = "operator".into();
    releases(&project, &[operator, shop, bystander]);
    assert_eq!(checks(&diff(&project, &["--format=json"]).ok()), [""; 0]);
}

#[test]
fn a_folder_that_does_not_build_has_not_lost_its_packages() {
    let (project, _) = need!(committed());
    project.write("apps/kustomization.yaml", "resources: [absent.yaml]");
    assert_eq!(checks(&diff(&project, &["--format=json"]).exits(1)), ["package-unverified"]);
    project.run(&["diff", "cluster", "--umbrella", "--base=absent"]).exits(2).says("no revision `absent`");
    project.run(&["diff", "--umbrella"]).exits(2).says("name OLD and NEW");
}

#[test]
fn an_application_changes_with_its_values_file_and_leaves_its_objects_without_a_finalizer() {
    let (project, _) = need!(committed());
    let shop = application("shop", json!([{"path": "charts/shop", "helm": {"valueFiles": ["/site.yaml"]}}]));
    write(
        &project,
        "cluster/apps.yaml",
        &[shop.clone(), application("operator", json!([{"path": "charts/operator"}]))],
    );
    project.write("site.yaml", "tag: 1");
    GitRepo::init(&project, "").release("v2");
    write(&project, "cluster/apps.yaml", &[shop]);
    project.write("site.yaml", "tag: 2");
    let run = diff(&project, &["--format=json"]).ok();
    assert_eq!(run.json()["images_to_mirror"], json!(["a/shop:2-false"]));
    assert_eq!(verdicts(&run, "package-removed"), ["operator note"]);
}

#[test]
fn two_umbrellas_never_get_an_all_clear_for_charts_that_were_not_read() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    for version in [1, 2] {
        let release = format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: w}}\n\
             spec: {{chart: {{spec: {{chart: w, version: {version}.0.0, sourceRef: {{kind: HelmRepository, name: r}}}}}}}}"
        );
        write_chart(&project, &format!("u{version}"), "umbrella", &[("templates/r.yaml", &release)]);
        write_chart(&project, &format!("w{version}"), "w", &[("templates/p.yaml", &pod(&format!("a/w:{version}")))]);
    }
    project.run(&["diff", "u1", "u2", "--strict"]).exits(1).says("1 HelmRelease, whose charts were not looked at");
    project.run(&["diff", "u1", "u1", "--strict"]).ok();
    let run = project.run(&["diff", "u1", "u2", "--umbrella", "--format=json", "--strict"]).exits(1);
    assert_eq!(
        [&row(&run, "w")["old"], &row(&run, "w")["new"], &row(&run, "w")["result"]],
        ["1.0.0", "2.0.0", "not verified"]
    );
    let local = ["diff", "u1", "u2", "--umbrella", "--package=w=w2"];
    project.run(&local).exits(1).says("--old-package w=DIR");
    project.run(&[&local[..], &["--old-package=w=w1", "--strict"]].concat()).ok().says("a/w:2");
}

#[test]
fn a_reviewed_change_can_be_allowed() {
    let (project, [operator, shop, _]) = need!(committed());
    project.write("charts/operator/templates/c.yaml", crd("Widget", json!({"type": "string"})));
    project.write("apps/widget.yaml", WIDGET);
    releases(&project, &[operator, shop]);
    let findings = diff(&project, &["--format=json"]).exits(1).json()["findings"].take();
    let entries = findings.as_array().unwrap().iter().map(|it| json!({"check": it["check"], "reason": "reviewed"}));
    let (removal, others): (Vec<Value>, _) = entries.partition(|it| it["check"] == "package-removed");

    project.write("team.yaml", json!({"allow": others}).to_string());
    let run = diff(&project, &["--settings=team.yaml", "--format=json", "--strict"]).exits(1).says("Allowed");
    assert_eq!(row(&run, "operator")["result"], "safe");
    assert_ne!(row(&run, "bystander")["result"], "safe");
    project.write("team.yaml", json!({"allow": ([others, removal].concat())}).to_string());
    diff(&project, &["--settings=team.yaml", "--strict"]).ok();

    let plain = ["diff", "charts/operator", "--base=HEAD"];
    project.run(&plain).exits(1);
    project.run(&[&plain[..], &["--settings=team.yaml"]].concat()).ok();
    project.run(&["verify", "cluster"]).exits(2).says("with --umbrella");
}
