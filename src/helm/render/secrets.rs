//! Tells which values are secrets. What Helm and kustomize say when they fail is masked more widely than a report.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::{Captures, Regex};
use serde_json::Value;

use crate::helm::chart::Chart;
use crate::k8s::trail::{Trail, dotted};
use crate::k8s::{Lookup, Object};
use crate::report::{MASK, Mask};
use crate::util::text::pattern;
use crate::yaml;

/// A shorter text would match a message by chance.
const SHORTEST: usize = 4;
const PRIVATE_KEY: &str = "PRIVATE KEY-----";
const SECRET_WORDS: [&str; 7] = ["pass", "token", "secret", "credential", "key", "auth", "dsn"];

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{L}\p{N}]+"));
/// A key that holds a secret itself, and not the name of one.
static SECRET_KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(password|passphrase|passwd|pwd|(^|[_.-])pass|token|credentials?|(client|shared|webhook)_?secret|(api|access|secret|private|licen[sc]e|encryption)[_-]?key|tls\.key)$",
    )
});
static PASSWORD_IN_URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^\s:/@]*:([^\s/@]+)@"));

#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// For values that came out of a Secret.
    pub fn all_of<'v>(layers: impl IntoIterator<Item = &'v Value>) -> Self {
        let mut secrets = Self::default();
        layers.into_iter().for_each(|values| secrets.gather(values, true));
        secrets
    }

    /// The values at or below a key such as `password`.
    pub fn by_key(values: &Value) -> Self {
        let mut secrets = Self::default();
        secrets.gather(values, false);
        secrets
    }

    /// Also what these objects hold, if they are Secrets.
    pub fn and_those_in<'o>(mut self, objects: impl IntoIterator<Item = &'o Object>) -> Self {
        for secret in objects.into_iter().filter(|object| object.is("", "Secret")) {
            ["data", "stringData"].iter().for_each(|key| self.gather(&secret.value[key], true));
        }
        self
    }

    pub fn and(mut self, others: &Self) -> Self {
        self.0.extend(others.0.iter().cloned());
        self
    }

    /// Hides these, all that the Secrets among `objects` hold, and what looks like a secret in `shown`.
    pub fn for_diffs<'a>(
        mut self,
        objects: impl Iterator<Item = &'a Object>,
        shown: impl Iterator<Item = &'a Value>,
        charts: &[&Chart],
    ) -> Mask {
        for (_, text) in objects.filter(|object| object.is("", "Secret")).flat_map(entries_of) {
            match yaml::parse(&text) {
                // A file of values has lines such as `metadata:`, which every diff has too.
                Ok(file @ Value::Object(_)) if text.trim_end().contains('\n') => self.gather(&file, true),
                _ => self.0.push(text),
            }
        }
        let mask = Mask::default();
        let is_spelt_out = |text: &str| is_public(text, None) || charts.iter().any(|it| is_public(text, Some(it)));
        for secret in BTreeSet::from_iter(self.0).iter().filter(|secret| !is_spelt_out(secret)) {
            mask.add(secret);
        }
        shown.for_each(|value| mask_values(&mask, value, charts.last().copied()));
        mask
    }

    fn gather(&mut self, value: &Value, is_secret: bool) {
        let names_secret = |key: &str| SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word));
        match value {
            Value::Object(map) => map.iter().for_each(|(key, item)| self.gather(item, is_secret || names_secret(key))),
            Value::Array(items) => items.iter().for_each(|item| self.gather(item, is_secret)),
            Value::String(text) if is_secret => self.0.push(text.clone()),
            Value::Number(number) if is_secret => self.0.push(number.to_string()),
            _ => {}
        }
    }

    /// The message without the secrets.
    pub fn mask(&self, message: &str, chart: &Chart) -> String {
        let is_public = |text: &str| is_public(text, Some(chart));
        let mask = Mask::default();
        self.0.iter().filter(|secret| !is_public(secret)).for_each(|secret| mask.add(secret));
        let message = mask.hide(message);
        // A YAML parser quotes only the part of a value that it stumbled over.
        let mask_part = |word: &Captures<'_>| {
            let is_part = self.0.iter().any(|secret| secret.contains(&word[0])) && !is_public(&word[0]);
            if is_part { MASK } else { &word[0] }.to_owned()
        };
        WORD.replace_all(&message, mask_part).into_owned()
    }
}

/// What the chart itself spells out is no secret.
fn is_public(text: &str, chart: Option<&Chart>) -> bool {
    if text.len() < SHORTEST {
        return true;
    }
    let family = chart.and_then(|chart| chart.family().ok()).unwrap_or_default();
    let finder = memchr::memmem::Finder::new(text);
    let mut files = family.iter().flat_map(|member| member.chart.files());
    files.any(|(path, bytes)| path.contains(text) || finder.find(bytes).is_some())
}

