//! What differs between two renders, and is not worth a reviewer's time.

use serde_json::Value;

use crate::helm::chart::Chart;
use crate::k8s::Lookup;

const VERSION_LABELS: [&str; 3] = ["helm.sh/chart", "app.kubernetes.io/version", "chart"];
/// The hex digits of MD5, the shortest checksum in use.
const SHORTEST_CHECKSUM: usize = 32;

/// The texts by which a chart and its subcharts name their own versions.
pub fn versions_of(chart: Option<&Chart>) -> Vec<String> {
    let family = chart.and_then(|chart| chart.family().ok()).unwrap_or_default();
    let mut versions = Vec::new();
    for chart in family.iter().map(|member| member.chart) {
        let version = chart.version().replace('+', "_");
        versions.push(format!("{}-{version}", chart.name()));
        versions.push(version);
        versions.extend(chart.metadata.document["appVersion"].as_str().map(str::to_owned));
    }
    versions
}

/// Takes version labels and checksum annotations out of the metadata of an object and of its templates.
/// A selector keeps them, since a change there matters.
pub fn remove_stamps(value: &mut Value, versions: &[String]) {
    let Some(map) = value.as_object_mut() else {
        value.as_array_mut().into_iter().flatten().for_each(|item| remove_stamps(item, versions));
        return;
    };
    for (key, below) in map.iter_mut().filter(|(key, _)| *key != "openAPIV3Schema") {
        match below.as_object_mut() {
            Some(metadata) if key == "metadata" || key == "podMetadata" => {
                for name in ["labels", "annotations"] {
                    if let Some(Value::Object(entries)) = metadata.get_mut(name) {
                        entries.retain(|key, value| !is_stamp(key, value.text(), versions));
                    }
                    if metadata.get(name).is_some_and(|entries| entries.entries().next().is_none()) {
                        metadata.shift_remove(name);
                    }
                }
            }
            _ => remove_stamps(below, versions),
        }
    }
}

fn is_stamp(key: &str, value: &str, versions: &[String]) -> bool {
    let lower = key.to_lowercase();
    let is_checksum = ["checksum", "hash", "sha256"].iter().any(|word| lower.contains(word))
        && value.len() >= SHORTEST_CHECKSUM
        && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_version = (lower.contains("version") || lower.contains("chart")) && versions.iter().any(|it| it == value);
    is_checksum || is_version || VERSION_LABELS.contains(&key)
}
