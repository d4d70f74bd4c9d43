//! Kubernetes objects, and YAML as Kubernetes reads it. No I/O.

mod groups;
pub mod images;
pub mod names;
mod object;
pub mod rbac;
pub mod references;
pub mod selector;
pub mod trail;
pub mod value;
pub mod yaml;

pub use groups::is_builtin;
pub use object::{Object, Origin, Place};
pub use value::Lookup;
