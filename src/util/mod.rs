//! Plumbing that knows nothing of charts.

pub mod cleanup;
pub mod context;
pub mod digest;
pub mod error;
pub mod limits;
pub mod relative;
pub mod scratch;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod threads;
pub mod value;
