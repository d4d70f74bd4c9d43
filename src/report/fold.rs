//! A report as people read it: one cause is one finding. Formats for programs keep a finding for each object.

use std::collections::{BTreeMap, HashMap};

use super::finding::{Detail, RENDERED};
use super::{CheckId, Finding, Severity};
use crate::util::text::{count, some_of};

pub struct Folded {
    pub findings: Vec<Finding>,
    /// The line that stands for the notes about upstream's design.
    pub upstream_design: Option<String>,
}

pub fn fold(findings: &[Finding], verbose: bool) -> Folded {
    let mut hidden: BTreeMap<CheckId, usize> = BTreeMap::new();
    let (mut groups, mut places) = (Vec::<Vec<&Finding>>::new(), HashMap::new());
    for finding in findings {
        if !verbose && is_about_upstreams_design(finding) {
            *hidden.entry(finding.check).or_default() += 1;
            continue;
        }
        let place = FoldKey::of(finding).map_or(groups.len(), |cause| *places.entry(cause).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    let upstream_design = (!hidden.is_empty()).then(|| {
        let checks = some_of(hidden.iter().map(|(check, number)| format!("{number} {check}")), usize::MAX);
        format!("{} about upstream's design, which -v shows: {checks}", count(hidden.values().sum(), "note"))
    });
    let findings = groups.iter().filter_map(|group| group.split_first());
    Folded { findings: findings.map(|(first, rest)| merge(first, rest, verbose)).collect(), upstream_design }
}

/// How a controller reports status or makes its certificate is not a repackager's to change.
fn is_about_upstreams_design(finding: &Finding) -> bool {
    use CheckId::{CertUnverified, ConversionPlaceholder, CrdNoConditions, CrdStatusSubresource, StatusRbac};
    finding.severity == Severity::Note
        && [CertUnverified, ConversionPlaceholder, CrdNoConditions, CrdStatusSubresource, StatusRbac]
            .contains(&finding.check)
}

/// What findings must share to be shown as one.
#[derive(PartialEq, Eq, Hash)]
struct FoldKey<'a> {
    package: Option<&'a str>,
    severity: &'static str,
    check: &'static str,
    message: &'a str,
    evidence: Vec<&'a Detail>,
    help: &'a str,
    profiles: &'a [String],
}

impl<'a> FoldKey<'a> {
    /// None for a change or a live object's state, where each object is news.
    fn of(finding: &'a Finding) -> Option<Self> {
        let (message, evidence) = match &finding.cause {
            Some(cause) => (cause, Vec::new()),
            None => (&finding.message, finding.evidence().collect()),
        };
        finding.check.is_raised_by_verify().then(|| Self {
            package: finding.package.as_deref(),
            severity: finding.severity.name(),
            check: finding.check.name(),
            message,
            evidence,
            help: &finding.help,
            profiles: &finding.profiles,
        })
    }
}

fn merge(first: &Finding, others: &[&Finding], verbose: bool) -> Finding {
    let mut merged = first.clone();
    // The message names what is missing, and one remedy serves all that need it.
    if !verbose && first.severity == Severity::Note && first.check == CheckId::RefMissing {
        merged.details.clear();
    }
    if others.is_empty() {
        return merged;
    }
    merged.message = first.cause.clone().unwrap_or(merged.message);
    if verbose {
        return others.iter().fold(merged, |merged, other| merged.detail("also", in_full(other, first)));
    }
    let name = |other: &&Finding| match &other.object {
        object if object.namespace != first.object.namespace => object.in_full(),
        object if object.kind == first.object.kind => object.name.clone(),
        object => object.to_string(),
    };
    const NAMED: usize = 3;
    let rest = if others.len() > NAMED { ", which -v lists" } else { "" };
    merged.detail("also", some_of(others.iter().map(name), NAMED) + rest)
}

/// The object, its place, and the evidence in which it differs from the first of its group.
fn in_full(finding: &Finding, first: &Finding) -> String {
    let place = finding.locations.first().map(|location| format!("   {location}")).unwrap_or_default();
    let own = finding.details.iter().filter(|detail| detail.label != RENDERED && !first.details.contains(detail));
    own.fold(finding.object.in_full() + &place, |text, detail| format!("{text}\n  {}  {}", detail.label, detail.text))
}
