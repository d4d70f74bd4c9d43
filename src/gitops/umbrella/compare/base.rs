//! An umbrella's whole repository as it was at a git revision, with the values and local charts that were in it then.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::report::Report;
use crate::source::GitRevision;
use crate::util::context::Context;
use crate::util::error::problem;

pub struct BaseUmbrella {
    revision: GitRevision,
    /// The top of the work tree.
    top: PathBuf,
    /// The umbrella's copy.
    pub path: PathBuf,
}

impl BaseUmbrella {
    pub fn open(umbrella: &Path, name: &str) -> Result<Self> {
        let umbrella = fs_err::canonicalize(umbrella)?;
        let mut folders = umbrella.ancestors().filter(|path| path.is_dir());
        let nearest = folders.clone().next().unwrap_or(&umbrella);
        let top = folders.find(|folder| folder.join(".git").exists()).unwrap_or(nearest).to_owned();
        let revision = GitRevision::open(&top, name)?;
        // This marks the copy's top, from which the repository's paths start.
        fs_err::create_dir(revision.dir().join(".git"))?;
        let base = Self { revision, top, path: PathBuf::new() };
        let Some(path) = base.copy_of(&umbrella) else {
            let cause = format!("there is no {} at `{name}`", umbrella.strip_prefix(&base.top)?.display());
            bail!(problem(cause, "name a revision that has it; for a new umbrella, run `crdpack verify --umbrella`"));
        };
        Ok(Self { path, ..base })
    }

    fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        let copy = self.revision.dir().join(path.canonicalize().ok()?.strip_prefix(&self.top).ok()?);
        copy.exists().then_some(copy)
    }

    /// The revision's copy of a path on the command line, if it has one.
    pub fn then(&self, context: &Context, given: &Path) -> Option<PathBuf> {
        self.copy_of(&context.path(given))
    }

    /// The copy is gone by the time that anyone reads the report.
    pub fn hide_in(&self, report: &mut Report) {
        let copy = self.revision.dir().canonicalize().unwrap_or_default();
        let prefix = format!("{}/", copy.display());
        for finding in &mut report.findings {
            finding.locations.iter_mut().for_each(|location| location.file = location.file.replace(&prefix, ""));
            finding.object.name = finding.object.name.replace(&prefix, "");
            finding.details.iter_mut().for_each(|detail| detail.text = detail.text.replace(&prefix, ""));
        }
    }
}
