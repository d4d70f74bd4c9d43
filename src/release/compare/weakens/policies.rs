//! A mesh's and Cilium's policies, and admission control.

use serde_json::Value;

use super::ChangedObject;
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, Object};
use crate::util::text::count;

const ISTIO: &str = "security.istio.io";
const ADMISSION: &str = "admissionregistration.k8s.io";
/// From the weakest.
const TLS_MODES: [&str; 3] = ["DISABLE", "PERMISSIVE", "STRICT"];
const POD_SECURITY_LEVELS: [&str; 3] = ["privileged", "baseline", "restricted"];

/// Whether the upgrade deletes it, and no object of its kind has its `spec` afterwards.
fn is_dropped(subject: &ChangedObject<'_>) -> bool {
    let (Some(old), None) = (subject.old, subject.new) else { return false };
    !subject.new_neighbours.iter().any(|new| new.spec() == old.spec() && new.value["webhooks"] == old.value["webhooks"])
}

/// Policies whose rules allow or deny requests. Their rules are compared as wholes.
pub fn access(subject: &ChangedObject<'_>) -> Vec<String> {
    let Some(policy) = subject.new.or(subject.old) else { return Vec::new() };
    let is_cilium = policy.group() == "cilium.io" && policy.kind().ends_with("NetworkPolicy");
    if !is_cilium && !policy.is(ISTIO, "AuthorizationPolicy") && !policy.is(ISTIO, "RequestAuthentication") {
        return Vec::new();
    }
    if is_dropped(subject) {
        return vec!["it is removed".to_owned()];
    }
    let Some(new) = subject.new else { return Vec::new() };
    let mut ways = Vec::new();
    // A first allow policy closes what was open. Only a further one opens something.
    let applies_too = |old: &&&Object| target_of(old).entries().next().is_none() || target_of(old) == target_of(new);
    let earlier: Vec<&Object> = subject.old_neighbours.iter().filter(applies_too).copied().chain(subject.old).collect();
    if earlier.iter().any(|old| !is_deny(old)) {
        let is_known = |rule: &&Value| earlier.iter().any(|old| allowing(old).contains(rule));
        let added = allowing(new).into_iter().filter(|rule| !is_known(rule)).count();
        if added > 0 {
            ways.push(format!("it has {} to allow", count(added, "new or changed rule")));
        }
    }
    if let Some(old) = subject.old {
        let lost = denying(old).into_iter().filter(|rule| !denying(new).contains(rule)).count();
        if lost > 0 {
            ways.push(format!("it drops or changes {} to deny", count(lost, "rule")));
        }
        if target_of(old) != target_of(new) && target_of(new).entries().next().is_some() {
            ways.push("it selects other workloads".to_owned());
        }
    }
    ways
}

fn target_of(policy: &Object) -> &Value {
    let spec = policy.spec();
    spec.get("selector").or(spec.get("endpointSelector")).unwrap_or(&Value::Null)
}

fn is_deny(policy: &Object) -> bool {
    matches!(policy.spec()["action"].text(), "DENY" | "CUSTOM")
}

fn allowing(policy: &Object) -> Vec<&Value> {
    let keys = if is_deny(policy) { &[][..] } else { &["rules", "jwtRules", "ingress", "egress"] };
    keys.iter().flat_map(|key| policy.spec()[key].items()).collect()
}

fn denying(policy: &Object) -> Vec<&Value> {
    let keys = if is_deny(policy) { &["rules"][..] } else { &["ingressDeny", "egressDeny"] };
    keys.iter().flat_map(|key| policy.spec()[key].items()).collect()
}

pub fn mutual_tls(subject: &ChangedObject<'_>) -> Vec<String> {
    let Some(policy) = subject.new.or(subject.old) else { return Vec::new() };
    if policy.is("networking.istio.io", "DestinationRule") {
        return subject.gains(|rule| {
            let mut is_off = false;
            Trail::Root
                .walk(rule.spec(), &mut |trail, value| is_off |= trail.field() == "tls" && value["mode"] == "DISABLE");
            is_off.then(|| "TLS is turned off".to_owned()).into_iter().collect()
        });
    }
    if !policy.is(ISTIO, "PeerAuthentication") {
        return Vec::new();
    }
    let mode = |policy: &Object| rank(&TLS_MODES, &policy.spec()["mtls"]["mode"]);
    let mut ways = subject.gains(|policy| {
        let ports = policy.spec()["portLevelMtls"].entries().map(|(port, tls)| (format!(" on port {port}"), tls));
        let all = ports.chain([(String::new(), &policy.spec()["mtls"])]);
        let weak = all.filter(|(_, tls)| matches!(tls["mode"].text(), "DISABLE" | "PERMISSIVE"));
        weak.map(|(place, tls)| format!("`{}`{place}", tls["mode"].text())).collect()
    });
    let Some(old) = subject.old else { return ways };
    if subject.new.is_some_and(|new| mode(old).is_some() && mode(new) > mode(old)) {
        ways.retain(|way| way.contains(" on port "));
    }
    let is_strict = |policy: &&Object| policy.spec()["mtls"]["mode"] == "STRICT";
    let covers = |new: &&&Object| target_of(new).entries().next().is_none() || target_of(new) == target_of(old);
    if is_strict(&old) && ways.is_empty() && !subject.new_neighbours.iter().filter(covers).any(is_strict) {
        ways.push("`STRICT` is removed".to_owned());
    }
    ways
}

fn rank(order: &[&str], value: &Value) -> Option<usize> {
    order.iter().position(|it| value == it)
}

pub fn admission(subject: &ChangedObject<'_>) -> Vec<String> {
    let Some(old) = subject.old else { return Vec::new() };
    let mut ways = Vec::new();
    if old.group() == ADMISSION && old.kind().starts_with("Validating") && is_dropped(subject) {
        ways.push("it is removed".to_owned());
    }
    let Some(new) = subject.new else { return ways };
    if old.group() == ADMISSION {
        let fails_open = |it: &Value| it["failurePolicy"] == "Ignore";
        for webhook in new.value["webhooks"].items().iter().filter(|webhook| fails_open(webhook)) {
            if old.value["webhooks"].items().iter().any(|was| was["name"] == webhook["name"] && !fails_open(was)) {
                ways.push(format!("the webhook `{}` now fails open", webhook["name"].text()));
            }
        }
        if fails_open(new.spec()) && !fails_open(old.spec()) {
            ways.push("it now fails open".to_owned());
        }
    }
    if old.is("", "Namespace") {
        let level =
            |it: &Object| rank(&POD_SECURITY_LEVELS, &it.labels()["pod-security.kubernetes.io/enforce"]).unwrap_or(0);
        if level(new) < level(old) {
            ways.push(format!("Pod Security goes down to `{}`", POD_SECURITY_LEVELS[level(new)]));
        }
    }
    ways
}
