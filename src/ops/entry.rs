//! `crdpack entry`.
