//! Turns changes into findings. A real release makes one change at dozens of paths, and that is one finding.

use std::collections::BTreeMap;

use super::Evidence;
use super::affected::{Hit, TriedResource};
use super::change::{Hits, SchemaChange};
use crate::crd::Crd;
use crate::k8s::trail::{dotted, steps};
use crate::report::{Finding, Location, Severity};
use crate::util::text::{count, some_of};

/// The label of the details that list fields.
const FIELD: &str = "field";
/// The label of the details that name an object which a change hits.
pub const HITS: &str = "hits";
/// The label of the detail which says that it hits none.
pub const SPARES: &str = "spares";
/// The cause of each change that hits none of the objects that its users have written.
pub const UNUSED: &str = "these changes hit no object";
/// A dump of a cluster can hold thousands of objects, and each line takes a search.
const MOST_HITS: usize = 20;

pub fn group(
    crd: Crd,
    changes: Vec<SchemaChange>,
    resources: &[TriedResource],
    evidence: &Evidence<'_>,
) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<&SchemaChange>> = BTreeMap::new();
    for change in &changes {
        groups.entry((change.severity, change.check, &change.what, &change.effect)).or_default().push(change);
    }
    let location = Location { file: crd.origin.file.clone(), line: crd.origin.line };
    let one = |alike: &Vec<&SchemaChange>| {
        let first = alike.first()?;
        let finding = finding(crd, first, alike).at(location.clone());
        if first.severity == Severity::Note || first.hits == Hits::Unknown {
            return Some(finding);
        }
        let hits: Vec<Hit> = resources.iter().flat_map(|it| alike.iter().flat_map(|change| it.hits(change))).collect();
        if !hits.is_empty() || !evidence.are_all_resources {
            return Some(with_hits(finding, first, &hits));
        }
        let finding = finding.detail(SPARES, spared(crd, resources, alike));
        if evidence.knows_all_users && first.hits != Hits::Every {
            return Some(Finding { severity: Severity::Warning, ..finding.cause(UNUSED) });
        }
        Some(finding)
    };
    groups.values().filter_map(one).collect()
}

fn spared(crd: Crd, resources: &[TriedResource], alike: &[&SchemaChange]) -> String {
    let is_tried =
        |it: &&TriedResource| alike.iter().any(|change| change.version.is_none_or(|v| v == it.object.version()));
    let (kind, tried) = (crd.resource_kind(), resources.iter().filter(is_tried).count());
    match resources.len() {
        0 => format!("no object is hit: those given hold no {kind}"),
        given if tried == given => format!("no object is hit, of {} given", count(given, &format!("{kind} object"))),
        given => format!(
            "no object is hit, of {} given; {} written in another version",
            count(given, &format!("{kind} object")),
            given - tried
        ),
    }
}

fn with_hits(mut finding: Finding, change: &SchemaChange, hits: &[Hit]) -> Finding {
    // What needed review now has its answer.
    let is_failed = matches!(change.hits, Hits::Failing(_)) && hits.iter().any(|hit| hit.is_sure);
    if is_failed && finding.severity == Severity::Warning {
        finding.severity = Severity::Error;
        finding.help = "correct these objects before upgrading".to_owned();
    }
    for Hit { object, path, is_sure } in hits.iter().take(MOST_HITS) {
        let location = Location { file: object.origin.file.clone(), line: object.line_near(&steps(path)) };
        let field = if path.is_empty() { String::new() } else { format!(": {}", dotted(path)) };
        let doubt = if *is_sure { "" } else { ", if it fails; only an API server can tell" };
        finding = finding.detail(HITS, format!("{}{field} ({location}){doubt}", object.id().in_full()));
    }
    match hits.len().saturating_sub(MOST_HITS) {
        0 => finding,
        more => finding.detail(HITS, format!("{more} more")),
    }
}

/// The fields that a finding of this module is about.
pub fn fields(finding: &Finding) -> impl Iterator<Item = &str> {
    let listed = finding.details.iter().filter(|detail| detail.label == FIELD);
    listed.map(|detail| detail.text.rsplit_once(" (").map_or(detail.text.as_str(), |(path, _)| path))
}

fn finding(crd: Crd, change: &SchemaChange, alike: &[&SchemaChange]) -> Finding {
    let mut versions_by_path: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for change in alike {
        if let Some(path) = &change.path {
            versions_by_path.entry(path).or_default().extend(change.version);
        }
    }
    let message = match versions_by_path.len() {
        0 => change.what.clone(),
        _ => format!("{}: {}", change.what, some_of(versions_by_path.keys(), 2)),
    };
    let mut finding = Finding::new(change.severity, change.check, crd.id(), message).help(change.help);
    for (path, versions) in &versions_by_path {
        finding = finding.detail(FIELD, format!("{path} ({})", versions.join(", ")));
    }
    let versions: Vec<&str> = alike.iter().filter_map(|change| change.version).collect();
    if versions_by_path.is_empty() && !versions.is_empty() {
        finding = finding.detail("in", versions.join(", "));
    }
    if let Some(effect) = &change.effect {
        finding = finding.detail("effect", effect);
    }
    finding.detail("downgrade", change.downgrade)
}

/// Shortens a finding for people to read: a few of its fields, and of a safe change only what it is.
pub fn abridge(finding: &mut Finding) {
    const SHOWN: usize = 6;
    let fields = finding.details.iter().take_while(|detail| detail.label == FIELD).count();
    if finding.severity == Severity::Note {
        // The message names the first two.
        finding.details.truncate(if fields > 2 { fields } else { 0 });
        finding.help.clear();
    }
    if fields > SHOWN + 1 {
        finding.details.drain(SHOWN + 1..fields);
        finding.details[SHOWN].text = format!("{} more, which -v lists", fields - SHOWN);
    }
}
