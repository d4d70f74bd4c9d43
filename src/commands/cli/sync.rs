//! The flags of `sync`.

use anyhow::Result;

use crate::commands::fleet::AllFlag;
use crate::commands::sync;
use crate::package::Layout;
use crate::package::plan::SyncOptions;
use crate::source::Policy;
use crate::util::context::{Context, Outcome};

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

impl Sync {
    pub fn run(self, context: &Context) -> Result<Outcome> {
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
