//! A rendered release, and the cluster that it is meant for.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::commands::Commands;
use crate::checks::{Installer, Release};
use crate::cluster::{Cluster, ClusterFlags};
use crate::crd::{self, Crd};
use crate::helm::chart::Chart;
use crate::helm::render::{RenderOptions, Secrets};
use crate::k8s::Object;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::profiles;
use crate::util::context::Context;
use crate::util::text::word;

pub struct Subject {
    pub cluster: Cluster,
    pub chart: Chart,
    pub options: RenderOptions,
    /// What was given on top of the chart's own values.
    pub values: Value,
    pub objects: Vec<Object>,
    pub commands: Commands,
    pub installer: Installer<'static>,
}

impl Subject {
    pub fn load(
        context: &Context,
        chart: Option<&Path>,
        profile: Option<&str>,
        flags: &RenderFlags,
        at: &ClusterFlags,
        reuses_values: bool,
    ) -> Result<Self> {
        let mut target = Target::load(context, chart, flags)?;
        if let Some(profile) = profile {
            target.options = profiles::plan(&target, &[profile.to_owned()], &[])?.remove(0).options;
        }
        let cluster = Cluster::connect(context, at)?;
        // The chart may not render without the release's values.
        if reuses_values
            && let Some(last) = cluster.history(&target.options.name, &target.options.namespace)?.revision()
        {
            target.options.values.insert(0, last.values.clone());
        }
        let mut objects = target.render(context)?;
        // An archive has no kptfile, but its CRDs name the release that it was built for.
        if target.package.is_none()
            && let Some((name, namespace)) = built_for(&objects)
        {
            let wanted = (flags.name.clone().unwrap_or(name), flags.namespace.clone().unwrap_or(namespace));
            if (&wanted.0, &wanted.1) != (&target.options.name, &target.options.namespace) {
                (target.options.name, target.options.namespace) = wanted;
                objects = target.render(context)?;
            }
        }
        let mut subject = Self::new(context, cluster, (target, objects), flags, at)?;
        subject.commands.apply.extend(profile.map(|name| format!(" --profile {}", word(name))));
        Ok(subject)
    }

    /// For a chart that is rendered already. `flags` and `at` go into the commands that findings advise.
    pub fn new(
        context: &Context,
        cluster: Cluster,
        (target, objects): (Target, Vec<Object>),
        flags: &RenderFlags,
        at: &ClusterFlags,
    ) -> Result<Self> {
        let values = target.options.supplied_values()?;
        let commands = Commands::new(context, &target, &Secrets::by_key(&values), flags, at);
        let Target { chart, options, .. } = target;
        Ok(Self { cluster, chart, options, values, objects, commands, installer: Installer::named(None) })
    }

    /// The release, as the plan and the checks take it.
    pub fn release_of<'a>(&'a self, objects: &'a [Object], existing: &'a [Object]) -> Release<'a> {
        let release = Release::rendered(&self.options, objects, existing);
        Release { chart: Some(&self.chart), values: &self.values, installer: self.installer, ..release }
    }

    /// The release's name and namespace, as [`Crd::owner`] gives them.
    pub fn release(&self) -> (&str, &str) {
        (&self.options.name, &self.options.namespace)
    }
}

fn built_for(objects: &[Object]) -> Option<(String, String)> {
    let mut extracted = Crd::among(objects).filter(|crd| crd.annotation(crd::DIGEST).is_some());
    extracted.find_map(Crd::owner).map(|(name, namespace)| (name.to_owned(), namespace.to_owned()))
}
