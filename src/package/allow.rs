//! `allow` in `kptfile`: findings that are accepted, each for a reason.

use anyhow::{Context as _, Result};

use super::{Allow, KPTFILE, Package};
use crate::context::Context;
use crate::kube::{ObjectRef, yaml};
use crate::release::paths;
use crate::report::{CheckId, Finding, Location, Report, Section};
use crate::text;

#[derive(Default)]
pub struct AllowList(Vec<Entry>);

struct Entry {
    check: CheckId,
    written: Allow,
    location: Location,
}

impl AllowList {
    /// Refuses an entry for a check that does not exist, which would allow nothing in silence.
    pub fn of(package: Option<&Package>) -> Result<Self> {
        let Some(package) = package.filter(|package| !package.kptfile.allow.is_empty()) else {
            return Ok(Self::default());
        };
        let path = package.dir.join(KPTFILE);
        let text = text::read(&path)?;
        let entry = |(index, written): (usize, &Allow)| {
            let line = yaml::line_of(&text, &["allow", &index.to_string()]);
            let location = Location { line, ..Location::file(paths::shown(&path)) };
            let check = CheckId::parse(&written.check).with_context(|| format!("the `allow` entry at {location}"))?;
            Ok(Entry { check, written: written.clone(), location })
        };
        package.kptfile.allow.iter().enumerate().map(entry).collect::<Result<_>>().map(Self)
    }

    /// Takes the allowed findings out of the report. An entry that allowed nothing gets a finding, if its check `ran`.
    pub fn apply(&self, context: &Context, report: &mut Report, ran: impl Fn(CheckId) -> bool) {
        let allowed: Vec<Finding> = report.findings.extract_if(.., |it| self.covering(it).is_some()).collect();
        for entry in self.0.iter().filter(|entry| ran(entry.check) && !allowed.iter().any(|it| entry.covers(it))) {
            report.findings.push(entry.unused(&report.findings));
        }
        if allowed.is_empty() {
            return;
        }
        context.status("Allowed", format!("{}, by {KPTFILE}", text::count(allowed.len(), "finding")));
        if context.verbose() {
            let row = |finding: &Finding| {
                let reason = self.covering(finding).map(|entry| entry.written.reason.clone());
                vec![finding.check.to_string(), finding.object.to_string(), reason.unwrap_or_default()]
            };
            let header = ["Check", "Object", "Reason"].map(str::to_owned).to_vec();
            let rows = allowed.iter().map(row).collect();
            report.sections.push(Section::Table { title: "Allowed".to_owned(), header, rows });
        }
    }

    fn covering(&self, finding: &Finding) -> Option<&Entry> {
        self.0.iter().find(|entry| entry.covers(finding))
    }
}

impl Entry {
    fn covers(&self, finding: &Finding) -> bool {
        self.check == finding.check && text::glob_matches(self.pattern(), &finding.object.to_string())
    }

    fn pattern(&self) -> &str {
        self.written.object.as_deref().unwrap_or("*")
    }

    fn unused(&self, remaining: &[Finding]) -> Finding {
        let message =
            format!("nothing needs this `allow` entry: no `{}` finding matches `{}`", self.check, self.pattern());
        let help = match remaining.iter().find(|finding| finding.check == self.check) {
            Some(other) => format!("remove it, or correct its `object`: that check does report {}", other.object),
            None => "remove it, so that it cannot hide a new fault".to_owned(),
        };
        let object = ObjectRef::other("Allow", self.check.name());
        Finding::warning(CheckId::AllowUnused, object, message).help(help).at(self.location.clone())
    }
}
