//! Takes a package's render through its HelmRelease's post-renderers.

use std::collections::BTreeSet;

use crate::crd::Crd;
use crate::gitops::declared::Obstacle;
use crate::gitops::flux::{HelmRelease, HookStrategy, PostRenderer};
use crate::helm::render::Kustomize;
use crate::k8s::{Object, Place};
use crate::package::keeper::Keepers;
use crate::util::error::problem;

/// The objects that reach the cluster, with the keeper's CRDs as an upgrade leaves them.
pub fn as_flux_does(
    release: HelmRelease<'_>,
    keepers: &Keepers<'_>,
    mut objects: Vec<Object>,
) -> Result<Vec<Object>, Obstacle> {
    // On a cluster the keeper renders CRDs from a template, so post-renderers see them.
    let name = release.release_name();
    let is_owned = |crd: Crd<'_>| keepers.manage(crd) && crd.owner() == Some((&name, release.release_namespace()));
    let at_install = files_of(&objects, |crd| is_owned(crd) && release.installs_crds());
    let at_upgrade = files_of(&objects, |crd| keepers.manage(crd));

    if at_install != at_upgrade && release.post_renderers().iter().any(PostRenderer::needs_a_crd) {
        let mut installed = objects.clone();
        place(&mut installed, &at_install, Place::Template);
        if let Err(obstacle) = run_post_renderers(release, installed) {
            // A patch that misses on an upgrade too has another cause.
            place(&mut objects, &at_upgrade, Place::Template);
            run_post_renderers(release, objects)?;
            return Err(obstacle.map(|error| {
                problem(
                    format!("on a first install, where the keeper does not render this release's CRDs, {error:#}"),
                    "give the patch a `target`, which may match nothing",
                )
            }));
        }
    }
    place(&mut objects, &at_upgrade, Place::Template);
    let mut objects = run_post_renderers(release, objects)?;
    objects.retain(|object| release.applies(object));
    objects.iter_mut().for_each(|object| release.add_common_metadata(object));
    place(&mut objects, &at_upgrade, Place::CrdsFolder);
    Ok(objects)
}

fn files_of(objects: &[Object], wanted: impl Fn(Crd<'_>) -> bool) -> BTreeSet<String> {
    Crd::among(objects).filter(|crd| wanted(*crd)).map(|crd| crd.origin.file.clone()).collect()
}

fn place(objects: &mut [Object], files: &BTreeSet<String>, place: Place) {
    objects.iter_mut().filter(|it| files.contains(&it.origin.file)).for_each(|it| it.origin.place = place);
}

fn run_post_renderers(release: HelmRelease<'_>, mut objects: Vec<Object>) -> Result<Vec<Object>, Obstacle> {
    let strategy = release.hook_strategy();
    for kustomization in release.post_renderers() {
        let kustomize = Kustomize::locate().map_err(Obstacle::Unknown)?;
        let apply = |objects| kustomize.apply(&kustomization, objects).map_err(Obstacle::Fatal);
        let (hooks, rest) = objects.into_iter().partition(|it| strategy != HookStrategy::Combined && it.is_hook());
        objects = apply(rest)?;
        objects.extend(if strategy == HookStrategy::Separate { apply(hooks)? } else { hooks });
    }
    Ok(objects)
}
