//! Commands that make a package.

use anyhow::Result;

use super::findings::FindingFlags;
use crate::commands::extract;
use crate::commands::fleet::{self, AllFlag};
use crate::commands::init;
use crate::commands::package::{self, PackageOptions};
use crate::commands::sync;
use crate::package::Layout;
use crate::package::init::InitOptions;
use crate::package::plan::SyncOptions;
use crate::source::Policy;
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum PackageCommand {
    /// Start a package from an upstream chart, or adopt the one in chart/
    Init(Box<InitOptions>),
    /// Make chart/ and kptfile.lock match kptfile
    Sync(Sync),
    /// Check and verify the package, then write its archive, image list and SBOM
    Package(Box<PackageArgs>),
    /// Write each CRD of any chart or bundle to a file of its own
    Extract(Box<extract::ExtractOptions>),
    /// List the packages under a folder; with --format json, for a CI matrix
    List,
}

#[derive(Debug, clap::Args)]
pub struct PackageArgs {
    #[command(flatten)]
    scope: AllFlag,
    #[command(flatten)]
    options: PackageOptions,
    #[command(flatten)]
    findings: FindingFlags,
}

#[derive(Debug, clap::Args)]
pub struct Sync {
    /// Write nothing; exit 1 if anything is out of date
    #[arg(long, conflicts_with_all = ["accept_digest", "force"])]
    check: bool,
    /// Refuse to change the lock
    #[arg(long)]
    locked: bool,
    /// Take bytes that differ from the lock or from the repository's index, and record that in the lock
    #[arg(long)]
    accept_digest: bool,
    /// Turn a fork into a wrapper, or a wrapper into a fork, if the two render the same
    #[arg(long, value_name = "wrap|fork", value_parser = parse_layout, conflicts_with_all = ["check", "locked", "all"])]
    layout: Option<Layout>,
    /// Replace files that crdpack did not write, where they are in the way; with --layout, accept what differs
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    scope: AllFlag,
}

fn parse_layout(layout: &str) -> Result<Layout, &'static str> {
    match layout {
        "wrap" => Ok(Layout::Wrap),
        "fork" => Ok(Layout::Fork),
        _ => Err("a package converts only to `wrap` or `fork`"),
    }
}

impl PackageCommand {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Init(options) => init::run(context, &options),
            Self::Sync(command) => command.run(context),
            Self::Package(command) => {
                command.scope.run(&command.findings.add_to(context)?, |context| package::run(context, &command.options))
            }
            Self::List => fleet::list(context),
            Self::Extract(options) => extract::run(context, &options),
        }
    }
}

impl Sync {
    fn run(self, context: &Context) -> Result<Outcome> {
        let policy = Policy { refresh: true, accept_digest: self.accept_digest };
        let options = SyncOptions { policy, force: self.force, ..SyncOptions::default() };
        if let Some(layout) = self.layout {
            return sync::convert(context, layout, &options);
        }
        self.scope.run(context, |context| match self.check {
            true => sync::check(context),
            false => sync::run(context, &options, self.locked),
        })
    }
}
