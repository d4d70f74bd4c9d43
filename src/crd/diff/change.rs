//! One difference between two CRDs, with its verdict.

use serde_json::Value;

use crate::report::{CheckId, Severity};
use crate::util::text::some_of;
use crate::yaml;

#[derive(Debug, Clone)]
pub struct SchemaChange<'a> {
    pub severity: Severity,
    pub check: CheckId,
    /// Changes that say the same here are reported together.
    pub what: String,
    /// What follows from it, where that is not plain.
    pub effect: Option<String>,
    /// What it means for going back to the old release.
    pub downgrade: &'static str,
    pub help: &'static str,
    pub version: Option<&'a str>,
    /// The field of a custom resource, such as `spec.rules[].name`.
    pub path: Option<String>,
    pub hits: Hits,
}

/// Which custom resources a change hits.
#[derive(Debug, Clone, PartialEq)]
pub enum Hits {
    /// Objects cannot tell: it is about clients, or about what a field means.
    Unknown,
    /// All, and it fails or deletes the CRD even if there are none.
    Every,
    /// All, and it is harmless if there are none.
    OfKind,
    WrittenIn(String),
    /// Those that have the field.
    Setting,
    /// Those that have the field's parent, and not the field.
    Lacking,
    /// Those with something at or below the field that the new schema drops.
    Pruned,
    Null,
    /// Those whose field fails these keywords.
    Failing(Value),
}

pub const REVERSIBLE: &str = "restores the old behaviour, and loses nothing";

impl<'a> SchemaChange<'a> {
    fn new(severity: Severity, check: CheckId, what: String, help: &'static str) -> Self {
        Self {
            severity,
            check,
            what,
            effect: None,
            downgrade: REVERSIBLE,
            help,
            version: None,
            path: None,
            hits: Hits::Unknown,
        }
    }

    pub fn breaking(check: CheckId, what: impl Into<String>, help: &'static str) -> Self {
        Self::new(Severity::Error, check, what.into(), help)
    }

    pub fn review(check: CheckId, what: impl Into<String>, help: &'static str) -> Self {
        Self::new(Severity::Warning, check, what.into(), help)
    }

    pub fn safe(check: CheckId, what: impl Into<String>) -> Self {
        Self::new(Severity::Note, check, what.into(), "nothing to do")
    }

    /// The schema rejects something that it accepted.
    pub fn narrows(check: CheckId, what: impl Into<String>) -> Self {
        Self::breaking(check, what, "correct the objects and manifests that no longer fit before upgrading")
            .downgrade("the old schema accepts what this one does, so nothing is lost")
    }

    /// The schema drops data that it kept.
    pub fn drops(check: CheckId, what: &str) -> Self {
        Self::breaking(check, what, "back up the objects that hold such data, and move it before upgrading")
            .downgrade("data that was dropped since the upgrade does not come back")
            .hits(Hits::Pruned)
    }

    /// The schema may reject something that it accepted; only real objects can tell.
    pub fn may_narrow(check: CheckId, what: impl Into<String>) -> Self {
        Self::review(check, what, "try your objects against the new CRD with `kubectl apply --dry-run=server`")
            .downgrade("objects written in between may not fit the old schema")
    }

    /// The schema accepts all that it did, and more.
    pub fn widens(check: CheckId, what: impl Into<String>) -> Self {
        Self::safe(check, what).downgrade("objects that make use of it do not fit the old schema")
    }

    pub fn effect(self, effect: impl Into<String>) -> Self {
        Self { effect: Some(effect.into()), ..self }
    }

    pub fn downgrade(self, downgrade: &'static str) -> Self {
        Self { downgrade, ..self }
    }

    pub fn hits(self, hits: Hits) -> Self {
        Self { hits, ..self }
    }

    pub fn in_version(self, version: &'a str) -> Self {
        Self { version: Some(version), ..self }
    }
}

/// "`maximum` goes from `5` to `3`", or the like for a keyword that comes or goes.
pub fn transition(subject: &str, old: &Value, new: &Value) -> String {
    match (old, new) {
        (Value::Null, _) => format!("`{subject}` is set to {}", brief(new)),
        (_, Value::Null) => format!("`{subject}` is removed; it was {}", brief(old)),
        _ if old.is_string() != new.is_string() => {
            format!("`{subject}` goes from `{}` to `{}`", yaml::inline(old), yaml::inline(new))
        }
        _ => format!("`{subject}` goes from {} to {}", brief(old), brief(new)),
    }
}

/// A value on one line, cut short if it is long.
pub fn brief(value: &Value) -> String {
    const LONGEST: usize = 100;
    let text = value.as_str().filter(|text| !text.is_empty()).map_or_else(|| yaml::inline(value), one_line);
    match text.char_indices().nth(LONGEST) {
        Some((at, _)) => format!("`{}…`", &text[..at]),
        None => format!("`{text}`"),
    }
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

pub fn listed<'a>(values: impl IntoIterator<Item = &'a Value>) -> String {
    some_of(values.into_iter().map(brief), 8)
}
