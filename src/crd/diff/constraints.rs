//! The keywords that constrain one value, whatever lies below it.

use std::cmp::Ordering;

use serde_json::Value;

use super::change::{Hits, SchemaChange, listed, transition};
use super::keywords::{Keywords, PROSE, missing_from, same};
use super::rules;
use crate::crd::schema;
use crate::crd::schema::node::JUNCTORS;
use crate::k8s::Lookup;
use crate::report::{CheckId, Severity};

type Changes = Vec<SchemaChange<'static>>;
type KeywordRule = fn(&mut Keywords) -> Changes;

/// Each rule, and the keywords that a value must meet once they have changed.
const RULES: [(KeywordRule, &[&str]); 12] = [
    (enumeration, &["enum"]),
    (default, &[]),
    (union, &["minProperties", "maxProperties"]),
    (sizes, &[]),
    (range, &[]),
    (multiple, &["multipleOf"]),
    (pattern, &["pattern"]),
    (format, &["format"]),
    (nullable, &[]),
    (rules::compare, &[]),
    (logic, &[]),
    (merging, &["x-kubernetes-list-type", "x-kubernetes-list-map-keys"]),
];

pub fn compare(node: &mut Keywords) -> Changes {
    let mut changes = Vec::new();
    for (rule, keywords) in RULES {
        for mut change in rule(node) {
            if !keywords.is_empty() {
                change = change.hits(failing(node.new, keywords));
            }
            changes.push(if spares_old_enum(node, &change) {
                harmless(change, "the old enum's values meet it")
            } else {
                change
            });
        }
    }
    changes
}

pub fn failing(schema: &Value, keywords: &[&str]) -> Hits {
    Hits::Failing(keywords.iter().filter_map(|key| Some((*key, schema.get(key)?.clone()))).collect())
}

/// An enum lists all that could be stored, so each of its values can be tried against a new limit.
fn spares_old_enum(node: &Keywords, change: &SchemaChange) -> bool {
    let (Hits::Failing(keywords), stored) = (&change.hits, node.old["enum"].items()) else { return false };
    let is_sure = |value: &Value| value.is_string() && schema::meets(keywords, node.new, value) == Some(true);
    let is_limit = [CheckId::FieldBounds, CheckId::FieldPattern, CheckId::FieldRule].contains(&change.check);
    change.severity != Severity::Note
        && is_limit
        && !keywords.to_string().contains("oldSelf")
        && !stored.is_empty()
        && stored.iter().all(is_sure)
}

