//! `--format codequality`: GitLab's Code Quality report.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Finding, IN_ARCHIVE, Report, Severity, json};
use crate::util::digest::Hasher;

pub fn render(report: &Report) -> String {
    // GitLab shows one issue for each fingerprint, so findings that are alike are numbered.
    let mut seen: HashMap<String, usize> = HashMap::new();
    let issues = report.findings.iter().map(|finding| {
        let earlier = seen.entry(fingerprint(finding, 0)).and_modify(|number| *number += 1).or_default();
        issue(finding, &fingerprint(finding, *earlier))
    });
    json::to_text(&issues.collect())
}

/// The same fault keeps its fingerprint when lines move, which is how GitLab tells new issues from old.
fn fingerprint(finding: &Finding, earlier: usize) -> String {
    let mut hasher = Hasher::default();
    hasher.field(finding.package.as_deref().unwrap_or_default()).field(finding.check.name());
    hasher.field(finding.object.in_full()).field(&finding.message).field(earlier.to_string());
    hasher.finish().to_string()
}

fn issue(finding: &Finding, fingerprint: &str) -> Value {
    let severity = match finding.severity {
        Severity::Error => "critical",
        Severity::Warning => "major",
        Severity::Note => "info",
    };
    // Both are required, and GitLab cannot open a file in an archive.
    let (path, line) = match finding.locations.first() {
        Some(location) => match location.file.split_once(IN_ARCHIVE) {
            Some((archive, _)) => (archive, None),
            None => (location.file.as_str(), location.line),
        },
        None => (".", None),
    };
    let package = finding.package.as_ref().map(|package| format!("{package}: ")).unwrap_or_default();
    json!({
        "description": format!("{package}{}: {}", finding.object.in_full(), finding.message),
        "check_name": finding.check,
        "fingerprint": fingerprint,
        "severity": severity,
        "location": {"path": path, "lines": {"begin": line.unwrap_or(1)}},
        "content": {"body": finding.full_text()},
    })
}
