//! Upstream's signatures, checked against the bytes that were downloaded.

mod cosign;
mod provenance;

use anyhow::{Context as _, Result, bail};

use super::address::is_local;
use super::oci::manifest::{HELM_PROVENANCE, Manifest};
use super::oci::{DOCUMENT_BYTES, OciReference};
use super::pin::{Pin, Signature};
use super::spec::SigningKey;
use super::{Download, Fetcher};
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};
use crate::util::text;

const UNSIGNED: &str = "ask upstream to sign this release, or remove `verify` from kptfile";
const UNTRUSTED: &str = "do not use this release until upstream explains it; if they have a new key, replace yours";

/// Where an origin keeps signatures.
pub enum SignedAt {
    /// At this URL or path, plus `.prov`.
    Beside(String),
    Registry {
        reference: OciReference,
        digest: Digest,
        manifest: Manifest,
    },
}

pub struct TrustedKey {
    name: String,
    file: Digest,
    kind: KeyType,
}

enum KeyType {
    Keyring(provenance::Keyring),
    Cosign(cosign::PublicKey),
}

impl TrustedKey {
    pub fn load(context: &Context, named: &SigningKey) -> Result<Self> {
        let name = named.keyring.clone().or(named.cosign.clone()).unwrap_or_default();
        let bytes = fs_err::read(context.path(&name)).help("the key's path is relative to the package")?;
        let bytes = text::with_unix_newlines(&bytes);
        let kind = match named.keyring {
            Some(_) => provenance::Keyring::parse(&bytes).map(KeyType::Keyring),
            None => cosign::PublicKey::parse(&bytes).map(KeyType::Cosign),
        };
        Ok(Self { file: Digest::of(&bytes), kind: kind.with_context(|| format!("cannot read the key {name}"))?, name })
    }

    /// Whether the pinned bytes have verified with this very file before.
    pub fn verified(&self, pin: &Pin) -> bool {
        pin.signature.as_ref().is_some_and(|signature| signature.key_file == self.file)
    }
}

impl Fetcher {
    pub(super) fn verify_signature(&self, key: &TrustedKey, download: &Download) -> Result<Signature> {
        let signer =
            self.signer(key, download).with_context(|| format!("its signature does not verify with {}", key.name))?;
        self.context.status("Verified", format!("the signature of {signer}"));
        Ok(Signature { signer, key_file: key.file })
    }

    fn signer(&self, key: &TrustedKey, download: &Download) -> Result<String> {
        match (&key.kind, &download.signed_at) {
            (KeyType::Keyring(keyring), Some(SignedAt::Beside(at))) => {
                let (path, query) = at.split_at(at.find('?').filter(|_| !is_local(at)).unwrap_or(at.len()));
                let file = self.read(&format!("{path}.prov{query}"), download.index.as_deref());
                let file =
                    file.map_err(|error| problem(format!("cannot download its .prov file: {error:#}"), UNSIGNED))?;
                keyring.verify(&file.bytes()?, download.blob.digest)
            }
            (KeyType::Keyring(keyring), Some(SignedAt::Registry { reference, manifest, .. })) => {
                let Some(layer) = manifest.layer(HELM_PROVENANCE) else {
                    bail!(problem("it was pushed with no .prov file", UNSIGNED))
                };
                keyring.verify(&self.registry(reference)?.blob(layer, DOCUMENT_BYTES)?.bytes()?, download.blob.digest)
            }
            (KeyType::Cosign(key), Some(SignedAt::Registry { reference, digest, .. })) => {
                key.verify(&self.registry(reference)?, *digest)
            }
            _ => bail!(problem("cosign signs only charts in an OCI registry", "use `keyring` for a .prov file")),
        }
    }
}
