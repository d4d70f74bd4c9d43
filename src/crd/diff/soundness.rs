//! The promise behind "safe": an object that could be stored before the change is valid, and whole, after it.
//!
//! Schemas, edits and objects are drawn from a few names and small numbers, so that they meet at the boundaries.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{TestRng, TestRunner};
use serde_json::{Value, json};

use super::schema;
use crate::crd::schema::validate;
use crate::k8s::Lookup;
use crate::report::Severity;
use crate::util::value::remove_at;

const NAMES: [&str; 3] = ["a", "b", "c"];
const TYPES: [&str; 7] = ["string", "integer", "number", "array", "object", "object", "int-or-string"];

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn one_of(&mut self, choices: Value) -> Value {
        choices[self.below(choices.items().len())].clone()
    }

    fn some_of(&mut self, choices: Value) -> Value {
        choices.items().iter().filter(|_| self.below(2) == 0).cloned().collect()
    }

    fn schema(&mut self, depth: usize) -> Value {
        let mut schema = match TYPES[self.below(if depth == 0 { 3 } else { TYPES.len() })] {
            "int-or-string" => json!({"x-kubernetes-int-or-string": true}),
            "array" => json!({"type": "array", "items": self.schema(depth - 1)}),
            "object" if self.below(4) == 0 => json!({"type": "object", "additionalProperties": self.schema(depth - 1)}),
            "object" => json!({"type": "object", "properties": {"a": self.schema(depth - 1), "b": self.schema(0)}}),
            scalar => json!({"type": scalar}),
        };
        (0..self.below(5)).for_each(|_| self.edit_here(&mut schema));
        schema
    }

    /// Sets or removes one keyword that suits the schema's type.
    fn edit_here(&mut self, schema: &mut Value) {
        let (size, switch) = (json!(self.below(4)), json!(self.below(3) > 0));
        let required = |name: &str| json!({"required": [name]});
        let mut keywords = match schema["type"].text() {
            "string" => json!({
                "minLength": size, "maxLength": size, "pattern": self.one_of(json!(["^a", "b$", "^[ab]*$"])),
                "format": self.one_of(json!(["date", "byte", "ipv4"])), "enum": self.some_of(json!(["a", "ab", "bbb"])),
            }),
            "integer" | "number" => json!({
                "minimum": size, "maximum": size, "exclusiveMinimum": switch, "exclusiveMaximum": switch,
                "multipleOf": self.below(4) + 1, "format": self.one_of(json!(["int32", "int64"])),
                "enum": self.some_of(json!([0, 1, 2, 3])), "type": self.one_of(json!(["integer", "number"])),
            }),
            "array" => json!({
                "minItems": size, "maxItems": size, "x-kubernetes-list-type": self.one_of(json!(["atomic", "set"])),
                "x-kubernetes-validations": self.some_of(json!([{"rule": "size(self) < 3"}, {"rule": "size(self) > 0"}])),
            }),
            "object" => json!({
                "minProperties": size, "maxProperties": size, "required": self.some_of(json!(NAMES)),
                "x-kubernetes-preserve-unknown-fields": switch, "not": required(NAMES[self.below(3)]),
                self.one_of(json!(["anyOf", "allOf", "oneOf"])).text(): self.some_of(NAMES.map(required).into()),
            }),
            _ => json!({}),
        };
        keywords["nullable"] = switch;
        keywords["default"] = self.value(schema);
        let present: Vec<&str> =
            keywords.entries().map(|(key, _)| key).filter(|key| *key != "type" && schema.get(key).is_some()).collect();
        if !present.is_empty() && self.below(3) == 0 {
            remove_at(schema, &[present[self.below(present.len())]]);
        } else if let Some((key, value)) = keywords.entries().nth(self.below(keywords.entries().count())) {
            let is_empty = value.is_null() || (*value == json!([]) && key != "default");
            if !is_empty {
                schema[key] = value.clone();
            }
        }
    }

    /// Changes one thing, at any depth.
    fn edit(&mut self, schema: &mut Value) {
        let name = NAMES[self.below(3)];
        let below = ["/items".to_owned(), "/additionalProperties".to_owned(), format!("/properties/{name}")];
        let child = below.into_iter().find(|pointer| schema.pointer(pointer).is_some());
        match (self.below(12), child) {
            (0..=5, Some(child)) => self.edit(schema.pointer_mut(&child).unwrap()),
            (6, Some(child)) => *schema.pointer_mut(&child).unwrap() = self.schema(1),
            (7, Some(_)) => drop(remove_at(schema, &["properties", name])),
            (0..=4, None) if schema["properties"].is_object() => schema["properties"][name] = self.schema(0),
            _ => self.edit_here(schema),
        }
    }

    /// A value of about the right shape; it may well be invalid.
    fn value(&mut self, schema: &Value) -> Value {
        match schema["type"].text() {
            _ if schema["nullable"] == true && self.below(4) == 0 => Value::Null,
            "string" => self.one_of(json!(["", "a", "b", "ab", "bbb", "abab", "2001-01-01", "10.0.0.1"])),
            "integer" => self.one_of(json!([-1, 0, 1, 2, 3, 4, 6, 3_000_000_000_u32])),
            "number" => self.one_of(json!([0, 0.5, 1, 2, 2.5, 3, 4])),
            "array" => (0..self.below(4)).map(|_| self.value(&schema["items"])).collect(),
            "object" => {
                let field = |name: &str| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]);
                self.some_of(json!(NAMES)).texts().map(|name| (name.to_owned(), self.value(field(name)))).collect()
            }
            _ => self.one_of(json!([1, "a"])),
        }
    }
}

