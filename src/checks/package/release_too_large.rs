//! `release-too-large`: a release that does not fit, or barely fits, the Secret in which Helm stores it.

use super::kilobytes;
use super::release_secret::{RELEASE_LIMIT, ReleaseJson, Sizes};
use crate::checks::Release;
use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding, Location};

const ID: CheckId = CheckId::ReleaseTooLarge;

/// This leaves room for the estimate's error of 5%, and as much again for a user's values.
const WARN_FROM: usize = RELEASE_LIMIT / 10 * 9;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let Some(chart) = release.chart else { return Vec::new() };
    if !release.installer.runs_helm() {
        return Vec::new();
    }
    let record = ReleaseJson::new(chart, release.values, release.objects);
    if record.is_well_under(WARN_FROM) {
        return Vec::new();
    }
    let sizes = record.stored();
    let (total, object) = (sizes.total(), ObjectRef::other("Chart", chart.name()));
    let share = format!("about {total} bytes, {}% of the 1 MiB limit", total * 100 / RELEASE_LIMIT);
    let finding = if total > RELEASE_LIMIT {
        Finding::error(ID, object, format!("Helm cannot store this release: its Secret would be {share}"))
    } else if total >= WARN_FROM {
        Finding::warning(ID, object, format!("this release is close to what Helm can store: its Secret is {share}"))
    } else {
        return Vec::new();
    };
    let parts = [("crds/", sizes.crd_files), ("other files", sizes.chart), ("manifest", sizes.manifest)];
    let shown = parts.into_iter().filter(|(_, size)| *size >= 1000);
    let finding = shown.fold(finding, |finding, (label, size)| finding.detail(label, kilobytes(size)));
    vec![finding.help(remedy(&sizes)).at(Location::file("Chart.yaml"))]
}

fn remedy(sizes: &Sizes) -> &'static str {
    let is_much = |size: usize| size * 4 > sizes.total();
    if is_much(sizes.crd_files) {
        "move crds/ into a subchart, whose files Helm does not store: set `crds.location: subchart` in kptfile and sync"
    } else if is_much(sizes.chart) {
        "Helm stores the chart's files and templates, but not a subchart's: wrap the chart with `crdpack init --layout wrap`, or \
         list what no template needs in .helmignore"
    } else {
        "render less: leave unused CRDs out with `crds.exclude`, or set `crds.keeper: false` and upgrade them with \
         `crdpack apply`"
    }
}
