//! One Kubernetes object, with where it came from.

use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde_json::Value;

use super::{Lookup, ObjectRef};
use crate::yaml::{self, Copied, Document, DuplicateKey, Parsed};

/// How an object gets into a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// A file under `crds/`: created before all else, and never upgraded by Helm.
    CrdsFolder,
    /// Rendered from `templates/`; hooks too.
    Template,
    /// Plain YAML or a live object, of which that is not known.
    Plain,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    /// A path within the chart (subcharts under `charts/<alias>/`), or a file as the user named it.
    pub file: String,
    /// The line of `file` on which the object's text starts, where the text stands there as it is.
    pub line: Option<usize>,
    pub place: Place,
}

/// Cheap to clone.
#[derive(Debug, Clone)]
pub struct Object {
    pub value: Arc<Value>,
    pub origin: Origin,
    /// The document that it was parsed from; none for an item of a List or a live object.
    pub text: Option<Arc<str>>,
    pub duplicate_keys: Vec<DuplicateKey>,
    pub in_list: Option<ListItem>,
}

/// Where an item of a saved List is written.
#[derive(Debug, Clone)]
pub struct ListItem {
    list: Arc<str>,
    /// The line on which the List starts.
    line: usize,
    index: usize,
}

impl Object {
    /// An object that has no text, such as one from an API server.
    pub fn new(value: Value, origin: Origin) -> Self {
        Self { value: Arc::new(value), origin, text: None, duplicate_keys: Vec::new(), in_list: None }
    }

