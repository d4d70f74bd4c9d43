//! A package's files in memory. Commands change them there, and then commit all the changes or none.

mod transaction;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde_json::Value;

use crate::helm::chart::CHART_DIR;
use crate::helm::chart::{self, Bytes, Chart, Dependency, Files, dependency_list, folder};
use crate::package::strip;
use crate::package::{KPTFILE, Kptfile, LOCK, Lock, PackageFile};
use crate::source::kpt;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::limits;
use crate::util::text::{self, with_unix_newlines};
use crate::yaml;

pub const CHANGELOG: &str = "CHANGELOG.md";
const GITIGNORE: &str = ".gitignore";

/// The path in the package of a file of its chart.
pub fn in_chart(path: &str) -> String {
    format!("{CHART_DIR}/{path}")
}

/// `kptfile`, its lock, the changelog and all of `chart/`. No other crdpack can open the package meanwhile.
pub struct Tree {
    dir: PathBuf,
    on_disk: Files,
    files: Files,
    _exclusive: Option<File>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileChange {
    Added,
    Modified,
    Removed,
}

impl Tree {
    /// Waits for any other run on the package, and finishes a commit that was cut short.
    /// A second `Tree` in this process would wait too, so drop the first before verifying with drift.
    pub fn open(context: &Context) -> Result<Self> {
        let dir = context.dir.clone();
        let exclusive = lock_folder(context, &dir);
        transaction::recover(context, &dir)?;
        let mut files = Files::new();
        for name in [KPTFILE, LOCK, CHANGELOG].into_iter().filter(|name| dir.join(name).is_file()) {
            files.insert(name.to_owned(), text::read_bytes(&context.path(name), limits::SETTINGS_BYTES)?.into());
        }
        let chart = context.path(CHART_DIR);
        if chart.exists() {
            let read = folder::read_with_ignored(&chart).with_context(|| format!("cannot read {}", chart.display()))?;
            files.extend(read.into_iter().map(|(path, bytes)| (in_chart(&path), bytes)));
        }
        Ok(Self { dir, on_disk: files.clone(), files, _exclusive: exclusive })
    }

    /// Reads one more file of the package's folder, if it is there, so that it can be changed with the rest.
    pub fn include(&mut self, name: &str) -> Result<()> {
        let path = self.dir.join(name);
        if path.is_file() && !self.on_disk.contains_key(name) {
            let bytes: Bytes = text::read_bytes(&path, limits::SETTINGS_BYTES)?.into();
            self.on_disk.insert(name.to_owned(), bytes.clone());
            self.files.insert(name.to_owned(), bytes);
        }
        Ok(())
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub fn get(&self, path: &str) -> Option<&Bytes> {
        self.files.get(path)
    }

    pub fn text(&self, path: &str) -> Result<Option<Cow<'_, str>>> {
        self.get(path).map(|bytes| text::decode(bytes)).transpose().with_context(|| format!("cannot read {path}"))
    }

    /// A YAML file's content, or null if there is no such file.
    pub fn yaml(&self, path: &str) -> Result<Value> {
        yaml::parse(&self.text(path)?.unwrap_or_default()).with_context(|| format!("cannot read {path}"))
    }

    /// A file that differs only by git's `autocrlf` stays as it is.
    /// Nothing goes into a `.git`, which some archives hold and git would take settings from.
    pub fn write(&mut self, path: &str, contents: impl AsRef<[u8]>) {
        if path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
            return;
        }
        let contents = contents.as_ref();
        let same = self.on_disk.get(path).filter(|old| with_unix_newlines(old) == with_unix_newlines(contents));
        self.files.insert(path.to_owned(), same.cloned().unwrap_or_else(|| contents.into()));
    }

    pub fn remove(&mut self, path: &str) {
        self.files.remove(path);
    }

    /// All that is in `chart/`, by the paths within it.
    pub fn chart_folder(&self) -> Files {
        chart::files_under(&self.files, CHART_DIR)
    }

    /// Makes in `chart/` the changes that lead from `before` to `after`, which have paths within the chart.
    pub fn update_chart(&mut self, before: &Files, after: &Files) {
        before.keys().filter(|path| !after.contains_key(*path)).for_each(|path| self.remove(&in_chart(path)));
        for (path, bytes) in after.iter().filter(|(path, bytes)| before.get(*path) != Some(bytes)) {
            self.write(&in_chart(path), bytes);
        }
    }

    /// Gives the maintainer's own files, and a fork's, the CRDs back that `crds.strip` took out.
    pub fn unstrip(&mut self) -> Result<()> {
        let files = self.chart_folder();
        let restored = strip::restore(&files).with_context(|| format!("cannot use {}", self.shown(CHART_DIR)))?;
        self.update_chart(&files, &restored);
        Ok(())
    }

    /// Tells git to ignore what `package` writes.
    pub fn ignore_dist(&mut self) -> Result<()> {
        if self.dir.join(GITIGNORE).is_symlink() {
            return Ok(());
        }
        self.include(GITIGNORE)?;
        let mut rules = self.get(GITIGNORE).map(|bytes| bytes.to_vec()).unwrap_or_default();
        let text = text::decode(&rules).unwrap_or_default();
        if !text.lines().any(|line| line.trim().trim_matches(['/', '*']) == "dist") {
            let line = if text.is_empty() || text.ends_with('\n') { "/dist/\n" } else { "\n/dist/\n" };
            rules.extend(line.as_bytes());
            self.write(GITIGNORE, rules);
        }
        Ok(())
    }

