//! `preflight --umbrella`, on a real API server. Helm and kubectl do what Flux would have done.

use serde_json::{Value, json};

use super::fleet::{WIDGET, crd, object, row, verdicts, widget_crd, write_chart};
use super::repository::{application, kustomization, release, write};
use crate::support::control_plane::ControlPlane;
use crate::support::git::GitRepo;
use crate::support::tools;

const CLAIM: &str = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

fn helm_release_crd() -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({
        "group": "helm.toolkit.fluxcd.io", "scope": "Namespaced", "names": {"kind": "HelmRelease", "plural": "helmreleases"},
        "versions": [{"name": "v2", "served": true, "storage": true, "schema": schema}],
    });
    let name = "helmreleases.helm.toolkit.fluxcd.io";
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, json!({"spec": spec})).to_string()
}

#[test]
fn each_package_is_judged_against_the_cluster() {
    need!(tools::program("helm"));
    let plane = need!(ControlPlane::start());
    let project = plane.project();
    GitRepo::init(&project, "").git(&["remote", "add", "origin", super::repository::URL]);
    let template = format!("# {{{{ required \"no site\" .Values.site }}}}\n{}", widget_crd());
    write_chart(
        &project,
        "charts/operator",
        "operator",
        &[("templates/c.yaml", &template), ("templates/d.yaml", CLAIM)],
    );
    write_chart(&project, "charts/other", "other", &[]);
    project
        .exec("helm", &["install", "operator", "charts/operator", "-n=operator", "--create-namespace", "--set=site=a"])
        .ok();
    plane.kubectl_with(&["create"], &helm_release_crd()).ok();
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).ok();
    plane.kubectl_with(&["create", "-n=operator"], WIDGET).ok();
    plane
        .kubectl(&["create", "secret", "generic", "site", "-n=operator", "--from-literal=values.yaml=site: hunter2"])
        .ok();
    let operator = release("operator", "operator", json!({"valuesFrom": [{"kind": "Secret", "name": "site"}]}));
    let mut live = operator.clone();
    live["metadata"]["labels"] =
        json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"});
    plane.kubectl_with(&["create"], &live.to_string()).ok();
    write(&project, "start.yaml", &[kustomization("apps", "apps", json!({"prune": true}))]);
    let preflight = |package: &Value| {
        write(&project, "apps/all.yaml", std::slice::from_ref(package));
        project.run(&["preflight", "start.yaml", "--umbrella", "--offline", "--format=json"]).never_says("hunter2")
    };
    let run = preflight(&operator).ok();
    assert_eq!([&run.json()["findings"], &row(&run, "operator")["result"]], [&json!([]), &json!("passed")]);

    let mut renamed = operator.clone();
    renamed["spec"]["releaseName"] = "other".into();
    let run = preflight(&renamed)
        .exits(1)
        .says("CustomResourceDefinition/widgets.example.com")
        .says("PersistentVolumeClaim/data");
    assert_eq!(verdicts(&run, "package-renamed"), ["operator error"]);
    assert_eq!(verdicts(&preflight(&release("other", "other", json!({}))), "package-removed"), ["operator error"]);

    let stricter = crd("Widget", json!({"type": "string"}));
    project.write("charts/operator/templates/c.yaml", &stricter);
    assert_eq!(verdicts(&preflight(&operator).exits(1), "crd-data-loss"), ["operator error"]);
    // Helm would leave crds/ alone, but Argo CD applies it.
    project.write("charts/other/crds/c.yaml", &stricter);
    let synced = application("operator", json!([{"path": "charts/other"}]));
    assert_eq!(verdicts(&preflight(&synced).exits(1), "crd-data-loss"), ["operator error"]);
}
