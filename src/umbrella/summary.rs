//! A row for each package: a table for people, and `packages` in JSON.

use serde::Serialize;

use crate::checks::umbrella::Package;
use crate::report::{CheckId, Finding, Report, Section, Severity};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    release: &'a str,
    namespace: &'a str,
    chart: Option<&'a str>,
    version: Option<&'a str>,
    crds: Option<usize>,
    errors: usize,
    warnings: usize,
    result: &'static str,
}

impl<'a> Row<'a> {
    fn new(package: &Package<'a>, findings: &[Finding], strict: bool) -> Self {
        let own = || findings.iter().filter(|finding| finding.package.as_deref() == Some(package.name));
        let count = |severity| own().filter(|finding| finding.severity == severity).count();
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        let is_partial = own().any(|finding| finding.check == CheckId::PackageUnverified);
        Self {
            name: package.name,
            release: &package.deployment.release_name,
            namespace: package.deployment.namespace,
            chart: package.inventory.map(|inventory| inventory.chart.as_str()),
            version: package.inventory.map(|inventory| inventory.version.as_str()),
            crds: package.inventory.map(|inventory| inventory.crds.len()),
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

pub fn add(report: &mut Report, packages: &[Package<'_>], strict: bool) {
    let selected = packages.iter().filter(|package| package.is_selected);
    let mut rows: Vec<Row<'_>> = selected.map(|package| Row::new(package, &report.findings, strict)).collect();
    rows.sort_by_key(|row| row.name);
    let header = ["Package", "Release", "Namespace", "Version", "CRDs", "Errors", "Warnings", "Result"];
    report.sections.push(Section::Table {
        title: "Packages".to_owned(),
        header: header.map(str::to_owned).to_vec(),
        rows: rows.iter().map(Row::cells).collect(),
    });
    report.data.insert("packages".to_owned(), serde_json::json!(rows));
}
