//! What RBAC lets a workload do.

use serde_json::Value;

use super::{Cluster, Workload};
use crate::kube::{Lookup, Object, selector};

const GROUP: &str = "rbac.authorization.k8s.io";

/// Any one of `verbs`, on one object.
#[derive(Debug, Clone, Copy)]
pub struct Access<'r> {
    pub verbs: &'r [&'r str],
    pub group: &'r str,
    pub resource: &'r str,
    /// None for an object outside namespaces.
    pub namespace: Option<&'r str>,
    pub name: &'r str,
}

/// How a right is given. One that names the object shows what the workload is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grant {
    Broad,
    ByName,
}

impl<'r> Access<'r> {
    pub const CHANGE: &'static [&'static str] = &["update", "patch"];

    pub fn to_secret(verbs: &'r [&'r str], namespace: &'r str, name: &'r str) -> Self {
        Self { verbs, group: "", resource: "secrets", namespace: Some(namespace), name }
    }

    fn granted_by(&self, rule: &Value) -> Option<Grant> {
        let lists = |key: &str, wanted: &str| rule[key].texts().any(|listed| listed == "*" || listed == wanted);
        let names = rule["resourceNames"].items();
        let applies = lists("apiGroups", self.group)
            && lists("resources", self.resource)
            && self.verbs.iter().any(|verb| lists("verbs", verb))
            && (names.is_empty() || names.iter().any(|name| name == self.name));
        applies.then_some(if names.is_empty() { Grant::Broad } else { Grant::ByName })
    }
}

impl<'a> Cluster<'a> {
    pub fn grant(&self, workload: &Workload<'a>, access: Access<'_>) -> Option<Grant> {
        let local = access.namespace.into_iter().flat_map(|namespace| self.within(namespace, GROUP, "RoleBinding"));
        let bindings = self.all(GROUP, "ClusterRoleBinding").chain(local).filter(|it| self.binds(it, workload));
        bindings.filter_map(|binding| self.grant_through(binding, access)).max()
    }

    fn binds(&self, binding: &'a Object, workload: &Workload<'a>) -> bool {
        let account = format!("system:serviceaccount:{}:{}", workload.namespace, workload.service_account());
        let groups = ["system:serviceaccounts".to_owned(), format!("system:serviceaccounts:{}", workload.namespace)];
        binding.value["subjects"].items().iter().any(|subject| match (subject["kind"].text(), subject["name"].text()) {
            ("ServiceAccount", name) => {
                let namespace = subject["namespace"].as_str().unwrap_or(self.namespace_of(binding));
                name == workload.service_account() && namespace == workload.namespace
            }
            ("User", name) => name == account,
            ("Group", name) => groups.iter().any(|group| group == name),
            _ => false,
        })
    }

    fn grant_through(&self, binding: &'a Object, access: Access<'_>) -> Option<Grant> {
        let name = binding.at(&["roleRef", "name"]).text();
        let role = match (binding.at(&["roleRef", "kind"]).text(), name) {
            ("Role", _) => self.find(self.namespace_of(binding), GROUP, "Role", name)?,
            // Every cluster has these, so no chart renders them.
            (_, "cluster-admin") => return Some(Grant::Broad),
            (_, "admin" | "edit") => return access.namespace.map(|_| Grant::Broad),
            _ => self.all(GROUP, "ClusterRole").find(|role| role.name() == name)?,
        };
        let selectors = role.at(&["aggregationRule", "clusterRoleSelectors"]).items();
        let is_part = |part: &&Object| selectors.iter().any(|selector| selector::selects(selector, part.labels()));
        let roles = self.all(GROUP, "ClusterRole").filter(is_part).chain([role]);
        roles.flat_map(|role| role.value["rules"].items()).filter_map(|rule| access.granted_by(rule)).max()
    }
}
