//! Kills, full disks, runs side by side, limits, and files as people save them.

mod archives;
mod concurrency;
mod extraction;
mod faults;
mod file_forms;
mod interruptions;
mod limits;
mod paths;
mod recovery;
mod saved_objects;
mod signals;

use std::collections::BTreeMap;

use crate::support::{Project, tools};

const CRDPACK: &str = env!("CARGO_BIN_EXE_crdpack");

type Files = BTreeMap<String, Vec<u8>>;

/// A project with Helm and a temporary folder of its own.
fn project() -> Option<Project> {
    Some(Project::new().helm(&tools::program("helm3")?))
}

/// A package of the sample chart at 0.1.0.
fn package(layout: &str) -> Option<Project> {
    let (project, repository) = (project()?, tools::repository().join("tests/repository"));
    let repository = repository.to_str().unwrap();
    project.run(&["init", "widget-operator", "--repo", repository, "--version", "0.1.0", "--layout", layout]).ok();
    Some(project)
}

/// Makes `files` all that is in `folder`.
fn restore(project: &Project, folder: &str, files: &Files) {
    let _ = std::fs::remove_dir_all(project.path(folder));
    std::fs::create_dir_all(project.path(folder)).unwrap();
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    files.iter().for_each(|(path, bytes)| project.write(&format!("{prefix}{path}"), bytes));
}

/// The paths whose contents differ, which read better in a failure than the contents do.
fn differences<'a>(one: &'a Files, other: &'a Files) -> Vec<&'a str> {
    let added = other.keys().filter(|path| !one.contains_key(*path));
    one.keys().filter(|path| one.get(*path) != other.get(*path)).chain(added).map(String::as_str).collect()
}

#[track_caller]
fn assert_same(got: &Files, wanted: &Files, when: impl std::fmt::Display) {
    assert!(got == wanted, "{when}: these differ: {:?}", differences(got, wanted));
}

const CHART_YAML: &str = "apiVersion: v2\nname: demo\nversion: 1.0.0\n";

fn crd(plural: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {plural}.example.com
spec:
  group: example.com
  names: {{kind: K{plural}, plural: {plural}}}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: |
            Two lines,
            and a café.
          type: object
"
    )
}
