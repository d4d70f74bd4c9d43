//! `diff --umbrella`: every package as each of two umbrellas deploys it.
//!
//! A package whose source, values and settings are the same on both sides is neither fetched nor rendered. The others
//! are compared a few at a time, and only their findings are kept.

mod base;
mod notice;
mod package;
mod pairs;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::base::Base;
use self::package::Comparison;
use self::pairs::Side;
use super::contents::{Contents, Reading};
use super::render::Renderer;
use super::{UmbrellaOptions, holds_no_package, nested, plan, summary};
use crate::checks::Release;
use crate::checks::umbrella::{argo_cd, package_unverified};
use crate::context::Context;
use crate::flux::{self, HelmRelease};
use crate::kube::{Object, ObjectRef};
use crate::package::target::RenderFlags;
use crate::release::compare::{self, Options, removed_values};
use crate::release::manifests::read_objects;
use crate::release::paths;
use crate::report::{CheckId, Finding, Report, Severity};
use crate::threads::both;

/// The umbrella to upgrade from.
#[derive(Clone, Copy)]
pub enum Old<'a> {
    Path(&'a Path),
    /// The new one, as it was at this git revision.
    Revision(&'a str),
}

pub struct Request<'a> {
    pub old: Old<'a>,
    /// None for the chart or folder here.
    pub new: Option<&'a Path>,
    pub flags: &'a RenderFlags,
    /// Its local charts are the new umbrella's.
    pub options: &'a UmbrellaOptions,
    pub old_packages: &'a [(String, PathBuf)],
}

pub fn diff(context: &Context, request: &Request<'_>) -> Result<Report> {
    let (renderer, existing) = (Renderer::new(context)?, read_objects(context, &request.options.existing)?);
    let here = request.new.map_or(context.dir.clone(), |path| context.path(path));
    let (mut flags, mut packages, mut base) = (request.flags.clone(), Vec::new(), None);
    let old_path = match request.old {
        Old::Path(path) => path,
        Old::Revision(name) => {
            let base = &*base.insert(Base::open(&here, name)?);
            flags.values_files.iter_mut().for_each(|file| *file = base.then(context, file).unwrap_or(file.clone()));
            let local = request.options.packages.iter();
            packages.extend(local.filter_map(|(name, path)| Some((name.clone(), base.then(context, path)?))));
            &base.path
        }
    }
    .to_owned();
    let is_helmfile = request.options.is_helmfile;
    let new = Reading { path: request.new, original: None, flags: request.flags, existing: &existing, is_helmfile };
    let old = Reading { path: Some(&old_path), original: base.as_ref().map(|_| &*here), flags: &flags, ..new };
    let (old, new) = both(|| Contents::read(&renderer, &old), || Contents::read(&renderer, &new));
    let (mut old, new) = (old.map_err(|error| error.context("in the old umbrella"))?, new?);
    if old.iter().chain(&new).all(Contents::is_empty) {
        bail!(holds_no_package(&new[0].name));
    }
    if let Old::Revision(name) = request.old {
        old.iter_mut().filter(|it| it.chart.is_none()).for_each(|contents| name.clone_into(&mut contents.name));
    }
    packages.extend_from_slice(request.old_packages);
    let old_options = UmbrellaOptions { only: request.options.only.clone(), packages, ..UmbrellaOptions::default() };
    let mut report = compare_clusters(&renderer, [(&old, &old_options), (&new, request.options)], &existing)?;
    base.inspect(|base| base.hide_in(&mut report));
    Ok(report)
}

