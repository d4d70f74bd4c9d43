//! A new entry in a changelog, modelled on its latest one.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;

use super::lines::{Text, terminated};
use crate::helm::chart::Bytes;
use crate::util::text::pattern;

/// A release's heading: what stands before the version, the version, its bracket and link, and the rest.
static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(#* *(?:[\w-]+ )?\[?[A-Za-z-]*?)(\d+\.\d+[\w.+-]*)(\]?)(?:\(\w+://[^)]*\))?(.*)$"));

/// The ways in which dates are written, as a pattern and the format that writes one.
const DATES: &[(&str, &str)] = &[
    (r"\d{4}-\d\d?-\d\d?|YYYY-MM-DD", "%Y-%m-%d"),
    (r"\d{4}/\d\d?/\d\d?", "%Y/%m/%d"),
    (r"\d\d?\.\d\d?\.\d{4}", "%d.%m.%Y"),
    (r"\d\d?/\d\d?/\d{4}", "%m/%d/%Y"),
    (r"\d\d?-\d\d?-\d{4}", "%m-%d-%Y"),
    (r"[A-Z][a-z]{3,} \d\d?, \d{4}", "%B %-d, %Y"),
    (r"[A-Z][a-z]{2} \d\d?, \d{4}", "%b %-d, %Y"),
    (r"\d\d? [A-Z][a-z]+ \d{4}", "%-d %B %Y"),
];

/// Keep a Changelog's style, for a file that has no entry yet.
const FIRST_ENTRY: [&str; 6] = ["## [0.0.0] - YYYY-MM-DD", "", "### Changed", "", "- item", ""];

/// None if the file is not text, or already has an entry for `version`.
pub fn add_entry(changelog: &[u8], version: &str, date: Date, items: &[String]) -> Option<Bytes> {
    let text = Text::read(changelog)?;
    let lines: Vec<&str> = text.lines.lines().collect();
    let releases: Vec<usize> = (0..lines.len()).filter(|at| is_release(&lines[*at..])).collect();
    let version = version.trim_start_matches('v');
    if has_entry(changelog, version) {
        return None;
    }
    let Some(&first) = releases.first() else {
        let entry = entry(&FIRST_ENTRY, &[], version, date, items)?;
        let above = terminated(text.lines.trim_end()) + if text.lines.trim().is_empty() { "" } else { "\n" };
        return Some(text.write(&(above + &terminated(entry.trim_end()))));
    };
    let latest = &lines[first..releases.get(1).copied().unwrap_or(lines.len())];
    let mut entry = entry(latest, &lines[first..], version, date, items)?;
    if releases.len() == 1 || latest.last().is_some_and(|line| line.trim().is_empty()) {
        entry.push('\n');
    }
    let at = text.lines.split_inclusive('\n').take(first).map(str::len).sum();
    Some(text.write(&[&text.lines[..at], &entry, &text.lines[at..]].concat()))
}

pub fn has_entry(changelog: &[u8], version: &str) -> bool {
    let Some(text) = Text::read(changelog) else { return false };
    let lines: Vec<&str> = text.lines.lines().collect();
    let mut headings =
        (0..lines.len()).filter(|at| is_release(&lines[*at..])).filter_map(|at| HEADING.captures(lines[at]));
    headings.any(|heading| &heading[2] == version.trim_start_matches('v'))
}

/// Whether the first of `lines` heads a release.
fn is_release(lines: &[&str]) -> bool {
    HEADING.is_match(lines[0]) && (lines[0].starts_with('#') || lines.get(1).is_some_and(|next| is_underline(next)))
}

fn is_underline(line: &str) -> bool {
    line.len() >= 3 && (line.chars().all(|c| c == '-') || line.chars().all(|c| c == '='))
}

fn entry(model: &[&str], history: &[&str], version: &str, date: Date, items: &[String]) -> Option<String> {
    let (heading, mut body) = model.split_first()?;
    let parts = HEADING.captures(heading)?;
    let mut lines = vec![format!("{}{version}{}{}", &parts[1], &parts[3], dated(&parts[4], date))];
    if let Some((underline, rest)) = body.split_first().filter(|(line, _)| is_underline(line)) {
        lines.push(underline[..1].repeat(lines[0].len()));
        body = rest;
    }
    let gap_after = |lines: &[&str]| lines.first().is_none_or(|line| line.trim().is_empty()).then(String::new);
    lines.extend(gap_after(body));
    if let Some(at) = body.iter().position(|line| line.starts_with('#')) {
        let level = body[at].split(' ').next().unwrap_or_default();
        let is_for_updates = |line: &&&str| {
            let title = line.strip_prefix(level).unwrap_or_default().trim().to_lowercase();
            ["change", "update", "upgrade"].iter().any(|word| title.starts_with(word)) && !title.contains(' ')
        };
        lines.push(history.iter().find(is_for_updates).map_or(format!("{level} Changed"), |it| it.trim_end().into()));
        lines.extend(gap_after(&body[at + 1..]));
    }
    let bullet = body.iter().find_map(|line| {
        let content = line.trim_start().strip_prefix(['-', '*', '+'])?.strip_prefix(' ')?;
        line.strip_suffix(content)
    });
    lines.extend(items.iter().map(|item| format!("{}{item}", bullet.unwrap_or("- "))));
    Some(lines.join("\n") + "\n")
}

/// What follows the version in a heading, with the new date and without that release's own title.
fn dated(rest: &str, date: Date) -> String {
    let with_format = |(pattern, format): &(&str, &str)| {
        let found = Regex::new(pattern).ok()?.find(rest)?;
        let closing: String = rest[found.end()..].chars().take_while(|c| ")]*_".contains(*c)).collect();
        Some(format!("{}{}{closing}", &rest[..found.start()], date.strftime(format)))
    };
    DATES.iter().find_map(with_format).unwrap_or_default()
}
