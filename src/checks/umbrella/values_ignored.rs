//! `values-ignored` under Flux, where the values come from several of the umbrella's objects.

use super::Package;
use crate::flux::{Layer, Values};
use crate::kube::Lookup;
use crate::report::Finding;

const ID: &str = "values-ignored";

/// Adds to a release's findings where the umbrella passes those values.
pub fn trace(findings: &mut [Finding], package: &Package<'_>, values: &Values) {
    // One that has a location is about the chart's own values.yaml.
    for finding in findings.iter_mut().filter(|finding| finding.check == ID && finding.locations.is_empty()) {
        let is_named = |path: &[&str]| finding.message.contains(&format!("`{}`", path.join(".")));
        let passes = |values: &serde_json::Value| {
            values.leaves().iter().any(|(path, _)| (1..=path.len()).any(|length| is_named(&path[..length])))
        };
        let sources = values.layers.iter().filter(|layer| passes(&layer.values));
        let traced = sources.fold(finding.clone(), |traced, layer| traced.detail("passed by", &layer.source));
        *finding = package.owns(traced);
    }
}

/// One for each entry of `valuesFrom` that Flux does not read to its end.
pub fn unread_documents(package: &Package<'_>, values: &Values) -> Vec<Finding> {
    let finding = |layer: &Layer| {
        let message = format!("Flux reads only the first YAML document in {}", layer.source);
        let help = "merge the documents, or give each its own key and its own entry in `valuesFrom`";
        package.owns(Finding::warning(ID, package.release.id(), message).help(help))
    };
    values.layers.iter().filter(|layer| layer.has_unread_documents).map(finding).collect()
}
