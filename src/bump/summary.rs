//! What a bump tells people: its report, which in Markdown is a merge request's description, and its changelog entry.

use serde_json::{Value, json};

use super::previous::Previous;
use super::{Conclusion, Moved};
use crate::bump::merge::{EventKind, Followed, Move};
use crate::package::tree::{FileChange, Tree};
use crate::package::{allow, own_version};
use crate::release::compare;
use crate::report::{CheckId, Finding, Report, Section, Severity};
use crate::util::context::{Context, Outcome};
use crate::util::text::{count, some_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Written,
    DryRun,
    /// By a breaking change.
    Stopped,
}

pub struct Summary<'a> {
    pub from: String,
    pub to: String,
    pub previous: &'a Previous,
    pub moved: &'a Moved,
    /// How the release differs from the last.
    pub changes: Report,
    /// What `verify` says, unless conflicts kept it from running.
    pub checks: Option<Report>,
    pub conflicts: Vec<Finding>,
    pub ending: Ending,
}

/// The files that change, and how.
pub fn files(tree: &Tree) -> Vec<(String, &'static str)> {
    let named = |(path, change): (&str, FileChange)| match change {
        FileChange::Added => (path.to_owned(), "added"),
        FileChange::Modified => (path.to_owned(), "updated"),
        FileChange::Removed => (path.to_owned(), "removed"),
    };
    tree.changes().into_iter().map(named).collect()
}

