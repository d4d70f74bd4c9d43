//! How the keeper's templates compare two copies of a CRD, for the commands that must agree with them.

use serde_json::{Value, json};

use crate::crd::served::ca_annotations;
use crate::crd::{Crd, served_spec};
use crate::k8s::Lookup;

/// Whether `live` has all that `ours` has. It may have more fields, and other descriptions.
pub fn has_all_of(live: Crd<'_>, ours: Crd<'_>) -> bool {
    let mut wanted = served_spec(ours.spec());
    if ours.conversion_client().is_none() {
        // An operator may set the webhook at run time.
        wanted["conversion"] = json!({});
    }
    covers(&served_spec(live.spec()), &wanted, "", false)
        && covers(live.at(&["metadata", "annotations"]), &ca_annotations(ours), "", false)
}

/// `key` is what both stand under. In a list, which is where schemas are, only `properties` may have more.
fn covers(live: &Value, ours: &Value, key: &str, in_list: bool) -> bool {
    match (live, ours) {
        _ if live == ours => true,
        (Value::Array(live), Value::Array(ours)) => {
            live.len() == ours.len() && live.iter().zip(ours).all(|(live, ours)| covers(live, ours, "", true))
        }
        (_, Value::Object(_)) if key == "properties" => {
            ours.entries().all(|(name, schema)| covers(&live[name], schema, "", in_list))
        }
        (Value::Object(_), Value::Object(_)) => {
            let is_covered = |(key, _): (&str, _)| key == "description" || covers(&live[key], &ours[key], key, in_list);
            let is_shared = |(key, _): (&str, _)| key == "description" || ours.get(key).is_some();
            ours.entries().all(is_covered) && (!in_list || live.entries().all(is_shared))
        }
        (Value::Null, Value::Object(ours)) => !in_list && ours.is_empty(),
        _ => false,
    }
}
