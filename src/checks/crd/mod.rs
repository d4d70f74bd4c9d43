//! Whether CRDs install, and can report their state.

mod files;
mod invalid;
mod misread;
mod no_conditions;
mod status_rbac;
mod status_subresource;

use serde_json::Value;

use super::Release;
use crate::crd::Crd;
use crate::crd::schema::Violation;
use crate::k8s::trail::steps;
use crate::k8s::{Lookup, Object};
use crate::report::Finding;

pub(super) const CHECKS: &[super::Check] = &[
    invalid::check,
    files::check,
    misread::check,
    status_subresource::check,
    no_conditions::check,
    status_rbac::check,
];

/// Adds the violations as evidence, and the place of the first.
pub(super) fn with_violations(
    mut finding: Finding,
    release: &Release<'_>,
    object: &Object,
    violations: &[Violation],
) -> Finding {
    const SHOWN: usize = 8;
    for violation in violations.iter().take(SHOWN).skip(1) {
        finding = finding.detail("also", violation.to_string());
    }
    if violations.len() > SHOWN {
        finding = finding.detail("and", format!("{} more", violations.len() - SHOWN));
    }
    let path = violations.first().map(|first| steps(&first.path)).unwrap_or_default();
    let mut site = release.site(object, &path);
    // A custom resource may hold a credential under any name, misspelt ones included.
    let may_be_private =
        |lines: &String| ["secr", "key", "auth", "pass"].iter().any(|it| lines.to_lowercase().contains(it));
    site.rendered.take_if(|lines| may_be_private(lines));
    finding.at(site)
}

/// The served versions whose `status` can hold something, each with its index.
fn versions_with_status(crd: Crd<'_>) -> impl Iterator<Item = (usize, &Value)> {
    crd.versions().iter().enumerate().filter(|(_, version)| {
        let status = version.at(&["schema", "openAPIV3Schema", "properties", "status"]);
        let is_open =
            status["x-kubernetes-preserve-unknown-fields"] == true || status["additionalProperties"].is_object();
        version["served"] == true && (is_open || status["properties"].entries().next().is_some())
    })
}

fn has_status_subresource(version: &Value) -> bool {
    version["subresources"]["status"].is_object()
}
