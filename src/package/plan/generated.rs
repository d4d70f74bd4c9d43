//! Keeps track of the files that crdpack writes, so that it never overwrites or removes any other.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::Remarks;
use crate::crd::extract;
use crate::package::Lock;
use crate::package::tree::{Tree, in_chart};
use crate::package::{keeper, strip};
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::text::with_unix_newlines;

pub struct GeneratedFiles {
    written: BTreeMap<String, Digest>,
    /// Files of ours that someone has changed since.
    edited: Vec<String>,
    force: bool,
}

/// The same in a checkout with git's `autocrlf` as in one without.
pub fn digest_of(file: &[u8]) -> Digest {
    Digest::of(with_unix_newlines(file))
}

impl GeneratedFiles {
    /// Takes every file of ours out of the tree; those that are still wanted are put back one by one.
    pub fn take_back(tree: &mut Tree, lock: Option<&Lock>, force: bool) -> Self {
        let mut edited = Vec::new();
        for (path, bytes) in tree.files().clone() {
            let ours = match lock {
                // Helm puts upstream's own archive in place of a stripped one, and that loses nothing.
                Some(lock) => lock.files.get(&path).map(|locked| {
                    let digest = digest_of(&bytes);
                    *locked == digest || lock.stripped.archives.values().any(|archive| archive.upstream == digest)
                }),
                None => is_marked(&path, &bytes).then_some(true),
            };
            if let Some(untouched) = ours {
                tree.remove(&path);
                edited.extend((!untouched).then_some(path));
            }
        }
        Self { written: BTreeMap::new(), edited, force }
    }

    pub fn put(&mut self, tree: &mut Tree, path: &str, contents: &[u8]) -> Result<()> {
        let digest = digest_of(contents);
        if !self.force && tree.get(path).is_some_and(|present| digest_of(present) != digest) {
            let cause = format!("{} is in the way, and crdpack did not write it", tree.shown(path));
            bail!(problem(cause, "move it away, or run `crdpack sync --force` to replace it"));
        }
        tree.write(path, contents);
        self.written.insert(path.to_owned(), digest);
        Ok(())
    }

    pub fn has(&self, path: &str) -> bool {
        self.written.contains_key(path)
    }

    /// The digests for the lock.
    pub fn finish(self, tree: &mut Tree, remarks: &mut Remarks) -> Result<BTreeMap<String, Digest>> {
        for path in self.edited {
            let shown = tree.shown(&path);
            if self.written.contains_key(&path) {
                remarks.warnings.push(format!("{shown} is generated, and the edits to it are undone"));
            } else if self.force {
                remarks.warnings.push(format!("{shown} had edits, and is removed"));
            } else {
                bail!(problem(
                    format!("{shown} is no longer part of the package, but it has edits that removing it would lose"),
                    "move it away, or run `crdpack sync --force` to remove it"
                ));
            }
        }
        let packed = tree.chart_files()?;
        if let Some(path) = self
            .written
            .keys()
            .find(|path| !path.strip_prefix(&in_chart("")).is_some_and(|path| packed.contains_key(path)))
        {
            bail!(problem(
                format!(".helmignore leaves out {path}, which the chart needs"),
                "narrow the pattern in chart/.helmignore"
            ));
        }
        Ok(self.written)
    }
}

/// Without a lock, our files are known by what they say.
fn is_marked(path: &str, bytes: &[u8]) -> bool {
    (path.starts_with(&in_chart("crds/")) && extract::is_of_package(bytes))
        || path.strip_prefix(&in_chart("")).is_some_and(keeper::is_our_template)
        || (path.starts_with(&in_chart("charts/")) && path.ends_with(".tgz") && strip::is_stripped_archive(bytes))
        || path.starts_with(&in_chart(&format!("charts/{}/", keeper::SUBCHART)))
}
