//! Renders the finished chart, to prove that placing its CRDs has changed no other object and lost no CRD.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail};

use super::Draft;
use super::placement::{DraftRenders, Placement};
use crate::checks::expects_second_render;
use crate::crd::Crd;
use crate::crd::templates::{Reads, reads_crds_folder};
use crate::helm::chart::Chart;
use crate::helm::render::RenderOptions;
use crate::k8s::{Object, Place};
use crate::package::strip;
use crate::util::error::problem;
use crate::util::text::some_of;
use crate::util::threads::{both, on_each_core};

const KEEP_THE_FOLDER: &str = "set `crds.location: subchart` in kptfile, so that the copies go elsewhere";

impl Draft<'_> {
    pub(super) fn prove(&self, renders: &DraftRenders<'_>, placement: &Placement) -> Result<()> {
        let generated = placement.files();
        if generated.is_empty() {
            return Ok(());
        }
        let has_copies_at_top = generated.iter().any(|(path, _)| path.starts_with("crds/"));
        if has_copies_at_top && !renders.may_read_copies && reads_crds_folder(renders.chart) == Reads::Yes {
            bail!(problem(
                "a template of the chart reads crds/, and would find crdpack's copies of the CRDs there",
                format!("{KEEP_THE_FOLDER}. If the template should read them, run `crdpack sync --force` once")
            ));
        }
        let mut files = self.edited_files(renders.chart, placement, &strip::compress)?;
        files.retain(|path, _| !placement.rival_files.contains_key(path));
        files.extend(generated.into_iter().map(|(path, text)| (path, text.into_bytes().into())));
        let staged = self.helm.stage(&Chart::new(files)?)?;

        let profiles = renders.profiles.iter().map(|(options, objects)| (options, &objects[..]));
        let samples: Vec<_> = [(renders.options, renders.installed)].into_iter().chain(profiles).collect();
        let check = |(options, before): &(&RenderOptions, &[Object])| {
            let is_random = expects_second_render(renders.chart, &options.supplied_values()?);
            let (after, again) = both(
                || staged.render_templates(options),
                || is_random.then(|| renders.staged.render_templates(options)).transpose(),
            );
            let after = after.context("the chart does not render with its CRDs placed")?;
            let rendered: BTreeSet<&str> = Crd::among(&after).map(Crd::name).collect();
            let is_placed = |crd: &Crd<'_>| {
                let is_in_folder = placement.crds.iter().any(|it| it.text.is_some() && it.name == crd.name());
                is_in_folder || rendered.contains(crd.name()) || self.kptfile.crds.excludes(crd.name())
            };
            let mut templated = Crd::among(*before).filter(|crd| crd.origin.place == Place::Template);
            if let Some(crd) = templated.find(|crd| !is_placed(crd)) {
                return Err(would_change(&format!("leave out {}", crd.name())));
            }
            compare(renders, options, before, &after, again?)
        };
        on_each_core(&samples, check).into_iter().collect()
    }
}

/// Fails if an object that is no CRD differs. `again` is a second render like `before`, if one is at hand.
fn compare(
    renders: &DraftRenders<'_>,
    options: &RenderOptions,
    before: &[Object],
    after: &[Object],
    again: Option<Vec<Object>>,
) -> Result<()> {
    let by_file = |objects| {
        let mut files: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
        for object in <[Object]>::iter(objects).filter(|it| Crd::new(it).is_none()) {
            let is_accepted = renders.may_read_copies && object.origin.file.starts_with("templates/");
            if object.origin.place == Place::Template && !is_accepted {
                files.entry(&object.origin.file).or_default().push(object);
            }
        }
        files
    };
    let (old, new) = (by_file(before), by_file(after));
    let differs = |file: &&&str| old.get(*file).map(Vec::len) != new.get(*file).map(Vec::len);
    if let Some(file) = old.keys().chain(new.keys()).find(differs) {
        return Err(would_change(&format!("add or remove other objects of {file}")));
    }
    let pairs = old.values().flatten().zip(new.values().flatten());
    let mut changed: Vec<&Object> = pairs.filter(|(old, new)| old.value != new.value).map(|(old, _)| *old).collect();
    if !changed.is_empty() {
        // What differs between two like renders is random, and says nothing about the edits.
        let again = again.map_or_else(|| renders.staged.render_templates(options), Ok)?;
        changed.retain(|object| again.iter().any(|other| other.value == object.value));
    }
    if changed.is_empty() {
        return Ok(());
    }
    Err(would_change(&format!("change {}", some_of(changed.iter().map(|object| object.id()), 3))))
}

fn would_change(what: &str) -> anyhow::Error {
    problem(
        format!("placing the CRDs would {what}"),
        format!(
            "if its template reads the chart's files, {KEEP_THE_FOLDER} (`init --location subchart`). Otherwise leave the \
             CRDs where upstream has them, with `crds.location: in-place`"
        ),
    )
}
