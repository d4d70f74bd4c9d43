//! The flags by which a command says less.

use std::path::PathBuf;

use anyhow::{Context as _, Result};

use crate::report::{Baseline, Hiding, Severity};
use crate::util::context::Context;
use crate::util::text;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Findings")]
pub struct FindingFlags {
    /// Hide the findings that this earlier `--format json` report has
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Hide findings that are less severe than this
    #[arg(long, value_name = "SEVERITY", value_enum)]
    min_severity: Option<Severity>,
    #[command(flatten)]
    settings: SettingsFlag,
}

#[derive(Debug, clap::Args)]
pub struct SettingsFlag {
    /// Settings that many packages share: `deployedBy`, `existingSecrets` and `allow`
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl SettingsFlag {
    pub fn add_to(&self, context: &Context) -> Context {
        Context { settings: self.settings.as_ref().map(|file| context.path(file)), ..context.clone() }
    }
}

impl FindingFlags {
    pub fn add_to(&self, context: &Context) -> Result<Context> {
        let read = |file: &PathBuf| {
            let path = context.path(file);
            Baseline::parse(&text::read(&path)?).with_context(|| format!("cannot read the baseline {}", path.display()))
        };
        let baseline = self.baseline.as_ref().map(read).transpose()?.unwrap_or_default();
        let hiding = Hiding { baseline, min_severity: self.min_severity, top: context.dir.clone() };
        Ok(Context { hiding: hiding.into(), ..self.settings.add_to(context) })
    }
}
