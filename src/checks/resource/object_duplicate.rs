//! `object-duplicate`: the manifest has two objects of one name.

use crate::checks::Release;
use crate::crd::Crd;
use crate::helm::chart::{Chart, split_at_chart};
use crate::k8s::names::LABEL_LENGTH;
use crate::k8s::{Index, Object, Place};
use crate::report::{CheckId, Finding, Severity};

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Hooks replace each other by design, and CRDs have a check of their own.
    let is_in_manifest = |object: &&Object| {
        !object.is_hook()
            && object.origin.place != Place::CrdsFolder
            && Crd::new(object).is_none()
            && !object.name().is_empty()
    };
    let by_id: Index<_, _> = release.objects.iter().filter(is_in_manifest).map(|it| (release.id(it), it)).collect();
    by_id.groups().filter_map(|copies| judge(release, copies)).collect()
}

fn judge(release: &Release<'_>, copies: &[&Object]) -> Option<Finding> {
    let [first, second, ..] = copies else { return None };
    if release.chart.is_some_and(|chart| are_of_one_subchart_enabled_twice(chart, first, second)) {
        return None;
    }
    let is_plain_repeat = first.origin.place == Place::Plain && copies.iter().all(|copy| copy.value == first.value);
    let severity = if is_plain_repeat { Severity::Warning } else { Severity::Error };
    let message = format!("the release has this object {} times", copies.len());
    let finding = Finding::new(severity, CheckId::ObjectDuplicate, first.id(), message)
        .detail("effect", "Helm 3 fails with `already exists`; Helm 4 keeps only one copy, and says nothing");
    let finding =
        copies.iter().take(4).fold(finding, |finding, copy| finding.at(release.locate(copy, &["metadata", "name"])));
    // A template that cuts a name may then trim a dash from it.
    Some(if (LABEL_LENGTH - 1..=LABEL_LENGTH).contains(&first.name().len()) {
        finding
            .detail("cause", format!("the names seem to have been cut to {LABEL_LENGTH} characters"))
            .help("use a shorter `fullnameOverride`; shorten the release's name only if it is not deployed yet")
    } else {
        finding.edit("render it once, or give each copy a name of its own")
    })
}

/// `package-duplicate` reports that once for all their objects.
fn are_of_one_subchart_enabled_twice(top: &Chart, one: &Object, other: &Object) -> bool {
    let [chart, other_chart] = [one, other].map(|object| split_at_chart(&object.origin.file).0);
    let family = top.family().unwrap_or_default();
    let name = |folder: &str| family.iter().skip(1).find(|it| it.rendered_path("") == folder).map(|it| it.chart.name());
    chart != other_chart && name(chart).is_some() && name(chart) == name(other_chart)
}
