//! Keeps secret values out of what Helm and kustomize say when they fail.

use std::cmp::Reverse;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use crate::chart::Chart;
use crate::kube::trail::{Trail, dotted};
use crate::kube::{Lookup, Object};
use crate::text::pattern;

const MASK: &str = "***";
/// A shorter text would match a message by chance.
const SHORTEST: usize = 4;
const SECRET_WORDS: [&str; 7] = ["pass", "token", "secret", "credential", "key", "auth", "dsn"];

static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\p{L}\p{N}]+"));

#[derive(Default)]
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

    /// The message without the secrets. What the chart itself spells out is none, and stays.
    pub fn mask(&self, message: &str, chart: &Chart) -> String {
        let family = chart.family().unwrap_or_default();
        let is_public = |text: &str| {
            let finder = memchr::memmem::Finder::new(text);
            let mut files = family.iter().flat_map(|member| member.chart.files());
            text.len() < SHORTEST || files.any(|(path, bytes)| path.contains(text) || finder.find(bytes).is_some())
        };
        let mut quoted: Vec<&String> = self.0.iter().filter(|it| message.contains(*it) && !is_public(it)).collect();
        quoted.sort_by_key(|secret| Reverse(secret.len()));
        let message = quoted.iter().fold(message.to_owned(), |message, secret| message.replace(*secret, MASK));
        // A YAML parser quotes only the part of a value that it stumbled over.
        let mask_part = |word: &Captures<'_>| {
            let is_part = self.0.iter().any(|secret| secret.contains(&word[0])) && !is_public(&word[0]);
            if is_part { MASK } else { &word[0] }.to_owned()
        };
        WORD.replace_all(&message, mask_part).into_owned()
    }
}

/// The dotted paths of the values that look like a secret itself, and not like the name of one.
pub fn likely_secrets(values: &Value) -> Vec<String> {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i)(password|passphrase|passwd|token|credentials?|(client|shared|webhook)_?secret|(api|access|secret|private|licen[sc]e|encryption)[_-]?key|tls\.key)$",
        )
    });
    let mut paths = Vec::new();
    Trail::Root.walk(values, &mut |trail, value| {
        let text = value.text();
        if text.contains("PRIVATE KEY-----") || (!text.is_empty() && SECRET.is_match(trail.field())) {
            paths.push(dotted(&trail.path()));
        }
    });
    paths
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::chart::Files;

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
