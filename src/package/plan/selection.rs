//! Chooses the CRDs that get a copy in the package's `crds/`, and says why each other one does not.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use super::Draft;
use super::placement::DraftRenders;
use crate::crd::extract::{self, CrdsByName};
use crate::crd::templates::{self, Reads};
use crate::crd::{Crd, normalise};
use crate::helm::chart::{Chart, Subchart, split_at_chart};
use crate::k8s::trail::Trail;
use crate::k8s::{Lookup, Object, Place};
use crate::package::Layout;
use crate::package::keeper;
use crate::release::probe::{generated_cas, why_not_frozen};
use crate::util::error::problem;
use crate::util::text::glob_matches;

/// A shorter value would be found in a CRD by chance.
const SHORTEST_SECRET: usize = 4;

pub(super) struct Selection<'a> {
    pub copied: CrdsByName<'a>,
    pub staying: Vec<(Crd<'a>, Reason)>,
    /// Whether `crds.strip` has work to do, so that upstream's files change.
    pub changes_upstream: bool,
    pub warnings: Vec<String>,
}

/// Why a CRD gets no copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// It is in the package's own `crds/`.
    OwnFile,
    /// Its subchart is a package.
    OtherPackage,
    SharedApi,
    NotStripped,
    /// A template reads the `crds/` that it is in.
    FolderIsRead,
    OptionalFile,
    OptionalTemplate,
    GeneratedCa,
    /// It holds a value of `renderOnly`, which no file may.
    RenderOnlyValue,
}

impl Reason {
    /// Whether its template hands it to the keeper.
    pub fn is_rendered_by_keeper(self) -> bool {
        matches!(self, Self::OptionalTemplate | Self::GeneratedCa | Self::RenderOnlyValue)
    }
}

impl Draft<'_> {
    pub(super) fn select<'a>(&self, renders: &DraftRenders<'a>) -> Result<Selection<'a>> {
        let config = &self.kptfile.crds;
        let is_own = |object: &Object| object.origin.file.starts_with("crds/");
        let mut copied = extract::by_name(renders.external)?;
        copied.extend(extract::by_name(renders.fork_files)?);
        copied.extend(extract::by_name(renders.all.iter().filter(|object| !is_own(object)))?);
        copied.extend(extract::by_name(renders.installed.iter().filter(|object| !is_own(object)))?);
        let unmatched = config.exclude.iter().filter(|pattern| !copied.keys().any(|name| glob_matches(pattern, name)));
        let warnings = unmatched.map(|pattern| format!("`{pattern}` in crds.exclude matches no CRD")).collect();
        copied.retain(|name, _| !config.excludes(name));

        let generated = self.with_generated_ca(renders)?;
        let secrets = self.render_only_texts(renders)?;
        let holds_secret = |crd: Crd<'_>| {
            let text = if secrets.is_empty() { String::new() } else { crd.value.to_string() };
            crd.origin.place == Place::Template && secrets.iter().any(|secret| text.contains(secret))
        };
        let mut staying: Vec<(Crd<'a>, Reason)> = Vec::new();
        let mut is_stripping = false;
        for crd in Crd::among(renders.installed).filter(|crd| !is_own(crd)) {
            let reason = match self.reason_by_place(renders, crd) {
                None if generated.contains(crd.name()) => Some(Reason::GeneratedCa),
                None if holds_secret(crd) => Some(Reason::RenderOnlyValue),
                reason => reason,
            };
            let is_stripped = reason.is_none_or(Reason::is_rendered_by_keeper);
            is_stripping |= is_stripped;
            match reason {
                Some(_) if config.excludes(crd.name()) && !is_stripped => return Err(cannot_exclude(crd)),
                Some(reason) if !config.excludes(crd.name()) => {
                    copied.remove(crd.name());
                    staying.push((crd, reason));
                }
                _ => {}
            }
        }
        for crd in Crd::among(renders.fork_files).filter(|crd| config.leaves_shared(*crd)) {
            copied.remove(crd.name());
            staying.push((crd, Reason::SharedApi));
        }
        staying.sort_by_key(|(crd, _)| crd.name());
        staying.dedup_by_key(|(crd, _)| crd.name());
        let own = Crd::among(renders.installed).filter(|crd| is_own(crd) && !copied.contains_key(crd.name()));
        staying.extend(own.map(|crd| (crd, Reason::OwnFile)));

        if let Some(name) = generated.iter().find(|name| copied.contains_key(name.as_str())) {
            bail!(problem(
                format!("cannot move {}", why_not_frozen(name)),
                "take its switch out of `crds.disable` and set `crds.strip: true`, so that the keeper renders it, or give \
                 the chart values that get its certificate another way",
            ));
        }
        if let Some(crd) = copied.values().find(|crd| holds_secret(**crd)) {
            bail!(problem(
                format!("{} holds a value of `renderOnly`, so a copy would write that to the package", crd.name()),
                "take its switch out of `crds.disable` and set `crds.strip: true`, so that the keeper renders it with \
                 each cluster's value, or list it in `crds.exclude`",
            ));
        }
        // A switch spares a wrapped archive. Other files are stripped for the CRDs that only other values render.
        let is_spared = self.kptfile.layout == Layout::Wrap && !config.disable.is_empty();
        let has_more = config.keeper && config.strips() && !is_spared && !self.strippable(renders)?.is_empty();
        Ok(Selection { copied, staying, changes_upstream: is_stripping || has_more, warnings })
    }

    /// The templates that may render a CRD, less those that are known only for a shared API.
    pub(super) fn strippable(&self, renders: &DraftRenders<'_>) -> Result<BTreeSet<String>> {
        let mut files = templates::with_crds(renders.chart)?;
        let (shared, others): (Vec<_>, Vec<_>) =
            Crd::among(renders.all).partition(|crd| self.kptfile.crds.leaves_shared(*crd));
        files.retain(|file| !shared.iter().any(|crd| crd.origin.file == *file));
        let is_ours = |crd: &&Crd<'_>| crd.origin.place == Place::Template && !is_in_package(renders.chart, crd);
        files.extend(others.iter().filter(is_ours).map(|crd| crd.origin.file.clone()));
        Ok(files)
    }

    fn reason_by_place(&self, renders: &DraftRenders<'_>, crd: Crd<'_>) -> Option<Reason> {
        let config = &self.kptfile.crds;
        let is_file = crd.origin.place == Place::CrdsFolder;
        let above = subcharts_above(renders.chart, &crd.origin.file);
        let is_read = || above.last().is_some_and(|it| templates::reads_crds_folder(&it.chart) != Reads::No);
        if is_in_package(renders.chart, &crd) {
            Some(Reason::OtherPackage)
        } else if config.leaves_shared(crd) {
            Some(Reason::SharedApi)
        } else if !config.strips() {
            Some(Reason::NotStripped)
        } else if is_optional(renders.chart, renders.held_as.key(), renders.installed, crd) {
            Some(if is_file { Reason::OptionalFile } else { Reason::OptionalTemplate })
        } else if is_file && is_read() {
            Some(Reason::FolderIsRead)
        } else {
            None
        }
    }

    fn with_generated_ca(&self, renders: &DraftRenders<'_>) -> Result<BTreeSet<String>> {
        let has_ca = |crd: Crd<'_>| crd.origin.place == Place::Template && normalise::ca_bundle(crd).is_some();
        if !Crd::among(renders.all).any(has_ca) {
            return Ok(BTreeSet::new());
        }
        let options = renders.options.with_values(renders.held_as.scope(&self.kptfile.crds.enable.clone().into()));
        Ok(generated_cas(renders.all, &renders.staged.render_templates(&options)?))
    }

    /// The values of `renderOnly`, plain and in base64, less what the chart itself spells out.
    fn render_only_texts(&self, renders: &DraftRenders<'_>) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        Trail::Root.walk(&self.kptfile.render_only.of_upstream(&self.context.dir)?, &mut |_, value| {
            if value.text().len() >= SHORTEST_SECRET {
                texts.push(value.text().to_owned());
            }
        });
        let family = renders.chart.family()?;
        let files = || family.iter().flat_map(|member| member.chart.files().values());
        texts.retain(|text| !files().any(|bytes| memchr::memmem::find(bytes, text.as_bytes()).is_some()));
        let as_in_json = |text: &str| Value::from(text).to_string().trim_matches('"').to_owned();
        Ok(texts.iter().flat_map(|text| [as_in_json(text), STANDARD.encode(text)]).collect())
    }
}

