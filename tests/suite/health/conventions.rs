//! Kinds whose CRD names no condition types or phases, and objects with no CRD at hand.

use serde_json::{Value, json};

use super::engines::assert_everywhere;
use super::{assert_verdicts, conditions, conditions_schema, crd, objects_of, verdicts, widget, with};
use crate::support::Project;

/// Cases that come out the same with the CRD and without it.
fn common_cases() -> Vec<(Value, &'static str)> {
    let written = |written| widget(conditions(written));
    let ready_and = |key, value| widget(with(conditions("Ready=True"), key, value));
    let about_generation_1 =
        |status| widget(json!({"conditions": [{"type": "Ready", "status": status, "observedGeneration": 1}]}));
    let suspended = |object| with(object, "spec", json!({"suspend": true}));
    let deleted = json!({"name": "x", "deletionTimestamp": "2030-01-01T00:00:00Z"});
    vec![
        (widget(Value::Null), "Progressing"),
        (widget(json!({"conditions": null})), "Progressing"),
        (written(""), "Progressing"),
        (written("Ready=True"), "Healthy"),
        (written("Synced=True"), "Healthy"),
        (written("Available=True Degraded=False Progressing=False Unheard=False"), "Healthy"),
        (written("Available=True Progressing=True/NewReplicaSetAvailable"), "Healthy"),
        (written("Available=True Progressing=True/RollingOut"), "Progressing"),
        (written("Available=True Progressing=False/ProgressDeadlineExceeded"), "Degraded"),
        (written("Available=Degraded"), "Degraded"),
        (written("Ready=Unknown"), "Progressing"),
        (written("Ready=False/Provisioning"), "Progressing"),
        (written("Ready=False/BadCredentials"), "Degraded"),
        (written("Ready=True Stalled=True"), "Degraded: Stalled says so"),
        (written("Ready=True Ready=False"), "Degraded"),
        (written("Ready=True Issuing=False/Failed"), "Degraded: Issuing says so"),
        (written("Ready=True Failed=False/Failed"), "Healthy"),
        (written("Complete=True/JobFailed"), "Degraded"),
        (written("Ready=False Available=False"), "Degraded: Available says so; Ready says so"),
        (written("Available=False Ready=False"), "Degraded: Available says so; Ready says so"),
        (
            widget(json!({"conditions": [{"type": "Ready", "status": "False", "reason": "Gone"}]})),
            "Degraded: Ready is False: Gone",
        ),
        (about_generation_1("True"), "Progressing"),
        (about_generation_1("False"), "Progressing"),
        (ready_and("observedGeneration", 1.into()), "Progressing"),
        (ready_and("observedGeneration", 2.into()), "Healthy"),
        (ready_and("phase", "Failed".into()), "Degraded: phase is Failed"),
        (ready_and("phase", "Rebalancing".into()), "Progressing: phase is Rebalancing"),
        (ready_and("error", "disk full".into()), "Degraded: disk full"),
        (ready_and("members", json!([{"state": "ready"}, {"state": "failed"}])), "Degraded: members.state is failed"),
        (ready_and("members", json!([{"health": "Unknown"}])), "Progressing"),
        (ready_and("history", json!([{"state": "failed"}])), "Healthy"),
        (widget(json!({"phase": "RUNNING", "replicas": 3, "readyReplicas": 3})), "Healthy"),
        (widget(json!({"phase": "Running", "replicas": 3, "readyReplicas": 1})), "Progressing"),
        (suspended(written("Ready=True")), "Suspended"),
        (suspended(ready_and("observedGeneration", 1.into())), "Suspended"),
        (suspended(written("Ready=False")), "Degraded"),
        (with(written("Ready=True"), "metadata", deleted), "Progressing: it is being deleted"),
    ]
}

fn project() -> Project {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let states = json!({"type": "array", "items": {"type": "object", "properties": {"state": text, "health": text}}});
    let status = json!({
        "conditions": conditions_schema(), "observedGeneration": number, "phase": text, "error": text,
        "replicas": number, "readyReplicas": number, "members": states, "history": states,
    });
    Project::new().file("crd.json", crd("Widget", status).to_string())
}

#[test]
fn a_crd_that_names_nothing_goes_by_the_conventions() {
    let mut cases = common_cases();
    cases.push((
        widget(with(conditions("Deployed=True PodsFine=False"), "phase", "Running".into())),
        "Progressing: PodsFine",
    ));
    assert_everywhere(&project(), "crd.json", &cases);
}

