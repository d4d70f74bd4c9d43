//! Rights that reach everything, read Secrets, or lead to more rights.

use serde_json::Value;

use super::ChangedObject;
use crate::k8s::Lookup;
use crate::k8s::rbac::{self, GROUP, RbacRule, Request};

const READ_OR_WRITE: &[&str] = &["get", "list", "watch", "create", "update", "patch"];
/// A group, a resource, and the verbs that are sensitive on it.
const SENSITIVE: [(&str, &str, &[&str]); 10] = [
    ("", "secrets", READ_OR_WRITE),
    ("", "pods/exec", &["get", "create"]),
    ("", "nodes/proxy", &["get", "create"]),
    ("", "serviceaccounts/token", &["create"]),
    ("", "serviceaccounts", &["impersonate"]),
    ("", "users", &["impersonate"]),
    ("", "groups", &["impersonate"]),
    (GROUP, "roles", &["bind", "escalate"]),
    (GROUP, "clusterroles", &["bind", "escalate"]),
    ("admissionregistration.k8s.io", "mutatingwebhookconfigurations", &["create", "update", "patch"]),
];
const BUILT_IN_ROLES: [&str; 3] = ["cluster-admin", "admin", "edit"];

pub fn check(subject: &ChangedObject<'_>) -> Vec<String> {
    let Some(new) = subject.new.filter(|new| new.group() == GROUP) else { return Vec::new() };
    let mut ways = subject.gains(|binding| {
        let role = binding.at(&["roleRef", "name"]).text();
        let is_powerful = binding.at(&["roleRef", "kind"]) == "ClusterRole" && BUILT_IN_ROLES.contains(&role);
        let subjects = if is_powerful { binding.value["subjects"].items() } else { &[] };
        subjects.iter().map(|it| format!("`{role}` for {}/{}", it["kind"].text(), it["name"].text())).collect()
    });
    for rule in new.value["rules"].items() {
        for (group, resource) in rbac::resources(rule) {
            for verb in rule["verbs"].texts().filter(|verb| is_sensitive(group, resource, verb)) {
                let way = format!("`{verb}` on `{}`", rbac::qualified(group, resource));
                if !ways.contains(&way) && !was_allowed(subject, rule, Request::to(&[verb], group, resource)) {
                    ways.push(way);
                }
            }
        }
    }
    ways
}

fn is_sensitive(group: &str, resource: &str, verb: &str) -> bool {
    // `*/exec` is that subresource of every resource.
    let covers = |wanted: &str| wanted == resource || resource.strip_prefix('*').is_some_and(|it| wanted.ends_with(it));
    [group, resource, verb].contains(&"*")
        || SENSITIVE.iter().any(|(of, on, verbs)| *of == group && covers(on) && verbs.contains(&verb))
}

/// Whether a predecessor allowed the request, for every object that the new `rule` reaches.
fn was_allowed(subject: &ChangedObject<'_>, rule: &Value, request: Request<'_>) -> bool {
    let mut names: Vec<&str> = rule["resourceNames"].texts().collect();
    if names.is_empty() {
        // No object has this name, so only a rule for every object allows it.
        names.push("");
    }
    let old_rules = || subject.predecessors.iter().flat_map(|role| RbacRule::all_of(role, None));
    names.iter().all(|name| old_rules().any(|old| old.allows(request.named(name))))
}
