//! The fields that a CRD has, and their types. The API server cannot even decode one that has the wrong type.

use std::sync::LazyLock;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSONSchemaProps};
use schemars::JsonSchema;
use serde_json::Value;

use super::node::Node;
use super::{Violations, type_of, values};
use crate::k8s::Lookup;
use crate::k8s::trail::Trail;

/// Kubernetes' own schema of a CRD. It is recursive, so its references are followed as they are met.
static PUBLISHED: LazyLock<Value> = LazyLock::new(|| schemars::schema_for!(CustomResourceDefinition).to_value());
/// The contents of these types are checked elsewhere, or ignored by the API server.
const NOT_ENTERED: [&str; 3] = ["JSONSchemaProps", "ObjectMeta", "CustomResourceDefinitionStatus"];

/// A CRD, without its schemas.
pub fn check_crd(crd: &Value, found: &mut Violations) {
    check(&PUBLISHED, crd, &Trail::Root, found);
}

/// One schema, without those below it.
pub fn check_schema(schema: &Value, at: &Trail<'_>, found: &mut Violations) {
    check(&PUBLISHED["$defs"][&*JSONSchemaProps::schema_name()], schema, at, found);
}

fn check(shape: &Value, value: &Value, at: &Trail<'_>, found: &mut Violations) {
    let target = shape["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/"));
    let go_type = target.and_then(|target| target.rsplit('.').next()).unwrap_or_default();
    // `JSON` is published as an object, but holds any value.
    if value.is_null() || go_type == "JSON" {
        return;
    }
    let node = Node::read(target.map_or(shape, |target| &PUBLISHED["$defs"][target]));
    if let Some(wanted) = values::wrong_type(&node, value) {
        return found.invalid(at, format!("must be {wanted}, not {}", type_of(value)));
    }
    if let Some(shape) = node.items {
        for (index, item) in value.items().iter().enumerate() {
            check(shape, item, &at.index(index), found);
        }
    }
    if node.type_name == "object" && node.additional.is_none() && !NOT_ENTERED.contains(&go_type) {
        for (key, value) in value.entries() {
            match node.property(key) {
                Some(shape) => check(shape, value, &at.key(key), found),
                None => found.unknown(&at.key(key), node.properties().map(|(name, _)| name)),
            }
        }
    }
}
