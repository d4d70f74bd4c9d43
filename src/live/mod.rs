//! What is on a live cluster, and what a release would do to it.

pub mod apply;
pub mod preflight;
pub mod rehearsal;
pub mod status;
