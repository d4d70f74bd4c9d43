//! Tests that drive the real binary against real parts. `support` says how a tier finds what it needs.

#[macro_use]
mod support;

mod cluster;
mod diff;
mod health;
mod manual;
mod packaging;
mod rehearsal;
mod reliability;
mod schema;
mod sources;
mod umbrella;
mod verify;
