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

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use self::plan::Entry;
use self::spool::Spool;
use crate::checks::umbrella::{self, Inventory, Package, Umbrella, package_unverified};
use crate::context::Context;
use crate::kube::Object;
use crate::package::target::Target;
use crate::package::verify::is_allowed;
use crate::release::manifests::read_objects;
use crate::render::Helm;
use crate::report::Report;
use crate::source::Fetcher;
use crate::threads;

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

/// `objects` are what the umbrella renders.
pub fn verify(context: &Context, umbrella: &Target, objects: &[Object], options: &UmbrellaOptions) -> Result<Report> {
    let helm = Helm::locate(context)?;
    let existing = read_objects(context, &options.existing)?;
    let mut cluster = surroundings::as_installed(objects, umbrella, &umbrella.options.namespace);
    cluster.extend(existing.iter().cloned());
    let own = &cluster[..objects.len()];
    let entries = plan::entries(context, own, options)?;
    let (fetcher, spool) = (Fetcher::new(context)?, Spool::new()?);
    let run = Run {
        context,
        umbrella,
        cluster: &cluster,
        entries: &entries,
        helm: &helm,
        fetcher,
        spool,
        crd_settings: OnceLock::new(),
    };

    let (report, of_umbrella) = threads::both(
        || run.verify_packages(own),
        || options.only.is_empty().then(|| run.check_umbrella(objects, &existing)).transpose(),
    );
    let mut report = report?;
    if let Some(findings) = of_umbrella? {
        let findings = findings.into_iter().chain(package_unverified::kustomizations(own));
        report.findings.extend(findings.filter(|finding| !is_allowed(umbrella.kptfile(), finding)));
    }
    Ok(report)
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
