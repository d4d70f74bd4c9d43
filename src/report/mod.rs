//! Findings, and one file a format.

mod anchoring;
mod check_id;
mod codequality;
mod explanation;
mod finding;
mod fitting;
mod fold;
mod hiding;
mod json;
mod junit;
mod markdown;
mod mask;
mod objects;
mod sarif;
mod text;

pub use check_id::{Area, CheckId};
pub use finding::{DEFAULT_PROFILE, Finding, IN_ARCHIVE, Location, Severity, Site};
pub use fold::{grouped, name_after};
pub use hiding::{Baseline, Hiding};
pub use mask::{MASK, Mask};
pub use objects::{Difference, ObjectChange};
pub use text::style_in_diff;

use serde_json::Value;

use crate::util::text::count;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Junit,
    Markdown,
    Codequality,
}

/// What a command found.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What an upgrade adds, removes and changes.
    pub objects: Vec<ObjectChange>,
    /// Printed after the findings.
    pub sections: Vec<Section>,
    /// How many of the last sections sum the report up. Markdown starts with them.
    pub summary_sections: usize,
    /// More top-level keys for `--format json`.
    pub data: serde_json::Map<String, Value>,
    /// The command checks nothing, so "0 errors" would be no news.
    pub is_listing: bool,
    /// How many findings the user asked not to see.
    pub hidden: usize,
    /// Markdown opens with it, and folds the rest.
    pub verdict: Option<Verdict>,
    /// The command could not do its work, and the one finding says why.
    pub is_unfinished: bool,
}

#[derive(Debug, Clone)]
pub struct Verdict {
    pub headline: String,
    pub lines: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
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

impl Section {
    /// None if there are no items.
    pub fn list(title: &str, items: Vec<String>) -> Option<Self> {
        (!items.is_empty()).then(|| Self::List { title: title.to_owned(), items })
    }

    pub fn table(title: impl Into<String>, header: &[&str], rows: Vec<Vec<String>>) -> Self {
        Self::Table { title: title.into(), header: header.iter().map(ToString::to_string).collect(), rows }
    }

    /// A table of the rows that JSON has as `packages`. Each column shows the key of its name, and `Package` shows `name`.
    pub fn packages(header: &[&str], rows: &[Value]) -> Self {
        let cell = |row: &Value, column: &str| match &row[column.replace("Package", "name").to_lowercase()] {
            Value::Null => "-".to_owned(),
            Value::String(text) => text.clone(),
            number => number.to_string(),
        };
        let cells = |row: &Value| header.iter().map(|column| cell(row, column)).collect();
        Self::table("Packages", header, rows.iter().map(cells).collect())
    }

    fn title(&self) -> &str {
        let (Self::List { title, .. } | Self::Table { title, .. } | Self::Drawing { title, .. }) = self;
        title
    }

    /// The section, as one of a package or a cluster.
    pub fn of(mut self, owner: &str) -> Self {
        let (Self::List { title, .. } | Self::Table { title, .. } | Self::Drawing { title, .. }) = &mut self;
        *title = format!("{owner}: {title}");
        self
    }
}

impl From<Vec<Finding>> for Report {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}

impl Report {
    pub fn listing() -> Self {
        Self { is_listing: true, ..Self::default() }
    }

    pub fn append(&mut self, other: Self) {
        self.findings.extend(other.findings);
        self.objects.extend(other.objects);
        self.sections.extend(other.sections);
        self.data.extend(other.data);
        self.hidden += other.hidden;
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.findings.iter().filter(|finding| finding.severity == severity).count()
    }

    pub fn render(&self, format: Format, strict: bool, verbose: bool) -> String {
        match format {
            Format::Text => text::render(self, verbose),
            Format::Json => json::render(self),
            Format::Sarif => sarif::render(self),
            Format::Junit => junit::render(self, strict),
            Format::Markdown => markdown::render(self, verbose),
            Format::Codequality => codequality::render(self),
        }
    }

    /// "1 error, 0 warnings, 2 notes".
    fn tally(&self) -> String {
        let counts = [Severity::Error, Severity::Warning, Severity::Note].map(|it| count(self.count(it), it.name()));
        let hidden = if self.hidden == 0 { String::new() } else { format!("; {} hidden", self.hidden) };
        counts.join(", ") + &hidden
    }
}
