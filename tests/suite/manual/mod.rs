//! The manual's own commands, and what ships beside the binary.

mod commands;
mod flags;
mod gitops;
mod installing;
mod layers;
mod pipelines;
mod testing;

use std::path::Path;

use crate::support::{Project, Run, tools};

fn read(path: &str) -> String {
    std::fs::read_to_string(tools::repository().join(path)).unwrap()
}

/// A project in which `crdpack` is on PATH.
fn shell_project() -> Option<Project> {
    tools::program("helm")?;
    let binaries = Path::new(env!("CARGO_BIN_EXE_crdpack")).parent().unwrap().to_owned();
    Some(Project::new().env("PATH", std::env::join_paths([binaries].into_iter().chain(tools::search_path())).unwrap()))
}

fn shell(project: &Project, script: &str) -> Run {
    project.exec("bash", &["-euo", "pipefail", "-c", script])
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}
