//! Rehearses many releases on one control plane: installs them all in their order, and then upgrades them.

use std::collections::{BTreeSet, VecDeque};

use anyhow::{Context as _, Result};
use serde_json::json;

use super::control_plane::ControlPlane;
use super::programs::Programs;
use super::record::Record;
use super::scene::Kinds;
use super::server::{self, Served, answer, create_namespace};
use super::steps::Steps;
use super::{RehearsedSide, Scene, existing, post_renderer, refusals, stand_ins};
use crate::cluster::WriteOptions;
use crate::cluster::admission;
use crate::crd::Crd;
use crate::gitops::declared::{Controller, CrdUpgrade, DeclaredRelease, is_encrypted};
use crate::gitops::flux::{HelmRelease, PostRenderer};
use crate::helm::render::{RenderOptions, Secrets};
use crate::k8s::{Lookup, Object, Place, is_builtin};
use crate::package::target::Target;
use crate::report::{CheckId, Finding, Location};
use crate::util::context::Context;
use crate::util::text::some_of;

/// One package of one umbrella, as its controller deploys it.
pub struct PackageRelease<'a> {
    pub deployment: &'a DeclaredRelease<'a>,
    pub target: &'a Target,
    pub options: RenderOptions,
    /// Its render without a cluster.
    pub objects: &'a [Object],
}

pub struct PlatformPackage<'a> {
    pub name: &'a str,
    /// None if there is nothing to upgrade from.
    pub old: Option<PackageRelease<'a>>,
    pub new: PackageRelease<'a>,
    /// Its place in the old umbrella's order of installs, if it is there, changed or not.
    pub old_place: Option<usize>,
}

pub struct Platform<'a> {
    /// In the new umbrella's order of installs.
    pub packages: Vec<PlatformPackage<'a>>,
    /// What each umbrella applies itself, with what the cluster already has.
    pub old_objects: &'a [Object],
    pub new_objects: &'a [Object],
    /// What the cluster already has.
    pub existing: &'a [Object],
}

/// Each finding about a package names it.
pub fn rehearse_platform(context: &Context, programs: &Programs, platform: &Platform<'_>) -> Result<Record> {
    let versions = &programs.versions;
    context.status("Starting", versions.to_string());
    let plane = server::start(programs)?;

    let packages = &platform.packages;
    let stored: Vec<Vec<Object>> = packages.iter().map(|package| stored_under(package, platform.existing)).collect();
    let mut scenes = Vec::new();
    for (package, stored) in packages.iter().zip(&stored) {
        let old = package.old.as_ref().map(|old| side(programs, &plane, old, false)).transpose()?;
        let new = side(programs, &plane, &package.new, package.old.is_some())?;
        let mut scene = Scene::new(old, new, stored, versions);
        scene.defined_elsewhere = defined_elsewhere(platform, package);
        scenes.push(scene);
    }
    let mut steps: Vec<Steps<'_>> = scenes.iter().map(|scene| Steps::new(context, &plane, scene)).collect();

    let mut first_round: Vec<usize> = (0..packages.len()).filter(|at| packages[*at].old_place.is_some()).collect();
    first_round.sort_by_key(|at| packages[*at].old_place);
    let changes = |at: &usize| packages[*at].old.is_some() || packages[*at].old_place.is_none();
    let second_round: Vec<usize> = (0..packages.len()).filter(changes).collect();
    let blame = |at: usize| format!("cannot rehearse the package {}", packages[at].name);

    // What is wrong with the old umbrella's own objects shows in the packages that need them.
    apply_own_objects(&plane, platform.old_objects, &scenes)?;
    for at in &first_round {
        publish_helm_release(&plane, &scenes[*at], packages[*at].old.as_ref().unwrap_or(&packages[*at].new), None)?;
    }
    for (at, _) in in_working_order(first_round, |at| &scenes[at].first().objects, Kinds::new()) {
        steps[at].install().with_context(|| blame(at))?;
    }
    let mut findings = apply_own_objects(&plane, platform.new_objects, &scenes)?;
    for (package, scene) in packages.iter().zip(&scenes) {
        let installed = package.old_place.map(|_| package.old.as_ref().unwrap_or(&package.new));
        publish_helm_release(&plane, scene, &package.new, installed)?;
    }
    let served = kinds_defined_in(&Served::now(&plane.cluster)?.crds);
    for (at, awaited) in in_working_order(second_round, |at| &scenes[at].new.objects, served) {
        findings.extend(too_early(&packages[at], &awaited));
        let done = if packages[at].old.is_some() { steps[at].upgrade() } else { steps[at].install() };
        done.with_context(|| blame(at))?;
    }

    let mut all = Record { findings, ..Record::default() };
    for (package, steps) in packages.iter().zip(steps) {
        let mut record = steps.record;
        record.findings.iter_mut().for_each(|finding| finding.package = Some(package.name.to_owned()));
        all.append(record);
    }
    Ok(all)
}