pub fn harmless(change: SchemaChange<'static>, why: &str) -> SchemaChange<'static> {
    SchemaChange::safe(change.check, change.what).effect(why).downgrade(change.downgrade)
}

fn enumeration(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldEnum;
    let (lost, gained) = node.take_set("enum");
    let (was_open, is_open) = (node.old["enum"].items().is_empty(), node.new["enum"].items().is_empty());
    match (was_open, is_open) {
        (true, true) => Vec::new(),
        (true, false) => vec![SchemaChange::narrows(CHECK, format!("a new enum allows only {}", listed(gained)))],
        (false, true) => vec![SchemaChange::widens(CHECK, "the enum is removed")],
        (false, false) => {
            let lost = (!lost.is_empty()).then(|| format!("the enum no longer allows {}", listed(lost)));
            let gained = (!gained.is_empty()).then(|| format!("the enum also allows {}", listed(gained)));
            let lost = lost.map(|what| SchemaChange::narrows(CHECK, what));
            lost.into_iter().chain(gained.map(|what| SchemaChange::widens(CHECK, what))).collect()
        }
    }
}

fn default(node: &mut Keywords) -> Changes {
    let change = node.take("default").map(|(old, new)| {
        SchemaChange::review(
            CheckId::FieldDefault,
            transition("default", old, new),
            "set the field where the old default matters",
        )
        .effect("objects that leave the field out change their meaning")
        .downgrade("objects written in between keep the default that they were given")
    });
    change.into_iter().collect()
}

/// Exactly one of some listed fields is how generators spell `oneOf`, and it gets the same verdict.
fn union(node: &mut Keywords) -> Changes {
    const KEYS: [&str; 2] = ["minProperties", "maxProperties"];
    let is_new = KEYS.iter().all(|key| node.old[key].is_null() && node.new[key] == 1);
    if !is_new || node.new["properties"].entries().count() < 2 {
        return Vec::new();
    }
    node.ignore(&KEYS);
    let what = "exactly one field must now be set (`minProperties` and `maxProperties` are 1)";
    vec![SchemaChange::may_narrow(CheckId::FieldLogic, what).effect("objects that set none, or several, are rejected")]
}

fn sizes(node: &mut Keywords) -> Changes {
    let mut changes = Vec::new();
    for [least, most] in [["minLength", "maxLength"], ["minItems", "maxItems"], ["minProperties", "maxProperties"]] {
        for (key, absent, tighter) in [(least, 0.0, Ordering::Greater), (most, f64::INFINITY, Ordering::Less)] {
            let Some((old, new)) = node.take(key) else { continue };
            let order = new.as_f64().unwrap_or(absent).total_cmp(&old.as_f64().unwrap_or(absent));
            changes.extend(
                order
                    .is_ne()
                    .then(|| bound(order == tighter, transition(key, old, new)).hits(failing(node.new, &[key]))),
            );
        }
    }
    changes.extend(node.take_switch("uniqueItems").map(|on| bound(on, format!("`uniqueItems` is now `{on}`"))));
    changes
}

fn range(node: &mut Keywords) -> Changes {
    let ends = [("minimum", "exclusiveMinimum", Ordering::Greater), ("maximum", "exclusiveMaximum", Ordering::Less)];
    let compare_end = |(key, switch, tighter): (&str, &str, Ordering)| {
        let (exclusive, hits) = (node.take_switch(switch), failing(node.new, &[key, switch]));
        let Some((old, new)) = node.take(key) else {
            let exclusive = exclusive.filter(|_| node.new[key].is_number())?;
            return Some(bound(exclusive, format!("`{switch}` is now `{exclusive}`")).hits(hits));
        };
        let order = match (new.as_i64(), old.as_i64()) {
            (Some(new), Some(old)) => Some(new.cmp(&old)),
            _ => new.as_f64().zip(old.as_f64()).map(|(new, old)| new.total_cmp(&old)),
        };
        Some(bound(order.map_or(!new.is_null(), |order| order == tighter), transition(key, old, new)).hits(hits))
    };
    ends.into_iter().filter_map(compare_end).collect()
}

fn multiple(node: &mut Keywords) -> Changes {
    let change = node.take("multipleOf").map(|(old, new)| {
        let divides = old.as_f64().zip(new.as_f64()).is_some_and(|(old, new)| old % new == 0.0);
        bound(!new.is_null() && !divides, transition("multipleOf", old, new))
    });
    change.into_iter().collect()
}

fn bound(tighter: bool, what: String) -> SchemaChange<'static> {
    if tighter {
        SchemaChange::narrows(CheckId::FieldBounds, what)
    } else {
        SchemaChange::widens(CheckId::FieldBounds, what)
    }
}

fn pattern(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldPattern;
    let Some((old, new)) = node.take("pattern") else { return Vec::new() };
    let what = transition("pattern", old, new);
    match (old.text(), new.text()) {
        ("", "") => Vec::new(),
        ("", _) => vec![SchemaChange::narrows(CHECK, what)],
        (_, "") => vec![SchemaChange::widens(CHECK, what)],
        _ => vec![SchemaChange::may_narrow(CHECK, what)],
    }
}

/// The string formats that an API server enforces, less their dashes, which it ignores.
const ENFORCED_FORMATS: &str = "bsonobjectid uri email hostname ipv4 ipv6 cidr mac uuid uuid3 uuid4 uuid5 isbn isbn10 \
    isbn13 creditcard ssn hexcolor rgbcolor byte date duration datetime k8sshortname k8slongname";

fn format(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldFormat;
    let Some((old, new)) = node.take("format") else { return Vec::new() };
    let what = transition("format", old, new);
    let enforced = ENFORCED_FORMATS.split(' ').any(|name| name == new.text().replace('-', ""));
    match (old.text(), new.text()) {
        (old, new) if old.replace('-', "") == new.replace('-', "") => Vec::new(),
        (_, "") | ("" | "int32", "int64") | ("" | "float", "double") => vec![SchemaChange::widens(CHECK, what)],
        ("int64", "int32") | ("double", "float") => vec![SchemaChange::narrows(CHECK, what)],
        _ if enforced => vec![SchemaChange::narrows(CHECK, what)],
        _ => vec![SchemaChange::may_narrow(CHECK, what)],
    }
}

