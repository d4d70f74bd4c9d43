//! A comparison as people read it: one change is one finding, however many objects share it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::deletes::SUCCESSOR;
use super::immutable::CHANGE;
use super::upgrade::RUN;
use super::weakens::HOW;
use crate::crd::diff::{HITS, SPARES, UNUSED};
use crate::k8s::Lookup;
use crate::report::{Area, CheckId, Difference, Finding, Format, Report, Severity, Verdict, grouped, name_after};
use crate::util::context::Context;
use crate::util::text::{count, pattern, some_of};

/// Details that differ from one object to the next, though the change is the same.
const OWN: [&str; 6] = [HITS, SPARES, RUN, CHANGE, SUCCESSOR, HOW];
const VERDICT_ITEMS: usize = 5;

static DIGEST: LazyLock<Regex> = LazyLock::new(|| pattern("(sha256:[0-9a-f]{7})[0-9a-f]+"));

/// Whether it is a change to a CRD that hits none of a repository's objects. All those of one CRD are shown as one.
fn is_unused(finding: &Finding) -> bool {
    finding.cause.as_deref() == Some(UNUSED)
}

/// The findings that make the same change to different objects, in their first order.
fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    grouped(findings, |finding| {
        let shared: Vec<_> = finding.details.iter().filter(|detail| !OWN.contains(&detail.label.as_str())).collect();
        let Finding { package, severity, check, message, help, profiles, .. } = finding;
        let is_change = check.area() == Area::Changes || *check == CheckId::ApiRemoved;
        let key = match is_unused(finding) {
            true => (package, Some(&finding.object), None),
            false => (package, None, Some((severity, check, message, shared, help, profiles))),
        };
        is_change.then_some(key)
    })
}

pub fn count_changes(report: &Report, severity: Severity) -> usize {
    groups(&report.findings).iter().filter(|group| group[0].severity == severity).count()
}

/// "2 breaking changes, 1 to review, 30 notes".
pub fn tally(report: &Report) -> String {
    let [breaking, review, notes] =
        [Severity::Error, Severity::Warning, Severity::Note].map(|it| count_changes(report, it));
    let is_unread = |it: &&Finding| it.check == CheckId::PackageUnverified && it.severity == Severity::Error;
    let unread = report.findings.iter().filter(is_unread).count();
    let breaking = count(breaking - unread, "breaking change");
    let unread = if unread == 0 { String::new() } else { format!(", {unread} not verified") };
    format!("{breaking}{unread}, {review} to review, {}", count(notes, "note"))
}

/// What moves, and what a person must do about the first breaking changes, or else about those to review.
pub fn verdict(report: &Report) -> Verdict {
    let worst = report.findings.iter().map(|finding| finding.severity).min().filter(|it| *it != Severity::Note);
    let mut groups = groups(&report.findings);
    groups.retain(|group| Some(group[0].severity) == worst);
    groups.sort_by_key(|group| {
        let is_gap = group[0].check == CheckId::PackageUnverified;
        let is_about_upgrade = group[0].check.name().starts_with("upgrade-");
        (is_gap, is_spared(group), !is_about_upgrade, first_detail(group, HITS).is_none())
    });
    let groups = across_packages(groups);
    let mut lines = what_moves(report);
    lines.extend(groups.iter().take(VERDICT_ITEMS).map(|group| verdict_line(group)));
    if groups.len() > VERDICT_ITEMS {
        lines.push(format!("{} more, below", groups.len() - VERDICT_ITEMS));
    }
    let is_unread = groups.iter().all(|group| group[0].check == CheckId::PackageUnverified);
    let headline = match worst {
        Some(Severity::Error) if is_unread => "A change could not be checked",
        Some(Severity::Error) => "Not safe to upgrade as it is",
        Some(_) => "Review before upgrading",
        None => "Nothing known to break",
    };
    Verdict { headline: headline.to_owned(), lines }
}

/// A chart that many packages share breaks them all alike, and that is one thing to do.
fn across_packages(groups: Vec<Vec<&Finding>>) -> Vec<Vec<&Finding>> {
    let mut merged: Vec<Vec<&Finding>> = Vec::new();
    for group in groups {
        let first = group[0];
        let is_alike = |it: &Finding| {
            it.package != first.package
                && (it.check, &it.message, &it.help) == (first.check, &first.message, &first.help)
        };
        match merged.iter_mut().take(VERDICT_ITEMS).find(|known| !is_unused(first) && is_alike(known[0])) {
            Some(known) => known.extend(group),
            None => merged.push(group),
        }
    }
    merged
}

fn first_detail<'a>(group: &[&'a Finding], label: &str) -> Option<&'a str> {
    group.iter().flat_map(|finding| &finding.details).find(|detail| detail.label == label).map(|it| it.text.as_str())
}

