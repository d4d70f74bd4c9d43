//! Works out which CRDs the package has, and which of them move. The one costly step of a sync, so it is memoised.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::inputs::{CrdSource, Inputs, objects_of};
use super::remarks::{remark_on, why_they_stay};
use super::{Draft, Remarks, fork};
use crate::chart::{Chart, content_digest, values};
use crate::checks::has_crd_upgrade_hook;
use crate::crd::extract::{self, CrdsByName};
use crate::crd::normalise::{self, Normaliser};
use crate::crd::strip::Edits;
use crate::crd::{Crd, Route};
use crate::digest::Digest;
use crate::error::problem;
use crate::kube::{Lookup, Object, Place};
use crate::memo::Memo;
use crate::package::{CrdLocation, FilesFormat, Layout, Upstream, bundle};
use crate::release::probe::{all_objects, generated_cas, why_not_frozen};
use crate::render::{RenderOptions, Staged};
use crate::text::glob_matches;
use crate::threads::both;

#[derive(Serialize, Deserialize)]
pub struct PlacedCrd {
    pub name: String,
    pub route: Route,
    /// Its file as Helm names it; for one that moves, only the file's name.
    pub file: String,
    /// The file's text, for one that moves.
    pub text: Option<String>,
    pub digest: Digest,
    pub storage_version: Option<String>,
    pub is_kept: bool,
    /// It stays as upstream has it, because clusters share its API.
    pub is_left_shared: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Placement {
    pub crds: Vec<PlacedCrd>,
    /// Upstream's CRDs that `crds.exclude` leaves out.
    pub excluded: BTreeSet<String>,
    /// The API groups of the CRDs that upstream has as templates.
    pub groups: BTreeSet<String>,
    /// The `crds/` files of the maintainer's that hold a CRD which upstream has too, each with its other objects.
    pub rival_files: BTreeMap<String, Vec<String>>,
    pub has_upgrade_hook: bool,
    pub edits: Edits,
    pub remarks: Remarks,
}

impl Draft<'_> {
    /// `chart` is the package's, without the files that come of this.
    pub(super) fn placement(&self, chart: &Chart, inputs: &Inputs, held_as: &Upstream) -> Result<Placement> {
        let dir = &self.context.dir;
        let render_only = self.kptfile.render_only.of_package(dir, held_as)?;
        let options = self.kptfile.render_options(chart.name())?.with_render_only(render_only);
        let config = &self.kptfile.crds;
        let contents: Vec<Digest> = inputs
            .sources
            .iter()
            .map(|source| source.pin().content)
            .chain(inputs.upstream_pin().map(|pin| pin.content))
            .collect();
        // A profile whose files cannot be read is for `verify` to report.
        let profiles = self.kptfile.profiles.values().filter(|_| config.strips()).filter_map(|it| it.layers(dir).ok());
        let profiles: Vec<RenderOptions> =
            profiles.map(|layers| options.with_values(values::merged(&layers))).collect();
        let settings = (
            (config.strips(), &config.include, &profiles, self.format, self.kptfile.layout),
            (self.kptfile.render_only.of_upstream(dir)?, inputs.upstream_pin().map(|pin| &pin.source.kustomize)),
            config.sources.iter().map(|source| &source.kustomize).collect::<Vec<_>>(),
            &config.enable,
            &config.disable,
            &config.exclude,
            &config.conversion,
            config.location == CrdLocation::InPlace,
        );
        let memo = Memo::new(
            self.context,
            &self.helm,
            "crds",
            &(content_digest(chart.files()), &options, contents, settings, held_as.key()),
        )?;
        if let Some(placement) = memo.recall() {
            return Ok(placement);
        }

        let staged = self.helm.stage(chart)?;
        let enable = held_as.scope(&config.enable.clone().into());
        let all_options = options.with_values(enable.clone());
        let (all, (installed, external)) = both(
            || (enable != json!({})).then(|| staged.render(&all_options)).transpose(),
            || (staged.render(&options), self.external_objects(inputs, &options)),
        );
        let (installed, external) = (installed?, external?);
        let all = all?.unwrap_or_else(|| installed.clone());
        let renders = Renders {
            staged: &staged,
            options: &all_options,
            own_options: &options,
            all: &all,
            installed: &installed,
            external: &external,
        };
        let mut versions = extract::versions_of(chart)?;
        if let (Layout::Crds, Some(upstream)) = (self.kptfile.layout, &inputs.upstream) {
            versions.extend(extract::versions_of(&upstream.chart)?);
        }

        let mut remarks = Remarks::default();
        let chosen = if config.strips() { self.choose_edits(chart, &renders, &profiles, &mut remarks)? } else { None };
        let placement = match chosen {
            Some((edits, crds)) => {
                let others = installed.iter().filter(|object| Crd::new(object).is_none());
                let installed: Vec<Object> = others.cloned().chain(crds).collect();
                self.place(&Renders { installed: &installed, ..renders }, &versions, edits, remarks)?
            }
            None => self.place(&renders, &versions, Edits::new(), remarks)?,
        };
        memo.keep(&placement);
        Ok(placement)
    }

