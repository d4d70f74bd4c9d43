//! Whether CRDs install, and can report their state.

pub(super) const CHECKS: &[super::Check] = &[];
