//! What an upgrade does in each profile, as one report.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::chart::Chart;
use crate::checks::{Installer, Release};
use crate::kube::{Object, is_builtin};
use crate::release::compare::{Options, compare};
use crate::release::merge_profiles;
use crate::release::renders::Renders;
use crate::render::RenderOptions;
use crate::report::Report;

/// One profile's two renders.
pub struct Pair<'a> {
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
}

/// The lists of images, RBAC and webhooks are those of the first profile.
pub fn in_profiles(pairs: &[Pair<'_>], options: Options<'_>) -> Result<Report> {
    // A schema change is the same in every profile, so it is judged against the objects of them all.
    let resources = custom_resources(pairs);
    let are_all = pairs.iter().any(|pair| !pair.existing.is_empty());
    let options = Options { resources: Some((&resources[..], are_all)), ..options };
    let mut reports = Vec::new();
    for pair in pairs {
        let old_values = pair.old.options.supplied_values()?;
        let new_values = pair.new.options.supplied_values()?;
        let old = release(pair, &pair.old, &old_values);
        let new = Release { objects: &pair.new.renders.upgraded, ..release(pair, &pair.new, &new_values) };
        let options = Options { old_upgraded: Some(&pair.old.renders.upgraded), ..options.clone() };
        reports.push((pair.profile.as_str(), compare(&old, &new, &options)));
    }
    if reports.len() <= 1 {
        return Ok(reports.pop().map(|(_, report)| report).unwrap_or_default());
    }
    let first = &reports[0].1;
    let (sections, data) = (first.sections.clone(), first.data.clone());
    let mut report = Report { sections, data, ..merge_profiles(reports) };
    for finding in report.findings.iter_mut().filter(|finding| finding.profiles.len() == pairs.len()) {
        finding.profiles.clear();
    }
    Ok(report)
}

fn release<'a>(pair: &'a Pair<'_>, side: &'a Side<'_>, values: &'a Value) -> Release<'a> {
    Release {
        chart: side.chart,
        values,
        installer: pair.installer,
        kube_version: &pair.new.options.kube_version,
        api_versions: &pair.new.options.api_versions,
        ..Release::new(&side.options.name, &side.options.namespace, &side.renders.installed, &pair.existing)
    }
}

fn custom_resources(pairs: &[Pair<'_>]) -> Vec<Object> {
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
