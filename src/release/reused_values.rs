//! `values-reused`: what Helm's `--reuse-values` costs, which keeps the old chart's defaults too.

use crate::k8s::{Object, ObjectRef, images};
use crate::report::{CheckId, Finding};
use crate::util::text::some_of;

pub const HELP: &str = "upgrade with --reset-then-reuse-values, which keeps your values and takes the new defaults";

/// `reused` is the release with the old defaults, and `fresh` the same with the new ones.
pub fn old_images(release: &str, reused: &[Object], fresh: &[Object]) -> Option<Finding> {
    let reused = images::references(reused.iter().filter(|it| !it.is_hook()));
    let fresh = images::references(fresh.iter().filter(|it| !it.is_hook()));
    if fresh.is_subset(&reused) || reused.is_subset(&fresh) {
        return None;
    }
    let message = "with --reuse-values, the release keeps the old chart's images";
    let finding = Finding::warning(CheckId::ValuesReused, ObjectRef::other("Release", release), message)
        .detail("keeps", some_of(reused.difference(&fresh), 6))
        .detail("instead of", some_of(fresh.difference(&reused), 6));
    Some(finding.help(HELP))
}
