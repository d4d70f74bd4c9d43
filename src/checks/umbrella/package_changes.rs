//! `package-added`, `package-removed` and `package-renamed`: what a controller does when a package comes, goes or moves.

use super::Package;
use crate::crd::{self, Crd};
use crate::deployment::{Controller, Deployment};
use crate::kube::{Lookup, Object, ObjectRef, Place};
use crate::report::{CheckId, Finding, Severity};
use crate::text::some_of;

/// A release as it is deployed before the change.
pub struct Before<'a> {
    pub deployment: &'a Deployment<'a>,
    pub chart_name: Option<&'a str>,
    /// What holds data, and goes with an uninstall.
    pub at_stake: Vec<ObjectRef>,
}

/// The CRDs, claims and namespaces among a release's objects that an uninstall deletes.
pub fn at_stake<'a>(controller: Controller, objects: impl IntoIterator<Item = &'a Object>) -> Vec<ObjectRef> {
    let is_deleted = |object: &&Object| {
        let holds_data = match Crd::new(object) {
            Some(_) => controller.makes_a_release(),
            None => object.is("", "PersistentVolumeClaim") || object.is("", "Namespace"),
        };
        holds_data
            && object.origin.place != Place::CrdsFolder
            && !object.is_hook()
            && object.annotation(crd::RESOURCE_POLICY) != Some("keep")
    };
    objects.into_iter().filter(is_deleted).map(Object::id).collect()
}

pub fn added(package: &Package<'_>) -> Finding {
    let Deployment { object, release_name, namespace, .. } = package.deployment;
    let message = format!("this package is new, and becomes the release {release_name} in {namespace}");
    package.owns(
        Finding::note(CheckId::PackageAdded, object.id(), message).help("check it with `crdpack verify --umbrella`"),
    )
}

/// `applier` is the Kustomization or the Application that applied its object, if one did.
pub fn removed(name: &str, before: &Before<'_>, applier: Option<&Object>) -> Finding {
    const ID: CheckId = CheckId::PackageRemoved;
    let Deployment { object, controller, release_name, namespace, .. } = before.deployment;
    let finding = match why_it_stays(before.deployment, applier) {
        Some(why) => Finding::note(ID, object.id(), "this package is gone, and what it installed stays in the cluster")
            .detail("because", why)
            .help("remove it by hand once nothing needs it"),
        None => {
            let severity = if before.at_stake.is_empty() { Severity::Warning } else { Severity::Error };
            let message =
                format!("this package is gone, so {controller} uninstalls the release {release_name} in {namespace}");
            let help = "if that is meant, back its data up first; otherwise enable the package again";
            with_losses(Finding::new(severity, ID, object.id(), message), before).help(help)
        }
    };
    Finding { package: Some(name.to_owned()), ..finding }
}

fn why_it_stays(
    Deployment { object, controller, .. }: &Deployment<'_>,
    applier: Option<&Object>,
) -> Option<&'static str> {
    let finalizers = object.at(&["metadata", "finalizers"]);
    if *controller == Controller::Helm {
        applier.is_none().then_some("nothing uninstalls a release that is no longer listed")
    } else if *controller == Controller::Kustomize {
        Some("kustomize deletes nothing, unless what applies its output prunes")
    } else if *controller != Controller::Flux
        && !finalizers.texts().any(|it| it.starts_with("resources-finalizer.argocd.argoproj.io"))
    {
        Some("the Application has no `resources-finalizer.argocd.argoproj.io`")
    } else if applier.is_some_and(|it| it.kind() == "Kustomization" && it.spec()["prune"] != true) {
        Some("its Kustomization does not prune")
    } else if object.annotation("kustomize.toolkit.fluxcd.io/prune") == Some("disabled") {
        Some("it is annotated not to be pruned")
    } else {
        None
    }
}

/// None if it stays the same release.
pub fn renamed(package: &Package<'_>, before: &Before<'_>, chart_name: Option<&str>) -> Option<Finding> {
    let (old, new) = (before.deployment, package.deployment);
    let is_flux = old.controller == Controller::Flux;
    let cluster = |it: &Deployment<'_>| it.remote_cluster.map_or("the controller's own", |key| key.name).to_owned();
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
            before,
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

fn with_losses(finding: Finding, before: &Before<'_>) -> Finding {
    match before.at_stake.is_empty() {
        true => finding,
        false => finding.detail("deletes", format!("{}, with all that they hold", some_of(&before.at_stake, 6))),
    }
}
