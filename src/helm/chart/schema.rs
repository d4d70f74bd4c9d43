//! A chart's values schema.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Chart;
use crate::k8s::trail::Trail;

pub const FILE: &str = "values.schema.json";

/// The documents that Helm fetches for this chart's own schema, without any login or query.
pub fn remote_references(chart: &Chart) -> BTreeSet<String> {
    let schema: Value = chart.text(FILE).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let mut referred = BTreeSet::new();
    let mut held = BTreeSet::new();
    Trail::Root.walk(&schema, &mut |trail, value| {
        let list = match trail.field() {
            "$ref" => &mut referred,
            "$id" => &mut held,
            _ => return,
        };
        let url = value.as_str().and_then(|text| url::Url::parse(text).ok());
        if let Some(url) = url.filter(|url| url.scheme().starts_with("http")) {
            list.insert(url.origin().ascii_serialization() + url.path());
        }
    });
    &referred - &held
}