fn add_unless_public(mask: &Mask, secret: &str, chart: Option<&Chart>) {
    if !is_public(secret, chart) {
        mask.add(secret);
    }
}

/// Hides, for the rest of the run, the given values that their key or their form shows to be secrets.
pub(super) fn mask_values(mask: &Mask, values: &Value, chart: Option<&Chart>) {
    Trail::Root.walk(values, &mut |trail, value| {
        let text = value.text();
        if text.contains(PRIVATE_KEY) {
            add_unless_public(mask, text, chart);
        }
        for found in PASSWORD_IN_URL.captures_iter(text) {
            add_unless_public(mask, &found[1], chart);
        }
        for (key, item) in value.entries() {
            match item {
                Value::Bool(_) | Value::Null | Value::Object(_) => {}
                _ if !holds_secret(trail.field(), value, key) => {}
                Value::Number(number) => add_unless_public(mask, &number.to_string(), chart),
                Value::String(text) => add_unless_public(mask, text, chart),
                Value::Array(_) => item.texts().for_each(|text| add_unless_public(mask, text, chart)),
            }
        }
    });
}

/// Whether `map[key]` is a secret. `parent` is the map's own key.
fn holds_secret(parent: &str, map: &Value, key: &str) -> bool {
    let is_plural = |key: &str| key.strip_suffix('s').is_some_and(|singular| SECRET_KEY.is_match(singular));
    // These say where in a Secret the password is, and findings must be able to name that.
    let names_secret = ["name", "secretName", "existingSecret"].iter().any(|name| !map[name].text().is_empty());
    if key.starts_with("existing") || parent.starts_with("existing") || (key == "secretKey" && names_secret) {
        return false;
    }
    match key {
        "value" => SECRET_KEY.is_match(parent) || SECRET_KEY.is_match(map["name"].text()),
        _ => SECRET_KEY.is_match(key) || is_plural(key) || parent.to_lowercase().ends_with("passwords"),
    }
}

/// Hides, for the rest of the run, each entry of a release's Secrets that has a secret's key, or was given as a value.
pub fn mask_secrets_in(mask: &Mask, objects: &[Object], values: &Value, chart: Option<&Chart>) {
    let mut given = BTreeSet::new();
    Trail::Root.walk(values, &mut |_, value| given.extend(value.as_str()));
    // A Secret often holds a user's or a database's name too.
    let is_in_a_name = |text: &str| objects.iter().any(|object| object.name().contains(text));
    for secret in objects.iter().filter(|object| object.is("", "Secret")) {
        for (key, text) in entries_of(secret) {
            if SECRET_KEY.is_match(key) || (given.contains(text.as_str()) && !is_in_a_name(&text)) {
                add_unless_public(mask, &text, chart);
            }
        }
    }
}

/// A Secret's keys, each with its text.
fn entries_of(secret: &Object) -> impl Iterator<Item = (&str, String)> {
    let decoded = |data: &Value| String::from_utf8(BASE64_STANDARD.decode(data.text()).ok()?).ok();
    let encoded = secret.value["data"].entries().filter_map(move |(key, data)| Some((key, decoded(data)?)));
    encoded.chain(secret.value["stringData"].entries().map(|(key, data)| (key, data.text().to_owned())))
}

/// The dotted paths of the values that look like a secret itself, and not like the name of one.
pub fn likely_secrets(values: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    Trail::Root.walk(values, &mut |trail, value| {
        let text = value.text();
        if text.contains(PRIVATE_KEY) || (!text.is_empty() && SECRET_KEY.is_match(trail.field())) {
            paths.push(dotted(&trail.path()));
        }
    });
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::helm::chart::Files;

    fn masked(secrets: &Secrets, message: &str) -> String {
        let files = Files::from([("Chart.yaml".to_owned(), b"name: shop\nversion: 1.0.0\n"[..].into())]);
        secrets.mask(message, &Chart::new(files).unwrap())
    }

    #[test]
    fn a_secret_goes_whole_or_in_part_and_the_charts_own_words_stay() {
        let secrets = Secrets::all_of([&json!({"a": ["p@s$w"], "b": "*hunter2hunter3", "c": 987654, "d": "shop"})]);
        assert_eq!(masked(&secrets, "shop: 'p@s$w' at 987654"), "shop: '***' at ***");
        assert_eq!(masked(&secrets, "anchor 'hunter2hunter3', `hunter2...`"), "anchor '***', `***...`");
    }

    #[test]
    fn elsewhere_a_key_tells_a_secret() {
        let secrets = Secrets::by_key(&json!({"db": {"Passwords": {"admin": "hunter2"}, "mode": "sharded"}}));
        assert_eq!(masked(&secrets, "hunter2 is not sharded"), "*** is not sharded");
    }
}
