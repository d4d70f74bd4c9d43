//! One file a command, and what they share.

pub mod apply;
pub mod bump;
pub mod diff;
pub mod drift;
pub mod entry;
pub mod explain;
pub mod export;
pub mod extract;
pub mod fleet;
pub mod health;
pub mod init;
pub mod outdated;
pub mod package;
pub mod preflight;
pub mod push;
pub mod status;
pub mod sync;
pub mod target;
pub mod umbrella;
pub mod verify;
