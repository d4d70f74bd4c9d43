//! Whether the API server can reach each webhook.

pub(super) const CHECKS: &[super::Check] = &[];
