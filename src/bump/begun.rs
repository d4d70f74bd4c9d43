//! What Renovate or a person has moved that the lock does not show: only git knows an image's earlier tag.

use anyhow::{Context as _, Result};

use crate::bump::merge::{Followed, Move, undo_moves};
use crate::helm::chart::{CHART_DIR, Chart};
use crate::package::tree::{CHANGELOG, Tree, in_chart};
use crate::package::{KPTFILE, LOCK, Lock, PackageFile, Upstream};
use crate::source::GitRevision;
use crate::util::context::Context;

pub struct Begun {
    /// The chart at the revision.
    pub base: Chart,
    pub moves: Followed,
}

impl Begun {
    /// Since `revision`, or else the last commit if there is one. None once the package's version has moved too.
    pub fn find(context: &Context, tree: &Tree, lock: &Lock, revision: Option<&str>) -> Result<Option<Self>> {
        let found = match revision {
            Some(revision) => Self::since(context, tree, lock, revision)
                .with_context(|| format!("cannot compare the package with `{revision}`"))?,
            None => Self::since(context, tree, lock, "HEAD").unwrap_or_default(),
        };
        let Some(begun) = found else { return Ok(None) };
        let Followed { versions, charts, images, .. } = &begun.moves;
        for Move { what, from, to } in versions.iter().chain(charts).chain(images) {
            context.note(format!("following the edit that moves {what} from {from} to {to}"));
        }
        Ok(Some(begun))
    }

    fn since(context: &Context, tree: &Tree, lock: &Lock, revision: &str) -> Result<Option<Self>> {
        let files = GitRevision::read(&context.dir, revision)?;
        let Some(old_lock) = Lock::find(&files.dir())? else { return Ok(None) };
        let base = Chart::load(&files.dir().join(CHART_DIR))?;
        if base.version() != tree.chart()?.version() || old_lock.upstream_version() != lock.upstream_version() {
            return Ok(None);
        }
        let mut moves = undo_moves(&base, &mut tree.chart_folder())?;
        // A dependency that was moved, and then synced.
        let listed = tree.dependencies()?;
        let held_as = lock.find_upstream(&listed);
        for entry in
            listed.iter().filter(|it| it.is_published() && held_as.as_ref().and_then(Upstream::key) != Some(it.key()))
        {
            let old = base.metadata.dependencies.iter().find(|old| old.key() == entry.key());
            let versions = [old.and_then(|old| old_lock.dependency(old)), lock.dependency(entry)];
            if let [Some(from), Some(to)] = versions.map(|pin| pin?.version.as_deref()) {
                Move::new(entry.key(), from, to).add_to(&mut moves.charts);
            }
        }
        Ok(Some(Self { base, moves }))
    }
}

/// The files that someone other than crdpack has edited since `revision`. Outside git, there are none.
/// With `is_released`, the package still has that revision's version, so no `init` or `bump` has written its chart.
pub fn edits_of_others(context: &Context, lock: &Lock, revision: Option<&str>, is_released: bool) -> Vec<String> {
    let is_ours = |path: &String| {
        let is_generated = lock.files.contains_key(path) || *path == in_chart("Chart.lock");
        let is_bumped = path.starts_with(&in_chart("")) || [CHANGELOG, "README.md"].contains(&path.as_str());
        // An edit to kptfile, such as an `allow` entry, is made for the bump.
        is_generated
            || [KPTFILE, LOCK, ".gitignore", ".gitattributes"].contains(&path.as_str())
            || (is_bumped && !is_released)
    };
    let mut edits = GitRevision::edits_since(&context.dir, revision.unwrap_or("HEAD"), CHART_DIR).unwrap_or_default();
    edits.retain(|path| !is_ours(path));
    edits
}
