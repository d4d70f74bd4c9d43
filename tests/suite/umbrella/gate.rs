//! `diff --umbrella` as a merge request's gate: red for what is hit or unread, and for nothing else.

use serde_json::{Value, json};

use super::fleet::{WIDGET, crd, object, verdicts, widget_crd, write_chart};
use super::repository::{application, checkout, kustomization, release, write};
use crate::support::git::GitRepo;
use crate::support::{Project, Run};

fn diff(project: &Project, flags: &[&str]) -> Run {
    project.run(&[&["diff", "cluster", "--umbrella", "--base=HEAD", "--offline"], flags].concat())
}

fn commit(project: &Project) {
    GitRepo::init(project, "").release("v1");
}

#[test]
fn a_schema_change_is_an_error_only_if_it_hits_an_object_of_the_repository() {
    let project = need!(checkout());
    write_chart(&project, "charts/operator", "operator", &[("templates/c.yaml", &widget_crd())]);
    write_chart(&project, "charts/shop", "shop", &[("templates/w.yaml", &WIDGET.replace("size: 1", "size: 8"))]);
    let plain =
        object("example.com/v1", "Widget", "plain", json!({"metadata": {"namespace": "a"}, "spec": {"size": 2}}));
    write(
        &project,
        "apps/all.yaml",
        &[release("operator", "operator", json!({})), release("shop", "shop", json!({})), plain],
    );
    write(&project, "cluster/apps.yaml", &[kustomization("apps", "apps", json!({}))]);
    commit(&project);
    let bound = |minimum: u32, maximum: u32| {
        let size = json!({"type": "integer", "minimum": minimum, "maximum": maximum});
        project.write("charts/operator/templates/c.yaml", crd("Widget", size));
    };
    bound(1, 9);
    assert_eq!(verdicts(&diff(&project, &["--format=json"]).ok(), "field-bounds"), ["operator warning"; 2]);
    let comment = diff(&project, &["--format=markdown"]).ok().says("2 changes that could break objects").stdout;
    assert_eq!(comment.matches("### warning").count(), 1, "{comment}");
    project.run(&["diff", "charts/operator", "--base=HEAD"]).exits(1);

    bound(3, 10);
    diff(&project, &["--format=markdown"]).exits(1).says("(hits `Widget/plain in a`)");
    bound(0, 5);
    diff(&project, &["--format=markdown"]).exits(1).says("(hits `Widget/w in shop`)");
}

#[test]
fn a_change_that_cannot_be_read_is_an_error_that_can_be_allowed() {
    let project = need!(checkout());
    let remote = |version: &str| {
        let source = json!({"repoURL": "https://charts.example.com", "chart": "remote", "targetRevision": version});
        application("remote", json!([source]))
    };
    let generated = application("generated", json!([{"path": "jsonnet"}]));
    project.write("jsonnet/main.jsonnet", "{}");
    write(&project, "cluster/apps.yaml", &[remote("1.0.0"), generated.clone()]);
    commit(&project);
    project.write("README.md", "Nothing deploys this.");
    let unread = || verdicts(&diff(&project, &["--format=json"]), "package-unverified");
    assert_eq!(unread(), ["- warning"]);
    project.write("jsonnet/main.jsonnet", "{a: 1}");
    assert_eq!(unread(), ["- error"]);
    write(&project, "cluster/apps.yaml", &[remote("2.0.0"), generated]);
    assert_eq!(unread(), ["- error", "remote error"]);
    diff(&project, &["--format=markdown"]).exits(1).says("**A change could not be checked");
    project.write("team.yaml", "allow: [{check: package-unverified, reason: reviewed}]");
    diff(&project, &["--settings=team.yaml"]).ok();
}

#[test]
fn one_broken_kustomization_does_not_end_the_run() {
    let project = need!(checkout());
    let template = |text: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\ndata: {{a: {text}}}");
    write_chart(&project, "charts/shop", "shop", &[("templates/m.yaml", &template("old"))]);
    write(&project, "cluster/shop.yaml", &[release("shop", "shop", json!({}))]);
    project.write("cluster/broken/kustomization.yaml", "resources: [absent.yaml]");
    commit(&project);
    project.write("charts/shop/templates/m.yaml", template("new"));
    diff(&project, &["-v"]).ok().says("warning[package-unverified]").says("+  a: new");
    project.write("cluster/broken/kustomization.yaml", "resources: [other.yaml]");
    diff(&project, &[]).exits(1).says("error[package-unverified]");
}

#[test]
fn values_from_a_secret_are_masked_and_declared_images_are_mirrored() {
    let project = need!(checkout());
    let template =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {host: '{{ .Values.host }}', mode: old}";
    write_chart(&project, "charts/shop", "shop", &[("templates/m.yaml", template)]);
    let holder = json!({"metadata": {"namespace": "shop"}, "stringData": {"values.yaml": "host: hidden.example.com"}});
    let shop = release("shop", "shop", json!({"valuesFrom": [{"kind": "Secret", "name": "site"}]}));
    write(&project, "cluster/shop.yaml", &[shop, object("v1", "Secret", "site", holder)]);
    commit(&project);
    project.replace("charts/shop/templates/m.yaml", "old", "new");
    let images = "annotations:\n  helm.sh/images: |\n    - {name: helper, image: 'example.com/helper:1'}\n";
    project.write("charts/shop/Chart.yaml", project.read("charts/shop/Chart.yaml") + images);
    let run = diff(&project, &["--format=json"]).says("mode: new").never_says("hidden.example.com");
    assert_eq!(run.json()["images_to_mirror"], json!(["example.com/helper:1"]));
}

#[test]
fn a_releases_values_are_not_read_as_a_pods() {
    let project = need!(checkout());
    write_chart(&project, "charts/shop", "shop", &[("templates/m.yaml", "# {{ toJson .Values }}")]);
    let values = json!({"imagePullSecrets": [{"name": "pull"}]});
    let by_flux = release("by-flux", "shop", json!({"values": values}));
    let by_argo_cd = application("by-argo-cd", json!([{"path": "charts/shop", "helm": {"valuesObject": values}}]));
    let missing = |objects: &[Value]| {
        write(&project, "cluster/all.yaml", objects);
        super::repository::verify(&project, "cluster", &[]).findings("ref-missing").len()
    };
    assert_eq!(missing(&[by_flux.clone(), by_argo_cd]), 0);
    let mut account = object("v1", "ServiceAccount", "a", values);
    account["metadata"]["namespace"] = "a".into();
    assert_eq!(missing(&[by_flux, account]), 1);
}

#[test]
fn one_fault_of_a_chart_that_many_packages_share_is_one_line_of_the_verdict() {
    let project = need!(checkout());
    let with_class = |class: &str| {
        let spec = json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let claim = object("v1", "PersistentVolumeClaim", "data", json!({"spec": spec}));
        write_chart(&project, "charts/app", "app", &[("templates/claim.yaml", &format!("{claim:#}"))]);
    };
    with_class("slow");
    write(&project, "apps/all.yaml", &["a", "b", "c", "d"].map(|name| release(name, "app", json!({}))));
    write(&project, "cluster/apps.yaml", &[kustomization("apps", "apps", json!({}))]);
    commit(&project);
    with_class("fast");
    let comment = diff(&project, &["--format=markdown"]).exits(1).says("4 breaking changes").stdout;
    let (verdict, _) = comment.split_once("<details>").unwrap();
    assert_eq!(verdict.matches("spec.storageClassName").count(), 1, "{verdict}");
    assert!(verdict.contains("- a, b, c and "), "{verdict}");
}