    /// The objects of `crds.sources`, and those that a fork leaves with upstream.
    fn external_objects(&self, inputs: &Inputs, options: &RenderOptions) -> Result<Vec<Object>> {
        let mut objects = match (self.kptfile.layout, &inputs.upstream) {
            (Layout::Fork, Some(upstream)) if self.kptfile.crds.location != CrdLocation::InPlace => {
                objects_of(&fork::crd_files(&upstream.chart))?
            }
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

    fn place(
        &self,
        renders: &Renders<'_>,
        versions: &[String],
        edits: Edits,
        mut remarks: Remarks,
    ) -> Result<Placement> {
        let config = &self.kptfile.crds;
        let is_own = |object: &Object| object.origin.file.starts_with("crds/");

        let staying = extract::by_name(renders.installed.iter().filter(|object| !is_own(object)))?;
        let mut moving = extract::by_name(renders.external)?;
        moving.extend(extract::by_name(renders.all.iter().filter(|object| !is_own(object)))?);
        for pattern in
            self.kptfile.crds.exclude.iter().filter(|pattern| !moving.keys().any(|name| glob_matches(pattern, name)))
        {
            remarks.warnings.push(format!("`{pattern}` in crds.exclude matches no CRD"));
        }
        let excluded = moving.keys().filter(|name| self.kptfile.crds.excludes(name)).map(|it| it.to_string()).collect();
        moving.retain(|name, _| !staying.contains_key(name) && !self.kptfile.crds.excludes(name));
        if let Some(crd) = staying.values().find(|crd| self.kptfile.crds.excludes(crd.name())) {
            bail!(problem(
                format!(
                    "{} cannot be excluded: {} installs it whatever crds.disable says",
                    crd.name(),
                    crd.origin.file
                ),
                "add the value that turns it off to `crds.disable`, set `crds.strip: true`, or take it out of `crds.exclude`"
            ));
        }
        refuse_generated_cas(&moving, renders)?;

        let (rivals, own): (Vec<_>, Vec<_>) =
            Crd::among(renders.installed).filter(|crd| is_own(crd)).partition(|crd| moving.contains_key(crd.name()));
        let staying: Vec<Crd<'_>> = staying.into_values().chain(own).collect();
        let service = self.conversion_service(renders);
        remark_on(&moving, &staying, service.as_ref(), &mut remarks);
        if self.kptfile.layout != Layout::Crds {
            let left_out = |it: &Object| format!("left out {} of {}: it is not a CRD", it.id(), it.origin.file);
            remarks.notes.extend(extract::companions(renders.external).map(left_out));
        }
        remarks.warnings.extend(self.lost_objects(renders));
        if self.kptfile.crds.location != CrdLocation::InPlace {
            remarks.notes.extend(why_they_stay(&staying, config, &edits));
        }

        let owner = Some((renders.options.name.as_str(), renders.options.namespace.as_str()));
        let normaliser = Normaliser {
            versions,
            owner,
            conversion_service: service.as_ref(),
            is_first_format: self.format == FilesFormat::FIRST,
        };
        let moved = moving.par_iter().map(|(_, crd)| {
            let digest = crd.api_digest();
            let text = Some(normaliser.file(*crd, Some(digest)));
            Ok(PlacedCrd {
                route: Route::Keeper,
                file: normalise::file_name(*crd)?,
                text,
                is_kept: true,
                ..in_place(*crd, digest)
            })
        });
        let stayed = staying.par_iter().map(|crd| {
            Ok(PlacedCrd { is_left_shared: config.leaves_shared(*crd), ..in_place(*crd, crd.api_digest()) })
        });
        let others_in = |file: &str| {
            let is_rival = |object: &&Object| Crd::new(object).is_some_and(|crd| moving.contains_key(crd.name()));
            renders
                .installed
                .iter()
                .filter(|it| it.origin.file == file && !is_rival(it))
                .map(|it| it.id().to_string())
                .collect()
        };
        let templated = Crd::among(self.upstream_of(renders)).filter(|crd| crd.origin.place == Place::Template);
        Ok(Placement {
            crds: moved.chain(stayed).collect::<Result<_>>()?,
            excluded,
            groups: templated.map(|crd| crd.resource_group().to_owned()).collect(),
            rival_files: rivals.iter().map(|crd| (crd.origin.file.clone(), others_in(&crd.origin.file))).collect(),
            has_upgrade_hook: has_crd_upgrade_hook(renders.installed),
            edits,
            remarks,
        })
    }

    /// What `crds.disable` removes besides CRDs.
    fn lost_objects(&self, renders: &Renders<'_>) -> Vec<String> {
        let (enable, disable): (Value, Value) =
            (self.kptfile.crds.enable.clone().into(), self.kptfile.crds.disable.clone().into());
        // `crds.enable` may turn on a feature for its CRD's sake, and the feature's objects are then no loss.
        let enables_more = enable.leaves().iter().any(|(path, _)| disable.lookup(path).is_none());
        let candidates: Vec<&Object> = match enables_more {
            true => extract::companions(renders.all).collect(),
            false => renders.all.iter().filter(|object| Crd::new(object).is_none()).collect(),
        };
        let installed: BTreeSet<_> = renders.installed.iter().map(Object::id).collect();
        let is_lost = |it: &&Object| !installed.contains(&it.id()) && !it.hooks().any(|hook| hook.starts_with("test"));
        let warning = |it: &Object| {
            format!("left out {} of {}: it is not a CRD, but crds.disable turns it off", it.id(), it.origin.file)
        };
        candidates.into_iter().filter(is_lost).map(warning).collect()
    }

    /// The objects among which are upstream's own.
    fn upstream_of<'a>(&self, renders: &Renders<'a>) -> &'a [Object] {
        if self.kptfile.layout == Layout::Crds { renders.external } else { renders.all }
    }

