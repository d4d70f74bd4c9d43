//! Status contracts, as a verdict, Lua or CEL. No I/O.
//!
//! `shape → signals → rules`: a CRD's schema, or failing that an object itself, gives the shape of a status;
//! the conventions in `vocabulary` pick the signals out of it; `kptfile` amends them; and they become an ordered list
//! of rules. `rule` evaluates that list, and `lua` and `cel` translate it, so the three cannot drift apart.

pub mod argocd;
mod builtin;
pub mod cel;
mod conditions;
pub mod config;
mod contract;
pub mod dependencies;
mod fields;
mod guess;
mod judge;
pub mod lua;
mod rule;
mod shape;
mod signals;
pub mod status;
mod vocabulary;
mod words;

use std::fmt;

pub use contract::{Contract, Signal};
pub use judge::{Judge, Judged};

const DELETING: &str = "it is being deleted";

/// Argo CD's health names, from best to worst as it ranks them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Health {
    Healthy,
    Suspended,
    Progressing,
    Missing,
    Degraded,
    Unknown,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Assessment {
    pub health: Health,
    pub message: String,
}

impl Health {
    pub fn because(self, message: impl Into<String>) -> Assessment {
        Assessment { health: self, message: message.into() }
    }
}
