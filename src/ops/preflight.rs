//! `preflight`: what a package would do to a live cluster.

use anyhow::Result;

use crate::context::{Context, Outcome};
use crate::live::preflight::{Purpose, Subject, Survey, dry_run, findings, report, stops, upgrade_findings};
use crate::release::compare::abridge;

pub fn run(context: &Context, subject: &Subject) -> Result<Outcome> {
    let survey = Survey::take(context, subject)?;
    let mut findings = findings(&survey, Purpose::Helm);
    findings.extend(dry_run(&survey)?.into_findings());
    findings.extend(upgrade_findings(context, &survey, &findings)?);
    findings.extend(stops(&survey));
    let states = survey.shipped.iter().map(|shipped| match shipped.live() {
        None => "absent",
        Some(_) if shipped.differs => "differs",
        Some(_) => "current",
    });
    let mut report = report(&survey, findings, "state", states.collect());
    abridge(context, &mut report);
    report.print(context)
}
