//! One file a command, and what they share.

pub mod apply;
pub mod diff;
pub mod drift;
pub mod explain;
pub mod export;
pub mod health;
pub mod outdated;
pub mod preflight;
pub mod push;
pub mod status;
pub mod target;
pub mod verify;
