//! Commands about the health of custom resources.

use anyhow::Result;

use crate::commands;
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum HealthCommand {
    /// Write health checks for a chart's custom resources, for Argo CD or Flux
    #[command(after_help = HEALTH_EXAMPLES)]
    Health(commands::health::HealthOptions),
    /// Judge a live release or saved objects; exit 1 unless all are healthy
    #[command(after_help = STATUS_EXAMPLES)]
    Status(crate::health::status::StatusOptions),
}

const HEALTH_EXAMPLES: &str = "\
Examples:
  crdpack health --for argocd > patch.yaml && kubectl -n argocd patch configmap argocd-cm --patch-file patch.yaml
  crdpack health crds/ --for flux";

const STATUS_EXAMPLES: &str = "\
Examples:
  crdpack status --wait --timeout 10m
  crdpack status --print-role --service-account ci/deployer
  kubectl get certificates -A -o yaml | crdpack status --objects -";

impl HealthCommand {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        match self {
            Self::Health(options) => commands::health::run(context, &options),
            Self::Status(options) => commands::status::run(context, &options),
        }
    }
}
