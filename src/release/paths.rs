//! Checks name a file as Helm does; a report names it so that it opens from where the command ran.

use std::collections::BTreeSet;
use std::path::Path;

use crate::helm::chart::Chart;
use crate::k8s::Object;
use crate::report::{Finding, IN_ARCHIVE, Report};

/// A chart, and where it was loaded from.
pub struct ChartRoot<'a>(&'a Chart, String);

impl<'a> ChartRoot<'a> {
    pub fn new(chart: &'a Chart, path: &Path) -> Self {
        let prefix = match shown(path) {
            root if !path.is_dir() => root + IN_ARCHIVE,
            root if root.is_empty() => root,
            root => format!("{}/", root.trim_end_matches('/')),
        };
        Self(chart, prefix)
    }

    pub fn join(&self, file: &str) -> String {
        format!("{}{}", self.1, stored_path(self.0, file))
    }
}

/// Rewrites the locations in `chart`, which was loaded from `path`. Those of `outside` objects are right already.
pub fn resolve<'a>(report: &mut Report, chart: &Chart, path: &Path, outside: impl IntoIterator<Item = &'a Object>) {
    let root = ChartRoot::new(chart, path);
    let outside: BTreeSet<&String> = outside.into_iter().map(|it| &it.origin.file).collect();
    for location in report.findings.iter_mut().flat_map(|finding| &mut finding.locations) {
        if !outside.contains(&location.file) {
            location.file = root.join(&location.file);
        }
    }
    report.findings.iter_mut().for_each(Finding::fit_help_to_files);
}

/// With forward slashes, and with no `./` in front.
pub fn shown(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).display().to_string().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Helm puts a subchart's files under its alias, whatever folder or archive holds them.
fn stored_path(chart: &Chart, file: &str) -> String {
    let in_subchart = file.strip_prefix("charts/").and_then(|rest| rest.split_once('/')).and_then(|(key, inner)| {
        let subchart = chart.subcharts().ok()?.iter().find(|subchart| subchart.key() == key)?;
        let separator = if chart.files().contains_key(&subchart.path) { IN_ARCHIVE } else { "/" };
        Some(format!("{}{separator}{}", subchart.path, stored_path(&subchart.chart, inner)))
    });
    in_subchart.unwrap_or_else(|| file.to_owned())
}
