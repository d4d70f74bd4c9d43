//! Findings, and one file a format.

mod finding;
mod json;
mod text;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use finding::{Finding, Location, Severity};

use crate::context::{Context, Outcome};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Junit,
    Markdown,
}

/// What a command found.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// Printed after the findings, in the formats that people read.
    pub sections: Vec<Section>,
    /// More top-level keys for `--format json`.
    pub data: serde_json::Map<String, serde_json::Value>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Section {
    List {
        title: String,
        items: Vec<String>,
    },
    Table {
        title: String,
        header: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// Lines whose alignment matters.
    Drawing {
        title: String,
        text: String,
    },
}

impl From<Vec<Finding>> for Report {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn outcome(&self, context: &Context) -> Outcome {
        let fails = self.count(Severity::Error) > 0 || (context.strict && self.count(Severity::Warning) > 0);
        if fails { Outcome::Failed } else { Outcome::Passed }
    }

    /// Writes the report to stdout in the format asked for, in a stable order.
    pub fn print(mut self, context: &Context) -> Result<Outcome> {
        self.findings.sort();
        context.print(&match context.format {
            Format::Text => text::render(&self),
            _ => json::render(&self),
        })?;
        Ok(self.outcome(context))
    }
}
