//! `allow`: findings that are accepted, each for a reason.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::Allow;
use crate::crd::diff::fields;
use crate::k8s::ObjectRef;
use crate::release::paths;
use crate::report::{CheckId, Finding, Location, Report, Section};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

#[derive(Default)]
pub struct AllowList(Vec<AllowEntry>);

struct AllowEntry {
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
            self.0.push(AllowEntry { check, written: written.clone(), location, owner });
        }
        Ok(())
    }

    /// Takes the allowed findings out of the report. An entry that allowed nothing gets a finding, if its check `ran`.
    pub fn apply(&self, context: &Context, report: &mut Report, ran: impl Fn(CheckId) -> bool) {
        let allowed: Vec<Finding> = report.findings.extract_if(.., |it| self.covering(it).is_some()).collect();
        let own = self.0.iter().filter(|entry| entry.owner == Owner::Package);
        for entry in own.filter(|entry| ran(entry.check) && !allowed.iter().any(|it| entry.covers(it))) {
            // It allows a part of a finding whose other fields still need an entry.
            if report.findings.iter().any(|it| entry.covers(it)) {
                continue;
            }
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
            let rows = allowed.iter().map(row).collect();
            report.sections.push(Section::table("Allowed", &["Check", "Object", "Reason"], rows));
        }
    }

    fn covering(&self, finding: &Finding) -> Option<&AllowEntry> {
        let entries = || self.0.iter().filter(|entry| entry.covers(finding));
        // A change at several fields is one finding, and each of them has to be allowed.
        let is_whole = fields(finding).all(|field| entries().any(|entry| entry.covers_field(field)));
        entries().next().filter(|_| is_whole)
    }
}

impl AllowEntry {
    fn covers(&self, finding: &Finding) -> bool {
        self.check == finding.check
            && text::glob_matches(self.pattern(), &finding.object.to_string())
            && (self.written.field.is_none() || fields(finding).any(|field| self.covers_field(field)))
    }

    /// The `[]` of a list is no pattern.
    fn covers_field(&self, field: &str) -> bool {
        self.written.field.as_ref().is_none_or(|pattern| text::glob_matches(&pattern.replace("[]", "[[][]]"), field))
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

/// The entries that would accept a report's breaking changes, for a person to review and give reasons.
pub fn entries_for(context: &Context, report: &Report) -> Section {
    const SHOWN: usize = 12;
    let mut lines = Vec::new();
    for finding in report.findings.iter().filter(|finding| finding.severity == crate::report::Severity::Error) {
        let mut each: Vec<Option<&str>> = fields(finding).map(Some).collect();
        each.extend(each.is_empty().then_some(None));
        for field in each {
            let field = field.map(|field| format!(", field: {}", serde_json::json!(field))).unwrap_or_default();
            let object = serde_json::json!(finding.object.to_string());
            lines.push(format!("  - {{check: {}, object: {object}{field}, reason: \"\"}}", finding.check));
        }
    }
    let mut seen = BTreeSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    if lines.len() > SHOWN && !context.verbose() {
        let more =
            format!("  # and {} more, which -v shows; `object` and `field` take * as a wildcard", lines.len() - SHOWN);
        lines.splice(SHOWN.., [more]);
    }
    let title =
        "Entries for `allow`, at the top level of kptfile: review each breaking change, and give a reason".to_owned();
    Section::Drawing { title, text: format!("allow:\n{}", lines.join("\n")) }
}