fn is_spared(group: &[&Finding]) -> bool {
    group.iter().all(|finding| finding.details.iter().any(|detail| detail.label == SPARES))
}

fn verdict_line(group: &[&Finding]) -> String {
    let first = group[0];
    let packages: BTreeSet<&str> = group.iter().filter_map(|finding| finding.package.as_deref()).collect();
    let package = if packages.is_empty() { String::new() } else { format!("{}: ", some_of(packages, 3)) };
    if is_unused(first) {
        return format!("{package}`{}`: {}", first.object, unused_changes(group));
    }
    let objects = some_of(group.iter().map(|finding| format!("`{}`", finding.object)), 1);
    let reach = match (first_detail(group, HITS), first_detail(group, HOW)) {
        (Some(hit), _) => format!(" (hits `{}`)", hit.split([':', '(']).next().unwrap_or(hit).trim_end()),
        (_, Some(how)) => format!(" ({})", how.split_once(": ").map_or(how, |(_, ways)| ways)),
        _ if is_spared(group) => " (hits none of your objects)".to_owned(),
        _ => String::new(),
    };
    let help = if first.help.is_empty() { String::new() } else { format!(". To do: {}", first.help) };
    format!("{package}{objects}: {}{reach}{help}", first.message)
}

fn unused_changes(group: &[&Finding]) -> String {
    format!("{} that could break objects, and none in this repository is hit", count(group.len(), "change"))
}

/// At most three lines: the charts' versions, the images' tags, and the objects.
fn what_moves(report: &Report) -> Vec<String> {
    let list = |key: &str| report.data.get(key).map_or(&[][..], Lookup::items);
    let moved = |name: &serde_json::Value, row: &serde_json::Value| {
        let [old, new] = ["old", "new"].map(|side| row[side].as_str().unwrap_or("none"));
        (old != new).then(|| format!("`{}` {old} → {new}", name.text()))
    };
    let charts = list("packages").iter().chain(report.data.get("chart")).filter_map(|row| moved(&row["name"], row));
    let of_packages = list("packages").iter().flat_map(|row| row["images"].items());
    let mut images: Vec<String> =
        list("images").iter().chain(of_packages).filter_map(|row| moved(&row["image"], row)).collect();
    // A digest would fill the line.
    images.iter_mut().for_each(|image| *image = DIGEST.replace_all(image, "$1").into_owned());
    images.sort();
    images.dedup();

    let mut counts = Vec::new();
    for difference in [Difference::Added, Difference::Changed, Difference::Removed] {
        let objects: Vec<_> = report.objects.iter().filter(|it| it.change == difference).collect();
        let mut text = format!("{} {}", objects.len(), difference.name());
        if difference == Difference::Removed {
            text += &format!(": {}", some_of(objects.iter().map(|it| format!("`{}`", it.object)), 3));
        }
        if !objects.is_empty() {
            counts.push(text);
        }
    }
    let lines = [("Charts", some_of(charts, 4)), ("Images", some_of(images, 2)), ("Objects", counts.join(", "))];
    lines.into_iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("{label}: {text}")).collect()
}

/// Programs get a finding for each object, with every detail. People get the details with `-v`.
pub fn abridge(context: &Context, report: &mut Report) {
    if !matches!(context.format, Format::Text | Format::Markdown) {
        return;
    }
    report.findings.sort();
    report.findings = groups(&report.findings).iter().map(|group| merged(group, context.verbose())).collect();
}

fn merged(group: &[&Finding], verbose: bool) -> Finding {
    let mut finding = group[0].clone();
    if is_unused(&finding) {
        finding.message = unused_changes(group);
        finding.details.clear();
        finding.help = "check any objects of this kind that the repository does not hold".to_owned();
        let changes = group.iter().map(|change| format!("{} ({})", change.message, change.check));
        return finding.detail(CHANGE, some_of(changes, if verbose { usize::MAX } else { 3 }));
    }
    if finding.check.area() == Area::Changes && !verbose {
        crate::crd::diff::abridge(&mut finding);
    }
    let others = &group[1..];
    if others.is_empty() {
        return finding;
    }
    let names = others.iter().map(|other| name_after(&finding.object, &other.object));
    let also = some_of(names, if verbose { usize::MAX } else { 6 });
    for label in OWN {
        let own = others.iter().flat_map(|other| &other.details).filter(|detail| detail.label == label);
        for detail in own {
            if !finding.details.contains(detail) {
                let last = finding.details.iter().rposition(|known| known.label == label);
                finding.details.insert(last.map_or(finding.details.len(), |last| last + 1), detail.clone());
            }
        }
    }
    if finding.details.iter().any(|detail| detail.label == HITS) {
        finding.details.retain(|detail| detail.label != SPARES);
    }
    finding.detail("also", also)
}
