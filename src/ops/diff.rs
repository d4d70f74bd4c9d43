//! `crdpack diff`: what changes between two releases, or what a fork has changed.

use std::path::Path;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::context::{Context, Outcome};
use crate::package::PackageFile;
use crate::package::input::Input;
use crate::package::target::{RenderFlags, Target};
use crate::package::{Kptfile, Lock, edits};
use crate::release::compare::{StorageHistory, abridge, compare, removed_values as removed, tally};
use crate::report::{Finding, Format, Report, Section};
use crate::text::printable;

pub fn run(context: &Context, old: &Path, new: &Path, flags: &RenderFlags) -> Result<Outcome> {
    let (old, new) = rayon::join(|| Input::load(context, old, flags), || Input::load(context, new, flags));
    let (old, mut new) = (old?, new?);
    new.render_as(&old);
    let (before, after) = rayon::join(|| old.objects(context), || new.objects(context));

    // Two bare releases of a package's upstream are compared as they bear on that package.
    let here = Kptfile::find(&context.dir)?.and_then(|_| Target::load(context, None, &RenderFlags::default()).ok());
    let mut history = StorageHistory::new();
    for package in old.charts.iter().chain(&new.charts).chain(&here).filter_map(|target| target.package.as_ref()) {
        Lock::find(&package.dir)?.iter().for_each(|lock| lock.add_storage_versions_to(&mut history));
    }
    let mut report = compare(&before?, &after?, &history);
    if let ([old], [new]) = (&old.charts[..], &new.charts[..]) {
        report.findings.extend(removed_values(context, old, new, here.as_ref())?);
    }
    context.status("Compared", tally(&report));
    abridge(context, &mut report);
    report.print(context)
}

/// For the values on the command line, those of a wrapper, and those of the package that wraps these two charts.
fn removed_values(context: &Context, old: &Target, new: &Target, package: Option<&Target>) -> Result<Vec<Finding>> {
    let mut findings = removed(context, &new.options.supplied_values()?, &old.chart, &new.chart, None)?;
    for is in new.chart.subcharts()? {
        if let Some(was) = old.chart.subcharts()?.iter().find(|was| was.key() == is.key()) {
            findings.extend(removed(context, &new.chart.values()?[is.key()], &was.chart, &is.chart, Some(is.key()))?);
        }
    }
    if let Some(Target { chart, .. }) = package.filter(|_| new.package.is_none()) {
        for wrapped in chart.subcharts()?.iter().filter(|subchart| subchart.chart.name() == new.chart.name()) {
            findings.extend(removed(
                context,
                &chart.values()?[wrapped.key()],
                &old.chart,
                &new.chart,
                Some(wrapped.key()),
            )?);
        }
    }
    findings.sort();
    findings.dedup();
    Ok(findings)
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
        let style = match line.chars().next() {
            _ if index < 2 => Style::new().bold(),
            Some('+') => AnsiColor::Green.on_default(),
            Some('-') => AnsiColor::Red.on_default(),
            Some('@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{}{style:#}\n", printable(line))
    };
    patch.lines().enumerate().map(line).collect()
}
