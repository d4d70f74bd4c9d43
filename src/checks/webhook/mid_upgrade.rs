//! `upgrade-webhook-port`: an upgrade takes a port from a Service while the live webhook still calls it.

use serde_json::Value;

use crate::checks::Release;
use crate::checks::chain::KnownObjects;
use crate::checks::chain::admission::AdmissionRequest;
use crate::k8s::{Lookup, Object, Place, is_builtin};
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

/// Kubernetes' own kinds that Helm writes after Services, and before any webhook configuration.
const AFTER_SERVICES: &str = "DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler \
    StatefulSet Job CronJob IngressClass Ingress APIService";
const DEFAULT_PORT: u64 = 443;

pub fn check(old: &Release<'_>, new: &Release<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for live in old.objects.iter().filter(|it| it.group() == "admissionregistration.k8s.io") {
        let mut webhooks = live.value["webhooks"].items().iter();
        findings.extend(webhooks.find_map(|webhook| judge(old, new, live, webhook)));
    }
    findings
}

fn judge(old: &Release<'_>, new: &Release<'_>, live: &Object, webhook: &Value) -> Option<Finding> {
    let called = &webhook["clientConfig"]["service"];
    let port = called["port"].as_u64().unwrap_or(DEFAULT_PORT);
    let has_port = |service: &Object| service.spec()["ports"].items().iter().any(|it| it["port"] == port);
    let service = service_of(new, called)?;
    if has_port(service) || !has_port(service_of(old, called)?) {
        return None;
    }
    let successor = new.objects.iter().find(|it| it.id() == live.id());
    if successor.is_some_and(|it| it.hooks().any(|event| event == "pre-upgrade")) {
        return None;
    }
    // Helm deletes last, and runs the other hooks last.
    let stays_to_the_end = successor.is_none_or(Object::is_hook);
    let is_in_between = |object: &Object| match is_builtin(object.group()) {
        true => AFTER_SERVICES.split_whitespace().any(|kind| kind == object.kind()),
        false => stays_to_the_end || object.kind() < live.kind(),
    };
    let cluster = KnownObjects::after(new);
    let is_refused = |object: &&Object| {
        if object.is_hook() || object.origin.place == Place::CrdsFolder || !is_in_between(object) {
            return false;
        }
        let operation = match old.objects.iter().find(|it| old.id(it) == new.id(object)) {
            Some(before) if before.value == object.value => return false,
            Some(_) => "UPDATE",
            None => "CREATE",
        };
        cluster.waits_for(webhook, &AdmissionRequest { operation, ..cluster.request_to_create(object) })
    };
    let refused: Vec<&Object> = new.objects.iter().filter(is_refused).collect();
    if refused.is_empty() {
        return None;
    }
    let spares_helm_4 = !stays_to_the_end && refused.iter().all(|object| !is_builtin(object.group()));
    let helm = if spares_helm_4 { "Helm 3" } else { "Helm" };
    let written = some_of(refused.iter().map(|object| object.id()), 3);
    // Helm goes on after a failed update, and so reaches the configuration. It stops at a failed create.
    let are_updates = refused.iter().all(|object| old.objects.iter().any(|it| old.id(it) == new.id(object)));
    let retry = if are_updates && !stays_to_the_end { ", or run the upgrade twice" } else { "" };
    let message = format!("the upgrade drops port {port}, which the live webhook still calls");
    let finding = Finding::warning(CheckId::UpgradeWebhookPort, new.id(service), message)
        .detail("webhook", format!("{} of {}, which fails closed", webhook["name"].text(), live.id()))
        .detail("effect", format!("{helm} writes {written} before that configuration, and fails"))
        .at(new.locate(service, &["spec", "ports"]))
        .help(format!("keep port {port} in the Service for one more release{retry}"));
    Some(finding)
}

fn service_of<'a>(release: &Release<'a>, called: &Value) -> Option<&'a Object> {
    let mut services = release.objects.iter().filter(|it| it.is("", "Service"));
    services.find(|it| called["name"] == it.name() && called["namespace"] == release.namespace_of(it))
}
