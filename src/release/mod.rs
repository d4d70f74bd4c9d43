//! One rendered release: reading it, probing its chart, checking it, and comparing it with another.

pub mod apply;
pub mod compare;
pub mod manifests;
pub mod model;
pub mod paths;
pub mod preflight;
pub mod probe;
pub mod random;
pub mod renders;
pub mod reused_values;
pub mod value_proof;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use crate::checks::{self, Release, RunOptions};
use crate::helm::render::RenderOptions;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Report, Section};
use crate::util::context::Context;
use crate::util::threads::both;

/// Checks objects as one release.
pub fn check_release(context: &Context, release: &Release<'_>) -> Report {
    crate::helm::render::mask_secrets_in(&context.mask, release.objects, release.values, release.chart);
    checks::run(release, &RunOptions { now: jiff::Timestamp::now(), draws_chains: context.verbose() })
}

/// Checks a chart's render, made with `options`. `render_again` is called if a second one may differ from the first.
pub fn check_render(
    context: &Context,
    release: &Release<'_>,
    options: &RenderOptions,
    render_again: impl FnOnce() -> Result<Vec<Object>> + Send,
) -> Result<Report> {
    let Some(chart) = release.chart else { return Ok(check_release(context, release)) };
    let value_proof = |paths: &[_]| value_proof::read_among(context, chart, options, paths);
    let release = Release { value_proof: &value_proof, ..release.clone() };
    let (mut report, again) = both(
        || check_release(context, &release),
        || checks::needs_second_render(chart, release.values, release.objects).then(render_again).transpose(),
    );
    checks::compare_renders(&release, again?.as_deref(), &mut report);
    Ok(report)
}

/// Two checks also judge the cluster's resources of a release's kinds, which here have a turn of their own.
pub fn leave_to_their_owners(findings: &mut Vec<Finding>, release: &Release<'_>, others: &[Object]) {
    let ids = |objects: &[Object]| objects.iter().map(|it| release.id(it)).collect::<BTreeSet<_>>();
    let foreign = &ids(others) - &ids(release.objects);
    findings
        .retain(|it| !(matches!(it.check, CheckId::CrInvalid | CheckId::RefMissing) && foreign.contains(&it.object)));
}

/// Each finding and each drawing once, with the profiles that have it.
pub fn merge_profiles(reports: Vec<(&str, Report)>) -> Report {
    let is_alone = reports.len() == 1;
    let mut findings: BTreeMap<Finding, Finding> = BTreeMap::new();
    let mut sections: Vec<(Section, Vec<&str>)> = Vec::new();
    for (profile, report) in reports {
        for finding in report.findings {
            // The lines around a fault may differ between profiles, and it is still one fault.
            let mut fault = finding.clone();
            fault.take_rendered();
            let profiles = &mut findings.entry(fault).or_insert(finding).profiles;
            if !profiles.iter().any(|known| known == profile) {
                profiles.push(profile.to_owned());
            }
        }
        for section in report.sections {
            match sections.iter_mut().find(|(known, _)| *known == section) {
                Some((_, profiles)) => profiles.push(profile),
                None => sections.push((section, vec![profile])),
            }
        }
    }
    let titled = |(section, profiles): (Section, Vec<&str>)| match section {
        Section::Drawing { title, text } if !is_alone => {
            Section::Drawing { title: format!("{title} [{}]", profiles.join(", ")), text }
        }
        other => other,
    };
    Report { sections: sections.into_iter().map(titled).collect(), ..findings.into_values().collect::<Vec<_>>().into() }
}
