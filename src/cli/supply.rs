//! Commands that talk to repositories and registries.

use std::path::PathBuf;

use anyhow::Result;

use crate::context::{Context, Outcome};
use crate::ops;
use crate::ops::fleet::Scope;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List newer releases of upstream and of the chart's other dependencies
    Outdated {
        /// List only upstream releases in this range, by Helm's rules: '~1.3', or '>=0-0' for pre-releases too
        #[arg(long)]
        range: Option<String>,
        #[command(flatten)]
        scope: Scope,
    },
    /// Publish the package's archive to an OCI registry, and print its digest for signing
    Push {
        /// oci://registry/path, to which the chart's name and version are added
        destination: String,
        /// The archive [default: the package's, in dist/]
        archive: Option<PathBuf>,
        /// Replace different bytes that have the same version
        #[arg(long)]
        force: bool,
    },
    /// Copy every locked source to a folder, for a build with no network
    #[command(after_help = "On the other machine:\n  CRDPACK_CACHE_DIR=DIR crdpack sync --offline --locked")]
    Export {
        /// Where to copy them; several packages can share one folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Outdated { range, scope } => {
                scope.run(context, |context| ops::outdated::run(context, range.as_deref()))
            }
            Self::Push { destination, archive, force } => {
                ops::push::run(context, &destination, archive.as_deref(), force)
            }
            Self::Export { folder } => ops::export::run(context, &folder),
        }
    }
}
