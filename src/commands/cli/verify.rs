//! The flags of `verify`.

use std::path::PathBuf;

use anyhow::Result;

use super::findings::FindingFlags;
use crate::commands::fleet::AllFlag;
use crate::commands::verify;
use crate::gitops::umbrella::UmbrellaOptions;
use crate::package::remote::SourceFlags;
use crate::package::target::{RenderFlags, Target};
use crate::package::verify::VerifyOptions;
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["all", "manifests", "profiles"])))]
pub struct Verify {
    /// A chart's folder, archive, URL or name [default: the package's chart]
    #[arg(conflicts_with = "all")]
    chart: Option<PathBuf>,
    /// Check rendered YAML instead of a chart; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "chart", "profiles", "set", "set_string", "set_json", "set_file", "values_files"])]
    manifests: Vec<PathBuf>,
    /// Objects that the cluster already has
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Render only this profile of kptfile [default: the chart's defaults, and every profile]
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Ask the registries for every image that is rendered or declared
    #[arg(long)]
    check_images: bool,
    #[command(flatten)]
    scope: AllFlag,
    #[command(flatten)]
    findings: FindingFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
}

impl Verify {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let context = &self.findings.add_to(context)?;
        let named = self.source.resolve(context, self.chart.as_deref().as_slice())?;
        if self.umbrella.umbrella {
            let options = UmbrellaOptions { existing: self.existing, ..self.umbrella };
            return verify::run_on_umbrella(context, self.chart.as_deref(), &self.render, &options, self.check_images);
        }
        let options = VerifyOptions { profiles: self.profiles, existing: self.existing, ..VerifyOptions::default() };
        if !self.manifests.is_empty() {
            return verify::run_on_manifests(context, &self.manifests, &self.render, &options, self.check_images);
        }
        if let Some(named) = named.first() {
            return verify::report(context, &named.load(context, &self.render)?, &options, self.check_images)?
                .print(context);
        }
        self.scope.run(context, |context| {
            verify::report(context, &Target::load(context, None, &self.render)?, &options, self.check_images)
        })
    }
}
