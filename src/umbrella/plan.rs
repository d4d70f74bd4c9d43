//! Which packages there are, which of them the run is about, and which come from a local chart.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::UmbrellaOptions;
use super::contents::Contents;
use super::order::Order;
use super::rendered::RenderedPackage;
use crate::argocd::{self, Application};
use crate::checks::umbrella::Package;
use crate::context::Context;
use crate::deployment::{ChartSource, Deployment, GitPath, Obstacle};
use crate::error::problem;
use crate::flux::HelmRelease;
use crate::text;

/// What asks for a package.
#[derive(Clone, Copy)]
pub enum Declaration<'a> {
    Flux(HelmRelease<'a>),
    ArgoCd(argocd::Source<'a>),
}

pub struct Entry<'a> {
    /// The object's name: after its namespace if another has the same, and before the chart's if it has several.
    pub name: String,
    pub declaration: Declaration<'a>,
    pub deployment: Deployment<'a>,
    pub is_selected: bool,
    /// The chart that stands in for its source.
    pub local: Option<&'a Path>,
    /// Its chart's folder, if that is in the umbrella's own repository.
    pub in_checkout: Option<GitPath>,
    /// Values that win over the umbrella's.
    pub further_values: Option<serde_json::Value>,
}

impl<'a> Entry<'a> {
    pub fn new(contents: &Contents, declaration: Declaration<'a>, local: Option<&'a Path>) -> Self {
        let (deployment, git_path) = match declaration {
            // A chart's packages have repositories of their own.
            Declaration::Flux(it) => {
                (it.deployment(), it.git_path(contents.cluster()).filter(|_| contents.chart.is_none()))
            }
            Declaration::ArgoCd(source) => (source.deployment(), source.git_path(source.path())),
        };
        let in_checkout = git_path.filter(|path| contents.checkout.top_for(path).is_some());
        Self {
            name: deployment.object.name().to_owned(),
            declaration,
            deployment,
            is_selected: true,
            local,
            in_checkout,
            further_values: None,
        }
    }

    pub fn package(&'a self, rendered: Option<&'a RenderedPackage>) -> Package<'a> {
        let inventory = rendered.map(|rendered| &rendered.inventory);
        Package { name: &self.name, deployment: &self.deployment, is_selected: self.is_selected, inventory }
    }

    pub fn source(&self, contents: &Contents) -> Result<ChartSource, Obstacle> {
        match self.declaration {
            Declaration::Flux(release) => release.source(contents.cluster()),
            Declaration::ArgoCd(source) => Ok(source.chart()),
        }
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
            let mut entry = Entry::new(contents, declaration, None);
            entry.deployment.comes_after = order.ready_before(place);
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
    let Declaration::ArgoCd(source) = entry.declaration else { return name };
    let is_alike = |other: &&&Entry<'_>| matches!(other.declaration, Declaration::ArgoCd(other) if other.short_name() == source.short_name());
    match (beside.len(), beside.iter().filter(is_alike).count()) {
        (1, _) => name,
        (_, 1) => format!("{name}:{}", source.short_name()),
        _ => format!("{name}:{}", source.index + 1),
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
