//! `--format json`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::{Finding, ObjectChange, Report, Section};
use crate::util::text::printable;

pub fn render(report: &Report) -> String {
    let mut document = serde_json::Map::new();
    document.insert("version".into(), 1.into());
    document.insert("findings".into(), report.findings.iter().map(finding).collect());
    if !report.sections.is_empty() {
        document.insert("sections".into(), report.sections.iter().map(section).collect());
    }
    if report.verdict.is_some() {
        document.insert("objects".into(), report.objects.iter().map(object).collect());
    }
    if report.hidden > 0 {
        document.insert("hidden".into(), report.hidden.into());
    }
    document.extend(report.data.clone());
    to_text(&Value::Object(document))
}

/// JSON leaves some control characters as they are, and a terminal would obey them.
pub(super) fn to_text(document: &Value) -> String {
    let text = format!("{document:#}\n");
    if printable(&text) == text {
        return text;
    }
    let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
        Cow::Borrowed(_) => c.to_string(),
        Cow::Owned(_) => format!("\\u{:04x}", u32::from(c)),
    };
    text.chars().map(escaped).collect()
}

fn finding(finding: &Finding) -> Value {
    json!({
        "check": finding.check,
        "severity": finding.severity,
        "object": finding.object.to_string(),
        "namespace": finding.object.namespace,
        "message": finding.message,
        "details": finding.details,
        "help": finding.help,
        "profile": finding.profiles.first(),
        "profiles": finding.profiles,
        "package": finding.package,
        "locations": finding.locations,
    })
}

fn object(change: &ObjectChange) -> Value {
    json!({
        "object": change.object.to_string(),
        "group": change.object.group,
        "namespace": change.object.namespace,
        "package": change.package,
        "change": change.change.name(),
        "diff": change.diff,
    })
}

pub(super) fn section(section: &Section) -> Value {
    match section {
        Section::List { title, items } => json!({"title": title, "items": items}),
        Section::Table { title, header, rows } => json!({"title": title, "header": header, "rows": rows}),
        Section::Drawing { title, text } => json!({"title": title, "text": text}),
    }
}
