//! Builders for projects, and the real programs and data that tiers need.

pub mod control_plane;
pub mod corpus;
pub mod git;
pub mod processes;
mod project;
pub mod random;
pub mod server;
pub mod tools;
pub mod webhook;

pub use project::{Project, Run, yaml_documents};

/// Unwraps something that a tier needs, or ends the test; the look-up has said what is missing.
macro_rules! need {
    ($found:expr) => {
        match $found {
            Some(found) => found,
            None => return,
        }
    };
}
