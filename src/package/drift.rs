//! Whether a chart's CRDs and pins agree with their upstream: `crd-drift` and `pin-mismatch`.

use anyhow::Result;

use super::target::Target;
use crate::checks::pins;
use crate::crd::switches;
use crate::helm::chart::{Chart, Files, is_manifest};
use crate::helm::render::Helm;
use crate::k8s::ObjectRef;
use crate::package::plan::{self, objects_of};
use crate::package::tree::Tree;
use crate::release::probe::Probe;
use crate::report::{CheckId, Finding, Report};
use crate::util::context::Context;
use crate::util::error::help_of;

pub fn check(context: &Context, target: &Target) -> Result<Report> {
    Ok(compare(context, target)?.unwrap_or_else(|error| unverified(target, &error)))
}

/// A package answers to its `kptfile`. Any other chart, and one that is adopted but not yet synced, to its dependencies.
///
/// The outer error is bad input, and the inner one says why the two could not be compared.
pub fn compare(context: &Context, target: &Target) -> Result<Result<Report>> {
    let Some(package) = &target.package else {
        return Ok(against_dependencies(context, target));
    };
    let context = Context { dir: package.dir.clone(), ..context.clone() };
    let mut tree = Tree::open(&context)?;
    if plan::conflict_markers(&tree).is_empty() {
        tree.lock()?;
    }
    Ok(plan::check(&context, &mut tree).map(Report::from))
}

/// An upstream that is out of reach must not hide what the other checks find.
fn unverified(target: &Target, error: &anyhow::Error) -> Report {
    let finding = Finding::error(
        CheckId::PackageUnverified,
        ObjectRef::other("Package", target.chart.name()),
        "the chart could not be compared with its upstream",
    );
    vec![finding.detail("cause", format!("{error:#}")).help(help_of(error).unwrap_or("run `crdpack sync`"))].into()
}

fn against_dependencies(context: &Context, target: &Target) -> Result<Report> {
    let mut report = Report::default();
    let is_copy = |path: &String| path.starts_with("crds/") && is_manifest(path);
    let (copies, rest): (Files, Files) = target.chart.files().clone().into_iter().partition(|(path, _)| is_copy(path));
    let subcharts = target.chart.subcharts()?;
    if !copies.is_empty()
        && subcharts.iter().any(|subchart| switches::definitions_in(&subchart.chart).is_ok_and(|count| count > 0))
    {
        // Files in crds/ that cannot be read are `crd-invalid`'s to report.
        let copies = objects_of(&copies).unwrap_or_default();
        let helm = Helm::locate(context)?;
        let upstream = Probe::new(&helm, &Chart::new(rest)?, &target.options)?;
        report = pins::crd_drift(&target.chart, &copies, &upstream.objects, &upstream.by_default)?;
    }
    report.findings.extend(pins::mismatches(&target.chart)?);
    for location in
        report.findings.iter_mut().flat_map(|finding| &mut finding.locations).filter(|_| target.path.is_dir())
    {
        location.file = target.path.join(&location.file).display().to_string();
    }
    Ok(report)
}
