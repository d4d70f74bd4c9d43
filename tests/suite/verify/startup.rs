//! What must happen before a webhook can answer, and what needs it too early.

use serde_json::json;

use super::fixture::{CLIENT, CRD, POD, Release, WEBHOOKS, WIDGET_CRD};
use crate::support::control_plane::{ControlPlane, eventually};
use crate::support::{tools, yaml_documents};

const DEADLOCK: &str = "warning webhook-deadlock";
const RACE: &str = "warning webhook-race";
const HOOK: &str = "/metadata/annotations/helm.sh~1hook";
const WIDGET: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: first}}";

fn intercepting(operation: &str, group: &str, resource: &str) -> Release {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": [operation], "resources": [resource]});
    Release::sound().put(WEBHOOKS, "/webhooks/0/rules", json!([rule]))
}

#[test]
fn a_deadlock_goes_through_anything_that_the_pods_need() {
    let elsewhere = "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [widgets]}]}";
    for (operation, group, resource) in [
        ("CREATE", "", "pods/binding"),
        ("UPDATE", "", "*/status"),
        ("CREATE", "", "serviceaccounts/token"),
        ("CREATE", "", "secrets"),
        ("CREATE", "apps", "replicasets"),
        ("UPDATE", "discovery.k8s.io", "endpointslices"),
        ("CREATE", "cert-manager.io", "certificaterequests"),
        ("CREATE", "cert-manager.io", "issuers"),
    ] {
        let trapped = intercepting(operation, group, resource).gives(DEADLOCK).says("which its own pods need");
        trapped.set(WEBHOOKS, "/webhooks/0/namespaceSelector", elsewhere).passes();
    }
    // The pods' labels are not on their binding.
    let other_pods = "{matchExpressions: [{key: app, operator: NotIn, values: [widget]}]}";
    intercepting("CREATE", "", "pods/*").set(WEBHOOKS, "/webhooks/0/objectSelector", other_pods).gives(DEADLOCK);
    intercepting("CREATE", "", "pods/exec").passes();
    intercepting("DELETE", "", "secrets").passes();
    intercepting("CREATE", "", "serviceaccounts/token")
        .set("Deployment", &format!("{POD}/automountServiceAccountToken"), "false")
        .passes();
    intercepting("CREATE", "apps", "deployments")
        .passes()
        .set(WEBHOOKS, HOOK, "pre-install")
        .gives("error webhook-deadlock");
    intercepting("CREATE", "apps", "replicasets").set(WEBHOOKS, HOOK, "post-install").passes();
}

#[test]
fn a_resource_must_not_be_installed_with_the_webhook_that_admits_it() {
    let racing = || Release::sound().with(WIDGET);
    racing().gives(RACE).says("Widget/first");
    racing().set(WEBHOOKS, "/webhooks/0/failurePolicy", "Ignore").passes();
    racing().set(WEBHOOKS, "/webhooks/0/rules/0/operations", "[UPDATE]").passes();
    racing().set(WEBHOOKS, "/webhooks/0/objectSelector", "{matchLabels: {checked: all}}").passes();
    racing().set(WEBHOOKS, "/webhooks/0/matchConditions", "[{name: a, expression: 'true'}]").gives("note webhook-race");
    racing().set(WEBHOOKS, HOOK, "post-install").passes();
    racing().set("Widget", HOOK, "post-install").passes();
    racing().beside("{apiVersion: apps/v1, kind: Deployment, metadata: {name: widget, namespace: widgets}}").passes();

    let converted = racing().with(WIDGET_CRD).remove(WEBHOOKS).passes();
    converted.set("Widget", "/apiVersion", "example.com/v2").gives(RACE);
}

#[test]
fn an_equivalent_version_matches_and_an_exact_rule_misses_the_others() {
    let unconverted = || Release::sound().with(WIDGET_CRD).set(CRD, "/spec/conversion", "null");
    let exact = |release: Release| release.set(WEBHOOKS, "/webhooks/0/matchPolicy", "Exact");
    let retired = || unconverted().set(CRD, "/spec/versions/0/served", "false");
    exact(retired().passes()).gives("warning webhook-rule-unmatched").says("not served");
    let bypassed =
        exact(unconverted().passes()).gives("warning webhook-rule-unmatched").says("`widgets` in v2 get past");
    bypassed.set(WEBHOOKS, "/webhooks/0/rules/0/apiVersions", "[v1, v2]").passes();
    exact(retired().with(&WIDGET.replace("v1", "v2")).gives(RACE)).gives("warning webhook-rule-unmatched");
}

