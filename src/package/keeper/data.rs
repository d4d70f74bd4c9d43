//! What the keeper cannot find out for itself. It is the one file of the keeper that differs between packages.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const DATA: &str = "templates/_crdpack-data.yaml";

/// A chart is named by its folder in Helm's output: empty, or such as `charts/upstream/`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Data {
    /// `namespace/name` of the release that the copies were made for.
    pub release: String,
    /// The chart whose `crds/` holds the copies.
    pub home: String,
    /// The [`digest`](super::digest) of each copy, by its CRD's name.
    pub copies: BTreeMap<String, String>,
    /// Where upstream's CRDs come from. The first source of a CRD counts.
    pub sources: Vec<KeeperSource>,
    /// The name of each CRD that some `crds/` has, by the SHA-256 of a text that is known to give it.
    pub texts: BTreeMap<String, String>,
    /// The conversion Services that `sync` chose, by `crd/namespace/name` of the one that each replaces.
    pub services: BTreeMap<String, Value>,
    /// API groups that clusters share. The keeper leaves their CRDs to upstream, unless the package has a copy.
    pub shared_groups: Vec<String>,
    /// A regular expression for `crds.exclude`.
    pub exclude: String,
    /// The excluded CRDs that upstream has as templates.
    pub excluded_templates: BTreeSet<String>,
    /// The API groups of the CRDs that upstream has as templates.
    pub templated_groups: BTreeSet<String>,
    /// The CRDs of those groups that upstream has as plain files, and so never in a manifest.
    pub plain_crds: BTreeSet<String>,
    /// Only for a wrapper whose releases come from upstream's chart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrapper: Option<Wrapper>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct KeeperSource {
    pub chart: String,
    /// Templates, or files of `crds/`.
    pub files: Vec<String>,
    /// The source counts only while this chart is turned on too.
    pub needs: String,
    pub origin: Delivery,
    /// Whether the files are the originals of stand-ins, which give the keeper their CRDs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_stripped: bool,
    /// Values to render the files with: the user's win over `defaults`, and lose to `overrides`.
    pub defaults: Map<String, Value>,
    pub overrides: Map<String, Value>,
}

/// What upstream's chart does with a CRD.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    /// Its template still renders the CRD in the package.
    Upstream,
    /// It renders the CRD, which the keeper does in its place.
    #[default]
    Template,
    /// It has the CRD in `crds/`.
    File,
    /// It installs the CRD only if asked to, or never.
    Extra,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Wrapper {
    /// The key of upstream's values.
    pub key: String,
    /// The top-level values that the wrapper or Helm reads.
    pub own_keys: BTreeSet<String>,
    /// The tags of upstream's dependencies, with their defaults.
    pub tags: BTreeMap<String, bool>,
    /// Whether `nameOverride` keeps the alias out of upstream's names.
    pub needs_name: bool,
}

impl Data {
    pub fn text(&self) -> String {
        // The file is a template, in which two braces would start an action.
        format!("{:#}\n", serde_json::json!(self)).replace("{{", r"{\u007b")
    }

    /// Glob patterns as one regular expression, which Go reads too.
    pub fn exclude_pattern(globs: &[String]) -> String {
        let translate = |glob: &String| -> String {
            let symbol = |symbol: char| match symbol {
                '*' => ".*".to_owned(),
                '?' => ".".to_owned(),
                '[' | ']' | '-' if glob::Pattern::new(glob).is_ok() => symbol.to_string(),
                _ => regex::escape(&symbol.to_string()),
            };
            glob.chars().map(symbol).collect::<String>().replace("[!", "[^")
        };
        // No CRD's name has a space, so an empty list matches nothing.
        let patterns: Vec<String> = globs.iter().map(translate).chain([" ".to_owned()]).collect();
        format!("^({})$", patterns.join("|"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_text_cannot_start_an_action() {
        let data = Data { release: "{{{ fail }}".to_owned(), ..Data::default() };
        assert!(!data.text().contains("{{"));
        assert_eq!(serde_json::from_str::<Data>(&data.text()).unwrap(), data);
    }

    #[test]
    fn the_exclude_pattern_matches_what_the_globs_match() {
        let globs = ["*.a.io", "b?.c.io", "[d-f].g.io", "[!x]y.io", "h[.io"].map(str::to_owned);
        let pattern = regex::Regex::new(&Data::exclude_pattern(&globs)).unwrap();
        for name in ["x.a.io", "xa.io", "x.a.iox", "b1.c.io", "b.c.io", "e.g.io", "z.g.io", "ay.io", "xy.io", ""] {
            let is_excluded = globs.iter().any(|glob| crate::util::text::glob_matches(glob, name));
            assert_eq!(pattern.is_match(name), is_excluded, "{name}");
        }
    }
}
