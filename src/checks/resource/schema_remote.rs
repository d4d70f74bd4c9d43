//! `schema-remote`: a values schema that Helm completes from the network at every install.

use crate::checks::Release;
use crate::helm::chart::schema::{FILE, remote_references};
use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding, Location};
use crate::util::text::some_of;

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let family = release.chart.and_then(|chart| chart.family().ok()).unwrap_or_default();
    let mut findings = Vec::new();
    for member in family {
        let urls = remote_references(member.chart);
        let folder = member.rendered_path("");
        // Helm does not read the schema of a subchart that is turned off.
        let is_on = folder.is_empty() || release.objects.iter().any(|it| it.origin.file.starts_with(&folder));
        if urls.is_empty() || !is_on {
            continue;
        }
        let message = "its values schema refers to a URL, which Helm fetches at every install and upgrade";
        let finding = Finding::warning(CheckId::SchemaRemote, ObjectRef::other("Chart", member.chart.name()), message)
            .detail("fetches", some_of(urls, 3))
            .detail("effect", "Helm fails in an air gap, and whenever that server is down")
            .at(Location::file(member.rendered_path(FILE)))
            .edit_or(
                "copy those definitions into the schema, and refer to them as `#/definitions/NAME`",
                "pass Helm --skip-schema-validation, or set `disableSchemaValidation` in Flux",
            );
        findings.push(finding);
    }
    findings
}
