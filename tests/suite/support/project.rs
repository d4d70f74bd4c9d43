//! A temporary folder with a home and a cache of its own, in which to run crdpack and other programs.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::tools;

pub struct Project {
    root: TempDir,
    env: BTreeMap<String, OsString>,
}

impl Project {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for folder in ["project", "home", "tmp"] {
            std::fs::create_dir(root.path().join(folder)).unwrap();
        }
        let env = BTreeMap::from([
            ("PATH".to_owned(), std::env::join_paths(tools::search_path()).unwrap()),
            ("HOME".to_owned(), root.path().join("home").into()),
            ("CRDPACK_CACHE_DIR".to_owned(), root.path().join("cache").into()),
            ("TMPDIR".to_owned(), root.path().join("tmp").into()),
            ("GIT_CONFIG_NOSYSTEM".to_owned(), "1".into()),
        ]);
        Self { root, env }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn helm(self, helm: &Path) -> Self {
        self.env("HELM_BIN", helm)
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(path, contents);
        self
    }

    /// A path in the project; `../home`, `../cache` and any other sibling are private to it too.
    pub fn path(&self, path: &str) -> PathBuf {
        match path.strip_prefix("../") {
            Some(sibling) => self.root.path().join(sibling),
            None => self.root.path().join("project").join(path),
        }
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    #[track_caller]
    pub fn yaml(&self, path: &str) -> Value {
        yaml_documents(&self.read(path)).remove(0)
    }

    #[track_caller]
    pub fn replace(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} does not hold {from:?}");
        self.write(path, text.replace(from, to));
    }

    /// Every file below `folder`, by its path there.
    pub fn snapshot(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let (top, mut files) = (self.path(folder), BTreeMap::new());
        let mut pending = vec![top.clone()];
        while let Some(path) = pending.pop() {
            match std::fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => files.extend(
                    std::fs::read(&path).map(|bytes| (path.strip_prefix(&top).unwrap().display().to_string(), bytes)),
                ),
            }
        }
        files
    }

    /// Any program, in the project's folder and with only the project's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Helm and kubectl are short-lived, so collecting their garbage only costs time.
        command.current_dir(self.path("")).env_clear().env("GOGC", "800").envs(&self.env);
        command
    }

    pub fn exec(&self, program: impl AsRef<OsStr>, args: &[&str]) -> Run {
        Run::of(self.command(program).args(args))
    }

    pub fn run(&self, args: &[&str]) -> Run {
        self.exec(env!("CARGO_BIN_EXE_crdpack"), args)
    }
}

pub struct Run {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} exited {:?}\n--- stdout\n{:.6000}\n--- stderr\n{:.6000}",
            self.command, self.code, self.stdout, self.stderr
        )
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            command: format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>()),
            code: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self}");
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts that stdout or stderr holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "expected {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "did not expect {text:?}: {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self}"))
    }

    /// The findings of one check, from a run with `--format json`.
    #[track_caller]
    pub fn findings(&self, check: &str) -> Vec<Value> {
        self.json()["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["check"] == check)
            .cloned()
            .collect()
    }
}

/// Reads YAML with a library that shares no scalar rules with crdpack's own reader.
pub fn yaml_documents(stream: &str) -> Vec<Value> {
    let parse = |document: &str| {
        let mut options = serde_saphyr::Options::default();
        options.budget = None;
        options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
        serde_saphyr::from_str_with_options::<Value>(&format!("{document}\n"), options).unwrap()
    };
    format!("\n{}", stream.strip_suffix('\n').unwrap_or(stream))
        .split("\n---")
        .map(parse)
        .filter(|value| !value.is_null())
        .collect()
}
