//! Commands that compare releases.

use std::path::PathBuf;

use anyhow::Result;

use crate::context::{Context, Outcome};
use crate::ops::bump::{self, BumpOptions};
use crate::ops::diff;
use crate::package::bump::Request;
use crate::package::target::RenderFlags;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Class the CRD changes between two releases as breaking, to review or safe; or show a fork's edits
    Diff(Box<Diff>),
    /// Move upstream, a dependency or an image to a new version, with all that follows
    Bump(Bump),
}

#[derive(Debug, clap::Args)]
pub struct Bump {
    #[command(flatten)]
    request: Request,
    /// Ask the registries whether they have the images that are new
    #[arg(long)]
    check_images: bool,
    /// Report what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Also run the upgrade on a throwaway control plane; an error there counts as a breaking change
    #[arg(long)]
    rehearse: bool,
    /// Go ahead in spite of breaking changes to CRDs
    #[arg(long)]
    allow_breaking: bool,
    /// Take an archive whose digest differs from the lock's or the index's
    #[arg(long)]
    accept_digest: bool,
}

#[derive(Debug, clap::Args)]
pub struct Diff {
    /// A chart, a package, a file of CRDs, or a folder of those [default: this fork's locked upstream]
    #[arg(requires = "new")]
    old: Option<PathBuf>,
    /// The same, for the release to upgrade to
    new: Option<PathBuf>,
    #[command(flatten)]
    render: RenderFlags,
}

impl Command {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Diff(command) => match command.old.zip(command.new) {
                Some((old, new)) => diff::run(context, &old, &new, &command.render),
                None => diff::run_on_fork(context),
            },
            Self::Bump(Bump { request, check_images, dry_run, rehearse, allow_breaking, accept_digest }) => bump::run(
                context,
                &BumpOptions { request, check_images, dry_run, rehearse, allow_breaking, accept_digest },
            ),
        }
    }
}
