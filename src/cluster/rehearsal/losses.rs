//! Reads objects back after a step, and reports what was lost.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::existing::{REQUESTS_AT_ONCE, portable};
use super::record::Record;
use super::server::{Served, answer, is_being_deleted, namespaces};
use super::{Scene, fields, refusals};
use crate::cluster::{Query, Resource, Write};
use crate::crd::{self, Crd};
use crate::k8s::{Lookup, Object, ObjectRef, is_builtin};
use crate::release::compare::holds_data;
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;
use crate::util::threads::on_threads;

const SHOWN: usize = 10;

/// What the server holds of some objects. Of a built-in kind other than Secret, only the metadata is read.
#[derive(Default)]
pub struct Stored {
    objects: BTreeMap<ObjectRef, (Resource, Object)>,
    /// Why a kind could not be listed, by group and kind.
    unreadable: BTreeMap<(String, String), String>,
}

impl Stored {
    pub fn read<'a>(served: &Served<'_>, scene: &Scene<'_>, objects: impl Iterator<Item = &'a Object>) -> Result<Self> {
        let (mut stored, mut lists) = (Self::default(), BTreeMap::new());
        for object in objects {
            let list = match lists.entry((object.api_version(), object.kind())) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(stored.list(served, object)?),
            };
            let id = scene.id(object);
            stored.objects.extend(list.remove(&id).map(|found| (id, found)));
        }
        Ok(stored)
    }

    fn list(&mut self, served: &Served<'_>, like: &Object) -> Result<BTreeMap<ObjectRef, (Resource, Object)>> {
        let Some(resource) = served.any_resource_of(like)? else { return Ok(BTreeMap::new()) };
        let listed = match is_builtin(like.group()) {
            true if like.kind() == "Secret" => {
                served.cluster.list(&resource, Query { labels: Some("owner!=helm"), ..Query::default() })
            }
            true => served.cluster.list_metadata(&resource, Query::default()),
            false => served.cluster.list(&resource, Query::default()),
        };
        let listed = answer(listed)?.unwrap_or_else(|said| {
            self.unreadable.insert((like.group().to_owned(), like.kind().to_owned()), said);
            Vec::new()
        });
        let alive = listed.into_iter().filter(|object| !is_being_deleted(object));
        Ok(alive.map(|object| (object.id(), (resource.clone(), object))).collect())
    }

    pub fn get(&self, id: &ObjectRef) -> Option<&Object> {
        self.objects.get(id).map(|(_, object)| object)
    }

    pub fn why_unreadable(&self, id: &ObjectRef) -> Option<&str> {
        self.unreadable.get(&(id.group.clone(), id.kind.clone())).map(String::as_str)
    }
}

/// The objects that were there before an upgrade, and are gone or have been made anew.
pub fn deletions(
    served: &Served<'_>,
    scene: &Scene<'_>,
    watched: &[&Object],
    before: &Stored,
    after: &Stored,
) -> Result<Record> {
    let uid = |stored: &Stored, id: &ObjectRef| stored.get(id).map(|it| it.at(&["metadata", "uid"]).clone());
    let ending = served.cluster.list_metadata(&namespaces(), Query::default())?;
    let is_ending = |name: &str| ending.iter().any(|it| it.name() == name && is_being_deleted(it));
    let mut gone: BTreeMap<ObjectRef, &Object> = BTreeMap::new();
    for object in watched {
        let id = scene.id(object);
        let is_gone = uid(after, &id) != uid(before, &id) && after.why_unreadable(&id).is_none();
        if before.get(&id).is_some() && (is_gone || id.namespace.as_deref().is_some_and(is_ending)) {
            gone.entry(id).or_insert(object);
        }
    }

    // What went with its CRD or its namespace is part of that finding.
    let container_of = |object: &Object| {
        let holds = |it: &Object| match Crd::new(it) {
            Some(crd) => crd.defines(object),
            None => it.is("", "Namespace") && scene.id(object).namespace.as_deref() == Some(it.name()),
        };
        gone.iter().find(|(_, it)| holds(it)).map(|(id, _)| id)
    };
    let mut deletions = Record::default();
    for (id, object) in gone.iter().filter(|(_, object)| container_of(object).is_none()) {
        if !holds_data(object) {
            deletions.deleted.extend(after.get(id).is_none().then(|| id.in_full()));
            continue;
        }
        let contents = gone.iter().filter(|(_, it)| container_of(it) == Some(id)).map(|(id, _)| id.in_full());
        let contents = some_of(contents, SHOWN);
        let finding = deletion(served, id, after.get(id).is_some()).at(scene.location(object, &[]));
        deletions.findings.push(if contents.is_empty() { finding } else { finding.detail("with it", contents) });
    }
    Ok(deletions)
}

