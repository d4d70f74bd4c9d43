//! An ApplicationSet's Go templates, run by Helm, which has the same engine and the same sprig functions.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context as _, Result};
use base64::Engine;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::{Helm, RenderOptions};
use crate::helm::chart::{Chart, Files};
use crate::k8s::Lookup;
use crate::util::error::problem;
use crate::util::text::pattern;

/// Base64 keeps `<no value>`, which Argo CD prints and Helm would remove.
const RESULTS: &str = r#"{{- $input := .Files.Get "input.json" | fromJson }}
apiVersion: v1
kind: Results
metadata: {name: results}
results:
{{- range $input.jobs }}
- "{{ include .template (index $input.parameters (int .parameters)) | b64enc }}"
{{- end }}
"#;

/// The functions that Argo CD adds.
const FUNCTIONS: &str = r#"
{{- define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}
{{- define "slugify" }}
  {{- $name := include "normalize" .name }}
  {{- if not .isSmart }}{{ $name = trunc .length $name }}{{ end }}
  {{- $name = regexReplaceAll "[-.]+" $name "-" | trimAll "-" }}
  {{- if gt (len $name) .length }}
    {{- $name = regexReplaceAll "-[^-]*$" (trunc (int (add1 .length)) $name) "" | trunc .length }}
  {{- end }}
  {{- $name }}
{{- end }}"#;

impl Helm {
    /// Each template's text for its parameters, in one run. `is_strict` is Go's `missingkey=error`.
    pub fn evaluate(&self, jobs: &[(&str, &Value)], is_strict: bool) -> Result<Vec<String>> {
        let mut templates: Vec<&str> = jobs.iter().map(|(template, _)| *template).collect();
        templates.sort_unstable();
        templates.dedup();
        let mut files = BTreeMap::from([
            ("Chart.yaml".to_owned(), "apiVersion: v2\nname: set\nversion: 1.0.0\n".to_owned()),
            ("templates/results.yaml".to_owned(), RESULTS.to_owned()),
            ("input.json".to_owned(), input(jobs, &templates).to_string()),
        ]);
        let mut functions = FUNCTIONS.to_owned();
        for (index, template) in templates.iter().enumerate() {
            files.insert(format!("templates/_{index}.tpl"), for_helm(template, is_strict, &mut functions));
        }
        files.insert("templates/_functions.tpl".to_owned(), functions);
        let files: Files = files.into_iter().map(|(path, text)| (path, text.into_bytes().into())).collect();
        let rendered = self.render(&Chart::new(files)?, &RenderOptions::plain("set", json!({})));
        let objects = rendered.map_err(|error| explain(error, &templates))?;
        let results = objects.first().context("Helm gave no result for the templates")?.value["results"].texts();
        results.map(|text| Ok(String::from_utf8(base64::engine::general_purpose::STANDARD.decode(text)?)?)).collect()
    }
}

fn input(jobs: &[(&str, &Value)], templates: &[&str]) -> Value {
    let mut all: Vec<&Value> = Vec::new();
    let mut listed = Vec::new();
    for (template, parameters) in jobs {
        if !all.last().is_some_and(|last| std::ptr::eq(*last, *parameters)) {
            all.push(parameters);
        }
        let index = templates.binary_search(template).unwrap_or_default();
        listed.push(json!({"template": format!("set/templates/_{index}.tpl"), "parameters": all.len() - 1}));
    }
    json!({"jobs": listed, "parameters": all})
}

/// Respells what Helm treats otherwise than Argo CD: a key that is missing, and Argo CD's own functions.
fn for_helm(template: &str, is_strict: bool, functions: &mut String) -> String {
    static ACTION: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?s)\{\{(?:-? ?/\*.*?\*/|"(?:\\.|[^"\\])*"|`[^`]*`|.)*?\}\}"#));
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?sx) /\*.*?\*/ | "(?:\\.|[^"\\])*" | `[^`]*` | \)(?:\.\w+)+
            | (?<variable>\$\w*)? (?<fields>(?:\.[A-Za-z_]\w*)+)
            | (?<slugify>slugify\b) (?:\s+(?<length>\d+))? (?:\s+(?<smart>true|false))?
            | \$?\w+"#,
        )
    });
    let mut respell = |word: &Captures<'_>| {
        let part = |name: &str| word.name(name).map(|found| found.as_str());
        if let Some(fields) = part("fields") {
            return look_up(part("variable"), fields, is_strict);
        }
        if part("slugify").is_some() {
            let (length, is_smart) = (part("length").unwrap_or("50"), part("smart").unwrap_or("true"));
            let name = format!("slugify {length} {is_smart}");
            if !functions.contains(&name) {
                let call = format!(r#"include "slugify" (dict "name" . "length" {length} "isSmart" {is_smart})"#);
                functions.push_str(&format!(r#"{{{{ define "{name}" }}}}{{{{ {call} }}}}{{{{ end }}}}"#));
            }
            return format!(r#"include "{name}""#);
        }
        if &word[0] == "normalize" { r#"include "normalize""# } else { &word[0] }.to_owned()
    };
    ACTION.replace_all(template, |action: &Captures<'_>| WORD.replace_all(&action[0], &mut respell).into_owned()).into()
}

/// Helm fails on `.a.b` where `a` is missing, and never on `.a`. Argo CD fails on both, or on neither.
fn look_up(variable: Option<&str>, fields: &str, is_strict: bool) -> String {
    let mut found = variable.unwrap_or(if is_strict { "." } else { "" }).to_owned();
    for field in fields.split('.').skip(1) {
        found = match is_strict {
            true => format!(r#"(index (values (pick {found} "{field}")) 0)"#),
            false => format!("({found}.{field})"),
        };
    }
    found
}

/// Names the template as it was written, and not Helm's file.
fn explain(error: anyhow::Error, templates: &[&str]) -> anyhow::Error {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"set/templates/_(\d+)\.tpl[\d:)"]*"#));
    static MISSING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\w+)"\)\) 0>: error calling index"#));
    let said = format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" ");
    let Some(place) = PLACE.captures_iter(&said).last() else { return error };
    let Some(template) = place[1].parse().ok().and_then(|index: usize| templates.get(index)) else { return error };
    let cause = match MISSING.captures(&said) {
        Some(missing) => format!("there is no parameter `{}`", &missing[1]),
        None => said.rsplit(&place[0]).next().unwrap_or_default().trim().to_owned(),
    };
    let start = template.lines().find(|line| line.contains("{{")).unwrap_or_default().trim();
    problem(format!("the template `{start}` fails: {cause}"), "correct it, or give every generator that parameter")
}
