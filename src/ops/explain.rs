//! `crdpack explain`.
