//! A report as people read it: one cause is one finding. Formats for programs keep a finding for each object.

use std::collections::BTreeMap;

use super::finding::Detail;
use super::{CheckId, Finding, Severity};
use crate::k8s::ObjectRef;
use crate::util::text::{count, some_of};

/// Gives the findings to show, and the line that stands for the notes about upstream's design.
pub fn fold(findings: &[Finding], verbose: bool) -> (Vec<Finding>, Option<String>) {
    let (hidden, shown): (Vec<_>, Vec<_>) = findings.iter().partition(|it| !verbose && is_about_upstreams_design(it));
    let upstream_design = (!hidden.is_empty()).then(|| {
        let mut checks = grouped(hidden.iter().copied(), |finding| Some(finding.check));
        checks.sort_by_key(|group| group[0].check);
        let checks = some_of(checks.iter().map(|group| format!("{} {}", group.len(), group[0].check)), usize::MAX);
        format!("{} about upstream's design, which -v shows: {checks}", count(hidden.len(), "note"))
    });
    let groups = grouped(shown, FoldKey::of);
    (groups.iter().map(|group| merge(group[0], &group[1..], verbose)).collect(), upstream_design)
}

/// The findings that share a key, in their first order. One that has no key stands alone.
pub fn grouped<'a, K: Ord>(
    findings: impl IntoIterator<Item = &'a Finding>,
    key: impl Fn(&'a Finding) -> Option<K>,
) -> Vec<Vec<&'a Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    let mut places = BTreeMap::new();
    for finding in findings {
        let place = key(finding).map_or(groups.len(), |key| *places.entry(key).or_insert(groups.len()));
        match groups.get_mut(place) {
            Some(group) => group.push(finding),
            None => groups.push(vec![finding]),
        }
    }
    groups
}

/// Leaves out the namespace and the kind, where `first` has said them.
pub fn name_after(first: &ObjectRef, object: &ObjectRef) -> String {
    match object {
        _ if object.namespace != first.namespace => object.in_full(),
        _ if object.kind == first.kind => object.name.clone(),
        _ => object.to_string(),
    }
}

/// How a controller reports status or makes its certificate is not a repackager's to change.
fn is_about_upstreams_design(finding: &Finding) -> bool {
    use CheckId::{CertUnverified, ConversionPlaceholder, CrdNoConditions, CrdStatusSubresource, StatusRbac};
    finding.severity == Severity::Note
        && [CertUnverified, ConversionPlaceholder, CrdNoConditions, CrdStatusSubresource, StatusRbac]
            .contains(&finding.check)
}

/// What findings must share to be shown as one.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FoldKey<'a> {
    package: Option<&'a str>,
    severity: Severity,
    check: CheckId,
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
            severity: finding.severity,
            check: finding.check,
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
    let names = others.iter().map(|other| name_after(&first.object, &other.object));
    const NAMED: usize = 3;
    let rest = if others.len() > NAMED { ", which -v lists" } else { "" };
    merged.detail("also", some_of(names, NAMED) + rest)
}

/// The object, its place, and the evidence in which it differs from the first of its group.
fn in_full(finding: &Finding, first: &Finding) -> String {
    let place = finding.locations.first().map(|location| format!("   {location}")).unwrap_or_default();
    let own = finding.evidence().filter(|detail| !first.details.contains(detail));
    own.fold(finding.object.in_full() + &place, |text, detail| format!("{text}\n  {}  {}", detail.label, detail.text))
}
