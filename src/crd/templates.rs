//! What a chart's templates can do with CRDs for any values, told from their text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::KIND;
use super::switches::{definitions, mentions_crds};
use crate::helm::chart::templates::{actions, has_keeper, is_our_template, is_rendered};
use crate::helm::chart::{Chart, FamilyMember};
use crate::k8s::Lookup;
use crate::util::text::pattern;

static TOP_LEVEL_KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?m)^kind: *["']?(\S*?)["']?\s*(?:#.*)?$"#));

/// The chart and its subcharts, less the packages among those, whose CRDs have a keeper of their own.
pub fn without_packages(chart: &Chart) -> Result<Vec<FamilyMember<'_>>> {
    let mut family = chart.family()?;
    let packages: Vec<Vec<&str>> =
        family.iter().skip(1).filter(|member| has_keeper(member.chart)).map(|member| member.keys.clone()).collect();
    family.retain(|member| !packages.iter().any(|package| member.keys.starts_with(package)));
    Ok(family)
}

/// The templates that some values could make render a CRD, as Helm's output names them.
pub fn with_crds(chart: &Chart) -> Result<BTreeSet<String>> {
    static READS_MORE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(include|template|Files\.\w+)\s+\(?[^}]*"#));
    let mut found = BTreeSet::new();
    for member in without_packages(chart)?.iter().filter(|member| !member.chart.is_library()) {
        let own = member.chart;
        let is_elsewhere =
            |path: &&String| !is_rendered(path) && !path.starts_with("crds/") && !path.starts_with("charts/");
        let has_crds_elsewhere =
            own.files().keys().filter(is_elsewhere).any(|path| own.text(path).is_some_and(|it| definitions(it) > 0));
        for (path, text) in own.templates().filter(|(path, _)| is_rendered(path) && !is_our_template(path)) {
            let reads_crds = || READS_MORE.find_iter(text).any(|read| mentions_crds(read.as_str()));
            if definitions(text) > 0 || (has_crds_elsewhere && reads_crds()) {
                found.insert(member.rendered_path(path));
            }
        }
    }
    Ok(found)
}

/// Whether all that the template can render is CRDs.
pub fn renders_only_crds(text: &str) -> bool {
    static AT_LINE_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:\{\{.*?\}\})+"));
    // What an action prints at the start of a line could be any object.
    let mut unindented = AT_LINE_START.find_iter(text).flat_map(|line| actions(line.as_str()));
    definitions(text) > 0
        && kinds_in(text).all(|kind| kind == KIND)
        && unindented.all(|action| !prints(action) || action.contains("indent "))
}

