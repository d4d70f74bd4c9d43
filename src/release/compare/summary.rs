//! A comparison as people read it: one change is one finding, however many objects share it.

use std::collections::BTreeMap;

use super::deletes::SUCCESSOR;
use super::immutable::CHANGE;
use super::upgrade::RUN;
use crate::context::Context;
use crate::crd::diff::{HITS, SPARES};
use crate::report::{Area, CheckId, Finding, Format, Report, Severity, Verdict};
use crate::text::{count, some_of};

/// Details that differ from one object to the next, though the change is the same.
const OWN: [&str; 5] = [HITS, SPARES, RUN, CHANGE, SUCCESSOR];
const VERDICT_ITEMS: usize = 5;

/// The findings that make the same change to different objects, in their first order.
fn groups(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let (mut groups, mut places) = (Vec::<Vec<&Finding>>::new(), BTreeMap::new());
    for finding in findings {
        let shared: Vec<_> = finding.details.iter().filter(|detail| !OWN.contains(&detail.label.as_str())).collect();
        let Finding { package, severity, check, message, help, profiles, .. } = finding;
        let is_change = check.area() == Area::Changes || *check == CheckId::ApiRemoved;
        let key = (package, severity, check, message, shared, help, profiles);
        let place = if is_change { *places.entry(key).or_insert(groups.len()) } else { groups.len() };
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

pub fn count_changes(report: &Report, severity: Severity) -> usize {
    groups(&report.findings).iter().filter(|group| group[0].severity == severity).count()
}

/// "2 breaking changes, 1 to review, 30 safe".
pub fn tally(report: &Report) -> String {
    let [breaking, review, safe] =
        [Severity::Error, Severity::Warning, Severity::Note].map(|it| count_changes(report, it));
    format!("{}, {review} to review, {safe} safe", count(breaking, "breaking change"))
}

/// Names the first breaking changes, or else those to review.
pub fn verdict(report: &Report) -> Verdict {
    let worst = report.findings.iter().map(|finding| finding.severity).min().filter(|it| *it != Severity::Note);
    let mut groups = groups(&report.findings);
    groups.retain(|group| Some(group[0].severity) == worst);
    let is_spared = |group: &[&Finding]| group.iter().all(|it| it.details.iter().any(|detail| detail.label == SPARES));
    let is_hit = |group: &[&Finding]| group.iter().any(|it| it.details.iter().any(|detail| detail.label == HITS));
    groups.sort_by_key(|group| (is_spared(group), !group[0].check.name().starts_with("upgrade-"), !is_hit(group)));
    let line = |group: &Vec<&Finding>| {
        let objects = some_of(group.iter().map(|finding| format!("`{}`", finding.object)), 1);
        let reach = match (is_hit(group), is_spared(group)) {
            (true, _) => " (hits your objects)",
            (_, true) => " (hits none of your objects)",
            _ => "",
        };
        let package = group[0].package.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        format!("{package}{objects}: {}{reach}", group[0].message)
    };
    let mut lines: Vec<String> = groups.iter().take(VERDICT_ITEMS).map(line).collect();
    lines.extend((groups.len() > VERDICT_ITEMS).then(|| format!("{} more, below", groups.len() - VERDICT_ITEMS)));
    let headline = match worst {
        Some(Severity::Error) => "Not safe to upgrade as it is",
        Some(_) => "Review before upgrading",
        None => "Nothing found that stands in the way of the upgrade",
    };
    Verdict { headline: headline.to_owned(), lines }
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
    if finding.check.area() == Area::Changes && !verbose {
        crate::crd::diff::abridge(&mut finding);
    }
    let others = &group[1..];
    if others.is_empty() {
        return finding;
    }
    let name = |other: &&Finding| match &other.object {
        object if object.namespace != finding.object.namespace => object.in_full(),
        object if object.kind == finding.object.kind => object.name.clone(),
        object => object.to_string(),
    };
    let also = some_of(others.iter().map(name), if verbose { usize::MAX } else { 6 });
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
