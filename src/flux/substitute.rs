//! A Kustomization's `postBuild`: `${name}` in what kustomize built.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use super::values::data_of;
use super::{Key, Kustomization, is_encrypted};
use crate::kube::{Lookup, Object, yaml};
use crate::text::pattern;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

#[derive(Default)]
pub struct Variables {
    known: BTreeMap<String, String>,
    /// A ConfigMap or a Secret of variables that cannot be read here.
    unread: Option<String>,
    /// The values that came out of Secrets.
    pub secrets: Vec<String>,
}

impl Kustomization<'_> {
    /// `substituteFrom` in order, then `substitute`.
    pub fn variables(self, cluster: &[Object]) -> Variables {
        let (post_build, mut variables) = (&self.0.spec()["postBuild"], Variables::default());
        for reference in post_build["substituteFrom"].items() {
            let (key, kind) = (Key::referred(reference, self.key().namespace), reference["kind"].text());
            match key.find(cluster, "", kind) {
                Some(holder) if !is_encrypted(holder) => variables.read(holder),
                None if reference["optional"] == true => {}
                _ => variables.unread = Some(format!("the {kind} {key}")),
            }
        }
        for (name, value) in post_build["substitute"].entries() {
            variables
                .known
                .insert(name.to_owned(), value.as_str().map_or(value.to_string(), |it| it.replace('\n', "")));
        }
        variables
    }
}

impl Variables {
    fn read(&mut self, holder: &Object) {
        for (name, _) in ["data", "stringData"].into_iter().flat_map(|field| holder.value[field].entries()) {
            let Ok(Some(data)) = data_of(holder, name) else { continue };
            let value = String::from_utf8_lossy(&data).replace('\n', "");
            self.secrets.extend((holder.kind() == "Secret").then(|| value.clone()));
            self.known.insert(name.to_owned(), value);
        }
    }

    /// Fills the object's variables in. Says why, if one has to stay as it is written.
    pub fn apply(&self, object: &mut Object) -> Option<String> {
        let is_off = object.labels()[SWITCH] == "disabled" || object.annotation(SWITCH) == Some("disabled");
        if is_off || (self.known.is_empty() && self.unread.is_none()) {
            return None;
        }
        let mut gap = None;
        let filled = self.fill(&object.value, &mut gap);
        if filled != *object.value {
            (object.value, object.text) = (Arc::new(filled), None);
        }
        gap
    }

    fn fill(&self, value: &Value, gap: &mut Option<String>) -> Value {
        match value {
            Value::Object(map) => map.iter().map(|(key, it)| (self.expand(key, gap), self.fill(it, gap))).collect(),
            Value::Array(items) => items.iter().map(|item| self.fill(item, gap)).collect(),
            Value::String(text) if text.contains("${") => {
                let expanded = self.expand(text, gap);
                // Flux substitutes in YAML text, so what stood there unquoted may become a number or a list.
                let is_unquoted = text.starts_with(|c: char| c == '$' || c.is_alphanumeric())
                    && !["\n", ": ", " #"].iter().any(|mark| text.contains(mark));
                let parsed = yaml::parse(&format!("value: {expanded}")).ok().filter(|_| is_unquoted);
                parsed.map_or(expanded.into(), |mut parsed| parsed["value"].take())
            }
            other => other.clone(),
        }
    }

    fn expand(&self, text: &str, gap: &mut Option<String>) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\$(\$)\{|\$\{([A-Za-z_]\w*)((?:\$\{[^}]*\}|[^}])*)\}"));
        let replace = |found: &Captures<'_>| {
            let Some(name) = found.get(2).map(|name| name.as_str()) else { return "${".to_owned() };
            let (value, operation) = (self.known.get(name), &found[3]);
            let default = [":=", ":-", "="].iter().find_map(|mark| operation.strip_prefix(mark));
            let why = match (value, &self.unread, default) {
                (None, Some(holder), _) => format!("`{name}` may come from {holder}, which is absent or encrypted"),
                (value, _, Some(default)) if value.is_none_or(String::is_empty) => return self.expand(default, gap),
                (value, ..) if default.is_some() || operation.is_empty() => return value.cloned().unwrap_or_default(),
                _ => format!("`{name}` is changed by a string function, which crdpack does not apply"),
            };
            gap.get_or_insert(format!("the variable {why}"));
            found[0].to_owned()
        };
        VARIABLE.replace_all(text, replace).into_owned()
    }
}
