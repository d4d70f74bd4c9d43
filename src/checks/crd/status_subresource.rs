//! `crd-status-subresource`: a `status` in the schema, and no `/status` to write it to.

use super::{has_status_subresource, versions_with_status};
use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::Lookup;
use crate::k8s::rbac::{CHANGE, Grants, Rbac, Request};
use crate::report::{CheckId, Finding, Severity};

const ID: CheckId = CheckId::CrdStatusSubresource;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let grants = Rbac::new(release.objects, release.namespace).of_anyone();
    release.crds().filter_map(|crd| check_crd(release, crd, &grants)).collect()
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>, grants: &Grants<'_>) -> Option<Finding> {
    let lacking: Vec<_> = versions_with_status(crd).filter(|(_, version)| !has_status_subresource(version)).collect();
    let (first, _) = lacking.first()?;
    let versions: Vec<&str> = lacking.iter().map(|(_, version)| version["name"].text()).collect();

    let subresource = format!("{}/status", crd.plural());
    let expecting = grants.rules.iter().find(|rule| rule.value["resources"].texts().any(|it| it == subresource));
    let writes_whole_object = grants.allows(Request::to(CHANGE, crd.resource_group(), crd.plural()));
    let (severity, evidence) = match expecting {
        Some(rule) => (Severity::Warning, format!("{} grants {subresource}, which gives NotFound", rule.role.id())),
        None if crd.versions().iter().any(has_status_subresource) => {
            (Severity::Warning, "another version has the subresource".to_owned())
        }
        None if writes_whole_object => (Severity::Note, "the release may write the whole object instead".to_owned()),
        None => (Severity::Warning, format!("a write to {subresource} gives NotFound")),
    };
    let message = format!("{} has a status but no status subresource", crd.resource_kind());
    let finding = Finding::new(severity, ID, crd.id(), message)
        .detail("versions", versions.join(", "))
        .detail("evidence", evidence)
        .cause("these CRDs have a status but no status subresource")
        .help("if the controller writes to /status, take a release whose CRD has it; otherwise allow this finding")
        .at(release.site(&crd, &["spec", "versions", &first.to_string(), "name"]));
    Some(finding)
}
