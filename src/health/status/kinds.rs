//! Finds where an API server keeps a kind: from the release if it can, else by asking the cluster.

use anyhow::{Result, bail};

use super::release::{WantedObject, WatchedRelease};
use crate::cluster::{Cluster, Query, Resource, refusal};
use crate::crd::Crd;
use crate::k8s::{Object, builtin, names};
use crate::util::error::problem;

pub fn group_of(resource: &Resource) -> &str {
    resource.api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A kind that Kubernetes or one of the release's CRDs defines. A bare `Secret` is Kubernetes's own.
pub fn known(release: &WatchedRelease, wanted: &WantedObject<'_>) -> Option<Resource> {
    let kind = &wanted.kind.kind;
    // Nobody waits for Kubernetes' own Binding, and operators use that name too.
    let built_in = builtin::api_version_of(kind)
        .filter(|api_version| (*api_version, kind.as_str()) != ("v1", "Binding"))
        .map(|api_version| Resource::new(api_version, kind, &names::plural_of(kind), !builtin::is_cluster_wide(kind)));
    let defined = Crd::among(&release.objects).filter(|crd| crd.resource_kind() == wanted.kind.kind);
    let mut resources = built_in.into_iter().chain(defined.filter_map(Resource::defined_by));
    let mut resource = resources.find(|resource| wanted.kind.matches(group_of(resource), &resource.kind))?;
    if let Some(rendered) = wanted.api_version {
        rendered.clone_into(&mut resource.api_version);
    }
    Some(resource)
}

/// How the cluster serves any other kind, if it does.
pub fn served(cluster: &Cluster, wanted: &WantedObject<'_>) -> Result<Option<Resource>> {
    if let Some(api_version) = wanted.api_version {
        return cluster.discover(api_version, &wanted.kind.kind);
    }
    // A cluster's CRDs can be hundreds of megabytes, so only those whose plural could be the kind's are read.
    let mut stem = wanted.kind.kind.to_lowercase();
    stem.pop();
    let could_be = |name: &str| {
        let (plural, group) = name.split_once('.').unwrap_or_default();
        plural.starts_with(&stem) && plural.len() <= stem.len() + 3 && wanted.kind.matches(group, &wanted.kind.kind)
    };
    let mut found = Vec::new();
    for listed in cluster.list_metadata(&Resource::crds(), Query::default())?.iter().filter(|crd| could_be(crd.name()))
    {
        let object = cluster.get(&Resource::crds(), None, listed.name())?;
        found.extend(
            Crd::among(&object).filter(|crd| crd.resource_kind() == wanted.kind.kind).filter_map(Resource::defined_by),
        );
    }
    if let [first, second, ..] = &found[..] {
        bail!(problem(
            format!("in kptfile, the kind {} could be {first} or {second}", wanted.kind),
            format!("name its group: {}.{}", first.kind, group_of(first))
        ));
    }
    Ok(found.pop())
}

/// The CRD of a kind, if it has one that the user may read.
pub fn definition(cluster: &Cluster, resource: &Resource) -> Result<Option<Object>> {
    Ok(if_allowed(cluster.get(&Resource::crds(), None, &resource.to_string()))?.flatten())
}

/// None where the answer is that the user lacks the right.
pub fn if_allowed<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if refusal(&error).is_some_and(|refusal| refusal.is_forbidden()) => Ok(None),
        answer => answer.map(Some),
    }
}
