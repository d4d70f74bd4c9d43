//! Post-rendering and building folders, with the real kustomize.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::{find_program, run};
use crate::gitops::flux::PostRenderer;
use crate::helm::chart::Files;
use crate::k8s::{Lookup, Object, Origin, Place};
use crate::util::cleanup::PrivateFolder;
use crate::util::error::problem;
use crate::util::value::remove_at;
use crate::yaml;

const INPUT: &str = "helm-output.yaml";

pub struct Kustomize {
    program: PathBuf,
    subcommand: &'static str,
}

impl Kustomize {
    pub fn locate() -> Result<Self> {
        let find = |(name, subcommand)| Some(Self { program: find_program(Path::new(name))?, subcommand });
        [("kustomize", "build"), ("kubectl", "kustomize")].into_iter().find_map(find).ok_or_else(|| {
            problem("it needs kustomize, and neither kustomize nor kubectl is on PATH", "install one of them")
        })
    }

    /// For a shell, to be followed by a folder.
    pub fn command_line(&self) -> String {
        format!("{} {}", crate::util::text::word(&self.program.to_string_lossy()), self.subcommand)
    }

    /// The objects as the kustomization leaves them, each still with the template that it came from.
    pub fn apply(&self, kustomization: &PostRenderer, objects: Vec<Object>) -> Result<Vec<Object>> {
        let (given, mut spared): (Vec<_>, Vec<_>) = objects.into_iter().partition(|it| kustomization.may_change(it));
        if !given.is_empty() {
            let built = self.build(kustomization, &given)?;
            let before: HashMap<_, _> = given.iter().map(|object| (object.id(), object)).collect();
            spared.extend(built.into_iter().map(|after| match before.get(&after.id()) {
                Some(before) => as_kustomized(before, after),
                // A patch has renamed it.
                None => after,
            }));
        }
        Ok(spared)
    }

    /// The objects of the kustomization in `folder` of these files.
    pub fn build_files(&self, files: &Files, folder: &str) -> Result<Vec<Object>> {
        let help = "name the kustomization that holds only the CRDs, such as config/crd";
        let built = self.run_on_files(files, folder, "kustomize cannot build it", help)?;
        Object::parse_all(&built, "kustomization.yaml", Place::Plain)
    }

    /// Builds the kustomization in a folder, given as a canonical path. Each object's origin is the canonical path of
    /// the file that it came from, or else the folder.
    pub fn build_folder(&self, built_folder: &Path) -> Result<Vec<Object>> {
        const ORIGIN: [&str; 3] = ["metadata", "annotations", "config.kubernetes.io/origin"];
        let scratch = PrivateFolder::new()?;
        let folder = fs_err::canonicalize(scratch.path())?;
        // Kustomize takes no absolute path for a folder.
        let up = "../".repeat(folder.components().count() - 1);
        let relative = format!("{up}{}", built_folder.to_string_lossy().trim_start_matches('/'));
        let settings = json!({"resources": [relative], "buildMetadata": ["originAnnotations"]});
        fs_err::write(folder.join("kustomization.yaml"), yaml::to_string(&settings))?;

        let built = self.run(&folder, &["--load-restrictor=LoadRestrictionsNone"], |said| {
            let said = said.replace(&up, "/");
            // Each folder on the way adds a clause, and the cause comes last.
            let cause = said.rsplit("of path '").next().and_then(|it| it.split_once("': ")).map_or(&*said, |it| it.1);
            problem(
                format!("kustomize fails: {}", without_quoted_yaml(cause)),
                "run `kustomize build` on the folder, and correct what it names",
            )
        })?;
        let mut objects = Object::parse_all(&built, "kustomize's output", Place::Plain)?;
        for object in &mut objects {
            let value = Arc::make_mut(&mut object.value);
            let origin = yaml::parse(remove_at(value, &ORIGIN).unwrap_or_default().text()).unwrap_or_default();
            let file = folder.join(origin["path"].as_str().unwrap_or(origin["configuredIn"].text()));
            let file = file.canonicalize().ok().filter(|file| file.is_file()).unwrap_or(built_folder.to_owned());
            object.origin = Origin { file: file.display().to_string(), line: None, place: Place::Plain };
            object.text = None;
        }
        Ok(objects)
    }