    /// Changes a file's text; one that does not exist starts empty.
    pub fn edit(&mut self, path: &str, change: impl FnOnce(&str) -> Result<String>) -> Result<()> {
        let before = self.text(path)?.unwrap_or_default();
        let after = change(&before).with_context(|| format!("cannot update {path}"))?;
        if after != before {
            self.write(path, after);
        }
        Ok(())
    }

    pub fn kptfile(&self) -> Result<Kptfile> {
        self.read()?.ok_or_else(|| Kptfile::missing(&self.dir))
    }

    pub fn lock(&self) -> Result<Option<Lock>> {
        Ok(match (self.read::<Lock>()?, self.kptfile()) {
            (Some(lock), Ok(kptfile)) => Some(lock.with_tokens_of(&kptfile)),
            (lock, _) => lock,
        })
    }

    fn read<T: PackageFile>(&self) -> Result<Option<T>> {
        self.get(T::NAME).map_or(Ok(None), |bytes| T::from_bytes(bytes, &self.dir))
    }

    /// The file of the chart that lists its dependencies.
    pub fn dependency_file(&self) -> &'static str {
        dependency_list::file(&self.chart_folder())
    }

    pub fn dependencies(&self) -> Result<Vec<Dependency>> {
        Ok(Dependency::list(&self.yaml(&in_chart(self.dependency_file()))?))
    }

    /// The git folder that one of kpt's own Kptfiles names.
    pub fn kpt_origin(&self, path: &str) -> Result<Option<kpt::KptUpstream>> {
        let parsed = self.get(path).map(|bytes| kpt::KptUpstream::parse(bytes)).transpose();
        Ok(parsed.with_context(|| format!("cannot read {}", self.shown(path)))?.flatten())
    }

    /// A file's path as the user would type it.
    pub fn shown(&self, path: &str) -> String {
        let full = self.dir.join(path);
        full.strip_prefix(".").unwrap_or(&full).display().to_string()
    }

    /// The chart's files as they are packed: less what `.helmignore` names, and the same in every checkout.
    pub fn chart_files(&self) -> Result<Files> {
        let mut files = folder::without_ignored(self.chart_folder())?;
        chart::make_portable(&mut files);
        if let Some(values) = files.get("values.yaml") {
            chart::values::expect_in_first_document(values)
                .with_context(|| format!("cannot use {}", self.shown(&in_chart("values.yaml"))))?;
        }
        Ok(files)
    }

    pub fn chart(&self) -> Result<Chart> {
        self.chart_files()
            .and_then(Chart::new)
            .with_context(|| format!("cannot load the chart {}", self.shown(CHART_DIR)))
    }

    /// How the files now differ from those on disk.
    pub fn changes(&self) -> Vec<(&str, FileChange)> {
        let paths: BTreeSet<&String> = self.on_disk.keys().chain(self.files.keys()).collect();
        let change = |path: &String| match (self.on_disk.get(path), self.files.get(path)) {
            (None, _) => Some(FileChange::Added),
            (_, None) => Some(FileChange::Removed),
            (Some(old), Some(new)) => (old != new).then_some(FileChange::Modified),
        };
        paths.into_iter().filter_map(|path| Some((path.as_str(), change(path)?))).collect()
    }

    /// What a file held when the tree was opened or last committed.
    pub fn original(&self, path: &str) -> Option<&Bytes> {
        self.on_disk.get(path)
    }

    /// Goes back to an earlier copy of `files()`.
    pub fn restore(&mut self, files: Files) {
        self.files = files;
    }

    pub fn discard_changes(&mut self) {
        self.files = self.on_disk.clone();
    }

    pub fn commit(&mut self, context: &Context) -> Result<()> {
        let mut paths = Vec::new();
        for (path, change) in self.changes() {
            if change == FileChange::Added
                && let Some(obstacle) = self.obstacle_to(path)
            {
                bail!(problem(
                    format!("{} is in the way of a file that crdpack has to write", self.shown(&obstacle)),
                    "move it away"
                ));
            }
            paths.push(path);
        }
        transaction::commit(context, &self.dir, &paths, &self.on_disk, &self.files)?;
        self.on_disk = self.files.clone();
        Ok(())
    }

    /// What will still stand where a new file, or a folder above it, has to go.
    fn obstacle_to(&self, path: &str) -> Option<String> {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        let blocked = folders.find(|folder| !self.dir.join(folder).is_dir() && !self.will_be_free(folder));
        blocked.or_else(|| (!self.will_be_free(path)).then_some(path)).map(str::to_owned)
    }

    /// Whether nothing is at `path`, or only files that the commit removes.
    fn will_be_free(&self, path: &str) -> bool {
        let on_disk = self.dir.join(path);
        match on_disk.symlink_metadata() {
            Err(_) => true,
            Ok(found) if found.is_dir() => {
                let mut inside = std::fs::read_dir(on_disk).into_iter().flatten().flatten().peekable();
                inside.peek().is_some()
                    && inside.all(|entry| self.will_be_free(&format!("{path}/{}", entry.file_name().display())))
            }
            Ok(_) => self.on_disk.contains_key(path) && !self.files.contains_key(path),
        }
    }
}

/// Locks the folder itself, which leaves no file behind. Where folders cannot be locked, runs are not kept apart.
fn lock_folder(context: &Context, dir: &Path) -> Option<File> {
    let folder = File::open(dir).ok()?;
    if let Err(TryLockError::WouldBlock) = folder.try_lock() {
        context.status("Waiting", format!("for another crdpack in {}", dir.display()));
        folder.lock().ok()?;
    }
    Some(folder)
}
