//! `crd-invalid`: a CRD that the API server would refuse, or never serve.

use std::collections::HashMap;

use rayon::prelude::*;

use super::with_violations;
use crate::checks::Release;
use crate::crd::Crd;
use crate::crd::schema::{Violation, validate_crd};
use crate::k8s::Lookup;
use crate::report::{CheckId, Finding};

pub const ID: CheckId = CheckId::CrdInvalid;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let crds: Vec<Crd<'_>> = release.crds().collect();
    let mut findings: Vec<Finding> = crds.par_iter().flat_map_iter(|crd| check_crd(release, *crd)).collect();
    findings.extend(name_conflicts(release));
    findings
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>) -> Vec<Finding> {
    let (refusals, unknown): (Vec<_>, Vec<_>) = validate_crd(crd).into_iter().partition(Violation::is_refusal);
    let refused = refusals.first().map(|first| {
        let help = match crd.is_v1beta1() {
            true => "take a release whose CRDs are apiextensions.k8s.io/v1, or convert this one",
            false => "correct the CRD or, if it is upstream's, take a release that fixes it",
        };
        let finding = Finding::error(ID, crd.id(), format!("the API server will refuse this CRD: {}", abridged(first)));
        with_violations(finding.help(help), release, &crd, &refusals)
    });
    let ignored = unknown.first().map(|first| {
        let finding = Finding::warning(ID, crd.id(), abridged(first))
            .edit("correct or remove the field: Helm 3 drops it, and Helm 4's server-side apply refuses it");
        with_violations(finding, release, &crd, &unknown)
    });
    refused.into_iter().chain(ignored).collect()
}

/// Without the steps that every path into a schema has.
fn abridged(violation: &Violation) -> String {
    violation.to_string().replacen(".schema.openAPIV3Schema.", " schema: ", 1)
}

/// The API server stores a CRD whose names are taken, and then does not serve it.
fn name_conflicts(release: &Release<'_>) -> Vec<Finding> {
    let mut holders: HashMap<(&str, &str), Crd<'_>> = HashMap::new();
    let is_replaced = |crd: &Crd<'_>| release.crds().any(|ours| ours.name() == crd.name());
    for crd in Crd::among(release.existing).filter(|crd| !is_replaced(crd)) {
        holders.extend(claims(crd).map(|claim| (claim, crd)));
    }
    let mut findings = Vec::new();
    for crd in release.crds() {
        let taken = claims(crd).find_map(|claim| {
            let holder = *holders.entry(claim).or_insert(crd);
            (holder.name() != crd.name()).then_some((claim.1, holder))
        });
        findings.extend(taken.map(|(name, holder)| {
            Finding::error(ID, crd.id(), format!("this CRD will not be served, because the name `{name}` is taken"))
                .detail("taken by", holder.id().to_string())
                .edit("give each CRD of a group its own kind, plural, singular and short names")
                .at(release.site(&crd, &["spec", "names"]))
                .at(release.locate(&holder, &["spec", "names"]))
        }));
    }
    findings
}

/// Its group, with each name that it wants there.
fn claims(crd: Crd<'_>) -> impl Iterator<Item = (&str, &str)> {
    let names = &crd.object().spec()["names"];
    let single = ["kind", "listKind", "plural", "singular"].into_iter().filter_map(|field| names[field].as_str());
    single
        .chain(names["shortNames"].texts())
        .filter(|name| !name.is_empty())
        .map(move |name| (crd.resource_group(), name))
}
