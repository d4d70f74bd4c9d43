//! `package-duplicate` and `package-order` for an umbrella whose packages are subcharts.

use std::collections::BTreeMap;

use super::inventory::is_owned;
use crate::checks::{Release, without_crd};
use crate::crd::kinds_written_in;
use crate::helm::chart::FamilyMember;
use crate::k8s::Object;
use crate::report::{CheckId, Finding};
use crate::util::text;

/// Two copies of one chart that render the same objects.
pub fn enabled_twice(release: &Release<'_>) -> Vec<Finding> {
    let members = subcharts_of(release);
    let compare = |one: &FamilyMember<'_>, other: &FamilyMember<'_>| {
        let owned = |member| rendered_by(release, member).filter(|it| is_owned(it)).map(|it| (release.id(it), it));
        let theirs: BTreeMap<_, _> = owned(one).collect();
        let shared: Vec<_> = owned(other).filter_map(|(id, ours)| Some((ours, *theirs.get(&id)?))).collect();
        let (first, twin) = *shared.first()?;
        let (name, keys) = (one.chart.name(), [one, other].map(|member| member.keys.join(".")));
        let message = format!("the subchart {name} is enabled twice, and both copies render this object");
        let finding = Finding::error(CheckId::PackageDuplicate, first.id(), message)
            .detail("as", keys.join(", and as "))
            .detail("shared", text::some_of(shared.iter().map(|(object, _)| object.id()), 4))
            .help("turn one copy off with its `condition`, or give the two different names");
        Some(finding.at(release.locate(first, &["metadata", "name"])).at(release.locate(twin, &["metadata", "name"])))
    };
    let repeats = |(index, later): (usize, &FamilyMember<'_>)| {
        // A chart that wraps one of its own name holds that one's objects, and does not repeat them.
        let is_copy =
            |it: &&FamilyMember<'_>| it.chart.name() == later.chart.name() && !later.keys.starts_with(&it.keys);
        let mut earlier = members[..index].iter().filter(is_copy);
        earlier.find_map(|earlier| compare(earlier, later))
    };
    members.iter().enumerate().filter_map(repeats).collect()
}

/// A custom resource whose CRD only a subchart has that is turned off.
pub fn crd_turned_off(release: &Release<'_>) -> Vec<Finding> {
    let mut undefined: BTreeMap<(&str, &str), &Object> = BTreeMap::new();
    for object in without_crd(release.objects, release.existing) {
        undefined.entry((object.group(), object.kind())).or_insert(object);
    }
    let mut off = subcharts_of(release);
    off.retain(|member| !undefined.is_empty() && rendered_by(release, member).next().is_none());
    let off: Vec<_> = off.iter().map(|member| (member, kinds_written_in(member.chart))).collect();
    let finding = |resource: &Object| {
        let provider =
            off.iter().find(|(_, kinds)| kinds.contains(&(resource.group(), resource.kind())))?.0.keys.join(".");
        let message = format!("the {} CRD comes from the subchart {provider}, which is turned off", resource.kind());
        let finding = Finding::warning(CheckId::PackageOrder, resource.id(), message)
            .help("turn that subchart on; if the cluster has the CRD, pass it with --existing");
        Some(finding.at(release.locate(resource, &["kind"])))
    };
    undefined.into_values().filter_map(finding).collect()
}

fn subcharts_of<'a>(release: &Release<'a>) -> Vec<FamilyMember<'a>> {
    release.chart.and_then(|chart| chart.family().ok()).into_iter().flatten().skip(1).collect()
}

fn rendered_by<'a>(release: &Release<'a>, member: &FamilyMember<'_>) -> impl Iterator<Item = &'a Object> + use<'a> {
    let folder = member.rendered_path("");
    release.objects.iter().filter(move |object| object.origin.file.starts_with(&folder))
}
