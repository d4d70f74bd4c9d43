//! `--baseline` and `--min-severity`: findings that the user asks not to see. They do not fail the run either.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;

use super::finding::{Detail, RENDERED};
use super::{Finding, Report, Severity};
use crate::util::error::problem;

#[derive(Debug, Default)]
pub struct Hiding {
    pub baseline: Baseline,
    pub min_severity: Option<Severity>,
    /// The folder that the command ran in, from which `--all` names packages.
    pub top: PathBuf,
}

/// The findings of an earlier report, each with the packages that had it.
#[derive(Debug, Default)]
pub struct Baseline(HashMap<Known, Vec<Option<String>>>);

/// What makes two findings the same. Files and lines move, so they do not count; new evidence may be a new fault.
#[derive(Debug, PartialEq, Eq, Hash, Deserialize)]
struct Known {
    check: String,
    severity: String,
    object: String,
    namespace: Option<String>,
    message: String,
    #[serde(default)]
    details: Vec<Detail>,
}

#[derive(Deserialize)]
struct BaselineFile {
    version: u64,
    findings: Vec<BaselineEntry>,
}

#[derive(Deserialize)]
struct BaselineEntry {
    package: Option<String>,
    #[serde(flatten)]
    known: Known,
}

impl Baseline {
    pub fn parse(text: &str) -> Result<Self> {
        const HELP: &str = "write one with `crdpack verify --format json > FILE`";
        let earlier: BaselineFile = serde_json::from_str(text).map_err(|error| {
            // The file may be anything, so nothing of it is repeated.
            problem(format!("it is not a JSON report of crdpack (line {})", error.line().max(1)), HELP)
        })?;
        if earlier.version != 1 {
            bail!(problem(format!("it is a report of version {}, and crdpack reads version 1", earlier.version), HELP));
        }
        let mut baseline = Self::default();
        for BaselineEntry { package, mut known } in earlier.findings {
            known.details.retain(|detail| detail.label != RENDERED);
            baseline.0.entry(known).or_default().push(package);
        }
        Ok(baseline)
    }

    fn packages_with(&self, finding: &Finding) -> &[Option<String>] {
        let known = Known {
            check: finding.check.to_string(),
            severity: finding.severity.name().to_owned(),
            object: finding.object.to_string(),
            namespace: finding.object.namespace.clone(),
            message: finding.message.clone(),
            details: finding.evidence().cloned().collect(),
        };
        self.0.get(&known).map_or(&[], Vec::as_slice)
    }
}

impl Hiding {
    /// `report` is about the folder `dir`.
    pub fn apply(&self, report: &mut Report, dir: &Path) {
        let before = report.findings.len();
        report.findings.retain(|finding| {
            let is_ours = |package: &Option<String>| match (package, &finding.package) {
                (Some(package), None) => self.is_folder_of(package, dir),
                (known, own) => known == own,
            };
            self.min_severity.is_none_or(|least| finding.severity <= least)
                && !self.baseline.packages_with(finding).iter().any(is_ours)
        });
        report.hidden += before - report.findings.len();
    }

    /// A baseline of all packages also serves a run in one package's folder.
    fn is_folder_of(&self, package: &str, dir: &Path) -> bool {
        if dir == self.top {
            return package == "." || dir.canonicalize().is_ok_and(|dir| dir.ends_with(package));
        }
        dir.strip_prefix(&self.top).unwrap_or(dir) == Path::new(package)
    }
}
