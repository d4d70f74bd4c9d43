//! Asks the API server what it would do with a write. Nothing is stored.

use anyhow::Result;
use http::Method;
use serde_json::Value;

use super::{APPLY_PATCH, Cluster, JSON, MERGE_PATCH, Refusal, Resource, live, refusal, request};
use crate::k8s::{Lookup, Object};

#[derive(Debug, Clone, Copy)]
pub enum Write {
    Create,
    /// Server-side apply.
    Apply {
        force: bool,
    },
    /// A strategic merge patch, which only Kubernetes' own kinds take.
    StrategicMerge,
    Merge,
}

pub struct DryRunAnswer {
    /// The object as it would be.
    pub result: Result<Object, Refusal>,
    pub warnings: Vec<String>,
}

impl Cluster {
    /// `body` names its object, as a manifest does. An error means that the server could not be asked.
    pub fn dry_run(&self, resource: &Resource, body: &Value, write: Write, manager: &str) -> Result<DryRunAnswer> {
        let namespace = body["metadata"]["namespace"].as_str();
        let object_path = resource.object_path(namespace, body["metadata"]["name"].text());
        let (method, path, format) = match write {
            Write::Create => (Method::POST, resource.collection_path(namespace), JSON),
            Write::Apply { .. } => (Method::PATCH, object_path, APPLY_PATCH),
            Write::StrategicMerge => (Method::PATCH, object_path, "application/strategic-merge-patch+json"),
            Write::Merge => (Method::PATCH, object_path, MERGE_PATCH),
        };
        let force = if matches!(write, Write::Apply { force: true }) { "&force=true" } else { "" };
        let path = format!("{path}?dryRun=All&fieldManager={manager}{force}");
        let mut warnings = Vec::new();
        let result = match self.send(request(method, path, format, body)?, &mut warnings) {
            Ok(value) => Ok(live(resource, value)),
            Err(error) => Err(refusal(&error).cloned().ok_or(error)?),
        };
        Ok(DryRunAnswer { result, warnings })
    }
}

/// The text of a header such as `299 - "text"`.
pub(super) fn warning_text(header: &http::HeaderValue) -> Option<String> {
    let header = str::from_utf8(header.as_bytes()).ok()?;
    serde_json::from_str(header.get(header.find('"')?..)?).ok()
}
