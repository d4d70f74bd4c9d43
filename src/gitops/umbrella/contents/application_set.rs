//! What an ApplicationSet's generators read: the checkout, other repositories, and the cluster's objects.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;
use walkdir::WalkDir;

use super::Contents;
use super::checkout::{fixed_start, within};
use super::follow::Applied;
use crate::checks::umbrella::package_unverified;
use crate::gitops::argocd::{ApplicationSet, Environment, TargetRevision};
use crate::gitops::declared::Obstacle;
use crate::gitops::umbrella::render::Renderer;
use crate::helm::chart::{Bytes, Files};
use crate::k8s::Object;
use crate::source::SourceSpec;
use crate::util::error::problem;
use crate::util::{limits, text};

struct GeneratorReader<'a> {
    renderer: &'a Renderer<'a>,
    contents: &'a Contents,
    cluster: &'a [Object],
    /// By `URL@REVISION`.
    fetched: RefCell<BTreeMap<String, Rc<Files>>>,
}

impl Contents {
    /// `cluster` has the Secrets that name clusters.
    pub(super) fn generate(
        &self,
        renderer: &Renderer<'_>,
        set: ApplicationSet<'_>,
        cluster: &[Object],
    ) -> Result<Applied, Obstacle> {
        let generated =
            set.generate(&GeneratorReader { renderer, contents: self, cluster, fetched: RefCell::default() })?;
        let mut applied = Applied { objects: generated.applications, ..Applied::default() };
        for kind in generated.services {
            applied.is_partial = true;
            applied
                .findings
                .push(package_unverified::not_followed(&set, &format!("its `{kind}` generator asks a service")));
        }
        let unmatched = generated.unmatched.iter();
        applied.findings.extend(unmatched.map(|(cause, help)| package_unverified::unmatched(&set, cause, help)));
        Ok(applied)
    }
}

impl GeneratorReader<'_> {
    fn top(&self, revision: TargetRevision<'_>, path: &str) -> Option<&Path> {
        self.contents.checkout.top_for(&revision.git_path(path)?)
    }

    /// The YAML and JSON files of another repository, or of a pinned revision.
    fn fetch(&self, revision: TargetRevision<'_>) -> Result<Rc<Files>, Obstacle> {
        let key = format!("{}@{}", revision.url, revision.name.unwrap_or_default());
        if let Some(files) = self.fetched.borrow().get(&key) {
            return Ok(Rc::clone(files));
        }
        let spec = self.renderer.resolve(revision.folder("")).map_err(Obstacle::Unknown)?;
        let files = Rc::new(self.renderer.files(&SourceSpec { version: None, ..spec })?);
        self.fetched.borrow_mut().insert(key, Rc::clone(&files));
        Ok(files)
    }
}

impl Environment for GeneratorReader<'_> {
    fn evaluate(&self, templates: &[(&str, &Value)], is_strict: bool) -> Result<Vec<String>, Obstacle> {
        self.renderer.helm.evaluate(templates, is_strict).map_err(Obstacle::Fatal)
    }

    fn paths(&self, revision: TargetRevision<'_>, pattern: &str) -> Result<Vec<String>, Obstacle> {
        let Some(top) = self.top(revision, pattern) else { return Ok(self.fetch(revision)?.keys().cloned().collect()) };
        let Ok(start) = within(top, fixed_start(pattern)) else { return Ok(Vec::new()) };
        let entries = WalkDir::new(start).into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        Ok(files.filter_map(|file| Some(file.path().strip_prefix(top).ok()?.to_string_lossy().into_owned())).collect())
    }

    fn read(&self, revision: TargetRevision<'_>, path: &str) -> Result<Bytes, Obstacle> {
        let Some(top) = self.top(revision, path) else {
            let is_gone = || Obstacle::Unknown(problem(format!("{path} left the repository"), "run again"));
            return self.fetch(revision)?.get(path).cloned().ok_or_else(is_gone);
        };
        let bytes = within(top, path).and_then(|file| text::read_bytes(&file, limits::SETTINGS_BYTES));
        Ok(bytes.map_err(Obstacle::Fatal)?.into())
    }

    fn cluster(&self) -> &[Object] {
        self.cluster
    }
}