    fn conversion_service(&self, renders: &Renders<'_>) -> Option<Value> {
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

#[derive(Clone, Copy)]
pub(super) struct Renders<'a> {
    pub staged: &'a Staged<'a>,
    /// Those of `all`.
    options: &'a RenderOptions,
    /// Those of `installed`.
    pub own_options: &'a RenderOptions,
    /// The release with `crds.enable`.
    all: &'a [Object],
    /// The release as the package's values have it.
    pub installed: &'a [Object],
    external: &'a [Object],
}

fn in_place(crd: Crd<'_>, digest: Digest) -> PlacedCrd {
    PlacedCrd {
        name: crd.name().to_owned(),
        route: crd.route(),
        file: crd.origin.file.clone(),
        text: None,
        digest,
        storage_version: crd.storage_version().map(str::to_owned),
        is_kept: crd.is_kept(),
        is_left_shared: false,
    }
}

fn refuse_generated_cas(moving: &CrdsByName<'_>, renders: &Renders<'_>) -> Result<()> {
    if !moving.values().any(|crd| crd.origin.place == Place::Template && normalise::ca_bundle(*crd).is_some()) {
        return Ok(());
    }
    let generated = generated_cas(renders.all, &renders.staged.render_templates(renders.options)?);
    match generated.iter().find(|name| moving.contains_key(name.as_str())) {
        Some(name) => Err(problem(
            format!("cannot move {}", why_not_frozen(name)),
            "take its switch out of `crds.disable` and set `crds.strip: true`, which protects it where it is, or give the chart values that get its certificate another way",
        )),
        None => Ok(()),
    }
}
