//! `leader-rbac`: a workload that elects a leader, and may not write the Lease.

use crate::checks::Release;
use crate::k8s::rbac::{CHANGE, Grants, Rbac, Request};
use crate::k8s::{Lookup, Object, pod};
use crate::report::{CheckId, Finding};

const FLAGS: [&str; 3] = ["leader-elect", "leader-election", "enable-leader-election"];
const GROUP: &str = "coordination.k8s.io";

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let electing: Vec<_> = release.objects.iter().filter_map(|it| Some((it, election_flag(it)?))).collect();
    if electing.is_empty() {
        return Vec::new();
    }
    let rbac = Rbac::new(release.all(), release.namespace);
    let judge = |(workload, flag): (&Object, &str)| {
        let grants = rbac.of_workload(workload);
        // An account with no known right gets its rights from elsewhere.
        if grants.is_empty() || !grants.unknown_roles.is_empty() || has_other_lock(workload, &grants) {
            return None;
        }
        let message = format!("this workload runs with {flag}, and its account may not use a Lease");
        let lacking = lacking_verbs(release, workload, &grants);
        let finding = Finding::warning(CheckId::LeaderRbac, workload.id(), message)
            .detail("account", pod::service_account(workload))
            .detail("lacks", format!("{} on leases.{GROUP}", lacking.join(", ")))
            .detail("effect", "it never becomes the leader, and does no work")
            .at(release.locate(workload, &["metadata", "name"]))
            .help("give the account get, create and update on leases with a Role, or turn leader election off");
        (!lacking.is_empty()).then_some(finding)
    };
    electing.into_iter().filter_map(judge).collect()
}

fn arguments(workload: &Object) -> impl Iterator<Item = &str> {
    workload.containers().flat_map(|container| container["command"].texts().chain(container["args"].texts()))
}

fn election_flag(workload: &Object) -> Option<&str> {
    arguments(workload).find(|argument| {
        let (flag, value) = argument.split_once('=').unwrap_or((argument, "true"));
        flag.starts_with('-') && FLAGS.contains(&flag.trim_start_matches('-')) && value == "true"
    })
}

/// The namespace of the Lease may be set in a way that we cannot read, so a right in any namespace counts.
fn lacking_verbs(release: &Release<'_>, workload: &Object, grants: &Grants<'_>) -> Vec<&'static str> {
    let allows = |verbs| grants.allows(Request::to(verbs, GROUP, "leases"));
    let is_made =
        release.all().any(|it| it.is(GROUP, "Lease") && release.namespace_of(it) == release.namespace_of(workload));
    let verbs = [("get", allows(&["get"])), ("create", is_made || allows(&["create"])), ("update", allows(CHANGE))];
    verbs.into_iter().filter(|(_, is_allowed)| !is_allowed).map(|(verb, _)| verb).collect()
}

/// Older controllers lock with a ConfigMap or an Endpoints.
fn has_other_lock(workload: &Object, grants: &Grants<'_>) -> bool {
    let is_chosen = |argument: &str| argument.contains("resource-lock") && !argument.contains("leases");
    let is_about_election = |name: &str| ["leader", "election", "lock"].iter().any(|word| name.contains(word));
    let mut rules = grants.rules.iter().filter(|rule| {
        ["configmaps", "endpoints"].iter().any(|resource| rule.allows(Request::to(CHANGE, "", resource)))
    });
    arguments(workload).any(is_chosen)
        || rules.any(|it| is_about_election(it.role.name()) || it.value["resourceNames"].texts().any(is_about_election))
}
