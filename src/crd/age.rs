//! Whether a live CRD comes from a later release than a chart's. The keeper's template follows the same rules.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use semver::Version;

use super::{CHART_STAMP, Crd, DIGEST};
use crate::kube::Lookup;
use crate::text::pattern;

/// The chart release that a CRD comes from.
#[derive(Debug, Clone, Copy)]
pub struct Stamp<'a> {
    pub chart: &'a str,
    pub version: &'a str,
}

impl std::fmt::Display for Stamp<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{}", self.chart, self.version)
    }
}

/// Why `live` counts as newer than `ours`, if it does. `installed_by` is the `chart-version` that wrote `live`,
/// for a caller that knows it better than the CRD's metadata does.
pub fn why_newer(live: Crd<'_>, ours: Crd<'_>, stamp: Stamp<'_>, installed_by: Option<&str>) -> Option<String> {
    let digest = live.api_digest();
    if digest == ours.api_digest() {
        return None;
    }
    let mark = |key: &str| live.annotation(key).or(live.labels()[key].as_str()).unwrap_or_default();
    let our_marks = ours.labels().entries().chain(ours.at(&["metadata", "annotations"]).entries());
    let our_marks: BTreeMap<&str, &str> = our_marks.map(|(key, value)| (key, value.text())).collect();
    let versions =
        our_marks.into_iter().filter(|(key, _)| key.ends_with("version") && !key.starts_with("controller-gen."));
    let live_stamp = installed_by.unwrap_or(match mark(CHART_STAMP) {
        "" => mark("helm.sh/chart"),
        // Something else has changed the CRD since it was stamped.
        _ if mark(DIGEST) != digest.prefixed() => "",
        stamped => stamped,
    });
    let chart_version = live_stamp.strip_prefix(&format!("{}-", stamp.chart)).unwrap_or(live_stamp);
    let pairs = versions.map(|(key, ours)| (key, mark(key), ours)).chain([("chart", chart_version, stamp.version)]);
    for (what, theirs, ours) in pairs {
        match version(theirs).zip(version(ours)).map(|(theirs, ours)| theirs.cmp(&ours)) {
            Some(Ordering::Greater) => return Some(format!("its {what} is {theirs}, and the package's is {ours}")),
            Some(Ordering::Less) => return None,
            _ => {}
        }
    }
    has_more_fields(live, ours).then(|| "it has all of the package's fields and versions, and more".to_owned())
}

fn version(text: &str) -> Option<Version> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^v?(\d+\.\d+)(\.\d+)?(-[a-z]+(\.(0|[1-9]\d*))?)?"));
    let parts = VERSION.captures(text)?;
    let part = |index: usize, absent| parts.get(index).map_or(absent, |part| part.as_str());
    Version::parse(&[part(1, ""), part(2, ".0"), part(3, "")].concat()).ok()
}

/// Counts names in the JSON, which is all that a template can do in a few lines.
fn has_more_fields(live: Crd<'_>, ours: Crd<'_>) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r#""[\w-]+":\{"|"name":"v\d\w*""#));
    let mut extra: BTreeMap<String, i64> = BTreeMap::new();
    for (crd, step) in [(live, 1), (ours, -1)] {
        let mut versions = crd.spec()["versions"].clone();
        versions.sort_all_objects();
        for name in NAME.find_iter(&versions.to_string()) {
            *extra.entry(name.as_str().to_owned()).or_default() += step;
        }
    }
    extra.values().all(|count| *count >= 0) && extra.values().any(|count| *count > 0)
}
