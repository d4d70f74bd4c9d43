//! `crdpack outdated`.
