//! What can be told about a chart's templates from their text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Chart;
use crate::util::text::pattern;

pub const KEEPER: &str = "templates/crdpack-keeper.yaml";
/// The package's template that notices an archive which is no longer stripped.
pub const GUARD: &str = "templates/crdpack-stripped.yaml";

static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\.Values((?:\)?\.[A-Za-z_][A-Za-z0-9_]*)*)((?: +"[A-Za-z0-9_-]+")*)"#));

static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)\b(?:rand(?:Alpha|AlphaNum|Ascii|Numeric|Bytes|Int)|uuidv4|shuffle|genPrivateKey|htpasswd|bcrypt|encryptAES)\b",
    )
});

/// A path of keys into a chart's values.
pub type ValuePath = Vec<String>;

impl Chart {
    /// The name and text of each of this chart's own templates.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &str)> {
        let paths = self.files().keys().filter(|path| path.starts_with("templates/"));
        paths.filter_map(|path| Some((path.as_str(), self.text(path)?)))
    }

    /// The same for this chart and all below it.
    pub fn all_templates(&self) -> impl Iterator<Item = (&str, &str)> {
        self.family().unwrap_or_default().into_iter().flat_map(|member| member.chart.templates())
    }

    /// Whether `holds` is true of the text of any template, a subchart's included.
    pub fn any_template(&self, holds: impl Fn(&str) -> bool) -> bool {
        self.all_templates().any(|(_, text)| holds(text))
    }

    /// This chart and its libraries, whose templates run with its name, values and files.
    pub fn with_libraries(&self) -> impl Iterator<Item = &Self> {
        let subcharts = self.subcharts().unwrap_or_default().iter().map(|subchart| &subchart.chart);
        [self].into_iter().chain(subcharts.filter(|chart| chart.is_library()))
    }

    /// The top-level values that this chart's own templates name.
    pub fn keys_named(&self) -> impl Iterator<Item = String> {
        self.templates().flat_map(|(_, text)| values_named(text)).filter_map(|path| path.into_iter().next())
    }

    /// The text of a file that is named as Helm's output names it.
    pub fn source_of(&self, file: &str) -> Option<&str> {
        let Some((key, inner)) = file.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) else {
            return self.text(file);
        };
        self.subcharts().ok()?.iter().find(|subchart| subchart.key() == key)?.chart.source_of(inner)
    }

    /// The named templates that call `lookup`, themselves or through others.
    fn named_lookups(&self) -> BTreeSet<String> {
        let mut rest: Vec<_> = self.all_templates().flat_map(|(_, text)| definitions(text)).collect();
        let mut lookups = BTreeSet::new();
        loop {
            let found: Vec<_> = rest.extract_if(.., |(_, body)| calls_lookup(body, &lookups)).collect();
            if found.is_empty() {
                return lookups;
            }
            lookups.extend(found.into_iter().map(|(name, _)| name.to_owned()));
        }
    }

    /// Whether a template of this chart calls `lookup`, itself or through a named template.
    pub fn looks_up(&self, template: &str) -> bool {
        calls_lookup(template, self.lookups.get_or_init(|| self.named_lookups()))
    }

    pub fn is_library(&self) -> bool {
        self.metadata.document["type"] == "library"
    }
}

fn calls_lookup(text: &str, named_lookups: &BTreeSet<String>) -> bool {
    static LOOKUP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\blookup\s+["`$(.]"#));
    static INCLUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\b(?:include|template)\s+"([^"]+)""#));
    LOOKUP.is_match(text) || INCLUDE.captures_iter(text).any(|included| named_lookups.contains(&included[1]))
}

/// Whether the chart, or a subchart that is turned on, may make a password or the like.
pub fn makes_random_text(chart: &Chart, supplied: &Value) -> bool {
    chart.family().unwrap_or_default().iter().any(|member| {
        // A default may pass through `tpl`.
        let mut texts = member.chart.templates().map(|(_, text)| text).chain(member.chart.text("values.yaml"));
        texts.any(|text| RANDOM.is_match(text)) && chart.enables(member, supplied)
    })
}