fn resource(spec: &Value) -> Value {
    json!({"type": "object", "properties": {"spec": spec}})
}

/// An API server refuses a CRD with a default that does not fit.
fn has_valid_defaults(schema: &Value) -> bool {
    let children = schema["properties"].entries().map(|(_, child)| child);
    let mut children = children.chain(schema.get("items")).chain(schema.get("additionalProperties"));
    schema.get("default").is_none_or(|default| validate(&resource(schema), &json!({"spec": default})).is_empty())
        && children.all(has_valid_defaults)
}

#[test]
fn a_safe_change_keeps_valid_objects_valid() {
    let (called_safe, caught) = (RefCell::new(BTreeSet::new()), RefCell::new(BTreeSet::new()));
    let dice = Just(()).prop_perturb(|(), rng| rng);
    let outcome = TestRunner::new(crate::util::testing::seeded(12_000)).run(&dice, |rng| {
        let mut dice = Dice(rng);
        let old = dice.schema(2);
        let mut new = old.clone();
        (0..=dice.below(2)).for_each(|_| dice.edit(&mut new));
        if old == new || !has_valid_defaults(&old) || !has_valid_defaults(&new) {
            return Ok(());
        }
        let (before, after) = (resource(&old), resource(&new));
        let changes = schema::compare(&before, &after, false);
        let objects = (0..24).map(|_| json!({"spec": dice.value(&old)}));
        let valid: Vec<Value> = objects.filter(|object| validate(&before, object).is_empty()).collect();
        let broken = valid.iter().find(|object| !validate(&after, object).is_empty());
        let checks = changes.iter().map(|change| change.check);
        if changes.iter().all(|change| change.severity == Severity::Note) {
            prop_assert!(broken.is_none(), "{changes:#?}\nold {old}\nnew {new}\nobject {}", json!(broken));
            called_safe.borrow_mut().extend(checks.filter(|_| !valid.is_empty()));
        } else if broken.is_some() && changes.len() == 1 {
            caught.borrow_mut().extend(checks);
        }
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));

    // The test means something only if each rule had cases on both sides of its line.
    for check in "added bounds enum format logic nullable pattern pruning required rule".split(' ') {
        let check = crate::report::CheckId::parse(&format!("field-{check}")).unwrap();
        assert!(called_safe.borrow().contains(&check), "no safe case of {check}");
        assert!(caught.borrow().contains(&check), "no case of {check} broke an object");
    }
}
