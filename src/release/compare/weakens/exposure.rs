//! What can be reached from outside the cluster.

use std::collections::BTreeSet;

use super::ChangedObject;
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, Object};

pub fn check(subject: &ChangedObject<'_>) -> Vec<String> {
    let mut ways = subject.gains(openings);
    let is_limited = |service: &Object| !service.spec()["loadBalancerSourceRanges"].items().is_empty();
    if let Some((old, new)) = subject.old.zip(subject.new)
        && new.spec()["type"] == "LoadBalancer"
        && is_limited(old)
        && !is_limited(new)
    {
        ways.push("no `loadBalancerSourceRanges` any more".to_owned());
    }
    ways
}

fn openings(object: &Object) -> BTreeSet<String> {
    let spec = object.spec();
    let mut found = BTreeSet::new();
    if object.is("", "Service") {
        let how = match spec["type"].text() {
            kind @ ("LoadBalancer" | "NodePort") => kind,
            _ if !spec["externalIPs"].items().is_empty() => "externalIPs",
            _ => return found,
        };
        found.extend(spec["ports"].items().iter().map(|port| format!("port {} through `{how}`", port["port"])));
    } else if object.is("networking.k8s.io", "Ingress") || object.group() == "gateway.networking.k8s.io" {
        Trail::Root.walk(spec, &mut |trail, value| {
            if matches!(trail.field(), "service" | "backendRefs")
                && let Some(name) = value["name"].as_str()
            {
                found.insert(format!("a route to the Service `{name}`"));
            }
        });
    }
    found
}
