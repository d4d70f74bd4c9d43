//! Which upstream the chart in `chart/` packages, if any.

use anyhow::{Context as _, Result, bail};

use crate::crd::switches;
use crate::helm::chart::{Chart, Dependency};
use crate::package::tree::Tree;
use crate::package::upstream::ALIAS;
use crate::package::{Layout, Upstream, plan};
use crate::source::version::{satisfies, without_v};
use crate::source::{Fetcher, Pin, Policy, SourceSpec, kpt};
use crate::util::context::Context;
use crate::util::error::problem;

pub const ANY_VERSION: &str = ">=0.0.0-0";

/// The upstream that a package turns out to have.
pub struct Found {
    /// For `kptfile`.
    pub spec: SourceSpec,
    pub pin: Pin,
    pub chart: Chart,
    pub held_as: Upstream,
}

/// None for a chart of the maintainer's own. `layout` is the one asked for.
pub fn find(context: &Context, fetcher: &Fetcher, tree: &Tree, layout: Option<Layout>) -> Result<Option<Found>> {
    if layout == Some(Layout::Own) {
        return Ok(None);
    }
    if let Some(origin) = tree.kpt_origin(kpt::OF_CHART)?.filter(|_| layout != Some(Layout::Wrap)) {
        let found = forked(context, fetcher, &origin).map(Some);
        return found
            .with_context(|| format!("cannot get {}, which {} names", origin.at(&origin.git_ref), kpt::OF_CHART));
    }
    let chart = tree.chart()?;
    match (wrapped_dependency(&chart, layout)?, layout) {
        (Some(dependency), _) => wrapped(fetcher, &chart, dependency).map(Some),
        // A Kptfile says that there is an upstream, even if not which.
        (None, None) if tree.get(kpt::OF_CHART).is_none() => Ok(None),
        (None, _) => bail!(problem(
            "cannot tell what chart/ packages: no Kptfile names an upstream, and no dependency has a `repository`",
            "write kptfile by hand and run `crdpack sync`; for a chart of your own, pass --layout own"
        )),
    }
}

/// What speaks for a dependency being upstream, strongest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    has_alias: bool,
    has_our_name: bool,
    has_crds: bool,
    has_our_version: bool,
}

fn wrapped_dependency(chart: &Chart, layout: Option<Layout>) -> Result<Option<&Dependency>> {
    let mut ranked = Vec::new();
    for dependency in chart.metadata.dependencies.iter().filter(|dependency| !dependency.repository.is_empty()) {
        let subchart = chart.subchart(&dependency.name)?.map(|it| &it.chart);
        let signs = Signs {
            has_alias: dependency.key() == ALIAS,
            has_our_name: dependency.name == chart.name(),
            has_crds: subchart.map(switches::definitions_in).transpose()?.is_some_and(|count| count > 0),
            has_our_version: chart.version().split('-').next().map(without_v) == Some(without_v(&dependency.version)),
        };
        // A folder is the maintainer's own, unless they say otherwise.
        let may_be_upstream = dependency.is_published() || signs.has_alias || signs.has_our_name || layout.is_some();
        if may_be_upstream && !subchart.is_some_and(Chart::is_library) {
            ranked.push((signs, dependency));
        }
    }
    ranked.sort_by_key(|(signs, _)| std::cmp::Reverse(*signs));
    match ranked[..] {
        [] => Ok(None),
        // An application's database is not its upstream.
        [(signs, _), ..] if signs == Signs::default() && layout.is_none() && has_own_workload(chart) => Ok(None),
        [(_, only)] => Ok(Some(only)),
        [(first, best), (second, _), ..] if first > second => Ok(Some(best)),
        _ => bail!(problem(
            "cannot tell what chart/ packages: it has no Kptfile, and no one dependency stands out",
            "give the dependency that is upstream `alias: upstream`; if none is, pass --layout own"
        )),
    }
}

fn has_own_workload(chart: &Chart) -> bool {
    let mut kinds = chart.templates().flat_map(|(_, text)| text.lines()).filter_map(|line| line.strip_prefix("kind:"));
    kinds.any(|kind| ["Deployment", "StatefulSet", "DaemonSet"].contains(&kind.trim()))
}

fn wrapped(fetcher: &Fetcher, chart: &Chart, dependency: &Dependency) -> Result<Found> {
    let held_as =
        Upstream::find(Layout::Wrap, &chart.metadata.dependencies, &dependency.name).context("it is listed")?;
    let mut spec = SourceSpec::for_dependency(dependency)?.unwrap_or_default();
    // Helm rewrites the Chart.yaml of a folder that it packs, so that archive cannot pin the folder.
    let vendored = if dependency.is_published() { chart.subchart(&dependency.name)? } else { None };
    let present = vendored.filter(|subchart| satisfies(subchart.chart.version(), &dependency.version));
    let locked = present.map(|subchart| plan::vendored_pin(fetcher, chart, subchart, &spec)).transpose()?.flatten();
    let mut fetched = fetcher.chart(&spec, locked.as_ref(), Policy::default())?;
    spec.version = Some(fetched.chart.version().to_owned());
    fetched.pin.source = spec.clone();
    Ok(Found { spec, pin: fetched.pin, chart: fetched.chart, held_as })
}

/// The pin is of what the fork was really copied from, which a bump merges against.
/// `kptfile` gets the pattern of tags that hold the chart versions that they name.
fn forked(context: &Context, fetcher: &Fetcher, origin: &kpt::KptUpstream) -> Result<Found> {
    let fetch = |git_ref: &str| {
        fetcher.chart(&SourceSpec { version: Some(ANY_VERSION.into()), ..origin.at(git_ref) }, None, Policy::default())
    };
    let by_ref = fetch(&origin.git_ref);
    let copied = match origin.commit.as_deref() {
        Some(commit) if by_ref.as_ref().ok().and_then(|fetched| fetched.pin.commit.as_deref()) != Some(commit) => {
            let known = fetcher.has_commit(&origin.repo, commit)?;
            let (reference, taken) =
                (&origin.git_ref, if known { "the commit" } else { "the ref, since the repository lacks the commit" });
            context
                .warn(format!("{}: the ref {reference} is not at the commit {commit}; using {taken}", kpt::OF_CHART));
            if known { fetch(commit)? } else { by_ref? }
        }
        _ => by_ref?,
    };
    let version = copied.chart.version();
    let exact = SourceSpec { version: Some(version.to_owned()), ..copied.pin.source.clone() };
    let tag = match exact.following(version) == exact {
        true => fetcher.tag_for_version(&exact, version)?,
        false => exact.git_ref.clone(),
    };
    let tagged = tag
        .map(|tag| fetcher.chart(&SourceSpec { git_ref: Some(tag), ..exact.clone() }, None, Policy::default()))
        .transpose()?;
    let pin = match tagged.filter(|tagged| tagged.pin.content == copied.pin.content) {
        Some(tagged) => tagged.pin,
        None => Pin { source: exact, ..copied.pin },
    };
    let spec = pin.source.following(version);
    if spec.git_ref.as_deref() != Some(&origin.git_ref) && !origin.git_ref.contains(without_v(version)) {
        context.note(format!(
            "{} holds chart version {version}, so kptfile says `ref: {}`",
            origin.git_ref,
            spec.git_ref.as_deref().unwrap_or_default()
        ));
    }
    Ok(Found { spec, pin, chart: copied.chart, held_as: Upstream::Fork })
}
