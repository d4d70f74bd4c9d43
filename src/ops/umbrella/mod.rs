//! `crdpack verify --umbrella`.
