//! How one package's bump ended: printed by itself, or as a part of the report on many.

use anyhow::Result;
use serde_json::json;

use super::pin;
use super::summary::Ending;
use crate::package::Lock;
use crate::report::{Format, Report};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;

pub struct Conclusion {
    pub report: Report,
    /// Breaking changes that were allowed are still errors in the report, but they do not decide this.
    pub outcome: Outcome,
    /// What Markdown starts with.
    pub heading: String,
    /// None if there was nothing to move, or the bump could not start.
    pub ending: Option<Ending>,
    /// One line on how it went.
    pub verdict: String,
}

impl Conclusion {
    pub fn unchanged(lock: &Lock) -> Self {
        let (name, version) = (lock.upstream_name().unwrap_or_default(), pin::locked_version(lock));
        let mut report = Report::default();
        report.data.insert("bump".into(), json!({"chart": name, "from": version, "to": version, "written": false}));
        let verdict = match lock.upstream {
            Some(_) => format!("the package is already at {name} {version}"),
            None => "nothing has moved, and the package has no upstream".to_owned(),
        };
        Self { report, outcome: Outcome::Passed, heading: String::new(), ending: None, verdict }
    }

    /// The findings say what must be mended first.
    pub fn refused(report: Report) -> Self {
        let verdict = "nothing was written".to_owned();
        Self { report, outcome: Outcome::Failed, heading: String::new(), ending: None, verdict }
    }

    pub fn print(self, context: &Context) -> Result<Outcome> {
        if self.ending.is_none() && self.outcome == Outcome::Passed {
            context.status("Unchanged", &self.verdict);
            if matches!(context.format, Format::Text | Format::Markdown) {
                return Ok(self.outcome);
            }
        }
        if context.format == Format::Markdown {
            context.print(&self.heading)?;
        }
        let _ = self.report.print(context)?;
        match self.ending {
            Some(Ending::Stopped) => context.error(&problem(
                self.verdict,
                "accept each one with its `allow` entry from the report, or all with --allow-breaking",
            )),
            Some(Ending::DryRun) => context.status("Planned", self.verdict),
            Some(Ending::Written) => context.status("Bumped", self.verdict),
            None => {}
        }
        Ok(self.outcome)
    }
}
