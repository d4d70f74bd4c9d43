//! What changes between two renders of a release, and what an upgrade from one to the other does.

mod crd_moves;
mod deletes;
mod hook_jobs;
mod immutable;
mod inventory;
mod news;
mod noise;
mod objects;
mod ownership;
mod stale_crd;
mod summary;
mod upgrade;
mod values;
mod weakens;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use inventory::add_to as add_inventory;
pub use news::{new_findings, remove_earlier, remove_repeats, repeats_removed_value};
pub use objects::changes as object_changes;
pub use stale_crd::needs_new_schema;
pub use summary::{abridge, count_changes, tally, verdict};
pub use values::removed as removed_values;

use crate::checks::{Release, api_removed, hook_holds_data, mid_upgrade};
use crate::crd::diff::{self, Evidence};
use crate::crd::{self, Crd};
use crate::helm::render::{DEFAULT_KUBE_VERSION, RenderOptions};
use crate::k8s::served_apis::{Unserved, minor_of, why_unserved};
use crate::k8s::{Object, is_builtin};
pub use crate::release::model::holds_data;
use crate::release::model::{AskCluster, Before, Fate, Program, Role, plan};
use crate::release::renders::Renders;
use crate::report::{CheckId, Finding, Report, Severity};
use hook_jobs::JobCrds;
use upgrade::Upgrade;

/// The versions in which clusters may have stored objects, by the CRD's name.
pub type StorageHistory = BTreeMap<String, BTreeSet<String>>;

/// One side of a comparison.
pub struct Rendering<'a> {
    /// Its objects are those of an install.
    pub release: Release<'a>,
    pub renders: &'a Renders,
    /// None for objects that come from no chart.
    pub options: Option<&'a RenderOptions>,
}

/// What a comparison knows besides the two releases.
#[derive(Clone, Default)]
pub struct CompareOptions<'a> {
    pub history: StorageHistory,
    /// The CRDs that the old chart has, and does not render with these values. Their schemas are compared too.
    pub old_optional_crds: &'a [Object],
    pub new_optional_crds: &'a [Object],
    /// What the old chart renders at an upgrade. What that would break too is no news.
    pub old_upgraded: Option<&'a [Object]>,
    /// Where to look for what a schema change hits, and whether those stand for all that a cluster holds.
    /// By default they are the new release's own objects and its `existing` ones.
    pub resources: Option<(&'a [Object], bool)>,
    /// Whether `resources` are a repository's own, so that a change which hits none of them breaks nothing known.
    pub knows_all_users: bool,
    /// For an old release that is installed.
    pub cluster: Option<AskCluster<'a>>,
    /// How advice starts kubectl, if it needs flags to reach that cluster.
    pub kubectl: Option<&'a str>,
}

impl<'a> CompareOptions<'a> {
    /// `resources` are those of the whole repository, if a change to a CRD is to be tried on them.
    pub fn in_repository(resources: Option<&'a [Object]>) -> Self {
        Self { resources: resources.map(|it| (it, true)), knows_all_users: resources.is_some(), ..Self::default() }
    }
}

/// What an upgrade from `old` to `new` does, as findings, with lists of the changes to images, RBAC and webhooks.
///
/// The cluster is as `new` describes it: its `existing` objects, its installer and its Kubernetes version. A release
/// with no `chart` is compared by its objects alone. Findings name files as Helm does.
pub fn compare(old: &Rendering<'_>, new: &Rendering<'_>, options: &CompareOptions<'_>) -> Report {
    let options = &CompareOptions { old_upgraded: Some(&old.renders.upgraded), ..options.clone() };
    let new = &Release { objects: &new.renders.upgraded, ..new.release.clone() };
    let old = &old.release;
    let mut report = Report::from(findings(old, new, options));
    if has_more_than_crds(old) && has_more_than_crds(new) {
        add_inventory(&mut report, old.objects, new.objects);
    }
    if is_whole(old) && is_whole(new) {
        report.data.insert("plan".to_owned(), plan_as_json(Before::Release(old), new));
    }
    report
}

