//! Kubernetes objects, and YAML as Kubernetes reads it. No I/O.

mod object;
pub mod selector;
pub mod value;
pub mod yaml;

pub use object::{Object, Origin, Place};
pub use value::Lookup;
