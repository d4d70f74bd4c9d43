//! What is on a live cluster, and what a release would do to it.

mod admission;
pub mod apply;
pub mod preflight;
pub mod rehearsal;
mod reused_values;
pub mod status;
