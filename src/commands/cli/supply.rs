//! Commands that talk to repositories and registries.

use std::path::PathBuf;

use anyhow::Result;

use crate::commands;
use crate::commands::fleet::{AllFlag, View};
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum SupplyCommand {
    /// List newer releases of upstream and of the chart's other dependencies
    Outdated {
        /// List only upstream releases in this range, by Helm's rules: '~1.3', or '>=0-0' for pre-releases too
        #[arg(long)]
        range: Option<String>,
        /// Also ask each image's registry for newer tags of the same flavour
        #[arg(long)]
        images: bool,
        #[command(flatten)]
        scope: AllFlag,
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
        /// Publish every package under this folder
        #[arg(long, conflicts_with = "archive")]
        all: bool,
    },
    /// Copy every locked source to a folder, for a build with no network
    #[command(after_help = "On the other machine:\n  CRDPACK_CACHE_DIR=DIR crdpack sync --offline --locked")]
    Export {
        /// Where to copy them; several packages can share one folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl SupplyCommand {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Outdated { range, images, scope } => scope
                .run_as(context, View::OneTable, |context| commands::outdated::run(context, range.as_deref(), images)),
            Self::Push { destination, force, all: true, .. } => {
                commands::push::expect_registry(context, &destination)?;
                AllFlag { all: true }
                    .run_as(context, View::OneTable, |context| commands::push::as_row(context, &destination, force))
            }
            Self::Push { destination, archive, force, all: false } => {
                commands::push::run(context, &destination, archive.as_deref(), force)
            }
            Self::Export { folder } => commands::export::run(context, &folder),
        }
    }
}
