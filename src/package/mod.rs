//! A package: its files, and the engines that make, check and change them.

pub mod bump;
pub mod definitions;
pub mod drift;
pub mod edits;
pub mod init;
pub mod input;
mod kptfile;
mod lock;
pub mod plan;
pub mod sbom;
pub mod target;
pub mod tree;
pub mod verify;

pub use kptfile::*;
pub use lock::*;
