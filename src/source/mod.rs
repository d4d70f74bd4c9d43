//! Fetching and pinning: one file a kind of source.

mod pin;
mod spec;

pub use pin::Pin;
pub use spec::SourceSpec;
