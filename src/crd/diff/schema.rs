//! Walks two schemas together: which fields exist, their types, and what is required or pruned.

use serde_json::Value;

use super::change::{Hits, SchemaChange};
use super::constraints::{self, failing};
use super::keywords::{Keywords, PROSE};
use crate::crd::schema::node::{EMBEDDED, INT_OR_STRING, JUNCTORS, PRESERVE_UNKNOWN, RESOURCE_FIELDS};
use crate::k8s::Lookup;
use crate::report::CheckId;

/// The path of a change to the root of a schema.
pub const WHOLE_OBJECT: &str = "the whole object";

/// `was_unpruned` is for an old CRD that kept unknown fields at every depth.
pub fn compare(old: &Value, new: &Value, was_unpruned: bool) -> Vec<SchemaChange<'static>> {
    let mut walk = Walk { changes: Vec::new(), was_unpruned };
    walk.node(old, new, &Position::default());
    walk.changes
}

#[derive(Default)]
struct Position {
    /// Empty at the root.
    path: String,
    /// It is an item of a list that kept unknown fields, which its items then keep too.
    in_open_list: bool,
    /// Something above judges whole values, so that even a new default could change its answer.
    judged_whole: bool,
}

impl Position {
    fn field(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) }
    }
}

struct Walk {
    changes: Vec<SchemaChange<'static>>,
    was_unpruned: bool,
}

impl Walk {
    fn report(&mut self, path: &str, change: SchemaChange<'static>) {
        let path = if path.is_empty() { WHOLE_OBJECT } else { path };
        self.changes.push(SchemaChange { path: Some(path.to_owned()), ..change });
    }

    fn node(&mut self, old: &Value, new: &Value, at: &Position) {
        let mut node = Keywords::new(old, new);
        node.ignore(PROSE);
        let was_open = self.was_unpruned || at.in_open_list || old[PRESERVE_UNKNOWN] == true;
        node.prunes = !was_open && !takes_any_key(old);
        if let Some(change) = retyped(&mut node) {
            // The other keywords of two types have nothing to do with each other.
            return self.report(&at.path, change.hits(failing(new, &["type", INT_OR_STRING, "nullable"])));
        }
        for change in constraints::compare(&mut node).into_iter().chain(pruning(&mut node)) {
            self.report(&at.path, change);
        }
        self.required(&mut node, at);

        let judges_whole = JUNCTORS.iter().chain(&["enum"]).any(|key| !new[key].is_null());
        let judged_whole = at.judged_whole || judges_whole || new["x-kubernetes-list-type"] == "set";
        let here = Position { path: at.path.clone(), in_open_list: false, judged_whole };
        self.properties(&mut node, &here, was_open);
        self.map_values(&mut node, &here, was_open);
        if let Some((old, new)) = node.take("items") {
            self.node(old, new, &Position { path: format!("{}[]", at.path), in_open_list: was_open, judged_whole });
        }
        node.leftovers().for_each(|change| self.report(&at.path, change));
    }

    fn required(&mut self, node: &mut Keywords, at: &Position) {
        const CHECK: CheckId = CheckId::FieldRequired;
        let (was, is) = (node.old, node.new);
        let (lost, gained) = node.take_set("required");
        let has_default = |schema: &Value, name: &str| !schema["properties"][name]["default"].is_null();
        let is_open = was[PRESERVE_UNKNOWN] == true || !was["additionalProperties"].is_null();
        for name in lost {
            self.report(&at.field(name.text()), SchemaChange::widens(CHECK, "no longer required"));
        }
        for name in is["required"].texts() {
            let is_new = gained.iter().any(|gained| *gained == name);
            let change = match (is_new, has_default(is, name)) {
                (true, true) => SchemaChange::safe(CHECK, "now required, with a default that fills it in"),
                (true, false) if was["properties"][name].is_null() && !is["properties"][name].is_null() && !is_open => {
                    let help = "ask upstream for a default, or write the field to each object just after the upgrade";
                    SchemaChange::breaking(CHECK, "now required", help)
                        .effect("the field is new too, so the old schema drops it if it is written any earlier")
                        .downgrade("drops the field from stored objects")
                }
                (true, false) => SchemaChange::narrows(CHECK, "now required"),
                (false, false) if has_default(was, name) => {
                    SchemaChange::narrows(CHECK, "required, and no longer defaulted")
                }
                _ => continue,
            };
            self.report(&at.field(name), change.hits(Hits::Lacking));
        }
    }

