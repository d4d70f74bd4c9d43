//! Whether the API server will trust each webhook.

pub(super) const CHECKS: &[super::Check] = &[];
