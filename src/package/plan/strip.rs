//! `crds.strip`: the edits that take CRDs out of upstream's files, and making them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::Draft;
use super::placement::{DraftRenders, Placement};
use super::selection::Selection;
use crate::crd::{Crd, normalise};
use crate::helm::chart::templates::GUARD;
use crate::helm::chart::{Bytes, Chart};
use crate::k8s::Place;
use crate::package::keeper::values_schema;
use crate::package::strip::{self, Edits};
use crate::package::tree::in_chart;
use crate::package::{Stripped, StrippedArchive};
use crate::util::digest::Digest;

impl Draft<'_> {
    pub(super) fn edits(&self, renders: &DraftRenders<'_>, selection: &Selection<'_>) -> Result<Edits> {
        let config = &self.kptfile.crds;
        let mut edits = Edits::new();
        if !selection.changes_upstream {
            return Ok(edits);
        }
        // Other values may render the same CRD from another file.
        let objects = renders.profiles.iter().flat_map(|(_, objects)| objects).chain(renders.installed);
        for crd in Crd::among(objects).filter(|crd| !crd.origin.file.starts_with("crds/")) {
            let is_installed = || renders.installed.iter().any(|object| object.origin.file == crd.origin.file);
            let is_taken = selection.copied.contains_key(crd.name()) || config.excludes(crd.name());
            if is_taken && (crd.origin.place == Place::Template || is_installed()) {
                edits.entry(crd.origin.file.clone()).or_default().removed.insert(crd.name().to_owned());
            }
        }
        if config.keeper {
            for (crd, _) in selection.staying.iter().filter(|(_, why)| why.is_rendered_by_keeper()) {
                let protected = &mut edits.entry(crd.origin.file.clone()).or_default().protected;
                protected.insert(crd.name().to_owned(), normalise::sync_options(*crd));
            }
            for file in self.strippable(renders)? {
                edits.entry(file).or_default();
            }
        }
        Ok(edits)
    }

    /// Makes the edits in the tree. `chart` is what they were worked out for.
    pub(super) fn strip(&mut self, chart: &Chart, placement: &Placement) -> Result<Stripped> {
        // Another version of the compressor must not change an archive that has the right files.
        let pack = |path: &str, stripped: &Chart| {
            let locked = self.old_lock.and_then(|lock| lock.stripped.archives.get(path)).map(|it| it.ours);
            let present = self.tree.original(&in_chart(path)).filter(|bytes| Some(Digest::of(bytes)) == locked);
            let is_same = |bytes: &&Bytes| Chart::from_archive(bytes).is_ok_and(|it| it.files() == stripped.files());
            present.filter(is_same).cloned().map_or_else(|| strip::compress(path, stripped), Ok)
        };
        let mut files = strip::apply(chart, &placement.edits, placement.keeper.is_some(), &pack)?;
        // The original of an archive that `sync` fetches need not be kept: the stripped one holds all its files.
        for subchart in chart.subcharts()?.iter().filter(|it| self.generated.has(&in_chart(&it.path))) {
            files.remove(&strip::hidden(&subchart.path));
        }
        if placement.keeper.is_some()
            && let Some(schema) = chart.text(values_schema::FILE)
        {
            match values_schema::opened(schema) {
                Some(opened) if opened == schema => {}
                Some(opened) => drop(files.insert(values_schema::FILE.to_owned(), opened.into_bytes().into())),
                None => self.remarks.warnings.push(format!(
                    "{} refuses the keeper's values: add `crdpack` to its `properties`",
                    self.tree.shown(&in_chart(values_schema::FILE))
                )),
            }
        }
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
            self.generate(&in_chart(GUARD), strip::guard(&keys))?;
        }
        Ok(Stripped { archives, files: placement.edits.clone() })
    }
}
