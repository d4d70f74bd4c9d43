//! The `health` section of `kptfile`.

use schemars::JsonSchema;
use serde::Deserialize;

/// How `health` and `status` judge this package's objects.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
pub struct HealthConfig {}
