//! `crdpack apply`.