    fn properties(&mut self, node: &mut Keywords, at: &Position, was_open: bool) {
        let Some((old, new)) = node.take("properties") else { return };
        let is_resource = |schema: &Value| at.path.is_empty() || schema[EMBEDDED] == true;
        let is_implied = |name: &str| RESOURCE_FIELDS.contains(&name);
        // Every resource has these three, whether or not its schema lists them.
        let implied = |name: &str| serde_json::json!({"type": if name == "metadata" { "object" } else { "string" }});
        let below = |name: &str| Position { path: at.field(name), in_open_list: false, judged_whole: at.judged_whole };

        for (name, was) in old.entries() {
            match new.get(name) {
                Some(is) => self.node(was, is, &below(name)),
                None if is_resource(node.new) && is_implied(name) => self.node(was, &implied(name), &below(name)),
                None => self.report(&at.field(name), removed_field(node.new).hits(Hits::Setting)),
            }
        }
        for (name, is) in new.entries().filter(|(name, _)| old.get(name).is_none()) {
            if is_resource(node.old) && is_implied(name) {
                self.node(&implied(name), is, &below(name));
                continue;
            }
            let is_counted = at.judged_whole || !node.new["maxProperties"].is_null();
            let change = if was_open || takes_any_key(node.old) {
                SchemaChange::may_narrow(CheckId::FieldAdded, "new field, where any value could be stored before")
                    .hits(Hits::Failing(is.clone()))
            } else if is_counted && !is["default"].is_null() {
                SchemaChange::may_narrow(
                    CheckId::FieldAdded,
                    "new field with a default, in an object that is validated as a whole",
                )
            } else {
                SchemaChange::safe(CheckId::FieldAdded, "new field")
                    .downgrade("it is dropped from each object at its next write")
            };
            self.report(&at.field(name), change);
        }
    }

    fn map_values(&mut self, node: &mut Keywords, at: &Position, was_open: bool) {
        const CHECK: CheckId = CheckId::FieldPruning;
        let Some((old, new)) = node.take("additionalProperties") else { return };
        let path = at.field("*");
        let change = match (takes_any_key(node.old), takes_any_key(node.new)) {
            (true, true) if old.is_object() && new.is_object() => {
                return self.node(old, new, &Position { path, in_open_list: false, judged_whole: at.judged_whole });
            }
            (true, true) => SchemaChange::may_narrow(CHECK, "the schema of the map's values is replaced")
                .hits(Hits::Failing(new.clone())),
            (true, false) if new.is_null() && node.new[PRESERVE_UNKNOWN] == true => {
                SchemaChange::may_narrow(CHECK, "the map's values are kept, but no longer validated or defaulted")
            }
            (true, false) => SchemaChange::drops(CHECK, "keys of the user's choice are no longer kept"),
            (false, true) if was_open => {
                SchemaChange::may_narrow(CHECK, "values that could be anything now have a schema")
                    .hits(Hits::Failing(new.clone()))
            }
            (false, true) => SchemaChange::widens(CHECK, "keys of the user's choice are now kept"),
            (false, false) if new.is_null() => SchemaChange::widens(CHECK, "unknown keys are no longer rejected"),
            (false, false) => SchemaChange::may_narrow(CHECK, "unknown keys are now rejected"),
        };
        self.report(&path, change);
    }
}

fn takes_any_key(schema: &Value) -> bool {
    schema["additionalProperties"].is_object() || schema["additionalProperties"] == true
}

fn removed_field(parent: &Value) -> SchemaChange<'static> {
    if parent[PRESERVE_UNKNOWN] == true || takes_any_key(parent) {
        let help = "check upstream's release notes for whether the controller still reads it";
        return SchemaChange::review(CheckId::FieldRemoved, "field no longer described, though its data is kept", help)
            .downgrade("objects written in between may not fit the old schema");
    }
    SchemaChange::drops(CheckId::FieldRemoved, "field removed")
        .effect("its data is dropped from stored objects, and kubectl rejects manifests that set it")
}

fn retyped(node: &mut Keywords) -> Option<SchemaChange<'static>> {
    const CHECK: CheckId = CheckId::FieldType;
    fn name(schema: &Value) -> &str {
        if schema[INT_OR_STRING] == true { "int-or-string" } else { schema["type"].as_str().unwrap_or("any") }
    }
    node.ignore(&["type", INT_OR_STRING]);
    let (old, new) = (name(node.old), name(node.new));
    let what = || format!("the type goes from `{old}` to `{new}`");
    match (old, new) {
        _ if old == new => None,
        // Only an object can stand at the root or have properties, so saying so changes nothing.
        ("any", "object") if node.old[PRESERVE_UNKNOWN] != true && node.old["properties"].is_object() => None,
        ("integer", "number") | ("integer" | "string", "int-or-string") | (_, "any") => Some(
            SchemaChange::may_narrow(CHECK, what())
                .effect("it accepts more values, which clients that expect the old type cannot read"),
        ),
        _ => Some(
            SchemaChange::narrows(CHECK, what())
                .effect("stored values of the old type can stop a controller from listing any object of this kind")
                .downgrade("objects written with the new type break the old release in the same way"),
        ),
    }
}

fn pruning(node: &mut Keywords) -> Vec<SchemaChange<'static>> {
    const CHECK: CheckId = CheckId::FieldPruning;
    let preserved = node.take_switch(PRESERVE_UNKNOWN).map(|on| match on {
        true => {
            SchemaChange::safe(CHECK, "unknown fields are now kept").downgrade("they are dropped at the next write")
        }
        false => SchemaChange::drops(CHECK, "unknown fields are no longer kept"),
    });
    let embedded = node.take_switch(EMBEDDED).map(|on| match on {
        true => SchemaChange::narrows(CHECK, "it must now be a whole resource, with `apiVersion` and `kind`")
            .hits(failing(node.new, &[EMBEDDED])),
        false if node.new[PRESERVE_UNKNOWN] == true => {
            SchemaChange::widens(CHECK, "it need no longer be a whole resource")
        }
        false => SchemaChange::drops(CHECK, "it is no longer a resource, whose `metadata` is kept"),
    });
    preserved.into_iter().chain(embedded).collect()
}
