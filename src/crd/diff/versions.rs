//! A CRD's versions: which are served and stored, and what each offers beside its schema.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{Hits, SchemaChange, listed, transition};
use super::keywords::{Keywords, missing_from, same};
use super::schema;
use crate::crd::Crd;
use crate::k8s::Lookup;
use crate::report::CheckId;
use crate::util::text::some_of;

/// One version, however the CRD's own `apiVersion` spells it.
pub struct CrdVersion<'a> {
    pub name: &'a str,
    pub served: bool,
    entry: &'a Value,
    /// Where `apiextensions.k8s.io/v1beta1` has what all versions share.
    spec: &'a Value,
}

pub fn of(crd: Crd<'_>) -> Vec<CrdVersion<'_>> {
    let spec = crd.object().spec();
    if crd.versions().is_empty() {
        let only = spec["version"].as_str().map(|name| CrdVersion { name, served: true, entry: &Value::Null, spec });
        return only.into_iter().collect();
    }
    let entries = crd.versions().iter();
    entries
        .map(|entry| CrdVersion { name: entry["name"].text(), served: entry["served"] == true, entry, spec })
        .collect()
}

impl<'a> CrdVersion<'a> {
    fn part(&self, key: &str) -> &'a Value {
        self.entry.get(key).unwrap_or(&self.spec[key])
    }

    pub fn schema(&self) -> &'a Value {
        &self.entry.get("schema").unwrap_or(&self.spec["validation"])["openAPIV3Schema"]
    }
}

/// Whether it keeps unknown fields at every depth, as a `v1beta1` CRD does unless told otherwise.
pub fn is_unpruned(crd: Crd) -> bool {
    crd.spec()["preserveUnknownFields"].as_bool().unwrap_or(crd.is_v1beta1())
}

pub fn compare<'a>(old_crd: Crd<'a>, new_crd: Crd<'a>, stored: &BTreeSet<&str>) -> Vec<SchemaChange<'a>> {
    let (old, new) = (of(old_crd), of(new_crd));
    let mut changes = Vec::new();
    for was in &old {
        let Some(is) = new.iter().find(|is| is.name == was.name) else {
            changes.push(removed(was, stored));
            continue;
        };
        changes.extend(serving(was, is));
        let within =
            offers(was, is).into_iter().chain(schema::compare(was.schema(), is.schema(), is_unpruned(old_crd)));
        changes.extend(within.map(|change| change.in_version(is.name)));
    }
    for is in new.iter().filter(|is| old.iter().all(|was| was.name != is.name)) {
        let what = format!("version {} is added{}", is.name, if is.served { "" } else { ", but not served" });
        changes.push(SchemaChange::safe(CheckId::VersionAdded, what).downgrade(CLIENTS_GO_BACK));
    }
    changes.extend(storage(old_crd, new_crd, stored));
    changes
}

const CLIENTS_GO_BACK: &str = "manifests and clients that moved to it have to move back";
const MOVE_CLIENTS: &str = "move every manifest, chart and client to a version that both releases serve, then upgrade";
const MIGRATE: &str =
    "rewrite every object in the new storage version, then take the old one out of the CRD's status.storedVersions";

fn removed(version: &CrdVersion, stored: &BTreeSet<&str>) -> SchemaChange<'static> {
    const CHECK: CheckId = CheckId::VersionRemoved;
    let name = version.name;
    if stored.contains(name) {
        SchemaChange::breaking(CHECK, format!("version {name} is removed, and has been a storage version"), MIGRATE)
            .hits(Hits::Every)
            .effect("the API server rejects the new CRD while status.storedVersions lists it")
            .downgrade("is rejected in the same way, unless the old CRD has the new storage version")
    } else if version.served {
        unserved(CHECK, format!("version {name} is removed, and so no longer served"), name)
    } else {
        let help = "check that no cluster lists it in the CRD's status.storedVersions; `crdpack preflight` does";
        SchemaChange::review(CHECK, format!("version {name}, which was not served, is removed"), help)
            .effect("a cluster that stored objects in it under an earlier release rejects the new CRD")
    }
}

fn unserved(check: CheckId, what: String, version: &str) -> SchemaChange<'static> {
    SchemaChange::breaking(check, what, MOVE_CLIENTS)
        .hits(Hits::WrittenIn(version.to_owned()))
        .effect("requests for it fail, as do upgrades of Helm releases that hold such objects")
        .downgrade("serves it again, and loses nothing")
}

fn serving(was: &CrdVersion, is: &CrdVersion) -> Option<SchemaChange<'static>> {
    let name = is.name;
    match (was.served, is.served) {
        (true, false) => Some(unserved(CheckId::VersionUnserved, format!("version {name} is no longer served"), name)),
        (false, true) => Some(
            SchemaChange::safe(CheckId::VersionAdded, format!("version {name} is now served"))
                .downgrade(CLIENTS_GO_BACK),
        ),
        _ => None,
    }
}

