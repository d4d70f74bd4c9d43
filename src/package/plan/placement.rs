//! Works out which CRDs the package has, and which get a copy.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;
use serde_json::{Value, json};

use super::inputs::{CrdSource, FetchedSources, objects_of};
use super::proof::Proof;
use super::remarks::{remark_on, why_they_stay};
use super::selection::Selection;
use super::{Draft, Remarks, fork};
use crate::crd::extract;
use crate::crd::normalise::{self, Normaliser};
use crate::crd::{Crd, Role, switches};
use crate::helm::chart::{Chart, Subchart, values};
use crate::helm::render::{RenderOptions, Staged};
use crate::k8s::{Lookup, Object, Place};
use crate::package::keeper::{Data, SUBCHART};
use crate::package::strip::Edits;
use crate::package::{CrdLocation, Layout, Upstream, bundle};
use crate::release::probe::all_objects;
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::threads::both;
use crate::yaml;

/// Each try for the condition of the CRDs' subchart is a render.
const CONDITION_TRIES: usize = 6;

pub struct PlacedCrd {
    pub name: String,
    pub role: Role,
    /// The file that installs it, as Helm names it.
    pub file: String,
    /// The file's text, if `sync` writes it.
    pub text: Option<String>,
    pub digest: Digest,
    pub storage_version: Option<String>,
    pub is_kept: bool,
}

pub struct Placement {
    pub crds: Vec<PlacedCrd>,
    /// The `crds/` files of the maintainer's that hold a CRD which upstream has too, each with its other objects.
    pub rival_files: BTreeMap<String, Vec<String>>,
    pub edits: Edits,
    /// None if the chart gets no keeper.
    pub keeper: Option<Data>,
    /// Whether there are copies, and they are in a subchart.
    pub has_subchart: bool,
    /// Upstream's switch for all the copies, which turns that subchart off too.
    pub condition: Option<String>,
    /// About what the finished chart gives a cluster.
    pub objects: Vec<Object>,
    pub remarks: Remarks,
}

/// The package's chart before any CRD is placed, and what it renders.
pub(super) struct DraftRenders<'a> {
    pub chart: &'a Chart,
    pub held_as: &'a Upstream,
    pub staged: &'a Staged<'a>,
    pub options: &'a RenderOptions,
    /// The release as the package's values have it.
    pub installed: &'a [Object],
    /// The same with `crds.enable`.
    pub all: &'a [Object],
    /// What upstream has in its own `crds/`, where a fork does not carry that.
    pub fork_files: &'a [Object],
    /// What comes from `crds.sources`, or from an upstream of which only the CRDs are packaged.
    pub external: &'a [Object],
    /// The release with each profile's values.
    pub profiles: Vec<(RenderOptions, Vec<Object>)>,
}

