//! `diff --umbrella`: every package as each of two umbrellas deploys it.
//!
//! A package whose source, values and settings are the same on both sides is neither fetched nor rendered. The others
//! are compared a few at a time, and only their findings are kept.

mod base;
mod notice;
mod own;
mod package;
mod pairs;
mod resources;
mod unread;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::base::BaseUmbrella;
use self::own::Appliers;
use self::package::Comparison;
use self::pairs::UmbrellaSide;
use super::contents::{Contents, Reading};
use super::render::Renderer;
use super::{UmbrellaOptions, holds_no_package, plan, summary};
use crate::k8s::{Object, ObjectRef};
use crate::package::target::RenderFlags;
use crate::release::manifests::read_objects;
use crate::report::{CheckId, Finding, Report};
use crate::util::context::Context;
use crate::util::threads::{both, on_each_core};

/// The umbrella to upgrade from.
#[derive(Clone, Copy)]
pub enum Old<'a> {
    Path(&'a Path),
    /// The new one, as it was at this git revision.
    Revision(&'a str),
}

pub struct UmbrellaDiff<'a> {
    pub old: Old<'a>,
    /// None for the chart or folder here.
    pub new: Option<&'a Path>,
    pub flags: &'a RenderFlags,
    /// Its local charts are the new umbrella's.
    pub options: &'a UmbrellaOptions,
    pub old_packages: &'a [(String, PathBuf)],
}

pub fn diff(context: &Context, request: &UmbrellaDiff<'_>) -> Result<Report> {
    let (renderer, existing) = (Renderer::new(context)?, read_objects(context, &request.options.existing)?);
    let here = request.new.map_or(context.dir.clone(), |path| context.path(path));
    let (mut flags, mut packages, mut base) = (request.flags.clone(), Vec::new(), None);
    let old_path = match request.old {
        Old::Path(path) => path,
        Old::Revision(name) => {
            let base = &*base.insert(BaseUmbrella::open(&here, name)?);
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
        clusters
            .iter()
            .map(|contents| UmbrellaSide { contents, entries: plan::entries(contents, options) })
            .collect::<Vec<_>>()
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
        Finding::error(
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
    sides: &[UmbrellaSide<'_>; 2],
    existing: &[Object],
    is_whole: bool,
) -> Result<Report> {
    let settings = sides[1].contents.settings(renderer.context)?;
    let contents = sides.each_ref().map(|side| side.contents);
    let appliers = Appliers::new(contents[0], contents[1], settings.deployed_by);
    let allowed = &settings.allowed;
    let comparison = Comparison::new(renderer, sides, existing, &settings, &appliers);
    let own = |resources| match is_whole {
        true => own::compare(renderer.context, contents, &appliers, resources),
        false => Ok(Report::default()),
    };
    let (mut results, report) = both(|| comparison.run(), || own(None));
    let mut report = report?;

    // A repository holds its users' objects, so a change to a CRD is judged again with them. A chart does not.
    let has_question = |report: &Report| report.findings.iter().any(|it| resources::group_in_question(it).is_some());
    let reports = results.iter().flatten().map(|result| &result.report).chain([&report]);
    let groups: BTreeSet<&str> = reports.flat_map(|it| &it.findings).filter_map(resources::group_in_question).collect();
    let gathered;
    let mut unsearched = None;
    let mut judged_again = Vec::new();
    if contents[1].chart.is_none() && !groups.is_empty() {
        let crds: Vec<_> = results.iter().flatten().flat_map(|result| result.crds[1].clone()).collect();
        (gathered, unsearched) = resources::gather(renderer, &sides[1], &groups, &crds);
        let mut pairs: Vec<usize> = (0..results.len()).collect();
        pairs.retain(|pair| results[*pair].is_some_and(|result| has_question(&result.report)));
        judged_again = on_each_core(&pairs, |pair| (*pair, comparison.judge_pair(*pair, Some(&gathered))));
        if has_question(&report) {
            report = own(Some(&gathered))?;
        }
    }
    for (pair, result) in &judged_again {
        results[*pair] = Some(result);
    }
    report.findings.extend(unsearched);
    allowed.apply(renderer.context, &mut report, |_| false);
    notice::add(&mut report, sides, &comparison, &results);
    Ok(report)
}
