//! `crdpack bump`.