impl Draft<'_> {
    /// `chart` is the package's, without the files that come of this.
    pub(super) fn placement(
        &self,
        chart: &Chart,
        inputs: &FetchedSources,
        held_as: &Upstream,
    ) -> Result<(Placement, Option<Proof>)> {
        let dir = &self.context.dir;
        let render_only = self.kptfile.render_only.of_package(dir, held_as)?;
        let options = self.kptfile.render_options(chart.name())?.with_render_only(render_only);
        // A profile whose files cannot be read, or that does not render, is for `verify` to report.
        let profiles = self.kptfile.profiles.values().filter_map(|profile| profile.layers(dir).ok());
        let profiles: Vec<RenderOptions> =
            profiles.map(|layers| options.with_values(values::merged(&layers))).collect();
        let staged = self.helm.stage(chart)?;
        let enable = held_as.scope(&self.kptfile.crds.enable.clone().into());
        let (all, (installed, external)) = both(
            || (enable != json!({})).then(|| staged.render(&options.with_values(enable.clone()))).transpose(),
            || (self.render(&staged, &options), self.external_objects(inputs, &options)),
        );
        let (installed, external, all) = (installed?, external?, all?);
        let fork_files = self.fork_files(inputs)?;
        let mut renders = DraftRenders {
            chart,
            held_as,
            staged: &staged,
            options: &options,
            installed: &installed,
            all: all.as_deref().unwrap_or(&installed),
            fork_files: &fork_files,
            external: &external,
            profiles: Vec::new(),
        };
        let selection = self.select(&renders)?;
        if selection.changes_upstream {
            let render = |options: &RenderOptions| Some((options.clone(), staged.render(options).ok()?));
            renders.profiles = crate::util::threads::on_each_core(&profiles, render).into_iter().flatten().collect();
        }
        let mut versions = extract::versions_of(chart)?;
        if let (Layout::Crds, Some(upstream)) = (self.kptfile.layout, &inputs.upstream) {
            versions.extend(extract::versions_of(&upstream.chart)?);
        }
        let placement = self.place(&renders, &selection, &versions)?;
        let proof = self.proof(&renders, &placement)?;
        Ok((placement, proof))
    }

    fn render(&self, staged: &Staged<'_>, options: &RenderOptions) -> Result<Vec<Object>> {
        match &self.options.known_render {
            Some((key, objects)) if *key == staged.key(options) => Ok(objects.clone()),
            _ => staged.render(options),
        }
    }

    /// A release may still have the CRDs of an earlier version, which the keeper must not let go unprotected.
    fn had_crds(&self) -> bool {
        self.old_lock.is_some_and(|lock| !lock.crds.is_empty() || lock.has_keeper())
    }

    fn fork_files(&self, inputs: &FetchedSources) -> Result<Vec<Object>> {
        match (self.kptfile.layout, &inputs.upstream) {
            (Layout::Fork, Some(upstream)) if self.kptfile.crds.location != CrdLocation::InPlace => {
                objects_of(&fork::crd_files(&upstream.chart))
            }
            _ => Ok(Vec::new()),
        }
    }

    fn external_objects(&self, inputs: &FetchedSources, options: &RenderOptions) -> Result<Vec<Object>> {
        let mut objects = match (self.kptfile.layout, &inputs.upstream) {
            (Layout::Crds, Some(upstream)) => self.upstream_objects(upstream, options)?,
            _ => Vec::new(),
        };
        for source in &inputs.sources {
            let found = match source {
                CrdSource::Chart(fetched) => {
                    all_objects(&self.helm, &fetched.chart, &options.with_render_only(Value::Null))
                }
                CrdSource::Files(fetched) => bundle::objects(&fetched.pin.source, &fetched.files),
            };
            let spec = &source.pin().source;
            let found = found.with_context(|| format!("cannot read the CRD source {spec}"))?;
            if Crd::among(&found).next().is_none() {
                bail!(problem(format!("the CRD source {spec} holds no CRD"), "correct `crds.sources` in kptfile"));
            }
            objects.extend(found);
        }
        Ok(objects)
    }

    fn place(&self, renders: &DraftRenders<'_>, selection: &Selection<'_>, versions: &[String]) -> Result<Placement> {
        let config = &self.kptfile.crds;
        let service = self.conversion_service(renders);
        let mut remarks = Remarks { warnings: selection.warnings.clone(), ..Remarks::default() };
        remark_on(selection, service.as_ref(), &mut remarks);
        if self.kptfile.layout != Layout::Crds {
            let left_out = |it: &Object| format!("left out {} of {}: it is not a CRD", it.id(), it.origin.file);
            remarks.notes.extend(extract::companions(renders.external).map(left_out));
        }
        remarks.warnings.extend(self.lost_objects(renders));
        if config.location != CrdLocation::InPlace {
            remarks.notes.extend(why_they_stay(selection, config));
        }

        let has_subchart = config.location == CrdLocation::Subchart && !selection.copied.is_empty();
        let home = if has_subchart { format!("charts/{SUBCHART}/") } else { String::new() };
        let owner = Some((renders.options.name.as_str(), renders.options.namespace.as_str()));
        let normaliser = Normaliser { versions, owner, conversion_service: service.as_ref() };
        let copies = selection.copied.par_iter().map(|(_, crd)| {
            let file = format!("{home}crds/{}", normalise::file_name(*crd)?);
            Ok(PlacedCrd { role: Role::Keeper, file, text: Some(normaliser.file(*crd)), is_kept: true, ..placed(*crd) })
        });
        let others = selection.staying.par_iter().map(|(crd, why)| {
            let placed = PlacedCrd { is_kept: crd.is_kept() || why.is_rendered_by_keeper(), ..placed(*crd) };
            if crd.origin.place != Place::Plain {
                return Ok(placed);
            }
            // A fork does not carry upstream's `crds/`, so what stays there is written back as it is.
            let text = crd.text.as_deref().map_or_else(|| yaml::to_string(&crd.value), str::to_owned);
            Ok(PlacedCrd {
                file: format!("crds/{}", normalise::file_name(*crd)?),
                text: Some(format!("---\n{text}")),
                ..placed
            })
        });
        let crds: Vec<PlacedCrd> = copies.chain(others).collect::<Result<_>>()?;

        let may_have_crds = !crds.is_empty() || !config.exclude.is_empty() || selection.changes_upstream;
        let has_keeper = config.keeper && (may_have_crds || self.had_crds());
        let edits = self.edits(renders, selection)?;
        let keeper = has_keeper.then(|| self.keeper_data(renders, selection, &edits, &crds, &normaliser, &home));
        Ok(Placement {
            keeper: keeper.transpose()?,
            crds,
            rival_files: rival_files(renders, selection),
            edits,
            has_subchart,
            condition: if has_subchart { self.condition(renders, selection)? } else { None },
            objects: objects_on_cluster(renders, selection),
            remarks,
        })
    }

    /// The value with which a user turns off every CRD that has a copy.
    fn condition(&self, renders: &DraftRenders<'_>, selection: &Selection<'_>) -> Result<Option<String>> {
        let is_copied = |crd: Crd<'_>| selection.copied.contains_key(crd.name());
        if !self.kptfile.crds.disable.is_empty()
            || Crd::among(renders.external.iter().chain(renders.fork_files)).any(is_copied)
        {
            return Ok(None);
        }
        let (unset, set) = self.enabling_values(renders)?;
        if set != json!({}) {
            return Ok(None);
        }
        let mut candidates =
            switches::candidates(renders.chart, &values::merged([&unset, &renders.chart.default_values()?]))?;
        candidates
            .retain(|switch| switch.is_condition() && selection.copied.values().all(|crd| switch.could_remove(*crd)));
        candidates.sort_by_key(|switch| std::cmp::Reverse(switch.reach()));
        let subcharts = renders.chart.subcharts()?;
        let turns_off_all = |switch: &switches::Switch| {
            let is_first_condition = |subchart: &&Subchart| {
                subchart.dependency.as_ref().and_then(|it| it.conditions.first()) == Some(&switch.path.join("."))
            };
            // Helm always obeys a dependency's first condition, so that needs no render.
            let off: Vec<String> =
                subcharts.iter().filter(is_first_condition).map(|it| format!("charts/{}/", it.key())).collect();
            let mut copied = Crd::among(renders.all).filter(|crd| is_copied(*crd));
            if copied.all(|crd| off.iter().any(|folder| crd.origin.file.starts_with(folder))) {
                return true;
            }
            let options = renders.options.with_values(values::merged([&unset, &switch.flipped()]));
            renders.staged.render(&options).is_ok_and(|objects| !Crd::among(&objects).any(is_copied))
        };
        Ok(candidates.into_iter().take(CONDITION_TRIES).find(turns_off_all).map(|switch| switch.path.join(".")))
    }

    /// What `crds.disable` removes besides CRDs.
    fn lost_objects(&self, renders: &DraftRenders<'_>) -> Vec<String> {
        let enable: Value = self.kptfile.crds.enable.clone().into();
        let disable: Value = self.kptfile.crds.disable.clone().into();
        if disable == json!({}) {
            return Vec::new();
        }
        // `crds.enable` may turn on a feature for its CRD's sake, and the feature's objects are then no loss.
        let enables_more = enable.leaves().iter().any(|(path, _)| disable.lookup(path).is_none());
        let candidates: Vec<&Object> = match enables_more {
            true => extract::companions(renders.all).collect(),
            false => renders.all.iter().filter(|object| Crd::new(object).is_none()).collect(),
        };
        let installed: std::collections::BTreeSet<_> = renders.installed.iter().map(Object::id).collect();
        let is_lost = |it: &&Object| !installed.contains(&it.id()) && !it.hooks().any(|hook| hook.starts_with("test"));
        let warning = |it: &Object| {
            format!("left out {} of {}: it is not a CRD, but crds.disable turns it off", it.id(), it.origin.file)
        };
        candidates.into_iter().filter(is_lost).map(warning).collect()
    }

    /// The objects among which are upstream's own.
    pub(super) fn upstream_of<'a>(&self, renders: &DraftRenders<'a>) -> &'a [Object] {
        if self.kptfile.layout == Layout::Crds { renders.external } else { renders.all }
    }

    fn conversion_service(&self, renders: &DraftRenders<'_>) -> Option<Value> {
        let Some(target) = &self.kptfile.crds.conversion else {
            return extract::webhook_service(self.upstream_of(renders));
        };
        let namespace = target.namespace.as_ref().unwrap_or(&renders.options.namespace);
        let mut service = json!({"name": target.service, "namespace": namespace, "port": target.port.unwrap_or(443)});
        if let Some(path) = &target.path {
            service["path"] = path.as_str().into();
        }
        Some(service)
    }
}

