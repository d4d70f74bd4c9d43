//! NetworkPolicies. They add up: a pod that any of them selects takes only the traffic that one of them allows.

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
        let isolating = |policies: &[&'_ Object], pods: &Object| -> Vec<Object> {
            let found = policies.iter().filter(|it| isolates(it, direction) && selects_all_of(it, pods));
            found.map(|policy| Object::clone(policy)).collect()
        };
        if let Some(old) = subject.old.filter(|old| isolates(old, direction))
            && isolating(subject.new_neighbours(), old).is_empty()
        {
            ways.push(format!("{rules} of {} is no longer limited", pods_of(old)));
        }
        let Some(new) = subject.new.filter(|new| isolates(new, direction)) else { continue };
        // Pods that nothing isolated took all traffic before.
        let before = isolating(subject.old_neighbours(), new);
        let is_widened_in_place = subject.old.is_some_and(|old| isolates(old, direction));
        if before.is_empty() && !is_widened_in_place {
            continue;
        }
        let earlier = before.iter().chain(subject.old).flat_map(|policy| policy.spec()[rules].items());
        let earlier: Vec<_> = earlier.flat_map(|rule| flows(rule, peers)).collect();
        for (peer, port) in new.spec()[rules].items().iter().flat_map(|rule| flows(rule, peers)) {
            let covers = |was: Option<&Value>, is: Option<&Value>| was.is_none() || was == is;
            if !earlier.iter().any(|(old_peer, old_port)| covers(*old_peer, peer) && covers_port(*old_port, port)) {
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

/// Whether `policy` is certain to select each pod that `other` selects.
fn selects_all_of(policy: &Object, other: &Object) -> bool {
    let (wide, narrow) = (&policy.spec()["podSelector"], &other.spec()["podSelector"]);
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

fn covers_port(old: Option<&Value>, new: Option<&Value>) -> bool {
    let Some(old) = old else { return true };
    let Some(new) = new else { return false };
    let protocol = |port: &Value| port["protocol"].as_str().unwrap_or("TCP").to_owned();
    let is_same_range = old["port"] == new["port"] && old["endPort"] == new["endPort"];
    protocol(old) == protocol(new) && (old["port"].is_null() || is_same_range)
}
