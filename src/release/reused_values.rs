//! `values-reused`: what Helm's `--reuse-values` costs, which keeps the old chart's defaults too.

use std::collections::BTreeSet;

use crate::k8s::{Object, ObjectRef, images};
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

pub const HELP: &str = "upgrade with --reset-then-reuse-values, which keeps your values and takes the new defaults";

/// `reused` is the release with the old defaults, and `fresh` the same with the new ones.
pub fn old_images(release: &str, reused: &[Object], fresh: &[Object]) -> Option<Finding> {
    let images_in = |objects: &[Object]| -> BTreeSet<String> {
        objects.iter().filter(|it| !it.is_hook()).flat_map(images::of).map(|image| image.reference).collect()
    };
    let reused = images_in(reused);
    let fresh = images_in(fresh);
    if fresh.is_subset(&reused) || reused.is_subset(&fresh) {
        return None;
    }
    let message = "with --reuse-values, the release keeps the old chart's images";
    let finding = Finding::warning(CheckId::ValuesReused, ObjectRef::other("Release", release), message)
        .detail("keeps", some_of(reused.difference(&fresh), 6))
        .detail("instead of", some_of(fresh.difference(&reused), 6));
    Some(finding.help(HELP))
}
