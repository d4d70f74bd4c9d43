//! `webhook-ca-invalid`: the CA cannot be read, or is not the one behind the serving certificate.

use crate::checks::chain::x509::Distrust;
use crate::checks::chain::{Bundle, Callee, CallerKind, CertificateSource, Chain, INJECT_FROM};
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::WebhookCaInvalid;
const AT: &[&str] = &["caBundle"];

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    unreadable(chain).or_else(|| mismatched(chain)).or_else(|| lapsed(chain)).into_iter().collect()
}

fn unreadable(chain: &Chain<'_>) -> Option<Finding> {
    const ENCODE: &str =
        "write the CA's PEM certificate in base64, once; where something injects it, leave caBundle out";
    let trust = &chain.trust;
    let is_replaced = trust.injection.is_some() || trust.manager().is_some();
    let is_managed_elsewhere = chain.route.is_none() && !matches!(chain.caller.target, Callee::Url(_));
    let (severity, message, help) = match trust.bundle {
        Bundle::NotBase64 => {
            (Severity::Error, "the API server will refuse this object: its caBundle is not base64", ENCODE)
        }
        Bundle::NoCertificate | Bundle::Certificates(_) if trust.is_skipped => (
            Severity::Error,
            "the API server will refuse this APIService: it has both a caBundle and insecureSkipTLSVerify",
            "remove one of the two",
        ),
        Bundle::NoCertificate if !is_replaced && !is_managed_elsewhere => {
            (Severity::Error, "this webhook's caBundle holds no certificate, and nothing will replace it", ENCODE)
        }
        Bundle::NoCertificate if chain.caller.role == CallerKind::Conversion => (
            Severity::Warning,
            "this CRD will not be established until its placeholder caBundle is replaced",
            "leave caBundle out: the API server accepts that, and the CA is still injected",
        ),
        _ => return None,
    };
    let mut finding = chain.finding(severity, CHECK, message, AT);
    // A bundle that cannot be read stops the object itself, whether or not the webhook is ever called.
    finding.severity = severity;
    finding.details.retain(|detail| detail.label != "effect");
    Some(finding.edit(help))
}

fn mismatched(chain: &Chain<'_>) -> Option<Finding> {
    const UNKNOWN: &str = "the API server will reject this webhook's certificate: it is signed by an unknown authority";
    let (cluster, trust) = (chain.cluster, &chain.trust);
    let finding = |message: &str| {
        let finding = chain.finding(chain.severity_unless_managed(), CHECK, message, AT);
        finding.detail("serves", chain.describe_serving()).detail("trusts", chain.describe_trust())
    };
    match &chain.serving.as_ref()?.source {
        CertificateSource::Issued(certificate) => {
            let differs = match trust.certificate() {
                Some(trusted) => cluster.share_a_root(trusted, certificate) == Some(false),
                // A key that is made at run time cannot be in a bundle that was written before.
                None => {
                    trust.roots().is_some() && cluster.is_ours(certificate) && cluster.root_of(certificate).is_some()
                }
            };
            differs.then(|| {
                finding(UNKNOWN).edit(format!("annotate it with `{INJECT_FROM}: {}`", cluster.qualified(certificate)))
            })
        }
        CertificateSource::Stored(secret, identity) => {
            let finding = match chain.handshake()?.err()? {
                Distrust::Undecided => return None,
                Distrust::UnknownAuthority => finding(UNKNOWN).detail("signer", &identity.leaf()?.issuer).edit(
                    "take caBundle from the CA that signed the certificate, and put any intermediate after the \
                     certificate; each call of genCA makes another CA, even under the same name",
                ),
                Distrust::Signer { subject, fault } => {
                    finding(&format!("the API server will reject this webhook's certificate: its signer {fault}"))
                        .detail("signer", subject)
                        .edit("issue the certificate from a valid CA, and put that CA in caBundle")
                }
            };
            Some(finding.at(cluster.locate(secret, &["data", identity.entry])))
        }
        _ => None,
    }
}

/// Whatever certificate answers, a bundle with no CA in date trusts none.
fn lapsed(chain: &Chain<'_>) -> Option<Finding> {
    let roots = chain.trust.roots()?;
    if let Some(CertificateSource::Stored(_, identity)) = chain.serving.as_ref().map(|serving| &serving.source)
        && identity.leaf().is_some_and(|leaf| roots.contains(leaf))
    {
        return None;
    }
    let lapse = roots.iter().map(|root| root.lapse(chain.now)).collect::<Option<Vec<_>>>()?.pop()?;
    let finding = chain.finding(chain.severity_unless_managed(), CHECK, format!("this webhook's CA {lapse}"), AT);
    Some(finding.detail("trusts", chain.describe_trust()).edit("issue a new CA and a new certificate"))
}
