//! `crdpack diff`: what changes between two releases, or what a fork has changed.

use std::path::Path;

use anstyle::Style;
use anyhow::Result;

use crate::gitops::umbrella;
use crate::package::at_revision;
use crate::package::compared::ComparedInput;
use crate::package::diff::{self, DiffOptions};
use crate::package::edits;
use crate::package::remote::Named;
use crate::package::target::{RenderFlags, Target};
use crate::release::compare::{abridge, tally, verdict};
use crate::report::{Format, Report, Section, style_in_diff};
use crate::util::context::{Context, Outcome};
use crate::util::text::printable;
use crate::util::threads::both;

pub fn run(context: &Context, old: &Named, new: &Named, flags: &RenderFlags, options: &DiffOptions) -> Result<Outcome> {
    let (old, new) = both(|| ComparedInput::named(context, old, flags), || ComparedInput::named(context, new, flags));
    print(context, diff::compare(context, old?, new?, options)?)
}

/// Compares a package or a chart with what it was at a git revision.
pub fn run_on_base(
    context: &Context,
    chart: Option<&Path>,
    revision: &str,
    flags: &RenderFlags,
    options: &DiffOptions,
) -> Result<Outcome> {
    let new = Target::load(context, chart, flags)?;
    let (old, _copy) = at_revision::load(context, &new, revision, flags)?;
    print(context, diff::compare(context, ComparedInput::of(old), ComparedInput::of(new), options)?)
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

pub fn run_on_umbrellas(context: &Context, request: &umbrella::compare::UmbrellaDiff<'_>) -> Result<Outcome> {
    print(context, umbrella::compare::diff(context, request)?)
}

/// A fork's edits, as a patch.
pub fn run_on_fork(context: &Context) -> Result<Outcome> {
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
