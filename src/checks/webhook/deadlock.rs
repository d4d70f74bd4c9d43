//! `webhook-deadlock`: a webhook that fails closed must admit its own pods.

use serde_json::Value;

use crate::checks::chain::{Chain, Workload};
use crate::kube::{Lookup, selector};
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::WebhookDeadlock;

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let servers = chain.servers();
    let Some(first) = servers.first().map(|server| server.workload) else { return Vec::new() };
    let namespace = chain.cluster.namespace_labels(first.namespace);
    let finding = |(index, webhook): &(usize, &Value)| {
        let (severity, message) = if !webhook["matchConditions"].items().is_empty() {
            (Severity::Note, "this webhook intercepts its own pods, unless its matchConditions leave them out")
        } else if chain.caller.object.hooks().any(|event| event == "pre-install") {
            (Severity::Error, "this webhook is registered before its own pods exist, and will refuse them")
        } else {
            (Severity::Warning, "this webhook intercepts its own pods: once all are down, none can start")
        };
        let at = chain.cluster.locate(chain.caller.object, &["webhooks", &index.to_string(), "rules"]);
        chain.finding_at(severity, CHECK, message, at).detail("webhook", webhook["name"].text()).help(format!(
            "add a namespaceSelector with `kubernetes.io/metadata.name NotIn [{}]`, or an objectSelector that leaves \
             out those pods",
            first.namespace
        ))
    };
    // One workload that can still start is a way out.
    let traps_all =
        |(_, webhook): &&(usize, &Value)| servers.iter().all(|it| intercepts(webhook, &namespace, it.workload));
    chain.caller.webhooks.iter().filter(traps_all).map(finding).collect()
}

fn intercepts(webhook: &Value, namespace: &Value, workload: &Workload<'_>) -> bool {
    webhook["failurePolicy"] != "Ignore"
        && webhook["rules"].items().iter().any(covers_new_pods)
        && selector::selects(&webhook["namespaceSelector"], namespace)
        && selector::selects(&webhook["objectSelector"], workload.labels())
}

fn covers_new_pods(rule: &Value) -> bool {
    let lists = |key: &str, wanted: &[&str]| rule[key].texts().any(|listed| listed == "*" || wanted.contains(&listed));
    lists("operations", &["CREATE"])
        && lists("apiGroups", &[""])
        && lists("apiVersions", &["v1"])
        && lists("resources", &["pods", "pods/*", "*/*"])
        && rule["scope"] != "Cluster"
}
