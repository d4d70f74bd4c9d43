//! The keeper: the generated template that upgrades the CRDs in `crds/`, and guards them.

mod template;

use serde_json::Value;

pub use template::{Facts, text};

use super::Crd;
use crate::chart::Chart;
use crate::kube::{Lookup, Place};

pub const TEMPLATE: &str = "templates/crdpack-keeper.yaml";
/// The subchart that holds CRDs too large for the release Secret.
pub const SUBCHART: &str = "crdpack-crds";
/// The value that turns the keeper off.
pub const SWITCH: [&str; 2] = ["crdpack", "keeper"];

/// Whether the keeper renders this CRD for a release that owns the live one. `values` are those given to `chart`.
pub fn manages(chart: &Chart, values: &Value, crd: Crd<'_>) -> bool {
    let Ok(family) = chart.family() else { return false };
    crd.origin.place == Place::CrdsFolder
        && family.iter().filter(|member| member.chart.files().contains_key(TEMPLATE)).any(|member| {
            let folders = ["crds/".to_owned(), format!("charts/{SUBCHART}/crds/")];
            folders
                .iter()
                .any(|folder| crd.origin.file == member.rendered_path(&format!("{folder}{}.yaml", crd.name())))
                && crd.annotation(super::DIGEST).is_some()
                && is_on(member.chart, values.at(&member.keys))
        })
}

fn is_on(chart: &Chart, values: &Value) -> bool {
    let defaults = chart.values().unwrap_or_default();
    values.lookup(&SWITCH).unwrap_or(defaults.at(&SWITCH)) != false
}
