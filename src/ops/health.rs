//! `crdpack health`.
