//! `allow` in `kptfile`: findings that are accepted, each for a reason.

use anyhow::{Context as _, Result};

use super::VerifyOptions;
use crate::context::Context;
use crate::kube::yaml;
use crate::package::Package;
use crate::package::target::Target;
use crate::package::{Allow, KPTFILE, Kptfile};
use crate::report::catalog;
use crate::report::{Finding, Location, Report, Section};
use crate::text;

const UNUSED: &str = "allow-unused";
/// The checks that `skip_drift` leaves out.
const DRIFT_CHECKS: [&str; 2] = ["crd-drift", "pin-mismatch"];

/// An entry for a check that does not exist would allow nothing, in silence.
pub fn validate(target: &Target) -> Result<()> {
    let Some(package) = &target.package else { return Ok(()) };
    for (index, allow) in package.kptfile.allow.iter().enumerate() {
        if let Err(error) = catalog::find(&allow.check) {
            return Err(error).context(format!("the `allow` entry at {}", locate(package, index)?));
        }
    }
    Ok(())
}

/// Takes the allowed findings out of the report, and adds one for each entry that allowed nothing.
pub fn apply(context: &Context, target: &Target, options: &VerifyOptions, report: &mut Report) -> Result<()> {
    let Some(package) = &target.package else { return Ok(()) };
    let entries = &package.kptfile.allow;
    let allowed: Vec<Finding> =
        report.findings.extract_if(.., |it| entries.iter().any(|allow| covers(allow, it))).collect();
    for (index, allow) in entries.iter().enumerate() {
        let could_fire =
            options.profiles.is_empty() && !(options.skip_drift && DRIFT_CHECKS.contains(&allow.check.as_str()));
        if could_fire && !allowed.iter().any(|finding| covers(allow, finding)) {
            report.findings.push(unused(allow, &report.findings).at(locate(package, index)?));
        }
    }
    if !allowed.is_empty() {
        context.status("Allowed", format!("{}, by {KPTFILE}", text::count(allowed.len(), "finding")));
    }
    if context.verbose() && !allowed.is_empty() {
        let row = |finding: &Finding| {
            let reason = entries.iter().find(|allow| covers(allow, finding)).map(|allow| allow.reason.clone());
            vec![finding.check.clone(), finding.object.clone(), reason.unwrap_or_default()]
        };
        let header = ["Check", "Object", "Reason"].map(str::to_owned).to_vec();
        report.sections.push(Section::Table {
            title: "Allowed".to_owned(),
            header,
            rows: allowed.iter().map(row).collect(),
        });
    }
    Ok(())
}

pub fn is_allowed(kptfile: Option<&Kptfile>, finding: &Finding) -> bool {
    kptfile.iter().flat_map(|kptfile| &kptfile.allow).any(|allow| covers(allow, finding))
}

fn covers(allow: &Allow, finding: &Finding) -> bool {
    allow.check == finding.check
        && allow.object.as_ref().is_none_or(|pattern| text::glob_matches(pattern, &finding.object))
}

fn unused(allow: &Allow, remaining: &[Finding]) -> Finding {
    let object = allow.object.as_deref().unwrap_or("*");
    let message = format!("nothing needs this `allow` entry: no `{}` finding matches `{object}`", allow.check);
    let help = match remaining.iter().find(|finding| finding.check == allow.check) {
        Some(other) => format!("remove it, or correct its `object`: that check does report {}", other.object),
        None => "remove it, so that it cannot hide a new fault".to_owned(),
    };
    Finding::warning(UNUSED, format!("Allow/{}", allow.check), message).help(help)
}

fn locate(package: &Package, index: usize) -> Result<Location> {
    let path = package.dir.join(KPTFILE);
    let line = yaml::line_of(&text::read(&path)?, &["allow", &index.to_string()]);
    Ok(Location { line, ..Location::file(crate::release::paths::shown(&path)) })
}
