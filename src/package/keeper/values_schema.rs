//! Lets a strict `values.schema.json` take the keeper's values, by one entry that can be taken out again exactly.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::SETTINGS;
use crate::k8s::Lookup;
use crate::util::text::pattern;

pub const FILE: &str = "values.schema.json";
const ENTRY: &str =
    r#" "crdpack": {"type": "object", "description": "For the CRD keeper. `crdpack sync` adds this."},"#;
/// References may form a circle.
const DEPTH: usize = 16;

/// The schema's text with the entry wherever it is needed. None if there is no map of properties to put it in.
pub fn opened(text: &str) -> Option<String> {
    static PROPERTIES: LazyLock<Regex> = LazyLock::new(|| pattern(r#""properties"\s*:\s*\{"#));
    let mut text = text.to_owned();
    while let refusals @ 1.. = refusals_in(&text).unwrap_or(0) {
        let mut tries = PROPERTIES.find_iter(&text).map(|at| [&text[..at.end()], ENTRY, &text[at.end()..]].concat());
        text = tries.find(|tried| refusals_in(tried).is_some_and(|left| left < refusals))?;
    }
    Some(text)
}

/// Undoes [`opened`].
pub fn restored(text: &str) -> String {
    text.replace(ENTRY, "")
}

fn refusals_in(text: &str) -> Option<usize> {
    let whole: Value = serde_json::from_str(text).ok()?;
    Some(refusals(&whole, &whole, 0))
}

/// How many of the schemas that apply to the top-level values refuse a key that they do not list.
fn refusals(whole: &Value, schema: &Value, depth: usize) -> usize {
    if depth > DEPTH {
        return 0;
    }
    let is_strict = schema["additionalProperties"] == false || schema["unevaluatedProperties"] == false;
    let referred = schema["$ref"].as_str().and_then(|target| whole.pointer(target.strip_prefix('#')?));
    let combined = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| schema[key].items());
    let below: usize = referred.into_iter().chain(combined).map(|inner| refusals(whole, inner, depth + 1)).sum();
    below + usize::from(is_strict && schema["properties"][SETTINGS].is_null())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_strict_top_level_schema_changes() {
        let text = r##"{"$defs": {"a": {"additionalProperties": false, "properties": {"x": {}}},
            "top": {"additionalProperties": false, "properties": {"a": {"$ref": "#/$defs/a"}}}}, "$ref": "#/$defs/top"}"##;
        let opened = opened(text).unwrap();
        let schema: Value = serde_json::from_str(&opened).unwrap();
        assert_eq!(schema["$defs"]["top"]["properties"]["crdpack"]["type"], "object");
        assert_eq!(opened.matches("crdpack\"").count(), 1);
        assert_eq!(restored(&opened), text);

        let lax = r#"{"properties": {"a": {"additionalProperties": false, "properties": {"x": {}}}}}"#;
        assert_eq!(super::opened(lax).as_deref(), Some(lax));
        assert_eq!(super::opened(r#"{"additionalProperties": false}"#), None);
    }
}
