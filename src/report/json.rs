//! `--format json`.

use serde_json::{Value, json};

use super::{Finding, Report};

pub fn render(report: &Report) -> String {
    let mut document = serde_json::Map::new();
    document.insert("version".into(), 1.into());
    document.insert("findings".into(), report.findings.iter().map(finding).collect());
    document.extend(report.data.clone());
    format!("{:#}\n", Value::Object(document))
}

fn finding(finding: &Finding) -> Value {
    json!({
        "check": finding.check,
        "severity": finding.severity,
        "object": finding.object,
        "message": finding.message,
        "details": finding.details,
        "help": finding.help,
        "profile": finding.profiles.first(),
        "profiles": finding.profiles,
        "package": finding.package,
        "locations": finding.locations,
    })
}
