//! Certificates and keys in a Secret. Nothing here lets key material out.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;

use super::x509::{Certificate, KeyMatch};
use crate::k8s::{Lookup, Object};

pub const TLS_CERT: &str = "tls.crt";
pub const TLS_KEY: &str = "tls.key";
pub const CA_CERT: &str = "ca.crt";

/// Like Go, this allows line breaks and nothing else beside the alphabet.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text.replace(['\n', '\r'], "")).ok()
}

/// The entries that hold something. One that is not base64 is there, but holds nothing that can be read.
pub fn entries(secret: &Object) -> BTreeMap<&str, Vec<u8>> {
    let decoded = |text: &str| decode_base64(text).unwrap_or_else(|| b"?".to_vec());
    let data = secret.value["data"].entries().map(|(key, value)| (key, decoded(value.text())));
    let strings = secret.value["stringData"].entries().map(|(key, value)| (key, value.text().as_bytes().to_vec()));
    data.chain(strings).filter(|(_, bytes)| !bytes.trim_ascii().is_empty()).collect()
}

/// The certificates under each key that has any.
pub fn certificates(secret: &Object) -> Vec<(&str, Vec<Certificate>)> {
    let parsed = entries(secret).into_iter().map(|(key, bytes)| (key, Certificate::parse_all(&bytes)));
    parsed.filter(|(_, certificates)| !certificates.is_empty()).collect()
}

/// What a server that loads a Secret would present.
pub struct Identity<'a> {
    /// The entry that holds the certificate.
    pub entry: &'a str,
    /// The server's certificate, then its intermediates. Empty if the entry cannot be read.
    pub certificates: Vec<Certificate>,
    /// None if the Secret has no private key.
    pub key: Option<KeyMatch>,
}

impl<'a> Identity<'a> {
    /// None for a Secret that is not a server's, such as one with only a CA's certificate.
    pub fn of(secret: &'a Object, host: &str) -> Option<Self> {
        let entries = entries(secret);
        let is_standard = entries.contains_key(TLS_CERT);
        let key_entries = entries.iter().filter(|(name, _)| **name == TLS_KEY || !entries.contains_key(TLS_KEY));
        let keys: Vec<_> = key_entries.filter_map(|(_, pem)| PrivateKeyDer::from_pem_slice(pem).ok()).collect();
        let identity = |(entry, pem): (&&'a str, &Vec<u8>)| {
            let certificates = Certificate::parse_all(pem);
            let matches: Vec<_> =
                certificates.iter().take(1).flat_map(|leaf| keys.iter().map(|key| leaf.matches_key(key))).collect();
            let key =
                [KeyMatch::Matches, KeyMatch::Undecided, KeyMatch::Differs].into_iter().find(|it| matches.contains(it));
            Self { entry, certificates, key }
        };
        if is_standard {
            return entries.get_key_value(TLS_CERT).map(identity);
        }
        entries.iter().map(identity).filter(|it| it.key.is_some()).max_by_key(|it| {
            (it.covers(host), it.leaf().is_some_and(|leaf| !leaf.is_ca), it.key == Some(KeyMatch::Matches))
        })
    }

    pub fn leaf(&self) -> Option<&Certificate> {
        self.certificates.first()
    }

    pub fn covers(&self, host: &str) -> bool {
        self.leaf().is_some_and(|leaf| leaf.covers(host))
    }
}
