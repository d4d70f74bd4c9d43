//! Whether the API server can reach each webhook.

mod authorization;
mod backend;
mod blocked;
mod ca_conflict;
mod ca_invalid;
mod ca_missing;
mod deadlock;
mod mesh;
pub mod mid_upgrade;
mod placeholder;
mod port;
mod race;
mod rules;
mod service;

pub(super) use service::is_injection_frozen;

pub(super) const CHECKS: &[super::ChainCheck] = &[
    service::check,
    port::check,
    backend::check,
    ca_missing::check,
    ca_invalid::check,
    ca_conflict::check,
    blocked::check,
    authorization::check,
    mesh::check,
    deadlock::check,
    race::check,
    rules::check,
    placeholder::check,
];
pub(super) const NEEDS: &[super::Needs] = &[backend::needs, ca_missing::needs, blocked::needs, mesh::needs];
