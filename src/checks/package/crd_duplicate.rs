//! `crd-duplicate`: a CRD that the release installs from more than one place.

use std::collections::BTreeMap;

use crate::checks::Release;
use crate::crd::{Crd, served_spec};
use crate::k8s::Place;
use crate::report::{CheckId, Finding, Severity};

const ID: CheckId = CheckId::CrdDuplicate;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let mut by_name: BTreeMap<&str, Vec<Crd<'_>>> = BTreeMap::new();
    for crd in release.crds().filter(|crd| !crd.name().is_empty()) {
        by_name.entry(crd.name()).or_default().push(crd);
    }
    let duplicate = |copies: &Vec<Crd<'_>>| {
        let [first, _, ..] = copies.as_slice() else { return None };
        let located = |finding: Finding, copy: &Crd<'_>| {
            finding.detail("from", &copy.origin.file).at(release.locate(copy, &["metadata", "name"]))
        };
        Some(copies.iter().fold(judge(release, *first, copies), located))
    };
    by_name.values().filter_map(duplicate).collect()
}

fn judge(release: &Release<'_>, first: Crd<'_>, copies: &[Crd<'_>]) -> Finding {
    const TURN_OFF: &str = "turn off the subchart or value that brings the others";
    let one_too_many = |severity, message: &str| {
        Finding::new(severity, ID, first.id(), message)
            .edit_or(format!("remove all but one copy, or {TURN_OFF}"), TURN_OFF)
    };
    let in_folder = copies.iter().filter(|copy| copy.origin.place == Place::CrdsFolder).count();
    if !release.installer.runs_helm() {
        let program = release.installer.program;
        let message = format!("the chart has this CRD more than once, and {program} applies only the last");
        one_too_many(Severity::Warning, &message)
    } else if in_folder == 0 {
        one_too_many(Severity::Error, &format!("the release has this CRD {} times", copies.len()))
    } else if in_folder < copies.len() {
        Finding::error(ID, first.id(), "this CRD is both in crds/ and in a template, so the install fails").help(
            "turn the template off with the chart's own value; in a package, put that value in `crds.disable` \
             and leave it so",
        )
    } else if copies[1..].iter().all(|copy| served_spec(copy.spec()) == served_spec(first.spec())) {
        let message = "crds/ has several copies of this CRD: they are equal now, but will differ once one is updated";
        one_too_many(Severity::Warning, message)
    } else {
        let message = "crds/ has differing copies of this CRD: Helm 3 installs the first, Helm 4 the last";
        one_too_many(Severity::Error, message)
    }
}
