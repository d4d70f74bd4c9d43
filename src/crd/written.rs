//! The kinds that a chart's files define, told from their text, since a CRD that is turned off renders nothing.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::KIND;
use crate::helm::chart::{Chart, is_manifest};
use crate::util::text::pattern;
use crate::yaml;

static GROUP: LazyLock<Regex> = LazyLock::new(|| pattern(r#"group"?: *["']?([a-z0-9-]+(?:\.[a-z0-9-]+)+)"#));
static NAMED_KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?s)names"?:.*?kind"?: *["']?([A-Z][A-Za-z0-9]*)"#));

/// Each as its group and its kind. Those of subcharts are not among them.
pub fn kinds_written_in(chart: &Chart) -> BTreeSet<(&str, &str)> {
    let files = chart.files().keys().filter(|path| is_manifest(path) && !path.starts_with("charts/"));
    let documents = files.filter_map(|path| chart.text(path)).flat_map(yaml::split);
    documents.filter_map(|document| defined_by(document.text)).collect()
}

pub(super) fn defined_by(document: &str) -> Option<(&str, &str)> {
    memchr::memmem::find(document.as_bytes(), KIND.as_bytes())?;
    let first = |pattern: &Regex| Some(pattern.captures(document)?.get(1)?.as_str());
    first(&GROUP).zip(first(&NAMED_KIND))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_is_found_in_any_style() {
        for text in [
            "{{ if .on }}\nkind: CustomResourceDefinition\nspec:\n  group: a.io\n  names:\n    listKind: Bs\n    kind: B\n",
            "kind: CustomResourceDefinition\nspec: {names: {plural: bs, kind: 'B'}, group: a.io}\n",
            r#"{"kind":"CustomResourceDefinition","spec":{"group":"a.io","names":{"kind":"B"}}}"#,
        ] {
            assert_eq!(defined_by(text), Some(("a.io", "B")), "{text}");
        }
        assert_eq!(defined_by("kind: Policy\nspec:\n  group: a.io\n  names: {kind: B}\n"), None);
    }
}
