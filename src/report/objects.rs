//! An object that an upgrade adds, removes or changes.

use crate::k8s::ObjectRef;

#[derive(Debug, Clone)]
pub struct ObjectChange {
    /// In a report on several packages, the one that has it.
    pub package: Option<String>,
    pub object: ObjectRef,
    pub change: Difference,
    /// The hunks of a unified diff. Empty for an object that is removed.
    pub diff: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Difference {
    Added,
    Removed,
    Changed,
}

impl Difference {
    pub fn name(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed => "changed",
        }
    }
}

impl ObjectChange {
    /// `package: Kind/name in namespace`.
    pub(super) fn title(&self) -> String {
        match &self.package {
            Some(package) => format!("{package}: {}", self.object.in_full()),
            None => self.object.in_full(),
        }
    }
}
