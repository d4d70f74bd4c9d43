//! Which packages there are, which of them the run is about, and which come from a local chart.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use super::UmbrellaOptions;
use super::contents::Contents;
use super::contents::listed::{ChartAt, Listed, Listing};
use super::order::Order;
use super::rendered::RenderedPackage;
use crate::checks::umbrella::UmbrellaPackage;
use crate::gitops::argocd::{self, Application};
use crate::gitops::declared::{ChartSource, Controller, DeclaredRelease, Obstacle, stated};
use crate::gitops::flux::HelmRelease;
use crate::k8s::{Lookup, served_apis};
use crate::source::SourceSpec;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;

/// What asks for a package.
#[derive(Clone, Copy)]
pub enum Declaration<'a> {
    Flux(HelmRelease<'a>),
    ArgoCd(argocd::ApplicationSource<'a>),
    /// By its place among the listing's releases.
    Listed(&'a Listing, usize),
}

impl<'a> Declaration<'a> {
    pub fn listed(self) -> Option<&'a Listed> {
        if let Self::Listed(listing, place) = self { Some(&listing.releases[place]) } else { None }
    }

    /// What tells it from the other charts of its Application.
    pub fn short_name(self) -> Option<&'a str> {
        match self {
            Self::Flux(_) => None,
            Self::ArgoCd(source) => Some(source.short_name()),
            Self::Listed(listing, place) => {
                let settings = &listing.releases[place].settings;
                stated(&settings["releaseName"]).or(stated(&settings["name"]))
            }
        }
    }
}

pub struct Entry<'a> {
    pub contents: &'a Contents,
    /// The object's name: after its namespace if another has the same, and before the chart's if it has several.
    pub name: String,
    pub declaration: Declaration<'a>,
    pub deployment: DeclaredRelease<'a>,
    pub is_selected: bool,
    /// The chart that stands in for its source.
    pub local: Option<&'a Path>,
    /// Values that win over the umbrella's.
    pub further_values: Option<serde_json::Value>,
}

impl<'a> Entry<'a> {
    pub fn new(contents: &'a Contents, declaration: Declaration<'a>) -> Self {
        let deployment = match declaration {
            Declaration::Flux(release) => release.deployment(),
            Declaration::ArgoCd(source) => source.deployment(),
            Declaration::Listed(listing, place) => {
                let mut deployment = listing.releases[place].deployment();
                // Charts are known to be of one Application by that very object.
                deployment.object = listing.owner.map_or(deployment.object, |owner| &contents.own()[owner]);
                deployment
            }
        };
        Self {
            contents,
            name: deployment.object.name().to_owned(),
            declaration,
            deployment,
            is_selected: true,
            local: None,
            further_values: None,
        }
    }

    pub fn package(&'a self, rendered: Option<&'a RenderedPackage>) -> UmbrellaPackage<'a> {
        let inventory = rendered.map(|rendered| &rendered.inventory);
        UmbrellaPackage { name: &self.name, deployment: &self.deployment, is_selected: self.is_selected, inventory }
    }

    pub fn source(&self) -> Result<ChartSource, Obstacle> {
        match self.declaration {
            Declaration::Flux(release) => release.source(self.contents.cluster()),
            Declaration::ArgoCd(source) => Ok(source.chart()),
            Declaration::Listed(listing, place) => match listing.releases[place]
                .chart
                .as_ref()
                .map_err(Obstacle::clone)?
            {
                ChartAt::Source(spec) => Ok(ChartSource { spec: SourceSpec::clone(spec), ..ChartSource::default() }),
                ChartAt::Folder(_) => Err(Obstacle::Unknown(problem("its chart is a folder", "read it from there"))),
            },
        }
    }

    /// Its chart's folder, if that is in the umbrella's own repository.
    pub fn own_chart(&self) -> Option<Result<PathBuf>> {
        let path = match self.declaration {
            // A chart's packages have repositories of their own.
            Declaration::Flux(_) if self.contents.chart.is_some() => None,
            Declaration::Flux(release) => release.git_path(self.contents.cluster()),
            Declaration::ArgoCd(source) => source.git_path(source.path()),
            Declaration::Listed(listing, place) => match &listing.releases[place].chart {
                Ok(ChartAt::Folder(folder)) => return Some(Ok(folder.clone())),
                _ => None,
            },
        };
        self.contents.checkout.find(&path?)
    }

    /// Why some of its values are stand-ins.
    pub fn stand_in(&self) -> Option<&'a str> {
        let mut inputs = vec![self.deployment.object];
        match self.declaration {
            Declaration::Flux(release) => inputs.extend(release.value_holders(self.contents.cluster())),
            Declaration::ArgoCd(_) => {}
            Declaration::Listed(listing, place) => return listing.releases[place].stand_in.as_deref(),
        }
        inputs.iter().find_map(|object| self.contents.stand_ins.get(&object.id())).map(String::as_str)
    }

    /// The APIs that Helm is told of, beyond those of the command line and of CRDs.
    pub fn api_versions(&self) -> Vec<String> {
        let given = match self.declaration {
            Declaration::Flux(_) => &serde_json::Value::Null,
            Declaration::ArgoCd(source) => &source.spec["helm"]["apiVersions"],
            Declaration::Listed(listing, place) => &listing.releases[place].settings["apiVersions"],
        };
        if !given.items().is_empty() || self.deployment.controller == Controller::Kustomize {
            return given.texts().map(str::to_owned).collect();
        }
        served_apis::minor_of(&self.contents.options.kube_version).map(served_apis::served_kinds).unwrap_or_default()
    }

    pub fn is_named(&self, name: &str) -> bool {
        let key = self.deployment.key();
        self.name == name || key.name == name || key.to_string() == name
    }
}

