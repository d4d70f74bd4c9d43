//! What the roles and bindings among some objects allow.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Index, Lookup, Object, pod, selector, without_excess_copies};

pub const GROUP: &str = "rbac.authorization.k8s.io";
/// The verbs, either of which lets one change an object.
pub const CHANGE: &[&str] = &["update", "patch"];

/// The roles and bindings of a release, and perhaps of its cluster.
pub struct Rbac<'a> {
    objects: Vec<&'a Object>,
    /// The places of the bindings in `objects`, by the names of their subjects.
    by_subject: Index<&'a str, usize>,
    by_name: Index<&'a str, &'a Object>,
    default_namespace: &'a str,
}

/// The rules that some bindings grant.
#[derive(Debug, Default)]
pub struct Grants<'a> {
    pub rules: Vec<RbacRule<'a>>,
    /// The bound roles that are not among the objects, and so may allow more.
    pub unknown_roles: Vec<&'a str>,
    is_cluster_admin: bool,
    /// Where Kubernetes' own `admin` or `edit` is bound, which cover Secrets and Leases; none for everywhere.
    edits_in: Vec<Option<&'a str>>,
}

/// How a right is given. One that names the object shows what its holder is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Broad,
    ByName,
}

#[derive(Debug, Clone, Copy)]
pub struct RbacRule<'a> {
    /// The Role or ClusterRole that holds it.
    pub role: &'a Object,
    /// The only namespace in which it holds, if a RoleBinding grants it.
    pub namespace: Option<&'a str>,
    /// The entry of the role's `rules`.
    pub value: &'a Value,
}

/// Something to be allowed. Without a name or a namespace, it is enough that it is allowed for some.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Any one of them will do.
    verbs: &'a [&'a str],
    group: &'a str,
    resource: &'a str,
    name: Option<&'a str>,
    scope: RbacScope<'a>,
}

#[derive(Debug, Clone, Copy)]
enum RbacScope<'a> {
    Anywhere,
    Namespace(&'a str),
    Cluster,
}

impl<'a> Request<'a> {
    /// `resource` is a plural, or `plural/subresource`.
    pub fn to(verbs: &'a [&'a str], group: &'a str, resource: &'a str) -> Self {
        Self { verbs, group, resource, name: None, scope: RbacScope::Anywhere }
    }

    pub fn to_secret(verbs: &'a [&'a str], namespace: &'a str, name: &'a str) -> Self {
        Self::to(verbs, "", "secrets").within(namespace).named(name)
    }

    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn within(self, namespace: &'a str) -> Self {
        Self { scope: RbacScope::Namespace(namespace), ..self }
    }

    /// For an object outside namespaces, which no RoleBinding reaches.
    pub fn cluster_wide(self) -> Self {
        Self { scope: RbacScope::Cluster, ..self }
    }

    fn is_reached_from(self, binding_namespace: Option<&str>) -> bool {
        match (self.scope, binding_namespace) {
            (RbacScope::Anywhere, _) | (_, None) => true,
            (RbacScope::Namespace(wanted), Some(granted)) => wanted == granted,
            (RbacScope::Cluster, Some(_)) => false,
        }
    }
}

impl<'a> Rbac<'a> {
    /// `default_namespace` is that of objects which name none.
    pub fn new(objects: impl IntoIterator<Item = &'a Object>, default_namespace: &'a str) -> Self {
        let objects =
            without_excess_copies(objects.into_iter().filter(|object| object.group() == GROUP), default_namespace);
        let subjects = |(place, binding): (usize, &&'a Object)| {
            binding.value["subjects"].items().iter().map(move |subject| (subject["name"].text(), place))
        };
        let by_subject = objects.iter().enumerate().flat_map(subjects).collect();
        let by_name = objects.iter().map(|object| (object.name(), *object)).collect();
        Self { objects, by_subject, by_name, default_namespace }
    }

