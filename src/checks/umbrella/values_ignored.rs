//! `values-ignored` under Flux, where the values come from several of the umbrella's objects.

use super::UmbrellaPackage;
use crate::gitops::declared::{Layer, Values};
use crate::report::{CheckId, Finding};

const ID: CheckId = CheckId::ValuesIgnored;

/// One for each entry of `valuesFrom` that Flux does not read to its end.
pub fn unread_documents(package: &UmbrellaPackage<'_>, values: &Values) -> Vec<Finding> {
    let finding = |layer: &Layer| {
        let message = format!("Flux reads only the first YAML document in {}", layer.source);
        let help = "merge the documents, or give each its own key and its own entry in `valuesFrom`";
        package.owns(Finding::warning(ID, package.deployment.object.id(), message).help(help))
    };
    values.layers.iter().filter(|layer| layer.has_unread_documents).map(finding).collect()
}
