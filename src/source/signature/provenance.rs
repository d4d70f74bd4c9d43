//! Helm's `.prov`: an OpenPGP clear-signed message that lists the archive's digest.
//!
//! `helm verify` cannot do this job: Helm 3 reads no Ed25519 key, and Helm 4 refuses a key that has expired since.

use anyhow::{Result, bail};
use pgp::composed::{CleartextSignedMessage, Deserializable, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureType};
use pgp::types::{KeyDetails, Tag, Timestamp};

use super::UNTRUSTED;
use crate::k8s::Lookup;
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

pub struct Keyring(Vec<SignedPublicKey>);

impl Keyring {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        // Armoured keys are often pasted one after another.
        let mut starts: Vec<usize> = memchr::memmem::find_iter(bytes, "-----BEGIN PGP PUBLIC KEY BLOCK").collect();
        if starts.is_empty() {
            starts.push(0);
        }
        let blocks = starts.into_iter().filter_map(|start| SignedPublicKey::from_reader_many(&bytes[start..]).ok());
        let keys: Vec<_> = blocks.flat_map(|(keys, _)| keys.take(10_000).flatten()).collect();
        if keys.is_empty() {
            bail!(problem(
                "it holds no OpenPGP public key",
                "write it with `gpg --export KEY`; a .kbx file is not one"
            ));
        }
        Ok(Self(keys))
    }

    /// The fingerprint of the key that signed `archive`.
    pub fn verify(&self, provenance: &[u8], archive: Digest) -> Result<String> {
        let Ok((message, _)) = CleartextSignedMessage::from_armor(provenance) else {
            bail!(problem("the .prov file is not an OpenPGP clear-signed message", UNTRUSTED));
        };
        let signed = message.signed_text();
        let signer = self.signer(message.signatures(), signed.as_bytes())?;
        let signed = signed.replace("\r\n", "\n");
        let listed = yaml::parse(signed.rsplit_once("\n...\n").map_or("", |(_, files)| files)).unwrap_or_default();
        if !listed["files"].entries().any(|(_, digest)| digest.text().parse().ok() == Some(archive)) {
            let files = listed["files"].entries().map(|(name, digest)| format!("{} ({name})", digest.text()));
            bail!(problem(
                format!(
                    "it is a signature of other bytes\n  signed   {}\n  archive  {}",
                    text::some_of(files, 3),
                    archive.prefixed()
                ),
                UNTRUSTED
            ));
        }
        Ok(signer)
    }

    fn signer(&self, signatures: &[Signature], text: &[u8]) -> Result<String> {
        for (key, signature) in self.0.iter().flat_map(|key| signatures.iter().map(move |signature| (key, signature))) {
            let subkey = key.public_subkeys.iter().find(|subkey| signature.verify(&subkey.key, text).is_ok());
            if subkey.is_none() && signature.verify(&key.primary_key, text).is_err() {
                continue;
            }
            let fingerprint = hex::encode_upper(key.primary_key.fingerprint().as_bytes());
            let fault = signature_fault(signature)
                .or_else(|| primary_fault(key, signature))
                .or_else(|| subkey_fault(key, subkey?, signature));
            return match fault {
                Some(fault) => Err(problem(format!("it is signed by {fingerprint}, but {fault}"), UNTRUSTED)),
                None => Ok(fingerprint),
            };
        }
        let issuers = signatures.iter().flat_map(Signature::issuer_key_id).map(hex::encode_upper);
        Err(problem(
            format!(
                "the .prov file has been changed, or its key ({}) is not in the keyring",
                text::some_of(issuers, 3)
            ),
            UNTRUSTED,
        ))
    }
}

fn signature_fault(signature: &Signature) -> Option<&'static str> {
    if matches!(signature.hash_alg(), Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160)) {
        return Some("with a hash that can be forged");
    }
    let lifetime = signature.signature_expiration_time().and_then(|lifetime| lifetime.as_secs());
    has_expired(signature.created()?, lifetime, Some(Timestamp::now())).then_some("the signature has expired")
}

/// A key that has expired since is fine: old releases stay signed.
fn primary_fault(key: &SignedPublicKey, signature: &Signature) -> Option<&'static str> {
    let (primary, details) = (&key.primary_key, &key.details);
    if details.revocation_signatures.iter().any(|revocation| revocation.verify_key(primary).is_ok()) {
        return Some("that key is revoked");
    }
    let on_users = details.users.iter().flat_map(|user| {
        user.signatures.iter().filter(|own| own.verify_certification(primary, Tag::UserId, &user.id).is_ok())
    });
    let own = on_users.chain(details.direct_signatures.iter().filter(|own| own.verify_key(primary).is_ok()));
    let latest = own.filter(|own| own.typ() != Some(SignatureType::CertRevocation)).max_by_key(|own| own.created())?;
    let lifetime = latest.key_expiration_time().and_then(|lifetime| lifetime.as_secs());
    has_expired(primary.created_at(), lifetime, signature.created()).then_some("that key had expired by then")
}

fn subkey_fault(key: &SignedPublicKey, subkey: &SignedPublicSubKey, signature: &Signature) -> Option<&'static str> {
    let own =
        || subkey.signatures.iter().filter(|own| own.verify_subkey_binding(&key.primary_key, &subkey.key).is_ok());
    if own().any(|own| own.typ() == Some(SignatureType::SubkeyRevocation)) {
        return Some("with a subkey that is revoked");
    }
    let Some(binding) = own().max_by_key(|own| own.created()).filter(|binding| binding.key_flags().sign()) else {
        return Some("with a subkey that is not bound to it for signing");
    };
    let lifetime = binding.key_expiration_time().and_then(|lifetime| lifetime.as_secs());
    has_expired(subkey.key.created_at(), lifetime, signature.created())
        .then_some("with a subkey that had expired by then")
}

fn has_expired(start: Timestamp, lifetime: Option<u32>, at: Option<Timestamp>) -> bool {
    let end = lifetime.map(|seconds| start.as_secs().saturating_add(seconds));
    end.is_some_and(|end| at.is_none_or(|at| at.as_secs() > end))
}
