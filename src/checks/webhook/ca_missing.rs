//! `webhook-ca-missing`: nothing gives the API server a CA for the webhook.

use crate::checks::Visibility;
use crate::checks::chain::{Bundle, CertificateSource, Chain, INJECT_FROM, Workload};
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Severity};

const CHECK: CheckId = CheckId::WebhookCaMissing;
/// cert-manager has not read this since version 0.11.
const RETIRED_ANNOTATION: &str = "certmanager.k8s.io/inject-ca-from";

/// The account of the controller that injects a CA.
pub fn needs(object: &Object) -> Option<Visibility> {
    (object.kind() == "ServiceAccount").then_some(Visibility::Namespace)
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    judge(chain).into_iter().collect()
}

fn judge(chain: &Chain<'_>) -> Option<Finding> {
    let (trust, route) = (&chain.trust, chain.route.as_ref()?);
    if trust.is_skipped || trust.injection.is_some() || trust.bundle != Bundle::Absent {
        return None;
    }
    let source = chain.serving.as_ref().map(|serving| &serving.source);
    let is_made_by_another = matches!(source, Some(CertificateSource::Issued(_) | CertificateSource::Stored(..)));
    if trust.patcher.is_none()
        && !is_made_by_another
        && let Some(finding) = unknown_rights(chain)
    {
        return Some(finding);
    }
    let (severity, message) = match &trust.patcher {
        // The pods that we cannot see may manage the CA themselves.
        None if route.backends.is_empty() && !(chain.cluster.is_ours(route.service) && route.has_selector()) => {
            return None;
        }
        None => (Severity::Error, "this webhook has no caBundle, and nothing will give it one".to_owned()),
        Some(patcher) if route.backends.is_empty() || (!patcher.evidence.is_empty() && !is_made_by_another) => {
            return None;
        }
        Some(patcher) => (
            Severity::Warning,
            format!(
                "this webhook has no caBundle; {} may patch it, but nothing shows that it has the CA",
                patcher.workload.id()
            ),
        ),
    };
    let help = match source {
        _ if chain.caller.object.annotation(RETIRED_ANNOTATION).is_some() => {
            format!("cert-manager no longer reads {RETIRED_ANNOTATION}: write {INJECT_FROM}")
        }
        Some(CertificateSource::Issued(certificate)) => {
            format!("annotate it with `{INJECT_FROM}: {}`", chain.cluster.qualified(certificate))
        }
        Some(CertificateSource::Stored(..)) => {
            "set caBundle to the CA that signed that certificate, in base64".to_owned()
        }
        _ => format!(
            "set caBundle, annotate it with {INJECT_FROM}, or let the controller that makes the certificate patch {}",
            chain.caller.resource()
        ),
    };
    Some(chain.finding(severity, CHECK, message, &[]).detail("serves", chain.describe_serving()).edit(help))
}

/// A server that runs as an account from outside the release may have rights that we cannot see.
fn unknown_rights(chain: &Chain<'_>) -> Option<Finding> {
    let cluster = chain.cluster;
    let is_unseen = |it: &&Workload<'_>| {
        it.service_account() != "default"
            && cluster.find(it.namespace, "", "ServiceAccount", it.service_account()).is_none()
    };
    let server = chain.servers().into_iter().map(|server| server.workload).find(is_unseen)?;
    let (namespace, account) = (server.namespace, server.service_account());
    let help = match cluster.named("", "ServiceAccount", account).next() {
        Some(other) => {
            let home = cluster.namespace_of(other);
            format!("that account is rendered in {home}: {}", cluster.release.installer.help_with_namespace(home))
        }
        None => "show the account and its roles with --existing".to_owned(),
    };
    let message = format!("this webhook has no caBundle, and nothing shows that {} may patch it", server.id());
    let finding = chain.finding(Severity::Warning, CHECK, message, &[]);
    Some(
        finding
            .detail("runs as", format!("ServiceAccount {namespace}/{account}, which the release does not render"))
            .help(help),
    )
}
