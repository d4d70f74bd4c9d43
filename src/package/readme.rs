//! Brings a README that helm-docs generates up to date, or says that it is stale.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, bail};

use crate::bump::merge::{Text, readme};
use crate::helm::chart::{CHART_DIR, Chart};
use crate::helm::render::{find_program, run};
use crate::package::Layout;
use crate::package::tree::{Tree, in_chart};
use crate::util::cleanup::PrivateFolder;
use crate::util::context::Context;

const PROGRAM: &str = "helm-docs";
const README: &str = "README.md";
const TEMPLATE: &str = "README.md.gotmpl";
/// The name that helm-docs suggests for shared definitions.
const PARTIALS: &str = "_templates.gotmpl";

/// Carries the step between two `charts` into each README. Gives those that stay stale, each with why.
pub fn refresh(
    context: &Context,
    tree: &mut Tree,
    layout: Layout,
    charts: [&Chart; 2],
) -> Result<Vec<(String, String)>> {
    tree.include(README)?;
    let mut stale = Vec::new();
    // In a fork, the chart's README and template are upstream's.
    let is_fork = layout == Layout::Fork;
    let mut folders = vec![context.dir.clone()];
    let mut paths = vec![README.to_owned()];
    if !is_fork {
        folders.push(context.path(CHART_DIR));
        paths.push(in_chart(README));
    }
    for (index, path) in paths.iter().enumerate() {
        // A link is as fresh as its target.
        let Some(text) = tree.get(path).filter(|_| !context.path(path).is_symlink()).and_then(|it| Text::read(it))
        else {
            continue;
        };
        // The chart's template is for the chart's README, if it has one.
        let is_for_it = |(at, _): &(usize, &PathBuf)| *at == index || (*at > index && tree.get(&paths[*at]).is_none());
        let templates = templates_in(folders.iter().enumerate().filter(is_for_it).map(|(_, it)| it), &folders[0]);
        if templates.is_empty() && !says_it_is_generated(&text.lines) {
            continue;
        }
        match regenerate(&text.lines, &templates, charts) {
            Ok(lines) if lines == text.lines => {}
            Ok(lines) => tree.write(path, text.write(&lines)),
            Err(error) => stale.push((path.clone(), format!("is stale: {error:#}"))),
        }
    }
    Ok(stale)
}

fn says_it_is_generated(readme: &str) -> bool {
    readme.lines().map(str::to_lowercase).any(|line| line.contains(PROGRAM) && line.contains("generated"))
}

/// The first folder's template that there is, after any partials beside it or in the package's folder.
fn templates_in<'a>(mut folders: impl Iterator<Item = &'a PathBuf>, package: &Path) -> Vec<PathBuf> {
    let Some(folder) = folders.find(|folder| folder.join(TEMPLATE).is_file()) else { return Vec::new() };
    let partials = [folder, package].map(|folder| folder.join(PARTIALS)).into_iter().find(|path| path.is_file());
    partials.into_iter().chain([folder.join(TEMPLATE)]).collect()
}

/// The README's flags are not known, nor always its template, so what changes in the output is carried into it.
fn regenerate(text: &str, templates: &[PathBuf], [old, new]: [&Chart; 2]) -> Result<String> {
    let program = find_program(Path::new(PROGRAM)).context("helm-docs generates it, and is not on PATH")?;
    let print = |chart: &Chart, order: &str| helm_docs(&program, chart, templates, order);
    let (alphabetical, as_in_file) = (print(old, "alphanum")?, print(old, "file")?);
    let (order, before) = match readme::distance(text, &as_in_file) < readme::distance(text, &alphabetical) {
        true => ("file", as_in_file),
        false => ("alphanum", alphabetical),
    };
    let after = print(new, order)?;
    match readme::carry(text, &before, &after) {
        Some(carried) => Ok(carried),
        None if !templates.is_empty() => Ok(after),
        None => bail!("it is not what helm-docs prints for the old chart; run that, or put {TEMPLATE} beside it"),
    }
}

fn helm_docs(program: &Path, chart: &Chart, templates: &[PathBuf], order: &str) -> Result<String> {
    let folder = PrivateFolder::new()?;
    for (path, bytes) in chart.files().iter().filter(|(path, _)| !path.starts_with("charts/")) {
        let path = folder.path().join(CHART_DIR).join(path);
        path.parent().map(fs_err::create_dir_all).transpose()?;
        fs_err::write(path, bytes)?;
    }
    let mut command = Command::new(program);
    command.current_dir(folder.path()).args(["--dry-run", "--log-level=warning", "--chart-to-generate", CHART_DIR]);
    command.args(["--sort-values-order", order]);
    // Copies, since the flag splits a path at a comma. A name that is not there gives the default template.
    for name in templates.iter().filter_map(|path| path.file_name()).map(|name| name.to_string_lossy()) {
        command.arg(format!("--template-files=./{name}"));
    }
    if templates.is_empty() {
        command.arg(format!("--template-files=./{TEMPLATE}"));
    }
    for path in templates {
        fs_err::copy(path, folder.path().join(path.file_name().unwrap_or_default()))?;
    }
    let output = run(command, PROGRAM)?;
    // It exits 0 after a broken template, with a warning.
    let complaint = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() || output.stdout.is_empty() || complaint.contains("Error") {
        let last = complaint.lines().next_back().unwrap_or("it printed nothing");
        bail!("helm-docs failed: {}", last.split_once("msg=").map_or(last, |(_, message)| message));
    }
    Ok(String::from_utf8(output.stdout)?.replace("\r\n", "\n"))
}
