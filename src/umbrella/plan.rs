//! Which HelmReleases there are, which of them to verify, and which come from a local chart.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::UmbrellaOptions;
use super::rendered::RenderedPackage;
use crate::checks::umbrella::Package;
use crate::context::Context;
use crate::deployment::Deployment;
use crate::error::problem;
use crate::flux::HelmRelease;
use crate::kube::Object;
use crate::text;

pub struct Entry<'a> {
    /// The HelmRelease's name, after its namespace if another has the same.
    pub name: String,
    pub release: HelmRelease<'a>,
    pub deployment: Deployment<'a>,
    pub is_selected: bool,
    /// The chart that stands in for its source.
    pub local: Option<&'a Path>,
}

impl<'a> Entry<'a> {
    pub fn package(&'a self, rendered: Option<&'a RenderedPackage>) -> Package<'a> {
        let inventory = rendered.map(|rendered| &rendered.inventory);
        Package { name: &self.name, deployment: &self.deployment, is_selected: self.is_selected, inventory }
    }
}

pub fn entries<'a>(context: &Context, objects: &'a [Object], options: &'a UmbrellaOptions) -> Result<Vec<Entry<'a>>> {
    let releases: Vec<HelmRelease<'_>> = HelmRelease::among(objects).collect();
    for name in &options.only {
        require(name, &releases).context("in --only")?;
    }
    for (name, path) in &options.packages {
        require(name, &releases).context("in --package")?;
        if !context.path(path).exists() {
            let cause = format!("in --package: there is no chart at {}", context.path(path).display());
            bail!(problem(cause, "name a package's folder, or a chart's folder or archive"));
        }
    }
    let entry = |release: &HelmRelease<'a>| {
        let is_unique = releases.iter().filter(|other| other.name() == release.name()).count() == 1;
        let local = options.packages.iter().rfind(|(name, _)| is_named(*release, name));
        Entry {
            name: if is_unique { release.name().to_owned() } else { release.key().to_string() },
            release: *release,
            deployment: release.deployment(),
            is_selected: options.only.is_empty() || options.only.iter().any(|name| is_named(*release, name)),
            local: local.map(|(_, path)| path.as_path()),
        }
    };
    Ok(releases.iter().map(entry).collect())
}

fn is_named(release: HelmRelease<'_>, name: &str) -> bool {
    release.name() == name || release.key().to_string() == name
}

fn require(name: &str, releases: &[HelmRelease<'_>]) -> Result<()> {
    if releases.iter().any(|release| is_named(*release, name)) {
        return Ok(());
    }
    let names = || releases.iter().map(|release| release.name());
    let help = match text::nearest(name, names()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("enable it with --set or -f, or name one of {}", text::some_of(names(), 60)),
    };
    Err(problem(format!("the umbrella renders no HelmRelease `{name}`"), help))
}
