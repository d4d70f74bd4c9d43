//! Turns changes into findings. A real release makes one change at dozens of paths, and that is one finding.

use std::collections::BTreeMap;

use super::change::Change;
use crate::crd::Crd;
use crate::report::{Finding, Location, Severity};
use crate::text::some_of;

/// The label of the details that list fields.
const FIELD: &str = "field";

pub fn group(crd: Crd, changes: Vec<Change>) -> Vec<Finding> {
    let mut groups: BTreeMap<_, Vec<&Change>> = BTreeMap::new();
    for change in &changes {
        groups.entry((change.severity, change.check, &change.what, &change.effect)).or_default().push(change);
    }
    let location = Location { file: crd.origin.file.clone(), line: crd.origin.line };
    groups.values().filter_map(|alike| Some(finding(crd, alike.first()?, alike).at(location.clone()))).collect()
}

fn finding(crd: Crd, change: &Change, alike: &[&Change]) -> Finding {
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
