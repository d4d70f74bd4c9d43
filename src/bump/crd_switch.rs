//! A release that has put its CRDs behind a new switch.

use anyhow::Result;
use serde_json::Value;

use crate::crd::Crd;
use crate::helm::chart::values;
use crate::helm::render::Helm;
use crate::package::init::{Switches, switches_of};
use crate::package::plan::{self, SyncPlan, fork};
use crate::package::tree::{Tree, in_chart};
use crate::package::{KPTFILE, Lock};
use crate::release::probe::Probe;
use crate::source::{Fetcher, Policy};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::yaml;

/// The switches that bring back the CRDs which `old` has and the plan lacks, if there are such.
pub fn find(context: &Context, fetcher: &Fetcher, old: &Lock, plan: &SyncPlan) -> Result<Option<Switches>> {
    let config = &plan.kptfile.crds;
    let is_lost =
        |name: &str| old.crds.contains_key(name) && !plan.lock.crds.contains_key(name) && !config.excludes(name);
    if !old.crds.keys().any(|name| is_lost(name)) {
        return Ok(None);
    }
    let pin = plan.lock.require_upstream()?;
    let fetched = fetcher.chart(&pin.source, Some(pin), Policy::default())?;
    let upstream = plan::with_dependencies(fetcher, &fetched, &plan.lock.dependencies, Policy::default())?.0.chart;
    let options = plan.kptfile.render_options(upstream.name())?.with_values(config.enable.clone().into());
    let options = options.with_render_only(plan.kptfile.render_only.of_upstream(&context.dir)?);
    let helm = Helm::locate(context)?;
    // Upstream may render only with the package's values. The comparison then reports the CRDs as removed.
    let Ok(probe) = Probe::adding(&helm, &upstream, &options, &|crd| is_lost(crd.name())) else { return Ok(None) };
    if Crd::among(&probe.objects).any(|crd| is_lost(crd.name()) && !probe.by_default.contains(crd.name())) {
        return switches_of(context, &upstream, &probe, &plan.kptfile).map(Some);
    }
    if plan.lock.crds.is_empty()
        && probe.by_default.is_empty()
        && let Some(switch) = probe.value_that_renders_crds(&upstream)?
    {
        return Err(turned_off(plan, &switch));
    }
    Ok(None)
}

pub fn write(tree: &mut Tree, switches: &Switches) -> Result<()> {
    for (key, values) in [("enable", &switches.enable), ("disable", &switches.disable)] {
        if values.as_object().is_some_and(|map| !map.is_empty()) {
            tree.edit(KPTFILE, |text| yaml::edit::merge(text, &serde_json::json!({"crds": {key: values}})))?;
        }
    }
    tree.edit(&in_chart("values.yaml"), |text| fork::with_values(text, &switches.unset))
}

pub fn turned_off(plan: &SyncPlan, switch: &Value) -> anyhow::Error {
    problem(
        format!(
            "{} {} renders its CRDs only with {}, so the package would have none",
            plan.upstream.name(),
            plan.upstream.version(),
            values::describe(switch)
        ),
        "that value may change other objects too, so set it yourself among upstream's values in chart/values.yaml, and \
         run the bump again. If another package now installs the CRDs, list them in `crds.exclude`",
    )
}
