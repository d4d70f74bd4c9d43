//! An umbrella's own objects, each under the Kustomization, Application or release that applies it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde_json::json;

use super::unread;
use crate::checks::{Installer, Release};
use crate::gitops::flux::{self, HelmRelease};
use crate::gitops::umbrella::contents::Contents;
use crate::gitops::umbrella::nested;
use crate::helm::render::Secrets;
use crate::k8s::{Object, ObjectRef};
use crate::release::compare::{self, CompareOptions, Rendering, removed_values};
use crate::release::model::{DeployedBy, Program, Pruning, holds_data};
use crate::release::paths;
use crate::release::renders::Renders;
use crate::report::{CheckId, Finding, Location, ObjectChange, Report, Severity};
use crate::util::context::Context;
use crate::util::text::some_of;

/// Who applies each object of two umbrellas.
pub struct Appliers<'a> {
    old: HashMap<ObjectRef, AppliedObject<'a>>,
    new: HashMap<ObjectRef, AppliedObject<'a>>,
    /// What installs the objects that nothing in the umbrella applies.
    top: Installer<'static>,
}

#[derive(Clone, Copy)]
struct AppliedObject<'a> {
    object: &'a Object,
    by: Option<&'a Object>,
}

/// The objects of one installer.
struct Group {
    installer: Installer<'static>,
    old: Vec<Object>,
    new: Vec<Object>,
}

impl<'a> Appliers<'a> {
    pub fn new(old: &'a Contents, new: &'a Contents, deployed_by: Option<DeployedBy>) -> Self {
        let top = match new.chart {
            Some(_) => Installer::named(deployed_by.or(Some(DeployedBy::Helm))),
            None => Installer::new(Program::Applier),
        };
        Self { old: by_id(old), new: by_id(new), top }
    }

    /// The new umbrella's object of this id.
    pub fn current(&self, id: &ObjectRef) -> Option<&'a Object> {
        self.new.get(id).map(|applied| applied.object)
    }

    /// What acts on an object of the old umbrella that its applier no longer has.
    pub fn pruner_of(&self, object: &Object) -> Installer<'static> {
        let Some(applier) = self.old.get(&object.id()).and_then(|applied| applied.by) else { return self.top };
        // The settings of the same commit count.
        if let Some(current) = self.current(&applier.id()) {
            return Installer::of_applier(current);
        }
        self.once_gone(applier, Installer::of_applier(applier))
    }

    /// What `installer` becomes when the object that drives it leaves the umbrella.
    pub fn once_gone(&self, owner: &Object, installer: Installer<'static>) -> Installer<'static> {
        let pruner = self.pruner_of(owner);
        let installer = installer.removed_with(owner);
        match (pruner.spares(owner), installer.pruning) {
            (_, Pruning::Never(_)) => installer,
            (Some(why), _) => Installer { pruning: Pruning::Never(why), ..installer },
            (None, _) => Installer { pruning: pruner.pruning, ..installer },
        }
    }

    fn groups(&self, old: &[Object], new: &[Object]) -> Vec<Group> {
        let mut groups: BTreeMap<Option<ObjectRef>, Group> = BTreeMap::new();
        for (object, is_new) in old.iter().map(|it| (it, false)).chain(new.iter().map(|it| (it, true))) {
            let (applier, installer) = match self.new.get(&object.id()) {
                Some(applied) => (applied.by, applied.by.map_or(self.top, Installer::of_applier)),
                None => (self.old.get(&object.id()).and_then(|applied| applied.by), self.pruner_of(object)),
            };
            let empty = Group { installer, old: Vec::new(), new: Vec::new() };
            let group = groups.entry(applier.map(Object::id)).or_insert(empty);
            let side = if is_new { &mut group.new } else { &mut group.old };
            side.push(object.clone());
        }
        groups.into_values().collect()
    }

    /// An object that passes to another applier is deleted by the old one, if that acts first.
    fn handovers(&self) -> Vec<Finding> {
        let mut at_risk: BTreeMap<ObjectRef, (&Object, &Object, BTreeSet<&ObjectRef>)> = BTreeMap::new();
        for (id, old) in &self.old {
            let Some((from, to)) = old.by.zip(self.new.get(id).and_then(|new| new.by)) else { continue };
            let is_at_stake = is_release(old.object) || (holds_data(old.object) && !is_flux_object(old.object));
            if from.id() == to.id() || !is_at_stake {
                continue;
            }
            let pruner = self.pruner_of(old.object);
            if pruner.pruning == Pruning::Always && pruner.spares(old.object).is_none() {
                let (_, first_heir, ids) = at_risk.entry(from.id()).or_insert((from, to, BTreeSet::new()));
                if to.id() < first_heir.id() {
                    *first_heir = to;
                }
                ids.insert(id);
            }
        }
        let finding = |(id, (from, to, ids)): (ObjectRef, (&Object, &Object, BTreeSet<&ObjectRef>))| {
            // A finalizer acts at once. An applier that stays may not act until the other has taken over.
            let severity = if self.current(&id).is_none() { Severity::Error } else { Severity::Warning };
            let message = format!("this {} deletes its objects, unless {} takes them over first", from.kind(), to.id());
            Finding::new(severity, CheckId::PackageRenamed, id, message)
                .detail("deletes", some_of(ids, 6))
                .help("turn its pruning off in an earlier commit, and let that commit be applied")
                .at(Location::file(&to.origin.file))
        };
        at_risk.into_iter().map(finding).collect()
    }
}

