//! `--format text`: findings as a compiler prints them.

use std::cmp::Reverse;

use anstyle::{AnsiColor, Style};

use super::finding::RENDERED;
use super::fold::fold;
use super::{Finding, Location, ObjectChange, Report, Section, Severity};
use crate::util::text::printable;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const HELP: Style = AnsiColor::Cyan.on_default().bold();

/// A terminal shows the end, so the errors stand there, followed only by tables that sum up.
pub fn render(report: &Report, verbose: bool) -> String {
    let (mut findings, upstream_design) = fold(&report.findings, verbose);
    findings.sort_by_key(|finding| Reverse(finding.severity));
    let has_errors = report.count(Severity::Error) > 0;
    let (before, after): (Vec<_>, Vec<_>) =
        report.sections.iter().partition(|section| has_errors && !matches!(section, Section::Table { .. }));
    let section = |each: &Section| format!("{}\n{}\n", paint(BOLD, &one_line(each.title())), body(each));

    let mut out = objects(&report.objects, verbose);
    let mut package = None;
    out.extend(before.into_iter().map(section));
    out.extend(upstream_design.map(|line| format!("{}\n\n", paint(style(Severity::Note), &line))));
    for each in &findings {
        if package != each.package.as_ref() {
            package = each.package.as_ref();
            let title = package.map_or("Outside the packages".to_owned(), |name| format!("Package {}", one_line(name)));
            out += &format!("{}\n\n", paint(BOLD.underline(), &title));
        }
        out += &finding(each);
    }
    out.extend(after.into_iter().map(section));
    if report.is_listing && report.findings.is_empty() {
        return out.strip_suffix("\n\n").map_or(out.clone(), |last| format!("{last}\n"));
    }
    let worst = report.findings.iter().map(|finding| finding.severity).min().filter(|it| *it != Severity::Note);
    out + &paint(worst.map_or(AnsiColor::Green.on_default().bold(), style), &report.tally()) + "\n"
}

fn objects(changes: &[ObjectChange], verbose: bool) -> String {
    if changes.is_empty() {
        return String::new();
    }
    let mut out = paint(BOLD, if verbose { "Objects" } else { "Objects (-v shows how they change)" }) + "\n";
    for change in changes {
        out += &format!("  {:7}  {}\n", change.change.name(), one_line(&change.title()));
        if verbose {
            out.extend(change.diff.lines().map(|line| format!("      {}\n", paint(style_in_diff(line), line))));
        }
    }
    out + "\n"
}

pub fn style_in_diff(line: &str) -> Style {
    match line.chars().next() {
        Some('+') => AnsiColor::Green.on_default(),
        Some('-') => AnsiColor::Red.on_default(),
        Some('@') => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    }
}

fn style(severity: Severity) -> Style {
    let color = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Cyan,
    };
    color.on_default().bold()
}

fn finding(finding: &Finding) -> String {
    let label = paint(style(finding.severity), &format!("{}[{}]", finding.severity.name(), finding.check));
    let mut out = format!(
        "{label}{}\n  {}",
        paint(BOLD, &format!(": {}", hang(&finding.message, 4))),
        one_line(&finding.object.in_full())
    );
    out.extend(
        finding.locations.first().map(|location| format!("   {}", paint(DIM, &one_line(&location.to_string())))),
    );
    out.push('\n');

    let (rendered, evidence): (Vec<_>, Vec<_>) = finding.details.iter().partition(|detail| detail.label == RENDERED);
    let lines = rendered.iter().flat_map(|detail| detail.text.lines());
    out.extend(lines.map(|line| format!("    {} {}\n", paint(DIM, "|"), printable(line))));

    let mut rows: Vec<(&str, String)> = evidence.iter().map(|it| (it.label.as_str(), it.text.clone())).collect();
    rows.extend(further_places(&finding.locations).map(|places| ("see", places)));
    rows.extend(finding.shown_profiles().map(|profiles| ("profiles", profiles)));
    let width = rows.iter().map(|(label, _)| label.chars().count()).max().unwrap_or_default();
    out.extend(
        rows.iter().map(|(label, text)| {
            format!("    {}  {}\n", paint(DIM, &format!("{label:width$}")), hang(text, width + 6))
        }),
    );
    if !finding.help.is_empty() {
        out += &format!("  {} {}\n", paint(HELP, "help:"), hang(&finding.help, 8));
    }
    out + "\n"
}

/// The locations after the first, with the lines of one file together: `values.yaml:12, 40`.
fn further_places(locations: &[Location]) -> impl Iterator<Item = String> {
    let is_in_same_file = |one: &Location, next: &Location| one.file == next.file && one.line.and(next.line).is_some();
    locations.get(1..).unwrap_or_default().chunk_by(is_in_same_file).map(|places| {
        let lines = places[1..].iter().filter_map(|place| place.line);
        lines.fold(places[0].to_string(), |text, line| format!("{text}, {line}"))
    })
}

/// A section's lines, indented and with no colour.
pub(super) fn body(section: &Section) -> String {
    let lines: Vec<String> = match section {
        Section::List { items, .. } => items.iter().map(|item| hang(item, 4)).collect(),
        Section::Drawing { text, .. } => text.lines().map(one_line).collect(),
        Section::Table { header, rows, .. } => table(header, rows),
    };
    lines.iter().map(|line| format!("  {line}").trim_end().to_owned() + "\n").collect()
}

fn table(header: &[String], rows: &[Vec<String>]) -> Vec<String> {
    let rows = [header].into_iter().chain(rows.iter().map(Vec::as_slice)).filter(|row| !row.is_empty());
    let rows: Vec<Vec<String>> = rows.map(|row| row.iter().map(|cell| one_line(cell)).collect()).collect();
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).collect();
    let line = |row: &Vec<String>| row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
    rows.iter().map(line).collect()
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Indents every line after the first, so that text from a chart cannot pass for a finding of ours.
fn hang(text: &str, indent: usize) -> String {
    printable(text.trim_end()).replace('\n', &format!("\n{}", " ".repeat(indent)))
}

fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}
