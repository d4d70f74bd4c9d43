//! `crdpack diff`.
