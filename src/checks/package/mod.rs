//! Whether the chart as a whole installs and upgrades.

pub(super) const CHECKS: &[super::Check] = &[];
