//! One thing that a check has to say.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::CheckId;
use crate::k8s::ObjectRef;
use crate::util::text::some_of;

/// What findings call the render with no profile.
pub const DEFAULT_PROFILE: &str = "default";
/// The label of the detail that holds a template's rendered lines.
pub(super) const RENDERED: &str = "rendered";
/// Stands between an archive's path and that of a file in it.
pub const IN_ARCHIVE: &str = "!/";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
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
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// In a report on several packages, the one that it is about.
    pub package: Option<String>,
    pub severity: Severity,
    pub check: CheckId,
    pub object: ObjectRef,
    pub message: String,
    pub details: Vec<Detail>,
    pub help: String,
    /// The first is the primary one.
    pub locations: Vec<Location>,
    /// The profiles that have it.
    pub profiles: Vec<String>,
    /// The message for several objects that have this fault, each with evidence of its own.
    pub cause: Option<String>,
    /// Set if `help` says to edit a file of the chart.
    pub edit: Option<EditHelp>,
}

/// Nobody can edit a file in an archive, so help that says to has a stand-in.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct EditHelp {
    /// The index of the file's location.
    location: usize,
    otherwise: String,
}

/// A line of evidence, such as `needs  widget.widgets.svc`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Detail {
    pub label: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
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

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}", self.file),
            None => f.write_str(&self.file),
        }
    }
}

/// A location and, for a template whose line is not certain, what it rendered there.
#[derive(Debug, Clone)]
pub struct Site {
    pub location: Location,
    pub rendered: Option<String>,
}

impl From<Location> for Site {
    fn from(location: Location) -> Self {
        Self { location, rendered: None }
    }
}

impl Finding {
    pub fn new(severity: Severity, check: CheckId, object: ObjectRef, message: impl Into<String>) -> Self {
        Self {
            package: None,
            severity,
            check,
            object,
            message: message.into(),
            details: Vec::new(),
            help: String::new(),
            locations: Vec::new(),
            profiles: Vec::new(),
            cause: None,
            edit: None,
        }
    }

    pub fn error(check: CheckId, object: ObjectRef, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, check, object, message)
    }

    pub fn warning(check: CheckId, object: ObjectRef, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, check, object, message)
    }

    pub fn note(check: CheckId, object: ObjectRef, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, check, object, message)
    }

    pub fn detail(mut self, label: &str, text: impl Into<String>) -> Self {
        self.details.push(Detail { label: label.to_owned(), text: text.into() });
        self
    }

    /// Names the first few of the `others` that have this fault, if there are any.
    pub fn also<T: ToString>(self, others: impl IntoIterator<Item = T>, shown: usize) -> Self {
        let others = some_of(others, shown);
        if others.is_empty() { self } else { self.detail("also", others) }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        (self.help, self.edit) = (help.into(), None);
        self
    }

    /// Help that is an edit to the file of the location that was added last, or else of the next to be added.
    pub fn edit(self, edit: impl Into<String>) -> Self {
        let edit = edit.into();
        let otherwise = format!("set a value that corrects this; if the chart has none, ask upstream to {edit}");
        self.edit_or(edit, otherwise)
    }

    /// The same, with what to do `otherwise`, where that file is in an archive.
    pub fn edit_or(mut self, edit: impl Into<String>, otherwise: impl Into<String>) -> Self {
        self.help = edit.into();
        self.edit = Some(EditHelp { location: self.locations.len().saturating_sub(1), otherwise: otherwise.into() });
        self
    }

    /// Once the locations say where the files are stored.
    pub fn fit_help_to_files(&mut self) {
        let is_in_archive =
            |edit: &EditHelp| self.locations.get(edit.location).is_some_and(|it| it.file.contains(IN_ARCHIVE));
        if let Some(edit) = self.edit.take_if(|edit| is_in_archive(edit)) {
            self.help = edit.otherwise;
        }
    }

    pub fn cause(mut self, cause: impl Into<String>) -> Self {
        self.cause = Some(cause.into());
        self
    }

    /// The details, less the rendered lines.
    pub(super) fn evidence(&self) -> impl Iterator<Item = &Detail> {
        self.details.iter().filter(|detail| detail.label != RENDERED)
    }

    /// Adds a location. Of the first, the rendered lines are kept too.
    pub fn at(mut self, site: impl Into<Site>) -> Self {
        let Site { location, rendered } = site.into();
        if let Some(rendered) = rendered.filter(|_| self.locations.is_empty()) {
            self = self.detail(RENDERED, rendered);
        }
        self.locations.push(location);
        self
    }

    /// Takes out the rendered lines of the primary location.
    pub fn take_rendered(&mut self) -> Option<Detail> {
        let index = self.details.iter().position(|detail| detail.label == RENDERED)?;
        Some(self.details.remove(index))
    }

    /// The message, the evidence and the remedy as plain lines, for formats that have one field for all.
    pub(super) fn full_text(&self) -> String {
        let mut lines = vec![format!("{}: {}", self.object.in_full(), self.message)];
        lines.extend(self.evidence().map(|detail| format!("{}: {}", detail.label, detail.text)));
        lines.extend(self.shown_profiles().map(|profiles| format!("profiles: {profiles}")));
        lines.extend((!self.help.is_empty()).then(|| format!("help: {}", self.help)));
        lines.join("\n")
    }

    /// The profiles that have it, unless that is only the defaults.
    pub(super) fn shown_profiles(&self) -> Option<String> {
        self.profiles.iter().any(|profile| profile != DEFAULT_PROFILE).then(|| self.profiles.join(", "))
    }
}
