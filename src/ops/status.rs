//! `crdpack status`.
