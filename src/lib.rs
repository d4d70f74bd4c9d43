//! crdpack turns an upstream Helm chart release into a package that installs the first time, upgrades without
//! losing data, and can be rebuilt byte for byte.
//!
//! A module uses only those below it in this table, which a test reads.
//!
//! | Module | Job |
//! |---|---|
//! | `fuzz`, `commands::cli` | The fuzz targets' entry points; flags, to one command |
//! | `commands` | One file a command: load, call, print |
//! | `gitops::umbrella` | Many releases, from a chart or a GitOps repository: found, checked and compared together |
//! | `cluster::rehearsal`, `release::preflight`, `health::status` | A release on a throwaway cluster, or on a live one |
//! | `release::apply`, `release::reused_values`, `cluster::admission` | What those three share |
//! | `bump` | Moving a package to a new upstream, dependency or image |
//! | `package` | `kptfile`, its lock and its files; init, sync and verify |
//! | `release` | One rendered release: reading, probing and comparing it |
//! | `checks` | One file a check |
//! | `release::model` | What an install or an upgrade does to each object, under each installer |
//! | `cluster` | The only code that talks to an API server |
//! | `health` | Status contracts, as a verdict, Lua or CEL |
//! | `bump::merge` | Carrying local edits across an upstream release |
//! | `helm::render` | The only code that runs Helm, kustomize and helmfile |
//! | `gitops::flux`, `gitops::argocd`, `gitops` | What Flux and Argo CD make of their objects; a release as any of them declares it |
//! | `package::strip`, `package::keeper` | The templates that a package gains, and what they render |
//! | `crd` | Normalising, validating and comparing CRDs |
//! | `source` | Fetching and pinning, one file a kind of source |
//! | `helm` | A chart as files in memory, and its archive |
//! | `util::context`, `report` | A run's settings and output; findings, check ids, and one file a format |
//! | `k8s`, `yaml` | Objects and selectors; YAML as Kubernetes reads it |
//! | `util` | Plumbing |
//!
//! `k8s`, `crd`, `release::model` and `checks` do no I/O. The product's interface is the command line and its files, so
//! the library shows only what the binary and the fuzz targets need.

mod bump;
mod checks;
mod cluster;
mod commands;
mod crd;
#[doc(hidden)]
pub mod fuzz;
mod gitops;
mod health;
mod helm;
mod k8s;
mod package;
mod release;
mod report;
mod source;
mod util;
mod yaml;

pub use commands::cli::main;

/// The test suite starts its control planes as `rehearse` does.
#[doc(hidden)]
pub use cluster::rehearsal::{ControlPlane, ControlPlaneSettings};
