//! `crd-no-conditions`: a status that cannot tell a working resource from a failed one.

use super::versions_with_status;
use crate::checks::Release;
use crate::crd::Crd;
use crate::health::{Contract, Signal};
use crate::k8s::Lookup;
use crate::report::{CheckId, Finding};
use crate::util::text;

const ID: CheckId = CheckId::CrdNoConditions;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.crds().filter_map(|crd| check_crd(release, crd)).collect()
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>) -> Option<Finding> {
    let (index, version) = versions_with_status(crd).max_by_key(|(_, version)| version["storage"] == true)?;
    let signal = Contract::of_crd(crd, None).signal;
    let shortfall = signal.shortfall().filter(|_| signal != Signal::TroubleOnly)?;
    let index = index.to_string();
    let path = ["spec", "versions", &index, "schema", "openAPIV3Schema", "properties", "status"];
    let mut finding =
        Finding::note(ID, crd.id(), format!("a failed {} will look healthy: {shortfall}", crd.resource_kind()))
            .cause(format!("failed resources of these kinds will look healthy, since for each {shortfall}"))
            .help("take a release whose controller reports conditions, or check what the resource produces instead")
            .at(release.site(&crd, &path));
    let fields: Vec<&str> = version.at(&path[3..])["properties"].entries().map(|(name, _)| name).collect();
    if !fields.is_empty() {
        finding = finding.detail("status has", text::some_of(fields, 6));
    }
    Some(finding)
}