fn nullable(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldNullable;
    // A null that used to be dropped now has to pass these, or stands where the default would have.
    let null_matters = ["default", "enum"].iter().any(|key| !node.new[key].is_null());
    let change = node.take_switch("nullable").map(|nullable| match nullable {
        false => SchemaChange::narrows(CHECK, "null is no longer allowed")
            .hits(Hits::Null)
            .effect("a null is dropped or defaulted in a map, and rejected in a list")
            .downgrade("nulls that were dropped do not come back"),
        true if null_matters => SchemaChange::may_narrow(CHECK, "null is now kept, where it was dropped or defaulted"),
        true => SchemaChange::widens(CHECK, "null is now allowed"),
    });
    change.into_iter().collect()
}

fn logic(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldLogic;
    let schema = node.new;
    let mut compare_junctor = |key: &str| {
        let (old, new) = node.take(key).map(|(old, new)| (without_prose(old), without_prose(new)))?;
        let (lost, gained) = (missing_from(&new, &old), missing_from(&old, &new));
        let reordered =
            new.is_array() && lost.is_empty() && gained.is_empty() && old.items().len() == new.items().len();
        Some(match key {
            _ if reordered || same(&old, &new) => return None,
            _ if new.is_null() => SchemaChange::widens(CHECK, format!("`{key}` is removed")),
            _ if old.is_null() => SchemaChange::may_narrow(CHECK, transition(key, &old, &new)),
            "anyOf" if lost.is_empty() && !old.items().is_empty() => {
                SchemaChange::widens(CHECK, "`anyOf` has more alternatives")
            }
            "allOf" if gained.is_empty() => SchemaChange::widens(CHECK, "`allOf` has fewer conditions"),
            _ if !gained.is_empty() => SchemaChange::may_narrow(CHECK, format!("`{key}` now has {}", listed(gained))),
            _ if !lost.is_empty() => SchemaChange::may_narrow(CHECK, format!("`{key}` no longer has {}", listed(lost))),
            _ => SchemaChange::may_narrow(CHECK, transition(key, &old, &new)),
        })
    };
    JUNCTORS.into_iter().filter_map(|key| Some(compare_junctor(key)?.hits(failing(schema, &[key])))).collect()
}

/// A schema, or a list of them.
fn without_prose(schema: &Value) -> Value {
    let keyword = |(key, value): (&str, &Value)| {
        let bare = match key {
            "properties" => value.entries().map(|(name, property)| (name, without_prose(property))).collect(),
            _ if JUNCTORS.contains(&key) || matches!(key, "items" | "additionalProperties") => without_prose(value),
            _ => value.clone(),
        };
        (key.to_owned(), bare)
    };
    match schema {
        Value::Array(schemas) => schemas.iter().map(without_prose).collect(),
        Value::Object(_) => schema.entries().filter(|(key, _)| !PROSE.contains(key)).map(keyword).collect(),
        _ => schema.clone(),
    }
}

/// How server-side apply merges a list or a map. Lists of type `set` and `map` also refuse duplicates.
fn merging(node: &mut Keywords) -> Changes {
    const CHECK: CheckId = CheckId::FieldMerge;
    let ownership = |what: String| {
        SchemaChange::review(CHECK, what, "check the field where several controllers or tools apply the same object")
            .effect("server-side apply merges it differently, and may drop another manager's entries")
    };
    let mut kinds = |key: &str, absent: &'static str| {
        let (old, new) = node.take(key)?;
        Some((old.as_str().unwrap_or(absent), new.as_str().unwrap_or(absent))).filter(|(old, new)| old != new)
    };
    let (list, map) = (kinds("x-kubernetes-list-type", "atomic"), kinds("x-kubernetes-map-type", "granular"));
    let (lost_keys, gained_keys) = node.take_set("x-kubernetes-list-map-keys");
    let keys = format!("the list is now keyed by {}", listed(node.new["x-kubernetes-list-map-keys"].items()));
    let list = match list {
        Some((old, "atomic")) => Some(
            ownership(format!("the list type goes from `{old}` to `atomic`"))
                .downgrade("lists that gained duplicates do not fit the old schema"),
        ),
        Some((old, new)) => Some(
            SchemaChange::narrows(CHECK, format!("the list type goes from `{old}` to `{new}`"))
                .effect("duplicates are rejected, and server-side apply merges it by item"),
        ),
        None if !lost_keys.is_empty() => Some(
            SchemaChange::narrows(CHECK, keys).effect("items that differ only in the removed key are now duplicates"),
        ),
        None => (!gained_keys.is_empty()).then(|| ownership(keys)),
    };
    let map = map.map(|(old, new)| ownership(format!("the map type goes from `{old}` to `{new}`")));
    list.into_iter().chain(map).collect()
}
