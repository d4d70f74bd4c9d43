//! One thing that a check has to say.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The release will fail, or lose data.
    Error,
    /// It probably will, or will later.
    Warning,
    /// It cannot be known before run time.
    Note,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        }
    }
}

/// The fields stand in the order that findings sort by.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Finding {
    /// In a report on several packages, the one that it is about.
    pub package: Option<String>,
    pub severity: Severity,
    pub check: String,
    /// `Kind/name`.
    pub object: String,
    pub message: String,
    pub details: Vec<Detail>,
    pub help: String,
    /// The first is the primary one.
    pub locations: Vec<Location>,
    /// The profiles that have it.
    pub profiles: Vec<String>,
}

/// A line of evidence, such as `needs  widget.widgets.svc`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Detail {
    pub label: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    /// Given only where it is certain.
    pub line: Option<usize>,
}

impl Location {
    pub fn file(file: impl Into<String>) -> Self {
        Self { file: file.into(), line: None }
    }
}

impl Finding {
    pub fn new(severity: Severity, check: &str, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            package: None,
            severity,
            check: check.to_owned(),
            object: object.into(),
            message: message.into(),
            details: Vec::new(),
            help: String::new(),
            locations: Vec::new(),
            profiles: Vec::new(),
        }
    }

    pub fn error(check: &str, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, check, object, message)
    }

    pub fn warning(check: &str, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, check, object, message)
    }

    pub fn note(check: &str, object: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, check, object, message)
    }

    pub fn detail(mut self, label: &str, text: impl Into<String>) -> Self {
        self.details.push(Detail { label: label.to_owned(), text: text.into() });
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = help.into();
        self
    }

    pub fn at(mut self, location: Location) -> Self {
        self.locations.push(location);
        self
    }
}
