//! A row for each package: a table for people, and `packages` in JSON.

use std::collections::BTreeSet;

use serde::Serialize;

use super::rendered::RenderedPackage;
use crate::checks::umbrella::UmbrellaPackage;
use crate::k8s::{Object, images};
use crate::report::{CheckId, Finding, Report, Section, Severity};

#[derive(Serialize)]
struct SummaryRow<'a> {
    name: &'a str,
    release: &'a str,
    namespace: &'a str,
    chart: Option<&'a str>,
    version: Option<&'a str>,
    crds: Option<usize>,
    errors: usize,
    warnings: usize,
    result: &'static str,
    images: Option<&'a BTreeSet<String>>,
}

impl<'a> SummaryRow<'a> {
    fn new(
        package: &UmbrellaPackage<'a>,
        rendered: Option<&'a RenderedPackage>,
        findings: &[Finding],
        strict: bool,
    ) -> Self {
        let own = || findings.iter().filter(|finding| finding.package.as_deref() == Some(package.name));
        let count = |severity| own().filter(|finding| finding.severity == severity).count();
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        let is_partial = own().any(|it| it.check == CheckId::PackageUnverified && it.severity != Severity::Note);
        Self {
            name: package.name,
            release: &package.deployment.release_name,
            namespace: package.deployment.namespace,
            chart: package.inventory.map(|inventory| inventory.chart.as_str()),
            version: package.inventory.map(|inventory| inventory.version.as_str()),
            crds: package.inventory.map(|inventory| inventory.crds.len()),
            images: rendered.map(|rendered| &rendered.images),
            errors,
            warnings,
            result: match package.inventory {
                _ if errors > 0 => "failed",
                Some(_) if !is_partial && strict && warnings > 0 => "failed",
                Some(_) if !is_partial => "passed",
                _ => "not verified",
            },
        }
    }

    fn cells(&self) -> Vec<String> {
        let unknown = || "-".to_owned();
        vec![
            self.name.to_owned(),
            self.release.to_owned(),
            self.namespace.to_owned(),
            self.version.map_or_else(unknown, str::to_owned),
            self.crds.map_or_else(unknown, |crds| crds.to_string()),
            self.errors.to_string(),
            self.warnings.to_string(),
            self.result.to_owned(),
        ]
    }
}

pub fn add(
    report: &mut Report,
    packages: &[UmbrellaPackage<'_>],
    renders: &[Option<&RenderedPackage>],
    own: &[Object],
    strict: bool,
) {
    let selected = packages.iter().zip(renders).filter(|(package, _)| package.is_selected);
    let mut rows: Vec<SummaryRow<'_>> =
        selected.map(|(package, rendered)| SummaryRow::new(package, *rendered, &report.findings, strict)).collect();
    rows.sort_by_key(|row| row.name);
    let header = ["Package", "Release", "Namespace", "Version", "CRDs", "Errors", "Warnings", "Result"];
    report.sections.push(Section::Table {
        title: "Packages".to_owned(),
        header: header.map(str::to_owned).to_vec(),
        rows: rows.iter().map(SummaryRow::cells).collect(),
    });
    let mut images = images::references(own);
    images.extend(rows.iter().filter_map(|row| row.images).flatten().cloned());
    report.data.insert("images".to_owned(), serde_json::json!(images));
    report.data.insert("packages".to_owned(), serde_json::json!(rows));
}

/// One report for the clusters of a repository, each with its folder. Their lists in JSON are joined.
pub fn of_clusters(reports: Vec<(Option<String>, Report)>) -> Report {
    let mut all = Report::default();
    for (folder, mut report) in reports {
        let Some(folder) = folder else { return report };
        for finding in &mut report.findings {
            finding.package = Some(finding.package.as_ref().map_or(folder.clone(), |name| format!("{folder}: {name}")));
        }
        for change in &mut report.objects {
            change.package = Some(change.package.as_ref().map_or(folder.clone(), |name| format!("{folder}: {name}")));
        }
        all.objects.extend(report.objects);
        all.hidden += report.hidden;
        all.findings.extend(report.findings);
        all.sections.extend(report.sections.into_iter().map(|section| section.of(&folder)));
        for (key, list) in report.data {
            let Some(joined) = all.data.entry(key).or_insert(serde_json::json!([])).as_array_mut() else { continue };
            for mut item in list.as_array().cloned().unwrap_or_default() {
                item.as_object_mut().map(|row| row.insert("cluster".to_owned(), folder.clone().into()));
                joined.extend((!joined.contains(&item)).then_some(item));
            }
        }
    }
    all
}
