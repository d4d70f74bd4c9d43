//! Real operators' CRDs, with statuses such as their controllers write.

use serde_json::{Value, json};

use super::engines::assert_everywhere;
use super::{conditions, object, verdicts, with};
use crate::support::corpus::Corpus;
use crate::support::{Project, tools};

fn vault(kind: &str, status: Value) -> Value {
    object("secrets.hashicorp.com/v1beta1", kind, "x", status)
}

fn chart(release: &str) -> Option<String> {
    tools::program("helm")?;
    Some(Corpus::with(&[&format!("charts/{release}")])?.chart(release))
}

#[test]
fn a_vault_secret_degrades_after_its_first_success() {
    let secret =
        |written, seen: i64| vault("VaultStaticSecret", with(conditions(written), "lastGeneration", seen.into()));
    let pki = |status| vault("VaultPKISecret", status);
    let cases = [
        (vault("VaultStaticSecret", Value::Null), "Progressing"),
        (secret("SecretSynced=True Healthy=True Ready=True", 2), "Healthy"),
        (secret("SecretSynced=True Healthy=True Ready=True", 1), "Progressing: the latest spec"),
        (
            secret("Healthy=False/Unhealthy Ready=False/Ready SecretSynced=False/Synced", 2),
            "Degraded: SecretSynced says so",
        ),
        (secret("SecretSynced=True Ready=True Healthy=False", 2), "Degraded: Healthy says so"),
        (pki(json!({"valid": true, "error": ""})), "Healthy"),
        (pki(json!({"valid": false, "error": ""})), "Degraded: valid is false"),
        (pki(json!({"valid": true, "error": "K8sClientError"})), "Degraded: K8sClientError"),
        (pki(with(conditions("Ready=True"), "valid", false.into())), "Degraded"),
        (pki(json!({"error": ""})), "Progressing"),
    ];
    assert_everywhere(&Project::new(), &need!(chart("vault-secrets-operator-1.0.0")), &cases);
}

#[test]
fn an_older_vault_secret_is_named_as_having_no_signal() {
    let (project, chart) = (Project::new(), need!(chart("vault-secrets-operator-0.10.0")));
    let run = project.run(&["health", &chart, "--for=argocd"]).ok();
    run.says("VaultStaticSecret.secrets.hashicorp.com has no signal")
        .never_says("_VaultStaticSecret")
        .says("_VaultPKISecret");

    let verdict = verdicts(&project, &[&chart], &[vault("VaultStaticSecret", json!({"lastGeneration": 2}))]).remove(0);
    assert_eq!((&verdict["health"], &verdict["signal"]), (&"Unknown".into(), &false.into()));
    project.run(&["status", &chart, "--objects=saved.json"]).ok().says("1 with no signal");
    project.run(&["status", &chart, "--objects=saved.json", "--strict"]).exits(1);
}

#[test]
fn a_crossplane_secret_is_degraded_by_synced_in_either_order() {
    let crd = need!(Corpus::with(&["crds/secretsmanager"])).path("crds/secretsmanager.aws.crossplane.io_secrets.yaml");
    let secret = |written| object("secretsmanager.aws.crossplane.io/v1beta1", "Secret", "x", conditions(written));
    let cases = [
        (secret("Ready=False/Creating Synced=False/ReconcileError"), "Degraded: Synced says so"),
        (secret("Synced=False/ReconcileError Ready=False/Creating"), "Degraded: Synced says so"),
        (secret("Ready=True Synced=False/ReconcileError"), "Degraded: Synced says so"),
        (secret("Ready=False/Creating Synced=True"), "Progressing: Ready says so"),
        (secret("Synced=True"), "Progressing: waiting for the condition Ready"),
        (secret("Ready=True Synced=False/ReconcilePaused"), "Suspended"),
        (secret("Ready=True Synced=True"), "Healthy"),
    ];
    assert_everywhere(&Project::new(), &crd, &cases);
}

#[test]
fn gatekeeper_reports_through_each_of_its_pods() {
    let template = |pod| {
        object("templates.gatekeeper.sh/v1", "ConstraintTemplate", "x", json!({"created": true, "byPod": [{}, pod]}))
    };
    let cases = [
        (template(json!({"observedGeneration": 2})), "Healthy"),
        (template(json!({"observedGeneration": 1})), "Progressing"),
        (
            template(json!({"errors": [{"code": "ingest_error", "message": "rego_parse_error"}]})),
            "Degraded: rego_parse_error",
        ),
    ];
    assert_everywhere(&Project::new(), &need!(chart("gatekeeper-3.22.0")), &cases);
}

#[test]
fn an_idle_scaler_is_healthy_and_one_that_falls_back_is_not() {
    let scaled = |written| object("keda.sh/v1alpha1", "ScaledObject", "x", conditions(written));
    let cases = [
        (scaled("Ready=True Active=False Fallback=False Paused=Unknown"), "Healthy"),
        (scaled("Ready=True Active=True Fallback=True"), "Degraded: Fallback"),
        (scaled("Ready=True Paused=True"), "Suspended"),
    ];
    assert_everywhere(&Project::new(), &need!(chart("keda-2.18.0")), &cases);
}

#[test]
fn nothing_waits_for_a_status_that_istio_does_not_write() {
    let (project, chart) = (Project::new(), need!(chart("base-1.29.0")));
    project
        .run(&["health", &chart, "--for=flux"])
        .ok()
        .says("VirtualService.networking.istio.io has no signal")
        .never_says("kind: VirtualService");
    let route = |status| object("networking.istio.io/v1", "VirtualService", "x", status);
    let judged = verdicts(
        &project,
        &[&chart],
        &[route(Value::Null), route(json!({"validationMessages": [{"level": "ERROR"}]}))],
    );
    assert_eq!((&judged[0]["signal"], &judged[1]["health"]), (&false.into(), &"Degraded".into()));
}

#[test]
fn an_operator_s_scripts_are_short_enough_to_review() {
    for (release, most) in [("kyverno-3.7.0", 25_000), ("eck-operator-3.3.1", 30_000)] {
        let written = Project::new().run(&["health", &need!(chart(release)), "--for=argocd"]).ok().stdout;
        assert!(written.len() < most, "{release}: {}", written.len());
    }
}