/// There, the keeper renders each CRD that has a copy.
fn objects_on_cluster(renders: &DraftRenders<'_>, selection: &Selection<'_>) -> Vec<Object> {
    let mut objects: Vec<Object> = selection.copied.values().map(|crd| crd.object().clone()).collect();
    objects.iter_mut().for_each(|crd| crd.origin.place = Place::Template);
    let staying = selection.staying.iter().map(|(crd, _)| crd.object()).filter(|it| it.origin.place != Place::Plain);
    objects.extend(renders.installed.iter().filter(|it| Crd::new(it).is_none()).chain(staying).cloned());
    objects
}

fn placed(crd: Crd<'_>) -> PlacedCrd {
    PlacedCrd {
        name: crd.name().to_owned(),
        role: crd.role(),
        file: crd.origin.file.clone(),
        text: None,
        digest: crd.api_digest(),
        storage_version: crd.storage_version().map(str::to_owned),
        is_kept: crd.is_kept(),
    }
}

fn rival_files(renders: &DraftRenders<'_>, selection: &Selection<'_>) -> BTreeMap<String, Vec<String>> {
    let is_rival = |object: &Object| Crd::new(object).is_some_and(|crd| selection.copied.contains_key(crd.name()));
    let own = || renders.installed.iter().filter(|object| object.origin.file.starts_with("crds/"));
    let others_in = |file: &str| {
        own().filter(|object| object.origin.file == file && !is_rival(object)).map(|it| it.id().to_string()).collect()
    };
    own().filter(|object| is_rival(object)).map(|it| (it.origin.file.clone(), others_in(&it.origin.file))).collect()
}
