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
mod rendered;
mod store;
mod summary;
mod surroundings;

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;

use self::plan::Entry;
use self::store::DiskStore;
use crate::checks::umbrella::{self, Inventory, Package, Umbrella, package_unverified};
use crate::context::Context;
use crate::flux::HelmRelease;
use crate::kube::Object;
use crate::package::settings::Settings;
use crate::package::target::Target;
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
    settings: &'a Settings,
    /// The umbrella's objects, then those that the cluster already has.
    cluster: &'a [Object],
    entries: &'a [Entry<'a>],
    helm: &'a Helm,
    fetcher: Fetcher,
    store: DiskStore,
    /// Found when a finding first needs one, since that takes a render.
    crd_settings: OnceLock<crd_setting::Settings>,
}

/// `objects` are what the umbrella renders.
pub fn verify(context: &Context, umbrella: &Target, objects: &[Object], options: &UmbrellaOptions) -> Result<Report> {
    let settings = Settings::of(context, umbrella.package.as_ref())?;
    let helm = Helm::locate(context)?;
    let existing = read_objects(context, &options.existing)?;
    let mut cluster = surroundings::as_installed(objects, umbrella);
    cluster.extend(existing.iter().cloned());
    let own = &cluster[..objects.len()];
    let entries = plan::entries(context, own, options)?;
    let (fetcher, store) = (Fetcher::new(context)?, DiskStore::new()?);
    let run = Run {
        context,
        umbrella,
        settings: &settings,
        cluster: &cluster,
        entries: &entries,
        helm: &helm,
        fetcher,
        store,
        crd_settings: OnceLock::new(),
    };

    let (report, of_umbrella) = threads::both(
        || run.verify_packages(own),
        || options.only.is_empty().then(|| run.check_umbrella(objects, &existing)).transpose(),
    );
    let mut report = report?;
    if let Some(findings) = of_umbrella? {
        report.findings.extend(findings.into_iter().chain(package_unverified::kustomizations(own)));
        settings.allowed.apply(context, &mut report, |_| false);
    }
    Ok(report)
}

impl Run<'_> {
    fn verify_packages(&self, own: &[Object]) -> Result<Report> {
        let renders = self.render_all();
        let rendered_packages: Vec<_> = renders.iter().map(|render| render.as_ref()?.as_ref().ok()).collect();
        let packages: Vec<Package<'_>> =
            self.entries.iter().zip(&rendered_packages).map(|(entry, rendered)| entry.package(*rendered)).collect();

        let mut report = self.check_all(&packages, &rendered_packages)?;
        for (package, render) in packages.iter().zip(&renders) {
            if let Some(Err(obstacle)) = render {
                report.findings.push(package_unverified::stopped(package, obstacle));
            }
        }
        let own = Inventory::new(&self.umbrella.chart, own);
        let releases = HelmRelease::among(self.cluster).map(HelmRelease::key).collect();
        let whole = Umbrella { own: &own, packages, cluster: self.cluster, releases };
        report.findings.extend(umbrella::across_packages(&whole));
        self.settings.allowed.apply(self.context, &mut report, |_| false);
        let mut report = report.less_hidden(self.context);
        summary::add(&mut report, &whole.packages, self.context.strict);
        Ok(report)
    }
}