/// The release, with the flags that make Helm do what the controller does.
fn side<'a>(
    programs: &'a Programs,
    plane: &ControlPlane,
    release: &PackageRelease<'a>,
    is_upgrade: bool,
) -> Result<RehearsedSide<'a>> {
    let PackageRelease { deployment, target, options, objects } = release;
    let mut side =
        RehearsedSide::rendered(&programs.helm, &target.chart, &target.path, options.clone(), objects.to_vec())?;
    let takes_ownership =
        if is_upgrade { deployment.takes_ownership_at_upgrade } else { deployment.takes_ownership_at_install };
    let action = if is_upgrade { "upgrade" } else { "install" };
    let flags = [
        ("--take-ownership", takes_ownership),
        ("--force-conflicts", !programs.is_helm_3() && deployment.controller != Controller::Helm),
        ("--skip-crds", !deployment.installs_crds),
        ("--no-hooks", deployment.object.spec()[action]["disableHooks"] == true),
    ];
    side.flags = flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()).collect();
    // Flux applies server-side since it has been built on Helm 4.
    side.crd_upgrade = match deployment.crd_upgrade {
        CrdUpgrade::AsInstalled if programs.is_helm_3() => CrdUpgrade::CreatesMissing,
        CrdUpgrade::AsInstalled => CrdUpgrade::Overwrites,
        stated => stated,
    };
    let renderers = HelmRelease::new(deployment.object).map(post_renderers).unwrap_or_default();
    // Helm refuses a post-renderer that prints nothing.
    if !renderers.is_empty() && objects.iter().any(|object| object.origin.place == Place::Template) {
        side.flags.push(post_renderer::install(&renderers, plane.folder(), programs.is_helm_3())?);
    }
    Ok(side)
}

/// A chart may `lookup` its own HelmRelease, to learn from its history which version it upgrades from.
fn publish_helm_release(
    plane: &ControlPlane,
    scene: &Scene<'_>,
    release: &PackageRelease<'_>,
    installed: Option<&PackageRelease<'_>>,
) -> Result<()> {
    let Some(object) = HelmRelease::new(release.deployment.object) else { return Ok(()) };
    let Some(resource) = stand_ins::home_of(&plane.cluster, &object)? else { return Ok(()) };
    let mut value = existing::portable(scene, &object);
    if let Some(PackageRelease { target, options, .. }) = installed {
        value["status"] = json!({"history": [{
            "name": options.name, "namespace": options.namespace, "version": 1, "status": "deployed",
            "chartName": target.chart.name(), "chartVersion": target.chart.version(),
        }]});
    }
    create_namespace(&plane.cluster, json!({"name": object.namespace().unwrap_or_default()}))?;
    // Without it, such a chart fails in a way that is reported as inconclusive.
    answer(existing::store(&plane.cluster, &resource, value)).map(drop)
}

/// `commonMetadata` is the last of them.
fn post_renderers(release: HelmRelease<'_>) -> Vec<PostRenderer> {
    let mut renderers = release.post_renderers();
    let mut metadata = release.spec()["commonMetadata"].clone();
    if metadata.entries().next().is_some() {
        metadata["name"] = "any".into();
        let patch = json!({"apiVersion": "v1", "kind": "Any", "metadata": metadata}).to_string();
        let patches = vec![json!({"patch": patch, "target": {"name": ".*"}})];
        renderers.push(PostRenderer { patches, images: Vec::new() });
    }
    renderers
}

fn kinds_defined_in(objects: &[Object]) -> Kinds {
    Crd::among(objects).map(|crd| (crd.resource_group().to_owned(), crd.resource_kind().to_owned())).collect()
}

fn kinds_used_in(objects: &[Object]) -> Kinds {
    objects.iter().map(|object| (object.group().to_owned(), object.kind().to_owned())).collect()
}

