//! Rights that reach everything, read Secrets, or lead to more rights.

use serde_json::Value;

use super::ChangedObject;
use crate::k8s::{Lookup, Object};

const GROUP: &str = "rbac.authorization.k8s.io";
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

/// One verb on one resource. No name means every object.
struct Right<'a> {
    group: &'a str,
    resource: &'a str,
    verb: &'a str,
    name: Option<&'a str>,
}

pub fn check(subject: &ChangedObject<'_>) -> Vec<String> {
    let Some(new) = subject.new.filter(|new| new.group() == GROUP) else { return Vec::new() };
    let mut ways = subject.gains(|binding| {
        let role = binding.at(&["roleRef", "name"]).text();
        let is_powerful = binding.at(&["roleRef", "kind"]) == "ClusterRole" && BUILT_IN_ROLES.contains(&role);
        let subjects = if is_powerful { binding.value["subjects"].items() } else { &[] };
        subjects.iter().map(|it| format!("`{role}` for {}/{}", it["kind"].text(), it["name"].text())).collect()
    });
    let had = |right: &Right<'_>| subject.predecessors().iter().any(|old| allows(old, right));
    for right in new.value["rules"].items().iter().flat_map(rights_of).filter(is_sensitive) {
        let dot = if right.group.is_empty() { "" } else { "." };
        let way = format!("`{}` on `{}{dot}{}`", right.verb, right.resource, right.group);
        if !ways.contains(&way) && !had(&right) {
            ways.push(way);
        }
    }
    ways
}

fn rights_of(rule: &Value) -> Vec<Right<'_>> {
    let mut names: Vec<Option<&str>> = rule["resourceNames"].texts().map(Some).collect();
    if names.is_empty() {
        names.push(None);
    }
    let mut rights = Vec::new();
    for group in rule["apiGroups"].texts() {
        for resource in rule["resources"].texts() {
            for verb in rule["verbs"].texts() {
                rights.extend(names.iter().map(|name| Right { group, resource, verb, name: *name }));
            }
        }
    }
    rights
}

fn is_sensitive(right: &Right<'_>) -> bool {
    [right.group, right.resource, right.verb].contains(&"*")
        || SENSITIVE.iter().any(|(group, resource, verbs)| {
            right.group == *group && right.resource == *resource && verbs.contains(&right.verb)
        })
}

fn allows(role: &Object, right: &Right<'_>) -> bool {
    role.value["rules"].items().iter().any(|rule| {
        let covers = |key: &str, wanted: &str| rule[key].texts().any(|it| it == "*" || it == wanted);
        let names = &rule["resourceNames"];
        covers("apiGroups", right.group)
            && covers("resources", right.resource)
            && covers("verbs", right.verb)
            && (names.items().is_empty() || names.texts().any(|name| Some(name) == right.name))
    })
}
