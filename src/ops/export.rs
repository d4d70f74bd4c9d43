//! `crdpack export`.