fn compare_clusters(
    renderer: &Renderer<'_>,
    umbrellas: [(&Vec<Contents>, &UmbrellaOptions); 2],
    existing: &[Object],
) -> Result<Report> {
    let [mut old, new] = umbrellas.map(|(clusters, options)| {
        clusters.iter().map(|contents| Side { contents, entries: plan::entries(contents, options) }).collect::<Vec<_>>()
    });
    let all: Vec<_> = new.iter().chain(&old).flat_map(|side| &side.entries).collect();
    umbrellas.iter().try_for_each(|(_, options)| plan::check_flags(renderer.context, &all, options))?;
    let (is_alone, is_whole) = (old.len() == 1 && new.len() == 1, umbrellas[1].1.only.is_empty());
    let (mut reports, mut unpaired) = (Vec::new(), Vec::new());
    for new in new {
        let folder = new.contents.cluster_folder.clone();
        match old.iter().position(|old| is_alone || old.contents.cluster_folder == folder) {
            Some(place) => {
                reports.push((folder, compare_sides(renderer, &[old.remove(place), new], existing, is_whole)?))
            }
            None => unpaired.push(new),
        }
    }
    let mut report = summary::of_clusters(reports);
    report.findings.extend(unpaired.iter().chain(&old).map(|side| {
        let cluster = ObjectRef::other("Cluster", side.contents.cluster_folder.as_ref().unwrap_or(&side.contents.name));
        Finding::warning(
            CheckId::PackageUnverified,
            cluster,
            "only one of the umbrellas has this cluster, so it is not compared",
        )
        .help("name one cluster's folder on each side")
    }));
    Ok(report)
}

fn compare_sides(
    renderer: &Renderer<'_>,
    sides: &[Side<'_>; 2],
    existing: &[Object],
    is_whole: bool,
) -> Result<Report> {
    let allowed = sides[1].contents.settings(renderer.context)?.allowed;
    let comparison = Comparison::new(renderer, sides, existing, &allowed);
    let own = || {
        if is_whole {
            compare_own(renderer.context, sides[0].contents, sides[1].contents, existing)
        } else {
            Ok(Report::default())
        }
    };
    let (results, report) = both(|| comparison.run(), own);
    let mut report = report?;
    allowed.apply(renderer.context, &mut report, |_| false);
    notice::add(&mut report, sides, &comparison, &results);
    Ok(report)
}

/// The umbrella's own objects and values.
fn compare_own(context: &Context, old: &Contents, new: &Contents, existing: &[Object]) -> Result<Report> {
    let known = |ours: &Contents, theirs: &Contents| -> Vec<Object> {
        // What only declares a package, or holds its values, comes and goes with that package.
        let holders: Vec<&Object> =
            HelmRelease::among(ours.own()).flat_map(|it| it.value_holders(ours.own())).collect();
        let is_of_a_package = |object: &Object| {
            object.group().ends_with(flux::GROUP_ENDING)
                || !nested(std::slice::from_ref(object)).is_empty()
                || holders.iter().any(|holder| std::ptr::eq(*holder, object))
        };
        ours.own().iter().filter(|object| !is_of_a_package(object) && !theirs.lacks(ours, object)).cloned().collect()
    };
    let (before, after) = (known(old, new), known(new, old));
    let [before, after] = [&before, &after].map(|objects| Release {
        kube_version: &new.options.kube_version,
        ..Release::new(&new.options.name, &new.options.namespace, objects, existing)
    });
    let mut report = compare::compare(&before, &after, &Options::default());
    if new.chart.is_none() {
        argo_cd::without_helm(&mut report.findings);
    }
    if let Some(((was, _), (is, _))) = old.chart.as_ref().zip(new.chart.as_ref()) {
        let mut values =
            Report::from(removed_values(context, &is.options.supplied_values()?, &was.chart, &is.chart, None)?);
        paths::resolve(&mut values, &is.chart, &is.path, &[]);
        report.findings.extend(values.findings);
    }
    report.findings.extend(new.not_followed.iter().cloned());
    let only_old = old.not_followed.iter().filter(|it| new.not_followed.iter().all(|other| other.object != it.object));
    report.findings.extend(
        only_old
            .filter(|it| it.severity != Severity::Note && old.is_partial(&it.object))
            .map(package_unverified::in_old_umbrella),
    );
    Ok(report)
}
