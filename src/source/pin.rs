//! What a source resolved to.

use serde::{Deserialize, Serialize};

use super::SourceSpec;
use super::shape::SourceShape;
use crate::util::digest::Digest;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Pin {
    /// What was asked for, with `{version}` filled in.
    #[serde(serialize_with = "without_token")]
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
    /// Of the OCI manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest: Option<Digest>,
    /// Of the archive or file.
    pub sha256: Digest,
    /// Of the files in it, however they are packed.
    pub content: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    #[serde(default, skip_serializing_if = "Accepted::is_empty")]
    pub accepted: Accepted,
}

/// A lock is committed, and a cache may be shared.
fn without_token<S: serde::Serializer>(source: &SourceSpec, serializer: S) -> Result<S::Ok, S::Error> {
    source.without_token().serialize(serializer)
}

impl Pin {
    /// Takes back the token that the lock left out, from the source that it pins.
    pub fn restore_token<'a>(&mut self, asked: impl IntoIterator<Item = &'a SourceSpec>) {
        let is_its_repository =
            |spec: &&SourceSpec| spec.repo.is_some() && spec.without_token().repo == self.source.repo;
        if let Some(spec) = asked.into_iter().find(is_its_repository) {
            self.source.repo.clone_from(&spec.repo);
        }
    }

    pub(super) fn shape(&self) -> SourceShape {
        if self.name.is_some() && self.source.manifests.is_none() { SourceShape::Chart } else { SourceShape::Manifests }
    }
}

/// Upstream's signature, which verified for the pinned bytes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Signature {
    /// An OpenPGP key's fingerprint, or the digest of a cosign key.
    pub signer: String,
    /// Of the key file. With another file, the signature is verified again.
    pub key_file: Digest,
}

/// What `--accept-digest` let through.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Accepted {
    /// The digest that the index gives, which is not the archive's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_digest: Option<Digest>,
    /// The commit or digest that was locked before for the same release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaces: Option<String>,
}

impl Accepted {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
