//! `crdpack diff`: what changes between two releases, or what a fork has changed.

mod edits;
mod input;
mod inventory;
mod values;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

pub use edits::run as run_on_fork;
pub use values::removed as removed_values;

use super::target::{RenderFlags, Target};
use crate::context::{Context, Outcome};
use crate::crd::{self, Crd};
use crate::kube::Object;
use crate::manifest::{Kptfile, Lock};
use crate::report::{Format, Report, Severity};
use crate::text::count;
use input::Input;

/// The versions in which clusters may have stored objects, by the CRD's name.
pub type StorageHistory = BTreeMap<String, BTreeSet<String>>;

pub fn run(context: &Context, old: &Path, new: &Path, flags: &RenderFlags) -> Result<Outcome> {
    let (old, new) = rayon::join(|| Input::load(context, old, flags), || Input::load(context, new, flags));
    let (old, mut new) = (old?, new?);
    new.render_as(&old);
    let (before, after) = rayon::join(|| old.objects(context), || new.objects(context));

    // Two bare releases of a package's upstream are compared as they bear on that package.
    let here = Kptfile::find(&context.dir)?.and_then(|_| Target::load(context, None, &RenderFlags::default()).ok());
    let mut history = StorageHistory::new();
    for package in old.charts.iter().chain(&new.charts).chain(&here).filter_map(|target| target.package.as_ref()) {
        Lock::find(&package.dir)?.iter().for_each(|lock| remember(&mut history, lock));
    }
    let mut report = compare(&before?, &after?, &history);
    if let ([old], [new]) = (&old.charts[..], &new.charts[..]) {
        report.findings.extend(values::between(old, new, here.as_ref())?);
    }
    context.status("Compared", tally(&report));
    abridge(context, &mut report);
    report.print(context)
}

/// The CRDs' changes as findings, and those of images, RBAC and webhooks as lists.
pub fn compare(old: &[Object], new: &[Object], history: &StorageHistory) -> Report {
    let crds = |objects| Crd::among(objects).collect::<Vec<_>>();
    let mut report = Report::from(crd::diff::compare(&crds(old), &crds(new), history));
    // Against CRDs alone, all the rest of a chart would be news.
    if [old, new].iter().all(|objects| objects.iter().any(|object| Crd::new(object).is_none())) {
        inventory::add_to(&mut report, old, new);
    }
    report
}

pub fn remember(history: &mut StorageHistory, lock: &Lock) {
    for (name, locked) in &lock.crds {
        history.entry(name.clone()).or_default().extend(locked.storage_versions.iter().cloned());
    }
}

/// "2 breaking changes, 1 to review, 30 safe".
pub fn tally(report: &Report) -> String {
    let [breaking, review, safe] = [Severity::Error, Severity::Warning, Severity::Note].map(|it| report.count(it));
    format!("{}, {review} to review, {safe} safe", count(breaking, "breaking change"))
}

/// Programs get every detail; people get them with `-v`.
pub fn abridge(context: &Context, report: &mut Report) {
    if matches!(context.format, Format::Text | Format::Markdown) && !context.verbose() {
        report.findings.iter_mut().for_each(crd::diff::abridge);
    }
}
