//! `rehearse`: installs or upgrades a chart on a throwaway control plane.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::cluster::rehearsal::{self, OldRelease, RehearsalOptions};
use crate::gitops::umbrella::{self, UmbrellaOptions};
use crate::helm::chart::values;
use crate::package::remote::SourceFlags;
use crate::package::target::{RenderFlags, Target};
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Args)]
#[command(group(
    clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["profiles", "take_ownership", "reuse_values", "repo", "versions"])
))]
pub struct RehearseOptions {
    /// A chart's folder, archive, URL or name [default: the package's chart]
    chart: Option<PathBuf>,
    /// Install this chart or package first, and upgrade from it
    #[arg(long, value_name = "OLD")]
    from: Option<PathBuf>,
    /// Install OLD with the values in this file [default: those of the new release]
    #[arg(long, value_name = "FILE", requires = "from")]
    from_values: Vec<PathBuf>,
    /// Objects that the cluster already has
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Rehearse only this profile of kptfile [default: the chart's defaults, and every profile]
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Let Helm take over objects and fields that are not the release's, as Flux does
    #[arg(long)]
    take_ownership: bool,
    /// Upgrade with Helm's --reuse-values, which keeps OLD's defaults too
    #[arg(long, requires = "from")]
    reuse_values: bool,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
}

pub fn run(context: &Context, options: &RehearseOptions) -> Result<Outcome> {
    if options.umbrella.umbrella {
        return run_on_umbrella(context, options);
    }
    let given: Vec<&Path> = options.from.iter().chain(&options.chart).map(PathBuf::as_path).collect();
    let mut named = options.source.resolve(context, &given)?;
    let target = match named.pop_if(|_| options.chart.is_some()) {
        Some(chart) => chart.load(context, &options.render)?,
        None => Target::load(context, None, &options.render)?,
    };
    let old = named.pop().map(|old| old.load(context, &RenderFlags::default())).transpose()?;
    let values =
        options.from_values.iter().map(|file| values::read(&context.path(file))).collect::<Result<Vec<_>>>()?;
    let values = (!values.is_empty()).then_some(values);
    let options = RehearsalOptions {
        old: old.as_ref().map(|old| OldRelease { chart: &old.chart, path: &old.path, values, must_install: true }),
        profiles: &options.profiles,
        existing: &options.existing,
        take_ownership: options.take_ownership,
        reuse_values: options.reuse_values,
    };
    rehearsal::rehearse(context, &target, &options)?.print(context)
}

fn run_on_umbrella(context: &Context, options: &RehearseOptions) -> Result<Outcome> {
    let packages = &UmbrellaOptions { existing: options.existing.clone(), ..options.umbrella.clone() };
    let RenderFlags { name, namespace, kube_version, api_versions, .. } = options.render.clone();
    let values_files = options.from_values.clone();
    let own = RenderFlags { name, namespace, kube_version, api_versions, values_files, ..RenderFlags::default() };
    let old_flags = if options.from_values.is_empty() { &options.render } else { &own };
    let old = options.from.as_deref().map(|path| (path, old_flags));
    umbrella::rehearse(context, options.chart.as_deref(), &options.render, old, packages)?.print(context)
}