/// Whether the chart is a package's.
pub fn has_keeper(chart: &Chart) -> bool {
    chart.files().contains_key(KEEPER)
}

/// Whether a chart's file is a template of crdpack's own, which says nothing about the chart.
pub fn is_our_template(path: &str) -> bool {
    path == KEEPER || path == GUARD || path.starts_with("templates/_crdpack-")
}

/// Whether Helm takes what this file of a chart renders for objects.
pub fn is_rendered(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.starts_with("templates/") && !name.starts_with('_') && !name.ends_with("NOTES.txt")
}

/// What stands between `{{` and `}}`.
pub fn actions(text: &str) -> impl Iterator<Item = &str> {
    let starts = memchr::memmem::find_iter(text.as_bytes(), "{{");
    starts.filter_map(|start| Some(text[start + 2..].split_once("}}")?.0))
}

/// Each `define` of a file, by its name, from its first brace to its last.
pub fn definitions(text: &str) -> BTreeMap<&str, &str> {
    static ACTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)\{\{-?\s*(?:/\*.*?\*/|(\w+)(?:\s+"([^"]*)")?)?.*?\}\}"#));
    let mut found = BTreeMap::new();
    if !text.contains("define") {
        return found;
    }
    let mut open = None;
    let mut depth = 0_usize;
    for action in ACTION.captures_iter(text) {
        let whole = action.get_match();
        match action.get(1).map(|word| word.as_str()) {
            Some("define") if depth == 0 => {
                open = action.get(2).map(|name| (name.as_str(), whole.start()));
                depth = 1;
            }
            Some("if" | "range" | "with" | "block") => depth += 1,
            Some("end") => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth == 0
            && let Some((name, start)) = open.take()
        {
            found.insert(name, &text[start..whole.end()]);
        }
    }
    found
}

/// The values that a template names outright, as `.Values.a.b` or `index .Values.a "b"`.
pub fn values_named(template: &str) -> BTreeSet<ValuePath> {
    let path = |found: regex::Captures<'_>| {
        let before = template[..found.get_match().start()].trim_end_matches('$').trim_end();
        let indexes = if before.ends_with("index") { &found[2] } else { "" };
        let keys = found[1].split(['.', ')']).chain(indexes.split([' ', '"']));
        keys.filter(|key| !key.is_empty()).map(str::to_owned).collect::<ValuePath>()
    };
    VALUE.captures_iter(template).map(path).filter(|path| !path.is_empty()).collect()
}

/// Whether a template of the chart or of a subchart names this value, or copies out or ranges over a map above it.
pub fn is_read(chart: &Chart, key: &[&str]) -> bool {
    let reads = |template: &str, key: &[&str]| {
        let lines: Vec<&str> = template.lines().collect();
        lines.iter().enumerate().filter(|(_, line)| line.contains(".Values")).any(|(at, line)| {
            // `with` is followed by its `toYaml` within a line or two.
            let takes_whole = line.contains("range ") || lines[at..].iter().take(3).any(|it| it.contains("toYaml"));
            let is_about_key = |path: &ValuePath| path.iter().zip(key).all(|(step, key)| step == key);
            values_named(line).iter().any(|path| is_about_key(path) && (path.len() >= key.len() || takes_whole))
        })
    };
    chart.family().unwrap_or_default().iter().any(|member| {
        let key = key.strip_prefix(&member.keys[..]).filter(|key| !key.is_empty());
        key.is_some_and(|key| member.chart.templates().any(|(_, template)| reads(template, key)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_dotted_and_indexed_values() {
        let found = values_named(
            r#"{{ if and $.Values.a.b (index .Values "c-d" "e") (eq (.Values.f).g "h") }}{{ toYaml .Values }}"#,
        );
        assert_eq!(found.iter().map(|path| path.join(".")).collect::<Vec<_>>(), ["a.b", "c-d.e", "f.g"]);
    }
}
