//! `webhook-blocked`: NetworkPolicies keep the API server from the webhook's pods.

use serde_json::Value;

use crate::checks::Visibility;
use crate::checks::chain::{Backend, Chain, KnownObjects, Workload};
use crate::k8s::{Lookup, Object, selector};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const CHECK: CheckId = CheckId::WebhookBlocked;

/// Whom the policies let in to the port, from the least to the most that helps.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Admits<'a> {
    Nobody,
    Pods,
    /// Some managed control planes call through a tunnel whose end is a pod there.
    PodsOfKubeSystem,
    Addresses(&'a str),
    Everyone,
}

/// Network policies of every kind.
pub fn needs(object: &Object) -> Option<Visibility> {
    let is_clusterwide = object.kind() == "CiliumClusterwideNetworkPolicy";
    object.kind().ends_with("NetworkPolicy").then_some(if is_clusterwide {
        Visibility::Cluster
    } else {
        Visibility::Namespace
    })
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    chain.servers().into_iter().filter_map(|server| judge(chain, server)).collect()
}

fn judge<'a>(chain: &Chain<'a>, server: &Backend<'a>) -> Option<Finding> {
    let (cluster, workload, port) = (chain.cluster, server.workload, server.port?);
    let policies: Vec<&Object> = workload.policies.iter().copied().filter(|it| isolates(it)).collect();
    if workload.is_on_host_network() || is_admitted_by_cilium(cluster, workload) {
        return None;
    }
    let widest = |policy: &'a Object| {
        let rules = policy.spec()["ingress"].items().iter().filter(|rule| opens(rule, workload, port));
        (rules.map(|rule| admitted(cluster, rule)).max().unwrap_or(Admits::Nobody), policy)
    };
    // Policies add up, so the one that admits most decides.
    let (admits, policy) = policies.iter().copied().map(widest).max_by(|(one, _), (other, _)| one.cmp(other))?;
    let (severity, reason) = admits.verdict(port)?;
    let message = match severity {
        Severity::Error => "a NetworkPolicy keeps the API server from this webhook",
        Severity::Warning => "a NetworkPolicy keeps the API server from this webhook, unless it calls through a pod",
        Severity::Note => "a NetworkPolicy admits the API server to this webhook only from certain addresses",
    };
    let finding = chain
        .finding_at(severity, CHECK, message, cluster.locate(policy, &["spec", "ingress"]))
        .detail("policies", some_of(policies.iter().map(|policy| policy.name()), 5))
        .detail("admit", reason);
    Some(finding.help(format!(
        "allow ingress to port {port}, the pod's port, with no `from` or with an ipBlock that holds the control plane"
    )))
}

impl Admits<'_> {
    fn verdict(self, port: u64) -> Option<(Severity, String)> {
        let only_pods = format!("only pods to port {port}, and the API server is not a pod");
        match self {
            Self::Nobody => Some((Severity::Error, format!("nothing to port {port}"))),
            Self::Pods => Some((Severity::Error, only_pods)),
            Self::PodsOfKubeSystem => Some((Severity::Warning, only_pods)),
            Self::Addresses(block) => Some((Severity::Note, format!("{block} to port {port}"))),
            Self::Everyone => None,
        }
    }
}

fn isolates(policy: &Object) -> bool {
    let types = policy.spec()["policyTypes"].items();
    policy.kind() == "NetworkPolicy" && (types.is_empty() || types.iter().any(|kind| kind == "Ingress"))
}

fn opens(rule: &Value, workload: &Workload<'_>, port: u64) -> bool {
    let covers = |entry: &Value| match &entry["port"] {
        _ if !matches!(entry["protocol"].text(), "" | "TCP") => false,
        Value::Null => true,
        Value::String(name) => workload.port_named(name) == Some(port),
        first => {
            first.as_u64().is_some_and(|first| (first..=entry["endPort"].as_u64().unwrap_or(first)).contains(&port))
        }
    };
    rule["ports"].items().is_empty() || rule["ports"].items().iter().any(covers)
}

fn admitted<'a>(cluster: &KnownObjects<'_>, rule: &'a Value) -> Admits<'a> {
    let kube_system = cluster.namespace_labels("kube-system");
    let peer = |peer: &'a Value| match (peer["ipBlock"]["cidr"].as_str(), &peer["namespaceSelector"]) {
        (Some("0.0.0.0/0" | "::/0"), _) if excepts_no_network(&peer["ipBlock"]) => Admits::Everyone,
        (Some(block), _) => Admits::Addresses(block),
        (_, namespaces @ Value::Object(_)) if selector::selects(namespaces, &kube_system) => Admits::PodsOfKubeSystem,
        _ => Admits::Pods,
    };
    rule["from"].items().iter().map(peer).max().unwrap_or(Admits::Everyone)
}

/// Policies often except a link-local address, which no control plane has.
fn excepts_no_network(block: &Value) -> bool {
    block["except"].texts().all(|excepted| excepted.starts_with("169.254."))
}

/// Cilium's own policies add to the standard ones, and can name the API server.
fn is_admitted_by_cilium(cluster: &KnownObjects<'_>, workload: &Workload<'_>) -> bool {
    let local = cluster.within(workload.namespace, "cilium.io", "CiliumNetworkPolicy");
    let policies = local.chain(cluster.all("cilium.io", "CiliumClusterwideNetworkPolicy"));
    let applying = policies.filter(|policy| selector::selects(&policy.spec()["endpointSelector"], workload.labels()));
    let mut entities =
        applying.flat_map(|policy| policy.spec()["ingress"].items()).flat_map(|rule| rule["fromEntities"].texts());
    entities.any(|entity| ["kube-apiserver", "remote-node", "cluster", "all"].contains(&entity))
}
