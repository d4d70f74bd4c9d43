//! What a status can hold, as far as health is concerned: read from a schema, or from one object.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::k8s::Lookup;

/// Deep enough for `status.parents[].conditions[].type`.
const DEPTH: usize = 6;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Type {
    #[default]
    Any,
    Bool,
    Number,
    Text,
    List,
    Map,
}

#[derive(Debug, Clone, Default)]
pub struct StatusShape {
    pub of: Type,
    /// The fields of a map, or of a list's items.
    pub fields: BTreeMap<String, StatusShape>,
    /// Every string that it can be; none if it can be any.
    pub values: Vec<String>,
    /// Words that its description quotes.
    pub mentions: Vec<String>,
    /// Whether it may have fields that the schema does not name.
    pub open: bool,
}

impl StatusShape {
    pub fn of_schema(schema: &Value) -> Self {
        Self::schema_at(schema, DEPTH)
    }

    fn schema_at(schema: &Value, depth: usize) -> Self {
        let item = schema.get("items").unwrap_or(schema);
        let fields = item["properties"].entries().filter(|_| depth > 0);
        let quoted = schema["description"].text().split(['`', '"']).skip(1).step_by(2);
        Self {
            of: match schema["type"].text() {
                "boolean" => Type::Bool,
                "integer" | "number" => Type::Number,
                "string" => Type::Text,
                "array" => Type::List,
                "object" => Type::Map,
                _ => Type::Any,
            },
            fields: fields.map(|(name, field)| (name.to_owned(), Self::schema_at(field, depth - 1))).collect(),
            values: schema["enum"].texts().map(str::to_owned).collect(),
            mentions: quoted.filter(|word| is_type_name(word)).map(str::to_owned).collect(),
            open: item["x-kubernetes-preserve-unknown-fields"] == true,
        }
    }

    pub fn of_value(value: &Value) -> Self {
        let mut shape = Self::default();
        shape.observe(value, DEPTH);
        shape
    }

    fn observe(&mut self, value: &Value, depth: usize) {
        self.of = match value {
            Value::Null => self.of,
            Value::Bool(_) => Type::Bool,
            Value::Number(_) => Type::Number,
            Value::String(text) => {
                self.values.push(text.clone());
                Type::Text
            }
            Value::Array(items) => {
                items.iter().filter(|item| item.is_object()).for_each(|item| self.observe(item, depth));
                Type::List
            }
            Value::Object(map) => {
                for (name, field) in map.iter().filter(|_| depth > 0) {
                    self.fields.entry(name.clone()).or_default().observe(field, depth - 1);
                }
                Type::Map
            }
        };
    }

    /// Adds what another version of the same kind can hold.
    pub fn merge(&mut self, other: Self) {
        if self.values.is_empty() || other.values.is_empty() {
            self.values.clear();
        } else {
            self.values.extend(other.values);
        }
        self.mentions.extend(other.mentions);
        self.open |= other.open;
        for (name, field) in other.fields {
            match self.fields.get_mut(&name) {
                Some(known) => known.merge(field),
                None => drop(self.fields.insert(name, field)),
            }
        }
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.fields.get(name)
    }

    /// Makes sure of a field that a printer column shows, which an open schema need not name.
    pub fn declare(&mut self, path: &[&str], of: Type) {
        let Some((name, rest)) = path.split_first() else { return };
        if self.open && !self.fields.contains_key(*name) {
            let of = if rest.is_empty() { of } else { Type::Map };
            self.fields.insert((*name).to_owned(), Self { of, open: true, ..Self::default() });
        }
        if let Some(field) = self.fields.get_mut(*name) {
            field.declare(rest, of);
        }
    }
}

fn is_type_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase()) && word.chars().all(|c| c.is_ascii_alphanumeric())
}

/// A printer column that shows part of the status.
#[derive(Debug, Clone)]
pub struct Column<'a> {
    pub title: &'a str,
    /// The keys below `status`, up to any filter.
    pub path: Vec<&'a str>,
    /// The `Ready` of `[?(@.type=="Ready")]`.
    pub condition: Option<&'a str>,
    pub of: Type,
}

impl<'a> Column<'a> {
    pub fn parse(column: &'a Value) -> Option<Self> {
        let json_path = column.get("jsonPath").unwrap_or(&column["JSONPath"]).text();
        let below = json_path.strip_prefix(".status.")?;
        let (keys, filter) = below.split_once('[').unwrap_or((below, ""));
        let condition = filter.split_once("@.type").and_then(|(_, rest)| rest.split(['"', '\'']).nth(1));
        let of = match column["type"].text() {
            _ if !filter.is_empty() => Type::List,
            "boolean" => Type::Bool,
            "string" => Type::Text,
            _ => Type::Any,
        };
        Some(Self { title: column["name"].text(), path: keys.split('.').collect(), condition, of })
    }
}
