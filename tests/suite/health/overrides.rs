//! `health.kinds` in `kptfile`.

use serde_json::json;

use super::engines::assert_everywhere;
use super::{KPTFILE, conditions, conditions_schema, crd, object, verdicts, widget, with};
use crate::support::Project;

fn project(kinds: &str) -> Project {
    let text = json!({"type": "string"});
    let status = json!({"conditions": conditions_schema(), "phase": text, "lastError": text});
    Project::new()
        .file("crd.json", crd("Widget", status).to_string())
        .file("kptfile", format!("{KPTFILE}health:\n  kinds: {kinds}\n"))
}

#[test]
fn conditions_can_be_given_meanings() {
    let project = project(
        "{Widget.example.com: {conditions: {ready: [Up, Warm], degraded: [Smoking], progressing: [Moving], \
         suspended: [Asleep], ignore: [Synced], waitingReasons: [Warming]}}}",
    );
    let cases = [
        ("Up=True Warm=True Synced=False/ReconcileError", "Healthy"),
        ("Up=True Ready=True", "Progressing: waiting for the condition Warm"),
        ("Up=True Warm=False/Warming", "Progressing"),
        ("Up=True Warm=False/Cold", "Degraded"),
        ("Up=True Warm=True Smoking=True", "Degraded: Smoking"),
        ("Up=True Warm=True Stalled=True", "Degraded: Stalled"),
        ("Up=True Warm=True Moving=True", "Progressing"),
        ("Up=True Warm=True Asleep=True", "Suspended"),
    ];
    assert_everywhere(&project, "crd.json", &cases.map(|(written, expected)| (widget(conditions(written)), expected)));
}

#[test]
fn fields_can_be_given_meanings_or_be_ignored() {
    let project = project(
        "{Widget: {ignore: [status.lastError], fields: {status.phase: {healthy: [All is well], degraded: [Sad]}, \
         status.link.in-use: {healthy: [true]}}}}",
    );
    let cases = [
        (widget(json!({"phase": "All is well", "lastError": "long ago"})), "Healthy"),
        (widget(json!({"phase": "Running"})), "Progressing"),
        (widget(json!({"phase": "Sad"})), "Degraded"),
        (widget(json!({"link": {"in-use": true}})), "Healthy"),
        (widget(json!({"phase": "All is well", "link": {"in-use": false}})), "Progressing"),
    ];
    assert_everywhere(&project, "crd.json", &cases);
}

#[test]
fn inference_can_be_turned_off() {
    let only_phase = project("{Widget: {infer: false, fields: {status.phase: {healthy: [Up]}}}}");
    assert_everywhere(
        &only_phase,
        "crd.json",
        &[(widget(with(conditions("Ready=False"), "phase", "Up".into())), "Healthy")],
    );

    let silent = project("{Widget: {infer: false}, Ingress: {infer: false}}");
    silent.run(&["health", "crd.json", "--for=argocd"]).ok().says("kptfile says so").never_says("_Widget");
    let objects = [widget(conditions("Ready=False")), object("networking.k8s.io/v1", "Ingress", "x", json!({}))];
    assert!(verdicts(&silent, &[], &objects).iter().all(|verdict| verdict["signal"] == false));
}

#[test]
fn mistakes_are_named() {
    for (kinds, expected) in [
        ("{Widget: {condition: {}}}", "did you mean `conditions`"),
        ("{widgets.example.com: {}}", "is not a kind"),
        ("{Widget: {fields: {.status.phase: {healthy: [Up]}}}}", "has the path `.status.phase`"),
        ("{Widget: {fields: {status.phase: {}}}}", "gives no values"),
        ("{Widget: {fields: {status.phase: {healthy: [Up], degraded: [Up]}}}}", "twice"),
        ("{Widget: {conditions: {ready: [Up], ignore: [Up]}}}", "lists the condition Up twice"),
    ] {
        project(kinds).run(&["health", "crd.json", "--for=flux"]).exits(2).says(expected).says("kptfile");
    }
    project("{Wigdet: {}}").run(&["health", "crd.json", "--for=flux"]).ok().says("did you mean Widget?");
}
