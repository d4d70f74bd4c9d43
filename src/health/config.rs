//! The `health` section of `kptfile`. The comments on its fields are also what editors show.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::util::error::problem;

/// How `health` and `status` judge this package's objects.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct HealthConfig {
    /// Corrections to what is inferred about a kind, by `Kind` or `Kind.group`.
    pub kinds: BTreeMap<KindName, KindOverride>,
    /// Objects that are healthy only while others are.
    pub dependencies: Vec<HealthDependency>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct KindOverride {
    /// With `false`, only what is written here counts; and if that is nothing, the kind has no signal.
    pub infer: bool,
    pub conditions: Option<ConditionOverride>,
    /// What the values of a field mean, by its path, such as `status.phase`.
    pub fields: BTreeMap<String, FieldOverride>,
    /// Paths of fields that say nothing about health.
    pub ignore: Vec<String>,
}

impl Default for KindOverride {
    fn default() -> Self {
        Self { infer: true, conditions: None, fields: BTreeMap::new(), ignore: Vec::new() }
    }
}

/// Condition types, by what they mean.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct ConditionOverride {
    /// All of these must be True.
    pub ready: Vec<String>,
    /// When one is True, the object is Degraded.
    pub degraded: Vec<String>,
    /// When one is True, the object is Progressing.
    pub progressing: Vec<String>,
    /// When one is True, the object is Suspended.
    pub suspended: Vec<String>,
    /// These say nothing about health.
    pub ignore: Vec<String>,
    /// Further reasons for which a False condition means "not yet" and not failure.
    pub waiting_reasons: Vec<String>,
}

/// A field's values, by what they mean. If any are `healthy`, one that is not listed is Progressing.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct FieldOverride {
    pub healthy: Vec<FieldValue>,
    pub degraded: Vec<FieldValue>,
    pub progressing: Vec<FieldValue>,
    pub suspended: Vec<FieldValue>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string, true or false")]
pub enum FieldValue {
    Flag(bool),
    Text(String),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HealthDependency {
    pub object: ObjectName,
    /// What it needs, which may be outside the package.
    pub depends_on: Vec<ObjectName>,
}

/// `Kind`, or `Kind.group` where two groups have that kind.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct KindName {
    pub kind: String,
    pub group: Option<String>,
}

/// `Kind/name` or `Kind/namespace/name`; the kind may be `Kind.group`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ObjectName {
    pub kind: KindName,
    pub namespace: Option<String>,
    pub name: String,
}

impl HealthConfig {
    /// The override of a kind; one that names the group wins.
    pub fn kind(&self, group: &str, kind: &str) -> Option<&KindOverride> {
        self.kinds.iter().rev().find(|(name, _)| name.matches(group, kind)).map(|(_, wanted)| wanted)
    }

    pub fn validate(&self) -> Result<()> {
        self.kinds.iter().try_for_each(|(name, wanted)| wanted.validate(name))
    }
}

impl KindOverride {
    /// Whether it says that the kind has no signal.
    pub fn is_silent(&self) -> bool {
        !self.infer && self.conditions.is_none() && self.fields.is_empty()
    }

    fn validate(&self, name: &KindName) -> Result<()> {
        let refuse = |cause: String, help: &str| problem(format!("in kptfile, `health.kinds.{name}` {cause}"), help);
        let is_path = |path: &str| {
            matches!(path.split_once('.'), Some(("status" | "spec", _)))
                && !path.contains(['[', ']'])
                && path.split('.').all(|key| !key.is_empty())
        };
        if let Some(path) = self.fields.keys().chain(&self.ignore).find(|path| !is_path(path)) {
            bail!(refuse(
                format!("has the path `{path}`"),
                "write keys below `status` or `spec`, such as `status.phase`"
            ));
        }
        if let Some(twice) = self.conditions.as_ref().and_then(|conditions| repeated(conditions.types())) {
            bail!(refuse(format!("lists the condition {twice} twice"), "give each condition one meaning"));
        }
        for (path, field) in &self.fields {
            let values = [&field.healthy, &field.degraded, &field.progressing, &field.suspended];
            if values.iter().all(|values| values.is_empty()) {
                bail!(refuse(
                    format!("gives no values for `{path}`"),
                    "list its `healthy` values, or move it to `ignore`"
                ));
            }
            if repeated(values.into_iter().flatten()).is_some() {
                bail!(refuse(format!("lists a value of `{path}` twice"), "give each value one meaning"));
            }
        }
        Ok(())
    }
}

fn repeated<T: Ord + Copy>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = BTreeSet::new();
    items.find(|item| !seen.insert(*item))
}

impl ConditionOverride {
    pub fn types(&self) -> impl Iterator<Item = &String> {
        [&self.ready, &self.degraded, &self.progressing, &self.suspended, &self.ignore].into_iter().flatten()
    }
}

impl KindName {
    pub fn matches(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group.as_ref().is_none_or(|wanted| wanted == group)
    }
}

impl TryFrom<String> for KindName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (kind, group) = text.split_once('.').map_or((text.as_str(), None), |(kind, group)| (kind, Some(group)));
        if !kind.starts_with(|c: char| c.is_ascii_uppercase()) || text.contains(['/', ' ']) || group == Some("") {
            return Err(format!("`{text}` is not a kind, such as `Certificate` or `Certificate.cert-manager.io`"));
        }
        Ok(Self { kind: kind.to_owned(), group: group.map(str::to_owned) })
    }
}

impl TryFrom<String> for ObjectName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parts: Vec<&str> = text.split('/').collect();
        let (kind, namespace, name) = match parts[..] {
            [kind, name] if !name.is_empty() => (kind, None, name),
            [kind, namespace, name] if !namespace.is_empty() && !name.is_empty() => (kind, Some(namespace), name),
            _ => return Err(format!("`{text}` is not `Kind/name` or `Kind/namespace/name`")),
        };
        Ok(Self { kind: kind.to_owned().try_into()?, namespace: namespace.map(str::to_owned), name: name.to_owned() })
    }
}

impl fmt::Display for KindName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)?;
        self.group.iter().try_for_each(|group| write!(f, ".{group}"))
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.kind)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, "{namespace}/"))?;
        f.write_str(&self.name)
    }
}
