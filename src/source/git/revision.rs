//! A folder of the user's own repository, as it was at a revision. The work tree and the index are left alone.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, bail};
use walkdir::WalkDir;

use super::remote::{self, input_file, output};
use crate::util::cleanup::PrivateFolder;
use crate::util::error::{Help, problem};

/// The repository's files at one commit, copied into a temporary folder as they are asked for.
pub struct GitRevision {
    scratch: PrivateFolder,
    /// The top of the user's work tree.
    top: PathBuf,
    /// The folder, from that top.
    folder: PathBuf,
}

impl GitRevision {
    /// `name` is anything that git takes for a commit, such as `origin/main` or `HEAD~1`.
    pub fn open(folder: &Path, name: &str) -> Result<Self> {
        let revision = Self::read(folder, name)?;
        if !revision.dir().is_dir() {
            let message = format!("there is no folder {} at `{name}`", revision.folder.display());
            bail!(problem(message, "name a revision that has it; for a new package, run `crdpack verify`"));
        }
        Ok(revision)
    }

    /// The same, but `dir` does not exist if the commit lacks the folder.
    pub fn read(folder: &Path, name: &str) -> Result<Self> {
        let ask = |arguments: &[&str]| ask_git(folder, &[&["rev-parse"], arguments].concat());
        let top = ask(&["--show-toplevel"])
            .with_context(|| format!("cannot find the git repository of {}", folder.display()))
            .help("a revision needs a git work tree; without one, name the two releases to compare")?;
        let commit =
            ask(&["--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]).map_err(|_| {
                let help =
                    "name a branch, a tag or a commit that this clone has; a shallow clone needs `git fetch` first";
                problem(format!("the repository {top} has no revision `{name}`"), help)
            })?;
        let scratch = PrivateFolder::new()?;
        let revision = Self { scratch, top: top.into(), folder: ask(&["--show-prefix"])?.into() };
        revision.run(&["read-tree", &commit], &[])?;
        revision.copy(&revision.folder)?;
        Ok(revision)
    }

    /// The files of `folder` that differ from the revision `name`, by their paths in it.
    /// Files that git does not track count only below `new_files_in`.
    pub fn edits_since(folder: &Path, name: &str, new_files_in: &str) -> Result<Vec<String>> {
        let edited =
            ask_git(folder, &["diff", "--name-only", "--relative", "-z", "--end-of-options", name, "--", "."])?;
        let new = ask_git(folder, &["ls-files", "--others", "--exclude-standard", "-z", "--", new_files_in])?;
        Ok((edited + &new).split_terminator('\0').map(str::to_owned).collect())
    }

    /// The copy of the folder, which lasts as long as `self`.
    pub fn dir(&self) -> PathBuf {
        self.root().join(&self.folder)
    }

    /// Also copies a path that is relative to the folder, such as `../common/values.yaml`, if the commit has it.
    pub fn include(&self, path: &Path) -> Result<()> {
        within_top(&self.folder.join(path)).map_or(Ok(()), |path| self.copy(&path))
    }

    fn root(&self) -> PathBuf {
        self.scratch.path().join("files")
    }

    /// Copies a path from the top, and whatever its links lead to.
    fn copy(&self, path: &Path) -> Result<()> {
        let root = self.root();
        let listed = self.run(&["ls-files", "-z", "--", &Path::new(".").join(path).to_string_lossy()], &[])?;
        let is_new =
            |file: &&[u8]| root.join(&*String::from_utf8_lossy(&file[..file.len() - 1])).symlink_metadata().is_err();
        let files: Vec<&[u8]> = listed.split_inclusive(|byte| *byte == 0).filter(is_new).collect();
        if files.is_empty() {
            return Ok(());
        }
        self.run(&["checkout-index", "-z", "--stdin", &format!("--prefix={}/", root.display())], &files.concat())?;
        for entry in WalkDir::new(root.join(path)).follow_root_links(false) {
            let link = entry?.into_path();
            let Ok(target) = std::fs::read_link(&link) else { continue };
            if let Some(target) = within_top(&link.strip_prefix(&root)?.with_file_name(target)) {
                self.copy(&target)?;
            }
        }
        Ok(())
    }

    /// Runs git with an index of our own.
    fn run(&self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = git(&self.top);
        command.args(["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"]);
        command.arg("--literal-pathspecs").args(arguments).stdin(input_file(&self.scratch, input)?);
        command.env("GIT_INDEX_FILE", self.scratch.path().join("index"));
        output(command)
    }
}

/// What git prints in a folder of the user's work tree, less the last newline.
pub fn ask_git(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = git(folder);
    command.args(arguments);
    Ok(String::from_utf8_lossy(&output(command)?).trim_end_matches('\n').to_owned())
}

fn git(folder: &Path) -> Command {
    let mut command = remote::command();
    command.arg("-C").arg(folder).args(["--no-optional-locks", "-c", "core.fsmonitor=false"]);
    command
}

/// The path without its `..`; none if it leaves the repository.
fn within_top(path: &Path) -> Option<PathBuf> {
    crate::util::relative::join("", &path.to_string_lossy()).map(PathBuf::from)
}
