//! `cert-invalid`: the serving certificate is unusable in itself, whoever trusts it.

use jiff::SignedDuration;

use crate::checks::chain::secret::Identity;
use crate::checks::chain::x509::{KeyMatch, date};
use crate::checks::chain::{CertificateSource, Chain};
use crate::k8s::{Lookup, Object};
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::CertInvalid;
const SOON: SignedDuration = SignedDuration::from_hours(30 * 24);

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    let finding = match chain.serving.as_ref().map(|serving| &serving.source) {
        Some(CertificateSource::Stored(secret, identity)) => stored(chain, secret, identity),
        Some(CertificateSource::Issued(certificate)) => issued(chain, certificate),
        _ => None,
    };
    finding.into_iter().map(|finding| finding.detail("serves", chain.describe_serving())).collect()
}

fn stored(chain: &Chain<'_>, secret: &Object, identity: &Identity<'_>) -> Option<Finding> {
    const REISSUE: &str = "issue a new certificate, or let cert-manager issue and renew it";
    let finding = |severity, fault: &str, help: &str| {
        let at = chain.cluster.locate(secret, &["data", identity.entry]);
        Some(chain.finding_at(severity, CHECK, format!("this webhook's certificate {fault}"), at).edit(help))
    };
    let broken = |fault: &str, help: &str| finding(chain.severity_unless_managed(), fault, help);
    let Some(leaf) = identity.leaf() else {
        return broken(
            "cannot be read",
            "write it as PEM: in base64 once under `data`, or as it is under `stringData`",
        );
    };
    match (identity.key, leaf.lapse(chain.now)) {
        (None, _) => {
            broken("has no private key beside it that can be read", "add the certificate's key, as unencrypted PEM")
        }
        (Some(KeyMatch::Differs), _) => {
            broken("does not match its private key", "take the certificate and the key from one call of the generator")
        }
        (_, Some(lapse)) => broken(&lapse, REISSUE),
        _ if !leaf.may_serve => broken("is not for TLS servers", "add `server auth` to its extended key usage"),
        _ if leaf.not_after.duration_since(chain.now) < SOON => {
            finding(Severity::Warning, &format!("expires on {}", date(leaf.not_after)), REISSUE)
        }
        _ => None,
    }
}

fn issued<'a>(chain: &Chain<'a>, certificate: &'a Object) -> Option<Finding> {
    let finding = |object: &Object, key: &str, message: String, help: &str| {
        Some(chain.finding_at(Severity::Error, CHECK, message, chain.cluster.locate(object, &["spec", key])).edit(help))
    };
    let lists = |wanted: &[&str]| certificate.spec()["usages"].texts().any(|usage| wanted.contains(&usage));
    // With no extended usage at all, a certificate is good for any.
    if lists(&["client auth", "code signing", "email protection"]) && !lists(&["server auth", "any"]) {
        let message = "this webhook's certificate is not for TLS servers".to_owned();
        return finding(certificate, "usages", message, "add `server auth` to usages");
    }
    let steps = chain.cluster.issuance(certificate);
    if let Some(issuer) = steps.first()?.issuer.filter(|issuer| issuer.spec()["acme"].is_object()) {
        let message = format!("{} uses ACME, and no public CA signs a Service's name", issuer.id());
        let at = chain.cluster.locate(certificate, &["spec", "issuerRef"]);
        return Some(chain.finding_at(Severity::Warning, CHECK, message, at).edit("use a selfSigned or a ca issuer"));
    }
    let signer = steps.iter().skip(1).map(|step| step.certificate).find(|signer| signer.spec()["isCA"] != true)?;
    finding(
        signer,
        "isCA",
        format!("{} should sign this webhook's certificate, but is not a CA", signer.id()),
        "set `isCA: true` on it",
    )
}
