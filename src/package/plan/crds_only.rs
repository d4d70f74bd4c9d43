//! The layout `crds`: a chart of upstream's CRDs, and nothing else of it.

use anyhow::{Result, bail};
use serde_json::json;

use super::Draft;
use crate::crd::{Crd, normalise};
use crate::helm::chart::files_under;
use crate::helm::render::RenderOptions;
use crate::k8s::Object;
use crate::package::bundle;
use crate::package::tree::in_chart;
use crate::release::probe::{generated_cas, why_not_frozen};
use crate::source::{FetchedChart, MANIFESTS};
use crate::util::error::problem;
use crate::yaml;

const ENDING: &str = "-crds";

/// The name of the chart, and by default of the release, that holds the CRDs of `upstream`.
pub fn chart_name(upstream: &str) -> String {
    if upstream.trim_end_matches('s').ends_with("crd") { upstream.to_owned() } else { format!("{upstream}{ENDING}") }
}

impl Draft<'_> {
    pub(super) fn scaffold_crds_only(&mut self, upstream: &FetchedChart) {
        let (name, path) = (upstream.chart.name(), in_chart("Chart.yaml"));
        if self.tree.get(&path).is_none() {
            let description = format!("The CRDs of {name}");
            let chart = json!({"apiVersion": "v2", "name": chart_name(name), "version": upstream.chart.version(), "description": description});
            self.tree.write(&path, yaml::to_string(&chart));
        }
    }

    /// All that upstream holds or renders.
    pub(super) fn upstream_objects(&self, upstream: &FetchedChart, options: &RenderOptions) -> Result<Vec<Object>> {
        let source = &upstream.pin.source;
        let objects = if source.manifests.is_some() {
            bundle::objects(source, &files_under(upstream.chart.files(), MANIFESTS))?
        } else {
            self.render_upstream(upstream, options)?
        };
        if Crd::among(&objects).all(|crd| self.kptfile.crds.excludes(crd.name()))
            && self.kptfile.crds.sources.is_empty()
        {
            bail!(problem(
                format!("{source} gives no CRD that can be copied, so the package would be empty"),
                "put the values that render them in `crds.enable`, or name where they are in `crds.sources` (`init --crds`)"
            ));
        }
        Ok(objects)
    }

    fn render_upstream(&self, upstream: &FetchedChart, options: &RenderOptions) -> Result<Vec<Object>> {
        let config = &self.kptfile.crds;
        let mut options = options.with_only(config.enable.clone().into());
        options.render_only = self.kptfile.render_only.of_upstream(&self.context.dir)?;
        // A conversion webhook names a Service of the operator's release, not of this one.
        options.name = options.name.trim_end_matches(ENDING).to_owned();
        let staged = self.helm.stage(&upstream.chart)?;
        let objects = staged.render(&options)?;
        if Crd::among(&objects).any(|crd| normalise::ca_bundle(crd).is_some() && !config.excludes(crd.name())) {
            let generated = generated_cas(&objects, &staged.render_templates(&options)?);
            if let Some(name) = generated.iter().find(|name| !config.excludes(name)) {
                bail!(problem(
                    format!("cannot copy {}", why_not_frozen(name)),
                    "put values that get the certificate another way in `crds.enable`, or list the CRD in `crds.exclude`"
                ));
            }
        }
        Ok(objects)
    }
}
