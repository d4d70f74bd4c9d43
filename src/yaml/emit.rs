//! Writes YAML that YAML 1.1 and 1.2 readers both take for the same value.

use std::fmt::Write;

use serde_json::Value;

use super::scalar::{Plain, resolve};
use crate::util::value::{Lookup, set_at};

/// A block-style document that ends in a newline. Keys keep their order.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    if is_block(value) {
        block(&mut out, value, 0, false);
    } else {
        out = inline(value) + "\n";
    }
    out
}

/// A document that ends in a map of texts, at `path`. A text that several keys have is written once, with an anchor.
pub fn with_shared_texts(document: &Value, path: &[&str]) -> String {
    let texts: Vec<(&str, &Value)> = document.at(path).entries().collect();
    if texts.is_empty() {
        return to_string(document);
    }
    let mut outline = document.clone();
    set_at(&mut outline, path, Value::Null);
    let outline = to_string(&outline);
    let (mut out, indent) = (outline.trim_end_matches(" null\n").to_owned() + "\n", 2 * path.len());
    for (place, (key, text)) in texts.iter().enumerate() {
        let _ = write!(out, "{:indent$}{}: ", "", inline(&(*key).into()));
        let mut same = texts.iter().enumerate().filter(|(_, (_, other))| other == text).map(|(place, _)| place);
        match (same.next().unwrap_or(place), same.next()) {
            (first, _) if first < place => drop(writeln!(out, "*text{}", first + 1)),
            (_, again) => {
                out.extend(again.map(|_| format!("&text{} ", place + 1)));
                leaf(&mut out, text, indent + 2);
            }
        }
    }
    out
}

/// The value on one line.
pub fn inline(value: &Value) -> String {
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        _ => flow(value),
    }
}

fn flow(value: &Value) -> String {
    let text = |text: &str| {
        if is_plain(text) && !text.contains([',', '[', ']', '{', '}', ':', '?']) {
            text.to_owned()
        } else {
            quoted(text)
        }
    };
    match value {
        Value::String(string) => text(string),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(map) => {
            let entries: Vec<String> = map.iter().map(|(key, item)| format!("{}: {}", text(key), flow(item))).collect();
            format!("{{{}}}", entries.join(", "))
        }
        _ => value.to_string(),
    }
}

fn is_block(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty()) || value.as_object().is_some_and(|map| !map.is_empty())
}

/// `continues_line` is for the first entry of a list item, which shares the dash's line.
fn block(out: &mut String, value: &Value, indent: usize, mut continues_line: bool) {
    let mut start_line = |out: &mut String| {
        if !std::mem::take(&mut continues_line) {
            out.extend(std::iter::repeat_n(' ', indent));
        }
    };
    for (key, item) in value.as_object().into_iter().flatten() {
        start_line(out);
        out.push_str(&if is_plain(key) { key.clone() } else { quoted(key) });
        if is_block(item) {
            out.push_str(":\n");
            block(out, item, indent + 2, false);
        } else {
            out.push_str(": ");
            leaf(out, item, indent + 2);
        }
    }
    for item in value.as_array().into_iter().flatten() {
        start_line(out);
        out.push_str("- ");
        if is_block(item) { block(out, item, indent + 2, true) } else { leaf(out, item, indent + 2) }
    }
}

fn leaf(out: &mut String, value: &Value, indent: usize) {
    match value.as_str().filter(|text| suits_literal(text)) {
        Some(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                let _ = writeln!(out, "{:indent$}{line}", "", indent = if line.is_empty() { 0 } else { indent });
            }
        }
        None => {
            out.push_str(&inline(value));
            out.push('\n');
        }
    }
}

fn suits_literal(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn is_plain(text: &str) -> bool {
    // Other readers take `1:30` for a number and `2001-01-01` for a date.
    let numeric_elsewhere = text.starts_with(|c: char| c.is_ascii_digit())
        && (text.contains(':') || text.as_bytes().get(4) == Some(&b'-') && !text[..4].contains('.'));
    matches!(resolve(text), Plain::Text)
        && !numeric_elsewhere
        && !text.starts_with(|c: char| c.is_whitespace() || "-?:,[]{}#&*!|>'\"%@`=<".contains(c))
        && !text.starts_with("...")
        && !text.ends_with(|c: char| c.is_whitespace() || c == ':')
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(needs_escape)
}

pub(super) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(c) => drop(write!(out, "\\u{:04x}", c as u32)),
            _ => out.push(c),
        }
    }
    out + "\""
}
