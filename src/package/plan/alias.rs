//! Whether upstream can be wrapped under an alias, which replaces `.Chart.Name` in all its templates.

use std::sync::LazyLock;

use regex::Regex;

use crate::helm::chart::Chart;
use crate::util::text::pattern;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum AliasEffect {
    /// Only the label that names the chart changes.
    None,
    /// The same, while `nameOverride` holds the chart's name.
    NeedsNameOverride,
    /// This file can put the alias in something else.
    Leaks(String),
}

/// It is told from the text, since a render shows only what one set of values does.
pub fn effect_on(upstream: &Chart) -> AliasEffect {
    let templates = upstream.with_libraries().flat_map(Chart::templates);
    // A default may pass through `tpl`.
    let values = upstream.text("values.yaml").map(|text| ("values.yaml", text));
    let texts = templates.filter(|(path, _)| !path.ends_with("NOTES.txt")).chain(values);
    texts.map(|(path, text)| effect_of_text(path, text)).max().unwrap_or(AliasEffect::None)
}

fn effect_of_text(path: &str, text: &str) -> AliasEffect {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{-?\s*/\*.*?\*/|(?m)^\s*#[^\n]*"));
    static CHART_LABEL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r#"printf\s+"%s-%s"\s+\$?\.Chart\.Name\s+\(?\$?\.Chart\.Version|if\s+and\s+\.Chart\.Name\s+\.Chart\.Version"#,
            r#"|chart"?:\s*["']?\{\{-?\s*\$?\.Chart\.Name\b"#,
        ))
    });
    static OVERRIDDEN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"default\s+\$?\.Chart\.Name\s+\$?\.Values\.nameOverride",
            r"|\.Values\.nameOverride\s*\|\s*default\s+\$?\.Chart\.Name",
            r"|(?:coalesce|or)\s+\$?\.Values\.nameOverride\s+\$?\.Chart\.Name",
        ))
    });
    // The chart's whole metadata and a template's own name hold the alias too.
    static USES_NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.Chart\.Name\b|\.Chart[\s)}|]|\.Template\.Name\b"));

    if !USES_NAME.is_match(text) {
        return AliasEffect::None;
    }
    let text = COMMENT.replace_all(text, "");
    let text = CHART_LABEL.replace_all(&text, "");
    let rest = OVERRIDDEN.replace_all(&text, "");
    if USES_NAME.is_match(&rest) {
        AliasEffect::Leaks(path.to_owned())
    } else if rest.len() < text.len() {
        AliasEffect::NeedsNameOverride
    } else {
        AliasEffect::None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chart_label_and_an_overridden_name_may_use_it() {
        let label = r#"{{ printf "%s-%s" .Chart.Name .Chart.Version }} {{/* .Chart.Name */}} {{ .Chart.AppVersion }}"#;
        assert_eq!(effect_of_text("a", label), AliasEffect::None);
        assert_eq!(
            effect_of_text("a", "{{ default .Chart.Name .Values.nameOverride }}"),
            AliasEffect::NeedsNameOverride
        );
        for text in ["- name: {{ .Chart.Name }}", "{{ with .Chart }}{{ .Name }}", "{{ default .Chart.Name .Values.x }}"]
        {
            assert_eq!(effect_of_text("a", text), AliasEffect::Leaks("a".to_owned()), "{text}");
        }
    }
}
