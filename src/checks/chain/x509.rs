//! Certificates, judged as Go's `crypto/x509` judges them, since that is what the API server runs.

use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate, X509Error};
use x509_parser::public_key::PublicKey;

/// A certificate that a template has just made may be dated a moment ahead of our clock.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(5);
/// No real chain is longer, and a crafted one must not keep the search going.
const MOST_INTERMEDIATES: usize = 5;

#[derive(Debug, Clone, PartialEq)]
pub struct Certificate {
    der: CertificateDer<'static>,
    pub subject: String,
    pub issuer: String,
    pub common_name: Option<String>,
    pub dns_names: Vec<String>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
    pub is_ca: bool,
    /// False if its extended key usage leaves out TLS servers.
    pub may_serve: bool,
}

/// Why a certificate is not trusted.
#[derive(Debug, Clone, PartialEq)]
pub enum Distrust {
    UnknownAuthority,
    /// The signer is there, and unfit.
    Signer {
        subject: String,
        fault: String,
    },
    /// Signed with an algorithm that we cannot check.
    Undecided,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyMatch {
    Matches,
    Differs,
    /// A kind of key that we cannot read.
    Undecided,
}

impl Certificate {
    /// The certificates of a PEM file. Like Go, this passes over what it cannot read.
    pub fn parse_all(pem: &[u8]) -> Vec<Self> {
        CertificateDer::pem_slice_iter(pem).filter_map(|der| Self::parse(der.ok()?)).collect()
    }

    fn parse(der: CertificateDer<'static>) -> Option<Self> {
        let (_, parsed) = X509Certificate::from_der(&der).ok()?;
        let alternatives = parsed.subject_alternative_name().ok()?;
        let names = alternatives.iter().flat_map(|extension| &extension.value.general_names);
        let common_name = parsed.subject().iter_common_name().next().and_then(|name| name.as_str().ok());
        // The last days of the year 9999, which mean "never", are past the end of the range.
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        Some(Self {
            subject: parsed.subject().to_string(),
            issuer: parsed.issuer().to_string(),
            common_name: common_name.map(str::to_owned),
            dns_names: names.filter_map(dns_name).map(str::to_owned).collect(),
            not_before: time(parsed.validity().not_before.timestamp()),
            not_after: time(parsed.validity().not_after.timestamp()),
            is_ca: parsed.is_ca(),
            may_serve: parsed.extended_key_usage().ok()?.is_none_or(|usage| usage.value.any || usage.value.server_auth),
            der: der.clone(),
        })
    }

    fn parsed(&self) -> Option<X509Certificate<'_>> {
        X509Certificate::from_der(&self.der).ok().map(|(_, parsed)| parsed)
    }

    pub fn covers(&self, host: &str) -> bool {
        self.dns_names.iter().any(|name| name_covers(name, host))
    }

    /// What is wrong with its dates, as in "expired on 2020-01-01".
    pub fn lapse(&self, now: Timestamp) -> Option<String> {
        if self.not_after < now {
            return Some(format!("expired on {}", date(self.not_after)));
        }
        (self.not_before.duration_since(now) > CLOCK_SKEW)
            .then(|| format!("is not valid until {}", date(self.not_before)))
    }

    pub fn matches_key(&self, key: &PrivateKeyDer<'_>) -> KeyMatch {
        let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(key).ok();
        match key.as_ref().and_then(|key| key.public_key()).zip(self.parsed()) {
            Some((public, parsed)) if public.as_ref() == parsed.public_key().raw => KeyMatch::Matches,
            Some(_) => KeyMatch::Differs,
            None => KeyMatch::Undecided,
        }
    }

    /// Whether `signer` signed it, fit to or not.
    fn is_signed_by(&self, signer: &Self) -> Option<bool> {
        let (own, signer) = (self.parsed()?, signer.parsed()?);
        if own.issuer().as_raw() != signer.subject().as_raw() {
            return Some(false);
        }
        // ring refuses short RSA keys that Go still takes.
        let is_short = matches!(signer.public_key().parsed(), Ok(PublicKey::RSA(key)) if key.key_size() < 2040);
        match own.verify_signature(Some(signer.public_key())) {
            Ok(()) => Some(true),
            Err(X509Error::SignatureVerificationError) if !is_short => Some(false),
            Err(_) => None,
        }
    }