    /// What the ServiceAccount of a workload's pods may do.
    pub fn of_workload(&self, workload: &Object) -> Grants<'a> {
        self.of_service_account(workload.namespace().unwrap_or(self.default_namespace), pod::service_account(workload))
    }

    pub fn of_service_account(&self, namespace: &str, name: &str) -> Grants<'a> {
        let (user, group) =
            (format!("system:serviceaccount:{namespace}:{name}"), format!("system:serviceaccounts:{namespace}"));
        let groups = ["system:authenticated", "system:serviceaccounts", &group];
        let names = [name, &user].into_iter().chain(groups);
        let places: BTreeSet<usize> = names.flat_map(|name| self.by_subject.get(name)).copied().collect();
        self.granted(places, |subject, binding_namespace| {
            let named = subject["name"].text();
            match subject["kind"].text() {
                "ServiceAccount" => {
                    let stated = subject["namespace"].as_str().filter(|stated| !stated.is_empty());
                    named == name && stated.or(binding_namespace) == Some(namespace)
                }
                "User" => named == user,
                _ => groups.contains(&named),
            }
        })
    }

    /// What any binding grants to anyone.
    pub fn of_anyone(&self) -> Grants<'a> {
        self.granted(0..self.objects.len(), |_, _| true)
    }

    fn granted(
        &self,
        places: impl IntoIterator<Item = usize>,
        is_wanted: impl Fn(&Value, Option<&str>) -> bool,
    ) -> Grants<'a> {
        let mut grants = Grants::default();
        for binding in
            places.into_iter().map(|place| self.objects[place]).filter(|object| object.kind().ends_with("RoleBinding"))
        {
            let namespace = (binding.kind() == "RoleBinding").then(|| self.namespace_of(binding));
            if !binding.value["subjects"].items().iter().any(|subject| is_wanted(subject, namespace)) {
                continue;
            }
            let (kind, name) = (binding.at(&["roleRef", "kind"]).text(), binding.at(&["roleRef", "name"]).text());
            let in_reach = |role: &'a Object| kind == "ClusterRole" || Some(self.namespace_of(role)) == namespace;
            let bound = self.by_name.get(name).iter().filter(|role| role.kind() == kind && in_reach(role));
            let roles = self.with_aggregated(bound.copied().collect());
            match name {
                _ if !roles.is_empty() => {}
                "cluster-admin" if namespace.is_none() => grants.is_cluster_admin = true,
                // Kubernetes' own roles for extension servers give nothing on anybody's resources.
                "system:auth-delegator" | "extension-apiserver-authentication-reader" => {}
                "cluster-admin" | "admin" | "edit" if kind == "ClusterRole" => {
                    grants.edits_in.push(namespace);
                    // Other releases may aggregate rules into them.
                    grants.unknown_roles.push(name);
                }
                _ => grants.unknown_roles.push(name),
            }
            grants.rules.extend(roles.into_iter().flat_map(|role| RbacRule::all_of(role, namespace)));
        }
        grants
    }

    /// `roles`, and the ClusterRoles that they aggregate at any depth.
    fn with_aggregated(&self, mut roles: Vec<&'a Object>) -> Vec<&'a Object> {
        let mut next = 0;
        while let Some(role) = roles.get(next).copied() {
            let selectors = role.at(&["aggregationRule", "clusterRoleSelectors"]).items();
            let others = if selectors.is_empty() { &[] } else { &self.objects[..] };
            for other in others {
                let is_part = selectors.iter().any(|wanted| selector::selects(wanted, other.labels()));
                if is_part && other.kind() == "ClusterRole" && !roles.iter().any(|seen| std::ptr::eq(*seen, *other)) {
                    roles.push(other);
                }
            }
            next += 1;
        }
        roles
    }

    fn namespace_of(&self, object: &'a Object) -> &'a str {
        object.namespace().unwrap_or(self.default_namespace)
    }
}

impl<'a> Grants<'a> {
    /// Whether nothing is known to be allowed.
    pub fn is_empty(&self) -> bool {
        self.rules.is_empty() && !self.is_cluster_admin && self.edits_in.is_empty()
    }

    pub fn allows(&self, request: Request<'_>) -> bool {
        self.grant(request).is_some()
    }

    /// A rule that allows it and names its group. A right on every group is a scanner's, a backup tool's or an
    /// administrator's, and does not show that its holder looks after this resource.
    pub fn rule_meant_for(&self, request: Request<'_>) -> Option<&RbacRule<'a>> {
        let names_group = |rule: &RbacRule<'_>| rule.value["apiGroups"].texts().any(|listed| listed == request.group);
        self.rules.iter().find(|rule| names_group(rule) && rule.allows(request))
    }

    pub fn grant(&self, request: Request<'_>) -> Option<Grant> {
        let is_built_in = self.is_cluster_admin
            || (matches!(request.resource, "secrets" | "leases")
                && self.edits_in.iter().any(|place| request.is_reached_from(*place)));
        let how = |rule: &RbacRule<'_>| match rule.value["resourceNames"].items() {
            [] => Grant::Broad,
            _ => Grant::ByName,
        };
        self.rules.iter().filter(|rule| rule.allows(request)).map(how).max().or(is_built_in.then_some(Grant::Broad))
    }
}

impl<'a> RbacRule<'a> {
    pub fn all_of(role: &'a Object, namespace: Option<&'a str>) -> impl Iterator<Item = Self> {
        role.value["rules"].items().iter().map(move |value| Self { role, namespace, value })
    }

    pub fn allows(&self, request: Request<'_>) -> bool {
        let rule = self.value;
        let of_every_resource = |(_, subresource)| lists(rule, "resources", &format!("*/{subresource}"));
        let names = rule["resourceNames"].items();
        lists(rule, "apiGroups", request.group)
            && (lists(rule, "resources", request.resource)
                || request.resource.split_once('/').is_some_and(of_every_resource))
            && request.verbs.iter().any(|verb| lists(rule, "verbs", verb))
            && request.name.is_none_or(|name| names.is_empty() || names.iter().any(|listed| listed == name))
            && request.is_reached_from(self.namespace)
    }
}

/// Whether a role's or a webhook's rule has `wanted`, or a wildcard, under `key`.
pub fn lists(rule: &Value, key: &str, wanted: &str) -> bool {
    rule[key].texts().any(|listed| listed == "*" || listed == wanted)
}

/// Each group of a role's or a webhook's rule, with each of its resources.
pub fn resources(rule: &Value) -> impl Iterator<Item = (&str, &str)> {
    rule["apiGroups"].texts().flat_map(|group| rule["resources"].texts().map(move |resource| (group, resource)))
}

/// As kubectl writes it: `pods`, or `widgets.example.com/status`.
pub fn qualified(group: &str, resource: &str) -> String {
    let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
    format!("{plural}{}{group}{subresource}", if group.is_empty() { "" } else { "." })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::Place;

    const OBJECTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: all, labels: {part: all}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: all}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: part, labels: {part: all}}
