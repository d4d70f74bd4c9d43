//! `crd-invalid`: words in a schema that YAML reads as booleans or numbers. The API server takes the CRD as it is.

use rayon::prelude::*;
use serde_json::Value;

use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::Lookup;
use crate::k8s::trail::{Trail, dotted, steps};
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

struct Misreading {
    path: Vec<String>,
    message: String,
}

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.crds().collect::<Vec<_>>().into_par_iter().filter_map(|crd| check_crd(release, crd)).collect()
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>) -> Option<Finding> {
    let (mut found, spec) = (Vec::new(), Trail::Root.key("spec"));
    for (index, version) in crd.versions().iter().enumerate() {
        let versions = spec.key("versions");
        let (place, schema) = (versions.index(index), &version["schema"]["openAPIV3Schema"]);
        walk(schema, &place.key("schema").key("openAPIV3Schema"), &Trail::Root, &mut found);
    }
    let (first, others) = found.split_first()?;
    let finding = Finding::warning(CheckId::CrdInvalid, crd.id(), &first.message)
        .detail("cause", "YAML reads a bare `on`, `off`, `yes`, `no`, `y` or `n` as a boolean, and `1.0` as a number")
        .at(release.site(&crd, &steps(&first.path)))
        .edit("put those words in quotes");
    Some(finding.also(others.iter().map(|it| &it.message).filter(|it| **it != first.message), 2))
}

/// `at` is the place in the CRD, and `field` that in a resource.
fn walk(schema: &Value, at: &Trail<'_>, field: &Trail<'_>, found: &mut Vec<Misreading>) {
    for (keyword, value) in schema.entries() {
        let at = &at.key(keyword);
        match keyword {
            "enum" if schema["type"] == "string" => {
                let wrong: Vec<&Value> = value.items().iter().filter(|it| it.is_boolean() || it.is_number()).collect();
                if !wrong.is_empty() {
                    let (field, wrong) = (dotted(&field.path()), some_of(wrong, 4));
                    let message = format!("the string {field} has {wrong} in its enum, which no string can match");
                    found.push(Misreading { path: at.path(), message });
                }
            }
            "properties" => {
                for (name, property) in value.entries() {
                    let field = &field.key(name);
                    if matches!(name, "true" | "false") {
                        let message = format!(
                            "the schema has a field {}, so the one that was meant is pruned",
                            dotted(&field.path())
                        );
                        found.push(Misreading { path: at.path(), message });
                    }
                    walk(property, &at.key(name), field, found);
                }
            }
            "items" | "additionalProperties" => walk(value, at, &field.key("*"), found),
            _ => {}
        }
    }
}
