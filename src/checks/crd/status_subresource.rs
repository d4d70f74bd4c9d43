//! `crd-status-subresource`: a `status` in the schema, and no `/status` to write it to.

use super::{has_status_subresource, versions_with_status};
use crate::checks::Release;
use crate::crd::Crd;
use crate::kube::Lookup;
use crate::kube::rbac::Rbac;
use crate::report::Finding;

const ID: &str = "crd-status-subresource";

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.crds().filter_map(|crd| check_crd(release, crd)).collect()
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>) -> Option<Finding> {
    let lacking: Vec<_> = versions_with_status(crd).filter(|(_, version)| !has_status_subresource(version)).collect();
    let (first, _) = lacking.first()?;
    let versions: Vec<&str> = lacking.iter().map(|(_, version)| version["name"].text()).collect();
    let message = format!("{} has a status but no status subresource", crd.resource_kind());
    let mut finding = Finding::warning(ID, crd.id(), message)
        .detail("versions", versions.join(", "))
        .help(
            "add `subresources: {status: {}}` if the controller writes to /status, which now gives NotFound; \
             if it writes the whole object, allow this finding",
        )
        .at(release.locate(&crd, &["spec", "versions", &first.to_string()]));
    let subresource = format!("{}/status", crd.plural());
    let rules = Rbac::new(release.objects, release.namespace).of_anyone().rules;
    if let Some(rule) = rules.iter().find(|rule| rule.value["resources"].texts().any(|listed| listed == subresource)) {
        finding = finding.detail("expected by", format!("{}, which grants {subresource}", rule.role.id()));
    }
    Some(finding)
}
