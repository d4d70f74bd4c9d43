//! Whether the API server can reach each webhook.

mod backend;
mod blocked;
mod ca_invalid;
mod ca_missing;
mod deadlock;
mod mesh;
mod placeholder;
mod port;
mod rules;
mod service;

pub(super) use service::is_injection_frozen;

pub(super) const CHECKS: &[super::ChainCheck] = &[
    service::check,
    port::check,
    backend::check,
    ca_missing::check,
    ca_invalid::check,
    blocked::check,
    mesh::check,
    deadlock::check,
    rules::check,
    placeholder::check,
];
pub(super) const NEEDS: &[super::Needs] = &[backend::needs, ca_missing::needs, blocked::needs, mesh::needs];
