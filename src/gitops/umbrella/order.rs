//! What is ready before what, through Flux Kustomizations and Argo CD's sync waves.

use std::collections::BTreeSet;

use super::contents::Contents;
use crate::checks::umbrella::{AppliedBy, CustomResource, OwnResource, leads_further, package_order};
use crate::gitops::argocd::{self, Application};
use crate::gitops::declared::{Dependencies, Key};
use crate::gitops::flux::{HelmRelease, Kustomization};
use crate::k8s::{Object, is_builtin};
use crate::report::Finding;

/// A graph of events: first "this object is ready" for each object, then "this batch is applied" for each batch.
pub struct Order<'a> {
    contents: &'a Contents,
    objects: &'a [Object],
    graph: Dependencies,
}

impl<'a> Order<'a> {
    pub fn of(contents: &'a Contents) -> Self {
        let mut order = Self { contents, objects: contents.own(), graph: Dependencies::from_edges(Vec::new()) };
        let ready = (0..order.objects.len()).map(|object| order.before_ready(object));
        let applied = contents.batches.iter().map(|batch| batch.owner.map_or(Vec::new(), |it| order.before_work(it)));
        order.graph = Dependencies::from_edges(ready.chain(applied).collect());
        order
    }

    fn batch_of(&self, object: usize) -> usize {
        self.contents.batches.iter().position(|batch| batch.objects.contains(&object)).unwrap_or_default()
    }

    fn applied(&self, batch: usize) -> usize {
        self.objects.len() + batch
    }

    /// What has to happen before the object itself is in the cluster.
    fn before_creation(&self, object: usize) -> Vec<usize> {
        let (batch, wave) = (self.batch_of(object), argocd::sync_wave(&self.objects[object]));
        let is_earlier = |other: &usize| {
            Application::new(&self.objects[*other]).is_some_and(|other| argocd::sync_wave(&other) < wave)
        };
        self.contents.batches[batch].objects.clone().filter(is_earlier).chain([self.applied(batch)]).collect()
    }

    /// What has to happen before its controller acts on it.
    fn before_work(&self, object: usize) -> Vec<usize> {
        let this = &self.objects[object];
        let mut awaited: Vec<Key<'_>> =
            Kustomization::new(this).into_iter().flat_map(Kustomization::depends_on).collect();
        awaited.extend(HelmRelease::new(this).into_iter().flat_map(|release| release.deployment().depends_on));
        let is_awaited = |other: &usize| {
            let other = &self.objects[*other];
            other.is(this.group(), this.kind()) && awaited.contains(&Key::of(other))
        };
        (0..self.objects.len()).filter(is_awaited).chain(self.before_creation(object)).collect()
    }

    fn before_ready(&self, object: usize) -> Vec<usize> {
        let this = &self.objects[object];
        if !leads_further(this) && HelmRelease::new(this).is_none() {
            return Vec::new();
        }
        let mut events = self.before_work(object);
        for (place, batch) in self.contents.batches.iter().enumerate().filter(|(_, it)| it.owner == Some(object)) {
            let is_checked = |own: &usize| Kustomization::new(this).is_none_or(|it| it.waits_for(&self.objects[*own]));
            events.extend(batch.objects.clone().filter(is_checked).chain([self.applied(place)]));
        }
        events
    }

    fn releases(&self, events: impl IntoIterator<Item = usize>) -> Vec<Key<'a>> {
        let objects = events.into_iter().filter_map(|event| self.objects.get(event));
        objects.filter(|it| HelmRelease::new(it).is_some() || Application::new(it).is_some()).map(Key::of).collect()
    }

    /// The HelmReleases and Applications that are ready before the object is created.
    pub fn ready_before(&self, object: usize) -> Vec<Key<'a>> {
        let direct = self.before_creation(object);
        let all: BTreeSet<usize> = direct.iter().flat_map(|event| self.graph.all_of(*event)).collect();
        // A cycle has a finding of its own.
        self.releases(all.into_iter().chain(direct).filter(|event| *event != object).collect::<BTreeSet<_>>())
    }

    /// The first custom resource of each kind in each batch and wave.
    pub fn own_resources(&self) -> Vec<OwnResource<'a>> {
        let needs: Vec<BTreeSet<usize>> = (0..self.objects.len()).map(|object| self.graph.all_of(object)).collect();
        let (mut seen, mut resources) = (BTreeSet::new(), Vec::new());
        for (place, object) in self.objects.iter().enumerate().filter(|(_, object)| !is_builtin(object.group())) {
            let batch = self.batch_of(place);
            if !seen.insert((batch, object.group(), object.kind(), argocd::sync_wave(object))) {
                continue;
            }
            let owner = self.contents.batches[batch].owner.map(|owner| &self.objects[owner]);
            let stops_batch = !argocd::skips_dry_run(object, owner.and_then(Application::new));
            let waiting = (0..needs.len()).filter(|other| stops_batch && needs[*other].contains(&self.applied(batch)));
            resources.push(OwnResource {
                resource: CustomResource { id: object.id(), file: object.origin.file.clone() },
                applied_by: match owner {
                    Some(owner) => AppliedBy::Controller(owner),
                    None if self.contents.chart.is_some() => AppliedBy::Helm,
                    None => AppliedBy::Unknown,
                },
                comes_after: self.ready_before(place),
                holds_back: self.releases(waiting),
            });
        }
        resources
    }

    /// For each Kustomization that can never start.
    pub fn findings(&self) -> Vec<Finding> {
        let known: Vec<Key<'_>> =
            self.contents.cluster().iter().filter_map(Kustomization::new).map(|it| it.key()).collect();
        let (mut findings, mut reported) = (Vec::new(), BTreeSet::new());
        for (place, batch) in self.contents.batches.iter().enumerate() {
            let Some(owner) = batch.owner.and_then(|owner| Kustomization::new(&self.objects[owner])) else { continue };
            let missing = owner.depends_on().filter(|key| self.contents.chart.is_none() && !known.contains(key));
            findings.extend(missing.map(|key| package_order::missing_kustomization(&owner, key)));
            let round = self.graph.cycle_through(self.applied(place)).unwrap_or_default();
            if round.iter().any(|event| *event < self.objects.len()) && !round.iter().any(|it| reported.contains(it)) {
                let names: Vec<&str> = round.iter().filter_map(|it| self.objects.get(*it)).map(Object::name).collect();
                findings.push(package_order::kustomization_cycle(&owner, &names));
                reported.extend(round);
            }
        }
        findings
    }
}
