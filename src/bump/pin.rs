//! Which version to move to, and writing it into `kptfile`.

use anyhow::{Result, bail};

use crate::helm::chart::{Chart, Dependency};
use crate::package::plan::{moved_dependency, repository_for_helm};
use crate::package::tree::{Tree, in_chart};
use crate::package::{KPTFILE, Kptfile, Lock, Upstream};
use crate::source::version::{Range, Version, newer, satisfies, without_v};
use crate::source::{Fetcher, Policy, SourceKind, SourceSpec, redacted, with_placeholder};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::some_of;
use crate::yaml;

/// The version that was asked for, which for a git tag may not be the chart's own. Empty with no upstream.
pub fn locked_version(lock: &Lock) -> &str {
    let asked = lock.upstream.as_ref().and_then(|pin| pin.source.version.as_deref());
    asked.filter(|asked| Version::parse(asked).is_some()).or(lock.upstream_version()).unwrap_or_default()
}

/// A version that someone has already written into `kptfile` or Chart.yaml.
pub fn begun(context: &Context, kptfile: &Kptfile, listed: &[Dependency], lock: &Lock) -> Option<String> {
    kptfile.upstream.as_ref()?.version.clone().filter(|version| !satisfies(locked_version(lock), version)).or_else(
        || {
            moved_dependency(listed, lock)
                .inspect(|it| context.note(format!("following Chart.yaml, which asks for {it}")))
        },
    )
}

/// Writes into `kptfile` the repository that someone has given upstream in Chart.yaml, and gives the changelog's line.
pub fn follow_repository(context: &Context, tree: &mut Tree, lock: &Lock) -> Result<Option<String>> {
    let listed = tree.dependencies()?;
    let (Some(Upstream::Wrapped(entry)), Some(pin), Some(written)) =
        (lock.find_upstream(&listed), &lock.upstream, tree.kptfile()?.upstream)
    else {
        return Ok(None);
    };
    let in_chart_lock = Dependency::list(&tree.yaml(&in_chart("Chart.lock")).unwrap_or_default());
    let is_edited = moved_dependency(&listed, lock).is_some()
        || in_chart_lock.iter().any(|it| it.name == entry.name && it.repository != entry.repository);
    let Some(asked) = SourceSpec::for_dependency(&entry).ok().flatten().filter(|_| is_edited) else { return Ok(None) };
    let old = repository(&pin.source);
    let new = repository(&asked);
    // A source that was changed in kptfile wins.
    if old.is_empty() || new.is_empty() || old == new || repository(&written) != old {
        return Ok(None);
    }
    for (key, value) in [("repo", asked.repo), ("chart", asked.chart), ("oci", asked.oci)] {
        match value {
            Some(value) => write(tree, &["upstream", key], value)?,
            None => tree.edit(KPTFILE, |text| yaml::edit::remove(text, &["upstream", key]))?,
        }
    }
    let shown = redacted(&new);
    context.note(format!("following Chart.yaml, which takes {} from {shown}", entry.name));
    Ok(Some(format!("The {} chart now comes from {shown}", entry.name)))
}

/// In a form that can be compared. Empty for a source that is no Helm repository or registry.
pub fn repository(spec: &SourceSpec) -> String {
    repository_for_helm(spec).trim_end_matches('/').to_owned()
}

/// Upstream's version: the one named, else the newest.
pub fn choose(fetcher: &Fetcher, kptfile: &Kptfile, lock: &Lock, named: Option<&str>) -> Result<String> {
    let (spec, current) = (kptfile.require_upstream()?, locked_version(lock));
    // A range in kptfile bounds the search.
    let bound = spec.version.as_deref().filter(|version| Version::parse(version).is_none());
    among(fetcher.versions(&spec.following(current)), current, named, bound)
}

/// The release that `wanted` names, else the newest within `bound`.
pub fn among(listed: Result<Vec<String>>, current: &str, wanted: Option<&str>, bound: Option<&str>) -> Result<String> {
    let Some(wanted) = wanted else {
        return Ok(newer(listed?, current, bound).into_iter().next().unwrap_or_else(|| current.to_owned()));
    };

    // To Helm `1.2` is a range too, unless a release has that very name.
    let is_exact = Version::parse(wanted).is_some() && wanted.split('.').count() >= 3;
    let same = |text: &&String| without_v(text) == without_v(wanted);
    if let Some(found) = listed.iter().flatten().find(same) {
        return Ok(found.clone());
    }
    match listed {
        Ok(listed) if !is_exact => {
            Range::parse(wanted)?;
            listed.iter().find(|it| satisfies(it, wanted)).cloned().ok_or_else(|| {
                problem(format!("no release matches {wanted}"), format!("the newest are {}", some_of(&listed, 5)))
            })
        }
        Err(error) if Version::parse(wanted).is_none() => Err(error),
        // Not every source lists all that it has. If this one lacks it, fetching will say so.
        _ => Ok(format!("{}{}", &current[..current.len() - without_v(current).len()], without_v(wanted))),
    }
}

pub fn set(tree: &mut Tree, current: &str, version: &str) -> Result<()> {
    let spec = tree.kptfile()?.require_upstream()?.following(current);
    let follows_version = match spec.origin() {
        SourceKind::Oci(reference) if reference.contains("@sha256:") && version != current => bail!(problem(
            format!("{KPTFILE} names upstream by a digest, which no other version has"),
            format!("remove `@sha256:…` from `upstream.oci`; the lock pins the digest of {version}")
        )),
        SourceKind::Repo { .. } | SourceKind::Oci(_) => None,
        SourceKind::Git(_) => spec.git_ref.as_deref().map(|git_ref| ("ref", git_ref)),
        SourceKind::Url(url) => Some(("url", url)),
        SourceKind::Path(path) => Some(("path", path)),
    };
    let mut keys = follows_version.into_iter().chain([("version", version)]);
    keys.try_for_each(|(key, text)| write(tree, &["upstream", key], text.to_owned()))
}

/// Moves the pin and fetches the release. A git ref that does not hold it gives way to the tag that does.
pub fn move_to(
    context: &Context,
    fetcher: &Fetcher,
    tree: &mut Tree,
    lock: &Lock,
    version: &str,
    policy: Policy,
) -> Result<Chart> {
    set(tree, locked_version(lock), version)?;
    let kptfile = tree.kptfile()?;
    let written = kptfile.require_upstream()?;
    let spec = written.with_version(version);
    let error = match fetcher.chart(&spec, lock.upstream.as_ref(), policy) {
        Ok(fetched) => return Ok(fetched.chart),
        Err(error) => error,
    };
    let found = fetcher.tag_for_version(&spec, version).ok().flatten();
    let Some(tag) = found.filter(|tag| spec.git_ref.as_ref() != Some(tag)) else { return Err(error) };
    let git_ref = with_placeholder(&tag, version);
    context.note(format!("the tag {tag} holds chart {version}, so {KPTFILE} gets `ref: {git_ref}`"));
    for (index, source) in kptfile.crds.sources.iter().enumerate() {
        if source.origin() == written.origin() && source.git_ref == written.git_ref {
            write(tree, &["crds", "sources", &index.to_string(), "ref"], git_ref.clone())?;
        }
    }
    write(tree, &["upstream", "ref"], git_ref)?;
    Ok(fetcher.chart(&spec.at_tag(&tag), lock.upstream.as_ref(), policy)?.chart)
}

fn write(tree: &mut Tree, path: &[&str], value: String) -> Result<()> {
    tree.edit(KPTFILE, |text| yaml::edit::set(text, path, &value.into()))
}