/// The cluster's custom resources of the kinds that this package defines.
fn stored_under(package: &PlatformPackage<'_>, existing: &[Object]) -> Vec<Object> {
    let defined = || Crd::among(package.old.iter().chain([&package.new]).flat_map(|release| release.objects));
    existing.iter().filter(|object| defined().any(|crd| crd.defines(object))).cloned().collect()
}

/// The kinds that need no stand-in, since an umbrella or another package brings the real CRD in time.
fn defined_elsewhere(platform: &Platform<'_>, package: &PlatformPackage<'_>) -> Kinds {
    let mut before = kinds_defined_in(platform.old_objects);
    let mut after = kinds_defined_in(platform.new_objects);
    for other in platform.packages.iter().filter(|other| other.name != package.name) {
        if other.old_place.is_some() {
            before.extend(kinds_defined_in(other.old.as_ref().unwrap_or(&other.new).objects));
        }
        after.extend(kinds_defined_in(other.new.objects));
    }
    if package.old_place.is_some() {
        after = &after - &kinds_used_in(package.old.as_ref().unwrap_or(&package.new).objects);
    }
    &before | &after
}

/// A controller tries again, so a package that needs a later one's CRD goes last. Each comes with those kinds.
fn in_working_order<'a>(
    order: Vec<usize>,
    objects_of: impl Fn(usize) -> &'a Vec<Object>,
    mut served: Kinds,
) -> Vec<(usize, Kinds)> {
    let mut waiting: VecDeque<(usize, Kinds)> = order.into_iter().map(|at| (at, Kinds::new())).collect();
    let mut done = Vec::new();
    while let Some((at, awaited)) = waiting.pop_front() {
        let own = kinds_defined_in(objects_of(at));
        let coming: Kinds = waiting.iter().flat_map(|(other, _)| kinds_defined_in(objects_of(*other))).collect();
        let lacking = &(&(&kinds_used_in(objects_of(at)) - &own) - &served) & &coming;
        if awaited.is_empty() && !lacking.is_empty() {
            waiting.push_back((at, lacking));
        } else {
            served.extend(own);
            done.push((at, awaited));
        }
    }
    done
}

fn too_early(package: &PlatformPackage<'_>, awaited: &Kinds) -> Option<Finding> {
    if awaited.is_empty() {
        return None;
    }
    let kinds = some_of(awaited.iter().map(|(_, kind)| kind), 4);
    let message = format!("this package needs {kinds} from one that it does not wait for, so it was rehearsed last");
    let finding = Finding::warning(CheckId::PackageOrder, package.new.deployment.object.id(), message)
        .help("make it depend on the package that has the CRD; `crdpack verify --umbrella` names it");
    Some(Finding { package: Some(package.name.to_owned()), ..finding })
}

/// Namespaces, Secrets, policies and the like. No controller is there to take its own kinds.
fn apply_own_objects(plane: &ControlPlane, objects: &[Object], scenes: &[Scene<'_>]) -> Result<Vec<Finding>> {
    let Some(scene) = scenes.first() else { return Ok(Vec::new()) };
    let cluster = &plane.cluster;
    let is_wanted = |it: &&Object| is_builtin(it.group()) && !it.is_hook() && !existing::is_helms_record(it);
    let mut wanted: Vec<&Object> = objects.iter().filter(is_wanted).filter(|it| !is_encrypted(it)).collect();
    wanted.sort_by_key(|object| object.kind() != "Namespace");
    let namespaces: BTreeSet<&str> = wanted.iter().filter_map(|object| object.namespace()).collect();
    for name in namespaces {
        create_namespace(cluster, json!({"name": name}))?;
    }
    let mut findings = Vec::new();
    let options = WriteOptions { field_manager: "umbrella", dry_run: false };
    for object in wanted {
        let refused = match cluster.discover(object.api_version(), object.kind())? {
            Some(resource) => answer(cluster.apply(&resource, &existing::portable(scene, object), options))?.err(),
            None => Some(format!("no matches for kind {} in {}", object.kind(), object.api_version())),
        };
        if let Some(said) = refused {
            let said = admission::shown(&said, &Secrets::default().and_those_in([object]), scene.new.chart);
            let finding = refusals::verdict(object.id(), "applying this object of the umbrella fails", None, &said);
            findings.push(finding.detail("server", said).at(Location::file(&object.origin.file)));
        }
    }
    Ok(findings)
}
