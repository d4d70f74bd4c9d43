//! What `health` reads and writes.

use serde_json::json;

use super::engines::{assert_everywhere, run_lua};
use super::{conditions, conditions_schema, crd, list, object, widget, with};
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

#[test]
fn kinds_that_are_alike_share_one_script_and_keep_their_own_verdicts() {
    let text = json!({"type": "string"});
    let status = |field: &str| json!({"conditions": conditions_schema(), field: text});
    let crds = [crd("Widget", status("lastError")), crd("Gadget", status("syncError")), crd("Gizmo", status("note"))];
    let project = Project::new().file("crds.json", list(&crds));
    for form in ["--as=configmap", "--as=values"] {
        let written = project.run(&["health", "crds.json", "--for=argocd", form]).ok().stdout;
        assert_eq!(written.matches("-- Generated").count(), 1, "{written}");
        let spelt_out = project.run(&["health", "crds.json", "--for=argocd", form, "--format=json"]).ok().json();
        assert_eq!(yaml_documents(&written), [spelt_out]);
    }
    let failing =
        |kind| object("example.com/v1", kind, "x", with(conditions("Ready=True"), "lastError", "full".into()));
    let cases = [(failing("Widget"), "Degraded: full"), (failing("Gadget"), "Healthy"), (failing("Gizmo"), "Healthy")];
    assert_everywhere(&project, "crds.json", &cases);
}

#[test]
fn scripts_that_argo_cd_bundles_are_named_and_can_be_kept() {
    let in_group = |group: &str, kind| {
        let mut crd = crd(kind, json!({"conditions": conditions_schema()}));
        crd["spec"]["group"] = group.into();
        crd
    };
    let crds = [
        in_group("cert-manager.io", "Certificate"),
        in_group("s3.aws.upbound.io", "Bucket"),
        in_group("cert-manager.io", "CertificateRequest"),
        in_group("example.com", "Certificate"),
    ];
    let project = Project::new().file("crds.json", list(&crds));
    let health = |flags: &[&str]| project.run(&[&["health", "crds.json"], flags].concat());
    let kinds = "Certificate.cert-manager.io, Bucket.s3.aws.upbound.io\n";
    let all = health(&["--for=argocd"]).ok().says("for 2 kinds, which these replace").says(kinds);
    assert_eq!(yaml_documents(&all.stdout)[0]["data"].as_object().unwrap().len(), 4);
    let rest = health(&["--for=argocd", "--keep-bundled", "--format=json"]).ok().says("stay in use").says(kinds).json();
    let keys =
        rest["data"].as_object().unwrap().keys().map(|key| key.trim_start_matches("resource.customizations.health."));
    assert_eq!(keys.collect::<Vec<_>>(), ["cert-manager.io_CertificateRequest", "example.com_Certificate"]);
    health(&["--for=flux"]).ok().never_says("Argo CD");
    health(&["--for=flux", "--keep-bundled"]).exits(2);
}
