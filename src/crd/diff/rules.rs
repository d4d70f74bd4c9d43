//! CEL rules that come, go or change.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::change::{Hits, SchemaChange, brief};
use super::constraints::harmless;
use super::keywords::Keywords;
use crate::crd::schema;
use crate::crd::schema::node::{RESOURCE_FIELDS, RULES};
use crate::k8s::Lookup;
use crate::report::CheckId;
use crate::util::text::pattern;

const CHECK: CheckId = CheckId::FieldRule;

pub fn compare(node: &mut Keywords) -> Vec<SchemaChange<'static>> {
    let Some((old, new)) = node.take(RULES) else { return Vec::new() };
    let (lost, gained) = (only_in(old, new), only_in(new, old));
    let narrowing = |rule: &Value, change: SchemaChange<'static>| {
        let keywords = json!({RULES: [rule]});
        if reads_only_new_fields(node, rule) && schema::meets(&keywords, node.new, &json!({})) == Some(true) {
            return harmless(change, "it reads only fields that no stored object has, and holds without them");
        }
        change.hits(Hits::Failing(keywords))
    };
    let quoted = |rule: &Value| brief(&rule["rule"]);
    if let ([lost], [gained]) = (&lost[..], &gained[..]) {
        let change = SchemaChange::may_narrow(CHECK, format!("a CEL rule becomes {}", quoted(gained)));
        return vec![narrowing(gained, change.effect(format!("it was {}", quoted(lost))))];
    }
    let added =
        |rule| narrowing(rule, SchemaChange::may_narrow(CHECK, format!("the CEL rule {} is added", quoted(rule))));
    let removed = |rule| SchemaChange::widens(CHECK, format!("the CEL rule {} is removed", quoted(rule)));
    gained.into_iter().map(added).chain(lost.into_iter().map(removed)).collect()
}

fn only_in<'a>(rules: &'a Value, others: &Value) -> Vec<&'a Value> {
    // A rule's other keys only word its failure.
    let meaning = |rule: &Value| (without_layout(rule["rule"].text()), rule["optionalOldSelf"] == true);
    let others: Vec<_> = others.items().iter().map(meaning).collect();
    rules.items().iter().filter(|rule| !others.contains(&meaning(rule))).collect()
}

/// Whether each `self` in the rule selects a field that was pruned until now, and that gets no default.
fn reads_only_new_fields(node: &Keywords, rule: &Value) -> bool {
    static SELF: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?-u)\b(self|oldSelf)\b(?:\.\??(\w+))?"));
    let is_new = |name: &str| {
        let (was, is) = (&node.old["properties"][name], &node.new["properties"][name]);
        was.is_null() && is.is_object() && is["default"].is_null() && !RESOURCE_FIELDS.contains(&name)
    };
    let mut reads = SELF.captures_iter(rule["rule"].text());
    node.prunes && reads.all(|read| &read[1] == "self" && read.get(2).is_some_and(|name| is_new(name.as_str())))
}

/// A CEL expression less the white space outside its strings.
fn without_layout(rule: &str) -> String {
    // Where escapes, long strings or comments make the strings hard to find, all of it counts.
    if ["\\", "'''", "\"\"\"", "//"].iter().any(|hard| rule.contains(hard)) {
        return rule.trim().to_owned();
    }
    let mut quote = None;
    let significant = |c: &char| {
        match quote {
            None if matches!(c, '"' | '\'') => quote = Some(*c),
            Some(open) if open == *c => quote = None,
            _ => {}
        }
        quote.is_some() || !c.is_whitespace()
    };
    rule.chars().filter(significant).collect()
}