#[test]
fn an_object_without_its_crd_goes_by_the_conventions_and_by_the_parts_of_its_words() {
    let mut cases = common_cases();
    cases.extend([
        (widget(conditions("Ready=True DatabaseReady=False")), "Degraded: DatabaseReady"),
        (widget(conditions("Ready=True BackupFailed=True")), "Degraded: BackupFailed"),
        (widget(conditions("Ready=True BackupFailed=False NoErrors=True")), "Healthy"),
        (widget(json!({"state": "UpdateFailed"})), "Degraded"),
        (widget(json!({"serial": "12"})), "Unknown"),
    ]);
    assert_verdicts(&verdicts(&Project::new(), &[], &objects_of(&cases)), &cases);
}

#[test]
fn a_failure_that_no_script_could_see_is_still_pointed_out() {
    let project = project().file("saved.json", widget(conditions("Ready=True BackupFailed=True")).to_string());
    project
        .run(&["status", "crd.json", "--objects=saved.json", "--strict"])
        .exits(1)
        .says("looks like a failure: BackupFailed says so");
}

#[test]
fn a_schema_s_own_words_are_read() {
    let phase = json!({"type": "string", "enum": ["Queued", "Running", "Completed", "PartiallyFailed"]});
    let project = Project::new()
        .file("crd.json", crd("Widget", json!({"phase": phase, "message": {"type": "string"}})).to_string());
    let cases = [
        (widget(json!({"phase": "Running"})), "Progressing"),
        (widget(json!({"phase": "Completed"})), "Healthy"),
        (
            widget(json!({"phase": "PartiallyFailed", "message": "2 volumes"})),
            "Degraded: phase is PartiallyFailed: 2 volumes",
        ),
    ];
    assert_everywhere(&project, "crd.json", &cases);
}

#[test]
fn a_name_that_no_crd_lists_is_read_by_its_parts() {
    let written = |written| widget(conditions(written));
    let phase = |phase: &str| widget(json!({"phase": phase}));
    let mut cases = vec![
        (written("WidgetSynchronized=True/ApplySuccessful"), "Healthy"),
        (written("WidgetSynchronized=False/ApplyFailed"), "Degraded: WidgetSynchronized"),
        (written("WidgetReady=True/WidgetReady"), "Healthy"),
        (written("WidgetReady=True Drifted=False"), "Healthy"),
        (written("WidgetReady=False/BadCredentials"), "Degraded"),
        (written("WidgetReady=False/Provisioning"), "Progressing"),
        (written("example.com/TLSReady=True BackupFailed=False"), "Healthy"),
        (written("ConfigValid=True DatabaseReady=Unknown"), "Progressing"),
        (written("ConfigValid=True PodsNotReady=True"), "Degraded: PodsNotReady"),
        (written("ConfigValid=True PartiallyFailed=True"), "Degraded: PartiallyFailed"),
        (written("NotebookReady=True"), "Healthy"),
        (
            widget(json!({"conditions": [{"type": "ConfigValid", "status": "True", "observedGeneration": 1}]})),
            "Progressing",
        ),
        (phase("CreateFailed"), "Degraded: phase is CreateFailed"),
        (phase("CREATE_FAILED"), "Degraded"),
        (phase("Creation failed"), "Degraded"),
        (phase("Error: no quota"), "Degraded"),
        (phase("Online"), "Healthy"),
        (phase("Redeploying"), "Progressing"),
        (phase("Failover"), "Progressing"),
        (phase("NoErrors"), "Progressing"),
    ];
    assert_verdicts(&verdicts(&Project::new(), &[], &objects_of(&cases)), &cases);
    cases.extend([
        (written("Apply=False/ApplyFailed"), "Degraded: Apply"),
        (written("Apply=False/NoErrors"), "Progressing"),
        (written("ConfigValid=True DatabaseReady=False/NotAllPodsReady"), "Progressing: DatabaseReady"),
        (written("ConfigValid=True DatabaseReady=False/SecretNotFound"), "Degraded: DatabaseReady"),
        (written("Ready=True BackupReady=False/Disabled"), "Healthy"),
        (written("WidgetReady=True BackupReady=False/Disabled"), "Healthy"),
        (written("Ready=False/Pending BackupReady=False/Disabled"), "Progressing"),
        (written("Already=True"), "Progressing"),
        (written("PartiallyReady=True"), "Degraded"),
        (written("CaféReady=True"), "Progressing"),
        (phase("Failedé"), "Progressing"),
    ]);
    assert_everywhere(&project(), "crd.json", &cases);

    // A script outlives the release of the CRD that it was written for.
    let listed = json!({"phase": {"type": "string", "enum": ["Pending", "Ready"]}});
    let project = Project::new().file("crd.json", crd("Widget", listed).to_string());
    assert_everywhere(&project, "crd.json", &[(phase("CreateFailed"), "Degraded"), (phase("Pending"), "Progressing")]);
}
