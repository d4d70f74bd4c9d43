//! What changes between two renders of a release, and what an upgrade from one to the other does.

mod deletes;
mod hook_jobs;
mod immutable;
mod inventory;
mod ownership;
mod stale_crd;
mod summary;
mod upgrade;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub use deletes::holds_data;
pub use stale_crd::needs_new_schema;
pub use summary::{abridge, count_changes, tally, verdict};
pub use upgrade::{AskCluster, Live};
pub use values::removed as removed_values;

use crate::checks::{Release, api_removed};
use crate::crd::diff::{self, Evidence};
use crate::crd::{self, Crd};
use crate::kube::{Object, is_builtin};
use crate::report::{CheckId, Finding, Report, Severity};
use hook_jobs::JobCrds;
use upgrade::Upgrade;

/// The versions in which clusters may have stored objects, by the CRD's name.
pub type StorageHistory = BTreeMap<String, BTreeSet<String>>;

/// What a comparison knows besides the two releases.
#[derive(Default)]
pub struct Options<'a> {
    pub history: StorageHistory,
    /// The CRDs that the old chart has, and does not render with these values. Their schemas are compared too.
    pub old_optional_crds: &'a [Object],
    pub new_optional_crds: &'a [Object],
    /// Where to look for what a schema change hits, and whether those stand for all that a cluster holds.
    /// By default they are the new release's own objects and its `existing` ones.
    pub resources: Option<(&'a [Object], bool)>,
    /// For an old release that is installed.
    pub cluster: Option<AskCluster<'a>>,
    /// How advice starts kubectl, if it needs flags to reach that cluster.
    pub kubectl: Option<&'a str>,
}

/// What an upgrade from `old` to `new` does, as findings, with lists of the changes to images, RBAC and webhooks.
///
/// The cluster is as `new` describes it: its `existing` objects, its installer and its Kubernetes version. A release
/// with no `chart` is compared by its objects alone. Findings name files as Helm does.
pub fn compare(old: &Release<'_>, new: &Release<'_>, options: &Options<'_>) -> Report {
    let mut report = Report::from(crd_changes(old, new, options));
    // Against a file of CRDs, all the rest of a chart would be news.
    let has_more = |release: &&Release<'_>| release.objects.iter().any(|object| Crd::new(object).is_none());
    if [old, new].iter().all(|release| has_more(release) || release.chart.is_some()) {
        let is_said = |finding: &Finding| {
            let is_about_place = |it: &&Finding| matches!(it.check, CheckId::CrdRemoved | CheckId::CrdMoved);
            let mut said = report.findings.iter().filter(is_about_place);
            finding.check != CheckId::ApiRemoved
                && said.any(|it| it.object == finding.object && it.severity == Severity::Error)
        };
        let found: Vec<Finding> = upgrade_findings(old, new, options).into_iter().filter(|it| !is_said(it)).collect();
        report.findings.extend(found);
    }
    if [old, new].iter().all(has_more) {
        inventory::add_to(&mut report, old.objects, new.objects);
    }
    report
}

/// The part of [`compare`] that says what Helm and the API server do with the two manifests.
pub fn upgrade_findings(old: &Release<'_>, new: &Release<'_>, options: &Options<'_>) -> Vec<Finding> {
    let upgrade = Upgrade::new(old, new, options);
    let checks = [immutable::check, deletes::check, ownership::check, stale_crd::check, unserved_apis];
    checks.iter().flat_map(|check| check(&upgrade)).chain(crate::checks::mid_upgrade::check(old, new)).collect()
}

fn crd_changes(old: &Release<'_>, new: &Release<'_>, options: &Options<'_>) -> Vec<Finding> {
    let (old_job, new_job) = (JobCrds::of(old), JobCrds::of(new));
    // Of two copies, the later one counts.
    let mut before: Vec<Crd<'_>> = Crd::among(options.old_optional_crds).chain(old.crds()).collect();
    let mut after: Vec<Crd<'_>> = Crd::among(options.new_optional_crds).chain(new.crds()).collect();
    let moved_to_job = new_job.taken_from(&before, &after);
    before.splice(..0, Crd::among(&old_job.seen));
    after.extend(Crd::among(&new_job.seen));

    let (resources, are_all_resources): (Vec<&Object>, bool) = match options.resources {
        Some((resources, are_all)) => (resources.iter().collect(), are_all),
        None => (new.all().filter(|object| !is_builtin(object.group())).collect(), !new.existing.is_empty()),
    };
    let evidence = Evidence { storage_history: Some(&options.history), resources, are_all_resources, moved_to_job };
    diff::compare_with(&before, &after, &evidence)
}

/// Helm has to read the old manifest too, so an API that only that one uses stops it as well.
fn unserved_apis(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        upgrade.new.objects.iter().filter_map(|object| api_removed::finding(upgrade.new, object)).collect();
    for (id, old) in upgrade.before.iter().filter(|(id, _)| id.kind != crd::KIND) {
        let found = api_removed::finding(upgrade.old, old).filter(|it| it.severity == Severity::Error);
        let Some(mut finding) = found.filter(|_| findings.iter().all(|said| said.object != *id)) else { continue };
        finding.message += ", which the old release's manifest has";
        if upgrade.is_live() {
            finding.locations.clear();
            finding.help = "Helm cannot upgrade until its stored manifest is rewritten, which is what its mapkubeapis \
                            plugin is for"
                .to_owned();
        } else {
            finding.severity = Severity::Warning;
            finding.help =
                "upgrade the release before the cluster loses that API: Helm must read the old manifest".into();
        }
        findings.push(finding);
    }
    findings
}
