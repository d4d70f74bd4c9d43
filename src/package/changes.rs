//! What an upgrade does in each profile, as one report.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::settings::ALWAYS_THERE;
use crate::checks::{Installer, Release};
use crate::helm::chart::Chart;
use crate::helm::render::{RenderOptions, Secrets};
use crate::k8s::{Object, is_builtin};
use crate::release::compare::{
    CompareOptions, Rendering, StorageHistory, compare, is_whole, new_findings, object_changes,
};
use crate::release::merge_profiles;
use crate::release::renders::Renders;
use crate::report::Report;
use crate::util::context::Context;

/// One profile's two renders.
pub struct ProfilePair<'a> {
    pub profile: String,
    pub existing: Vec<Object>,
    pub installer: Installer<'static>,
    pub old: Side<'a>,
    pub new: Side<'a>,
}

pub struct Side<'a> {
    pub chart: Option<&'a Chart>,
    pub options: RenderOptions,
    pub renders: Renders,
    /// The CRDs that only a switch of the chart turns on.
    pub optional_crds: Vec<Object>,
}

impl<'a> Side<'a> {
    pub fn new(chart: Option<&'a Chart>, options: &RenderOptions, renders: Renders) -> Self {
        Self { chart, options: options.clone(), renders, optional_crds: Vec::new() }
    }
}

/// The lists of images, RBAC and webhooks are those of the first profile, and an object's diff that of the first
/// profile in which it changes. `verifies` adds what `verify` finds in the new side alone.
pub fn in_profiles(
    context: &Context,
    pairs: &[ProfilePair<'_>],
    history: StorageHistory,
    verifies: bool,
) -> Result<Report> {
    // A schema change is the same in every profile, so it is judged against the objects of them all.
    let resources = custom_resources(pairs);
    let are_all = pairs.iter().any(|pair| pair.existing.iter().any(|object| object.origin.file != ALWAYS_THERE));
    let mut options =
        CompareOptions { history, resources: Some((&resources[..], are_all)), ..CompareOptions::default() };
    if let Some(first) = pairs.first() {
        options.old_optional_crds = &first.old.optional_crds;
        options.new_optional_crds = &first.new.optional_crds;
    }
    let mut reports = Vec::new();
    let mut objects = Vec::new();
    let mut listed = BTreeSet::new();
    for pair in pairs {
        let old_values = pair.old.options.supplied_values()?;
        let new_values = pair.new.options.supplied_values()?;
        let old = rendering(pair, &pair.old, &old_values);
        let new = rendering(pair, &pair.new, &new_values);
        let mut report = compare(&old, &new, &options);
        // Against a bare file of CRDs, all the rest of a chart would be news.
        if is_whole(&old.release) == is_whole(&new.release) {
            let changes = object_changes(&old, &new, Secrets::default());
            objects.extend(changes.into_iter().filter(|change| listed.insert(change.object.clone())));
            if verifies {
                report.findings.extend(new_findings(context, &old, &new, &report.findings));
            }
        }
        reports.push((pair.profile.as_str(), report));
    }
    if reports.len() <= 1 {
        return Ok(Report { objects, ..reports.pop().map(|(_, report)| report).unwrap_or_default() });
    }
    let first = &reports[0].1;
    let (sections, data) = (first.sections.clone(), first.data.clone());
    let mut report = Report { objects, sections, data, ..merge_profiles(reports) };
    for finding in report.findings.iter_mut().filter(|finding| finding.profiles.len() == pairs.len()) {
        finding.profiles.clear();
    }
    Ok(report)
}

fn rendering<'a>(pair: &'a ProfilePair<'_>, side: &'a Side<'_>, values: &'a Value) -> Rendering<'a> {
    let release = Release {
        chart: side.chart,
        values,
        installer: pair.installer,
        kube_version: &pair.new.options.kube_version,
        api_versions: &pair.new.options.api_versions,
        ..Release::new(&side.options.name, &side.options.namespace, &side.renders.installed, &pair.existing)
    };
    Rendering { release, renders: &side.renders, options: Some(&side.options) }
}

fn custom_resources(pairs: &[ProfilePair<'_>]) -> Vec<Object> {
    let mut known: BTreeMap<_, Vec<&Object>> = BTreeMap::new();
    let objects = pairs.iter().flat_map(|pair| pair.existing.iter().chain(&pair.new.renders.upgraded));
    for object in objects.filter(|object| !is_builtin(object.group())) {
        let copies = known.entry(object.id()).or_default();
        if copies.iter().all(|copy| copy.value != object.value) {
            copies.push(object);
        }
    }
    known.into_values().flatten().cloned().collect()
}
