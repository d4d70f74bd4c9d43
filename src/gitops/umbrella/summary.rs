//! A row for each package: a table for people, and `packages` in JSON.

use serde_json::{Value, json};

use super::plan::Entry;
use super::rendered::RenderedPackage;
use crate::k8s::{Object, images};
use crate::report::{CheckId, Finding, Report, Section, Severity};

/// How a package came out of its checks. `version` is its chart's, if that was rendered.
pub fn row(entry: &Entry<'_>, version: Option<&str>, findings: &[Finding], strict: bool) -> Value {
    let own = || findings.iter().filter(|finding| finding.package.as_ref() == Some(&entry.name));
    let errors = own().filter(|finding| finding.severity == Severity::Error).count();
    let warnings = own().filter(|finding| finding.severity == Severity::Warning).count();
    let is_partial = own().any(|it| it.check == CheckId::PackageUnverified && it.severity != Severity::Note);
    let result = match errors {
        1.. => "failed",
        0 if version.is_none() || is_partial => "not verified",
        0 if strict && warnings > 0 => "failed",
        0 => "passed",
    };
    json!({
        "name": entry.name, "release": entry.deployment.release_name, "namespace": entry.deployment.namespace,
        "version": version, "errors": errors, "warnings": warnings, "result": result,
    })
}

pub fn add(
    report: &mut Report,
    entries: &[Entry<'_>],
    renders: &[Option<&RenderedPackage>],
    own: &[Object],
    strict: bool,
) {
    let mut selected: Vec<_> = entries.iter().zip(renders).filter(|(entry, _)| entry.is_selected).collect();
    selected.sort_by_key(|(entry, _)| &entry.name);
    let mut rows = Vec::new();
    let mut images = images::references(own);
    for (entry, rendered) in selected {
        let mut row = row(entry, rendered.map(|it| it.inventory.version.as_str()), &report.findings, strict);
        row["chart"] = json!(rendered.map(|it| &it.inventory.chart));
        row["crds"] = json!(rendered.map(|it| it.inventory.crds.len()));
        row["images"] = json!(rendered.map(|it| &it.images));
        rows.push(row);
        images.extend(rendered.iter().flat_map(|it| it.images.clone()));
    }
    let header = ["Package", "Release", "Namespace", "Version", "CRDs", "Errors", "Warnings", "Result"];
    report.sections.push(Section::packages(&header, &rows));
    report.data.insert("images".to_owned(), json!(images));
    report.data.insert("packages".to_owned(), rows.into());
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
            let Some(joined) = all.data.entry(key).or_insert(json!([])).as_array_mut() else { continue };
            for mut item in list.as_array().cloned().unwrap_or_default() {
                item.as_object_mut().map(|row| row.insert("cluster".to_owned(), folder.clone().into()));
                joined.extend((!joined.contains(&item)).then_some(item));
            }
        }
    }
    all
}
