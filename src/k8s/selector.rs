//! Label selectors.

use serde_json::Value;

use super::Lookup;

/// Whether `labels` hold every pair of `wanted`, as a Service selects pods.
pub fn has_labels(wanted: &Value, labels: &Value) -> bool {
    wanted.entries().all(|(key, value)| labels.get(key) == Some(value))
}

/// Whether a `matchLabels` and `matchExpressions` selector takes `labels`. An empty one takes all.
pub fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |expression: &Value| {
        let label = labels.get(expression["key"].text());
        let listed = label.is_some_and(|label| expression["values"].items().contains(label));
        match expression["operator"].text() {
            "In" => listed,
            "NotIn" => !listed,
            "Exists" => label.is_some(),
            "DoesNotExist" => label.is_none(),
            _ => false,
        }
    };
    has_labels(&selector["matchLabels"], labels) && selector["matchExpressions"].items().iter().all(holds)
}
