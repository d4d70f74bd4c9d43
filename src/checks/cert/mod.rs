//! Whether the API server will trust each webhook.

mod invalid;
mod mounted;
mod names;
mod reference;
pub(super) mod unverified;

pub(super) const CHECKS: &[super::ChainCheck] = &[names::check, reference::check, mounted::check, invalid::check];
pub(super) const NEEDS: &[super::Needs] = &[reference::needs];