/// What a first install brings.
pub fn install(release: &Release<'_>) -> Report {
    let nothing = Release { objects: &[], ..release.clone() };
    let mut report = Report::from(weakens::check(&Upgrade::new(&nothing, release, &CompareOptions::default())));
    report.data.insert("plan".to_owned(), plan_as_json(Before::Nothing, release));
    report
}

/// The steps that do something.
fn plan_as_json(before: Before<'_>, new: &Release<'_>) -> Value {
    let steps = plan(new, before, new.installer);
    let acting = steps.iter().filter(|step| !matches!(step.fate, Fate::Leave(_)));
    acting
        .map(|it| json!({"object": it.id.to_string(), "namespace": it.id.namespace, "fate": it.fate.name()}))
        .collect()
}

fn has_more_than_crds(release: &Release<'_>) -> bool {
    release.objects.iter().any(|object| Crd::new(object).is_none())
}

/// Against a bare file of CRDs, all the rest of a chart would be news.
pub fn is_whole(release: &Release<'_>) -> bool {
    has_more_than_crds(release) || release.chart.is_some() || release.installer.program != Program::Unknown
}

/// The findings of [`compare`].
pub fn findings(old: &Release<'_>, new: &Release<'_>, options: &CompareOptions<'_>) -> Vec<Finding> {
    let mut findings = crd_changes(old, new, options);
    if !is_whole(old) || !is_whole(new) {
        return findings;
    }
    let about_place = findings.iter().filter(|it| matches!(it.check, CheckId::CrdRemoved | CheckId::CrdMoved));
    let reported: BTreeSet<_> =
        about_place.filter(|it| it.severity == Severity::Error).map(|it| it.object.clone()).collect();
    let is_news = |finding: &Finding| finding.check == CheckId::ApiRemoved || !reported.contains(&finding.object);
    findings.extend(upgrade_findings(old, new, options).into_iter().filter(is_news));
    findings
}

/// The part of [`compare`] that says what the installer and the API server do with the two manifests.
pub fn upgrade_findings(old: &Release<'_>, new: &Release<'_>, options: &CompareOptions<'_>) -> Vec<Finding> {
    let upgrade = Upgrade::new(old, new, options);
    let mut findings = stops_and_losses(&upgrade);
    if !findings.is_empty()
        && let Some(objects) = options.old_upgraded
    {
        let itself = Release { objects, installer: new.installer, ..old.clone() };
        let inherited = stops_and_losses(&Upgrade::new(old, &itself, options));
        let inherited: BTreeSet<_> = inherited.iter().map(|it| (it.check, &it.object, &it.message)).collect();
        for finding in findings.iter_mut().filter(|it| inherited.contains(&(it.check, &it.object, &it.message))) {
            finding.severity = Severity::Note;
            finding.message += ", as any upgrade of the old chart does too";
        }
    }
    let hooks = upgrade.steps.iter().filter(|step| step.old_role() != Some(Role::Manifest));
    findings.extend(hooks.filter_map(|step| hook_holds_data::finding(new, step)));
    findings.extend(stale_crd::check(&upgrade));
    findings.extend(unserved_apis(&upgrade));
    findings.extend(mid_upgrade::check(old, new));
    if !upgrade.before.is_live() {
        findings.extend(weakens::check(&upgrade));
    }
    findings
}

fn stops_and_losses(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    [immutable::check(upgrade), deletes::check(upgrade), ownership::check(upgrade)].concat()
}

