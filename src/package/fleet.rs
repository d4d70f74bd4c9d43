//! Repositories with many packages: finding them, and one command over all of them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use crate::helm::chart::CHART_DIR;
use crate::k8s::ObjectRef;
use crate::package::{KPTFILE, Kptfile, PackageFile};
use crate::report::{CheckId, Finding, Location, Report, Section, Severity};
use crate::util::context::{Context, Outcome, Verbosity};
use crate::util::error::{help_of, problem};
use crate::util::text::count;
use crate::util::threads::on_each_core;

/// Deep enough for any layout of packages, and a bound on a search that starts in the wrong place.
const DEEPEST: usize = 6;
const NEVER_PACKAGES: [&str; 3] = ["node_modules", "target", "vendor"];

#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct AllFlag {
    /// Run on every package under this folder [default: only if the folder is no package itself]
    #[arg(long)]
    pub all: bool,
}

/// How the reports on many packages become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum View {
    /// Each package's sections, and a table that counts its findings.
    Counts,
    /// The same, with a line on what was done to each.
    Lines,
    /// The rows of every package's table, in one.
    OneTable,
}

impl AllFlag {
    /// Runs `command` on the package here, or on all those below, and prints one report.
    pub fn run(self, context: &Context, command: impl Fn(&Context) -> Result<Report> + Sync) -> Result<Outcome> {
        self.run_as(context, View::Counts, command)
    }

    pub fn run_as(
        self,
        context: &Context,
        view: View,
        command: impl Fn(&Context) -> Result<Report> + Sync,
    ) -> Result<Outcome> {
        let packages = self.packages(context)?;
        if packages.is_empty() {
            return command(context)?.print(context);
        }
        run_all(context, &packages, view, |context| {
            let report = command(context)?;
            let outcome = report.outcome(context);
            Ok((report, outcome, String::new()))
        })
    }

    /// None where the command is for this folder alone.
    pub fn packages(self, context: &Context) -> Result<Vec<PathBuf>> {
        let here = |name: &str| context.dir.join(name).exists();
        let is_one = here(KPTFILE) || here("Chart.yaml") || here(&format!("{CHART_DIR}/Chart.yaml"));
        let packages = if self.all || !is_one { packages(&context.dir) } else { Vec::new() };
        if self.all && packages.is_empty() { Err(no_packages(&context.dir)) } else { Ok(packages) }
    }
}

/// `command` gives a package's report, its outcome, and the line for [`View::Lines`].
pub fn run_all(
    context: &Context,
    packages: &[PathBuf],
    view: View,
    command: impl Fn(&Context) -> Result<(Report, Outcome, String)> + Sync,
) -> Result<Outcome> {
    let results = on_each_core(packages, |package| {
        // Progress from packages that run side by side would be a jumble.
        let verbosity = if context.verbose() { Verbosity::Verbose } else { Verbosity::Quiet };
        let result = command(&Context { dir: context.path(package), verbosity, ..context.clone() });
        context.status("Finished", package.display().to_string());
        result
    });
    let (mut report, mut rows, mut summaries, mut failed) = (Report::default(), Vec::new(), Vec::new(), 0);
    let mut outcome = Outcome::Passed;
    for (package, result) in packages.iter().zip(results) {
        let name = package.display().to_string();
        let verdict = match result.as_ref().map(|(_, outcome, _)| outcome) {
            Ok(Outcome::Passed) => "passed",
            Ok(Outcome::Failed) => "failed",
            Err(_) => "not done",
        };
        let (one, its_outcome, line) = result.unwrap_or_else(|error| {
            failed += 1;
            (vec![not_done(context, package, &error)].into(), Outcome::Failed, String::new())
        });
        outcome = outcome.max(its_outcome);
        let counts = [Severity::Error, Severity::Warning].map(|severity| one.count(severity).to_string());
        rows.push(
            [name.clone(), verdict.to_owned()]
                .into_iter()
                .chain(counts)
                .chain((view == View::Lines).then_some(line))
                .collect(),
        );
        report.hidden += one.hidden;
        let mut summary = one.data;
        summary.extend([("path".to_owned(), json!(name)), ("result".to_owned(), json!(verdict))]);
        summaries.push(Value::Object(summary));
        report
            .findings
            .extend(one.findings.into_iter().map(|finding| Finding { package: Some(name.clone()), ..finding }));
        for section in one.sections {
            match view {
                View::OneTable => add_rows(&mut report, section, &name),
                View::Counts | View::Lines => report.sections.push(section.of(&name)),
            }
        }
    }
    let header = ["package", "result", "errors", "warnings", "what"];
    match view {
        View::OneTable => report.is_listing = true,
        View::Counts => report.sections.push(Section::table("Packages", &header[..4], rows)),
        View::Lines => report.sections.push(Section::table("Packages", &header, rows)),
    }
    report.data.insert("packages".to_owned(), summaries.into());
    let _ = report.print(context)?;
    if failed > 0 {
        bail!("could not do the work for {} of {}", failed, count(packages.len(), "package"));
    }
    Ok(outcome)
}

/// Adds a package's table to the one that they all share.
fn add_rows(report: &mut Report, section: Section, package: &str) {
    let Section::Table { title, header, rows } = section else {
        return report.sections.push(section.of(package));
    };
    let after = |first: &str, rest: Vec<String>| [vec![first.to_owned()], rest].concat();
    let rows = rows.into_iter().map(|row| after(package, row));
    match report.sections.first_mut() {
        Some(Section::Table { rows: all, .. }) => all.extend(rows),
        _ => {
            report.sections.insert(0, Section::Table { title, header: after("Package", header), rows: rows.collect() })
        }
    }
}

pub fn not_done(context: &Context, package: &Path, error: &anyhow::Error) -> Finding {
    let name = package.display().to_string();
    let finding = Finding::error(CheckId::PackageUnverified, ObjectRef::other("Package", &name), format!("{error:#}"))
        .help(help_of(error).unwrap_or("run the command in that package's folder"))
        .at(Location::file(context.path(package).join(KPTFILE).display().to_string()));
    Finding { package: Some(name), ..finding }
}

/// The folders at or below `top` that hold a `kptfile`, relative to it and sorted.
pub fn packages(top: &Path) -> Vec<PathBuf> {
    let walk = WalkDir::new(top).min_depth(1).max_depth(DEEPEST).sort_by_file_name().into_iter();
    let below = walk.filter_entry(may_hold_packages).flatten().filter(|entry| is_package(entry.path()));
    let below = below.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()));
    is_package(top).then(|| ".".into()).into_iter().chain(below).collect()
}

/// One that cannot be read is a package all the same, whose error is reported in its turn.
fn is_package(dir: &Path) -> bool {
    !matches!(Kptfile::find(dir), Ok(None))
}

fn may_hold_packages(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_chart = name == CHART_DIR && entry.path().parent().is_some_and(is_package);
    entry.file_type().is_dir() && !name.starts_with('.') && !NEVER_PACKAGES.contains(&&*name) && !is_chart
}

pub fn no_packages(dir: &Path) -> anyhow::Error {
    problem(format!("there is no {KPTFILE} at or below {}", dir.display()), "name the repository's folder with -C")
}
