//! `ref-missing`: a binding names a role that nothing provides. The API server takes it, and it grants nothing.

use std::collections::HashSet;

use crate::checks::Release;
use crate::k8s::rbac::GROUP;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::report::{CheckId, Finding};
use crate::util::text;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let is_role = |object: &&Object| object.is(GROUP, "Role") || object.is(GROUP, "ClusterRole");
    let bindings = release.objects.iter().filter(|it| it.group() == GROUP && it.kind().ends_with("RoleBinding"));
    let bindings: Vec<(&Object, ObjectRef)> = bindings.map(|binding| (binding, role_of(release, binding))).collect();
    let provided: HashSet<ObjectRef> = release.all().filter(is_role).map(|role| release.id(role)).collect();
    let bound: HashSet<&ObjectRef> = bindings.iter().map(|(_, role)| role).collect();
    let mut unbound: Vec<ObjectRef> = release.objects.iter().filter(is_role).map(|role| release.id(role)).collect();
    unbound.retain(|role| !bound.contains(role));

    let finding = |(binding, role): &(&Object, ObjectRef)| {
        let message = format!("nothing provides {}, so this binding grants nothing", role.in_full());
        let finding = match meant(role, &unbound) {
            Some(meant) => Finding::warning(CheckId::RefMissing, binding.id(), message)
                .detail("renders", format!("{}, which is bound to nobody", meant.in_full()))
                .edit(format!(
                    "name {meant} in roleRef; a deployed binding must get a new name too, since roleRef cannot change"
                )),
            None => Finding::note(CheckId::RefMissing, binding.id(), message)
                .help("create the role before the install; if the cluster has it, pass it with --existing"),
        };
        finding.at(release.locate(binding, &["roleRef", "name"]))
    };
    let is_missing = |role: &ObjectRef| !role.name.is_empty() && !provided.contains(role) && !is_built_in(role);
    bindings.iter().filter(|(_, role)| is_missing(role)).map(finding).collect()
}

fn role_of<'a>(release: &Release<'a>, binding: &'a Object) -> ObjectRef {
    let reference = &binding.value["roleRef"];
    let namespace = (reference["kind"] == "Role").then(|| release.namespace_of(binding));
    ObjectRef::new(GROUP, reference["kind"].text(), namespace, reference["name"].text())
}

fn is_built_in(role: &ObjectRef) -> bool {
    let name = role.name.as_str();
    match role.namespace.as_deref() {
        None => ["cluster-admin", "admin", "edit", "view"].contains(&name) || name.starts_with("system:"),
        Some("kube-system" | "kube-public") => {
            name == "extension-apiserver-authentication-reader" || name.starts_with("system:")
        }
        Some(_) => false,
    }
}

/// The same name as another kind or elsewhere, that name with a prefix gained or lost, or a misspelling.
fn meant<'r>(role: &ObjectRef, unbound: &'r [ObjectRef]) -> Option<&'r ObjectRef> {
    let extends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|prefix| prefix.ends_with(['-', ':']));
    let near = text::nearest(&role.name, unbound.iter().map(|other| other.name.as_str()));
    let misspelt = unbound.iter().find(|other| Some(other.name.as_str()) == near);
    misspelt.or_else(|| unbound.iter().find(|it| extends(&it.name, &role.name) || extends(&role.name, &it.name)))
}
