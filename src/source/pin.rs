//! What a source resolved to.

use serde::{Deserialize, Serialize};

use super::SourceSpec;
use crate::digest::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pin {
    /// What was asked for, with `{version}` filled in.
    pub source: SourceSpec,
    /// The chart's own name; none for a source of plain manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The chart's own version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Where the bytes are, before any mirror.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of the archive or file.
    pub sha256: Digest,
    /// Of the files in it, however they are packed.
    pub content: Digest,
}
