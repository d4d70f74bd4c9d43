//! `crds.strip`: chooses the CRDs to take out of upstream's files, proves that nothing else changes, and does it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::placement::Renders;
use super::{Draft, Remarks};
use crate::chart::{Bytes, Chart, split_at_chart};
use crate::crd::strip::{self, Edits};
use crate::crd::{Crd, normalise};
use crate::digest::Digest;
use crate::kube::{Object, Place};
use crate::package::tree::in_chart;
use crate::package::{Stripped, StrippedArchive};
use crate::release::probe::generated_cas;
use crate::render::RenderOptions;
use crate::text::{count, some_of};
use crate::threads::on_each_core;

/// One set of values, and the release that it gives before any stripping.
struct Sample {
    options: RenderOptions,
    objects: Vec<Object>,
}

impl Draft<'_> {
    /// The edits that are proven safe, and the release's CRDs with them made.
    pub(super) fn choose_edits(
        &self,
        chart: &Chart,
        renders: &Renders<'_>,
        profiles: &[RenderOptions],
        remarks: &mut Remarks,
    ) -> Result<Option<(Edits, Vec<Object>)>> {
        let mut edits = self.wanted_edits(renders)?;
        if edits.is_empty() {
            return Ok(None);
        }
        let mut samples = vec![Sample { options: renders.own_options.clone(), objects: renders.installed.to_vec() }];
        // A profile that does not render is for `verify` to report.
        let sample = |options: &RenderOptions| {
            Some(Sample { objects: renders.staged.render(options).ok()?, options: options.clone() })
        };
        samples.extend(on_each_core(profiles, sample).into_iter().flatten());
        // Other values may render the same CRD from another file.
        let removed: BTreeSet<String> = edits.values().flat_map(|edit| edit.removed.clone()).collect();
        for crd in Crd::among(samples.iter().flat_map(|sample| &sample.objects)).filter(|crd| can_be_edited(*crd)) {
            if removed.contains(crd.name()) {
                edits.entry(crd.origin.file.clone()).or_default().removed.insert(crd.name().to_owned());
            }
        }

        let only = |folder: &str| -> Edits {
            edits.clone().into_iter().filter(|(file, _)| split_at_chart(file).1.starts_with(folder)).collect()
        };
        let mut attempts = vec![edits.clone()];
        attempts
            .extend([only("templates/"), only("crds/")].into_iter().filter(|part| !part.is_empty() && *part != edits));
        for (index, attempt) in attempts.into_iter().enumerate() {
            match self.prove(chart, &attempt, renders, &samples) {
                Ok(crds) => {
                    let removed: BTreeSet<&String> = attempt.values().flat_map(|edit| &edit.removed).collect();
                    if !removed.is_empty() {
                        let crds = count(removed.len(), "CRD");
                        remarks.notes.push(format!("stripped {crds} from upstream's files, for lack of a switch"));
                    }
                    return Ok(Some((attempt, crds)));
                }
                Err(error) if index == 0 => remarks.warnings.push(format!("cannot strip every CRD: {error:#}")),
                Err(_) => {}
            }
        }
        Ok(None)
    }

    fn wanted_edits(&self, renders: &Renders<'_>) -> Result<Edits> {
        let config = &self.kptfile.crds;
        let crds: Vec<Crd<'_>> =
            Crd::among(renders.installed).filter(|crd| can_be_edited(*crd) && !config.leaves_shared(*crd)).collect();
        let mut with_generated_ca = BTreeSet::new();
        if crds.iter().any(|crd| crd.origin.place == Place::Template && normalise::ca_bundle(*crd).is_some()) {
            with_generated_ca =
                generated_cas(renders.installed, &renders.staged.render_templates(renders.own_options)?);
        }
        let mut edits = Edits::new();
        for crd in crds {
            let (edit, name) = (edits.entry(crd.origin.file.clone()).or_default(), crd.name().to_owned());
            if with_generated_ca.contains(&name) && !config.excludes(&name) {
                edit.protected.insert(name, normalise::sync_options(crd));
            } else {
                edit.removed.insert(name);
            }
        }
        Ok(edits)
    }

    /// Renders the stripped chart with each sample's values. Gives the CRDs of the first.
    fn prove(&self, chart: &Chart, edits: &Edits, renders: &Renders<'_>, samples: &[Sample]) -> Result<Vec<Object>> {
        let mut files = strip::apply(chart, edits, &strip::compress)?;
        files.retain(|path, _| !self.is_original_of_vendored(chart, path));
        let staged = self.helm.stage(&Chart::new(files)?)?;
        let check = |sample: &Sample| {
            let after = staged.render(&sample.options)?;
            compare(sample, &after, edits, || renders.staged.render(&sample.options))?;
            Ok(after.into_iter().filter(|object| Crd::new(object).is_some()).collect())
        };
        Ok(on_each_core(samples, check).into_iter().collect::<Result<Vec<_>>>()?.swap_remove(0))
    }

    /// The original of an archive that `sync` fetches need not be kept: the stripped one holds all its files.
    fn is_original_of_vendored(&self, chart: &Chart, path: &str) -> bool {
        let subcharts = chart.subcharts().unwrap_or_default().iter();
        subcharts
            .map(|it| &it.path)
            .any(|archive| strip::hidden(archive) == path && self.generated.has(&in_chart(archive)))
    }

    /// Makes the edits in the tree. `chart` is what they were proven on.
    pub(super) fn strip(&mut self, chart: &Chart, edits: Edits) -> Result<Stripped> {
        if edits.is_empty() {
            return Ok(Stripped::default());
        }
        // Another version of the compressor must not change an archive that has the right files.
        let pack = |path: &str, stripped: &Chart| {
            let locked = self.old_lock.and_then(|lock| lock.stripped.archives.get(path)).map(|it| it.ours);
            let present = self.tree.original(&in_chart(path)).filter(|bytes| Some(Digest::of(bytes)) == locked);
            let is_same = |bytes: &&Bytes| Chart::from_archive(bytes).is_ok_and(|it| it.files() == stripped.files());
            present.filter(is_same).cloned().map_or_else(|| strip::compress(path, stripped), Ok)
        };
        let mut files = strip::apply(chart, &edits, &pack)?;
        files.retain(|path, _| !self.is_original_of_vendored(chart, path));
        self.tree.update_chart(chart.files(), &files);

        let (mut archives, mut keys) = (BTreeMap::new(), BTreeSet::new());
        for subchart in chart.subcharts()? {
            let Some((original, ours)) = chart.files().get(&subchart.path).zip(files.get(&subchart.path)) else {
                continue;
            };
            if original != ours {
                let path = in_chart(&subchart.path);
                if self.generated.has(&path) {
                    self.generate(&path, ours)?;
                }
                let upstream = self.vendored.get(&path).copied().unwrap_or_else(|| Digest::of(original));
                archives.insert(subchart.path.clone(), StrippedArchive { upstream, ours: Digest::of(ours) });
                keys.insert(subchart.key());
            }
        }
        if !keys.is_empty() {
            self.generate(&in_chart(strip::GUARD), strip::guard(&keys))?;
        }
        Ok(Stripped { archives, files: edits })
    }
}

