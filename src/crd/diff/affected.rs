//! The custom resources that a change hits, and where in them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::change::{Hits, SchemaChange};
use super::schema::WHOLE_OBJECT;
use super::versions;
use crate::crd::Crd;
use crate::crd::schema::{self, Cause};
use crate::k8s::trail::{Trail, steps};
use crate::k8s::{Lookup, Object};

/// A resource of the CRD's kind, read against the new schema of the version that it is written in.
pub struct TriedResource<'a> {
    pub object: &'a Object,
    schema: &'a Value,
    with_defaults: Value,
    /// Its fields, by their paths as a change names them.
    fields: BTreeMap<String, Vec<Field<'a>>>,
}

struct Field<'a> {
    path: Vec<String>,
    schema: &'a Value,
    /// False for a required field that it lacks.
    is_set: bool,
}

pub struct Hit<'a> {
    pub object: &'a Object,
    pub path: Vec<String>,
    /// False if only an API server can tell.
    pub is_sure: bool,
}

impl<'a> TriedResource<'a> {
    pub fn new(object: &'a Object, old: Crd<'a>, new: Option<Crd<'a>>) -> Self {
        let schema_in = |crd: Option<Crd<'a>>| {
            let version = crd.into_iter().flat_map(versions::of).find(|it| it.name == object.version());
            version.map_or(&Value::Null, |version| version.schema())
        };
        let schema = schema_in(new);
        let with_defaults = schema::with_defaults(schema, &object.value);
        let mut fields = BTreeMap::new();
        collect(schema_in(Some(old)), schema, &object.value, &Trail::Root, "", &mut fields);
        Self { object, schema, with_defaults, fields }
    }

    pub fn hits(&self, change: &SchemaChange) -> Vec<Hit<'a>> {
        let hit = |path: &[String], is_sure| Hit { object: self.object, path: path.to_vec(), is_sure };
        if change.version.is_some_and(|version| version != self.object.version()) {
            return Vec::new();
        }
        let fields = self.fields.get(change.path.as_deref().unwrap_or(WHOLE_OBJECT)).into_iter().flatten();
        let (set, lacking): (Vec<&Field>, Vec<&Field>) = fields.partition(|field| field.is_set);
        match &change.hits {
            Hits::Unknown => Vec::new(),
            Hits::Every | Hits::OfKind => vec![hit(&[], true)],
            Hits::WrittenIn(version) if version == self.object.version() => vec![hit(&["apiVersion".into()], true)],
            Hits::WrittenIn(_) => Vec::new(),
            Hits::Setting => set.iter().map(|field| hit(&field.path, true)).collect(),
            Hits::Lacking => lacking.iter().map(|field| hit(&field.path, true)).collect(),
            Hits::Null => {
                let nulls = set.iter().filter(|field| self.object.at(&steps(&field.path)).is_null());
                nulls.map(|field| hit(&field.path, true)).collect()
            }
            Hits::Pruned if set.is_empty() || self.schema.is_null() => Vec::new(),
            Hits::Pruned => {
                let mut pruned = schema::validate(self.schema, &self.object.value);
                pruned
                    .retain(|it| it.cause == Cause::Pruned && set.iter().any(|field| it.path.starts_with(&field.path)));
                pruned.iter().map(|violation| hit(&violation.path, true)).collect()
            }
            Hits::Failing(keywords) => {
                let judge = |field: &&Field| {
                    let value = self.with_defaults.lookup(&steps(&field.path))?;
                    let meets = schema::meets(keywords, field.schema, value);
                    (meets != Some(true)).then(|| hit(&field.path, meets.is_some()))
                };
                set.iter().filter_map(judge).collect()
            }
        }
    }
}

/// `named` is the path of `value` as a change names it.
fn collect<'a>(
    old: &Value,
    new: &'a Value,
    value: &Value,
    at: &Trail<'_>,
    named: &str,
    fields: &mut BTreeMap<String, Vec<Field<'a>>>,
) {
    let below = |key: &str| if named.is_empty() { key.to_owned() } else { format!("{named}.{key}") };
    let here = if named.is_empty() { WHOLE_OBJECT } else { named };
    fields.entry(here.to_owned()).or_default().push(Field { path: at.path(), schema: new, is_set: true });
    if old.is_null() || new.is_null() {
        return;
    }
    for key in new["required"].texts().filter(|key| value.is_object() && value[key].is_null()) {
        let schema = &new["properties"][key];
        if value.get(key).is_none() || schema["nullable"] != true {
            fields.entry(below(key)).or_default().push(Field { path: at.key(key).path(), schema, is_set: false });
        }
    }
    for (key, value) in value.entries() {
        let (was, is) = (&old["properties"][key], &new["properties"][key]);
        if was.is_null() && is.is_null() {
            let (was, is) = (&old["additionalProperties"], &new["additionalProperties"]);
            collect(was, is, value, &at.key(key), &below("*"), fields);
        } else {
            collect(was, is, value, &at.key(key), &below(key), fields);
        }
    }
    for (index, item) in value.items().iter().enumerate() {
        collect(&old["items"], &new["items"], item, &at.index(index), &format!("{named}[]"), fields);
    }
}