fn storage(old: Crd, new: Crd, stored: &BTreeSet<&str>) -> Option<SchemaChange<'static>> {
    let (from, to) = old.storage_version().zip(new.storage_version()).filter(|(from, to)| from != to)?;
    let (was, is) = (of(old), of(new));
    let mut effect = format!("clusters may hold objects in {}, which later releases must keep", some_of(stored, 9));
    let schemas = was.iter().find(|it| it.name == from).zip(is.iter().find(|it| it.name == to));
    if let Some((was, is)) = schemas.filter(|_| new.conversion_client().is_none()) {
        let changes = schema::compare(was.schema(), is.schema(), false);
        let lost: Vec<String> =
            changes.into_iter().filter(|it| it.check == CheckId::FieldRemoved).filter_map(|it| it.path).collect();
        if !lost.is_empty() {
            effect += &format!("; no webhook converts them, and {to} lacks {}", some_of(lost, 3));
        }
    }
    let downgrade = match was.iter().any(|version| version.name == to) {
        true => "works, as the old CRD has the new storage version too",
        false => "is rejected: the old CRD lacks the new storage version, which status.storedVersions then lists",
    };
    let what = format!("the storage version goes from {from} to {to}");
    Some(SchemaChange::review(CheckId::StorageVersion, what, MIGRATE).effect(effect).downgrade(downgrade))
}

/// All of a version but its schema.
fn offers(was: &CrdVersion, is: &CrdVersion) -> Vec<SchemaChange<'static>> {
    let mut entry = Keywords::new(was.entry, is.entry);
    entry.ignore(&["name", "served", "storage", "schema", "subresources", "additionalPrinterColumns"]);
    entry.ignore(&["deprecationWarning"]);
    let mut changes = subresources(was.part("subresources"), is.part("subresources"));
    changes.extend(entry.take_switch("deprecated").map(|deprecated| match deprecated {
        true => {
            SchemaChange::review(CheckId::VersionDeprecated, format!("version {} is deprecated", is.name), MOVE_CLIENTS)
        }
        false => SchemaChange::safe(CheckId::VersionDeprecated, format!("version {} is no longer deprecated", is.name)),
    }));

    let (lost, gained) = entry.take_set("selectableFields");
    let paths = |fields: Vec<&Value>| listed(fields.into_iter().map(|field| &field["jsonPath"]));
    if !lost.is_empty() {
        let what = format!("objects can no longer be selected by {}", paths(lost));
        changes.push(SchemaChange::breaking(
            CheckId::SelectorChanged,
            what,
            "change the clients that use that field selector",
        ));
    }
    if !gained.is_empty() {
        let what = format!("objects can now be selected by {}", paths(gained));
        changes.push(
            SchemaChange::safe(CheckId::SelectorChanged, what).downgrade("requests with that field selector fail"),
        );
    }
    changes.extend(columns(was.part("additionalPrinterColumns"), is.part("additionalPrinterColumns")));
    changes.extend(entry.leftovers());
    changes
}

fn subresources(old: &Value, new: &Value) -> Vec<SchemaChange<'static>> {
    let mut keywords = Keywords::new(old, new);
    let status = keywords.take("status").filter(|(old, new)| old.is_null() || new.is_null()).map(|(old, _)| {
        const CHECK: CheckId = CheckId::StatusSubresource;
        if old.is_null() {
            let help = "grant its controller `update` and `patch` on `<plural>/status`, and upgrade the two together";
            return SchemaChange::review(CHECK, "the status subresource appears", help)
                .effect("status is written only through /status, which needs RBAC of its own; other writes ignore it")
                .downgrade("writes to /status get NotFound, so the controller has to go back too");
        }
        let help = "use a controller that writes status with the object, and grant it `update` on the resource itself";
        SchemaChange::breaking(CHECK, "the status subresource is removed", help)
            .effect("writes to /status get NotFound; any update can overwrite status, and raises the generation")
            .downgrade("status written with the object is ignored again, and RBAC on /status is needed again")
    });
    let scale = keywords.take("scale").map(|(old, new)| {
        const CHECK: CheckId = CheckId::ScaleSubresource;
        const HELP: &str = "check the autoscalers and disruption budgets that target this kind";
        match (old, new) {
            (Value::Null, _) => {
                SchemaChange::safe(CHECK, "the scale subresource appears").downgrade("scaling stops working")
            }
            (_, Value::Null) => SchemaChange::breaking(CHECK, "the scale subresource is removed", HELP),
            _ => SchemaChange::review(CHECK, transition("scale", old, new), HELP),
        }
    });
    status.into_iter().chain(scale).chain(keywords.leftovers()).collect()
}

fn columns(old: &Value, new: &Value) -> Option<SchemaChange<'static>> {
    let shown = |columns: &Value| -> Value {
        let column = |it: &Value| {
            let (path, priority) = (it.get("jsonPath").unwrap_or(&it["JSONPath"]), it["priority"].as_i64());
            serde_json::json!([it["name"], it["type"], it["format"].text(), path, priority.unwrap_or(0)])
        };
        columns.items().iter().map(column).collect()
    };
    let (old, new) = (shown(old), shown(new));
    let mut names: Vec<&str> =
        missing_from(&old, &new).into_iter().chain(missing_from(&new, &old)).map(|column| column[0].text()).collect();
    names.sort_unstable();
    names.dedup();
    let which = if names.is_empty() { "their order".to_owned() } else { some_of(names, 6) };
    (!same(&old, &new))
        .then(|| SchemaChange::safe(CheckId::ColumnsChanged, format!("the columns of `kubectl get` change: {which}")))
}