fn deletion(served: &Served<'_>, id: &ObjectRef, is_back: bool) -> Finding {
    let loss = |message: &str| Finding::error(CheckId::RehearsalDataLoss, id.clone(), message);
    if is_back {
        return loss("the upgrade deleted this object, and made a new one in its place")
            .help("keep it out of the upgrade's hooks: Helm deletes a hook's object before it creates it");
    }
    if served.crd_of(id).is_some_and(|crd| crd.served_versions().next().is_none()) {
        return loss("after the upgrade, its CRD serves no version in which to read this object")
            .help("keep one version served until no such object is left");
    }
    let what = match id.kind.as_str() {
        crd::KIND => "this CRD, and so every object of its kind",
        "Namespace" => "this namespace, and so everything in it",
        _ => "this object",
    };
    loss(&format!("the upgrade deleted {what}")).help(format!(
        "keep it in the chart under its old name, or annotate the live object with {}=keep before the upgrade",
        crd::RESOURCE_POLICY
    ))
}

/// The keys of the old manifest's Secrets that had a value, and have none now.
pub fn emptied_secrets(scene: &Scene<'_>, manifest: &[Object], before: &Stored, after: &Stored) -> Vec<Finding> {
    let judge = |secret: &Object| {
        let id = scene.id(secret);
        let now = &after.get(&id)?.value["data"];
        // A chart may remove what it wrote itself.
        let is_charts = |key: &str| ["data", "stringData"].iter().any(|map| !secret.value[map][key].text().is_empty());
        let is_emptied = |key: &&str| now.get(key).map_or(!is_charts(key), |value| value.text().is_empty());
        let filled = before.get(&id)?.value["data"].entries().filter(|(_, value)| !value.text().is_empty());
        let keys: Vec<&str> = filled.map(|(key, _)| key).filter(is_emptied).collect();
        let message = format!("the upgrade emptied {} of this Secret", some_of(&keys, SHOWN));
        let finding = Finding::error(CheckId::RehearsalDataLoss, id, message)
            .help("give the chart those values, or have it leave the keys out from the first install on")
            .at(scene.location(secret, &[]));
        (!keys.is_empty()).then_some(finding)
    };
    manifest.iter().filter(|object| object.is("", "Secret")).filter_map(judge).collect()
}

/// Writes each stored custom resource once more, as its controller will, and then tries it as a new object.
pub fn harm_to_stored(
    served: &Served<'_>,
    scene: &Scene<'_>,
    objects: &[&Object],
    before: &Stored,
    after: &Stored,
) -> Result<Vec<Finding>> {
    let examine = |given: &&Object| -> Result<(Option<Finding>, BTreeSet<Vec<String>>)> {
        let id = scene.id(given);
        let refused =
            |failed, said: &str| refusals::of_server(scene, given, failed, said).at(scene.location(given, &[]));
        let Some(was) = before.get(&id) else { return Ok(Default::default()) };
        let Some((resource, is)) = after.objects.get(&id) else {
            let unreadable = after.why_unreadable(&id);
            return Ok((unreadable.map(|said| refused("reading this object back fails", said)), BTreeSet::new()));
        };
        let rewritten = answer(served.cluster.replace(resource, &is.value))?;
        let lost = fields::lost(&fields::also_in(&given.value, &was.value), &rewritten.as_ref().unwrap_or(is).value);
        if let Err(said) = rewritten {
            return Ok((Some(refused("after the upgrade, writing this stored object fails", &said)), lost));
        }
        // An update may keep an invalid value that it does not change, so only a create shows one.
        let created = served.cluster.dry_run(resource, &portable(scene, is), Write::Create, "crdpack")?;
        // The server validates an object before it finds that the name is taken.
        let finding = created.result.err().filter(|refusal| !refusal.is_conflict()).map(|refusal| {
            refused("after the upgrade, this stored object is no longer valid", &refusal.message)
                .help("change the object before the upgrade, or take a release whose CRD accepts it")
        });
        Ok((finding.or_else(|| (is.version() != given.version()).then(|| unserved(scene, given, is))), lost))
    };
    let (mut findings, mut losses) = (Vec::new(), Vec::new());
    for (given, examined) in objects.iter().zip(on_threads(REQUESTS_AT_ONCE, objects, examine)) {
        let (finding, lost) = examined?;
        findings.extend(finding);
        losses.push((*given, lost));
    }
    findings.extend(fields::findings(scene, fields::Loser::Stored, losses));
    Ok(findings)
}

fn unserved(scene: &Scene<'_>, given: &Object, stored: &Object) -> Finding {
    let message =
        format!("after the upgrade, the server no longer serves {}, in which this object is written", given.version());
    Finding::error(CheckId::RehearsalFailed, scene.id(given), message)
        .help(format!("the object is still stored; write its manifest as {} before the upgrade", stored.api_version()))
        .at(scene.location(given, &["apiVersion"]))
}
