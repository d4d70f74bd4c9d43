//! crdpack turns an upstream Helm chart release into a package that installs the first time, upgrades without
//! losing data, and can be rebuilt byte for byte.
//!
//! A module uses only those below it in this table, which a test reads.
//!
//! | Module | Job |
//! |---|---|
//! | `fuzz`, `cli` | The fuzz targets' entry points; flags, to one call in `ops` |
//! | `ops` | One file a command: load, call, print |
//! | `umbrella` | Many releases, from a chart or a GitOps repository: checked, compared and surveyed together |
//! | `live` | A cluster: preflight, apply and status |
//! | `package` | `kptfile`, its lock and its files; init, plan, verify and bump |
//! | `release` | One rendered release: reading, probing and comparing it |
//! | `checks` | One file a check |
//! | `model` | What an install or an upgrade does to each object, under each installer |
//! | `cluster` | The only code that talks to an API server |
//! | `health` | Status contracts, as a verdict, Lua or CEL |
//! | `merge` | Carrying local edits across an upstream release |
//! | `memo`, `render` | Results kept in the cache; the only code that runs Helm, kustomize and helmfile |
//! | `flux`, `argocd`, `deployment` | What Flux and Argo CD make of their objects; a release as any deployer describes it |
//! | `crd` | Normalising, validating and comparing CRDs, and the keeper |
//! | `source` | Fetching and pinning, one file a kind of source |
//! | `chart` | A chart as files in memory, and its archive |
//! | `context`, `report` | A run's settings and output; findings, check ids, and one file a format |
//! | `kube` | Objects, selectors, and YAML as Kubernetes reads it |
//! | `cleanup` | Programs and temporary folders that do not outlive the process |
//! | `scratch`, `threads`, `digest`, `relative`, `text`, `limits`, `error`, `testing` | Plumbing |
//!
//! `kube`, `crd`, `model`, `checks` and `health` do no I/O. The product's interface is the command line and its files,
//! so the library shows only what the binary and the fuzz targets need.

mod argocd;
mod chart;
mod checks;
mod cleanup;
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
mod model;
mod ops;
mod package;
mod relative;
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

/// The test suite starts its control planes as `rehearse` does.
#[doc(hidden)]
pub use live::rehearsal::{ControlPlane, ControlPlaneSettings};
