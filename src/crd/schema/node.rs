//! The keywords of one schema that give it its shape, read in one pass.

use serde_json::Value;

use crate::k8s::Lookup;

pub const RULES: &str = "x-kubernetes-validations";
pub const LIST_TYPE: &str = "x-kubernetes-list-type";
pub const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
pub const MAP_TYPE: &str = "x-kubernetes-map-type";
pub const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
pub const EMBEDDED: &str = "x-kubernetes-embedded-resource";
pub const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

pub const JUNCTORS: [&str; 4] = ["allOf", "anyOf", "oneOf", "not"];
/// The fields that a resource has whether or not its schema lists them.
pub const RESOURCE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

#[derive(Default, Clone, Copy)]
pub struct Node<'a> {
    pub type_name: &'a str,
    pub properties: Option<&'a Value>,
    /// A schema or a boolean.
    pub additional: Option<&'a Value>,
    pub items: Option<&'a Value>,
    pub default: Option<&'a Value>,
    pub rules: &'a [Value],
    pub list_type: Option<&'a str>,
    pub list_keys: &'a [Value],
    pub map_type: Option<&'a str>,
    pub nullable: bool,
    pub preserves_unknown: bool,
    pub embedded: bool,
    pub int_or_string: bool,
}

impl<'a> Node<'a> {
    pub fn read(schema: &'a Value) -> Self {
        let mut node = Self::default();
        for (keyword, value) in schema.entries().filter(|(_, value)| !value.is_null()) {
            match keyword {
                "type" => node.type_name = value.text(),
                "properties" => node.properties = Some(value),
                "additionalProperties" => node.additional = Some(value),
                "items" => node.items = Some(value),
                "default" => node.default = Some(value),
                "nullable" => node.nullable = value == true,
                RULES => node.rules = value.items(),
                LIST_TYPE => node.list_type = value.as_str(),
                LIST_KEYS => node.list_keys = value.items(),
                MAP_TYPE => node.map_type = value.as_str(),
                PRESERVE_UNKNOWN => node.preserves_unknown = value == true,
                EMBEDDED => node.embedded = value == true,
                INT_OR_STRING => node.int_or_string = value == true,
                _ => {}
            }
        }
        node
    }

    pub fn properties(&self) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        self.properties.into_iter().flat_map(Lookup::entries)
    }

    pub fn property(&self, name: &str) -> Option<&'a Value> {
        self.properties?.get(name)
    }

    /// The schema of the field `name`, be it a property or a map's entry.
    pub fn field(&self, name: &str) -> Option<&'a Value> {
        self.property(name).or(self.additional.filter(|additional| additional.is_object()))
    }

    /// The schema of the field at a path such as `.spec.labels['a.b']`.
    pub fn follow(mut schema: &'a Value, mut path: &str) -> Option<&'a Value> {
        while !path.is_empty() {
            let name;
            (name, path) = match path.strip_prefix("['") {
                Some(quoted) => quoted.split_once("']")?,
                None => {
                    let rest = path.strip_prefix('.')?;
                    rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
                }
            };
            schema = Self::read(schema).field(name)?;
        }
        Some(schema)
    }
}
