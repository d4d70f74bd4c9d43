//! `crdpack push`.