fn by_id(contents: &Contents) -> HashMap<ObjectRef, AppliedObject<'_>> {
    let own = contents.own();
    let mut applied = HashMap::new();
    for batch in &contents.batches {
        let by = batch.owner.map(|owner| &own[owner]);
        // The first of two copies counts, so no chain of appliers leads back to itself.
        for object in &own[batch.objects.clone()] {
            applied.entry(object.id()).or_insert(AppliedObject { object, by });
        }
    }
    applied
}

fn is_release(object: &Object) -> bool {
    !nested(std::slice::from_ref(object)).is_empty()
}

fn is_flux_object(object: &Object) -> bool {
    object.group().ends_with(flux::GROUP_ENDING)
}

/// The objects of `ours`, less what only declares a package or holds its values: that comes and goes with the package.
fn plain_objects(ours: &Contents, theirs: &Contents) -> Vec<Object> {
    let holders = HelmRelease::among(ours.own()).flat_map(|release| release.value_holders(ours.own()));
    let holders: BTreeSet<ObjectRef> = holders.map(Object::id).collect();
    let is_plain = |object: &&Object| !is_flux_object(object) && !is_release(object) && !holders.contains(&object.id());
    ours.own().iter().filter(is_plain).filter(|object| !theirs.lacks(ours, object)).cloned().collect()
}

/// `resources` are those of the whole repository, if a change to a CRD is to be tried on them.
pub fn compare(
    context: &Context,
    [old, new]: [&Contents; 2],
    appliers: &Appliers<'_>,
    resources: Option<&[Object]>,
) -> Result<Report> {
    let before = plain_objects(old, new);
    let after = plain_objects(new, old);
    let options = CompareOptions::in_repository(resources);
    let mut report = Report::from(appliers.handovers());
    for group in appliers.groups(&before, &after) {
        let [was, is] = [&group.old, &group.new].map(|objects| release(new, objects, group.installer));
        report.findings.extend(compare::findings(&was, &is, &options));
    }
    report.objects = changed_objects(old, new, appliers.top);
    let changed: BTreeSet<&ObjectRef> = report.objects.iter().map(|change| &change.object).collect();
    if before.iter().chain(&after).any(|object| changed.contains(&object.id())) {
        report.findings.extend(new_findings(context, [(old, &before), (new, &after)], appliers.top, &report.findings));
    }
    compare::add_inventory(&mut report, &before, &after);
    if let Some(((was, _), (is, _))) = old.chart.as_ref().zip(new.chart.as_ref()) {
        let removed = removed_values(context, &is.options.supplied_values()?, &was.chart, &is.chart, None)?;
        let mut values = Report::from(removed);
        paths::resolve(&mut values, &is.chart, &is.path, &[]);
        report.findings.extend(values.findings);
    }
    report.findings.extend(unread::findings(old, new));
    Ok(report)
}

fn release<'a>(contents: &'a Contents, objects: &'a [Object], installer: Installer<'a>) -> Release<'a> {
    Release { installer, ..Release::rendered(&contents.options, objects, contents.existing()) }
}

fn changed_objects(old: &Contents, new: &Contents, installer: Installer<'static>) -> Vec<ObjectChange> {
    let renders = [(old, new), (new, old)].map(|(ours, theirs)| {
        Renders::fixed(ours.own().iter().filter(|object| !theirs.lacks(ours, object)).cloned().collect())
    });
    let [was, is] = [(old, &renders[0]), (new, &renders[1])].map(|(contents, renders)| {
        let chart = contents.chart.as_ref().map(|(target, _)| &target.chart);
        let release = Release { chart, ..release(contents, &renders.installed, installer) };
        Rendering { release, renders, options: None }
    });
    compare::object_changes(&was, &is, Secrets::all_of([&json!([old.secrets, new.secrets])]))
}

fn new_findings(
    context: &Context,
    sides: [(&Contents, &Vec<Object>); 2],
    installer: Installer<'static>,
    changes: &[Finding],
) -> Vec<Finding> {
    let renders = sides.map(|(contents, objects)| {
        let is_readable = |it: &&Object| !flux::is_encrypted(it) && !contents.stand_ins.contains_key(&it.id());
        Renders::fixed(objects.iter().filter(is_readable).cloned().collect())
    });
    let [was, is] = [0, 1].map(|side| {
        let (contents, renders) = (sides[side].0, &renders[side]);
        let release = Release { existing: contents.cluster(), ..release(contents, &renders.installed, installer) };
        Rendering { release, renders, options: None }
    });
    let mut findings = compare::new_findings(context, &was, &is, changes);
    // The packages have most CRDs, and they are not rendered for this.
    findings.retain(|finding| finding.check != CheckId::CrUnchecked);
    findings
}
