//! `allow`: findings that are accepted, each for a reason.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::Allow;
use crate::context::Context;
use crate::error::problem;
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
    owner: Owner,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Package,
    /// The entry is in a shared file, so another package may need it.
    Team,
}

impl AllowList {
    /// Refuses an entry for a check that does not exist, which would allow nothing in silence.
    pub fn add(&mut self, entries: &[Allow], path: &Path, owner: Owner) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let text = text::read(path)?;
        for (index, written) in entries.iter().enumerate() {
            let line = yaml::line_of(&text, &["allow", &index.to_string()]);
            let location = Location { line, ..Location::file(paths::shown(path)) };
            let check = CheckId::parse(&written.check).with_context(|| format!("the `allow` entry at {location}"))?;
            if written.reason.trim().is_empty() {
                let message = format!("the `allow` entry at {location} has no reason");
                bail!(problem(message, "say why the finding is acceptable"));
            }
            self.0.push(Entry { check, written: written.clone(), location, owner });
        }
        Ok(())
    }

    /// Takes the allowed findings out of the report. An entry that allowed nothing gets a finding, if its check `ran`.
    pub fn apply(&self, context: &Context, report: &mut Report, ran: impl Fn(CheckId) -> bool) {
        let allowed: Vec<Finding> = report.findings.extract_if(.., |it| self.covering(it).is_some()).collect();
        let own = self.0.iter().filter(|entry| entry.owner == Owner::Package);
        for entry in own.filter(|entry| ran(entry.check) && !allowed.iter().any(|it| entry.covers(it))) {
            report.findings.push(entry.unused(&report.findings));
        }
        if allowed.is_empty() {
            return;
        }
        let entries = allowed.iter().filter_map(|finding| self.covering(finding));
        let files: BTreeSet<&str> = entries.filter_map(|entry| entry.location.file.rsplit('/').next()).collect();
        context.status("Allowed", format!("{}, by {}", text::count(allowed.len(), "finding"), text::some_of(files, 3)));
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