fn crd_changes(old: &Release<'_>, new: &Release<'_>, options: &CompareOptions<'_>) -> Vec<Finding> {
    let old_job = JobCrds::of(old);
    let new_job = JobCrds::of(new);
    // Of two copies, the later one counts.
    let mut before: Vec<Crd<'_>> = Crd::among(options.old_optional_crds).chain(old.crds()).collect();
    let mut after: Vec<Crd<'_>> = Crd::among(options.new_optional_crds).chain(new.crds()).collect();
    let moved_to_job = new_job.taken_from(&before, &after);
    let copies = |crds: &[Crd<'_>]| -> Vec<Object> { crds.iter().map(|crd| crd.object().clone()).collect() };
    let old_crds = copies(&before);
    let new_crds = copies(&after);
    let was = Release { objects: &old_crds, ..old.clone() };
    let is = Release { objects: &new_crds, ..new.clone() };
    let steps = plan(&is, Before::Release(&was), is.installer);
    let mut moves = BTreeMap::new();
    for step in &steps {
        let name = step.id.name.as_str();
        let change = if moved_to_job.contains(name) {
            Some(crd_moves::moved_to_job(step, is.installer, !new_job.seen.is_empty()))
        } else if step.old.is_none() && old_job.seen.iter().any(|copy| copy.name() == name) {
            None
        } else {
            crd_moves::change(step, is.installer)
        };
        moves.extend(change.map(|change| (name, change)));
    }
    before.splice(..0, Crd::among(&old_job.seen));
    after.extend(Crd::among(&new_job.seen));

    let (resources, are_all_resources): (Vec<&Object>, bool) = match options.resources {
        Some((resources, are_all)) => (resources.iter().collect(), are_all),
        None => (new.all().filter(|object| !is_builtin(object.group())).collect(), !new.existing.is_empty()),
    };
    let evidence = Evidence {
        storage_history: Some(&options.history),
        resources,
        are_all_resources,
        knows_all_users: options.knows_all_users,
        moves,
    };
    diff::compare_with(&before, &after, &evidence)
}

fn why_not_served(upgrade: &Upgrade<'_>, object: &Object) -> Option<Unserved> {
    why_unserved(object, minor_of(upgrade.new.kube_version)?)
}

fn unserved_api(upgrade: &Upgrade<'_>, object: &Object) -> Option<Finding> {
    let mut finding = api_removed::finding(upgrade.new, object)?;
    if upgrade.before.is_live() {
        return Some(finding);
    }
    let is_in_use =
        upgrade.old.objects.iter().any(|old| old.api_version() == object.api_version() && old.kind() == object.kind());
    match why_not_served(upgrade, object)? {
        Unserved::Removed { .. } if is_in_use => {
            finding.severity = finding.severity.max(Severity::Warning);
            finding.message += ", which the old release uses too";
        }
        // The old release runs, so its cluster is newer than we were told.
        _ if is_in_use => return None,
        Unserved::NotYet { first } if upgrade.new.kube_version == DEFAULT_KUBE_VERSION => {
            finding.severity = finding.severity.max(Severity::Warning);
            finding.message = format!("{} {} needs Kubernetes 1.{first} or later", object.api_version(), object.kind());
            finding.help = "name the version that your clusters run, with --kube-version or `kubeVersion`".to_owned();
        }
        _ => {}
    }
    Some(finding)
}

/// Helm has to read the old manifest too, so an API that only that one uses stops it as well.
fn unserved_apis(upgrade: &Upgrade<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> = upgrade.new.objects.iter().filter_map(|it| unserved_api(upgrade, it)).collect();
    for step in upgrade.steps.iter().filter(|step| step.id.kind != crd::KIND && upgrade.new.installer.runs_helm()) {
        let (id, Some((Role::Manifest, old))) = (&step.id, step.old) else { continue };
        if !matches!(why_not_served(upgrade, old), Some(Unserved::Removed { .. })) {
            continue;
        }
        let found = api_removed::finding(upgrade.old, old).filter(|it| it.severity == Severity::Error);
        let Some(mut finding) = found else { continue };
        if findings.iter().any(|said| said.object == *id) {
            continue;
        }
        finding.message += ", which the old release's manifest has";
        if upgrade.before.is_live() {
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