impl Summary<'_> {
    pub fn add_to_changelog(&self, tree: &mut Tree, messages: &[String]) {
        let Followed { versions, charts, images, .. } = &self.moved.followed;
        let updated = |what: &str, it: &Move| format!("Updated {what} from {} to {}", it.from, it.to);
        let upstream = Move::new(self.name(), &self.from, &self.to);
        let charts = [&upstream].into_iter().filter(|it| it.from != it.to).chain(charts);
        let mut items: Vec<String> = charts.map(|it| updated(&format!("the {} chart", it.what), it)).collect();
        items.extend(versions.iter().filter(|it| it.what == "appVersion").map(|it| updated("the application", it)));
        items.extend(images.iter().map(|it| updated(&it.what, it)));
        items.extend_from_slice(messages);
        let objects = |wanted: &dyn Fn(&Finding) -> bool| {
            let findings = self.changes.findings.iter().filter(|finding| wanted(finding));
            let names = findings.map(|finding| &finding.object.name);
            some_of(names.collect::<std::collections::BTreeSet<_>>(), 6)
        };
        let is_crd = |finding: &Finding| finding.object.kind == crate::crd::KIND;
        let lists = [
            ("Added CRDs", objects(&|it| it.check == CheckId::CrdAdded)),
            ("Removed CRDs", objects(&|it| it.check == CheckId::CrdRemoved)),
            (
                "Breaking changes to CRDs",
                objects(&|it| it.severity == Severity::Error && it.check != CheckId::CrdRemoved && is_crd(it)),
            ),
            ("Other breaking changes", objects(&|it| it.severity == Severity::Error && !is_crd(it))),
        ];
        items.extend(
            lists.iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}")),
        );

        if self.moved.chart.version() != self.previous.chart.version() {
            own_version::add_to_changelog(tree, self.moved.chart.version(), &items);
        }
    }

    pub fn conclude(self, context: &Context, files: Vec<(String, &str)>) -> Conclusion {
        let has_warnings = self.changes.count(Severity::Warning) > 0;
        let fails = self.ending == Ending::Stopped
            || (context.strict && has_warnings)
            || self.checks.as_ref().is_none_or(|checks| checks.outcome(context) == Outcome::Failed);
        let (verdict, sections, data) = (self.verdict(), self.sections(context, &files), self.data(&files));
        let [name, from, to] = self.step();
        let heading = format!("# Update {name} from {from} to {to}\n\n{}.\n\n", self.standing().join(". "));

        let mut report = self.changes;
        let entries = (self.ending == Ending::Stopped).then(|| allow::entries_for(context, &report));
        report.sections.splice(..0, sections);
        report.sections.extend(entries);
        report.data.insert("bump".into(), data);
        if self.ending != Ending::Stopped {
            report.findings.extend(self.checks.into_iter().flat_map(|checks| checks.findings));
            self.moved.plan.remarks.say(context);
        }
        report.findings.extend(self.conflicts);
        report.verdict = Some(compare::verdict(&report));
        compare::abridge(context, &mut report);
        let outcome = if fails { Outcome::Failed } else { Outcome::Passed };
        Conclusion { report, outcome, heading, ending: Some(self.ending), verdict }
    }

    fn name(&self) -> &str {
        self.moved.plan.upstream.name()
    }

    /// Upstream's name, old version and new one; the package's, if upstream stays.
    fn step(&self) -> [&str; 3] {
        match self.from == self.to {
            true => [self.moved.chart.name(), self.previous.chart.version(), self.moved.chart.version()],
            false => [self.name(), &self.from, &self.to],
        }
    }

    fn verdict(&self) -> String {
        let [name, from, to] = self.step();
        let step = format!("{name} {from} -> {to}");
        match self.ending {
            Ending::Stopped => {
                format!(
                    "{step} has {}, so nothing was written",
                    count(compare::count_changes(&self.changes, Severity::Error), "breaking change")
                )
            }
            _ => format!("{step}. {}", self.standing().join(". ")),
        }
    }

    /// A few short sentences on how it went.
    fn standing(&self) -> Vec<String> {
        let checks = match &self.checks {
            Some(checks) => {
                let (errors, warnings) = (checks.count(Severity::Error), checks.count(Severity::Warning));
                match checks.hidden {
                    0 => format!("Verified: {}, {}", count(errors, "error"), count(warnings, "warning")),
                    earlier => format!(
                        "Verified: {}, {}, and {} from before, which `crdpack verify` shows",
                        count(errors, "new error"),
                        count(warnings, "new warning"),
                        count(earlier, "finding")
                    ),
                }
            }
            None => format!("Not verified: {} with conflicts to resolve", count(self.conflicts.len(), "file")),
        };
        let written = match self.ending {
            Ending::Written => None,
            Ending::DryRun => Some("A dry run: nothing was written".to_owned()),
            Ending::Stopped => Some("Stopped by the breaking changes: nothing was written".to_owned()),
        };
        [format!("Compared: {}", compare::tally(&self.changes)), checks].into_iter().chain(written).collect()
    }

    /// Each version string that moves, as what it is, its old value and its new one.
    fn versions(&self) -> Vec<[&str; 3]> {
        let followed =
            self.moved.followed.versions.iter().chain(&self.moved.followed.charts).chain(&self.moved.followed.images);
        let mut versions = vec![
            ["upstream", &self.from, &self.to],
            ["version", self.previous.chart.version(), self.moved.chart.version()],
        ];
        versions.extend(followed.map(|it| [it.what.as_str(), &it.from, &it.to]));
        versions.retain(|[_, from, to]| from != to);
        versions
    }

    fn left(&self) -> Vec<String> {
        let version = self.moved.chart.version();
        let stays = (version == self.previous.chart.version())
            .then(|| format!("the package's own version stays at {version}: raise it before publishing"));
        let sources = self
            .moved
            .plan
            .lock
            .sources
            .iter()
            .filter(|pin| self.from != self.to && self.previous.lock.sources.contains(pin));
        let sources = sources.map(|pin| format!("the CRD source {} has no `{{version}}` to follow", pin.source));
        stays.into_iter().chain(sources).chain(self.moved.followed.left.iter().map(ToString::to_string)).collect()
    }

    fn sections(&self, context: &Context, files: &[(String, &str)]) -> Vec<Section> {
        let rows = self.versions().into_iter().map(|row| row.map(str::to_owned).into()).collect();
        let merged = self.moved.merged.iter().filter(|event| event.kind != EventKind::Conflict);
        let files = files.iter().filter(|_| self.ending == Ending::DryRun || context.verbose());
        let mut sections = vec![Section::table("Versions", &["What", "Old", "New"], rows)];
        sections.extend(Section::list("Left as it was", self.left()));
        sections.extend(Section::list("Merged", merged.map(|it| format!("{}: {}", it.path, it.what)).collect()));
        sections.extend(Section::list("Files", files.map(|(path, change)| format!("{path}: {change}")).collect()));
        sections
    }

    fn data(&self, files: &[(String, &str)]) -> Value {
        let merged = self.moved.merged.iter().map(|event| json!({"file": event.path, "what": event.what}));
        json!({
            "chart": self.name(),
            "from": self.from,
            "to": self.to,
            "written": self.ending == Ending::Written,
            "versions": Value::from_iter(self.versions().iter().map(|[what, old, new]| json!({"what": what, "old": old, "new": new}))),
            "earlierFindings": self.checks.as_ref().map(|checks| checks.hidden),
            "left": self.left(),
            "merged": Value::from_iter(merged),
            "files": Value::from_iter(files.iter().map(|(file, change)| json!({"file": file, "change": change}))),
        })
    }
}
