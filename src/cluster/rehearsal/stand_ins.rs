//! The namespaces and CRDs that a chart expects a cluster to have.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};

use super::Scene;
use super::server::{answer, create_namespace, wait_until};
use crate::cluster::{Cluster, Resource, WriteOptions};
use crate::crd::{self, Crd};
use crate::k8s::names::plural_of;
use crate::k8s::{Object, ObjectRef, is_builtin};
use crate::release::apply::{CrdState, standing};
use crate::util::text::pattern;

/// For an API version that `apiVersions` names without a kind.
const ANY_KIND: &str = "CrdpackStandIn";
const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

static NO_MATCH: LazyLock<Regex> = LazyLock::new(|| pattern(r#"no matches for kind "([^"]+)" in version "([^"]+)""#));

/// The API version and kind of each object that Helm could not find a home for.
pub fn unserved_kinds(said: &str) -> impl Iterator<Item = (&str, &str)> {
    NO_MATCH.captures_iter(said).map(|found| found.extract()).map(|(_, [kind, api_version])| (api_version, kind))
}

/// The versions of each stand-in, by group and kind.
#[derive(Default)]
pub struct StandInCrds(BTreeMap<(String, String), BTreeSet<String>>);

impl StandInCrds {
    /// For each custom kind that is needed before anything defines it.
    pub fn needed(scene: &Scene<'_>) -> Self {
        let (first, existing) = (&scene.first().objects, scene.existing);
        let mut needed = Self::default();
        for object in scene.objects() {
            needed.add_if_undefined(scene, object.api_version(), object.kind());
        }
        // An upgrade may bring a CRD that the old release took from elsewhere.
        for object in first.iter().filter(|it| !Crd::among(first.iter().chain(existing)).any(|crd| crd.defines(it))) {
            needed.add(object.api_version(), object.kind());
        }
        let (with_kind, bare): (Vec<_>, Vec<_>) =
            scene.new.options.api_versions.iter().partition(|api| api.matches('/').count() == 2);
        for (api_version, kind) in with_kind.into_iter().filter_map(|api| api.rsplit_once('/')) {
            needed.add_if_undefined(scene, api_version, kind);
        }
        for api_version in bare {
            let Some((group, version)) = api_version.split_once('/') else { continue };
            let is_served = needed.0.iter().any(|((known, _), versions)| known == group && versions.contains(version));
            let is_served = is_served || scene.defined_elsewhere.iter().any(|(known, _)| known == group);
            if !is_served && !Crd::among(scene.objects()).any(|crd| crd.resource_group() == group) {
                needed.add(api_version, ANY_KIND);
            }
        }
        needed.0.retain(|kind, _| !scene.defined_elsewhere.contains(kind));
        needed
    }

    /// A chart that sees a cluster's APIs can render more than it does without one. False if nothing was added.
    pub fn add_unserved(&mut self, scene: &Scene<'_>, said: &str) -> bool {
        unserved_kinds(said).filter(|(api_version, kind)| self.add_if_undefined(scene, api_version, kind)).count() > 0
    }

    fn add_if_undefined(&mut self, scene: &Scene<'_>, api_version: &str, kind: &str) -> bool {
        let group = api_version.split('/').next().unwrap_or_default();
        let is_coming = scene.defined_elsewhere.contains(&(group.to_owned(), kind.to_owned()));
        !is_coming && definition(scene, group, kind).is_none() && self.add(api_version, kind)
    }

    fn add(&mut self, api_version: &str, kind: &str) -> bool {
        match api_version.split_once('/') {
            Some((group, version)) if group.contains('.') && !is_builtin(group) && !kind.is_empty() => {
                self.0.entry((group.to_owned(), kind.to_owned())).or_default().insert(version.to_owned())
            }
            _ => false,
        }
    }

    /// Gives a line for each. One that the server refuses is left out, and Helm then says what is wrong.
    pub fn create(&self, cluster: &Cluster, scene: &Scene<'_>) -> Result<Vec<String>> {
        let mut created = Vec::new();
        for ((group, kind), versions) in &self.0 {
            let mut id = ObjectRef::new(group, kind, None, "");
            id.namespace = scene.objects().filter(|it| it.is(group, kind)).find_map(Object::namespace).map(Into::into);
            let plural = definition(scene, group, kind).map_or_else(|| plural_of(kind), |crd| crd.plural().to_owned());
            // Another release may use an earlier stand-in in other versions.
            let earlier = cluster.get(&Resource::crds(), None, &format!("{plural}.{group}"))?;
            let mut all = versions.clone();
            all.extend(Crd::among(&earlier).flat_map(Crd::served_versions).map(str::to_owned));
            let crd = accepting_anything(group, kind, &plural, scene.scopes.is_namespaced(&id), &all);
            if serve(cluster, &crd)? {
                let kind = if kind == ANY_KIND { "API" } else { kind };
                created.extend(versions.iter().map(|version| format!("{kind} {group}/{version}")));
            }
        }
        Ok(created)
    }
}

fn definition<'a>(scene: &'a Scene<'_>, group: &str, kind: &str) -> Option<Crd<'a>> {
    Crd::among(scene.objects()).find(|crd| crd.resource_group() == group && crd.resource_kind() == kind)
}

fn accepting_anything(
    group: &str,
    kind: &str,
    plural: &str,
    is_namespaced: bool,
    versions: &BTreeSet<String>,
) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |(index, name)| json!({"name": name, "served": true, "storage": index == 0, "schema": schema});
    json!({
        "apiVersion": format!("{}/v1", crd::GROUP), "kind": crd::KIND,
        // Groups under k8s.io need this annotation.
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": group, "names": {"kind": kind, "plural": plural},
            "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
            "versions": Value::from_iter(versions.iter().enumerate().map(version)),
        },
    })
}

