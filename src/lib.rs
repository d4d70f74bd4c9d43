//! crdpack turns an upstream Helm chart release into a package that installs the first time, upgrades without
//! losing data, and can be rebuilt byte for byte.
//!
//! Data flows one way: `manifest → source → chart → render → crd → checks → report, archive`.
//!
//! | Module | Job |
//! |---|---|
//! | `cli` | Flags, to one call in `ops` |
//! | `ops` | One file a command |
//! | `manifest` | `kptfile`, its lock, and kpt's own `Kptfile` |
//! | `tree` | A package's files in memory, committed all or nothing |
//! | `source` | Fetching and pinning, one file a kind of source |
//! | `chart` | A chart as files in memory, and its archive |
//! | `render` | The only code that runs Helm |
//! | `kube` | Objects, selectors, and YAML as Kubernetes reads it |
//! | `crd` | Normalising, validating and comparing CRDs |
//! | `merge` | Carrying local edits across an upstream release |
//! | `checks` | One file a check |
//! | `flux` | What Flux makes of a HelmRelease |
//! | `health` | Status contracts, as a verdict, Lua or CEL |
//! | `cluster` | The only code that talks to an API server |
//! | `report` | Findings, and one file a format |
//!
//! `kube`, `crd`, `checks` and `health` do no I/O. The product's interface is the command line and its files,
//! so the library shows only what the binary and the fuzz targets need.

mod chart;
mod checks;
pub mod cli;
mod cluster;
mod context;
mod crd;
mod deployment;
mod digest;
mod error;
mod flux;
#[doc(hidden)]
pub mod fuzz;
mod health;
mod kube;
mod limits;
mod live;
mod memo;
mod merge;
mod ops;
mod package;
mod release;
mod render;
mod report;
mod scratch;
mod source;
#[cfg(test)]
mod testing;
mod text;
mod threads;
mod umbrella;
