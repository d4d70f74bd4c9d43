//! `cert-unverified`: what can only be known at run time is said, and not shown as passed.

use crate::checks::chain::x509::{Distrust, KeyMatch};
use crate::checks::chain::{Callee, CertificateSource, Chain};
use crate::report::{Area, CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::CertUnverified;

/// `findings` are the other checks' on this chain; a fault among them leaves nothing for a note to add.
pub fn check(chain: &Chain<'_>, findings: &[Finding]) -> Option<Finding> {
    let is_about_tls = |it: &&Finding| {
        it.check.area() == Area::Certificates
            || matches!(
                it.check,
                CheckId::WebhookCaMissing | CheckId::WebhookCaInvalid | CheckId::WebhookServiceMissing
            )
    };
    if findings.iter().filter(is_about_tls).any(|finding| finding.severity != Severity::Note) {
        return None;
    }
    let note = chain
        .finding_at(Severity::Note, CHECK, reason(chain)?, chain.caller.locate(chain.cluster, &[]).location.into())
        .detail("serves", chain.describe_serving())
        .detail("trusts", chain.describe_trust());
    Some(note.help("once it is installed, prove it with a request that it handles: `kubectl apply --dry-run=server`"))
}

fn reason(chain: &Chain<'_>) -> Option<&'static str> {
    const UNSEEN: &str = "this webhook's certificate is not among the objects, so it is not verified";
    const MADE_LATER: &str = "this webhook's certificate is made at run time, so it is not verified";
    const UNLINKED: &str = "only run time will show whether this webhook's CA signed its certificate";
    if matches!(chain.caller.target, Callee::Url(_)) {
        return Some("this webhook is called by URL, so its server and its certificate are not verified");
    }
    let (trust, route) = (&chain.trust, chain.route.as_ref()?);
    match chain.serving.as_ref().map(|serving| &serving.source) {
        _ if trust.is_skipped => Some("the API server does not verify this APIService's certificate"),
        Some(CertificateSource::Issued(_) | CertificateSource::Stored(..)) if route.backends.is_empty() => {
            Some("this webhook's pods are not among the objects, so the certificate that they serve is not verified")
        }
        Some(CertificateSource::Issued(served)) => {
            let is_linked =
                trust.certificate().and_then(|trusted| chain.cluster.share_a_root(trusted, served)).is_some();
            (!is_linked).then_some(UNLINKED)
        }
        Some(CertificateSource::Stored(_, identity)) => match chain.handshake() {
            None => Some(UNLINKED),
            Some(outcome) => (outcome == Err(Distrust::Undecided) || identity.key == Some(KeyMatch::Undecided))
                .then_some("this webhook's certificate uses an algorithm that crdpack cannot verify"),
        },
        Some(CertificateSource::Written(_)) => Some(MADE_LATER),
        _ => Some(if trust.manager().is_some() || trust.injection.is_some() { MADE_LATER } else { UNSEEN }),
    }
}