/// Whether no action can change the `spec` of a CRD in the template.
pub fn has_fixed_specs(text: &str) -> bool {
    static SPEC: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^spec:.*\n((?:(?:[ #{].*)?\n)*)"));
    SPEC.captures_iter(text).all(|found| {
        // What follows the last field only closes the conditions around the CRD, or opens the next one's.
        let is_trailer = |line: &&str| !line.starts_with(' ') && actions(line).all(|action| !prints(action));
        found[1].lines().rev().skip_while(is_trailer).all(|line| !line.contains("{{"))
    })
}

/// Whether the chart, or one below it, writes out an object that is no CRD.
pub fn has_other_objects(chart: &Chart) -> bool {
    chart.any_template(|text| kinds_in(text).any(|kind| kind != KIND))
}

fn kinds_in(text: &str) -> impl Iterator<Item = &str> {
    TOP_LEVEL_KIND.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
}

fn prints(action: &str) -> bool {
    static SILENT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^-?\s*(?:(?:if|else|end|with|range|fail)\b|/\*|\$\w+\s*:?=)"));
    !SILENT.is_match(action)
}

/// Whether a chart's templates read its `crds/` folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reads {
    No,
    /// One works out a file's name from something that does not mention the folder.
    Maybe,
    Yes,
}

pub fn reads_crds_folder(chart: &Chart) -> Reads {
    static FILES: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"\.Files\b(?:\.\w+\s+\(?(?:printf?\s+)?(?:["`]([^"`]*)["`]|(\$\w+[\s)}])))?"#));
    let defaults = chart.values().unwrap_or_default();
    let is_in_values = defaults.leaves().iter().any(|(_, value)| value.text().split('/').next() == Some("crds"));
    let templates = chart.with_libraries().flat_map(Chart::templates);

    let mut reads = Reads::No;
    for (_, text) in templates.filter(|(path, text)| !is_our_template(path) && text.contains(".Files")) {
        let is_named = text.contains("\"crds/") || text.contains("\"crds\"");
        for found in FILES.captures_iter(text) {
            // A variable mostly holds a name that a `Glob` nearby has found.
            let is_from_glob = found.get(2).is_some() && text.contains("Files.Glob");
            reads = reads.max(match found.get(1).map(|name| name.as_str()) {
                _ if is_named => Reads::Yes,
                Some(name) if name.starts_with('%') && !is_in_values => Reads::Maybe,
                Some(name) if could_match_crds(name) => Reads::Yes,
                Some(_) => Reads::No,
                None if is_from_glob => Reads::No,
                None if is_in_values => Reads::Yes,
                None => Reads::Maybe,
            });
        }
    }
    reads
}

/// For a file's name, a glob or a format.
fn could_match_crds(name: &str) -> bool {
    let fixed = name.split(['*', '?', '[', '{', '%']).next().unwrap_or_default();
    let crosses_folders = name.contains('/') || name.contains("**") || name.contains('%');
    fixed.starts_with("crds/") || ("crds/".starts_with(fixed) && crosses_folders)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::chart::Files;

    const CRD: &str = "kind: CustomResourceDefinition\nmetadata:\n  labels: {{ .a }}\nspec:\n  names:\n    kind: A\n";

    #[test]
    fn a_template_of_crds_alone_is_told_from_one_that_can_render_more() {
        assert!(renders_only_crds(&format!("{{{{- if .Values.on }}}}\n{CRD}{{{{ .x | indent 2 }}}}\n{{{{- end }}}}")));
        assert!(!renders_only_crds(&format!("{CRD}---\nkind: Widget\n")));
        assert!(!renders_only_crds(&format!("{CRD}---\n{{{{ if .b }}}}{{{{ include \"more\" . }}}}{{{{ end }}}}\n")));
        assert!(!renders_only_crds("{{ .Files.Get \"crds.yaml\" }}"));
    }

    #[test]
    fn an_action_in_a_spec_is_found() {
        assert!(has_fixed_specs(&format!("{{{{ if .on }}}}\n{CRD}{{{{ end }}}}\n---\n{CRD}")));
        assert!(!has_fixed_specs(&format!("{CRD}    plural: {{{{ .b }}}}\n")));
        assert!(!has_fixed_specs(&format!("{CRD}{{{{ if .b }}}}\n  conversion: a\n{{{{ end }}}}\n")));
    }

    #[test]
    fn every_spelling_of_the_folder_is_a_read() {
        let reads = |template: &str, values: &str| {
            let files = [("Chart.yaml", "name: a\nversion: 1.0.0"), ("values.yaml", values), ("templates/a", template)];
            let files: Files = files.map(|(path, text)| (path.to_owned(), text.as_bytes().into())).into();
            reads_crds_folder(&Chart::new(files).unwrap())
        };
        for glob in ["crds/*", "{crds,extra}/*", "**.yaml", "*/*.yaml", "crd?/a.yaml"] {
            assert_eq!(reads(&format!("{{{{ .Files.Glob \"{glob}\" }}}}"), ""), Reads::Yes, "{glob}");
        }
        let computed = "{{ .Files.Glob (print .Values.folder \"/*\") }}";
        assert_eq!(reads(computed, "folder: crds"), Reads::Yes);
        assert_eq!(reads(computed, "folder: boards"), Reads::Maybe);
        let elsewhere = "{{ range $path, $_ := .Files.Glob \"boards/*\" }}{{ $.Files.Get $path }}{{ end }}";
        assert_eq!(reads(elsewhere, ""), Reads::No);
        assert_eq!(reads("{{ .Files.Glob \"*.json\" }} {{ .Files.Get (printf \"files/%s\" .a) }}", ""), Reads::No);
    }
}
