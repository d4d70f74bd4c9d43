//! The files that describe a package: `kptfile`, its lock, and kpt's own `Kptfile`.

pub mod health;
pub mod kpt;
mod kptfile;
mod lock;

pub use kptfile::*;
pub use lock::*;