/// Whether the CRD belongs to a subchart that users can turn off, and that has other objects too.
/// `upstream_key` names a wrapper's upstream, which does not count as one.
pub fn is_optional(chart: &Chart, upstream_key: Option<&str>, objects: &[Object], crd: Crd<'_>) -> bool {
    let mut folder = String::new();
    subcharts_above(chart, &crd.origin.file).into_iter().any(|subchart| {
        let is_upstream = folder.is_empty() && Some(subchart.key()) == upstream_key;
        folder += &format!("charts/{}/", subchart.key());
        let listed = subchart.dependency.as_ref();
        let has_switch = listed.is_some_and(|it| !it.conditions.is_empty() || !it.entry["tags"].items().is_empty());
        let renders_more = objects.iter().any(|it| it.origin.file.starts_with(&folder) && Crd::new(it).is_none());
        !is_upstream && has_switch && (renders_more || templates::has_other_objects(&subchart.chart))
    })
}

fn is_in_package(chart: &Chart, object: &Object) -> bool {
    subcharts_above(chart, &object.origin.file).iter().any(|subchart| keeper::is_in(&subchart.chart))
}

/// The subcharts that lead to a file of Helm's output, outermost first.
fn subcharts_above<'a>(mut chart: &'a Chart, file: &str) -> Vec<&'a Subchart> {
    let mut above = Vec::new();
    for key in split_at_chart(file).0.split('/').skip(1).step_by(2) {
        let Some(subchart) = chart.subcharts().unwrap_or_default().iter().find(|it| it.key() == key) else { break };
        chart = &subchart.chart;
        above.push(subchart);
    }
    above
}

fn cannot_exclude(crd: Crd<'_>) -> anyhow::Error {
    problem(
        format!("{} cannot be excluded: {} installs it whatever crds.disable says", crd.name(), crd.origin.file),
        "add the value that turns it off to `crds.disable`, set `crds.strip: true`, or take it out of `crds.exclude`",
    )
}
