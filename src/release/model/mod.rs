//! What an install, an upgrade or a removal does to each object, whoever installs it. No I/O.
//!
//! [`plan`] is the only code that decides this. The checks and the comparisons put its steps into words.

mod installer;
mod keeper;
mod plan;
mod release;
mod stakes;
mod step;

pub use installer::{Declared, DeployedBy, Installer, Program, Pruning};
pub use plan::{AskCluster, Before, Live, plan};
pub use release::{Release, ValueProof};
pub use stakes::{holds_data, loss_of};
pub use step::{Fate, Leftover, Step, Stop, Why};

pub use crate::crd::Role;
