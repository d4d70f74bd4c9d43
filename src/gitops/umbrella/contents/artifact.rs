//! The artifact of a Flux ArtifactGenerator, put together from the checkout.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

use super::checkout::{Checkout, fixed_start, matches, within};
use crate::gitops::flux::CopyRule;
use crate::util::cleanup::PrivateFolder;
use crate::util::error::problem;

pub struct Artifact {
    _scratch: PrivateFolder,
    /// Canonical.
    pub folder: PathBuf,
    /// The checkout's file behind each of the artifact's.
    pub originals: BTreeMap<PathBuf, PathBuf>,
}

impl Artifact {
    /// None if a rule copies from another repository.
    pub fn build(checkout: &Checkout, rules: &[CopyRule]) -> Option<Result<Self>> {
        let tops = rules.iter().map(|rule| checkout.top_for(&rule.from)).collect::<Option<Vec<_>>>()?;
        Some(Self::copy(rules, &tops))
    }

    fn copy(rules: &[CopyRule], tops: &[&Path]) -> Result<Self> {
        let scratch = PrivateFolder::new()?;
        let (folder, mut originals) = (fs_err::canonicalize(scratch.path())?, BTreeMap::new());
        for (rule, top) in rules.iter().zip(tops) {
            if rule.to.starts_with('/') || rule.to.split('/').any(|part| part == "..") {
                bail!(problem(format!("`@artifact/{}` leaves the artifact", rule.to), "correct the rule's `to`"));
            }
            originals.extend(files(rule, top)?.into_iter().map(|(to, from)| (folder.join(to), from)));
        }
        for (to, from) in &originals {
            fs_err::create_dir_all(to.parent().unwrap_or(&folder))?;
            fs_err::write(to, fs_err::read(from)?)?;
        }
        Ok(Self { _scratch: scratch, folder, originals })
    }
}

/// Each file's path in the artifact, with the file. As with `cp`, a folder keeps its name and a pattern's does not.
fn files(CopyRule { from, to, exclude }: &CopyRule, top: &Path) -> Result<Vec<(PathBuf, PathBuf)>> {
    let start = within(top, fixed_start(&from.path))?;
    let is_pattern = fixed_start(&from.path) != from.path;
    if start.is_file() && !(to.is_empty() || to.ends_with('/')) {
        return Ok(vec![(to.into(), start)]);
    }
    let base = if is_pattern || start == top { &start } else { start.parent().unwrap_or(top) };
    let mut files = Vec::new();
    for entry in WalkDir::new(&start).into_iter().filter_entry(|entry| entry.file_name() != ".git") {
        let entry = entry?;
        let (whole, rest) = (entry.path().strip_prefix(top)?.to_string_lossy(), entry.path().strip_prefix(base)?);
        let names = [whole.clone(), rest.to_string_lossy(), entry.file_name().to_string_lossy()];
        let is_excluded = exclude.iter().any(|pattern| names.iter().any(|name| matches(pattern, name)));
        if entry.file_type().is_file() && !is_excluded && (!is_pattern || matches(&from.path, &whole)) {
            files.push((Path::new(to).join(rest), entry.path().to_owned()));
        }
    }
    Ok(files)
}
