//! `status-rbac`: a controller that manages a resource and may not write its status.

use super::{has_status_subresource, versions_with_status};
use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::Object;
use crate::k8s::rbac::{CHANGE, Grants, Rbac, Request};
use crate::report::{CheckId, Finding, Severity};

const ID: CheckId = CheckId::StatusRbac;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    if release.crds().next().is_none() {
        return Vec::new();
    }
    let rbac = Rbac::new(release.all(), release.namespace);
    let stays = |object: &&Object| object.pod_template().is_some() && !object.is_hook() && object.kind() != "Job";
    let mut workloads: Vec<_> =
        release.all().filter(stays).map(|workload| (workload.id().to_string(), rbac.of_workload(workload))).collect();
    if !release.all().any(|object| object.pod_template().is_some()) {
        workloads.push(("a workload of another release".to_owned(), rbac.of_anyone()));
    }
    if workloads.iter().any(|(_, grants)| !grants.unknown_roles.is_empty()) {
        return Vec::new();
    }
    workloads.retain(|(_, grants)| !grants.is_empty());
    release.crds().filter_map(|crd| check_crd(release, crd, &workloads)).collect()
}

fn check_crd(release: &Release<'_>, crd: Crd<'_>, workloads: &[(String, Grants<'_>)]) -> Option<Finding> {
    versions_with_status(crd).find(|(_, version)| has_status_subresource(version))?;
    let (group, plural) = (crd.resource_group(), crd.plural());
    let subresource = format!("{plural}/status");
    if workloads.iter().any(|(_, grants)| grants.allows(Request::to(CHANGE, group, &subresource))) {
        return None;
    }
    let granted = |verbs| {
        let request = Request::to(verbs, group, plural);
        workloads.iter().find_map(|(workload, grants)| Some((workload, grants.rule_meant_for(request)?)))
    };
    // One that only watches may be a reader, with the controller in another release.
    let (severity, role, (workload, rule)) = match granted(CHANGE) {
        Some(found) => (Severity::Warning, "managed by", found),
        None => (Severity::Note, "watched by", granted(&["watch"])?),
    };
    let finding = Finding::new(
        severity,
        ID,
        crd.id(),
        format!("no workload may write the status of {} resources", crd.resource_kind()),
    )
    .detail(role, format!("{workload}, through {}", rule.role.id()))
    .detail("needs", format!("update or patch on {subresource}"))
    .edit_or(
        format!("add `{subresource}` to a rule of {} that has `update` or `patch`", rule.role.id()),
        format!("if the controller writes that status, give its account `{subresource}` with a role of your own"),
    )
    .at(release.site(rule.role, &["rules"]))
    .at(release.locate(&crd, &["metadata", "name"]));
    Some(finding)
}
