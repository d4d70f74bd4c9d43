//! Whether the API server would compile an entry of `x-kubernetes-validations`, short of its types and its cost.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::node::{Node, RESOURCE_FIELDS};
use super::structural::Nesting;
use super::{Violations, cel};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;

const REASONS: [&str; 4] = ["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"];

pub fn check(rule: &Value, schema: &Value, position: Nesting, at: &Trail<'_>, found: &mut Violations) {
    let (source, message) = (rule["rule"].text().trim(), rule["message"].text().trim());
    if source.is_empty() {
        return found.missing(&at.key("rule"));
    }
    if message.contains(['\n', '\r']) {
        found.invalid(&at.key("message"), "must be one line");
    } else if message.is_empty() && source.contains(['\n', '\r']) {
        found.invalid(&at.key("message"), "is required for a rule of several lines");
    }
    if let Some(reason) = rule["reason"].as_str() {
        found.one_of(&at.key("reason"), reason, &REASONS);
    }
    if Node::follow(schema, rule["fieldPath"].text()).is_none() {
        found.invalid(&at.key("fieldPath"), "must name a field of the schema");
    }
    for field in ["rule", "messageExpression"].into_iter().filter(|field| !rule[field].text().is_empty()) {
        check_expression(rule[field].text(), schema, position, &at.key(field), found);
    }
    let is_transition = cel::without_literals(source).contains("oldSelf");
    if is_transition && position.is_uncorrelated {
        found.invalid(&at.key("rule"), "must not use `oldSelf` inside a list that is not of type `map`");
    } else if !is_transition && rule["optionalOldSelf"].is_boolean() {
        found.invalid(&at.key("optionalOldSelf"), "needs a rule that uses `oldSelf`");
    }
}

fn check_expression(source: &str, schema: &Value, position: Nesting, at: &Trail<'_>, found: &mut Violations) {
    /// `self.a.b`, and the parenthesis that makes the last name a method.
    static SELECTION: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?-u)(?:^|[(\[!\s,&|=<>+*/?:-])(?:self|oldSelf)((?:\.\??\w+)+)(\s*\()?").ok());

    if let Some(cause) = cel::syntax_error(source) {
        return found.invalid(at, format!("is not CEL: {cause}"));
    }
    let code = cel::without_literals(source);
    for selection in SELECTION.iter().flat_map(|regex| regex.captures_iter(&code)) {
        let mut names: Vec<&str> = selection[1].split('.').skip(1).map(|name| name.trim_start_matches('?')).collect();
        names.truncate(names.len() - usize::from(selection.get(2).is_some()));
        if let Some(name) = first_undefined(schema, &names, position.is_root) {
            return found.invalid(at, format!("reads `{name}`, which is not a field of the schema"));
        }
    }
}

fn first_undefined<'n>(schema: &Value, names: &[&'n str], is_root: bool) -> Option<&'n str> {
    let (node, (name, rest)) = (Node::read(schema), names.split_first()?);
    let is_implicit = (is_root || node.embedded) && RESOURCE_FIELDS.contains(name);
    if node.type_name != "object" || node.additional.is_some() || is_implicit {
        return None;
    }
    let escaped = || node.properties().find(|(property, _)| cel::escape(property) == *name).map(|(_, schema)| schema);
    match node.property(name).or_else(escaped) {
        Some(property) => first_undefined(property, rest, false),
        None => Some(name),
    }
}
