//! `--format sarif`: SARIF 2.1.0, for code scanning.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{CheckId, Finding, IN_ARCHIVE, Location, Report, json};
use crate::util::digest::Hasher;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(report: &Report) -> String {
    let checks: BTreeSet<CheckId> = report.findings.iter().map(|finding| finding.check).collect();
    let driver = json!({
        "name": env!("CARGO_PKG_NAME"),
        "version": env!("CARGO_PKG_VERSION"),
        "rules": checks.into_iter().map(rule).collect::<Value>(),
    });
    let run = json!({
        "tool": {"driver": driver},
        // GitHub keeps the alerts of earlier runs open if this one failed.
        "invocations": [{"executionSuccessful": !report.is_unfinished}],
        "results": report.findings.iter().map(result).collect::<Value>(),
        "properties": {"sections": report.sections.iter().map(json::section).collect::<Value>()},
    });
    json::to_text(
        &json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}),
    )
}

fn rule(check: CheckId) -> Value {
    let help = json!({"text": check.explanation(), "markdown": check.explanation()});
    json!({"id": check, "shortDescription": {"text": check.summary()}, "help": help})
}

fn result(finding: &Finding) -> Value {
    let mut locations = finding.locations.iter().map(location);
    let mut primary = locations.next().unwrap_or_else(|| json!({}));
    primary["logicalLocations"] = json!([{"fullyQualifiedName": finding.object.to_string(), "kind": "resource"}]);
    let numbered = |(id, mut location): (usize, Value)| {
        location["id"] = id.into();
        location
    };
    // The same fault keeps its fingerprint when lines move.
    let fingerprint = |object: String| {
        let package = finding.package.as_deref().unwrap_or_default();
        let mut hasher = Hasher::default();
        hasher.field(package).field(&object).field(&finding.message);
        hasher.finish().to_string()
    };
    json!({
        "ruleId": finding.check,
        "level": finding.severity,
        "message": message(&finding.full_text()),
        "locations": [primary],
        "relatedLocations": locations.enumerate().map(numbered).collect::<Value>(),
        "partialFingerprints": {"fault/v1": fingerprint(finding.object.to_string()), "fault/v2": fingerprint(finding.object.in_full())},
        "properties": {"package": finding.package, "namespace": finding.object.namespace, "profiles": finding.profiles},
    })
}

/// A file in an archive cannot be opened, so the location is the archive's, and its message names the file.
fn location(location: &Location) -> Value {
    let (file, inner) = location
        .file
        .split_once(IN_ARCHIVE)
        .map_or((location.file.as_str(), None), |(file, inner)| (file, Some(inner)));
    let scheme = if file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(file, ESCAPED));
    let mut result = json!({"physicalLocation": {"artifactLocation": {"uri": uri}}});
    match (inner, location.line) {
        (Some(inner), line) => result["message"] = message(&Location { line, ..Location::file(inner) }.to_string()),
        (None, Some(line)) => result["physicalLocation"]["region"] = json!({"startLine": line}),
        (None, None) => {}
    }
    result
}

/// In a SARIF message, `[text](target)` is a link.
fn message(text: &str) -> Value {
    let text = if text.contains("](") {
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
    } else {
        text.to_owned()
    };
    json!({"text": text})
}
