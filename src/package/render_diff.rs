//! Which objects two forms of one package render alike. It names fields and never their values, which may be secrets.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::crd::Crd;
use crate::helm::chart::Chart;
use crate::helm::render::{Helm, RenderOptions};
use crate::k8s::trail::{differences, steps, without_indexes};
use crate::k8s::{Object, ObjectRef};
use crate::release::random::remove_random;
use crate::report::{Format, Section};
use crate::util::context::Context;
use crate::util::text::some_of;
use crate::util::threads::both;

/// How many lines of a list a terminal gets without `-v`.
const SHOWN: usize = 6;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RenderDiff {
    pub profile: String,
    pub same: Vec<String>,
    /// The same but for the label that names the chart and its version, and for checksums.
    pub relabelled: Vec<String>,
    /// Each names the object, and says how it differs.
    pub different: Vec<String>,
    /// The workloads whose pod template changes at all, so that their pods restart.
    pub restarts: Vec<String>,
}

/// Gives the old objects and the new ones too.
pub fn compare(
    helm: &Helm,
    profile: &str,
    old: (&Chart, &RenderOptions),
    new: (&Chart, &RenderOptions),
) -> Result<(RenderDiff, [Vec<Object>; 2])> {
    let staged = helm.stage(old.0)?;
    let (before, after) = both(|| staged.render(old.1), || helm.render(new.0, new.1));
    let (before, after) = (before?, after?);
    let mut diff = RenderDiff::of(profile, &before, &after, &[]);
    if !diff.different.is_empty() {
        diff = RenderDiff::of(profile, &before, &after, &staged.render_templates(old.1)?);
    }
    Ok((diff, [before, after]))
}

fn by_id(objects: &[Object]) -> BTreeMap<ObjectRef, &Object> {
    objects.iter().map(|object| (object.id(), object)).collect()
}

impl RenderDiff {
    /// `again` is a second render of the old chart. What differs in it is random, and is not compared.
    fn of(profile: &str, before: &[Object], after: &[Object], again: &[Object]) -> Self {
        let (before, after, again) = (by_id(before), by_id(after), by_id(again));
        let mut diff = Self { profile: profile.to_owned(), ..Self::default() };
        for id in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            match (before.get(id), after.get(id)) {
                (Some(old), Some(new)) => diff.add(old, new, again.get(id).copied()),
                (Some(_), None) => diff.different.push(format!("{id} is no longer rendered")),
                (None, _) => diff.different.push(format!("{id} is new")),
            }
        }
        diff
    }

    fn add(&mut self, old: &Object, new: &Object, again: Option<&Object>) {
        let object = old.id().to_string();
        let mut was = Value::clone(&old.value);
        let mut is = Value::clone(&new.value);
        if let Some(again) = again {
            remove_random(&old.value, &again.value, &mut [&mut was, &mut is]);
        }
        let mut fields = differences(&was, &is);
        if Crd::new(old).is_some() {
            // A CRD's metadata is the keeper's.
            fields.retain(|field| steps(field).starts_with(&["spec"]));
        }
        // The API server drops a `false` there, and so do the copies.
        if [old, new].iter().all(|it| it.value["spec"]["preserveUnknownFields"] != true) {
            fields.retain(|field| *field != ["spec", "preserveUnknownFields"]);
        }
        let is_in_pod = |field: &Vec<String>| steps(field).starts_with(&["spec", "template"]);
        if old.pod_template().is_some() && !old.is_hook() && fields.iter().any(is_in_pod) {
            self.restarts.push(object.clone());
        }
        let others: BTreeSet<String> =
            fields.iter().filter(|it| !names_chart(it)).map(|it| without_indexes(it)).collect();
        if fields.is_empty() {
            self.same.push(object);
        } else if others.is_empty() {
            self.relabelled.push(object);
        } else {
            self.different.push(format!("{object} differs in {}", some_of(others, 3)));
        }
    }
}

/// Whether it is a label that names the chart on purpose, or a checksum that follows one.
pub fn names_chart(field: &[String]) -> bool {
    match steps(field).as_slice() {
        [.., "metadata", "labels", key] => matches!(*key, "chart" | "helm.sh/chart"),
        [.., "metadata", "annotations", key] => key.contains("checksum") || *key == "helm.sh/chart",
        _ => false,
    }
}

/// A table that counts the objects of each profile, and a list of those that differ.
pub fn sections(context: &Context, diffs: &[RenderDiff]) -> Vec<Section> {
    let row = |diff: &RenderDiff| {
        let counts = [diff.same.len(), diff.relabelled.len(), diff.different.len()];
        [diff.profile.clone()].into_iter().chain(counts.map(|count| count.to_string())).collect()
    };
    let header = ["Profile", "Same", "Same but for the chart label", "Different"];
    let table = Section::table("Rendered objects", &header, diffs.iter().map(row).collect());
    let mut profiles: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for diff in diffs {
        for line in &diff.different {
            profiles.entry(line.clone()).or_default().push(&diff.profile);
        }
    }
    let line = |(line, profiles): (String, Vec<&str>)| match profiles.len() == diffs.len() {
        true => line,
        false => format!("{line} ({})", profiles.join(", ")),
    };
    let table = (!diffs.is_empty()).then_some(table);
    table.into_iter().chain(list(context, "What differs", profiles.into_iter().map(line).collect())).collect()
}

/// None if it is empty. In a terminal, a long one is cut short.
pub fn list(context: &Context, title: &str, mut items: Vec<String>) -> Option<Section> {
    if context.format == Format::Text && !context.verbose() && items.len() > SHOWN {
        let rest = items.split_off(SHOWN - 1);
        items.push(format!("and {} more, which -v or --format markdown shows", rest.len()));
    }
    Section::list(title, items)
}
