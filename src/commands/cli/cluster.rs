//! The flags that `preflight` and `apply` share.

use std::path::PathBuf;

use anyhow::Result;

use crate::cluster::ClusterFlags;
use crate::commands::apply::{self, ApplyOptions};
use crate::commands::preflight;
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
pub struct Apply {
    #[command(flatten)]
    options: ApplyOptions,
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

impl Apply {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        apply::run(context, &self.subject.load(context, false)?, self.options)
    }
}
