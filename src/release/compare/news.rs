//! What `verify` finds in a new release, and did not find in the old one.

use std::collections::{BTreeMap, BTreeSet};

use super::Rendering;
use crate::checks::compare_renders;
use crate::k8s::ObjectRef;
use crate::release::{check_release, check_render, leave_to_their_owners};
use crate::report::{CheckId, Finding, Severity};
use crate::util::context::Context;
use crate::util::threads::both;

/// Each of these has one finding for all of a release's objects, and names whichever comes first.
const ONE_FOR_ALL: [CheckId; 3] = [CheckId::CrdNoUpgradePath, CheckId::CrdUnprotected, CheckId::CrUnchecked];

/// Less what the upgrade's `changes` say better.
pub fn new_findings(context: &Context, old: &Rendering<'_>, new: &Rendering<'_>, changes: &[Finding]) -> Vec<Finding> {
    let compare = |proves_values| {
        let (mut found, earlier) = both(|| check(context, new, proves_values), || check(context, old, proves_values));
        remove_earlier(&mut found, &earlier);
        // The comparison judges each API itself.
        found.retain(|finding| finding.check != CheckId::ApiRemoved || old.release.objects.is_empty());
        found
    };
    let mut found = compare(false);
    // It takes several renders to prove that nothing reads a value, so that waits until one is in doubt.
    if found.iter().any(|finding| finding.check == CheckId::ValuesIgnored) {
        found = compare(true);
    }
    remove_repeats(&mut found, changes);
    found
}

fn check(context: &Context, side: &Rendering<'_>, proves_values: bool) -> Vec<Finding> {
    let release = &side.release;
    let mut report = match side.options {
        Some(options) if proves_values => {
            check_render(context, release, options, || Ok(side.renders.again.clone())).unwrap_or_default()
        }
        _ => {
            let mut report = check_release(context, release);
            compare_renders(release, Some(&side.renders.again), &mut report);
            report
        }
    };
    leave_to_their_owners(&mut report.findings, release, release.existing);
    report.findings
}

/// Versions, counts and sizes in a message move with every release, and the finding is still the same.
fn key(finding: &Finding) -> (CheckId, Severity, Option<(ObjectRef, String)>) {
    let subject = (finding.object.clone(), finding.message.replace(|c: char| c.is_ascii_digit(), ""));
    (finding.check, finding.severity, (!ONE_FOR_ALL.contains(&finding.check)).then_some(subject))
}

/// A finding stays if some profile has it more often than before.
pub fn remove_earlier(findings: &mut Vec<Finding>, earlier: &[Finding]) {
    let profiles_of = |finding: &Finding| match finding.profiles.is_empty() {
        true => vec![String::new()],
        false => finding.profiles.clone(),
    };
    let mut left: BTreeMap<_, usize> = BTreeMap::new();
    for finding in earlier {
        for profile in profiles_of(finding) {
            *left.entry((key(finding), profile)).or_default() += 1;
        }
    }
    findings.retain(|finding| {
        let mut is_new = false;
        for profile in profiles_of(finding) {
            let number = left.entry((key(finding), profile)).or_default();
            is_new |= *number == 0;
            *number = number.saturating_sub(1);
        }
        is_new
    });
}

/// Takes out what the findings about the upgrade say better.
pub fn remove_repeats(findings: &mut Vec<Finding>, changes: &[Finding]) {
    let serious = changes.iter().filter(|it| it.severity != Severity::Note || it.check == CheckId::UpgradeOwnership);
    let about_delivery = serious.filter(|it| {
        matches!(
            it.check,
            CheckId::UpgradeStaleCrd | CheckId::CrdMoved | CheckId::CrdUnprotected | CheckId::UpgradeOwnership
        )
    });
    let undelivered: BTreeSet<&ObjectRef> = about_delivery.map(|change| &change.object).collect();
    findings.retain(|finding| match finding.check {
        CheckId::ApiRemoved | CheckId::UpgradeDeletes => {
            !changes.iter().any(|change| change.check == finding.check && change.object == finding.object)
        }
        CheckId::CrdNoUpgradePath | CheckId::CrdUnprotected | CheckId::CrdRace => {
            !undelivered.contains(&finding.object)
        }
        _ => !repeats_removed_value(finding, changes),
    });
}

/// Whether it says that nothing reads values, each of which a `value-removed` among `changes` has named.
pub fn repeats_removed_value(finding: &Finding, changes: &[Finding]) -> bool {
    if finding.check != CheckId::ValuesIgnored || !finding.message.contains('`') {
        return false;
    }
    let removals = changes.iter().filter(|change| change.check == CheckId::ValueRemoved);
    let removed: Vec<&str> = removals.filter_map(|change| change.message.split('`').nth(1)).collect();
    let is_removed = |key: &str| removed.iter().any(|removed| format!("{key}.").starts_with(&format!("{removed}.")));
    finding.message.split('`').skip(1).step_by(2).all(is_removed)
}
