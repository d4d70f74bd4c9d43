//! The dependencies other than upstream: which of them move, and to which version.

use anyhow::{Result, bail};

use super::{Previous, pin};
use crate::bump::merge::Followed;
use crate::crd::switches;
use crate::helm::chart::{Chart, Dependency, Subchart};
use crate::package::strip;
use crate::package::{Kptfile, Lock};
use crate::source::version::{newer, without_v};
use crate::source::{Fetcher, Pin, Policy, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{nearest, some_of};

/// How many releases of a chart are opened in search of one for an application's version.
const RELEASES_OPENED: usize = 12;

/// By its key, else by the name of its chart.
pub fn called<'a>(listed: &'a [Dependency], name: &str) -> Result<&'a Dependency> {
    let by_name: Vec<&Dependency> = listed.iter().filter(|it| it.name == name).collect();
    match (listed.iter().find(|it| it.key() == name), &by_name[..]) {
        (Some(found), _) | (None, &[found]) => Ok(found),
        (None, []) => {
            let help = match nearest(name, listed.iter().flat_map(|it| [it.key(), &it.name])) {
                Some(near) => format!("did you mean `{near}`?"),
                None if listed.is_empty() => "add it to `dependencies`, and run `crdpack sync`".to_owned(),
                None => format!("it has {}", some_of(listed.iter().map(Dependency::key), 12)),
            };
            Err(problem(format!("Chart.yaml has no dependency {name}"), help))
        }
        (None, _) => Err(problem(
            format!("Chart.yaml lists {name} several times"),
            format!("name one by its alias: {}", some_of(by_name.iter().map(|it| it.key()), 12)),
        )),
    }
}

/// Where a dependency's releases are; none for a chart of the package's own.
fn source_of(dependency: &Dependency) -> Result<Option<SourceSpec>> {
    Ok(SourceSpec::for_dependency(dependency)?.filter(|spec| spec.own_path().is_none()))
}

/// The version named, else the newest.
pub fn choose(fetcher: &Fetcher, dependency: &Dependency, lock: &Lock, named: Option<&str>) -> Result<String> {
    let Some(spec) = source_of(dependency)? else {
        bail!(problem(
            format!("the dependency {} is a chart of the package's own, with no releases to move to", dependency.key()),
            "edit that chart, and run `crdpack sync`"
        ));
    };
    let current = lock.dependency(dependency).and_then(|pin| pin.version.as_deref()).unwrap_or(&dependency.version);
    pin::among(fetcher.versions(&spec), current, named, None)
}

fn is_same_repository(one: &SourceSpec, other: &SourceSpec) -> bool {
    let repository = pin::repository(one);
    !repository.is_empty() && repository == pin::repository(other)
}

fn is_same_version(one: Option<&str>, other: Option<&str>) -> bool {
    one.is_some() && one.map(without_v) == other.map(without_v)
}

/// Renovate may move any one of the charts that are released together. Gives its version, if upstream has that too.
pub fn upstream_for_siblings(
    context: &Context,
    fetcher: &Fetcher,
    kptfile: &Kptfile,
    begun: &[(&Dependency, &Pin)],
    lock: &Lock,
) -> Option<String> {
    let upstream = lock.upstream.as_ref()?;
    let (sibling, _) = begun.iter().find(|(_, pin)| {
        is_same_repository(&pin.source, &upstream.source)
            && is_same_version(pin.version.as_deref(), upstream.version.as_deref())
    })?;
    let versions = fetcher.versions(kptfile.upstream.as_ref()?).ok()?;
    let version = versions.into_iter().find(|it| without_v(it) == without_v(&sibling.version))?;
    context.note(format!("upstream is released together with {}, so it moves too", sibling.key()));
    Some(version)
}

/// The key and the new version of each chart that a wrapped upstream is released with, but for those `chosen`.
pub fn siblings(
    fetcher: &Fetcher,
    previous: &Previous,
    upstream: &Chart,
    chosen: &[(String, String)],
    followed: &mut Followed,
) -> Result<Vec<(String, String)>> {
    let (mut moving, old) = (Vec::new(), &previous.upstream);
    let Some(upstreams_key) = previous.held_as.key().filter(|_| old.version() != upstream.version()) else {
        return Ok(moving);
    };
    for subchart @ Subchart { chart, dependency, .. } in previous.chart.subcharts()? {
        let key = subchart.key();
        let Some(spec) = dependency.as_ref().map(source_of).transpose()?.flatten() else { continue };
        let is_neighbour = is_same_repository(&spec, &previous.lock.require_upstream()?.source);
        let has_crds = switches::definitions_in(&Chart::new(strip::restore(chart.files())?)?)? > 0;
        let shares_version = (is_neighbour || has_crds) && is_same_version(Some(chart.version()), Some(old.version()));
        let is_related = shares_version || (is_neighbour && has_crds);
        if !is_related || key == upstreams_key || chosen.iter().any(|(chosen, _)| chosen == key) {
            continue;
        }
        let versions = fetcher.versions(&spec);
        let found = match &versions {
            Ok(versions) if shares_version => {
                versions.iter().find(|it| is_same_version(Some(it), Some(upstream.version()))).cloned()
            }
            Ok(versions) => for_application(fetcher, &spec, versions, chart, [old, upstream]),
            // Not every registry lists its tags.
            Err(_) => (shares_version.then(|| upstream.version().to_owned()))
                .filter(|version| fetcher.chart(&spec.at_tag(version), None, Policy::default()).is_ok()),
        };
        if let Some(version) = found {
            moving.push((key.to_owned(), version));
            continue;
        }
        let newest = pin::among(versions, chart.version(), None, None);
        let why = match newest {
            Ok(newest) if newest != chart.version() => format!("`--dependency {key}` moves it to {newest}"),
            Ok(_) if shares_version => "it has no newer release yet".to_owned(),
            Ok(_) => continue,
            Err(error) => format!("{error:#}"),
        };
        let kind = if shares_version { "was released with upstream" } else { "holds CRDs from upstream's repository" };
        followed.leave(
            &format!("the {key} chart"),
            chart.version(),
            format!("{kind}, and stays at {}: {why}", chart.version()),
        );
    }
    Ok(moving)
}

/// A CRD chart with versions of its own may still name the application's. Gives its newest release that names the new one.
fn for_application(
    fetcher: &Fetcher,
    spec: &SourceSpec,
    versions: &[String],
    chart: &Chart,
    upstream: [&Chart; 2],
) -> Option<String> {
    let [old, new] = upstream.map(|chart| chart.metadata.app_version.as_deref());
    if !is_same_version(chart.metadata.app_version.as_deref(), old) || is_same_version(old, new) {
        return None;
    }
    let names_new = |version: &String| {
        let fetched = fetcher.chart(&spec.at_tag(version), None, Policy::default());
        fetched.is_ok_and(|fetched| is_same_version(fetched.chart.metadata.app_version.as_deref(), new))
    };
    newer(versions.to_vec(), chart.version(), None).into_iter().take(RELEASES_OPENED).find(names_new)
}