    /// The objects of a YAML or JSON file, with Lists unwrapped.
    pub fn parse_all(text: &str, file: &str, place: Place) -> Result<Vec<Self>> {
        let origin = |document: Document<'_>| Origin { file: file.to_owned(), line: Some(document.line), place };
        // In a chart, Helm misses a `---` that follows a lone CR too.
        let text = if place == Place::Plain { yaml::without_lone_returns(text) } else { text.into() };
        // The documents share one limit on aliases.
        let copied = Copied::default();
        let parse = |document: Document<'_>| Self::parse_in_stream(document, &origin(document), &copied);
        let parsed: Vec<Result<Vec<Self>>> = yaml::split(&text).into_par_iter().map(parse).collect();
        Ok(parsed.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The objects of one document: none if it is empty, several for a List or back-to-back JSON.
    pub fn parse_in_stream(document: Document<'_>, origin: &Origin, copied: &Copied) -> Result<Vec<Self>> {
        let bare = |value| Self::new(value, Origin { line: None, ..origin.clone() });
        if let Some(values) = json_stream(document.text) {
            return Ok(values.into_iter().flat_map(unwrap_list).map(bare).collect());
        }
        let parsed = yaml::parse_in_stream(document, copied).with_context(|| format!("cannot read {}", origin.file))?;
        Ok(Self::of_parsed(parsed, document, origin))
    }

    pub(super) fn of_parsed(parsed: Parsed, document: Document<'_>, origin: &Origin) -> Vec<Self> {
        let bare = |value| Self::new(value, Origin { line: None, ..origin.clone() });
        match parsed.value {
            Value::Null => Vec::new(),
            list if is_list(&list) => {
                let mut items: Vec<Self> = unwrap_list(list).into_iter().map(bare).collect();
                for duplicate in parsed.duplicate_keys {
                    let index = duplicate.path.get(1).and_then(|index| index.parse::<usize>().ok());
                    if let Some(item) = index.and_then(|index| items.get_mut(index)) {
                        item.duplicate_keys.push(DuplicateKey { path: duplicate.path[2..].to_vec(), ..duplicate });
                    }
                }
                items
            }
            value => vec![Self {
                text: Some(document.text.into()),
                duplicate_keys: parsed.duplicate_keys,
                ..Self::new(value, origin.clone())
            }],
        }
    }

    /// Lets those of a document's objects that have no text of their own find their lines in it.
    pub fn place_in_list(objects: &mut [Self], document: Document<'_>) {
        let mut list = None;
        for (index, object) in objects.iter_mut().enumerate().filter(|(_, object)| object.text.is_none()) {
            let list = Arc::clone(list.get_or_insert_with(|| Arc::<str>::from(document.text)));
            object.in_list = Some(ListItem { list, line: document.line, index });
        }
    }

    /// The line of its file that has the key at `path`, or else the nearest key above. None for a template.
    pub fn line_near(&self, path: &[&str]) -> Option<usize> {
        let index = self.in_list.as_ref().map(|item| item.index.to_string());
        let (text, start, within) = match (&self.in_list, &index) {
            (Some(item), Some(index)) => (&*item.list, item.line, vec!["items", index]),
            _ => (self.text.as_deref()?, self.origin.line?, Vec::new()),
        };
        // A List may hold other Lists, or follow one, and then the index is not that of the text.
        let name = || yaml::raw_scalar(text, &[&within[..], &["metadata", "name"][..]].concat());
        if self.in_list.is_some() && name()? != self.name() {
            return None;
        }
        let written = (1..=path.len()).rev().map(|depth| &path[..depth]).find(|it| self.value.lookup(it).is_some());
        Some(start + yaml::line_of(text, &[&within[..], written.unwrap_or(&["kind"])].concat())? - 1)
    }

    pub fn at(&self, path: &[&str]) -> &Value {
        self.value.at(path)
    }

    pub fn spec(&self) -> &Value {
        &self.value["spec"]
    }

    pub fn kind(&self) -> &str {
        self.value["kind"].text()
    }

    pub fn api_version(&self) -> &str {
        self.value["apiVersion"].text()
    }

    /// "" for the core group.
    pub fn group(&self) -> &str {
        self.api_version().rsplit_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn name(&self) -> &str {
        self.at(&["metadata", "name"]).text()
    }

    /// The namespace as written; Helm puts an object without one in the release's.
    pub fn namespace(&self) -> Option<&str> {
        self.at(&["metadata", "namespace"]).as_str().filter(|namespace| !namespace.is_empty())
    }

    pub fn labels(&self) -> &Value {
        self.at(&["metadata", "labels"])
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.at(&["metadata", "annotations", key]).as_str()
    }

    /// The items of an annotation that is a list with commas.
    pub fn annotation_list(&self, key: &'static str) -> impl Iterator<Item = &str> {
        self.annotation(key).into_iter().flat_map(|list| list.split(',')).map(str::trim)
    }

    pub fn id(&self) -> ObjectRef {
        ObjectRef::new(self.group(), self.kind(), self.namespace(), self.name())
    }

    /// The maps with a `service` and a `caBundle`, by which the API server calls out: those of admission webhooks,
    /// of a CRD's conversion webhook, or of an APIService.
    pub fn webhook_clients(&self) -> Vec<&Value> {
        let conversion = &self.spec()["conversion"];
        match self.group() {
            "admissionregistration.k8s.io" => {
                self.value["webhooks"].items().iter().map(|webhook| &webhook["clientConfig"]).collect()
            }
            "apiextensions.k8s.io" if conversion["strategy"] == "Webhook" => {
                vec![&conversion["webhook"]["clientConfig"]]
            }
            "apiregistration.k8s.io" => vec![self.spec()],
            _ => Vec::new(),
        }
    }

    /// The events for which this is a Helm hook, such as `pre-install`.
    pub fn hooks(&self) -> impl Iterator<Item = &str> {
        self.annotation_list("helm.sh/hook").filter(|_| self.origin.place != Place::CrdsFolder)
    }

    pub fn is_hook(&self) -> bool {
        self.hooks().next().is_some()
    }

    /// Whether an install or an upgrade applies it. Hooks for tests and for deletion take no part in a running release.
    pub fn is_installed(&self) -> bool {
        !self.is_hook() || self.hooks().any(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
    }

    /// The pod's `metadata` and `spec`, for a Pod or anything that runs pods.
    pub fn pod_template(&self) -> Option<&Value> {
        match (self.group(), self.kind()) {
            ("", "Pod") => Some(&self.value),
            ("batch", "CronJob") => self.value.lookup(&["spec", "jobTemplate", "spec", "template"]),
            _ => self.spec().get("template").filter(|template| template["spec"]["containers"].is_array()),
        }
    }

    /// The pod's containers, init containers first.
    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        let spec = super::pod::spec(self);
        spec["initContainers"].items().iter().chain(spec["containers"].items())
    }
}

fn json_stream(text: &str) -> Option<Vec<Value>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().ok()
}

pub(super) fn is_list(value: &Value) -> bool {
    value["kind"].text().ends_with("List")
        && value.get("items").is_some_and(|items| items.is_array() || items.is_null())
}

pub(super) fn unwrap_list(mut value: Value) -> Vec<Value> {
    if !is_list(&value) {
        return vec![value];
    }
    let Value::Array(mut items) = value["items"].take() else { return Vec::new() };
    // The items of a typed list, as an API server sends them, have no kind of their own.
    let kind = value["kind"].text().trim_end_matches("List");
    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !kind.is_empty()) {
        item.entry("apiVersion").or_insert_with(|| value["apiVersion"].clone());
        item.entry("kind").or_insert_with(|| kind.into());
    }
    items
}
