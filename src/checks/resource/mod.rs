//! Whether the release's other objects are accepted and complete.

pub(super) const CHECKS: &[super::Check] = &[];
