//! What `health` reads and writes.

use serde_json::json;

use super::engines::{assert_everywhere, run_lua};
use super::{conditions_schema, crd, widget};
use crate::support::{Project, yaml_documents};

const KEY: &str = "resource.customizations.health.example.com_Widget";

fn project() -> Project {
    Project::new()
        .file("crds/widget.json", crd("Widget", json!({"conditions": conditions_schema()})).to_string())
        .file("crds/more/gadget.yaml", crd("Gadget", json!({"ready": {"type": "boolean"}})).to_string())
        .file("crds/label.yml", crd("Label", json!({"observedGeneration": {"type": "integer"}})).to_string())
        .file("crds/README.md", "{ not: [yaml")
}

#[test]
fn writes_a_patch_or_values_with_the_same_scripts() {
    let project = project();
    let run = project.run(&["health", "crds", "--for=argocd", "-q"]).ok().says("# Label.example.com has no signal");
    let patch = yaml_documents(&run.stdout).remove(0);
    assert_eq!((&patch["kind"], &patch["metadata"]["name"]), (&"ConfigMap".into(), &"argocd-cm".into()));
    assert_eq!(patch["data"].as_object().unwrap().len(), 2);
    let values = project.run(&["health", "crds", "--for=argocd", "--as=values", "--format=json"]).ok().json();
    assert_eq!(values["configs"]["cm"], patch["data"]);
    assert!(patch["data"][KEY].as_str().unwrap().lines().count() < 75);
}

#[test]
fn kinds_can_be_chosen() {
    let project = project();
    project.run(&["health", "crds", "--for=flux", "--kind=gadgets.*"]).ok().says("kind: Gadget").never_says("Widget");
    project.run(&["health", "crds", "--for=flux", "--kind=Gizmo"]).exits(2).says("no CRD matches").says("Gadget");
}

#[test]
fn a_script_survives_any_shape_of_object() {
    let patch = project().run(&["health", "crds", "--for=argocd", "--format=json"]).ok().json();
    let odd = json!([7, "Ready", [], {}, {"type": {}, "status": true, "message": 1, "observedGeneration": {}}]);
    for object in
        [json!({}), json!({"status": "fine"}), json!({"status": {"conditions": 3}}), widget(json!({"conditions": odd}))]
    {
        assert_eq!(run_lua(patch["data"][KEY].as_str().unwrap(), &object).0, "Progressing", "{object}");
    }
}

#[test]
fn text_from_a_crd_stays_text() {
    let awkward = "Failed\"') end ]] \\ \n-- {{ .Values }} ${HOME} é\u{1f600}\0";
    let phase = json!({"type": "string", "enum": ["Ready", awkward]});
    let field = "it's \"my\"\nState";
    let project = Project::new().file("crd.json", crd("Widget", json!({"phase": phase, field: phase})).to_string());
    let cases = [
        (widget(json!({"phase": "Ready"})), "Healthy"),
        (widget(json!({"phase": awkward})), "Degraded"),
        (widget(json!({"phase": "Ready", field: awkward})), "Degraded: it's"),
    ];
    assert_everywhere(&project, "crd.json", &cases);
    for tool in ["argocd", "flux"] {
        project.run(&["health", "crd.json", "--for", tool]).ok().never_says("{{").never_says("${");
    }
}

#[test]
fn refuses_a_kind_that_could_not_be_a_key() {
    let project = Project::new().file("crd.json", crd("Wid_get\n", json!({})).to_string());
    project.run(&["health", "crd.json", "--for=argocd"]).exits(2).says("crd.json lacks a valid group, kind");
}
