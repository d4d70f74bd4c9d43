//! From an object and a key path to a place in a file. A line is given only where it is certain.

use crate::helm::chart::Chart;
use crate::k8s::Object;
use crate::release::model::Release;
use crate::report::{Location, Site};
use crate::yaml;

const SHOWN_LINES: usize = 5;
const SHOWN_WIDTH: usize = 100;
/// A line with one of these may hold a credential, whatever kind of object it is in.
const SENSITIVE: [&str; 10] =
    ["passw", "token", "credential", "apikey", "api_key", "api-key", "private", "secret=", "value:", "://"];

impl Release<'_> {
    /// Where the key at `path` of `object` is written.
    pub fn locate(&self, object: &Object, path: &[&str]) -> Location {
        self.site(object, path).location
    }

    /// The same, with the rendered lines where no line of the template is certain.
    pub fn site(&self, object: &Object, path: &[&str]) -> Site {
        find(self.chart, object, path)
    }
}

pub fn find(chart: Option<&Chart>, object: &Object, path: &[&str]) -> Site {
    at_line(chart, object, object.text.as_deref().and_then(|text| line_of(text, path)))
}

/// `line` counts in the object's own text.
pub fn at_line(chart: Option<&Chart>, object: &Object, line: Option<usize>) -> Site {
    let at = |line| Location { line, ..Location::file(&object.origin.file) };
    let Some((text, within)) = object.text.as_deref().zip(line) else {
        return at(None).into();
    };
    if let Some(start) = object.origin.line {
        return at(Some(start + within - 1)).into();
    }
    let template = chart.and_then(|chart| chart.source_of(&object.origin.file));
    match template.and_then(|template| certain_line(template, text, within)) {
        Some(line) => at(Some(line)).into(),
        None => Site { location: at(None), rendered: excerpt(text, within).filter(|_| object.kind() != "Secret") },
    }
}

/// A CRD may be a megabyte, so what follows the top-level entry that holds `path` is not parsed.
fn line_of(text: &str, path: &[&str]) -> Option<usize> {
    let entry = path.first().and_then(|key| memchr::memmem::rfind(text.as_bytes(), format!("\n{key}:").as_bytes()));
    let starts_entry = |at: &usize| text[at + 1..].starts_with(char::is_alphabetic);
    let end = entry.and_then(|start| {
        memchr::memchr_iter(b'\n', &text.as_bytes()[start + 1..]).map(|at| start + 1 + at).find(starts_entry)
    });
    end.and_then(|end| yaml::line_of(&text[..=end], path)).or_else(|| yaml::line_of(text, path))
}

/// The template's line that made line `number` of `rendered`: the only one, on both sides, with that text or that key.
fn certain_line(template: &str, rendered: &str, number: usize) -> Option<usize> {
    let line = rendered.lines().nth(number - 1)?.trim_end();
    let key = line.find(':').map(|colon| &line[..=colon]);
    let only = |text: &str, holds: &dyn Fn(&str) -> bool| {
        let mut found = text.lines().enumerate().filter(|(_, line)| holds(line)).map(|(index, _)| index + 1);
        found.next().filter(|_| found.next().is_none())
    };
    let in_both = |holds: &dyn Fn(&str) -> bool| only(rendered, holds).and(only(template, holds));
    // With the same key and a value that is written out and differs, a line is in a branch that was not taken.
    let may_render_it = |at: &usize| template.lines().nth(at - 1).is_some_and(|source| source.contains("{{"));
    let has_key = |other: &str| key.is_some_and(|key| other.starts_with(key));
    // In a file of several objects, the same key may be another object's.
    let is_one_object = || yaml::split(template).len() == 1;
    let written_out =
        in_both(&|other| other.trim_end() == line).filter(|_| is_one_object() || only(template, &has_key).is_some());
    written_out.or_else(|| in_both(&has_key).filter(may_render_it))
}

/// Line `number` and what is nested under it, less anything that may be a credential.
fn excerpt(rendered: &str, number: usize) -> Option<String> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut lines = rendered.lines().skip(number - 1).filter(|line| !line.trim().is_empty());
    let first = lines.next()?;
    let is_nested = |line: &&str| {
        indent(line) > indent(first)
            || (indent(line) == indent(first) && first.ends_with(':') && line.trim_start().starts_with("- "))
    };
    let mut shown = Vec::new();
    for line in [first].into_iter().chain(lines.take_while(is_nested)) {
        let masked = mask(line.get(indent(first)..).unwrap_or(line).trim_end());
        let opens_text = line.trim_end().trim_end_matches(['-', '+']).ends_with(['|', '>']);
        let is_last = opens_text || masked.ends_with('…');
        if shown.len() == SHOWN_LINES {
            shown.push("…".to_owned());
            break;
        }
        shown.push(masked);
        if is_last {
            break;
        }
    }
    Some(shown.join("\n"))
}

fn mask(line: &str) -> String {
    let lower = line.to_lowercase();
    let is_encoded =
        |word: &str| word.len() >= 32 && word.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    let hides = SENSITIVE.iter().any(|word| lower.contains(word)) || line.split([' ', '"', '\'']).any(is_encoded);
    match line.find([':', '=']) {
        _ if !hides && line.len() <= SHOWN_WIDTH => line.to_owned(),
        Some(end) if end <= SHOWN_WIDTH && !is_encoded(line[..end].trim_start_matches([' ', '-'])) => {
            format!("{} …", &line[..=end])
        }
        _ => "…".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_certain_only_if_nothing_else_could_have_made_it() {
        let rendered = "kind: Service\nspec:\n  port: 1\n  name: a\n";
        assert_eq!(certain_line("{{/* c */}}\nkind: Service\nspec:\n  port: 1\n", rendered, 3), Some(4));
        assert_eq!(certain_line("spec:\n  port: {{ .Values.port }}\n", rendered, 3), Some(2));
        assert_eq!(certain_line("  port: {{ .a }}\n{{ else }}\n  port: {{ .b }}\n", rendered, 3), None);
        assert_eq!(certain_line("  port: 2\n{{ else }}\n{{ toYaml . }}\n", rendered, 3), None);
        assert_eq!(certain_line("  port: 1\n---\n  port: {{ .a }}\n", rendered, 3), None);
        assert_eq!(certain_line("  port: {{ . }}\n", "  port: 1\n  port: 2\n", 1), None);
    }

    #[test]
    fn an_excerpt_shows_what_is_nested_and_no_credential() {
        assert_eq!(excerpt("a:\n  b:\n  - c: 1\n  d: 2\n", 2).unwrap(), "b:\n- c: 1");
        assert_eq!(excerpt("env:\n- name: A\n  value: hunter2\n", 1).unwrap(), "env:\n- name: A\n  value: …");
        assert_eq!(excerpt("args:\n- --password=hunter2\n", 1).unwrap(), "args:\n- --password= …");
        assert_eq!(excerpt("key: |-\n  hunter2\n", 1).unwrap(), "key: |-");
    }
}
