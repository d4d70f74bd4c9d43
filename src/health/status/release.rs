//! What a release should have on the cluster.

use anyhow::{Result, bail};

use super::StatusOptions;
use crate::gitops::argocd;
use crate::health::config::{HealthConfig, KindName};
use crate::health::dependencies;
use crate::k8s::{Object, ObjectRef};
use crate::package::Kptfile;
use crate::package::PackageFile;
use crate::package::definitions::config_of;
use crate::package::target::Target;
use crate::release::manifests::read_objects;
use crate::util::context::Context;
use crate::util::error::problem;

pub struct WatchedRelease {
    pub name: String,
    pub namespace: String,
    pub config: HealthConfig,
    /// As rendered, hooks included.
    pub objects: Vec<Object>,
}

/// An object to look for.
#[derive(Debug)]
pub struct WantedObject<'a> {
    pub kind: KindName,
    /// Known for an object that the release renders.
    pub api_version: Option<&'a str>,
    /// It means nothing if the kind turns out to have no namespaces.
    pub namespace: &'a str,
    pub name: &'a str,
    /// Whether to pass over it when the user may not see it.
    pub optional: bool,
}

impl WatchedRelease {
    pub fn load(context: &Context, options: &StatusOptions) -> Result<Self> {
        let (render, config, objects) = match &options.manifests {
            Some(file) => {
                let kptfile = Kptfile::find(&context.dir)?;
                let render = options.render.options(context, "default", kptfile.as_ref())?;
                (render, config_of(kptfile.as_ref())?, read_objects(context, &[file])?)
            }
            None => {
                let target = Target::load(context, options.chart.as_deref(), &options.render)?;
                let (config, objects) = (config_of(target.kptfile())?, target.render(context)?);
                (target.options, config, objects)
            }
        };
        if let Some(bare) = objects.iter().find(|object| object.kind().is_empty() || object.api_version().is_empty()) {
            bail!(problem(format!("an object in {} has no kind or apiVersion", bare.origin.file), "give it both"));
        }
        let release = Self { name: render.name, namespace: render.namespace, config, objects };
        if release.wanted().is_empty() {
            bail!(problem(
                "the release has no objects, so nothing is known to be healthy",
                "give the values that it was installed with, with -f or --set"
            ));
        }
        Ok(release)
    }

    /// Hooks are left out: Helm may have deleted them, or never run them.
    pub fn lasting(&self) -> impl Iterator<Item = &Object> {
        let is_hook = |object: &Object| object.is_hook() || argocd::has_hook_annotation(object);
        self.objects.iter().filter(move |object| !is_hook(object) && !object.name().is_empty())
    }

    /// Its own objects, then the others that its dependencies name.
    pub fn wanted(&self) -> Vec<WantedObject<'_>> {
        let mut outside = dependencies::names(&self.config.dependencies);
        let mut wanted = Vec::new();
        for object in self.lasting() {
            let namespace = object.namespace().unwrap_or(&self.namespace);
            let id = ObjectRef { namespace: Some(namespace.to_owned()), ..object.id() };
            let unmatched = outside.len();
            outside.retain(|name| !dependencies::is_named(&id, name));
            // The right to see that a Secret exists is the right to read it, so a gate need not have it.
            let optional = object.is("", "Secret") && outside.len() == unmatched;
            let kind = KindName { kind: id.kind, group: Some(id.group) };
            wanted.push(WantedObject {
                kind,
                api_version: Some(object.api_version()),
                namespace,
                name: object.name(),
                optional,
            });
        }
        wanted.extend(outside.into_iter().map(|name| WantedObject {
            kind: name.kind.clone(),
            api_version: None,
            namespace: name.namespace.as_deref().unwrap_or(&self.namespace),
            name: &name.name,
            optional: false,
        }));
        wanted
    }
}
