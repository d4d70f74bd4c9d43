//! Kubernetes objects, and YAML as Kubernetes reads it. No I/O.

pub mod builtin;
pub mod images;
pub mod immutable;
mod index;
pub mod names;
mod object;
mod object_ref;
pub mod pod;
pub mod rbac;
pub mod references;
pub mod saved;
pub mod schemas;
pub mod selector;
pub mod served_apis;
pub mod trail;

pub use crate::util::value::Lookup;
pub use builtin::is_builtin;
pub use index::{Index, without_excess_copies};
pub use object::{Object, Origin, Place};
pub use object_ref::{ObjectRef, Scopes};
