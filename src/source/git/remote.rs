//! A remote repository, read through the `git` program into a scratch one. Nothing is ever checked out.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{IsTerminal, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use anyhow::{Context as _, Result, bail};

use crate::source::address::{local_path, redacted, scheme_of};
use crate::source::memo::OncePerKey;
use crate::source::{http, locked};
use crate::util::cleanup::PrivateFolder;
use crate::util::context::Context;
use crate::util::error::{Help, problem};

/// What a git hook inherits, which would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 11] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
];

pub struct Remote {
    context: Context,
    url: OsString,
    scratch: PrivateFolder,
    /// The commits of tags and branches by full ref name, with annotated tags peeled.
    pub refs: BTreeMap<String, String>,
    /// The commit of each name that a source has asked for.
    pub fetched: OncePerKey<String, String>,
    /// Whether all history is here. Held while fetching, as git locks its list of shallow commits.
    complete: Mutex<bool>,
}

impl Remote {
    pub fn open(context: &Context, url: &str) -> Result<Self> {
        let is_path = scheme_of(url).is_none() && !url.split('/').next().is_some_and(|host| host.contains(':'));
        if context.offline && !is_path && scheme_of(url) != Some("file") {
            bail!(problem("it is not in the cache, and --offline forbids asking git", http::HOW_TO_GO_OFFLINE));
        }
        let mut remote = Self {
            context: context.clone(),
            url: if is_path { local_repository(context, url)? } else { url.into() },
            scratch: PrivateFolder::new()?,
            refs: BTreeMap::new(),
            fetched: OncePerKey::default(),
            complete: Mutex::new(false),
        };
        remote.run(&["init", "--quiet", "--bare", "--template="], "")?;
        remote.refs = remote.list(&["HEAD", "refs/heads/*", "refs/tags/*"])?;
        Ok(remote)
    }

