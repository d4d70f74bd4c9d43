//! Commands for umbrella charts.

use anyhow::Result;

use crate::context::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _context: &Context) -> Result<Outcome> {
        match self {}
    }
}
