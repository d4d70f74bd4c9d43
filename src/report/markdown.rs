//! `--format markdown`: for a merge request or a job summary.

use super::finding::RENDERED;
use super::fold::fold;
use super::{Finding, Report, Section, Verdict};
use crate::text::printable;

pub fn render(report: &Report, verbose: bool) -> String {
    let folded = fold(&report.findings, verbose);
    let (mut out, mut package) = (format!("**{}**\n", report.tally()), None);
    let (details, summary) = report.sections.split_at(report.sections.len().saturating_sub(report.summary_sections));
    out.extend(summary.iter().map(section));
    for each in &folded.findings {
        if let Some(name) = each.package.as_ref().filter(|name| package != Some(*name)) {
            out += &format!("\n## {}\n", escape(name));
            package = Some(name);
        }
        out += &finding(each);
    }
    out.extend(folded.upstream_design.map(|line| format!("\n{}\n", escape(&line))));
    out.extend(details.iter().map(section));
    match &report.verdict {
        Some(verdict) => under_verdict(verdict, &out),
        None => out,
    }
}

fn under_verdict(verdict: &Verdict, rest: &str) -> String {
    let lines: String = verdict.lines.iter().map(|line| format!("- {}\n", prose(line))).collect();
    let gap = if lines.is_empty() { "" } else { "\n" };
    format!(
        "**{}**\n\n{lines}{gap}<details>\n<summary>Details</summary>\n\n{rest}\n</details>\n",
        escape(&verdict.headline)
    )
}

fn finding(finding: &Finding) -> String {
    let (severity, check) = (finding.severity.name(), code(finding.check.name()));
    let mut out =
        format!("\n### {severity} {check}: {}\n\n{}\n\n", code(&finding.object.in_full()), prose(&finding.message));
    let (rendered, evidence): (Vec<_>, Vec<_>) = finding.details.iter().partition(|detail| detail.label == RENDERED);
    let mut items: Vec<(&str, String)> = finding.locations.iter().map(|it| ("at", code(&it.to_string()))).collect();
    items.extend(evidence.iter().map(|detail| (detail.label.as_str(), prose(&detail.text))));
    items.extend(finding.shown_profiles().map(|profiles| ("profiles", escape(&profiles))));
    items.extend((!finding.help.is_empty()).then(|| ("help", prose(&finding.help))));
    out.extend(items.iter().map(|(label, text)| format!("- {}: {text}\n", escape(label))));
    out.extend(rendered.iter().map(|detail| format!("\n{}", block(&detail.text))));
    out
}

fn section(section: &Section) -> String {
    let row = |cells: &Vec<String>| {
        format!("| {} |\n", cells.iter().map(|cell| escape(cell)).collect::<Vec<_>>().join(" | "))
    };
    let body = match section {
        Section::List { items, .. } => items.iter().map(|item| format!("- {}\n", prose(item))).collect(),
        Section::Drawing { text, .. } => block(text),
        Section::Table { header, rows, .. } => {
            format!("{}|{}\n{}", row(header), "---|".repeat(header.len()), rows.iter().map(row).collect::<String>())
        }
    };
    format!("\n## {}\n\n{body}", escape(section.title()))
}

/// Keeps what stands between backticks as code, and makes the rest plain text.
fn prose(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    if parts.len().is_multiple_of(2) || text.contains("``") {
        return escape(text);
    }
    parts.iter().enumerate().map(|(index, part)| if index % 2 == 1 { code(part) } else { escape(part) }).collect()
}

/// Text that can start no markup, link or mention, and cannot leave its line or its cell.
fn escape(text: &str) -> String {
    let mut out = String::new();
    for (index, c) in printable(text).char_indices() {
        match c {
            '\n' => out.push(' '),
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            // A forge finds mentions after it has undone escapes, so only a character in between stops one.
            '@' => out += "@&#8203;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '$' => out.extend(['\\', c]),
            '-' | '+' if index == 0 => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}

fn code(text: &str) -> String {
    let (text, fence) = (printable(text).replace('\n', " "), fence(text, 1));
    let space = if text.contains('`') || text.is_empty() { " " } else { "" };
    format!("{fence}{space}{text}{space}{fence}")
}

fn block(text: &str) -> String {
    let fence = fence(text, 3);
    format!("{fence}\n{}\n{fence}\n", printable(text.trim_end()))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, fewest: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    "`".repeat(fewest.max(longest + 1))
}
