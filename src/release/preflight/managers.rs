//! `metadata.managedFields`: who set which field of a live CRD, which decides what server-side apply may do.

use serde_json::{Value, json};

use crate::helm::chart::values;
use crate::k8s::{Lookup, Object};
use crate::util::value::{nested, remove_at};

/// Helm 4 conflicts with any other name, so `apply` uses Helm's own.
pub const HELM: &str = "helm";

pub const VERSIONS: &[&str] = &["f:spec", "f:versions"];
pub const CA_BUNDLE: &[&str] = &["f:spec", "f:conversion", "f:webhook", "f:clientConfig", "f:caBundle"];
pub const SERVICE: &[&str] = &["f:spec", "f:conversion", "f:webhook", "f:clientConfig", "f:service"];

/// The managers, other than Helm and Flux's Helm, that have set the field at `path` or one below it.
pub fn others_of<'a>(live: &'a Object, path: &[&str]) -> Vec<&'a str> {
    let owners = entries(live).iter().filter(|entry| entry["fieldsV1"].lookup(path).is_some());
    owners.map(|entry| entry["manager"].text()).filter(|name| ![HELM, "helm-controller"].contains(name)).collect()
}

/// The entries with which Helm's apply alone owns the definition, or none if it does already.
///
/// Whoever installed a CRD goes on owning its fields after a forced apply of the same values. Those that the
/// package has dropped would then stay, and Helm 4's next change to the others would conflict.
pub fn handed_to_helm(live: &Object, desired: &Value) -> Option<Vec<Value>> {
    let is_helms = |entry: &Value| entry["manager"] == HELM && entry["operation"] == "Apply";
    let metadata: Vec<(String, String)> = ["labels", "annotations"]
        .into_iter()
        .flat_map(|map| {
            desired["metadata"][map].entries().map(move |(key, _)| (format!("f:{map}"), format!("f:{key}")))
        })
        .collect();

    let mut entries = entries(live).to_vec();
    let mut taken = json!({});
    for fields in entries.iter_mut().filter(|entry| !is_helms(entry)).filter_map(|entry| entry.get_mut("fieldsV1")) {
        let mut paths: Vec<Vec<&str>> = metadata.iter().map(|(map, key)| vec!["f:metadata", map, key]).collect();
        if fields.lookup(VERSIONS).is_some() {
            paths.push(vec!["f:spec"]);
        } else if desired["spec"]["conversion"].is_null() {
            // An injected caBundle has to go with the webhook that it was for.
            paths.push(vec!["f:spec", "f:conversion"]);
        }
        for path in paths {
            if let Some(moved) = remove_at(fields, &path) {
                values::merge(&mut taken, &nested(&path, moved));
                drop_emptied(fields, &path);
            }
        }
    }
    taken.entries().next()?;
    entries.retain(|entry| entry["fieldsV1"].entries().next().is_some());
    match entries.iter_mut().find(|entry| is_helms(entry)) {
        Some(helms) => values::merge(&mut helms["fieldsV1"], &taken),
        None => entries.push(json!({
            "manager": HELM, "operation": "Apply", "apiVersion": live.api_version(),
            "fieldsType": "FieldsV1", "fieldsV1": taken,
        })),
    }
    Some(entries)
}

/// An empty map would mean that the manager owns that field itself.
fn drop_emptied(fields: &mut Value, removed: &[&str]) {
    for parent in (1..removed.len()).rev().map(|length| &removed[..length]) {
        if fields.at(parent).entries().next().is_none() {
            remove_at(fields, parent);
        }
    }
}

fn entries(live: &Object) -> &[Value] {
    live.at(&["metadata", "managedFields"]).items()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::{Origin, Place};

    fn live(entries: Value) -> Object {
        let origin = Origin { file: String::new(), line: None, place: Place::Plain };
        Object::new(json!({"apiVersion": "apiextensions.k8s.io/v1", "metadata": {"managedFields": entries}}), origin)
    }

    #[test]
    fn takes_an_installers_definition_and_leaves_its_own_labels() {
        let fields = json!({"f:metadata": {"f:labels": {"f:team": {}, "f:app": {}}}, "f:spec": {"f:versions": {}}});
        let live = live(json!([{"manager": "kubectl", "operation": "Update", "fieldsV1": fields}]));
        let entries = handed_to_helm(&live, &json!({"metadata": {"labels": {"app": "a"}}})).unwrap();
        assert_eq!(entries[0]["fieldsV1"], json!({"f:metadata": {"f:labels": {"f:team": {}}}}));
        assert_eq!(
            entries[1]["fieldsV1"],
            json!({"f:metadata": {"f:labels": {"f:app": {}}}, "f:spec": {"f:versions": {}}})
        );
    }

    #[test]
    fn an_injector_keeps_its_bundle_while_there_is_a_webhook() {
        let live =
            live(json!([{"manager": "cainjector", "operation": "Update", "fieldsV1": nested(CA_BUNDLE, json!({}))}]));
        assert_eq!(handed_to_helm(&live, &json!({"spec": {"conversion": {"strategy": "Webhook"}}})), None);
        let entries = handed_to_helm(&live, &json!({"spec": {}})).unwrap();
        assert_eq!(entries.iter().map(|entry| entry["manager"].text()).collect::<Vec<_>>(), [HELM]);
    }
}
