//! A repository's custom resources, against which a change to a CRD is tried.

use std::collections::BTreeSet;

use super::pairs::UmbrellaSide;
use crate::checks::umbrella::InstalledCrd;
use crate::gitops::declared::Obstacle;
use crate::gitops::umbrella::plan::Entry;
use crate::gitops::umbrella::render::{Deployed, Renderer};
use crate::gitops::umbrella::surroundings;
use crate::k8s::{Object, ObjectRef};
use crate::report::{Area, CheckId, Finding, Severity};
use crate::util::text::{count, some_of};
use crate::util::threads::on_each_core;

/// The API group of the CRD, if real objects could change the finding's verdict.
pub fn group_in_question(finding: &Finding) -> Option<&str> {
    let name = finding.check.name();
    let is_about_schema = name.starts_with("field-") || name.starts_with("version-");
    let is_open = match finding.severity {
        Severity::Error => !name.starts_with("upgrade-"),
        Severity::Warning => is_about_schema,
        Severity::Note => false,
    };
    let (_, group) = finding.object.name.split_once('.')?;
    (finding.object.kind == crate::crd::KIND && finding.check.area() == Area::Changes && is_open).then_some(group)
}

/// The objects of those groups that the repository holds or renders, and a warning if some package was not searched.
/// `crds` are those that a template may ask for before it renders one.
pub fn gather(
    renderer: &Renderer<'_>,
    side: &UmbrellaSide<'_>,
    groups: &BTreeSet<&str>,
    crds: &[InstalledCrd],
) -> (Vec<Object>, Option<Finding>) {
    let search = |entry: &Entry<'_>| -> Result<Vec<Object>, Obstacle> {
        let deployed = renderer.prepare(entry, || crds.to_vec())?;
        if !groups.iter().any(|group| may_render(entry, &deployed, group)) {
            return Ok(Vec::new());
        }
        let mut objects = renderer.objects(entry, &deployed)?;
        objects.retain(|object| groups.contains(object.group()));
        Ok(surroundings::as_installed(&objects, &deployed.target))
    };
    let own = side.contents.cluster().iter().filter(|object| groups.contains(object.group()));
    let mut resources: Vec<Object> = own.cloned().collect();
    let mut unsearched = Vec::new();
    for (entry, found) in side.entries.iter().zip(on_each_core(&side.entries, search)) {
        match found {
            Ok(objects) => resources.extend(objects),
            Err(_) => unsearched.push(&entry.name),
        }
    }
    let warning = (!unsearched.is_empty()).then(|| {
        let packages = count(unsearched.len(), "package");
        let message =
            format!("the changes to CRDs were not tried on the objects of {packages} that could not be rendered");
        Finding::warning(CheckId::PackageUnverified, ObjectRef::other("Umbrella", &side.contents.name), message)
            .detail("packages", some_of(unsearched, 12))
            .help("`crdpack verify --umbrella` says why")
    });
    (resources, warning)
}

/// An object's group has to be written somewhere: in the chart, in its values, or in a patch.
fn may_render(entry: &Entry<'_>, deployed: &Deployed, group: &str) -> bool {
    let finder = memchr::memmem::Finder::new(group);
    let family = deployed.target.chart.family().unwrap_or_default();
    let mut files = family.iter().flat_map(|member| member.chart.files().values());
    entry.declaration.listed().is_some()
        || files.any(|bytes| finder.find(bytes).is_some())
        || deployed.values.merged.to_string().contains(group)
        || entry.deployment.object.value.to_string().contains(group)
}
