//! `crdpack diff`: what changes between two releases, or what a fork has changed.

use std::path::PathBuf;

use anstyle::Style;
use anyhow::{Result, bail};

use crate::gitops::umbrella::compare::{Old, UmbrellaDiff};
use crate::gitops::umbrella::{self, UmbrellaOptions, substitution};
use crate::package::compared::ComparedInput;
use crate::package::diff::{self, DiffOptions};
use crate::package::finding_flags::SettingsFlag;
use crate::package::remote::SourceFlags;
use crate::package::target::{RenderFlags, Target};
use crate::package::{at_revision, edits};
use crate::release::compare::{abridge, tally, verdict};
use crate::report::{Format, Hiding, Report, Section, Severity, style_in_diff};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::text::printable;
use crate::util::threads::both;

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["profiles", "repo", "versions"])))]
pub struct DiffFlags {
    /// A chart's folder, archive, URL or name, a package, a file of CRDs, or a folder of those [default: this fork's
    /// locked upstream]
    old: Option<PathBuf>,
    /// The same, for the release to upgrade to [default: OLD, if --version is given twice]
    new: Option<PathBuf>,
    /// Compare the package, or the one chart named, with what it was at this git revision
    #[arg(long, value_name = "REF", conflicts_with_all = ["new", "repo", "versions"])]
    base: Option<String>,
    /// Objects that the cluster has; each schema change names those that it hits
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Compare only this profile of kptfile [default: the chart's defaults, and every profile]
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Hide findings that are less severe than this
    #[arg(long, value_name = "SEVERITY", value_enum)]
    min_severity: Option<Severity>,
    #[command(flatten)]
    settings: SettingsFlag,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
    /// The same as --package, for the old umbrella
    #[arg(long = "old-package", value_name = "NAME=DIR", value_parser = substitution, requires = "umbrella")]
    old_packages: Vec<(String, PathBuf)>,
}

pub fn run(context: &Context, flags: &DiffFlags) -> Result<Outcome> {
    let hiding = Hiding { min_severity: flags.min_severity, ..Hiding::default() };
    let context = &Context { hiding: hiding.into(), ..flags.settings.add_to(context) };
    if flags.umbrella.umbrella {
        return print(context, of_umbrellas(context, flags)?);
    }
    let options = DiffOptions { existing: flags.existing.clone(), profiles: flags.profiles.clone() };
    if let Some(revision) = &flags.base {
        let new = Target::load(context, flags.old.as_deref(), &flags.render)?;
        let (old, _copy) = at_revision::load(context, &new, revision, &flags.render)?;
        return print(context, diff::compare(context, ComparedInput::of(old), ComparedInput::of(new), &options)?);
    }
    if flags.old.is_none() && !flags.source.is_given() && options == DiffOptions::default() {
        return run_on_fork(context);
    }
    let new = flags.new.as_deref().or(flags.old.as_deref().filter(|_| flags.source.versions.len() == 2));
    let Some((old, new)) = flags.old.as_deref().zip(new) else {
        bail!(problem(
            "there are no two releases to compare",
            "name OLD and NEW, give --version twice, or pass --base REF. To compare a package with another version of its \
             upstream, run `crdpack bump VERSION --dry-run`",
        ));
    };
    let sides = flags.source.resolve(context, &[old, new])?;
    let load = |side: usize| ComparedInput::named(context, &sides[side], &flags.render);
    let (old, new) = both(|| load(0), || load(1));
    print(context, diff::compare(context, old?, new?, &options)?)
}

fn of_umbrellas(context: &Context, flags: &DiffFlags) -> Result<Report> {
    let (old, new) = match (&flags.base, &flags.old, &flags.new) {
        (Some(revision), path, _) => (Old::Revision(revision), path.as_deref()),
        (None, Some(old), Some(new)) => (Old::Path(old), Some(&**new)),
        _ => bail!(problem("--umbrella compares two umbrellas", "name OLD and NEW, or give --base REF")),
    };
    let options = &UmbrellaOptions { existing: flags.existing.clone(), ..flags.umbrella.clone() };
    let request = UmbrellaDiff { old, new, flags: &flags.render, options, old_packages: &flags.old_packages };
    umbrella::compare::diff(context, &request)
}

fn print(context: &Context, report: Report) -> Result<Outcome> {
    let mut report = report.less_hidden(context);
    let tally = tally(&report);
    let mut verdict = verdict(&report);
    context.status("Compared", &tally);
    verdict.headline += &format!(": {tally}");
    report.verdict = Some(verdict);
    abridge(context, &mut report);
    report.print(context)
}

/// A fork's edits, as a patch.
fn run_on_fork(context: &Context) -> Result<Outcome> {
    let edits = edits::of_fork(context)?;
    if context.format == Format::Text {
        context.print(&edits.iter().map(|edit| coloured(&edit.patch)).collect::<String>())?;
        return Ok(Outcome::Passed);
    }
    let mut report = Report::default();
    report.data.insert("edits".into(), serde_json::to_value(&edits)?);
    report.sections.extend(edits.into_iter().map(|edit| Section::Drawing { title: edit.file, text: edit.patch }));
    report.print(context)
}

fn coloured(patch: &str) -> String {
    let line = |(index, line): (usize, &str)| {
        let style = if index < 2 { Style::new().bold() } else { style_in_diff(line) };
        format!("{style}{}{style:#}\n", printable(line))
    };
    patch.lines().enumerate().map(line).collect()
}
