//! Objects that a user has saved, mostly from `kubectl get`. A file is read whole or refused, never read in part.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::object::{is_list, unwrap_list};
use super::{Lookup, Object, Origin};
use crate::util::error::problem;
use crate::yaml::{self, Copied, Document, Parsed};

pub const HOW_TO_SAVE: &str = "save objects with `kubectl get KINDS -o yaml`";

/// How kubectl's errors start. Most of them are valid YAML.
const KUBECTL_ERRORS: [&str; 4] =
    ["Error from server", "error: ", "The connection to the server ", "Unable to connect to the server"];

/// The documents of a file, with outputs that were appended without a `---` taken apart.
pub fn split(text: &str) -> Vec<Document<'_>> {
    yaml::split(text).into_iter().flat_map(split_appended).collect()
}

/// A second `apiVersion` or `kind` at the margin starts another output.
fn split_appended(document: Document<'_>) -> Vec<Document<'_>> {
    let (mut pieces, mut rest, mut length, mut seen) = (Vec::new(), document, 0, Vec::new());
    for (text, line) in document.text.split_inclusive('\n').zip(document.line..) {
        if let Some(key) = ["apiVersion:", "kind:"].into_iter().find(|key| text.starts_with(key)) {
            if seen.contains(&key) {
                let (piece, text) = rest.text.split_at(std::mem::take(&mut length));
                pieces.push(Document { text: piece, ..rest });
                rest = Document { text, line };
                seen.clear();
            }
            seen.push(key);
        }
        length += text.len();
    }
    pieces.push(rest);
    pieces
}

/// The objects of one document, each with a kind, an API version and a name.
pub fn whole_objects(document: Document<'_>, origin: &Origin, copied: &Copied) -> Result<Vec<Object>> {
    let mut objects = objects(document, origin, copied)?;
    Object::place_in_list(&mut objects, document);
    for (object, place) in objects.iter().zip(1..) {
        if let Some(key) = object.duplicate_keys.iter().find(|key| key.path.len() == 1 && key.differs) {
            return Err(written_twice(document, &key.path[0], key.line)).context(cannot_read(origin));
        }
        if let Some(key) = missing_key(&object.value) {
            let which =
                if object.text.is_some() { "the object".to_owned() } else { format!("item {place} of the list") };
            let cause = format!("{which} at line {} has no {key}", document.line);
            return Err(problem(cause, format!("{HOW_TO_SAVE}; was the file cut short?"))).context(cannot_read(origin));
        }
    }
    Ok(objects)
}

/// The first key that every object has and this one lacks.
pub fn missing_key(object: &Value) -> Option<&'static str> {
    let has_name = ["name", "generateName"].iter().any(|key| !object["metadata"][key].is_null());
    let lacking = ["kind", "apiVersion"].into_iter().find(|key| object[key].text().is_empty());
    lacking.or((!has_name).then_some("metadata.name"))
}

/// The objects of one document, of which some may be malformed. Lists and arrays are unwrapped.
pub fn objects(document: Document<'_>, origin: &Origin, copied: &Copied) -> Result<Vec<Object>> {
    read(document, origin, copied).with_context(|| cannot_read(origin))
}

fn cannot_read(origin: &Origin) -> String {
    format!("cannot read {}", origin.file)
}

fn read(document: Document<'_>, origin: &Origin, copied: &Copied) -> Result<Vec<Object>> {
    refuse_messages(document)?;
    let found = match json_values(document)? {
        Some(values) => unwrapped(values.into(), origin)?,
        None => of_yaml(yaml::parse_in_stream(document, copied)?, document, origin)?,
    };
    if found.is_empty() || found.iter().any(|object| !object.kind().is_empty()) {
        return Ok(found);
    }
    let line = document.line;
    let cause = if found[0].value.get("items").is_some() {
        format!("the List at line {line} is cut short: it has no kind")
    } else {
        format!("the text at line {line} has no kind, so it is not a Kubernetes object")
    };
    Err(problem(cause, HOW_TO_SAVE))
}

/// Refuses what kubectl prints in place of objects, or among them after `2>&1`.
pub fn refuse_messages(document: Document<'_>) -> Result<()> {
    for (text, line) in document.text.lines().zip(document.line..).filter(|(text, _)| !text.starts_with([' ', '-'])) {
        if KUBECTL_ERRORS.iter().any(|start| text.starts_with(start)) {
            bail!(problem(
                format!("line {line} is an error from kubectl, so objects are missing"),
                "mend what that line reports, and save the objects again"
            ));
        }
        if ["NAME  ", "NAMESPACE  ", "No resources found"].iter().any(|start| text.starts_with(start)) {
            bail!(problem(format!("line {line} starts kubectl's table, which has no kind or status"), HOW_TO_SAVE));
        }
    }
    Ok(())
}

/// None unless the document is JSON, which may be several values back to back.
fn json_values(document: Document<'_>) -> Result<Option<Vec<Value>>> {
    if !document.text.trim_start().starts_with(['{', '[']) {
        return Ok(None);
    }
    match serde_json::Deserializer::from_str(document.text).into_iter().collect() {
        Err(error) if error.is_eof() => {
            let line = document.line + error.line() - 1;
            bail!(problem(format!("the JSON is cut short at line {line}"), "save the objects again"))
        }
        values => Ok(values.ok()),
    }
}

fn of_yaml(parsed: Parsed, document: Document<'_>, origin: &Origin) -> Result<Vec<Object>> {
    if parsed.has_more {
        bail!(problem(
            format!("more text follows the document at line {}, with no `---` between them", document.line),
            "put a `---` line between them, or remove that text"
        ));
    }
    let value = &parsed.value;
    // Helm prints these before the manifests of an OCI chart, and of a dry run.
    if value["kind"].is_null() && ["Pulled", "LAST DEPLOYED"].iter().any(|key| value.get(key).is_some()) {
        return Ok(Vec::new());
    }
    if is_list(value) {
        refuse_page(value)?;
        if let Some(key) = parsed.duplicate_keys.iter().find(|key| key.path.len() == 1) {
            return Err(written_twice(document, &key.path[0], key.line));
        }
    }
    if value.is_array() || (is_list(value) && value["items"].items().iter().any(is_list)) {
        return unwrapped(parsed.value, origin);
    }
    Ok(Object::of_parsed(parsed, document, origin))
}

fn unwrapped(value: Value, origin: &Origin) -> Result<Vec<Object>> {
    let items = match value {
        Value::Array(items) => items,
        list if is_list(&list) => refuse_page(&list).map(|()| unwrap_list(list))?,
        object => return Ok(vec![Object::new(object, Origin { line: None, ..origin.clone() })]),
    };
    let objects = items.into_iter().map(|item| unwrapped(item, origin)).collect::<Result<Vec<_>>>()?;
    Ok(objects.into_iter().flatten().collect())
}

/// An API server that is asked for a `limit` sends a List in pages.
pub fn refuse_page(list: &Value) -> Result<()> {
    if !list["metadata"]["continue"].text().is_empty() {
        bail!(problem("a List has `metadata.continue`, so it is only one page of the objects", HOW_TO_SAVE));
    }
    Ok(())
}

fn written_twice(document: Document<'_>, key: &str, line: usize) -> anyhow::Error {
    problem(
        format!("line {} has a second `{key}`, which would hide the first", document.line + line - 1),
        "put a `---` line between objects or Lists that were joined",
    )
}
