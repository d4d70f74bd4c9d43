//! What a package would do to a live cluster. `preflight` and `apply` start from this survey.

mod commands;
mod conflicts;
mod desired;
mod dry_run;
mod findings;
mod losses;
pub mod managers;
mod objects;
mod patch;
mod records;
mod stops;
mod subject;
mod survey;
mod upgrade;

use anyhow::Result;
use serde_json::json;

pub use desired::Desired;
pub use dry_run::{REJECTED, dry_run};
pub use findings::{Purpose, findings};
pub use records::{reuse_values, stuck};
pub use stops::findings as stops;
pub use subject::Subject;
pub use survey::{Claim, Shipped, Survey};

use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding, Report, Section};
use crate::util::context::Context;
use crate::util::text::{count, some_of};

/// What the install or upgrade would do to the CRDs, and to the release's other objects.
pub fn before_helm(context: &Context, survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let mut findings = findings(survey, Purpose::Helm);
    findings.extend(dry_run(survey)?.into_findings());
    findings.extend(upgrade::findings(context, survey, &findings)?);
    Ok(findings)
}

/// The findings, and a row for each CRD of the package with its entry of `column`.
pub fn report(survey: &Survey<'_>, findings: Vec<Finding>, heading: &str, column: Vec<&str>) -> Report {
    let mut rows = Vec::new();
    let mut crds = Vec::new();
    for (shipped, entry) in survey.shipped.iter().zip(column) {
        let owner = shipped.live().and_then(|live| live.owner()).map(|(name, namespace)| format!("{namespace}/{name}"));
        crds.push(json!({"name": shipped.crd.name(), heading: entry, "owner": owner}));
        rows.push(vec![shipped.crd.name().to_owned(), entry.to_owned(), owner.unwrap_or_else(|| "-".to_owned())]);
    }
    let subject = survey.subject;
    let mut report = Report::from(findings);
    report.data.insert("crds".to_owned(), crds.into());
    if !rows.is_empty() {
        let title = format!("CRDs of release {} in {}", subject.options.name, subject.options.namespace);
        report.sections.push(Section::table(title, &["CRD", heading, "owner found"], rows));
    }
    report
}

/// One warning for the objects that could not `what`. Each comes with the reason.
fn untried(check: CheckId, what: &str, objects: &[(ObjectRef, String)]) -> Option<Finding> {
    let (first, why) = objects.first()?;
    let finding =
        Finding::warning(check, first.clone(), format!("{} could not {what}", count(objects.len(), "object")));
    Some(finding.detail("not checked", some_of(objects.iter().map(|(id, _)| id), 8)).detail("because", why))
}
