//! `crdpack preflight`.
