//! The files that describe a package: `kptfile` and its lock.

pub mod health;
mod kptfile;
mod lock;

pub use kptfile::*;
pub use lock::*;
