//! Whether the chart as a whole installs and upgrades.

mod crd_duplicate;
pub mod crd_no_upgrade_path;
mod crd_race;
mod crd_too_large;
mod crd_unprotected;
mod crds_turned_off;
pub mod hook_holds_data;
mod release_secret;
mod release_too_large;
mod value_readers;
mod values_ignored;

pub use release_secret::{RELEASE_LIMIT, release_size};
pub use values_ignored::ignored_values;

pub(super) const CHECKS: &[super::Check] = &[
    crd_race::check,
    crd_duplicate::check,
    crd_too_large::check,
    crd_no_upgrade_path::check,
    crd_unprotected::check,
    crds_turned_off::check,
    hook_holds_data::check,
    release_too_large::check,
    values_ignored::check,
];

/// "495 kB".
fn kilobytes(bytes: usize) -> String {
    format!("{} kB", (bytes + 500) / 1000)
}
