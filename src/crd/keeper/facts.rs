//! What the keeper cannot find out for itself. It stands at the top of the template, as JSON.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::format1;
use crate::chart::{Chart, split_at_chart};
use crate::digest::Digest;
use crate::text;

const OPENING: &str = "$facts := fromJson `";

/// A chart is named by its folder in Helm's output: empty, or such as `charts/upstream/`.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Facts {
    /// Upstream's name and version, with which the keeper stamps the CRDs that it renders.
    pub name: String,
    pub version: String,
    /// The chart whose `crds/` holds our files.
    pub home: String,
    /// The values that stop upstream installing its CRDs, by their dotted paths.
    pub switches: Map<String, Value>,
    /// The key of upstream's values in a wrapper; empty in a fork.
    pub upstream: String,
    /// Upstream's top-level values that the wrapper has no use for itself.
    pub upstream_keys: BTreeSet<String>,
    /// The other templates that may render a CRD, by chart.
    pub templates: BTreeMap<String, BTreeSet<String>>,
    /// CRDs in other `crds/` files, which nothing upgrades.
    pub watched: BTreeMap<String, Watched>,
    /// Upstream's CRDs that `crds.exclude` leaves out.
    pub excluded: BTreeSet<String>,
    /// The API groups of the CRDs that upstream has as templates.
    pub groups: BTreeSet<String>,
    /// Only in the first format: the CRDs that other templates rendered when it was written.
    #[serde(skip)]
    pub templated: Option<BTreeSet<String>>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    pub chart: String,
    pub file: String,
    pub digest: Digest,
}

impl Watched {
    /// `path` is the file as Helm names it.
    pub fn new(path: &str, digest: Digest) -> Self {
        let (chart, file) = split_at_chart(path);
        Self { chart: chart.to_owned(), file: file.to_owned(), digest }
    }
}

impl Facts {
    /// The keeper's text.
    pub fn text(&self) -> String {
        if self.is_first_format() {
            return format1::text(self);
        }
        // A backquote would end the template's string.
        let json = format!("{:#}", serde_json::json!(self)).replace('`', "\\u0060");
        include_str!("keeper.yaml").replace("\r\n", "\n").replace("@FACTS@", &json)
    }

    pub(super) fn read(keeper: &str) -> Self {
        let json = keeper.split_once(OPENING).and_then(|(_, rest)| rest.split('`').next());
        json.map_or_else(|| format1::read(keeper), |json| serde_json::from_str(json).unwrap_or_default())
    }

    /// Whether an earlier release of upstream's chart may have had this CRD in its manifest.
    pub fn may_be_upstreams(&self, name: &str) -> bool {
        self.excluded.contains(name) || name.split_once('.').is_some_and(|(_, group)| self.groups.contains(group))
    }

    pub(super) fn is_first_format(&self) -> bool {
        self.templated.is_some()
    }
}

/// The templates that rendered a CRD, given as Helm names them, and those whose text suggests that other values would.
pub fn crd_templates<'a>(
    chart: &Chart,
    seen: impl Iterator<Item = &'a str>,
) -> anyhow::Result<BTreeMap<String, BTreeSet<String>>> {
    static MAY_RENDER: LazyLock<Regex> = LazyLock::new(|| {
        text::pattern(r#"(?i)kind"?:\s*["']?CustomResourceDefinition|(include|template|Files\.\w+)\s+"[^"]*crd"#)
    });
    let mut paths: Vec<String> = seen.map(str::to_owned).collect();
    for member in chart.family()?.iter().filter(|member| !member.chart.is_library()) {
        let is_rendered =
            |path: &str| !path.ends_with("NOTES.txt") && !path.rsplit('/').take(1).any(|it| it.starts_with('_'));
        let likely = member.chart.templates().filter(|(path, text)| {
            is_rendered(path)
                && *path != super::TEMPLATE
                && (path.to_lowercase().contains("crd") || MAY_RENDER.is_match(text))
        });
        paths.extend(likely.map(|(path, _)| member.rendered_path(path)));
    }
    let mut by_chart: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (chart, path) in paths.iter().map(|path| split_at_chart(path)) {
        by_chart.entry(chart.to_owned()).or_default().insert(path.to_owned());
    }
    Ok(by_chart)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn are_read_back_from_both_formats() {
        let facts = |templated| Facts {
            upstream: "up`stream".to_owned(),
            upstream_keys: ["a\"b".to_owned()].into(),
            watched: [("b.io".to_owned(), Watched::new("", Digest::of("b")))].into(),
            templated,
            ..Facts::default()
        };
        for facts in [facts(None), facts(Some(["a.io".to_owned()].into()))] {
            assert_eq!(Facts::read(&facts.text()), facts);
        }
    }
}
