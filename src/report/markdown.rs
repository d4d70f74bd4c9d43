//! `--format markdown`: for a merge request or a job summary.

use super::finding::RENDERED;
use super::fitting::{ReportPart, fit};
use super::fold::fold;
use super::{Finding, ObjectChange, Report, Section, Severity, Verdict};
use crate::util::text::{count, printable};

const LONGEST_VERDICT_LINE: usize = 500;
const LONGEST_DIFF: usize = 120;
const LONGEST_DIFF_LINE: usize = 300;

pub fn render(report: &Report, verbose: bool) -> String {
    let (findings, upstream_design) = fold(&report.findings, verbose);
    let (details, summary) = report.sections.split_at(report.sections.len().saturating_sub(report.summary_sections));
    let mut blocks = vec![(ReportPart::Summary, format!("**{}**\n", report.tally()))];
    blocks.extend(summary.iter().map(|each| (ReportPart::Summary, section(each))));
    let mut package = None;
    for each in &findings {
        // A package's first finding is its worst, so the heading is the last of it to be left out.
        let mut text = String::new();
        if let Some(name) = each.package.as_ref().filter(|name| package != Some(*name)) {
            text = format!("\n## {}\n", escape(name));
            package = Some(name);
        }
        let part = if each.severity == Severity::Note { ReportPart::Note } else { ReportPart::Fault(each.severity) };
        blocks.push((part, text + &finding(each)));
    }
    blocks.extend(upstream_design.map(|line| (ReportPart::Note, format!("\n{}\n", escape(&line)))));
    blocks.extend(objects(&report.objects));
    blocks.extend(details.iter().map(|each| (ReportPart::Table, section(each))));
    match &report.verdict {
        Some(verdict) => under_verdict(verdict, &blocks),
        None => blocks.into_iter().map(|(_, text)| text).collect(),
    }
}

fn under_verdict(verdict: &Verdict, blocks: &[(ReportPart, String)]) -> String {
    let (rest, left_out) = fit(blocks);
    let item = |line: &String| format!("- {}\n", prose(&shortened(line, LONGEST_VERDICT_LINE)));
    let lines: String = verdict.lines.iter().chain(&left_out).map(item).collect();
    let gap = if lines.is_empty() { "" } else { "\n" };
    format!(
        "**{}**\n\n{lines}{gap}<details>\n<summary>Details</summary>\n\n{rest}\n</details>\n",
        escape(&verdict.headline)
    )
}

fn shortened(text: &str, longest: usize) -> String {
    match text.char_indices().nth(longest) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A list for each package, and then each diff, folded.
fn objects(changes: &[ObjectChange]) -> Vec<(ReportPart, String)> {
    let mut blocks = Vec::new();
    for own in changes.chunk_by(|one, next| one.package == next.package) {
        let of = own[0].package.as_ref().map(|name| format!(" of {}", escape(name))).unwrap_or_default();
        let item = |it: &ObjectChange| format!("- {} {}\n", it.change.name(), code(&it.object.in_full()));
        blocks.push((
            ReportPart::ObjectList,
            format!("\n## Objects{of}\n\n{}", own.iter().map(item).collect::<String>()),
        ));
        blocks.extend(own.iter().filter(|it| !it.diff.is_empty()).map(|it| (ReportPart::Diff, folded_diff(it))));
    }
    blocks
}

fn folded_diff(change: &ObjectChange) -> String {
    let mut lines: Vec<String> = change.diff.lines().map(|line| shortened(line, LONGEST_DIFF_LINE)).collect();
    if lines.len() > LONGEST_DIFF {
        let rest = format!("# {} left out", count(lines.len() - LONGEST_DIFF, "more line"));
        lines.splice(LONGEST_DIFF.., [rest]);
    }
    let text = printable(&lines.join("\n")).into_owned();
    let fence = fence(&text, 3);
    // Markdown's escapes do not work within HTML.
    let title = printable(&change.title()).replace('\n', " ").replace('&', "&amp;").replace('<', "&lt;");
    format!("\n<details>\n<summary><code>{title}</code></summary>\n\n{fence}diff\n{text}\n{fence}\n\n</details>\n")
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
