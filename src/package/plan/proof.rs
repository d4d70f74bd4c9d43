//! Renders the finished chart, to prove that placing its CRDs has changed no other object and lost no CRD.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result, bail};

use super::Draft;
use super::placement::{DraftRenders, Placement};
use crate::crd::Crd;
use crate::crd::templates::{Reads, reads_crds_folder};
use crate::helm::chart::Chart;
use crate::helm::chart::templates::makes_random_text;
use crate::helm::render::{Helm, RenderOptions};
use crate::k8s::{Object, Place};
use crate::package::tree::in_chart;
use crate::util::error::problem;
use crate::util::text::some_of;
use crate::util::threads::{both, on_each_core};

const KEEP_THE_FOLDER: &str = "set `crds.location: subchart` in kptfile, so that the copies go elsewhere";

/// What the finished chart is compared with.
pub struct Proof {
    /// The chart before any CRD was placed.
    draft: Chart,
    /// Its render with the package's values, and with each profile's.
    samples: Vec<(RenderOptions, Vec<Object>)>,
    /// The CRDs that no template need render: those in `crds/`, and those that are excluded.
    placed: BTreeSet<String>,
    /// Whether the chart's own templates read `chart/crds`, and the maintainer has accepted what they find there.
    may_read_copies: bool,
}

impl Draft<'_> {
    /// None if the placement changes nothing.
    pub(super) fn proof(&self, renders: &DraftRenders<'_>, placement: &Placement) -> Result<Option<Proof>> {
        let generated = placement.files();
        if generated.is_empty() {
            return Ok(None);
        }
        let has_copies_at_top = generated.iter().any(|(path, _)| path.starts_with("crds/"));
        let is_copy = |path: &String| path.starts_with(&in_chart("crds/"));
        let is_accepted = self.options.force || self.old_lock.is_some_and(|lock| lock.files.keys().any(is_copy));
        let reads = reads_crds_folder(renders.chart);
        if has_copies_at_top && !is_accepted && reads == Reads::Yes {
            bail!(problem(
                "a template of the chart reads crds/, and would find crdpack's copies of the CRDs there",
                format!("{KEEP_THE_FOLDER}. If the template should read them, run `crdpack sync --force` once")
            ));
        }
        let mut samples = renders.profiles.clone();
        samples.insert(0, (renders.options.clone(), renders.installed.to_vec()));
        let names = samples.iter().flat_map(|(_, objects)| Crd::among(objects)).map(Crd::name);
        let copies = placement.crds.iter().filter(|crd| crd.text.is_some()).map(|crd| crd.name.as_str());
        let placed = names.filter(|name| self.kptfile.crds.excludes(name)).chain(copies).map(str::to_owned).collect();
        let may_read_copies = is_accepted && reads != Reads::No;
        Ok(Some(Proof { draft: renders.chart.clone(), samples, placed, may_read_copies }))
    }
}

impl Proof {
    pub fn check(&self, helm: &Helm, finished: &Chart) -> Result<()> {
        let staged = helm.stage(finished)?;
        let check = |(options, before): &(RenderOptions, Vec<Object>)| {
            let render_again = || helm.stage(&self.draft)?.render_templates(options);
            let may_differ = makes_random_text(&self.draft, &options.supplied_values()?);
            let (after, again) = both(|| staged.render_templates(options), || may_differ.then(render_again));
            let after = after.context("the chart does not render with its CRDs placed")?;
            let mut changed = self.changed(before, &after)?;
            if !changed.is_empty() {
                // What differs between two like renders is random, and says nothing about the edits.
                let again = again.unwrap_or_else(render_again)?;
                changed.retain(|object| again.iter().any(|other| other.value == object.value));
            }
            if !changed.is_empty() {
                return Err(would_change(&format!("change {}", some_of(changed.iter().map(|it| it.id()), 3))));
            }
            Ok(())
        };
        on_each_core(&self.samples, check).into_iter().collect()
    }

    /// The objects other than CRDs that differ. Fails if any object has come or gone.
    fn changed<'a>(&self, before: &'a [Object], after: &[Object]) -> Result<Vec<&'a Object>> {
        let rendered: BTreeSet<&str> = Crd::among(after).map(Crd::name).collect();
        let mut templated = Crd::among(before).filter(|crd| crd.origin.place == Place::Template);
        if let Some(crd) = templated.find(|crd| !self.placed.contains(crd.name()) && !rendered.contains(crd.name())) {
            return Err(would_change(&format!("leave out {}", crd.name())));
        }
        let old = self.by_file(before);
        let new = self.by_file(after);
        let differs = |file: &&&str| old.get(*file).map(Vec::len) != new.get(*file).map(Vec::len);
        if let Some(file) = old.keys().chain(new.keys()).find(differs) {
            return Err(would_change(&format!("add or remove other objects of {file}")));
        }
        let pairs = old.values().flatten().zip(new.values().flatten());
        Ok(pairs.filter(|(old, new)| old.value != new.value).map(|(old, _)| *old).collect())
    }

    fn by_file<'a>(&self, objects: &'a [Object]) -> BTreeMap<&'a str, Vec<&'a Object>> {
        let mut files: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
        for object in objects.iter().filter(|it| Crd::new(it).is_none()) {
            let is_accepted = self.may_read_copies && object.origin.file.starts_with("templates/");
            if object.origin.place == Place::Template && !is_accepted {
                files.entry(&object.origin.file).or_default().push(object);
            }
        }
        files
    }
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
