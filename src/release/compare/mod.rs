//! What changes between two renders of a release.

mod inventory;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub use values::removed as removed_values;

use crate::context::Context;
use crate::crd::{self, Crd};
use crate::kube::Object;
use crate::report::{Format, Report, Severity};
use crate::text::count;

/// The versions in which clusters may have stored objects, by the CRD's name.
pub type StorageHistory = BTreeMap<String, BTreeSet<String>>;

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