    fn build(&self, kustomization: &PostRenderer, objects: &[Object]) -> Result<Vec<Object>> {
        let documents: Vec<String> = objects.iter().map(|object| yaml::to_string(&object.value)).collect();
        let settings = json!({"resources": [INPUT], "patches": kustomization.patches, "images": kustomization.images});
        let files = [(INPUT, documents.join("---\n")), ("kustomization.yaml", yaml::to_string(&settings))];
        let files = Files::from(files.map(|(name, text)| (name.to_owned(), text.into_bytes().into())));
        let help = "correct the patch under `postRenderers` to fit what this version of the chart renders";
        let built = self.run_on_files(&files, "", "a post-renderer fails", help)?;
        let origin = Origin { file: "templates".to_owned(), line: None, place: Place::Template };
        let copied = yaml::Copied::default();
        let parsed = yaml::split(&built).into_iter().map(|it| Object::parse_in_stream(it, &origin, &copied));
        Ok(parsed.collect::<Result<Vec<_>>>().context("cannot read what kustomize built")?.concat())
    }

    fn run_on_files(&self, files: &Files, folder: &str, failure: &str, help: &str) -> Result<String> {
        let top = PrivateFolder::new()?;
        for (path, bytes) in files {
            crate::util::scratch::write_atomically(&top.path().join(path), bytes)?;
        }
        self.run(&top.path().join(folder), &[], |said| {
            let said = said.replace(&*top.path().to_string_lossy(), ".");
            problem(format!("{failure}: {}", without_quoted_yaml(&said)), help)
        })
    }

    /// What kustomize prints for `folder`. `explain` is given the first line of its error.
    fn run(&self, folder: &Path, flags: &[&str], explain: impl Fn(&str) -> anyhow::Error) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.arg(self.subcommand).args(flags).arg(folder);
        let output = run(command, "kustomize")?;
        if !output.status.success() {
            return Err(explain(&first_line_of_error(&String::from_utf8_lossy(&output.stderr))));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The object as kustomize leaves it, with the template that it came from.
pub fn as_kustomized(before: &Object, built: Object) -> Object {
    if before.value == built.value {
        return before.clone();
    }
    let origin = Origin { line: None, ..before.origin.clone() };
    Object { value: built.value, text: built.text, origin, ..before.clone() }
}

fn first_line_of_error(stderr: &str) -> String {
    let plain = stderr.lines().find_map(|line| line.strip_prefix("error: ").or(line.strip_prefix("Error: ")));
    plain.or(logged_error(stderr).as_deref()).unwrap_or(stderr).lines().next().unwrap_or_default().to_owned()
}

/// Newer kubectls log the error after a time and a process id: as a Go string, or on the lines below a `<`.
fn logged_error(stderr: &str) -> Option<String> {
    let (_, rest) = stderr.split_once(r#""command failed" err="#)?;
    Some(match rest.lines().next().unwrap_or_default() {
        "<" => rest[1..].trim().to_owned(),
        quoted => serde_json::from_str(quoted).unwrap_or_default(),
    })
}

/// Kustomize quotes a patch or an object that it cannot read, and either may hold a secret.
fn without_quoted_yaml(line: &str) -> &str {
    if line.starts_with("trouble configuring") {
        return "a patch is neither a strategic merge patch nor a JSON patch with a `target`";
    }
    let quote = [" [patch", " from [", "map[", " {", ": \"", "`"].iter().filter_map(|start| line.find(start)).min();
    line[..quote.unwrap_or(line.len())].trim_end()
}
