//! `verify --umbrella`: every HelmRelease of an umbrella, checked as Flux will deploy it.
//!
//! A package's checks need the others' objects, so there are two passes. The first renders each package and puts the
//! render aside on disk; the second takes one render up at a time, with the few objects of the others that bear on it.

mod check;
mod crd_setting;
mod fetch;
mod plan;
mod post_render;
mod render;
mod shelf;
mod spool;
mod summary;
mod surroundings;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Result, bail};

use self::plan::Entry;
use self::spool::Spool;
use super::target::{RenderFlags, Target, read_objects};
use super::verify::{self, VerifyOptions, is_allowed};
use crate::checks::umbrella::{self, Inventory, Package, Umbrella, package_unverified};
use crate::context::{Context, Outcome};
use crate::error::problem;
use crate::flux::HelmRelease;
use crate::kube::Object;
use crate::render::Helm;
use crate::report::Report;
use crate::source::Fetcher;
use crate::{text, threads};

#[derive(Debug, Default)]
pub struct UmbrellaOptions {
    /// The HelmReleases to verify; none means all.
    pub only: Vec<String>,
    /// Local charts, by the HelmRelease whose source they replace.
    pub packages: Vec<(String, PathBuf)>,
    /// Files of objects that the cluster already has.
    pub existing: Vec<PathBuf>,
}

/// What both passes share.
struct Run<'a> {
    context: &'a Context,
    umbrella: &'a Target,
    /// The umbrella's objects, then those that the cluster already has.
    cluster: &'a [Object],
    entries: &'a [Entry<'a>],
    helm: &'a Helm,
    fetcher: Fetcher,
    spool: Spool,
    /// Found when a finding first needs one, since that takes a render.
    crd_settings: OnceLock<crd_setting::Settings>,
}

pub fn run(context: &Context, chart: Option<&Path>, flags: &RenderFlags, options: &UmbrellaOptions) -> Result<Outcome> {
    let (umbrella, helm) = (Target::load(context, chart, flags)?, Helm::locate(context)?);
    let objects = helm.render(&umbrella.chart, &umbrella.options)?;
    if HelmRelease::among(&objects).next().is_none() {
        return without_releases(context, &umbrella, options);
    }
    let existing =
        options.existing.iter().map(|file| read_objects(context, file)).collect::<Result<Vec<_>>>()?.concat();
    let mut cluster = surroundings::as_installed(&objects, &umbrella, &umbrella.options.namespace);
    cluster.extend(existing.iter().cloned());
    let own = &cluster[..objects.len()];
    let entries = plan::entries(context, own, options)?;
    let (fetcher, spool) = (Fetcher::new(context)?, Spool::new()?);
    let run = Run {
        context,
        umbrella: &umbrella,
        cluster: &cluster,
        entries: &entries,
        helm: &helm,
        fetcher,
        spool,
        crd_settings: OnceLock::new(),
    };

    let (report, of_umbrella) = threads::both(
        || run.verify_packages(own),
        || options.only.is_empty().then(|| run.check_umbrella(&objects, &existing)).transpose(),
    );
    let mut report = report?;
    if let Some(findings) = of_umbrella? {
        let findings = findings.into_iter().chain(package_unverified::kustomizations(own));
        report.findings.extend(findings.filter(|finding| !is_allowed(umbrella.kptfile(), finding)));
    }
    report.print(context)
}

impl Run<'_> {
    fn verify_packages(&self, own: &[Object]) -> Result<Report> {
        let renders = self.render_all();
        let shelves: Vec<_> = renders.iter().map(|render| render.as_ref()?.as_ref().ok()).collect();
        let packages: Vec<Package<'_>> =
            self.entries.iter().zip(&shelves).map(|(entry, shelf)| entry.package(*shelf)).collect();

        let mut report = self.check_all(&packages, &shelves)?;
        for (package, render) in packages.iter().zip(&renders) {
            if let Some(Err(obstacle)) = render {
                report.findings.push(package_unverified::stopped(package, obstacle));
            }
        }
        let own = Inventory::new(&self.umbrella.chart, &self.umbrella.options.namespace, own);
        let whole = Umbrella { own: &own, packages, cluster: self.cluster };
        report.findings.extend(umbrella::across_packages(&whole));
        report.findings.retain(|finding| !is_allowed(self.umbrella.kptfile(), finding));
        summary::add(&mut report, &whole.packages, self.context.strict);
        Ok(report)
    }
}

/// An umbrella whose packages are subcharts is one release, which plain `verify` checks.
fn without_releases(context: &Context, umbrella: &Target, options: &UmbrellaOptions) -> Result<Outcome> {
    let (name, subcharts) = (umbrella.chart.name(), umbrella.chart.subcharts()?.len());
    if subcharts == 0 || !options.only.is_empty() || !options.packages.is_empty() {
        bail!(problem(
            format!("{name} renders no Flux HelmRelease"),
            "enable a package with --set or -f; for any other chart, leave out --umbrella"
        ));
    }
    let subcharts = text::count(subcharts, "subchart");
    context.note(format!("{name} renders no Flux HelmRelease, so it is verified as one release, with its {subcharts}"));
    let options = VerifyOptions { existing: options.existing.clone(), ..VerifyOptions::default() };
    verify::report(context, umbrella, &options)?.print(context)
}
