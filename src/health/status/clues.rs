//! Says which Secret or namespace that an unhealthy object refers to does not exist.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::kinds::if_allowed;
use crate::cluster::{Cluster, Query, Resource};
use crate::health::Judged;
use crate::k8s::references::{self, Reference, Usage};
use crate::k8s::{Object, ObjectRef};
use crate::util::context::Context;

/// A reference that something has to be there for, and the namespace that it points into.
pub fn needed<'a>(object: &'a Object, home: &'a str) -> impl Iterator<Item = (&'a str, Reference<'a>)> {
    let needed = references::of(object).into_iter().filter(|reference| !reference.optional);
    needed.filter_map(move |reference| match (reference.namespace, reference.access) {
        (Some(stated), _) => Some((stated, reference)),
        (None, Usage::Read) => Some((object.namespace().unwrap_or(home), reference)),
        (None, Usage::Written) => None,
    })
}

pub fn namespaces() -> Resource {
    Resource::new("v1", "Namespace", "namespaces", false)
}

/// Clues only explain a verdict, so a failure to find them does not hold it back.
///
/// An object without a namespace is taken to mean Secrets in `home`, where its controller is likely to run.
pub fn add<'a>(
    context: &Context,
    cluster: &Cluster,
    judged: &mut [Judged],
    live: impl Fn(&ObjectRef) -> Option<&'a Object>,
    home: &'a str,
) {
    let mut seen: BTreeMap<&str, NamespaceContents> = BTreeMap::new();
    for unhealthy in judged.iter_mut().filter(|object| object.is_unhealthy()) {
        for (namespace, reference) in live(&unhealthy.id).into_iter().flat_map(|object| needed(object, home)) {
            let contents = seen.entry(namespace).or_insert_with(|| {
                look_into(cluster, namespace).unwrap_or_else(|error| {
                    context.warn(format!("cannot look for Secrets in {namespace}: {error:#}"));
                    NamespaceContents::Hidden
                })
            });
            let (field, secret) = (reference.path.join("."), format!("Secret {namespace}/{}", reference.name));
            let clue = match contents {
                NamespaceContents::NoNamespace => {
                    format!("{field} refers to {secret}, but the namespace {namespace} does not exist")
                }
                _ if reference.access == Usage::Written => continue,
                NamespaceContents::Secrets(names) if names.contains(reference.name) => continue,
                NamespaceContents::Secrets(_) => format!("{field} refers to {secret}, which does not exist"),
                NamespaceContents::Hidden => {
                    format!("{field} refers to {secret}, which was not checked: Secrets there cannot be listed")
                }
            };
            if !unhealthy.clues.contains(&clue) {
                unhealthy.clues.push(clue);
            }
        }
    }
}

enum NamespaceContents {
    NoNamespace,
    Secrets(BTreeSet<String>),
    Hidden,
}

fn look_into(cluster: &Cluster, namespace: &str) -> Result<NamespaceContents> {
    if let Some(None) = if_allowed(cluster.get(&namespaces(), None, namespace))? {
        return Ok(NamespaceContents::NoNamespace);
    }
    let secrets =
        if_allowed(cluster.list_names(&Resource::secrets(), Query { namespace: Some(namespace), labels: None }))?;
    Ok(secrets.map_or(NamespaceContents::Hidden, |secrets| {
        NamespaceContents::Secrets(secrets.iter().map(|secret| secret.name().to_owned()).collect())
    }))
}
