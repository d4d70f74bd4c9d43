//! `webhook-blocked`: Istio's AuthorizationPolicies keep the API server from the webhook's pods.
//!
//! To the proxy, the API server's call is a TCP connection with no identity, whose TLS hides every HTTP field.

use serde_json::Value;

use super::mesh::{self, Proxy};
use crate::checks::chain::{Backend, Chain, KnownObjects, Workload};
use crate::k8s::{Lookup, Object, selector};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

/// Whether a rule matches the call. "And" is the least of its parts, and "or" the greatest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    /// It depends on an address.
    Perhaps,
    Yes,
}

#[derive(Clone, Copy, PartialEq)]
enum Attribute {
    Identity,
    Address,
    Port,
    Http,
    Other,
}

pub struct Denial<'a> {
    policies: Vec<&'a Object>,
    denies: bool,
    is_certain: bool,
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    chain.servers().into_iter().filter_map(|server| judge(chain, server)).collect()
}

fn judge<'a>(chain: &Chain<'a>, server: &Backend<'a>) -> Option<Finding> {
    let (cluster, workload, port) = (chain.cluster, server.workload, server.port?);
    let Denial { policies, denies, is_certain } = obstacle(cluster, workload, port)?;
    let (first, is_in_mesh) =
        (policies.first()?, !matches!(mesh::proxy_before(cluster, workload, port)?, Proxy::Unknown));
    let fault = match is_certain {
        true => "an AuthorizationPolicy keeps the API server from this webhook",
        false => "an AuthorizationPolicy admits the API server to this webhook only from certain addresses",
    };
    let severity = match (is_certain, is_in_mesh) {
        (true, true) => Severity::Error,
        (true, false) if cluster.is_ours(first) => Severity::Warning,
        _ => Severity::Note,
    };
    let message = if is_in_mesh { fault.to_owned() } else { format!("if its namespace is in the mesh, {fault}") };
    let help = match denies {
        true => format!("leave the pod's port out of that rule, with `notPorts: [\"{port}\"]` in its operation"),
        false => format!(
            "add an ALLOW policy that selects the pod, with `rules: [{{to: [{{operation: {{ports: [\"{port}\"]}}}}]}}]`"
        ),
    };
    let finding = chain
        .finding_at(severity, CheckId::WebhookBlocked, message, cluster.locate(first, &["spec"]))
        .detail(
            if denies { "denied by" } else { "policies" },
            some_of(policies.iter().map(|it| cluster.qualified(it)), 5),
        )
        .detail("cause", "the API server has no identity in the mesh, and the proxy cannot read its HTTP fields");
    Some(if denies { finding.edit(help) } else { finding.help(help) })
}

/// A DENY that matches wins. Otherwise, once any ALLOW selects the pod, one of them must match.
pub fn obstacle<'a>(cluster: &KnownObjects<'a>, workload: &Workload<'a>, port: u64) -> Option<Denial<'a>> {
    let [mut denying, allowing] = ["DENY", "ALLOW"].map(|action| policies(cluster, workload, action));
    let matches = |policy: &Object, denies| {
        let rules = policy.spec()["rules"].items().iter();
        rules.map(|rule| rule_matches(rule, port, denies)).max().unwrap_or(Match::No)
    };
    let denied = denying.iter().map(|policy| matches(policy, true)).max().unwrap_or(Match::No);
    let allowed = allowing.iter().map(|policy| matches(policy, false)).max().unwrap_or(Match::Yes);
    denying.retain(|policy| matches(policy, true) == denied);
    match (denied, allowed) {
        (Match::No, Match::Yes) => None,
        (Match::Yes, _) | (Match::Perhaps, Match::Yes) => {
            Some(Denial { policies: denying, denies: true, is_certain: denied == Match::Yes })
        }
        _ => Some(Denial { policies: allowing, denies: false, is_certain: allowed == Match::No }),
    }
}

fn policies<'a>(cluster: &KnownObjects<'a>, workload: &Workload<'a>, action: &str) -> Vec<&'a Object> {
    const KIND: &str = "AuthorizationPolicy";
    let mut policies: Vec<&Object> = workload.policies.iter().copied().filter(|it| it.kind() == KIND).collect();
    let root = mesh::root_namespace(cluster);
    if root != workload.namespace {
        let in_root = cluster.within(root, "security.istio.io", KIND);
        policies.extend(in_root.filter(|policy| selector::selects(&policy.spec()["selector"], workload.labels())));
    }
    policies.retain(|policy| {
        let is_for_gateway = policy.spec()["targetRef"].is_object() || !policy.spec()["targetRefs"].items().is_empty();
        policy.spec()["action"].as_str().unwrap_or("ALLOW") == action
            && policy.annotation("istio.io/dry-run") != Some("true")
            && !is_for_gateway
    });
    policies
}

/// On TCP, Istio drops an ALLOW rule that has an HTTP field anywhere, and only that field of a DENY rule.
fn rule_matches(rule: &Value, port: u64, denies: bool) -> Match {
    let mut reads_http = false;
    let mut test = |attribute: Attribute, values: &Value, is_negated: bool| {
        if values.items().is_empty() {
            return Match::Yes;
        }
        reads_http |= attribute == Attribute::Http;
        let is_listed = match attribute {
            Attribute::Http => return Match::Yes,
            Attribute::Identity => false,
            Attribute::Port => values.items().iter().any(|it| *it == port || it.text().parse() == Ok(port)),
            Attribute::Address if values.texts().any(|block| block.ends_with("/0")) => true,
            Attribute::Address | Attribute::Other => return Match::Perhaps,
        };
        if is_listed == is_negated { Match::No } else { Match::Yes }
    };
    let mut outcome = Match::Yes;
    for (list, key) in [("from", "source"), ("to", "operation")] {
        let all_fields = |entry: &Value| {
            let fields = entry[key].entries();
            fields
                .map(|(field, values)| test(of_field(field), values, field.starts_with("not")))
                .min()
                .unwrap_or(Match::Yes)
        };
        outcome = outcome.min(rule[list].items().iter().map(all_fields).max().unwrap_or(Match::Yes));
    }
    for condition in rule["when"].items() {
        let attribute = of_condition(condition["key"].text());
        outcome = outcome.min(test(attribute, &condition["values"], false)).min(test(
            attribute,
            &condition["notValues"],
            true,
        ));
    }
    if reads_http && !denies { Match::No } else { outcome }
}

fn of_field(field: &str) -> Attribute {
    match field.trim_start_matches("not").to_lowercase().as_str() {
        "principals" | "namespaces" | "serviceaccounts" | "trustdomains" => Attribute::Identity,
        "ipblocks" | "remoteipblocks" => Attribute::Address,
        "ports" => Attribute::Port,
        "hosts" | "methods" | "paths" | "requestprincipals" => Attribute::Http,
        _ => Attribute::Other,
    }
}

fn of_condition(key: &str) -> Attribute {
    match key {
        "source.principal" | "source.namespace" | "source.serviceAccount" | "source.trustDomain" => Attribute::Identity,
        "source.ip" | "remote.ip" | "destination.ip" => Attribute::Address,
        "destination.port" => Attribute::Port,
        _ if key.starts_with("request.") => Attribute::Http,
        _ => Attribute::Other,
    }
}