rules:
- {apiGroups: [a.io], resources: ['*/status'], verbs: [patch]}
- {apiGroups: [''], resources: [secrets], resourceNames: [tls], verbs: ['*']}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: all}
roleRef: {kind: ClusterRole, name: all}
subjects: [{kind: ServiceAccount, name: operator}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: other}
roleRef: {kind: ClusterRole, name: absent}
subjects: [{kind: Group, name: 'system:serviceaccounts:other'}]
";

    #[test]
    fn follows_bindings_aggregation_wildcards_and_names() {
        let objects = Object::parse_all(OBJECTS, "test.yaml", Place::Plain).unwrap();
        let rbac = Rbac::new(&objects, "home");
        let operator = rbac.of_service_account("home", "operator");
        assert!(operator.allows(Request::to(&["update", "patch"], "a.io", "widgets/status")));
        assert!(!operator.allows(Request::to(&["patch"], "a.io", "widgets")));
        let secrets = Request::to(&["update"], "", "secrets");
        assert_eq!(operator.grant(secrets.named("tls").within("home")), Some(Grant::ByName));
        assert!(!operator.allows(secrets.cluster_wide()));
        assert!(!operator.allows(secrets.named("other")));
        assert!(!operator.allows(secrets.within("other")));
        assert!(operator.unknown_roles.is_empty());

        let stranger = rbac.of_service_account("other", "operator");
        assert!(!stranger.allows(secrets));
        assert_eq!(stranger.unknown_roles, ["absent"]);
    }
}
