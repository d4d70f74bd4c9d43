//! CRDs that upstream would install for a profile's values, and that the package therefore lacks.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::json;

use super::profiles::Plan;
use crate::crd::{Crd, switches};
use crate::kube::Object;
use crate::package::KPTFILE;
use crate::package::target::Target;
use crate::render::Staged;
use crate::report::{CheckId, Finding, Location};

/// `crds.disable` silences a CRD that comes with a feature too, and `sync` saw only the chart's own values.
pub fn check(target: &Target, staged: &Staged<'_>, plan: &Plan, objects: &[Object]) -> Result<Vec<Finding>> {
    let Some(package) = &target.package else { return Ok(Vec::new()) };
    let config = &package.kptfile.crds;
    if config.disable.is_empty() || plan.options.supplied_values()? == json!({}) {
        return Ok(Vec::new());
    }
    let Some(upstream) = &package.upstream else { return Ok(Vec::new()) };
    let shipped: BTreeSet<&str> = Crd::among(objects).map(Crd::name).collect();
    if switches::definitions_in(upstream.chart_in(&target.chart).unwrap_or(&target.chart))? <= shipped.len() {
        return Ok(Vec::new());
    }

    let enable = upstream.scope(&config.enable.clone().into());
    // A chart may refuse these values together, and then upstream would install nothing either.
    let with_crds = staged.render(&plan.options.with_values(enable)).unwrap_or_default();
    let unshipped = Crd::among(&with_crds).filter(|crd| !shipped.contains(crd.name()) && !config.excludes(crd.name()));
    let finding = |crd: Crd<'_>| {
        Finding::error(
            CheckId::CrdDrift,
            crd.id(),
            "upstream installs this CRD with these values, and the package lacks it",
        )
        .detail("from", &crd.origin.file)
        .at(Location::file(crate::release::paths::shown(&package.dir.join(KPTFILE))))
        .help("add the values that bring it to `crds.enable`, or its name to `crds.exclude`; then run `crdpack sync`")
    };
    Ok(unshipped.map(finding).collect())
}
