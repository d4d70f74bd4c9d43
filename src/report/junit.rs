//! `--format junit`: a test suite a package, and a test case a finding. A case fails if its finding fails the run.

use std::collections::BTreeMap;

use super::{Finding, Report, Severity, text};
use crate::util::text::printable;

const TOOL: &str = env!("CARGO_PKG_NAME");

pub fn render(report: &Report, strict: bool) -> String {
    let fails =
        |finding: &Finding| finding.severity == Severity::Error || (strict && finding.severity == Severity::Warning);
    let mut suites: BTreeMap<&str, Vec<&Finding>> = BTreeMap::new();
    for finding in &report.findings {
        suites.entry(finding.package.as_deref().unwrap_or(TOOL)).or_default().push(finding);
    }
    // Many CI systems take a report with no test case for a broken one.
    if suites.is_empty() {
        suites.insert(TOOL, Vec::new());
    }
    let counts = |findings: &[&Finding]| {
        let failures = findings.iter().filter(|finding| fails(finding)).count();
        format!(r#"tests="{}" failures="{failures}" errors="0""#, findings.len().max(1))
    };
    let mut sections: String = report.sections.iter().map(|it| format!("{}\n{}", it.title(), text::body(it))).collect();
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    out += &format!("<testsuites name=\"{TOOL}\" {}>\n", counts(&report.findings.iter().collect::<Vec<_>>()));
    for (name, findings) in &suites {
        out += &format!("  <testsuite name=\"{}\" {}>\n", escape(name), counts(findings));
        out.extend(findings.iter().map(|finding| case(finding, fails(finding))));
        if findings.is_empty() {
            out += &format!("    <testcase classname=\"{TOOL}\" name=\"no findings\"/>\n");
        }
        if !sections.is_empty() {
            out += &format!("    <system-out>{}</system-out>\n", escape(&std::mem::take(&mut sections)));
        }
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

fn case(finding: &Finding, fails: bool) -> String {
    let (severity, message) = (finding.severity.name(), escape(&finding.message));
    let places: String = finding.locations.iter().map(|location| format!("\nat: {location}")).collect();
    let text = escape(&(finding.full_text() + &places));
    // What does not fail the run has not passed either.
    let outcome = match fails {
        true => format!(r#"<failure type="{severity}" message="{message}">{text}</failure>"#),
        false => format!(r#"<skipped message="{severity}: {message}">{text}</skipped>"#),
    };
    let file = finding.locations.first().map(|it| format!(r#" file="{}""#, escape(&it.file))).unwrap_or_default();
    let (check, object) = (finding.check, escape(&finding.object.in_full()));
    format!(
        "    <testcase classname=\"{check}\" name=\"{object}: {message}\"{file}>\n      {outcome}\n    </testcase>\n"
    )
}

fn escape(text: &str) -> String {
    let text = printable(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}
