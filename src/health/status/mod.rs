//! Judges a live release, or saved objects.

mod clues;
mod cut;
mod kinds;
pub mod output;
mod release;
pub mod role;
pub mod saved;
pub mod watch;

use std::path::PathBuf;
use std::time::Duration;

use crate::cluster::ClusterFlags;
use crate::package::target::RenderFlags;
pub use release::WatchedRelease;

#[derive(Debug, clap::Args)]
pub struct StatusOptions {
    /// A chart's folder or archive; with --objects, also a file or folder of CRDs [default: the package's chart]
    chart: Option<PathBuf>,
    /// Judge saved objects, as `kubectl get -o yaml` prints them, and ask no cluster; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["wait", "print_role", "manifests"])]
    pub objects: Vec<PathBuf>,
    /// Take the release's objects from rendered YAML, which needs no Helm; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "chart")]
    manifests: Option<PathBuf>,
    /// Wait until all are healthy
    #[arg(long)]
    pub wait: bool,
    /// How long to wait, such as 90s or 10m
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = crate::util::text::duration, requires = "wait")]
    pub timeout: Duration,
    /// Print the least RBAC that judging this release needs, and judge nothing
    #[arg(long, conflicts_with = "wait")]
    pub print_role: bool,
    #[command(flatten)]
    pub role: role::Flags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    pub cluster: ClusterFlags,
}
