//! `preflight`: what a package would do to a live cluster.

use anyhow::Result;

use crate::release::compare::abridge;
use crate::release::preflight::{Subject, Survey, before_helm, report, reuse_values, stops, stuck};
use crate::util::context::{Context, Outcome};

pub fn run(context: &Context, mut subject: Subject, reuses_values: bool) -> Result<Outcome> {
    let reused = if reuses_values { reuse_values(context, &mut subject)? } else { None };
    let survey = Survey::take(context, &subject)?;
    let mut findings = before_helm(context, &survey)?;
    findings.extend(stops(&survey));
    findings.extend(stuck(&survey).into_iter().chain(reused));
    let states = survey.shipped.iter().map(|shipped| match shipped.live() {
        None => "absent",
        Some(_) if shipped.differs => "differs",
        Some(_) => "current",
    });
    let mut report = report(&survey, findings, "state", states.collect());
    abridge(context, &mut report);
    report.print(context)
}
