//! The objects that an upgrade adds, removes and changes, each with its diff. No secret is shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Rendering;
use super::noise::{remove_stamps, versions_of};
use crate::crd::Crd;
use crate::helm::render::Secrets;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::release::random::remove_random;
use crate::report::{Difference, MASK, Mask, ObjectChange};
use crate::util::value::remove_at;
use crate::yaml;

/// An object in the old release and in the new one, without noise. Null stands for a side that lacks it.
struct OldAndNew {
    id: ObjectRef,
    old: Value,
    new: Value,
}

/// `secrets` are the values that came out of Secrets, besides those of the two releases.
pub fn changes(old: &Rendering<'_>, new: &Rendering<'_>, secrets: Secrets) -> Vec<ObjectChange> {
    let mut scopes = old.release.scopes.clone();
    scopes.extend(&new.release.scopes);
    let [old_objects, old_again] = [&old.renders.upgraded, &old.renders.again]
        .map(|objects| by_id(objects, |it| scopes.place(it.id(), old.release.namespace)));
    let [new_objects, new_again] = [&new.renders.upgraded, &new.renders.again]
        .map(|objects| by_id(objects, |it| scopes.place(it.id(), new.release.namespace)));
    let renamed = randomly_named(&old_objects, &old_again, &new_objects, &new_again);
    let paired: BTreeSet<&ObjectRef> = renamed.values().copied().collect();
    let old_versions = versions_of(old.release.chart);
    let new_versions = versions_of(new.release.chart);

    let mut changed = Vec::new();
    for id in old_objects.keys().chain(new_objects.keys()).collect::<BTreeSet<_>>() {
        let new_id = renamed.get(id).copied().unwrap_or(id);
        if !old_objects.contains_key(id) && paired.contains(id) {
            continue;
        }
        let was = old_objects.get(id);
        let is = new_objects.get(new_id);
        if was.zip(is).is_some_and(|(was, is)| was.value == is.value) {
            continue;
        }
        let value_of = |object: Option<&&Object>| object.map_or(Value::Null, |object| Value::clone(&object.value));
        let mut versions = OldAndNew { id: new_id.clone(), old: value_of(was), new: value_of(is) };
        for (first, again) in [(was, old_again.get(id)), (is, new_again.get(new_id))] {
            if let Some((first, again)) = first.zip(again) {
                remove_random(&first.value, &again.value, &mut [&mut versions.old, &mut versions.new]);
            }
        }
        if new_id != id {
            versions.old["metadata"]["name"] = new_id.name.as_str().into();
        }
        remove_stamps(&mut versions.old, &old_versions);
        remove_stamps(&mut versions.new, &new_versions);
        if versions.old != versions.new {
            changed.push(versions);
        }
    }
    let mask = hide_secrets(&mut changed, old, new, secrets);
    let mut changes: Vec<ObjectChange> = changed.into_iter().map(describe).collect();
    // A secret may also be a number, or a key.
    mask.hide_in_all(changes.iter_mut().map(|change| &mut change.diff).collect());
    changes
}

/// An object with only a `generateName` goes by that.
fn by_id(objects: &[Object], place: impl Fn(&Object) -> ObjectRef) -> BTreeMap<ObjectRef, &Object> {
    let mut found = BTreeMap::new();
    for object in objects {
        let mut id = place(object);
        if id.name.is_empty() {
            id.name = object.at(&["metadata", "generateName"]).text().to_owned();
        }
        found.insert(id, object);
    }
    found
}

type ById<'a> = BTreeMap<ObjectRef, &'a Object>;

