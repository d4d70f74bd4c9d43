//! A CRD's schemas as JSON Schema, for kubeconform and editors.

use serde_json::{Map, Value, json};

use super::Crd;
use crate::k8s::Lookup;

/// Each served version's, by the path that kubeconform looks for: `<group>/<kind>_<version>.json`.
pub fn files(crd: Crd<'_>) -> Vec<(String, Value)> {
    let is_name = |text: &str| {
        text.split('.').all(|part| !part.is_empty() && part.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-'))
    };
    let file = |version: &Value| {
        let (group, kind, name) = (crd.resource_group(), crd.resource_kind(), version["name"].text());
        let mut schema = version["schema"]["openAPIV3Schema"].as_object()?.clone();
        schema.insert("x-kubernetes-embedded-resource".to_owned(), true.into());
        let mut schema = convert(schema);
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        [group, kind, name]
            .into_iter()
            .all(is_name)
            .then(|| (format!("{group}/{kind}_{name}.json").to_lowercase(), schema))
    };
    crd.versions().iter().filter(|version| version["served"] == true).filter_map(file).collect()
}

fn convert(node: Map<String, Value>) -> Value {
    let mut node = Value::Object(node);
    let convert_in_place = |child: &mut Value| {
        if let Value::Object(map) = child {
            *child = convert(std::mem::take(map));
        }
    };
    node.get_mut("properties")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(Map::values_mut)
        .for_each(convert_in_place);
    for key in ["items", "additionalProperties"] {
        node.get_mut(key).into_iter().for_each(convert_in_place);
    }

    if node["x-kubernetes-embedded-resource"] == true {
        for key in ["apiVersion", "kind"] {
            node["properties"][key]["type"] = "string".into();
        }
        // A CRD may restrict the name, and the API server still takes all other metadata.
        node["properties"]["metadata"]["type"] = "object".into();
        node["properties"]["metadata"]["additionalProperties"] = true.into();
    }
    // The API server drops an unknown field, which is nearly always a mistake.
    if node["properties"].is_object()
        && node["x-kubernetes-preserve-unknown-fields"] != true
        && node["additionalProperties"].is_null()
    {
        node["additionalProperties"] = false.into();
    }
    if node["required"].is_array() {
        // It fills in defaults before it validates.
        let required: Value =
            node["required"].texts().filter(|key| node["properties"][*key]["default"].is_null()).collect();
        node["required"] = required;
    }
    let mut types: Vec<Value> = node.get("type").cloned().into_iter().collect();
    if node["x-kubernetes-int-or-string"] == true {
        types = vec![json!("integer"), json!("string")];
    }
    if node["nullable"] == true && !types.is_empty() {
        types.push("null".into());
    }
    if types.len() > 1 {
        node["type"] = types.into();
    }
    if let Value::Object(map) = &mut node {
        for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
            if map.shift_remove(flag) == Some(true.into())
                && let Some(limit) = map.shift_remove(bound)
            {
                map.insert(flag.to_owned(), limit);
            }
        }
    }
    node
}
