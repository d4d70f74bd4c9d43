//! Judges a release on a cluster: read-only, with one list for each kind and namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;

use super::release::{WantedObject, WatchedRelease};
use super::{clues, kinds};
use crate::cluster::{Cluster, ClusterFlags, Query, Resource, refusal};
use crate::crd::Crd;
use crate::health::config::KindName;
use crate::health::{Health, Judge, Judged, dependencies};
use crate::k8s::{Object, ObjectRef};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Looks again until all are healthy or `timeout` runs out.
pub fn judge(
    context: &Context,
    release: &WatchedRelease,
    flags: &ClusterFlags,
    timeout: Duration,
) -> Result<Vec<Judged>> {
    let started = Instant::now();
    let cluster = Cluster::connect(context, flags)?;
    let mut observer = Observer::new(&cluster, release);
    let (mut pause, mut last_said) = (FIRST_PAUSE, String::new());
    let mut is_first = true;
    let mut judged = loop {
        let left = timeout.saturating_sub(started.elapsed());
        if left.is_zero() {
            observer.lists.clear();
        }
        let is_all_fresh = observer.lists.is_empty();
        let waiting_for = match observer.look() {
            Ok(judged) => {
                let unhealthy: Vec<&Judged> = judged.iter().filter(|object| object.is_unhealthy()).collect();
                if left.is_zero() || (unhealthy.is_empty() && is_all_fresh) {
                    break judged;
                }
                // Only kinds with an unhealthy object are read again, and then all once more before passing.
                observer.lists.retain(|(kind, _), _| {
                    !unhealthy.is_empty() && unhealthy.iter().all(|object| object.id.kind != kind.kind)
                });
                if unhealthy.is_empty() {
                    continue;
                }
                text::some_of(unhealthy.iter().map(|object| format!("{} ({})", object.id, object.verdict.health)), 3)
            }
            Err(error) if refusal(&error).is_some_and(|refusal| refusal.is_forbidden()) => {
                return Err(problem(
                    format!("{error:#}"),
                    "`crdpack status --print-role` prints the rights that it needs",
                ));
            }
            // A deploy can take a conversion webhook, or the API server itself, away for a while.
            Err(error) if !left.is_zero() && (!is_first || refusal(&error).is_some()) => {
                format!("the cluster: {error:#}")
            }
            Err(error) => return Err(error),
        };
        if waiting_for != last_said {
            context.status("Waiting", format!("for {waiting_for}"));
            last_said = waiting_for;
        }
        std::thread::sleep(pause.min(left));
        (pause, is_first) = ((pause * 2).min(LONGEST_PAUSE), false);
    };
    if !timeout.is_zero() && judged.iter().any(Judged::is_unhealthy) {
        context.warn(format!("timed out after {} seconds", timeout.as_secs()));
    }
    clues::add(context, &cluster, &mut judged, |id| observer.live(id), &release.namespace);
    Ok(judged)
}

struct Observer<'a> {
    cluster: &'a Cluster,
    release: &'a WatchedRelease,
    judge: Judge<'a>,
    resources: BTreeMap<KindName, Resource>,
    /// By kind with its group, and namespace. None where the user may not list them.
    lists: BTreeMap<(KindName, Option<String>), Option<Vec<Object>>>,
}

impl<'a> Observer<'a> {
    fn new(cluster: &'a Cluster, release: &'a WatchedRelease) -> Self {
        let mut judge = Judge::new(&release.config);
        Crd::among(&release.objects).for_each(|crd| judge.learn(crd));
        Self { cluster, release, judge, resources: BTreeMap::new(), lists: BTreeMap::new() }
    }

    fn look(&mut self) -> Result<Vec<Judged>> {
        let mut wanted = self.release.wanted();
        // A list that something cannot do without has to be asked for as such.
        wanted.sort_by_key(|wanted| wanted.optional);
        let (mut judged, mut unserved) = (BTreeMap::new(), BTreeSet::new());
        for wanted in &wanted {
            let resource = if unserved.contains(&wanted.kind) { None } else { self.resource(wanted)? };
            let object = match resource {
                Some(resource) => self.judge_one(wanted, &resource)?,
                None => {
                    unserved.insert(&wanted.kind);
                    let id = identity(wanted, wanted.kind.group.as_deref().unwrap_or_default(), true);
                    Some(Judged::new(
                        id,
                        Health::Missing.because(format!("the cluster does not serve the kind {}", wanted.kind)),
                    ))
                }
            };
            judged.extend(object.map(|object| (object.id.clone(), object)));
        }
        let mut judged = judged.into_values().collect();
        dependencies::roll_up(&mut judged, &self.release.config.dependencies, Some(&self.release.namespace))?;
        Ok(judged)
    }

    fn resource(&mut self, wanted: &WantedObject<'_>) -> Result<Option<Resource>> {
        if let Some(resource) = self.resources.get(&wanted.kind) {
            return Ok(Some(resource.clone()));
        }
        let resource = match kinds::known(self.release, wanted) {
            Some(resource) => resource,
            None => match kinds::served(self.cluster, wanted)? {
                Some(resource) => resource,
                None => return Ok(None),
            },
        };
        if self.judge.lacks_crd(kinds::group_of(&resource), &resource.kind) {
            Crd::among(&kinds::definition(self.cluster, &resource)?).for_each(|crd| self.judge.learn(crd));
        }
        self.resources.insert(wanted.kind.clone(), resource.clone());
        Ok(Some(resource))
    }

    /// None for an optional object that the user may not see.
    fn judge_one(&mut self, wanted: &WantedObject<'_>, resource: &Resource) -> Result<Option<Judged>> {
        let id = identity(wanted, kinds::group_of(resource), resource.namespaced);
        let key = list_key(&id);
        if !self.lists.contains_key(&key) {
            let listed = self.list(resource, id.namespace.as_deref());
            let listed = if wanted.optional { kinds::if_allowed(listed)? } else { Some(listed?) };
            self.lists.insert(key.clone(), listed);
        }
        Ok(self.lists[&key].is_some().then(|| match self.live(&id) {
            Some(object) => self.judge.judge(object),
            None => Judged::new(id, Health::Missing.because("it does not exist")),
        }))
    }

    fn list(&self, resource: &Resource, namespace: Option<&str>) -> Result<Vec<Object>> {
        let query = Query { namespace, labels: None };
        let holds_data = resource.api_version == "v1" && matches!(resource.kind.as_str(), "Secret" | "ConfigMap");
        match if holds_data { self.cluster.list_names(resource, query) } else { self.cluster.list(resource, query) } {
            // Its CRD is not installed yet.
            Err(error) if refusal(&error).is_some_and(|refusal| refusal.is_not_found()) => Ok(Vec::new()),
            listed => listed,
        }
    }

    fn live(&self, id: &ObjectRef) -> Option<&Object> {
        self.lists.get(&list_key(id))?.iter().flatten().find(|object| object.name() == id.name)
    }
}

fn identity(wanted: &WantedObject<'_>, group: &str, namespaced: bool) -> ObjectRef {
    ObjectRef::new(group, &wanted.kind.kind, namespaced.then_some(wanted.namespace), wanted.name)
}

fn list_key(id: &ObjectRef) -> (KindName, Option<String>) {
    (KindName { kind: id.kind.clone(), group: Some(id.group.clone()) }, id.namespace.clone())
}
