//! `health` and `status`.

mod agreement;
mod builtin;
mod conventions;
mod dependencies;
mod engines;
mod generate;
mod live;
mod operators;
mod overrides;
mod saved;
mod vocabulary;

use serde_json::{Value, json};

use crate::support::Project;

const KPTFILE: &str =
    "apiVersion: crdpack/v1\nkind: Package\nrelease: {name: shop, namespace: shop}\nupstream: {path: upstream}\n";

/// A CRD of the group example.com, whose status has these properties.
fn crd(kind: &str, status: Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"suspend": {"type": "boolean"}}});
    let schema =
        json!({"type": "object", "properties": {"spec": spec, "status": {"type": "object", "properties": status}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

fn conditions_schema() -> Value {
    let text = json!({"type": "string"});
    let fields = json!({"type": text, "status": text, "reason": text, "message": text, "observedGeneration": {"type": "integer"}});
    json!({"type": "array", "items": {"type": "object", "properties": fields}})
}

/// A status from `Ready=True Synced=False/ReconcileError`. A condition's message is its type and "says so".
fn conditions(written: &str) -> Value {
    let condition = |one: &str| {
        let (of_type, rest) = one.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, "Because"));
        json!({"type": of_type, "status": status, "reason": reason, "message": format!("{of_type} says so")})
    };
    json!({"conditions": written.split_whitespace().map(condition).collect::<Vec<_>>()})
}

/// An object at generation 2.
fn object(api_version: &str, kind: &str, name: &str, status: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "shop", "generation": 2});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": {}});
    if !status.is_null() {
        object["status"] = status;
    }
    object
}

fn widget(status: Value) -> Value {
    object("example.com/v1", "Widget", "one", status)
}

fn with(mut value: Value, key: &str, added: Value) -> Value {
    value[key] = added;
    value
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// What `status --objects` says of each object, in the order given.
fn verdicts(project: &Project, args: &[&str], objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for (place, object) in objects.iter_mut().enumerate() {
        object["metadata"]["name"] = place.to_string().into();
    }
    project.write("saved.json", list(&objects));
    let mut report = project.run(&[&["status", "--objects=saved.json", "--format=json"], args].concat()).json();
    let Value::Array(mut verdicts) = report["objects"].take() else { panic!("{report}") };
    verdicts.sort_by_key(|verdict| {
        verdict["object"].as_str().unwrap().rsplit('/').next().unwrap().parse::<usize>().unwrap()
    });
    assert_eq!(verdicts.len(), objects.len());
    verdicts
}

/// Each case is an object, and the start of `Health: message`.
#[track_caller]
fn assert_verdicts(verdicts: &[Value], cases: &[(Value, &str)]) {
    for (verdict, (object, expected)) in verdicts.iter().zip(cases) {
        let said = format!("{}: {}", verdict["health"].as_str().unwrap(), verdict["message"].as_str().unwrap());
        assert!(said.starts_with(expected), "expected {expected:?}, got {said:?} for {object}");
    }
}

fn objects_of(cases: &[(Value, &str)]) -> Vec<Value> {
    cases.iter().map(|(object, _)| object.clone()).collect()
}

/// The entry of `Kind/name` in a JSON report.
#[track_caller]
fn entry<'a>(report: &'a Value, id: &str) -> &'a Value {
    let found = report["objects"].as_array().unwrap().iter().find(|entry| entry["object"] == id);
    found.unwrap_or_else(|| panic!("{id} is not in {report:#}"))
}
