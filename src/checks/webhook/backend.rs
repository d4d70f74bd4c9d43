//! `webhook-no-backend`: no pod will stand behind the Service.

use serde_json::Value;

use crate::checks::Visibility;
use crate::checks::chain::{Chain, ServiceRoute};
use crate::k8s::Lookup;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Severity};
use crate::yaml;

const CHECK: CheckId = CheckId::WebhookNoBackend;

/// What stands behind a Service that selects no pods.
pub fn needs(object: &Object) -> Option<Visibility> {
    matches!(object.kind(), "Endpoints" | "EndpointSlice").then_some(Visibility::Namespace)
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    // The pods of a Service that is there already are not the release's to show.
    let is_ours = |route: &&ServiceRoute<'_>| chain.cluster.is_ours(route.service) && route.external_name().is_none();
    let Some(route) = chain.route.as_ref().filter(is_ours) else { return Vec::new() };
    let finding = match (route.has_selector(), route.backends.is_empty()) {
        (false, _) => without_selector(chain, route),
        (true, true) => Some(unselected(chain, route)),
        (true, false) => scaled_to_zero(chain),
    };
    finding.into_iter().collect()
}

fn without_selector(chain: &Chain<'_>, route: &ServiceRoute<'_>) -> Option<Finding> {
    let (cluster, called) = (chain.cluster, route.called);
    let mut slices = cluster.within(called.namespace, "discovery.k8s.io", "EndpointSlice");
    let has_endpoints = cluster.find(called.namespace, "", "Endpoints", called.name).is_some()
        || slices.any(|slice| slice.labels()["kubernetes.io/service-name"] == called.name);
    (!has_endpoints).then(|| {
        let message = "this webhook's Service has no selector and no endpoints";
        let finding = chain.finding_at(Severity::Error, CHECK, message, cluster.locate(route.service, &["spec"]));
        finding.edit("give the Service a selector that matches the webhook's pods")
    })
}

fn unselected(chain: &Chain<'_>, route: &ServiceRoute<'_>) -> Finding {
    let cluster = chain.cluster;
    let candidates = cluster.workloads.iter().filter(|workload| !workload.is_job());
    let closest = candidates.min_by_key(|it| (route.unmatched(it).len(), !it.object.name().contains("webhook")));
    let unmatched = closest.map(|workload| route.unmatched(workload)).unwrap_or_default();
    let is_elected = |(key, _): &(&str, &Value)| ["leader", "active", "primary"].iter().any(|word| key.contains(word));
    let (severity, message) = match !unmatched.is_empty() && unmatched.iter().all(is_elected) {
        true => (Severity::Note, "this webhook's Service selects a pod only once that pod labels itself"),
        false => (Severity::Error, "this webhook's Service selects no pods"),
    };
    let finding = chain
        .finding_at(severity, CHECK, message, cluster.locate(route.service, &["spec", "selector"]))
        .detail("selects", pairs(route.selector().entries()));
    let Some(workload) = closest else {
        return finding.help("render the webhook's workload, or show that the cluster has it with --existing");
    };
    if unmatched.is_empty() {
        let finding = finding.detail("closest", format!("{}, in the namespace {}", workload.id(), workload.namespace));
        return finding.edit("put the Service and its pods in one namespace");
    }
    finding
        .detail("closest", format!("{}, whose pods lack {}", workload.id(), pairs(unmatched)))
        .at(workload.locate(cluster, &["metadata", "labels"]))
        .edit("build the selector and the pod template's labels from one template")
}

fn scaled_to_zero(chain: &Chain<'_>) -> Option<Finding> {
    let servers = chain.servers();
    let first =
        servers.first().filter(|_| servers.iter().all(|it| it.workload.object.spec()["replicas"] == 0))?.workload;
    let message = format!("{}, which serves this webhook, has no replicas", first.id());
    let finding =
        chain.finding_at(Severity::Error, CHECK, message, chain.cluster.locate(first.object, &["spec", "replicas"]));
    Some(finding.help("run at least one replica, or turn the webhook off too"))
}

fn pairs<'a>(labels: impl IntoIterator<Item = (&'a str, &'a Value)>) -> String {
    let show = |(key, value): (&str, &Value)| {
        format!("{key}={}", value.as_str().map_or_else(|| yaml::inline(value), str::to_owned))
    };
    labels.into_iter().map(show).collect::<Vec<_>>().join(", ")
}