/// It fails closed, in one namespace, and its Service does not exist.
fn dead_webhook(name: &str, rules: &str) -> Release {
    let selector = format!("{{matchLabels: {{kubernetes.io/metadata.name: {name}}}}}");
    let mut release =
        Release::without_cert_manager().set(WEBHOOKS, "/metadata/name", name).set(WEBHOOKS, "/webhooks/0/rules", rules);
    release.objects.truncate(1);
    release.set(WEBHOOKS, "/webhooks/0/namespaceSelector", &selector).set(
        WEBHOOKS,
        &format!("{CLIENT}/service/namespace"),
        name,
    )
}

#[test]
fn the_api_server_calls_a_webhook_for_subresources_and_equivalent_versions() {
    const NAME: &str = "startup-rules";
    let plane = need!(ControlPlane::shared());
    let create =
        |args: &[&str], manifest: &str| plane.kubectl_with(&[&["create", "-n", NAME], args].concat(), manifest);
    let crd = Release::new(NAME, yaml_documents(&WIDGET_CRD.replace("example.com", "startup.example.com")));
    let crd = crd.set(CRD, "/spec/conversion", "null").set(CRD, "/spec/versions/0/served", "false");
    plane.kubectl(&["create", "namespace", NAME]).ok();
    plane.kubectl(&["create", "serviceaccount", "default", "-n", NAME]).ok();
    create(&[], &crd.objects[0].to_string()).ok();
    create(&[], "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec: {containers: [{name: a, image: a}]}").ok();
    let rules = "[{apiGroups: [startup.example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]},
        {apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: ['pods/*', serviceaccounts/token]}]";
    let webhook = dead_webhook(NAME, rules);
    create(&[], &webhook.objects[0].to_string()).ok();

    let widget =
        json!({"apiVersion": "startup.example.com/v2", "kind": "Widget", "metadata": {"name": "a"}}).to_string();
    eventually("the webhook is called", || {
        create(&["--dry-run=server"], &widget).stderr.contains("failed calling webhook")
    });
    plane.kubectl(&["create", "token", "default", "-n", NAME]).says("failed calling webhook");
    let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": "a"}, "target": {"name": "node"}});
    let path = format!("/api/v1/namespaces/{NAME}/pods/a/binding");
    plane.kubectl_with(&["create", "--raw", &path], &binding.to_string()).says("failed calling webhook");
    let exact = webhook.set(WEBHOOKS, "/webhooks/0/matchPolicy", "Exact");
    plane.kubectl_with(&["replace"], &exact.objects[0].to_string()).ok();
    eventually("the webhook is passed over", || create(&["--dry-run=server"], &widget).code == Some(0));
}

#[test]
fn helm_4_stops_at_an_overwritten_bundle_and_not_at_an_absent_one() {
    let (plane, helm) = (need!(ControlPlane::shared()), need!(tools::program("helm4")));
    for (name, bundle, code) in [("ca-placeholder", "Cg==", 1), ("ca-empty", "''", 1), ("ca-absent", "null", 0)] {
        let webhook = dead_webhook(name, "[]").set(WEBHOOKS, &format!("{CLIENT}/caBundle"), bundle);
        let project = plane.project().file("c/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n");
        project.write("c/templates/all.yaml", format!("{:#}", webhook.objects[0]));
        let upgrade = || project.exec(&helm, &["upgrade", "--install", "c", "c", "-n", name, "--create-namespace"]);
        upgrade().ok();
        let patch = json!([{"op": "add", "path": format!("{CLIENT}/caBundle"), "value": "Y2E="}]).to_string();
        plane.kubectl(&["patch", WEBHOOKS, name, "--type=json", "-p", &patch]).ok();
        assert_eq!(upgrade().exits(code).stderr.contains("conflict"), code == 1);
    }
}