/// Applies a CRD and waits until clients can discover it. False if the server refuses it.
fn serve(cluster: &Cluster, crd: &Value) -> Result<bool> {
    let options = WriteOptions { field_manager: "crdpack", dry_run: false };
    let Ok(applied) = answer(cluster.apply(&Resource::crds(), crd, options))? else { return Ok(false) };
    let Some(crd) = Crd::new(&applied) else { return Ok(false) };
    for version in crd.served_versions() {
        let api_version = format!("{}/{version}", crd.resource_group());
        wait_until(|| {
            let live = cluster.get(&Resource::crds(), None, crd.name())?;
            let is_refused = live.is_none_or(|live| matches!(standing(&live), CrdState::Refused(_)));
            Ok(is_refused || matches!(answer(cluster.discover(&api_version, crd.resource_kind()))?, Ok(Some(_))))
        })?;
    }
    Ok(true)
}

/// Where objects like this one go: under their real CRD if the server has it, and else under a stand-in.
pub fn home_of(cluster: &Cluster, object: &Object) -> Result<Option<Resource>> {
    if let Some(resource) = cluster.discover(object.api_version(), object.kind())? {
        return Ok(Some(resource));
    }
    let versions = BTreeSet::from([object.version().to_owned()]);
    serve(cluster, &accepting_anything(object.group(), object.kind(), &plural_of(object.kind()), true, &versions))?;
    cluster.discover(object.api_version(), object.kind())
}

/// The server takes up changes to CRDs a moment later, and in order: once it serves a new one, it has seen the rest.
pub fn wait_for_schemas(cluster: &Cluster) -> Result<()> {
    static MARKERS: AtomicUsize = AtomicUsize::new(0);
    let group = format!("marker-{}.crdpack.dev", MARKERS.fetch_add(1, Ordering::Relaxed));
    let versions = BTreeSet::from(["v1".to_owned()]);
    serve(cluster, &accepting_anything(&group, "Marker", "markers", false, &versions)).map(drop)
}

/// Creates the release's namespace, and each other that is needed before anything makes it. Gives a line for those.
pub fn create_namespaces(cluster: &Cluster, scene: &Scene<'_>) -> Result<Vec<String>> {
    let (first, options) = (&scene.first().objects, &scene.new.options);
    let used_by = |objects: &[Object]| objects.iter().filter_map(|it| scene.id(it).namespace).collect::<Vec<_>>();
    let is_namespace = |object: &Object, name: &str| object.is("", "Namespace") && object.name() == name;
    let mut needed: BTreeSet<String> = used_by(first).into_iter().collect();
    needed.retain(|name| !first.iter().any(|it| is_namespace(it, name)));
    let later = [used_by(&scene.new.objects), used_by(scene.existing)].concat();
    needed.extend(later.into_iter().filter(|name| !scene.objects().any(|it| is_namespace(it, name))));
    needed.retain(|name| *name != options.namespace && !SYSTEM_NAMESPACES.contains(&name.as_str()));

    let mut own = json!({"name": options.namespace});
    // Helm needs it for its own records before it creates anything, and takes over only what is marked as its own.
    if first.iter().any(|it| is_namespace(it, &options.namespace)) {
        own["labels"] = json!({crd::MANAGED_BY: "Helm"});
        own["annotations"] = json!({crd::RELEASE_NAME: options.name, crd::RELEASE_NAMESPACE: options.namespace});
    }
    create_namespace(cluster, own)?;
    let mut created = Vec::new();
    for name in needed {
        if create_namespace(cluster, json!({"name": name}))? {
            created.push(format!("Namespace {name}"));
        }
    }
    Ok(created)
}
