//! Which version to move to, and writing it into `kptfile`.

use anyhow::{Result, bail};

use crate::chart::Dependency;
use crate::context::Context;
use crate::error::problem;
use crate::kube::{Lookup, yaml};
use crate::manifest::{KPTFILE, Kptfile, Layout, Lock};
use crate::source::version::{Range, Version, satisfies, without_v};
use crate::source::{Fetcher, SourceSpec};
use crate::text::some_of;
use crate::tree::{Tree, in_chart};

const PLACEHOLDER: &str = "{version}";

/// The version that was asked for, which for a git tag may not be the chart's own.
pub fn locked_version(lock: &Lock) -> &str {
    let asked = lock.upstream.source.version.as_deref().filter(|asked| Version::parse(asked).is_some());
    asked.or(lock.upstream.version.as_deref()).unwrap_or_default()
}

/// The version named, else one that someone has already written into the package, else the newest.
pub fn choose(
    context: &Context,
    fetcher: &Fetcher,
    tree: &Tree,
    kptfile: &Kptfile,
    lock: &Lock,
    named: Option<&str>,
) -> Result<String> {
    let current = locked_version(lock);
    let in_kptfile = kptfile.upstream.version.as_deref();
    let wanted = match named.or(in_kptfile.filter(|version| !satisfies(current, version))) {
        Some(wanted) => Some(wanted.to_owned()),
        None => moved_dependency(tree, lock)?
            .inspect(|it| context.note(format!("following Chart.yaml, which asks for {it}"))),
    };
    let listed = fetcher.versions(&templated(&kptfile.upstream, current));
    let Some(wanted) = wanted else {
        // A range in kptfile bounds the search, and only a pre-release moves on to another.
        let bound = in_kptfile.filter(|version| Version::parse(version).is_none()).unwrap_or("*");
        let now = Version::parse(current);
        let suits = |text: &String| match &now {
            Some(now) if now.is_prerelease() && bound == "*" => true,
            _ => satisfies(text, bound),
        };
        return Ok(listed?
            .into_iter()
            .find(|it| suits(it) && Version::parse(it) > now)
            .unwrap_or_else(|| current.to_owned()));
    };

    // To Helm `1.2` is a range too, unless a release has that very name.
    let is_exact = Version::parse(&wanted).is_some() && wanted.split('.').count() >= 3;
    let same = |text: &&String| without_v(text) == without_v(&wanted);
    if let Some(found) = listed.iter().flatten().find(same) {
        return Ok(found.clone());
    }
    match listed {
        Ok(listed) if !is_exact => {
            Range::parse(&wanted)?;
            listed.iter().find(|it| satisfies(it, &wanted)).cloned().ok_or_else(|| {
                problem(format!("no release matches {wanted}"), format!("the newest are {}", some_of(&listed, 5)))
            })
        }
        Err(error) if Version::parse(&wanted).is_none() => Err(error),
        // Not every source lists all that it has. If this one lacks it, fetching will say so.
        _ => Ok(format!("{}{}", &current[..current.len() - without_v(current).len()], without_v(&wanted))),
    }
}

/// What a wrapper's Chart.yaml asks for, if a tool such as Renovate has moved it off the lock.
fn moved_dependency(tree: &Tree, lock: &Lock) -> Result<Option<String>> {
    let (Layout::Wrap, Some(name), Some(locked)) = (lock.layout, &lock.upstream.name, &lock.upstream.version) else {
        return Ok(None);
    };
    let asked = dependencies(tree)?.into_iter().find(|it| it.name == *name).map(|it| it.version);
    Ok(asked.filter(|asked| !asked.is_empty() && !satisfies(locked, asked)))
}

pub fn dependencies(tree: &Tree) -> Result<Vec<Dependency>> {
    Ok(Dependency::list(&tree.yaml(&in_chart("Chart.yaml"))?))
}

/// The source with `{version}` where its ref, URL or path spells out the current one.
fn templated(spec: &SourceSpec, current: &str) -> SourceSpec {
    let template = |text: &Option<String>| {
        let text = text.as_deref()?;
        let is_longer = |next: &str| next.trim_start_matches('.').starts_with(|c: char| c.is_ascii_digit());
        let stands_alone = |(at, _): (usize, &str)| {
            !text[..at].ends_with(|c: char| c.is_ascii_digit() || c == '.') && !is_longer(&text[at + current.len()..])
        };
        let spells_it = !current.is_empty() && text.match_indices(current).all(stands_alone);
        Some(if spells_it && !text.contains(PLACEHOLDER) {
            text.replace(current, PLACEHOLDER)
        } else {
            text.to_owned()
        })
    };
    SourceSpec {
        git_ref: template(&spec.git_ref),
        url: template(&spec.url),
        path: template(&spec.path),
        ..spec.clone()
    }
}

pub fn set(tree: &mut Tree, current: &str, version: &str) -> Result<()> {
    let spec = tree.kptfile()?.upstream;
    if spec.oci.as_ref().is_some_and(|reference| reference.contains("@sha256:")) && version != current {
        bail!(problem(
            format!("{KPTFILE} names upstream by a digest, which no other version has"),
            format!("remove `@sha256:…` from `upstream.oci`; the lock pins the digest of {version}")
        ));
    }
    let mut wanted =
        serde_json::to_value(SourceSpec { version: Some(version.to_owned()), ..templated(&spec, current) })?;
    wanted = ["ref", "url", "path", "version"]
        .into_iter()
        .filter_map(|key| Some((key, wanted.lookup(&[key])?.clone())))
        .collect();
    tree.edit(KPTFILE, |text| yaml::edit::merge(text, &serde_json::json!({ "upstream": wanted })))
}