    /// Why it may not vouch for `child`, which has `depth` intermediates between it and the server.
    fn unfitness(&self, child: &Self, depth: usize, host: &str, now: Timestamp) -> Option<String> {
        let (own, child) = (self.parsed()?, child.parsed()?);
        let longest_path = own.basic_constraints().ok().flatten().and_then(|it| it.value.path_len_constraint);
        let fault = if !self.is_ca && own.version().0 >= 2 {
            "is not a CA"
        } else if own.key_usage().ok().flatten().is_some_and(|usage| !usage.value.key_cert_sign()) {
            "may not sign certificates"
        } else if [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&child.signature_algorithm.algorithm) {
            "signed with SHA-1, which is refused"
        } else if !self.may_serve {
            "may not vouch for TLS servers"
        } else if longest_path.is_some_and(|longest| depth > longest as usize) {
            "allows fewer intermediates than the chain has"
        } else if !permits(&own, host) {
            "has name constraints that rule out the Service"
        } else {
            return self.lapse(now);
        };
        Some(fault.to_owned())
    }
}

/// A server's certificates, put to a client that trusts `roots` and wants `host`.
pub struct Handshake<'a> {
    pub intermediates: &'a [Certificate],
    pub roots: &'a [Certificate],
    pub host: &'a str,
    pub now: Timestamp,
}

impl Handshake<'_> {
    pub fn verify(&self, leaf: &Certificate) -> Result<(), Distrust> {
        if self.roots.contains(leaf) { Ok(()) } else { self.climb(&[leaf]) }
    }

    fn climb(&self, path: &[&Certificate]) -> Result<(), Distrust> {
        let mut distrust = Distrust::UnknownAuthority;
        let Some(child) = path.last() else { return Err(distrust) };
        let intermediates = self.intermediates.iter().take(MOST_INTERMEDIATES).filter(|it| !path.contains(it));
        for signer in self.roots.iter().chain(intermediates) {
            let outcome = match child.is_signed_by(signer) {
                Some(false) => continue,
                None => Err(Distrust::Undecided),
                Some(true) => match signer.unfitness(child, path.len() - 1, self.host, self.now) {
                    Some(fault) => Err(Distrust::Signer { subject: signer.subject.clone(), fault }),
                    None if self.roots.contains(signer) => Ok(()),
                    None => self.climb(&[path, &[signer]].concat()),
                },
            };
            match outcome {
                Ok(()) => return Ok(()),
                Err(Distrust::UnknownAuthority) => {}
                Err(reason) => distrust = reason,
            }
        }
        Err(distrust)
    }
}

/// Whether the certificate or one sent with it leads to `roots`, whatever else is wrong.
pub fn is_rooted(certificates: &[Certificate], roots: &[Certificate]) -> bool {
    certificates.iter().any(|sent| roots.iter().any(|root| root == sent || sent.is_signed_by(root) == Some(true)))
}

/// A wildcard stands for the first label, whole.
pub fn name_covers(name: &str, host: &str) -> bool {
    match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((rest, (_, host_rest))) => rest.eq_ignore_ascii_case(host_rest),
        None => name.eq_ignore_ascii_case(host),
    }
}

pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

fn dns_name<'a>(name: &GeneralName<'a>) -> Option<&'a str> {
    if let GeneralName::DNSName(name) = name { Some(name) } else { None }
}

fn permits(signer: &X509Certificate<'_>, host: &str) -> bool {
    let Ok(Some(constraints)) = signer.name_constraints() else { return true };
    let holds =
        |domain: &str| format!(".{host}").ends_with(&format!(".{}", domain.trim_start_matches('.').to_lowercase()));
    let [permitted, excluded] = [&constraints.value.permitted_subtrees, &constraints.value.excluded_subtrees]
        .map(|trees| trees.iter().flatten().filter_map(|tree| dns_name(&tree.base)).map(holds).collect::<Vec<_>>());
    (permitted.is_empty() || permitted.contains(&true)) && !excluded.contains(&true)
}
