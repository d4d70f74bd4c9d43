//! Cosign's signatures made with a key: under a `.sig` tag (cosign 2), or as a bundle that refers to the manifest
//! (cosign 3). No transparency log is asked.

use anyhow::{Result, bail};
use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo};
use x509_parser::public_key::PublicKey as Parsed;

use super::{UNSIGNED, UNTRUSTED};
use crate::k8s::Lookup;
use crate::source::oci::{DOCUMENT_BYTES, Registry};
use crate::util::digest::Digest;
use crate::util::error::problem;

const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
/// An attestation has another predicate, and does not say that the release is approved.
const SIGNING_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const MOST_REFERRERS: usize = 100;

pub struct PublicKey {
    algorithms: Vec<&'static dyn VerificationAlgorithm>,
    bytes: Vec<u8>,
    fingerprint: Digest,
}

/// Signed bytes that claim to approve a manifest.
struct SignedPayload {
    message: Vec<u8>,
    signature: Vec<u8>,
    subject: Option<Digest>,
}

impl PublicKey {
    pub fn parse(pem: &[u8]) -> Result<Self> {
        let unreadable = || problem("it is not a PEM public key", "name the cosign.pub that upstream publishes");
        let der = SubjectPublicKeyInfoDer::from_pem_slice(pem).map_err(|_| unreadable())?;
        let (_, info) = SubjectPublicKeyInfo::from_der(&der).map_err(|_| unreadable())?;
        let bytes = info.subject_public_key.data.to_vec();
        let algorithms: Vec<&dyn VerificationAlgorithm> = match (info.parsed(), bytes.len()) {
            (Ok(Parsed::RSA(_)), _) => vec![&signature::RSA_PKCS1_2048_8192_SHA256],
            (Ok(Parsed::EC(_)), 65) => vec![&signature::ECDSA_P256_SHA256_ASN1],
            (Ok(Parsed::EC(_)), 97) => vec![&signature::ECDSA_P384_SHA384_ASN1, &signature::ECDSA_P384_SHA256_ASN1],
            (_, 32) => vec![&signature::ED25519],
            _ => bail!(problem("its kind of key is not supported", "use ECDSA P-256 or P-384, RSA or Ed25519")),
        };
        Ok(Self { algorithms, bytes, fingerprint: Digest::of(&der) })
    }

    /// The key's fingerprint, if it has signed `manifest`.
    pub fn verify(&self, registry: &Registry<'_>, manifest: Digest) -> Result<String> {
        let mut claims = tagged_claims(registry, manifest)?;
        claims.extend(bundled_claims(registry, manifest)?);
        if claims.is_empty() {
            bail!(problem(format!("the registry has no cosign signature of {}", manifest.prefixed()), UNSIGNED));
        }
        claims.retain(|claim| self.made(claim));
        if claims.iter().any(|claim| claim.subject == Some(manifest)) {
            return Ok(self.fingerprint.prefixed());
        }
        let cause = match claims.iter().find_map(|claim| claim.subject) {
            Some(other) => format!(
                "it is a signature of another manifest\n  signed    {}\n  manifest  {}",
                other.prefixed(),
                manifest.prefixed()
            ),
            None => "it is signed, but not with this key".to_owned(),
        };
        Err(problem(cause, UNTRUSTED))
    }

    fn made(&self, claim: &SignedPayload) -> bool {
        let key = |algorithm| UnparsedPublicKey::new(algorithm, &self.bytes);
        self.algorithms.iter().any(|algorithm| key(*algorithm).verify(&claim.message, &claim.signature).is_ok())
            || self.made_with_ed25519ph(claim).is_ok()
    }

    /// With an Ed25519 key, cosign may sign the message's SHA-512 digest, which is another algorithm.
    fn made_with_ed25519ph(&self, claim: &SignedPayload) -> Result<(), ed25519_dalek::SignatureError> {
        use ed25519_dalek::{Digest as _, Sha512, Signature, VerifyingKey};
        let (key, signature) = (VerifyingKey::try_from(&self.bytes[..])?, Signature::from_slice(&claim.signature)?);
        key.verify_prehashed_strict(Sha512::new_with_prefix(&claim.message), None, &signature)
    }
}

fn tagged_claims(registry: &Registry<'_>, manifest: Digest) -> Result<Vec<SignedPayload>> {
    let Some((_, signatures)) = registry.manifest(&format!("sha256-{manifest}.sig"))? else { return Ok(Vec::new()) };
    let mut claims = Vec::new();
    for layer in signatures.layers().iter().filter(|layer| layer.media_type == SIMPLE_SIGNING).take(MOST_REFERRERS) {
        let message = registry.blob(layer, DOCUMENT_BYTES)?.bytes()?.to_vec();
        let signature = layer.annotations.as_ref().and_then(|annotations| annotations.get(SIGNATURE_ANNOTATION));
        let subject = json(&message).at(&["critical", "image", "docker-manifest-digest"]).text().parse().ok();
        claims.push(SignedPayload { message, signature: base64(signature.map_or("", String::as_str)), subject });
    }
    Ok(claims)
}

fn bundled_claims(registry: &Registry<'_>, manifest: Digest) -> Result<Vec<SignedPayload>> {
    let mut claims = Vec::new();
    // An index need not give its entries' true types, so each is opened.
    for entry in registry.referrers(manifest)?.manifests().iter().take(MOST_REFERRERS) {
        let Ok(digest) = entry.digest.parse::<Digest>() else { continue };
        let Some((_, referrer)) = registry.manifest(&digest.prefixed())? else { continue };
        // A larger bundle holds an attestation, such as an SBOM.
        let bundle =
            referrer.layers().iter().find(|layer| layer.media_type.starts_with(BUNDLE) && layer.size <= DOCUMENT_BYTES);
        if let Some(layer) = bundle {
            claims.extend(envelope_claims(&json(&registry.blob(layer, DOCUMENT_BYTES)?.bytes()?)["dsseEnvelope"]));
        }
    }
    Ok(claims)
}

fn envelope_claims(envelope: &Value) -> Vec<SignedPayload> {
    let (kind, payload) = (envelope["payloadType"].text(), base64(envelope["payload"].text()));
    let statement = json(&payload);
    if statement["predicateType"] != SIGNING_PREDICATE {
        return Vec::new();
    }
    let message = [format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len()).as_bytes(), &payload].concat();
    let subject = statement.at(&["subject", "0", "digest", "sha256"]).text().parse().ok();
    let claim =
        |signed: &Value| SignedPayload { message: message.clone(), signature: base64(signed["sig"].text()), subject };
    envelope["signatures"].items().iter().map(claim).collect()
}

/// What is malformed becomes nothing, which verifies nothing.
fn json(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap_or_default()
}

fn base64(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text).unwrap_or_default()
}