    fn list(&self, patterns: &[&str]) -> Result<BTreeMap<String, String>> {
        let listing = self.ask(&["ls-remote"], patterns)?;
        let listing = String::from_utf8_lossy(&listing);
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.map(|(commit, name)| (name.trim_end_matches("^{}").to_owned(), commit.to_owned())).collect())
    }

    /// Brings here a ref that is no tag or branch, such as a pull request's, and gives its commit.
    pub fn fetch_other_ref(&self, name: &str) -> Result<Option<String>> {
        let name = format!("refs/{}", name.strip_prefix("refs/").unwrap_or(name));
        let Some(commit) = self.list(&[&name, &format!("{name}^{{}}")])?.remove(&name) else { return Ok(None) };
        self.fetch_refs(&[&name])?;
        self.fetch_commit(&commit)
    }

    pub fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.refs.iter().filter_map(|(name, commit)| Some((name.strip_prefix("refs/tags/")?, commit.as_str())))
    }

    /// Brings the tips of refs here, without their history.
    pub fn fetch_refs(&self, names: &[&str]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let complete = locked(&self.complete);
        if !*complete && self.ask(&["fetch", "--quiet", "--no-tags", "--depth=1"], names).is_err() {
            // A plain web server cannot cut history short.
            self.ask(&["fetch", "--quiet", "--no-tags"], names)?;
        }
        Ok(())
    }

    /// Brings a commit here, and gives its full name; none if the repository lacks it.
    pub fn fetch_commit(&self, commit: &str) -> Result<Option<String>> {
        if !is_commit(commit) {
            return Ok(None);
        }
        let present = || {
            let name = self.run(&["rev-parse", "--quiet", "--verify", &format!("{commit}^{{commit}}")], "").ok()?;
            Some(String::from_utf8_lossy(&name).trim().to_owned())
        };
        if let Some(name) = present() {
            return Ok(Some(name));
        }
        let tip = self.refs.iter().find(|(_, tip)| *tip == commit).map_or(commit, |(name, _)| name);
        if self.fetch_refs(&[tip]).is_err() {
            // Not every server gives out a commit by name, and none by an abbreviation.
            self.fetch_everything()?;
        }
        Ok(present())
    }

    fn fetch_everything(&self) -> Result<()> {
        let mut complete = locked(&self.complete);
        if !*complete {
            let mut command = vec!["fetch", "--quiet"];
            command.extend(self.scratch.path().join("shallow").exists().then_some("--unshallow"));
            self.ask(&command, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
            *complete = true;
        }
        Ok(())
    }

    /// The contents of each object, by hash or as `commit:path`; none for one that is missing or no file.
    pub fn blobs(&self, names: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let output =
            self.run(&["cat-file", "--batch"], &names.iter().map(|name| format!("{name}\n")).collect::<String>())?;
        let mut rest = &output[..];
        let mut next = || {
            let (header, body) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            let header = String::from_utf8_lossy(header);
            let mut words = header.split_whitespace().rev();
            let Ok(size) = words.next()?.parse::<usize>() else {
                rest = body;
                return Some(None);
            };
            rest = body.get(size + 1..)?;
            Some((words.next()? == "blob").then(|| body[..size].to_vec()))
        };
        names.iter().map(|_| next().context("git's output is cut short")).collect()
    }

    /// Runs a command that talks to the remote.
    fn ask(&self, command: &[&str], refs: &[&str]) -> Result<Vec<u8>> {
        let mut git = self.git()?;
        git.args(command).arg("--").arg(&self.url).args(refs).stdin(Stdio::null());
        output(git).help("check the URL, and that `git ls-remote` can read it with your git set-up")
    }

    pub fn run(&self, arguments: &[&str], input: &str) -> Result<Vec<u8>> {
        self.context.detail("Running", format!("git {}", arguments.join(" ")));
        let mut git = self.git()?;
        git.args(arguments).stdin(input_file(&self.scratch, input.as_bytes())?);
        output(git)
    }

    fn git(&self) -> Result<Command> {
        let mut git = command();
        if !std::io::stdin().is_terminal() {
            git.env("GIT_TERMINAL_PROMPT", "0");
        }
        git.env("GIT_DIR", self.scratch.path());
        let timeout = format!("http.lowSpeedTime={}", http::timeout()?.as_secs());
        for setting in
            ["protocol.ext.allow=never", "gc.auto=0", "maintenance.auto=false", "http.lowSpeedLimit=1", &timeout]
        {
            git.args(["-c", setting]);
        }
        Ok(git)
    }
}

/// `REPO.git/DIR@REF` has to say `.git`, which the folder of a work tree does not.
fn local_repository(context: &Context, path: &str) -> Result<OsString> {
    let bare = path.strip_suffix(".git").filter(|_| !local_path(context, path).exists());
    let found = bare.map(|path| local_path(context, path)).filter(|path| path.exists());
    Ok(std::path::absolute(found.unwrap_or_else(|| local_path(context, path)))?.into())
}

pub(super) fn command() -> Command {
    let mut git = Command::new("git");
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git
}

/// From a file, git can read at its own pace while we read what it writes.
pub(super) fn input_file(scratch: &PrivateFolder, input: &[u8]) -> Result<File> {
    let mut file = tempfile::tempfile_in(scratch.path())?;
    file.write_all(input)?;
    file.rewind()?;
    Ok(file)
}

pub(super) fn output(mut git: Command) -> Result<Vec<u8>> {
    let output = git.output().context("cannot run git").help("install git: git sources are read with it")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    // `grep` and `rev-parse` say "not found" with a silent 1.
    if output.status.success() || (complaint.is_empty() && git.get_args().any(|argument| argument == "grep")) {
        return Ok(output.stdout);
    }
    let lines: Vec<&str> = complaint.lines().take_while(|line| !line.is_empty()).collect();
    bail!("git says: {}", redacted(&lines.join("; ")))
}

pub fn is_commit(name: &str) -> bool {
    (7..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}
