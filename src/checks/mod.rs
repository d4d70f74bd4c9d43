//! The checks: one file each, listed by area. No I/O.

mod cert;
mod crd;
mod package;
pub mod pins;
mod release;
mod resource;
mod webhook;

use rayon::prelude::*;

pub use package::{RELEASE_LIMIT, has_crd_upgrade_hook, release_size};
pub use release::Release;

use crate::report::Finding;

type Check = fn(&Release<'_>) -> Vec<Finding>;

pub fn run(release: &Release<'_>) -> Vec<Finding> {
    let checks = [webhook::CHECKS, cert::CHECKS, crd::CHECKS, resource::CHECKS, package::CHECKS].concat();
    checks.par_iter().flat_map_iter(|check| check(release)).collect()
}
