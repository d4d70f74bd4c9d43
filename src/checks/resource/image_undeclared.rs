//! `image-undeclared`: an image that the release runs and `helm.sh/images` does not list.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::checks::Release;
use crate::helm::chart::{FamilyMember, IMAGES_ANNOTATION as ANNOTATION};
use crate::k8s::images::{self, Image, Name};
use crate::k8s::trail::steps;
use crate::k8s::{Object, ObjectRef};
use crate::report::{CheckId, Finding, Location};
use crate::yaml;

const ID: CheckId = CheckId::ImageUndeclared;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Helm has rendered the chart, so its subcharts load.
    let family = release.chart.and_then(|chart| chart.family().ok()).unwrap_or_default();
    let mut findings = Vec::new();
    let declared = Vec::from_iter(release.chart.and_then(|chart| chart.declared_images().ok()).unwrap_or_default());
    let mut listers = Vec::new();
    for member in &family {
        match member.chart.metadata.annotation(ANNOTATION).map(yaml::parse) {
            None => {}
            Some(Ok(Value::Array(_) | Value::Null)) => listers.push(member),
            Some(_) => findings.push(unreadable(member)),
        }
    }
    let mut users: BTreeMap<(String, String), Vec<(&Object, Image)>> = BTreeMap::new();
    for object in release.objects {
        // Parents come first, so this is the outermost chart that answers for the object.
        let Some(lister) = listers.iter().find(|lister| object.origin.file.starts_with(&lister.rendered_path("")))
        else {
            continue;
        };
        for image in images::of(object) {
            if !declared.iter().any(|listed| Name::parse(listed).is_same_image(&Name::parse(&image.reference))) {
                let key = (image.reference.clone(), lister.rendered_path("Chart.yaml"));
                users.entry(key).or_default().push((object, image));
            }
        }
    }
    findings.extend(users.iter().filter_map(|((_, list), users)| undeclared(release, list, users, &declared)));
    findings
}

fn unreadable(member: &FamilyMember<'_>) -> Finding {
    Finding::warning(ID, ObjectRef::other("Chart", member.chart.name()), format!("{ANNOTATION} is not a YAML list"))
        .edit("write it as a list of entries with `name` and `image`")
        .at(Location::file(member.rendered_path("Chart.yaml")))
}

fn undeclared(release: &Release<'_>, list: &str, users: &[(&Object, Image)], declared: &[String]) -> Option<Finding> {
    let (object, image) = users.first()?;
    let mut finding = Finding::warning(ID, object.id(), format!("{ANNOTATION} does not list {}", image.reference))
        .at(release.site(object, &steps(&image.path)))
        .at(Location::file(list))
        .edit_or(
            format!("list the image in {list}, so that it is mirrored and scanned"),
            "mirror and scan it too, and list it in the annotation of a chart that wraps this one",
        );
    let repository = Name::parse(&image.reference).full_repository();
    if let Some(other) = declared.iter().find(|listed| Name::parse(listed).full_repository() == repository) {
        finding = finding.detail("lists", other);
    }
    let mut others: Vec<_> = users.iter().map(|(user, _)| user.id()).filter(|id| *id != object.id()).collect();
    others.dedup();
    Some(finding.also(others, 3))
}