/// Pairs the old and the new object of one kind and one template, where each render gives it another name.
fn randomly_named<'a>(
    old: &'a ById<'_>,
    old_again: &ById<'_>,
    new: &'a ById<'_>,
    new_again: &ById<'_>,
) -> BTreeMap<&'a ObjectRef, &'a ObjectRef> {
    let mut unpaired: Vec<_> = new.iter().filter(|(id, _)| !new_again.contains_key(id)).collect();
    let mut pairs = BTreeMap::new();
    for (id, was) in old.iter().filter(|(id, _)| !old_again.contains_key(id)) {
        let is_twin = |(_, is): &(_, &&Object)| is.kind() == was.kind() && is.origin.file == was.origin.file;
        if let Some(place) = unpaired.iter().position(is_twin) {
            pairs.insert(id, unpaired.remove(place).0);
        }
    }
    pairs
}

fn hide_secrets(changed: &mut [OldAndNew], old: &Rendering<'_>, new: &Rendering<'_>, secrets: Secrets) -> Mask {
    for versions in changed.iter_mut() {
        if versions.id.group.is_empty() && versions.id.kind == "Secret" {
            keep_only_keys(versions);
        }
    }
    let values: Vec<&mut Value> = changed.iter_mut().flat_map(|it| [&mut it.old, &mut it.new]).collect();
    let rendered = old.renders.upgraded.iter().chain(&new.renders.upgraded);
    let charts: Vec<_> = old.release.chart.into_iter().chain(new.release.chart).collect();
    let others = values.iter().map(|value| &**value).filter(|value| value["kind"] != "Secret");
    let mask = if values.is_empty() { Mask::default() } else { secrets.for_diffs(rendered, others, &charts) };
    mask.hide_in_values(values);
    mask
}

fn keep_only_keys(OldAndNew { old, new, .. }: &mut OldAndNew) {
    for map in ["data", "stringData"] {
        let before = old[map].clone();
        if !before.is_null() {
            old[map] = before.entries().map(|(key, _)| (key, MASK)).collect();
        }
        let shown = |(key, value): (&str, &Value)| match before.get(key) {
            Some(was) if was != value => (key.to_owned(), format!("{MASK} changed")),
            _ => (key.to_owned(), MASK.to_owned()),
        };
        if !new[map].is_null() {
            new[map] = new[map].entries().map(shown).collect();
        }
    }
    for value in [old, new] {
        remove_at(value, &["sops"]);
        remove_at(value, &["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"]);
    }
}

fn describe(OldAndNew { id, mut old, mut new }: OldAndNew) -> ObjectChange {
    let change = match (&old, &new) {
        (Value::Null, _) => Difference::Added,
        (_, Value::Null) => Difference::Removed,
        _ => Difference::Changed,
    };
    let mut diff = String::new();
    if id.kind == crate::crd::KIND {
        diff += &schema_summary(&old, &new);
        for value in [&mut old, &mut new] {
            remove_at(value, &["spec", "versions"]);
        }
    }
    if change != Difference::Removed {
        diff += &unified(old, new);
    }
    if diff.is_empty() && change == Difference::Changed {
        diff = "# Only secret values change.\n".to_owned();
    }
    ObjectChange { package: None, object: id, change, diff }
}

/// A schema is thousands of lines, and the findings have each change to it.
fn schema_summary(old: &Value, new: &Value) -> String {
    if old.is_null() || new.is_null() || old["spec"]["versions"] == new["spec"]["versions"] {
        return String::new();
    }
    let origin = crate::k8s::Origin { file: String::new(), line: None, place: crate::k8s::Place::Plain };
    let [old, new] = [old, new].map(|value| Object::new(value.clone(), origin.clone()));
    let summary = Crd::new(&old).zip(Crd::new(&new)).and_then(|(old, new)| crate::crd::diff::summarise(old, new));
    match summary {
        Some(summary) if !summary.only_prose => "# The schema changes: the findings say how.\n".to_owned(),
        _ => "# Only the schema's descriptions or order change.\n".to_owned(),
    }
}

fn unified(old: Value, new: Value) -> String {
    let [old, new] = [old, new].map(|mut value| {
        value.sort_all_objects();
        if value.is_null() { String::new() } else { yaml::to_string(&value) }
    });
    // The first two lines name the files.
    diffy::create_patch(&old, &new).to_string().split_inclusive('\n').skip(2).collect()
}
