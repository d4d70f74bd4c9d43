//! Adds a release to an index, as `helm repo index --merge` does, but with no clock.

use std::cmp::Reverse;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use crate::helm::chart::Chart;
use crate::k8s::Lookup;
use crate::source::address::{holds_credential, holds_token};
use crate::source::version::Version;
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::yaml;

/// Helm rejects a whole index for one key that it does not know.
const CHART_KEYS: &str = "annotations apiVersion appVersion condition dependencies deprecated description home icon \
    keywords kubeVersion maintainers name sources tags type version";
const DEPENDENCY_KEYS: &str = "alias condition enabled import-values name repository tags version";
const MAINTAINER_KEYS: &str = "email name url";
/// Tools that read an index expect its dates to be there.
const NO_DATE: &str = "1970-01-01T00:00:00Z";

/// The index with this release in it, in place of any other of its version. Without `base_url` its link is relative.
pub fn merge(existing: Option<&str>, chart: &Chart, archive_digest: Digest, base_url: Option<&str>) -> Result<String> {
    if base_url.is_some_and(|url| holds_credential(url) || holds_token(url)) {
        bail!(problem("the index's URL holds a credential", "remove it: everyone who reads the index would see it"));
    }
    let mut index = match existing.map(yaml::parse).transpose()? {
        None | Some(Value::Null) => json!({"apiVersion": "v1", "entries": {}, "generated": NO_DATE}),
        Some(index) => index,
    };
    let is_list = |releases: &Value| releases.is_array() || releases.is_null();
    let has_entries = index.get("entries").is_some_and(|entries| entries.is_object() || entries.is_null());
    if !has_entries || !index["apiVersion"].is_string() || !is_list(&index["entries"][chart.name()]) {
        bail!(problem("it is not a Helm repository's index", "name an index.yaml, or a file that does not exist yet"));
    }
    let mut releases = index["entries"][chart.name()].items().to_vec();
    let replaced =
        releases.iter().position(|release| release["version"] == chart.version()).map(|at| releases.remove(at));
    let mut release = metadata_of(chart);
    let same =
        replaced.filter(|old| old["digest"] == archive_digest.to_string().as_str() && old["created"].is_string());
    release["created"] = same.map_or(NO_DATE.into(), |old| old["created"].clone());
    release["digest"] = archive_digest.to_string().into();
    let folder = base_url.map_or(String::new(), |base| format!("{}/", base.trim_end_matches('/')));
    release["urls"] = json!([folder + &chart.archive_name()]);
    release.sort_all_objects();
    releases.push(release);
    releases.sort_by_cached_key(|release| Reverse(Version::parse(release["version"].text())));
    index["entries"][chart.name()] = releases.into();
    index["entries"].as_object_mut().into_iter().for_each(Map::sort_keys);
    Ok(yaml::to_string(&index))
}

/// Chart.yaml as Helm writes it into an index or a registry: only its own keys, sorted, and text where it wants text.
pub(in crate::source) fn metadata_of(chart: &Chart) -> Value {
    let mut metadata = known(&chart.metadata.document, CHART_KEYS);
    if metadata.get("apiVersion").is_none() {
        metadata["apiVersion"] = "v1".into();
    }
    metadata.sort_all_objects();
    metadata
}

fn known(map: &Value, keys: &str) -> Value {
    let kept = map.entries().filter(|(key, value)| !value.is_null() && keys.split(' ').any(|known| known == *key));
    let each = |list: &Value, keys| list.items().iter().map(|item| known(item, keys)).collect();
    kept.map(|(key, value)| match key {
        "dependencies" => (key, each(value, DEPENDENCY_KEYS)),
        "maintainers" => (key, each(value, MAINTAINER_KEYS)),
        "deprecated" | "enabled" | "import-values" => (key, value.clone()),
        _ => (key, as_text(value)),
    })
    .collect()
}

fn as_text(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(as_text).collect(),
        Value::Object(map) => map.iter().map(|(key, item)| (key.as_str(), as_text(item))).collect(),
        Value::Bool(_) | Value::Number(_) => value.to_string().into(),
        Value::Null | Value::String(_) => value.text().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(metadata: &str) -> Chart {
        Chart::new(crate::helm::chart::Files::from([("Chart.yaml".to_owned(), metadata.as_bytes().into())])).unwrap()
    }

    #[test]
    fn releases_are_sorted_replaced_and_cut_to_what_helm_knows() {
        let (old, new) =
            (chart("{name: a, version: 1.9.0}"), chart("{name: a, version: 1.10.0, appVersion: 2, ours: 1}"));
        let one = merge(None, &old, Digest::of("old"), None).unwrap();
        let two = merge(Some(&one), &new, Digest::of("draft"), None).unwrap();
        let two = merge(Some(&two), &new, Digest::of("new"), Some("https://h/r/")).unwrap();
        assert_eq!(merge(Some(&two), &old, Digest::of("old"), None).unwrap(), two);
        let releases = yaml::parse(&two).unwrap()["entries"]["a"].take();
        assert_eq!(releases.items().len(), 2);
        assert_eq!(
            releases[0],
            json!({
                "apiVersion": "v1", "appVersion": "2", "created": NO_DATE, "digest": Digest::of("new"), "name": "a",
                "urls": ["https://h/r/a-1.10.0.tgz"], "version": "1.10.0",
            })
        );
        for other in ["kind: Pod", "[1]", "{apiVersion: v1, entries: [1]}", "{apiVersion: v1, entries: {a: 1}}"] {
            assert!(merge(Some(other), &old, Digest::of("old"), None).is_err(), "{other}");
        }
    }
}
