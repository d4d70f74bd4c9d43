//! What a CRD's `spec` says for all its versions: scope, names, conversion and pruning.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::change::{Hits, SchemaChange, listed, transition};
use super::keywords::Keywords;
use super::versions::{self, is_unpruned};
use crate::crd::{Crd, served_spec};
use crate::k8s::Lookup;
use crate::report::CheckId;

/// Every change to the `spec`. `stored` has the versions in which clusters may hold objects.
pub fn compare<'a>(old: Crd<'a>, new: Crd<'a>, stored: &BTreeSet<&str>) -> Vec<SchemaChange<'a>> {
    let mut spec = Keywords::new(old.spec(), new.spec());
    spec.ignore(&["versions", "version", "validation", "subresources", "additionalPrinterColumns"]);
    let mut changes = versions::compare(old, new, stored);

    spec.ignore(&["scope"]);
    if scope(old) != scope(new) {
        let what = format!("the scope goes from {} to {}", scope(old), scope(new));
        let help = "export the objects, delete the CRD, upgrade, and create them again";
        changes.push(
            SchemaChange::breaking(CheckId::ScopeChanged, what, help)
                .hits(Hits::Every)
                .effect("the API server rejects the new CRD, as a scope cannot change")
                .downgrade("is rejected in the same way"),
        );
    }

    spec.ignore(&["names", "conversion"]);
    let (was, is) = (with_defaults(old), with_defaults(new));
    changes.extend(names(&was["names"], &is["names"]));
    changes.extend(conversion(&was["conversion"], &is["conversion"]));

    spec.ignore(&["preserveUnknownFields"]);
    changes.extend(match (is_unpruned(old), is_unpruned(new)) {
        (true, false) => {
            Some(SchemaChange::drops(CheckId::FieldPruning, "fields that the schema does not list are no longer kept"))
        }
        (false, true) => {
            Some(SchemaChange::widens(CheckId::FieldPruning, "fields that the schema does not list are now kept"))
        }
        _ => None,
    });
    changes.extend(spec.leftovers());
    changes
}

fn scope(crd: Crd<'_>) -> &str {
    crd.object().spec()["scope"].as_str().unwrap_or("Namespaced")
}

/// Names and conversion as an API server gives them back.
fn with_defaults(crd: Crd) -> Value {
    served_spec(&json!({"names": crd.spec()["names"], "conversion": crd.spec()["conversion"]}))
}

fn names(old: &Value, new: &Value) -> Vec<SchemaChange<'static>> {
    const CHECK: CheckId = CheckId::NamesChanged;
    const SCRIPTS: &str = "change the scripts that give kubectl the old name";
    let mut names = Keywords::new(old, new);
    let mut changes = Vec::new();
    if let Some((old, new)) = names.take("kind") {
        names.ignore(&["listKind", "singular"]);
        let help = "export the objects, delete the CRD, upgrade, and create them again under the new kind";
        changes.push(
            SchemaChange::breaking(CHECK, transition("kind", old, new), help)
                .hits(Hits::Every)
                .effect("the API server rejects the new CRD, as the kind of an established one cannot change")
                .downgrade("is rejected in the same way"),
        );
    }
    for key in ["plural", "listKind"] {
        let help = "change the clients that use the old name";
        changes
            .extend(names.take(key).map(|(old, new)| SchemaChange::breaking(CHECK, transition(key, old, new), help)));
    }
    let singular = names.take("singular");
    changes.extend(singular.map(|(old, new)| SchemaChange::review(CHECK, transition("singular", old, new), SCRIPTS)));
    for key in ["shortNames", "categories"] {
        let (lost, gained) = names.take_set(key);
        if !lost.is_empty() {
            changes.push(SchemaChange::review(CHECK, format!("`{key}` loses {}", listed(lost)), SCRIPTS));
        }
        if !gained.is_empty() {
            changes.push(SchemaChange::safe(CHECK, format!("`{key}` gains {}", listed(gained))));
        }
    }
    changes.extend(names.leftovers());
    changes
}

fn conversion(old: &Value, new: &Value) -> Vec<SchemaChange<'static>> {
    const CHECK: CheckId = CheckId::ConversionChanged;
    const REACHABLE: &str = "make sure that the webhook answers before the CRD is upgraded; `crdpack verify` traces it";
    match (old["strategy"].text(), new["strategy"].text()) {
        ("None", "Webhook") => vec![
            SchemaChange::review(CHECK, "a webhook now converts between versions", REACHABLE)
                .effect("objects stored in another version cannot be read while it is down")
                .downgrade("objects that it converted are read as they are, with only their apiVersion changed"),
        ],
        ("Webhook", "None") => {
            let help = "rewrite every object in the storage version while the webhook still runs";
            vec![
                SchemaChange::review(CHECK, "the conversion webhook is removed", help)
                    .effect("objects stored in another version are read with only their apiVersion changed")
                    .downgrade("needs the webhook running again"),
            ]
        }
        _ => {
            let (old_leaves, new_leaves) = (old.leaves(), new.leaves());
            let paths: BTreeSet<&Vec<&str>> = old_leaves.iter().chain(&new_leaves).map(|(path, _)| path).collect();
            let differing =
                paths.into_iter().filter(|path| old.at(path) != new.at(path) && !path.contains(&"caBundle"));
            let what =
                |path: &Vec<&str>| transition(&format!("conversion.{}", path.join(".")), old.at(path), new.at(path));
            differing.map(|path| SchemaChange::review(CHECK, what(path), REACHABLE)).collect()
        }
    }
}
