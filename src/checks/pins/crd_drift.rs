//! `crd-drift`: CRDs copied into `crds/` that are not what the chart's dependency would render.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use crate::crd::{Crd, diff};
use crate::helm::chart::Chart;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Location, Report, Section, Severity};

const ID: CheckId = CheckId::CrdDrift;
const HELP: &str = "run `crdpack init` and `crdpack sync` in the package's folder, so that the CRDs follow the chart";

/// `upstream` is the release without `copies`, and with its CRD switches on. It installs `installed` anyway.
pub fn check(chart: &Chart, copies: &[Object], upstream: &[Object], installed: &BTreeSet<String>) -> Result<Report> {
    let copies: BTreeMap<&str, Crd<'_>> = Crd::among(copies).map(|crd| (crd.name(), crd)).collect();
    let groups: BTreeSet<&str> = copies.values().map(|crd| crd.resource_group()).collect();
    let mut report = Report::default();
    for subchart in chart.subcharts()? {
        let folder = format!("charts/{}/", subchart.key());
        let theirs: Vec<Crd<'_>> = Crd::among(upstream).filter(|crd| crd.origin.file.starts_with(&folder)).collect();
        // CRDs of the chart's own, beside a dependency that installs its own, are no copy of anything.
        if !theirs.iter().any(|crd| copies.contains_key(crd.name())) {
            continue;
        }
        let source = format!("{} {}", subchart.chart.name(), subchart.chart.version());
        let (copied, mut absent): (Vec<Crd<'_>>, Vec<_>) =
            theirs.iter().partition(|crd| copies.contains_key(crd.name()));
        absent.retain(|crd| !installed.contains(crd.name()));
        let changed: Vec<Finding> =
            copied.par_iter().filter_map(|want| differing(copies[want.name()], *want, &source)).collect();
        if !absent.is_empty() || !changed.is_empty() {
            let in_api = changed.iter().filter(|finding| finding.severity == Severity::Error).count();
            let items = vec![
                format!("{} missing", absent.len()),
                format!("{} differing, {in_api} in more than descriptions", changed.len()),
            ];
            report.sections.push(Section::List { title: format!("CRDs in crds/, against {source}"), items });
        }
        report.findings.extend(changed);
        report
            .findings
            .extend(absent.iter().map(|want| missing(*want, &source, groups.contains(want.resource_group()))));
    }
    Ok(report)
}

fn missing(want: Crd<'_>, source: &str, group_is_copied: bool) -> Finding {
    // A CRD of a group that was not copied at all may have been left out on purpose.
    let severity = if group_is_copied { Severity::Error } else { Severity::Warning };
    Finding::new(severity, ID, want.id(), format!("this CRD of {source} is missing from crds/"))
        .cause(format!("these CRDs of {source} are missing from crds/"))
        .at(Location::file("crds"))
        .help(HELP)
}

fn differing(have: Crd<'_>, want: Crd<'_>, source: &str) -> Option<Finding> {
    let summary = diff::summarise(have, want)?;
    let finding = match summary.only_prose {
        true => Finding::warning(ID, have.id(), format!("this CRD differs from that of {source} only in descriptions"))
            .cause(format!("these CRDs differ from those of {source} only in descriptions")),
        false => Finding::error(ID, have.id(), format!("this CRD differs from that of {source} in its API"))
            .cause(format!("these CRDs differ from those of {source} in their API")),
    };
    let finding = finding.at(Location { line: have.origin.line, ..Location::file(&have.origin.file) }).help(HELP);
    Some(
        summary
            .lines
            .into_iter()
            .filter(|_| !summary.only_prose)
            .fold(finding, |finding, line| finding.detail("crds/", line)),
    )
}
