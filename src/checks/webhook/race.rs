//! `webhook-race`: the release creates an object that needs a webhook whose pods it has only just asked for.

use serde_json::Value;

use crate::checks::chain::{CallerKind, Chain};
use crate::checks::install_order::InstallPhase;
use crate::crd::Crd;
use crate::k8s::{Lookup, Object, Place};
use crate::report::{CheckId, Finding, Severity};

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    judge(chain).into_iter().collect()
}

fn judge<'a>(chain: &Chain<'a>) -> Option<Finding> {
    let (cluster, caller, servers) = (chain.cluster, &chain.caller, chain.servers());
    let is_new = |object: &Object| cluster.is_ours(object) && cluster.live(object).is_none();
    let starts_with_the_rest = |object: &Object| is_new(object) && InstallPhase::of(object) == InstallPhase::Manifest;
    if servers.is_empty()
        || InstallPhase::of(caller.object) > InstallPhase::Manifest
        || !servers.iter().all(|it| starts_with_the_rest(it.workload.object))
    {
        return None;
    }
    let mut early: Vec<(&Object, Severity)> = match caller.role {
        CallerKind::Admission => caller.webhooks.iter().flat_map(|(_, webhook)| admitted(chain, webhook)).collect(),
        CallerKind::Conversion => converted(chain, Crd::new(caller.object)?),
        CallerKind::Aggregation => return None,
    };
    early.retain(|(object, _)| starts_with_the_rest(object) && object.origin.place != Place::CrdsFolder);
    early.sort_by_key(|(object, severity)| (*severity, std::ptr::from_ref(*object)));
    early.dedup_by_key(|(object, _)| std::ptr::from_ref(*object));
    let ((first, severity), others) = early.split_first()?;
    // A deadlock says more.
    if !super::deadlock::check(chain).is_empty() {
        return None;
    }
    // Helm 4 creates webhook configurations before all custom kinds, and Helm 3 sorts them among those by name.
    let spares_helm_3 = caller.role == CallerKind::Admission
        && InstallPhase::of(caller.object) == InstallPhase::Manifest
        && early.iter().all(|(object, _)| object.kind() < caller.object.kind());
    let effect = match severity {
        Severity::Note => {
            "the first install fails calling the webhook, unless its matchConditions leave the object out"
        }
        _ if spares_helm_3 => "the first install fails calling the webhook on Helm 4; Helm 3 creates the object first",
        _ => "the first install fails calling the webhook",
    };
    let message = "this object is created before the webhook that it needs can be ready";
    let finding = Finding::new(*severity, CheckId::WebhookRace, first.id(), message)
        .at(cluster.release.locate(first, &["kind"]))
        .at(caller.locate(cluster, &[]).location)
        .detail("needs", format!("{}, served by {}", caller.object.id(), servers.first()?.workload.id()))
        .detail("effect", effect)
        .also(others.iter().map(|(object, _)| object.id()), 3);
    Some(finding.help("leave the object out of the first install, or install it from a later release"))
}

/// Helm creates Kubernetes' own kinds before a webhook of the manifest, so only a hook comes before those.
fn admitted<'a>(chain: &Chain<'a>, webhook: &Value) -> Vec<(&'a Object, Severity)> {
    let cluster = chain.cluster;
    let named = webhook["rules"].items().iter().flat_map(|rule| rule["resources"].texts());
    let plurals: Vec<&str> = named.filter_map(|resource| resource.split('/').next()).collect();
    let candidates: Vec<&Object> = if InstallPhase::of(chain.caller.object) < InstallPhase::Manifest {
        cluster.ours().filter(|object| object.group() != "admissionregistration.k8s.io").collect()
    } else if plurals.contains(&"*") {
        cluster.resources.groups().flatten().copied().collect()
    } else {
        plurals.into_iter().flat_map(|plural| cluster.resources.get(plural)).copied().collect()
    };
    let severity = if webhook["matchConditions"].items().is_empty() { Severity::Warning } else { Severity::Note };
    let intercepted =
        candidates.into_iter().filter(|object| cluster.waits_for(webhook, &cluster.request_to_create(object)));
    intercepted.map(|object| (object, severity)).collect()
}

fn converted<'a>(chain: &Chain<'a>, crd: Crd<'a>) -> Vec<(&'a Object, Severity)> {
    let resources = chain.cluster.resources.get(crd.plural()).iter().filter(|object| crd.defines(object));
    resources
        .filter(|object| Some(object.version()) != crd.storage_version())
        .map(|it| (*it, Severity::Warning))
        .collect()
}
