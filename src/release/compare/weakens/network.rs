//! NetworkPolicies. They add up: a pod that any of them selects takes only the traffic that one of them allows.

use ipnet::IpNet;
use serde_json::Value;

use super::ChangedObject;
use crate::k8s::{Lookup, Object};
use crate::yaml;

/// The name in `policyTypes`, the key of the rules, and the key of a rule's peers.
const DIRECTIONS: [(&str, &str, &str); 2] = [("Ingress", "ingress", "from"), ("Egress", "egress", "to")];

pub fn check(subject: &ChangedObject<'_>) -> Vec<String> {
    if !subject.old.or(subject.new).is_some_and(|policy| policy.is("networking.k8s.io", "NetworkPolicy")) {
        return Vec::new();
    }
    let mut ways = Vec::new();
    for (direction, rules, peers) in DIRECTIONS {
        let isolates_pods_of = |policy: &Object, other: &Object| {
            isolates(policy, direction) && covers_selector(&policy.spec()["podSelector"], &other.spec()["podSelector"])
        };
        if let Some(old) = subject.old.filter(|old| isolates(old, direction))
            && !subject.new_neighbours.iter().any(|it| isolates_pods_of(it, old))
        {
            ways.push(format!("{rules} of {} is no longer limited", pods_of(old)));
        }
        let Some(new) = subject.new.filter(|new| isolates(new, direction)) else { continue };
        // Pods that nothing isolated took all traffic before.
        let before: Vec<_> = subject.old_neighbours.iter().copied().filter(|it| isolates_pods_of(it, new)).collect();
        let is_widened_in_place = subject.old.is_some_and(|old| isolates(old, direction));
        if before.is_empty() && !is_widened_in_place {
            continue;
        }
        let earlier = before.into_iter().chain(subject.old).flat_map(|policy| policy.spec()[rules].items());
        let earlier: Vec<_> = earlier.flat_map(|rule| flows(rule, peers)).collect();
        for (peer, port) in new.spec()[rules].items().iter().flat_map(|rule| flows(rule, peers)) {
            if !earlier.iter().any(|(was, on)| covers_peer(*was, peer) && covers_port(*on, port)) {
                let peer = peer.map_or("anywhere".to_owned(), |peer| format!("`{}`", yaml::inline(peer)));
                let port = port.map_or("any port".to_owned(), |port| format!("port {}", yaml::inline(&port["port"])));
                ways.push(format!("{rules} {peers} {peer} on {port}"));
            }
        }
    }
    ways
}

fn isolates(policy: &Object, direction: &str) -> bool {
    match policy.spec()["policyTypes"].items() {
        [] => direction == "Ingress" || !policy.spec()["egress"].items().is_empty(),
        listed => listed.iter().any(|it| it == direction),
    }
}

/// Whether `wide` is certain to select all that `narrow` selects.
fn covers_selector(wide: &Value, narrow: &Value) -> bool {
    wide["matchLabels"].entries().all(|(key, value)| narrow["matchLabels"][key] == *value)
        && wide["matchExpressions"].items().iter().all(|it| narrow["matchExpressions"].items().contains(it))
}

fn pods_of(policy: &Object) -> String {
    let selector = &policy.spec()["podSelector"];
    if selector.entries().next().is_none() { "all pods".to_owned() } else { format!("`{}`", yaml::inline(selector)) }
}

/// Each peer with each port. None stands for any.
fn flows<'a>(rule: &'a Value, peers: &str) -> Vec<(Option<&'a Value>, Option<&'a Value>)> {
    let listed = |key: &str| match rule[key].items() {
        [] => vec![None],
        items => items.iter().map(Some).collect(),
    };
    let ports = listed("ports");
    listed(peers).into_iter().flat_map(|peer| ports.iter().map(move |port| (peer, *port))).collect()
}

fn covers_peer(old: Option<&Value>, new: Option<&Value>) -> bool {
    let Some(old) = old else { return true };
    let Some(new) = new else { return false };
    if !old["ipBlock"].is_null() || !new["ipBlock"].is_null() {
        return old == new || covers_block(&old["ipBlock"], &new["ipBlock"]);
    }
    // A peer with no namespace selector means the policy's own namespace, and one with an empty selector any.
    let covers_namespaces = match (&old["namespaceSelector"], &new["namespaceSelector"]) {
        (Value::Null, narrow) => narrow.is_null(),
        (wide, narrow) => covers_selector(wide, narrow),
    };
    covers_namespaces && covers_selector(&old["podSelector"], &new["podSelector"])
}

fn covers_block(old: &Value, new: &Value) -> bool {
    let network = |cidr: &Value| cidr.text().parse::<IpNet>().ok();
    let (Some(wide), Some(narrow)) = (network(&old["cidr"]), network(&new["cidr"])) else { return false };
    let stays_closed = |closed: IpNet| {
        let overlaps = closed.contains(&narrow) || narrow.contains(&closed);
        !overlaps || new["except"].items().iter().filter_map(network).any(|except| except.contains(&closed))
    };
    wide.contains(&narrow) && old["except"].items().iter().filter_map(network).all(stays_closed)
}

fn covers_port(old: Option<&Value>, new: Option<&Value>) -> bool {
    let Some(old) = old else { return true };
    let Some(new) = new else { return false };
    let protocol = |port: &Value| port["protocol"].as_str().unwrap_or("TCP").to_owned();
    let range = |port: &Value| Some((port["port"].as_u64()?, port["endPort"].as_u64().or(port["port"].as_u64())?));
    let is_within = match (range(old), range(new)) {
        (Some(wide), Some(narrow)) => wide.0 <= narrow.0 && narrow.1 <= wide.1,
        _ => old["port"].is_null() || old["port"] == new["port"],
    };
    protocol(old) == protocol(new) && is_within
}
