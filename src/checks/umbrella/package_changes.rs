//! `package-added`, `package-removed` and `package-renamed`: what a controller does when a package comes, goes or moves.

use super::UmbrellaPackage;
use crate::checks::{Installer, Release};
use crate::crd::Crd;
use crate::gitops::declared::{Controller, DeclaredRelease};
use crate::k8s::{Object, ObjectRef};
use crate::release::model::{Before, Fate, Pruning, plan};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

/// A release as it is deployed before the change.
pub struct Installed<'a> {
    pub deployment: &'a DeclaredRelease<'a>,
    pub chart_name: Option<&'a str>,
    pub objects: &'a [Object],
}

impl Installed<'_> {
    /// What removes the release once its HelmRelease or Application is deleted.
    pub fn uninstaller(&self) -> Installer<'static> {
        Installer::of_package(self.deployment).removed_with(self.deployment.object)
    }

    /// The CRDs, volumes and namespaces that go with the release.
    fn losses(&self, remover: Installer<'_>) -> Vec<ObjectRef> {
        let DeclaredRelease { release_name, namespace, .. } = self.deployment;
        let old = Release::new(release_name, namespace, self.objects, &[]);
        let nothing = Release::new(release_name, namespace, &[], &[]);
        let steps = plan(&nothing, Before::Release(&old), remover);
        let deleted =
            steps.iter().filter(|step| matches!(step.fate, Fate::Delete)).filter_map(|step| step.old_object());
        let is_store =
            |it: &Object| ["PersistentVolumeClaim", "PersistentVolume", "Namespace"].iter().any(|kind| it.is("", kind));
        let holds_data = |it: &&Object| Crd::new(it).is_some() || is_store(it);
        deleted.filter(holds_data).map(Object::id).collect()
    }
}

pub fn added(package: &UmbrellaPackage<'_>) -> Finding {
    let DeclaredRelease { object, release_name, namespace, .. } = package.deployment;
    let message = format!("this package is new, and becomes the release {release_name} in {namespace}");
    package.owns(
        Finding::note(CheckId::PackageAdded, object.id(), message).help("check it with `crdpack verify --umbrella`"),
    )
}

/// `remover` is what acts on the release's objects now that the package is gone.
pub fn removed(name: &str, before: &Installed<'_>, remover: Installer<'_>) -> Finding {
    const ID: CheckId = CheckId::PackageRemoved;
    let DeclaredRelease { object, controller, release_name, namespace, .. } = before.deployment;
    let finding = if let Pruning::Never(why) = remover.pruning {
        Finding::note(ID, object.id(), "this package is gone, and what it installed stays in the cluster")
            .detail("because", why)
            .help("remove it by hand once nothing needs it")
    } else {
        let losses = before.losses(remover);
        let is_certain = !losses.is_empty() && remover.pruning == Pruning::Always;
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        let message =
            format!("this package is gone, so {controller} uninstalls the release {release_name} in {namespace}");
        let help = "if that is meant, back its data up first; otherwise enable the package again";
        with_losses(Finding::new(severity, ID, object.id(), message), &losses).help(help)
    };
    Finding { package: Some(name.to_owned()), ..finding }
}

/// None if it stays the same release.
pub fn renamed(package: &UmbrellaPackage<'_>, before: &Installed<'_>, chart_name: Option<&str>) -> Option<Finding> {
    let (old, new) = (before.deployment, package.deployment);
    let is_flux = old.controller == Controller::Flux;
    let cluster =
        |it: &DeclaredRelease<'_>| it.remote_cluster.map_or("the controller's own", |key| key.name).to_owned();
    let in_place = new.object.spec()["upgrade"]["chartNameChangeStrategy"] == "InPlaceUpdate";
    let mut changes = vec![
        ("object", old.object.id().in_full(), new.object.id().in_full()),
        ("release name", old.release_name.clone(), new.release_name.clone()),
        ("namespace", old.namespace.into(), new.namespace.into()),
        ("cluster", cluster(old), cluster(new)),
    ];
    if is_flux && new.controller == Controller::Flux {
        changes.push(("storage namespace", old.storage_namespace.into(), new.storage_namespace.into()));
        if let (Some(was), Some(is), false) = (before.chart_name, chart_name, in_place) {
            changes.push(("chart name", was.into(), is.into()));
        }
    }
    changes.retain(|(_, was, is)| was != is);
    let what = some_of(changes.iter().map(|(label, ..)| label), usize::MAX);
    let (id, check) = (new.object.id(), CheckId::PackageRenamed);
    let finding = if is_flux {
        with_losses(
            Finding::error(check, id, format!("Flux uninstalls the release, since this changes: {what}")),
            &before.losses(before.uninstaller()),
        )
        .help("keep the old names and namespaces; or back the release's data up, and plan for it to be down")
    } else {
        Finding::warning(
            check,
            id,
            format!("{} may create this package's objects anew, since this changes: {what}", new.controller),
        )
        .help("keep the old names and namespace, or move the data of the old objects before they are pruned")
    };
    let finding =
        changes.iter().fold(finding, |finding, (label, was, is)| finding.detail(label, format!("{was} -> {is}")));
    (!changes.is_empty()).then(|| package.owns(finding))
}

fn with_losses(finding: Finding, losses: &[ObjectRef]) -> Finding {
    if losses.is_empty() {
        return finding;
    }
    finding.detail("deletes", format!("{}, with all that they hold", some_of(losses, 6)))
}
