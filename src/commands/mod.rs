//! One file a command: load, call, print. No file here imports another.

pub mod apply;
pub mod bump;
pub mod cli;
pub mod diff;
pub mod entry;
pub mod explain;
pub mod export;
pub mod extract;
pub mod health;
pub mod init;
pub mod list;
pub mod outdated;
pub mod package;
pub mod preflight;
pub mod push;
pub mod rehearse;
pub mod status;
pub mod sync;
pub mod verify;
