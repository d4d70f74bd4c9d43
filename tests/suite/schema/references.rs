//! `ref-missing`.

use super::{CRD, verify, widget};
use crate::support::corpus::Corpus;

const CHECK: &str = "ref-missing";
const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: test-secret}, stringData: {password: hunter2}}";

fn pod(selector: &str) -> String {
    let container = format!("{{name: a, env: [{{name: A, valueFrom: {{secretKeyRef: {selector}}}}}]}}");
    format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{container}]}}}}")
}

#[test]
fn a_near_match_is_a_warning() {
    let check = |selector, words| {
        verify(&[&pod(selector), SECRET], &[]).never_says("hunter2").finds_one(CHECK, "warning", words);
    };
    check("{name: teste-secret, key: password}", "there is `test-secret`");
    check("{name: test-secret, key: pasword}", "there is `password`");
    let elsewhere = SECRET.replace("name: test-secret", "name: test-secret, namespace: away");
    verify(&[&pod("{name: test-secret}")], &[&elsewhere]).finds_one(CHECK, "warning", "in the namespace `away`");
    let written = widget("{size: 1, source: {writeConnectionSecretToRef: {name: out, namespace: hmoe}}}");
    verify(&[CRD, &written], &[]).finds_one(CHECK, "warning", "the namespace `hmoe`, but there is `home`");
}

#[test]
fn anything_else_is_a_note() {
    let sibling = SECRET.replace("test-secret", "widget-webhook-ca");
    verify(&[&pod("{name: widget-webhook-tls}"), &sibling], &[]).finds_one(CHECK, "note", "`widget-webhook-tls`");
    verify(&[&pod("{name: licence, key: a}"), SECRET], &[]).finds_one(CHECK, "note", "the Secret `licence`");
    verify(&[&pod("{name: test-secret, key: user}"), SECRET], &[]).finds_one(CHECK, "note", "the key `user`");
}

#[test]
fn an_optional_or_provided_secret_is_not_missing() {
    let user = pod("{name: test-secret, key: password}");
    verify(&[&pod("{name: absent, key: a, optional: true}")], &[]).finds_no(CHECK);
    for provider in [
        SECRET,
        "{apiVersion: v1, kind: Secret, metadata: {name: test-secret}}",
        "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: a}, spec: {secretName: test-secret}}",
        "{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: test-secret}}",
        &widget("{writeConnectionSecretToRef: {name: test-secret}}"),
    ] {
        verify(&[&user, provider], &[]).finds_no(CHECK);
        verify(&[&user], &[provider]).finds_no(CHECK);
    }
}

#[test]
fn a_job_provides_the_secret_that_it_names_and_may_create() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: a}, \
               spec: {template: {spec: {containers: [{name: a, args: [--secret-name=made]}]}}}}";
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, \
                   roleRef: {kind: Role, name: a}, subjects: [{kind: ServiceAccount, name: default}]}";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a}, \
                rules: [{apiGroups: [''], resources: [secrets], verbs: [create]}]}";
    let user = pod("{name: made, key: a}");
    verify(&[&user, job, binding, role], &[]).finds_no(CHECK);
    verify(&[&user, job, binding, &role.replace("create", "get")], &[]).finds_one(CHECK, "note", "`made`");
}

#[test]
fn a_crossplane_secret_with_a_misspelt_source_is_found_in_the_cluster() {
    let crd = need!(Corpus::with(&["crds/secretsmanager"])).path("crds/secretsmanager.aws.crossplane.io_secrets.yaml");
    let crd = std::fs::read_to_string(crd).unwrap();
    let resource = "{apiVersion: secretsmanager.aws.crossplane.io/v1beta1, kind: Secret, metadata: {name: a}, spec: \
                    {forProvider: {region: eu-west-1, stringSecretRef: {name: teste-secret, namespace: home}}}}";
    let run = verify(&[&crd], &[resource, SECRET]);
    run.finds_one(CHECK, "warning", "there is `test-secret`");
    run.finds_no("cr-invalid");
    verify(&[&crd], &[&resource.replace("teste-", "test-"), SECRET]).finds_no(CHECK);
}
