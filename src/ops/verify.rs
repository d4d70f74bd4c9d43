//! `crdpack verify`.
