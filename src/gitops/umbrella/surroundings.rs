//! Which of the other packages' objects bear on a package's checks.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;

use super::rendered::RenderedPackage;
use super::store::DiskStore;
use crate::checks::{self, Visibility};
use crate::crd::Crd;
use crate::k8s::references;
use crate::k8s::{Object, Scopes};
use crate::package::target::Target;
use crate::release::paths;
use crate::util::value::set_at;

/// The packages to which an object matters.
pub enum Reach {
    Cluster,
    /// Those that have, or refer to, something in the namespace.
    Namespace(String),
    /// The same; and one that calls this Service needs what stands behind it.
    Service {
        namespace: String,
        name: String,
    },
    /// Those with resources of the kind that this CRD defines.
    Definition {
        group: String,
        kind: String,
    },
    /// Those that call one of its package's Services.
    Callers,
}

impl Reach {
    pub fn of(object: &Object) -> Option<Self> {
        if let Some(crd) = Crd::new(object) {
            return Some(Self::Definition { group: crd.resource_group().into(), kind: crd.resource_kind().into() });
        }
        let namespace = object.namespace().unwrap_or_default().to_owned();
        Some(match checks::needed_by_others(object) {
            _ if object.is_hook() && !object.hooks().any(|event| event.ends_with("-install")) => return None,
            _ if object.kind() == "Service" => Self::Service { namespace, name: object.name().to_owned() },
            Some(Visibility::Cluster) => Self::Cluster,
            Some(Visibility::Namespace) => Self::Namespace(namespace),
            None => Self::Callers,
        })
    }
}

/// What a package's objects point at.
pub struct PackageNeeds<'a> {
    namespaces: BTreeSet<&'a str>,
    /// By namespace and name.
    services: BTreeSet<(&'a str, &'a str)>,
    /// By group and kind, less those that it defines itself.
    kinds: BTreeSet<(&'a str, &'a str)>,
}

impl<'a> PackageNeeds<'a> {
    pub fn of(objects: &'a [Object], namespace: &'a str) -> Self {
        let called = objects.iter().flat_map(Object::webhook_clients).map(|client| &client["service"]);
        let mut services: BTreeSet<_> =
            called.filter_map(|service| service["namespace"].as_str().zip(service["name"].as_str())).collect();
        let mut namespaces: BTreeSet<&str> = services.iter().map(|(namespace, _)| *namespace).collect();
        namespaces.insert(namespace);
        let mut kinds: BTreeSet<_> = objects.iter().map(|object| (object.group(), object.kind())).collect();
        for object in objects {
            namespaces.extend(object.namespace());
            namespaces.extend(references::of(object).iter().filter_map(|reference| reference.namespace));
            if let Some(crd) = Crd::new(object) {
                kinds.remove(&(crd.resource_group(), crd.resource_kind()));
            } else if object.is("", "Service") {
                services.remove(&(object.namespace().unwrap_or(namespace), object.name()));
            }
        }
        Self { namespaces, services, kinds }
    }

    /// Loads the objects that it needs of the other packages.
    pub fn gather<'s>(
        mut self,
        store: &DiskStore,
        others: impl Iterator<Item = &'s RenderedPackage>,
    ) -> Result<Vec<Object>> {
        let mut gathered = Vec::new();
        for rendered in others {
            let is_called = rendered.shared.iter().any(|shared| {
                matches!(&shared.reach, Reach::Service { namespace, name }
                    if self.services.contains(&(namespace.as_str(), name.as_str())))
            });
            for shared in rendered.shared.iter().filter(|shared| self.takes(&shared.reach, is_called)) {
                gathered.push(placed(store.object(&shared.object)?, shared.namespace.as_deref(), shared.file.clone()));
            }
        }
        Ok(gathered)
    }

    fn takes(&mut self, reach: &Reach, is_called: bool) -> bool {
        match reach {
            Reach::Cluster => true,
            Reach::Namespace(namespace) | Reach::Service { namespace, .. } => {
                is_called || self.namespaces.contains(namespace.as_str())
            }
            // One definition of a kind is enough.
            Reach::Definition { group, kind } => {
                self.kinds.extract_if(.., |wanted| *wanted == (group.as_str(), kind.as_str())).next().is_some()
            }
            Reach::Callers => is_called,
        }
    }
}

/// A release's objects as another release sees them: with their namespaces, and with paths that lead to their chart.
pub fn as_installed(objects: &[Object], target: &Target) -> Vec<Object> {
    let (scopes, root) = (Scopes::of(objects), paths::ChartRoot::new(&target.chart, &target.path));
    let installed = |object: &Object| {
        let id = scopes.place(object.id(), &target.options.namespace);
        placed(object.clone(), id.namespace.as_deref(), root.join(&object.origin.file))
    };
    objects.iter().map(installed).collect()
}

/// The objects, each of which is given the namespace if it needs one and names none.
pub fn in_namespace(objects: &[Object], namespace: &str) -> Vec<Object> {
    let scopes = Scopes::of(objects);
    let place = |object: &Object| {
        placed(object.clone(), scopes.place(object.id(), namespace).namespace.as_deref(), object.origin.file.clone())
    };
    objects.iter().map(place).collect()
}

fn placed(mut object: Object, namespace: Option<&str>, file: String) -> Object {
    if let (None, Some(namespace)) = (object.namespace(), namespace) {
        set_at(Arc::make_mut(&mut object.value), &["metadata", "namespace"], namespace.into());
    }
    object.origin.file = file;
    object
}