/// The package's own `crds/` is where CRDs go.
fn can_be_edited(crd: Crd<'_>) -> bool {
    !crd.origin.file.starts_with("crds/")
}

/// Fails unless `after` is the sample's release with the edits made, and no other change.
fn compare(
    sample: &Sample,
    after: &[Object],
    edits: &Edits,
    render_again: impl Fn() -> Result<Vec<Object>>,
) -> Result<()> {
    let removed: BTreeSet<&String> = edits.values().flat_map(|edit| &edit.removed).collect();
    let is_removed = |object: &Object| {
        Crd::new(object).is_some_and(|crd| can_be_edited(crd) && removed.iter().any(|name| *name == crd.name()))
    };
    let is_protected = |object: &Object| {
        let edit = edits.get(&object.origin.file);
        Crd::new(object).zip(edit).is_some_and(|(crd, edit)| edit.protected.contains_key(crd.name()))
    };
    if let Some(left) = after.iter().find(|it| is_removed(it)) {
        bail!("{} still renders {}", left.origin.file, left.name());
    }
    if let Some(crd) = Crd::among(after).find(|crd| is_protected(crd) && !crd.is_kept()) {
        bail!("{} renders {} without `keep`", crd.origin.file, crd.name());
    }
    let by_file = |objects| {
        let mut files: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
        <[Object]>::iter(objects)
            .filter(|it| !is_removed(it))
            .for_each(|it| files.entry(&it.origin.file).or_default().push(it));
        files
    };
    let (old, new) = (by_file(&sample.objects), by_file(after));
    if let Some(file) =
        old.keys().chain(new.keys()).find(|file| old.get(*file).map(Vec::len) != new.get(*file).map(Vec::len))
    {
        bail!("that would add or remove other objects of {file}");
    }
    let pairs = old.values().flatten().zip(new.values().flatten());
    let mut changed: Vec<&Object> =
        pairs.filter(|(old, new)| old.value != new.value && !is_protected(old)).map(|(old, _)| *old).collect();
    if !changed.is_empty() {
        // What differs between two like renders is random, and says nothing about the edits.
        let again = render_again()?;
        changed.retain(|object| again.iter().any(|other| other.value == object.value));
    }
    if !changed.is_empty() {
        bail!("that would change {}", some_of(changed.iter().map(|object| object.id()), 3));
    }
    Ok(())
}
