//! Many releases: every Flux HelmRelease and Argo CD Application of an umbrella, as its controller will deploy it.
//!
//! A package's checks need the others' objects, so `verify` has two passes. The first renders each package and puts the
//! render aside on disk; the second takes one render up at a time, with the few objects of the others that bear on it.

mod check;
pub mod compare;
mod contents;
mod crd_setting;
mod fetch;
mod first_pass;
pub mod member;
mod order;
mod plan;
mod post_render;
mod preflight;
mod rehearse;
mod render;
mod rendered;
mod store;
mod summary;
mod surroundings;
mod value_files;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};

use self::contents::{Contents, Reading, holds_no_package};
use self::order::Order;
use self::plan::Entry;
pub use self::preflight::preflight;
pub use self::rehearse::rehearse;
use self::render::Renderer;
use self::store::DiskStore;
pub use crate::checks::umbrella::nested;
use crate::checks::umbrella::{self, Inventory, Umbrella, UmbrellaPackage, package_unverified};
use crate::gitops::flux::HelmRelease;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::release::manifests::read_objects;
use crate::report::Report;
use crate::util::context::Context;
use crate::util::threads;

/// The flags of `verify`, `diff`, `preflight` and `rehearse` for an umbrella.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Umbrellas")]
pub struct UmbrellaOptions {
    /// Take each release of a chart, a file or a folder, as Flux, Argo CD, kustomize or helmfile will deploy it
    #[arg(long)]
    pub umbrella: bool,
    /// Run helmfile on the path, whatever its name. A helmfile can run any command
    #[arg(long = "helmfile", requires = "umbrella")]
    pub is_helmfile: bool,
    /// Take only this HelmRelease or Application (NAME, or NAMESPACE/NAME)
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "umbrella")]
    pub only: Vec<String>,
    /// Take this package's chart from a local package, chart or archive
    #[arg(long = "package", value_name = "NAME=DIR", value_parser = substitution, requires = "umbrella")]
    pub packages: Vec<(String, PathBuf)>,
    /// Files of objects that the cluster already has. Only some commands have that flag.
    #[arg(skip)]
    pub existing: Vec<PathBuf>,
}

pub fn substitution(argument: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = argument.split_once('=').filter(|(name, dir)| !name.is_empty() && !dir.is_empty());
    parts.map(|(name, dir)| (name.to_owned(), dir.into())).ok_or("write the package's name, `=`, and a folder")
}

pub enum UmbrellaResult {
    Report(Box<Report>),
    /// The chart asks no controller for anything.
    PlainChart(Box<Target>),
}

/// What both passes share.
struct VerifyRun<'a> {
    context: &'a Context,
    renderer: &'a Renderer<'a>,
    contents: &'a Contents,
    settings: &'a Settings,
    entries: &'a [Entry<'a>],
    store: DiskStore,
    /// Found when a finding first needs one, since that takes a render.
    crd_settings: OnceLock<crd_setting::CrdSettingPaths>,
}

pub fn verify(
    context: &Context,
    path: Option<&Path>,
    flags: &RenderFlags,
    options: &UmbrellaOptions,
) -> Result<UmbrellaResult> {
    let (renderer, existing) = (Renderer::new(context)?, read_objects(context, &options.existing)?);
    let reading = Reading { path, original: None, flags, existing: &existing, is_helmfile: options.is_helmfile };
    let mut clusters = Contents::read(&renderer, &reading)?;
    if clusters.iter().all(Contents::is_empty) {
        let contents = clusters.swap_remove(0);
        let Some((target, _)) = contents.chart else { bail!(holds_no_package(&contents.name)) };
        return Ok(UmbrellaResult::PlainChart(target.into()));
    }
    let entries: Vec<Vec<Entry<'_>>> = clusters.iter().map(|contents| plan::entries(contents, options)).collect();
    plan::check_flags(context, &entries.iter().flatten().collect::<Vec<_>>(), options)?;
    let mut reports = Vec::new();
    for (contents, entries) in clusters.iter().zip(&entries) {
        let (store, crd_settings) = (DiskStore::new()?, OnceLock::new());
        let settings = contents.settings(context)?;
        let run =
            VerifyRun { context, renderer: &renderer, contents, settings: &settings, entries, store, crd_settings };
        reports.push((contents.cluster_folder.clone(), run.verify(options.only.is_empty())?));
    }
    Ok(UmbrellaResult::Report(Box::new(summary::of_clusters(reports))))
}

impl VerifyRun<'_> {
    fn verify(&self, is_whole: bool) -> Result<Report> {
        let chart = self.contents.chart.as_ref();
        let (report, of_chart) = threads::both(
            || self.verify_packages(is_whole),
            || chart.filter(|_| is_whole).map(|(target, objects)| self.check_chart(target, objects)).transpose(),
        );
        let mut report = report?;
        if let Some(findings) = of_chart? {
            report.findings.extend(findings);
            self.settings.allowed.apply(self.context, &mut report, |_| false);
        }
        Ok(report)
    }

    fn verify_packages(&self, is_whole: bool) -> Result<Report> {
        let (contents, order, renders) = (self.contents, Order::of(self.contents), self.render_all());
        let rendered: Vec<_> = renders.iter().map(|render| render.as_ref()?.as_ref().ok()).collect();
        let packages: Vec<UmbrellaPackage<'_>> =
            self.entries.iter().zip(&rendered).map(|(entry, rendered)| entry.package(*rendered)).collect();

        let ready: Vec<_> =
            self.entries.iter().zip(&rendered).filter_map(|(entry, it)| Some((entry, (*it)?))).collect();
        let mut report = self.check_all(&ready)?;
        for (package, render) in packages.iter().zip(&renders) {
            if let Some(Err(obstacle)) = render {
                report.findings.push(package_unverified::stopped(package, obstacle));
            }
        }
        if is_whole {
            let here = ready.iter().filter(|(it, _)| it.deployment.remote_cluster.is_none());
            report.findings.extend(self.check_loose_objects(here.map(|(_, rendered)| *rendered))?);
            report.findings.extend(contents.not_followed.iter().cloned().chain(order.findings()));
        }
        let listed = contents.listings.iter().flat_map(|it| &it.releases).map(|it| it.deployment().key());
        let whole = Umbrella {
            own: &Inventory::of_objects(contents.own()),
            own_resources: order.own_resources(),
            packages,
            cluster: contents.cluster(),
            releases: HelmRelease::among(contents.cluster()).map(HelmRelease::key).chain(listed).collect(),
            is_whole_cluster: contents.chart.is_some()
                || (contents.batches.len() > 1 && contents.not_followed.is_empty()),
        };
        report.findings.extend(umbrella::across_packages(&whole));
        self.settings.allowed.apply(self.context, &mut report, |_| false);
        let mut report = report.less_hidden(self.context);
        let own = if is_whole { contents.own() } else { &[] };
        summary::add(&mut report, self.entries, &rendered, own, self.context.strict);
        Ok(report)
    }
}
