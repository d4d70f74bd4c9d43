//! A Kustomization's `postBuild`: `${name}` in what kustomize built.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{Key, Kustomization};
use crate::gitops::declared::{STAND_IN, data_of, is_ciphertext, stand_in};
use crate::k8s::{Lookup, Object};
use crate::util::text::pattern;
use crate::yaml;

const SWITCH: &str = "kustomize.toolkit.fluxcd.io/substitute";

#[derive(Default)]
pub struct Variables {
    known: BTreeMap<String, String>,
    /// The variables whose values are encrypted, each with its Secret.
    encrypted: BTreeMap<String, String>,
    /// A ConfigMap or a Secret of variables that is not at hand, and that the cluster must have.
    absent: Option<String>,
    /// One that the cluster may have.
    optional: Option<String>,
    is_always_on: bool,
    /// The values that came out of Secrets.
    pub secrets: Vec<String>,
}

/// The variables of one object that have no known value.
#[derive(Default)]
pub struct Gaps {
    /// Why one got a stand-in.
    pub stand_in: Option<String>,
    /// Those that nothing sets.
    pub unset: BTreeSet<String>,
}

impl Kustomization<'_> {
    /// `substituteFrom` in order, then `substitute`.
    pub fn variables(self, cluster: &[Object]) -> Variables {
        let post_build = &self.0.spec()["postBuild"];
        let mut variables =
            Variables { is_always_on: post_build["substituteStrategy"] == "Always", ..Variables::default() };
        for reference in post_build["substituteFrom"].items() {
            let (key, kind) = (Key::referred(reference, self.key().namespace), reference["kind"].text());
            let title = format!("the {kind} {key}");
            match key.find(cluster, "", kind) {
                Some(holder) => variables.read(holder, &title),
                None if reference["optional"] == true => variables.optional = Some(title),
                None => variables.absent = Some(title),
            }
        }
        for (name, value) in post_build["substitute"].entries() {
            variables.set(name, value.as_str().unwrap_or(&value.to_string()));
        }
        variables
    }
}

impl Variables {
    fn set(&mut self, name: &str, value: &str) {
        self.encrypted.remove(name);
        self.known.insert(name.to_owned(), value.replace('\n', ""));
    }

    fn read(&mut self, holder: &Object, title: &str) {
        for (name, written) in ["data", "stringData"].into_iter().flat_map(|field| holder.value[field].entries()) {
            if is_ciphertext(written) {
                self.set(name, &stand_in(name));
                self.encrypted.insert(name.to_owned(), title.to_owned());
            } else if let Ok(Some(data)) = data_of(holder, name) {
                self.set(name, &String::from_utf8_lossy(&data));
                self.secrets.extend((holder.kind() == "Secret").then(|| self.known[name].clone()));
            }
        }
    }

    /// Fills the object's variables in.
    pub fn apply(&self, object: &mut Object) -> Gaps {
        let mut gaps = Gaps::default();
        let is_off = object.labels()[SWITCH] == "disabled" || object.annotation(SWITCH) == Some("disabled");
        if is_off || (self.known.is_empty() && self.absent.is_none() && !self.is_always_on) {
            return gaps;
        }
        let filled = self.fill(&object.value, &mut gaps);
        if filled != *object.value {
            (object.value, object.text) = (Arc::new(filled), None);
        }
        gaps
    }

    fn fill(&self, value: &Value, gaps: &mut Gaps) -> Value {
        match value {
            Value::Object(map) => map.iter().map(|(key, it)| (self.expand(key, gaps), self.fill(it, gaps))).collect(),
            Value::Array(items) => items.iter().map(|item| self.fill(item, gaps)).collect(),
            Value::String(text) if text.contains("${") => {
                let expanded = self.expand(text, gaps);
                // Flux substitutes in YAML text, so what stood there unquoted may become a number or a list.
                let is_unquoted = text.starts_with(|c: char| c == '$' || c.is_alphanumeric())
                    && !["\n", ": ", " #"].iter().any(|mark| text.contains(mark));
                let parsed = yaml::parse(&format!("value: {expanded}")).ok().filter(|_| is_unquoted);
                parsed.map_or(expanded.into(), |mut parsed| parsed["value"].take())
            }
            Value::String(text) => text.replace("$$", "$").into(),
            other => other.clone(),
        }
    }

    fn expand(&self, text: &str, gaps: &mut Gaps) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\$\$|\$\{([A-Za-z_]\w*)((?:\$\{[^}]*\}|[^}])*)\}"));
        let replace = |found: &Captures<'_>| match found.get(1) {
            Some(name) => self.value(name.as_str(), &found[2], gaps),
            None => "$".to_owned(),
        };
        VARIABLE.replace_all(text, replace).into_owned()
    }

    /// `operation` is what follows the name, such as `:=default`.
    fn value(&self, name: &str, operation: &str, gaps: &mut Gaps) -> String {
        // Flux takes all of these to give a default, whatever they mean to a shell.
        let default = [":=", ":-", ":?", ":+", "="].iter().find_map(|mark| operation.strip_prefix(mark));
        let mut stands_in = |why: String| {
            gaps.stand_in.get_or_insert(format!("the variable `{name}` {why}"));
        };
        let value = self.known.get(name);
        let possible_holder = self.absent.as_ref().or(if default.is_none() { self.optional.as_ref() } else { None });
        match (value, possible_holder, self.encrypted.get(name)) {
            (_, _, Some(holder)) => stands_in(format!("comes from {holder}, which is encrypted")),
            (Some(value), ..) if value.contains(STAND_IN) => stands_in("is made of one that is not known".to_owned()),
            (None, Some(holder), _) => stands_in(format!("may come from {holder}, which is absent")),
            (Some(_), ..) if default.is_none() && !operation.is_empty() => {
                stands_in("is changed by a string function, which crdpack does not apply".to_owned());
                return stand_in(name);
            }
            _ => {}
        }
        match (value, default) {
            (Some(value), _) if !value.is_empty() || default.is_none() => value.clone(),
            (_, Some(default)) => self.expand(default, gaps),
            _ if possible_holder.is_some() => stand_in(name),
            _ => {
                gaps.unset.insert(name.to_owned());
                String::new()
            }
        }
    }
}