pub fn entries<'a>(contents: &'a Contents, options: &'a UmbrellaOptions) -> Vec<Entry<'a>> {
    let (order, mut entries) = (Order::of(contents), Vec::new());
    for (place, object) in contents.own().iter().enumerate() {
        let sources = Application::new(object).map(Application::sources).unwrap_or_default();
        let charts = sources.into_iter().filter(|source| contents.charts.contains(&(place, source.index)));
        for declaration in charts.map(Declaration::ArgoCd).chain(HelmRelease::new(object).map(Declaration::Flux)) {
            let mut entry = Entry::new(contents, declaration);
            entry.deployment.comes_after = order.ready_before(place);
            entries.push(entry);
        }
    }
    for listing in &contents.listings {
        for place in 0..listing.releases.len() {
            let mut entry = Entry::new(contents, Declaration::Listed(listing, place));
            entry.deployment.comes_after = listing.owner.map(|owner| order.ready_before(owner)).unwrap_or_default();
            entries.push(entry);
        }
    }
    let names: Vec<String> = entries.iter().map(|entry| unique_name(entry, &entries)).collect();
    for (entry, name) in entries.iter_mut().zip(names) {
        entry.name = name;
        entry.is_selected = options.only.is_empty() || options.only.iter().any(|name| entry.is_named(name));
        entry.local = options.packages.iter().rfind(|(name, _)| entry.is_named(name)).map(|(_, path)| path.as_path());
    }
    entries
}

fn unique_name(entry: &Entry<'_>, all: &[Entry<'_>]) -> String {
    let (this, key) = (&entry.deployment, entry.deployment.key());
    let (beside, apart): (Vec<_>, Vec<_>) = all.iter().partition(|other| other.deployment.is_beside(this));
    let is_unique = apart.iter().all(|other| other.deployment.key().name != key.name);
    let name = if is_unique { key.name.to_owned() } else { key.to_string() };
    let Some(short_name) = entry.declaration.short_name().filter(|_| beside.len() > 1) else { return name };
    if beside.iter().filter(|other| other.declaration.short_name() == Some(short_name)).count() == 1 {
        return format!("{name}:{short_name}");
    }
    match entry.declaration {
        Declaration::ArgoCd(source) => format!("{name}:{}", source.index + 1),
        _ => format!("{name}:{}", beside.iter().take_while(|other| !std::ptr::eq(**other, entry)).count() + 1),
    }
}

/// Stops at a flag that names none of the packages.
pub fn check_flags(context: &Context, entries: &[&Entry<'_>], options: &UmbrellaOptions) -> Result<()> {
    for name in &options.only {
        require(name, entries).context("in --only")?;
    }
    for (name, path) in &options.packages {
        require(name, entries).context("in --package")?;
        if !context.path(path).exists() {
            let cause = format!("in --package: there is no chart at {}", context.path(path).display());
            bail!(problem(cause, "name a package's folder, or a chart's folder or archive"));
        }
    }
    Ok(())
}

fn require(name: &str, entries: &[&Entry<'_>]) -> Result<()> {
    if entries.iter().any(|entry| entry.is_named(name)) {
        return Ok(());
    }
    let names = || entries.iter().map(|entry| entry.name.as_str());
    let help = match text::nearest(name, names()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("enable it with --set or -f, or name one of {}", text::some_of(names(), 60)),
    };
    let kind = entries.first().map_or("HelmRelease", |entry| entry.deployment.object.kind());
    Err(problem(format!("the umbrella renders no {kind} `{name}`"), help))
}
