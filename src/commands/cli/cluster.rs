//! The flags of the commands that need an API server.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::cluster::ClusterFlags;
use crate::commands::apply::{self, ApplyOptions};
use crate::commands::preflight;
use crate::commands::rehearse::{self, RehearseOptions};
use crate::gitops::umbrella::{self, UmbrellaOptions};
use crate::package::target::RenderFlags;
use crate::release::preflight::Subject;
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Args)]
pub struct SubjectFlags {
    /// A chart's folder or archive [default: the package's chart]
    chart: Option<PathBuf>,
    /// Take the values of this profile of kptfile
    #[arg(long)]
    profile: Option<String>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    render: RenderFlags,
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["profile", "reuse_values"])))]
pub struct Preflight {
    /// Check an upgrade with Helm's --reuse-values, which keeps the old chart's defaults too
    #[arg(long)]
    reuse_values: bool,
    #[command(flatten)]
    subject: SubjectFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
}

#[derive(Debug, clap::Args)]
#[command(group(
    clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["profiles", "take_ownership", "reuse_values"])
))]
pub struct Rehearse {
    #[command(flatten)]
    options: RehearseOptions,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
}

#[derive(Debug, clap::Args)]
pub struct Apply {
    /// Ask the API server what it would do, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Also take the CRDs that belong to another Helm release
    #[arg(long)]
    take_ownership: bool,
    /// Apply a CRD even if it is older than the live one, or stored objects would lose a field or stop validating
    #[arg(long)]
    allow_data_loss: bool,
    /// How long to wait until the CRDs are Established, such as 90s or 5m
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = crate::util::text::duration)]
    timeout: Duration,
    #[command(flatten)]
    subject: SubjectFlags,
}

impl SubjectFlags {
    fn load(&self, context: &Context, reuse_values: bool) -> Result<Subject> {
        Subject::load(
            context,
            self.chart.as_deref(),
            self.profile.as_deref(),
            &self.render,
            &self.cluster,
            reuse_values,
        )
    }
}

impl Preflight {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        if !self.umbrella.umbrella {
            return preflight::run(context, self.subject.load(context, self.reuse_values)?, self.reuse_values);
        }
        let SubjectFlags { chart, cluster, render, .. } = self.subject;
        umbrella::preflight(context, chart.as_deref(), &render, &cluster, &self.umbrella)?.print(context)
    }
}

impl Rehearse {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        if !self.umbrella.umbrella {
            return rehearse::run(context, &self.options);
        }
        let packages = UmbrellaOptions { existing: self.options.existing.clone(), ..self.umbrella };
        rehearse::run_on_umbrella(context, &self.options, &packages)
    }
}

impl Apply {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let Self { dry_run, take_ownership, allow_data_loss, timeout, subject } = self;
        let options = ApplyOptions { dry_run, take_ownership, allow_data_loss, timeout };
        apply::run(context, &subject.load(context, false)?, options)
    }
}
