//! What can be told about a chart's templates from their text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::Chart;
use crate::util::text::pattern;

pub const KEEPER: &str = "templates/crdpack-keeper.yaml";
/// The package's template that notices an archive which is no longer stripped.
pub const GUARD: &str = "templates/crdpack-stripped.yaml";

static VALUE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\.Values((?:\)?\.[A-Za-z_][A-Za-z0-9_]*)*)((?: +"[A-Za-z0-9_-]+")*)"#));

/// A path of keys into a chart's values.
pub type ValuePath = Vec<String>;

impl Chart {
    /// The name and text of each of this chart's own templates.
    pub fn templates(&self) -> impl Iterator<Item = (&str, &str)> {
        let paths = self.files().keys().filter(|path| path.starts_with("templates/"));
        paths.filter_map(|path| Some((path.as_str(), self.text(path)?)))
    }

    /// Whether `holds` is true of the text of any template, a subchart's included.
    pub fn any_template(&self, holds: impl Fn(&str) -> bool) -> bool {
        let family = self.family().unwrap_or_default();
        family.iter().flat_map(|member| member.chart.templates()).any(|(_, text)| holds(text))
    }

    pub fn is_library(&self) -> bool {
        self.metadata.document["type"] == "library"
    }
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
