//! The three checks of a CRD's status.

use super::{CRD, verify};

const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}, \
                          spec: {template: {spec: {serviceAccountName: operator, containers: [{name: a}]}}}}";
const BINDING: &str = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: operator}, \
                       roleRef: {kind: ClusterRole, name: operator}, \
                       subjects: [{kind: ServiceAccount, name: operator, namespace: home}]}";

fn role(resources: &str) -> String {
    format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: operator}}, \
         rules: [{{apiGroups: [example.com], resources: [{resources}], verbs: [watch, update]}}]}}"
    )
}

#[test]
fn a_status_without_the_subresource_is_a_warning_unless_the_whole_object_is_written() {
    let (check, words) = ("crd-status-subresource", "no status subresource");
    let lacking = CRD.replace("    subresources: {status: {}}\n", "");
    verify(&[&lacking], &[]).finds_one(check, "warning", words);
    verify(&[&lacking, BINDING, &role("widgets, widgets/status")], &[]).finds_one(check, "warning", words);
    verify(&[&lacking, BINDING, &role("widgets")], &[]).finds_one(check, "note", words);
    verify(&[CRD], &[]).finds_no(check);
    verify(&[&lacking.replace("status:", "other:")], &[]).finds_no(check);
}

#[test]
fn a_status_needs_some_sign_of_health() {
    let check = "crd-no-conditions";
    let mute = CRD.replace("ready: {type: boolean}", "checksum: {type: string}");
    verify(&[&mute], &[]).finds_one(check, "note", "a failed Widget will look healthy");
    verify(&[CRD], &[]).finds_no(check);
    verify(&[&mute.replace("          status:", "          other:")], &[]).finds_no(check);
}

#[test]
fn the_controller_has_to_be_able_to_write_the_status() {
    let check = "status-rbac";
    verify(&[CRD, DEPLOYMENT, BINDING, &role("widgets")], &[]).finds_one(check, "warning", "the status of Widget");
    let reader = role("widgets").replace("watch, update", "watch");
    verify(&[CRD, DEPLOYMENT, BINDING, &reader], &[]).finds_one(check, "note", "the status of Widget");
    verify(&[CRD, DEPLOYMENT, BINDING, &reader.replace("watch", "get")], &[]).finds_no(check);
    for enough in ["widgets, widgets/status", "widgets, '*/status'", "'*'"] {
        verify(&[CRD, DEPLOYMENT, BINDING, &role(enough)], &[]).finds_no(check);
    }
}

#[test]
fn a_role_that_nobody_is_bound_to_grants_nothing_and_an_unknown_one_may_grant_all() {
    let check = "status-rbac";
    let editor = role("widgets/status").replace("name: operator", "name: editor");
    verify(&[CRD, DEPLOYMENT, BINDING, &role("widgets"), &editor], &[]).finds_one(check, "warning", "Widget");
    let unknown = BINDING.replace("ClusterRole, name: operator", "ClusterRole, name: elsewhere");
    verify(&[CRD, DEPLOYMENT, BINDING, &role("widgets"), &unknown], &[]).finds_no(check);
    verify(&[CRD, DEPLOYMENT, BINDING, &role("gadgets")], &[]).finds_no(check);
}
