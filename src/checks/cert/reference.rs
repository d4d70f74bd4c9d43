//! `cert-ref`: a Certificate, an Issuer or a Secret on the way to the serving certificate does not exist.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::checks::Visibility;
use crate::checks::chain::issuance::{ChainLink, GROUP, secret_name};
use crate::checks::chain::{Bundle, CertificateSource, Chain, INJECT_FROM, INJECT_FROM_SECRET, Injection, secret};
use crate::checks::webhook::is_injection_frozen;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

const CHECK: CheckId = CheckId::CertRef;
const ALLOW_INJECTION: &str = "cert-manager.io/allow-direct-injection";
const OR_EXISTING: &str = "or show that the cluster has it with --existing";

/// Issuers, and the Certificates and Secrets that hold their CAs.
pub fn needs(object: &Object) -> Option<Visibility> {
    let holds = |key: &str| ["data", "stringData"].iter().any(|field| object.value[field].get(key).is_some());
    let is_ca = object.kind() == "Secret" && (holds("tls.crt") || holds("ca.crt"));
    (is_ca || matches!(object.kind(), "ClusterIssuer" | "Issuer" | "Certificate")).then_some(Visibility::Cluster)
}

pub fn check(chain: &Chain<'_>) -> Vec<Finding> {
    if chain.route.is_none() || chain.trust.is_skipped {
        return Vec::new();
    }
    let injected = match chain.trust.injection {
        Some(Injection::Certificate { reference, found: None }) if !is_injection_frozen(chain) => {
            Some(missing_certificate(chain, reference))
        }
        Some(Injection::Secret { reference, found, issued_by }) => injected_secret(chain, reference, found, issued_by),
        _ => None,
    };
    // A missing Certificate explains a missing Secret.
    let mut findings: Vec<Finding> = injected.or_else(|| missing_secret(chain)).into_iter().collect();
    let served = chain.serving.as_ref().and_then(|serving| serving.certificate());
    for certificate in served.into_iter().chain(chain.trust.certificate()).filter(|it| chain.cluster.is_ours(it)) {
        findings.extend(chain.cluster.issuance(certificate).last().and_then(|top| broken_issuer(chain, top)));
    }
    findings
}

fn missing_certificate(chain: &Chain<'_>, reference: &str) -> Finding {
    let at = chain.cluster.locate(chain.caller.object, &["metadata", "annotations", INJECT_FROM]);
    let Some((_, name)) = reference.split_once('/') else {
        let message = format!("cert-manager will inject no CA: `{reference}` is not namespace/name");
        return chain
            .finding_at(Severity::Error, CHECK, message, at)
            .edit("write the Certificate's namespace, a slash and its name");
    };
    let rendered: Vec<String> = ours(chain, &["Certificate"]).map(|it| chain.cluster.qualified(it)).collect();
    let is_own = ours(chain, &["Certificate", "Issuer"]).next().is_some()
        || (!chain.cluster.is_a_value(name) && (chain.caller.fails_closed() || is_named_like_ours(chain, name)));
    let has_fallback = matches!(chain.trust.bundle, Bundle::Certificates(_));
    let severity = if is_own && !has_fallback { Severity::Error } else { Severity::Warning };
    chain
        .finding_at(
            severity,
            CHECK,
            format!("the CA should come from Certificate {reference}, which the release does not render"),
            at,
        )
        .detail("renders", if rendered.is_empty() { "no Certificate".to_owned() } else { some_of(rendered, 4) })
        .edit_or(
            format!("name the Certificate, not its Secret, as namespace/name; {OR_EXISTING}"),
            format!("create that Certificate, {OR_EXISTING}"),
        )
}

fn injected_secret(
    chain: &Chain<'_>,
    reference: &str,
    found: Option<&Object>,
    issued_by: Option<&Object>,
) -> Option<Finding> {
    let cluster = chain.cluster;
    let (namespace, name) = reference.split_once('/').unwrap_or(("", reference));
    let is_written = cluster.writer_of(namespace, name).is_some();
    let template =
        issued_by.map_or(&Value::Null, |it| it.at(&["spec", "secretTemplate", "annotations", ALLOW_INJECTION]));
    let is_allowed = template == "true" || found.is_some_and(|it| it.annotation(ALLOW_INJECTION) == Some("true"));
    let lacks_ca = |it: &Object| cluster.is_ours(it) && !secret::entries(it).contains_key(secret::CA_CERT);
    let (severity, fault, help) = match (found, issued_by) {
        (_, None) if is_written => return None,
        (None, None) => {
            let severity = if chain.cluster.is_a_value(name) { Severity::Warning } else { Severity::Error };
            (
                severity,
                "which nothing creates".to_owned(),
                format!("write it as namespace/name and render it, {OR_EXISTING}"),
            )
        }
        _ if !is_allowed => (
            Severity::Error,
            "which does not allow that".to_owned(),
            format!("annotate the Secret `{ALLOW_INJECTION}: \"true\"`, or use {INJECT_FROM}"),
        ),
        (Some(found), None) if lacks_ca(found) => (
            Severity::Error,
            format!("which has no {}", secret::CA_CERT),
            "put the CA's certificate under that key".to_owned(),
        ),
        _ => return None,
    };
    let at = cluster.locate(chain.caller.object, &["metadata", "annotations", INJECT_FROM_SECRET]);
    Some(
        chain
            .finding_at(severity, CHECK, format!("the CA is to be injected from Secret {reference}, {fault}"), at)
            .edit_or(
                help,
                format!("create that Secret with a `ca.crt` and `{ALLOW_INJECTION}: \"true\"`, {OR_EXISTING}"),
            ),
    )
}

fn missing_secret(chain: &Chain<'_>) -> Option<Finding> {
    let serving = chain.serving.as_ref().filter(|serving| matches!(serving.source, CertificateSource::Missing))?;
    let at = chain.servers().first()?.workload.locate(chain.cluster, &["spec", "volumes"]);
    // A secretTemplate may ask some controller to copy the Secret.
    let fills_it = |it: &&Object| secret_name(it) == serving.secret && it.spec()["secretTemplate"].is_null();
    if let Some(astray) = ours(chain, &["Certificate"]).find(fills_it) {
        let message = format!("{} writes Secret {} in another namespace than its pods'", astray.id(), serving.secret);
        let finding = chain.finding_at(Severity::Error, CHECK, message, at);
        let finding = finding.detail("renders", format!("Certificate {}", chain.cluster.qualified(astray)));
        return Some(finding.edit("put the Certificate in the namespace of the pods that mount its Secret"));
    }
    let severity = if serving.is_certain && !chain.cluster.is_a_value(serving.secret) {
        Severity::Error
    } else {
        Severity::Warning
    };
    let message =
        format!("this webhook expects its certificate in Secret {}, but nothing puts it there", serving.secret);
    let help = format!(
        "render the Secret or a Certificate for it, allow the workload that makes the certificate to write Secrets, {OR_EXISTING}"
    );
    Some(chain.finding_at(severity, CHECK, message, at).help(help))
}

/// What is missing above the last Certificate that can be followed.
fn broken_issuer<'a>(chain: &Chain<'a>, top: &ChainLink<'a>) -> Option<Finding> {
    let (cluster, (kind, name)) = (chain.cluster, top.issuer_ref()?);
    let Some(issuer) = top.issuer else { return Some(missing_issuer(chain, top.certificate, kind, name)) };
    let (namespace, ca) =
        (cluster.namespace_of(issuer), top.ca_secret().filter(|_| kind == "Issuer" && cluster.is_ours(issuer))?);
    let (severity, fault) = if cluster.certificate_for(namespace, ca).is_some() {
        (Severity::Error, "which it must itself issue first")
    } else if cluster.find(namespace, "", "Secret", ca).is_some() || cluster.writer_of(namespace, ca).is_some() {
        return None;
    } else {
        let has_own_ca = ours(chain, &["Certificate"]).any(|it| it.spec()["isCA"] == true);
        let is_own = has_own_ca || (is_named_like_ours(chain, ca) && !chain.cluster.is_a_value(ca));
        (if is_own { Severity::Error } else { Severity::Warning }, "which nothing creates")
    };
    let message = format!("{} signs with the CA in Secret {ca}, {fault}", issuer.id());
    let finding =
        Finding::new(severity, CHECK, issuer.id(), message).at(cluster.locate(issuer, &["spec", "ca", "secretName"]));
    Some(finding.edit_or(
        format!("name the secretName of a Certificate that has `isCA: true` and another issuer, {OR_EXISTING}"),
        format!("create that Secret, {OR_EXISTING}"),
    ))
}

fn missing_issuer(chain: &Chain<'_>, certificate: &Object, kind: &str, name: &str) -> Finding {
    let cluster = chain.cluster;
    let issuers: Vec<&Object> = ours(chain, &["Issuer", "ClusterIssuer"]).collect();
    let used: LazyCell<HashSet<_>, _> = LazyCell::new(|| {
        let steps = ours(chain, &["Certificate"]).flat_map(|it| cluster.issuance(it));
        steps.filter_map(|step| step.issuer).map(std::ptr::from_ref).collect()
    });
    let is_unused = |issuer: &&Object| !used.contains(&std::ptr::from_ref(*issuer));
    let is_chosen_by_user = chain.cluster.is_a_value(name);
    // In a chart, a name that no value gives is written in a template. Nobody shares an Issuer that has no CA.
    let is_meant_as_ours = cluster.release.chart.is_some()
        || is_named_like_ours(chain, name)
        || name.replace('-', "").contains("selfsign");
    // An Issuer that the release renders and nothing uses is the one that was meant.
    let meant = issuers.iter().copied().find(is_unused);
    let severity = match (meant, kind) {
        (Some(meant), _) if kind != "ClusterIssuer" || meant.name() == name || !is_chosen_by_user => Severity::Error,
        (_, "ClusterIssuer") => Severity::Note,
        _ if is_meant_as_ours && !is_chosen_by_user => Severity::Error,
        _ => Severity::Warning,
    };
    let message =
        format!("this webhook's certificate should be issued by {kind}/{name}, which the release does not render");
    let finding = Finding::new(severity, CHECK, certificate.id(), message)
        .at(cluster.locate(certificate, &["spec", "issuerRef"]));
    match meant {
        Some(meant) => finding
            .detail("renders", format!("{} {}", meant.kind(), cluster.qualified(meant)))
            .edit("correct issuerRef's name and kind; an Issuer must be in the Certificate's namespace"),
        None => finding.help(format!("create that issuer before the release, {OR_EXISTING}")),
    }
}

fn ours<'a>(chain: &Chain<'a>, kinds: &'static [&'static str]) -> impl Iterator<Item = &'a Object> {
    kinds.iter().flat_map(|kind| chain.cluster.all(GROUP, kind)).filter(|object| chain.cluster.is_ours(object))
}

/// Whether the name starts as the release's own names do, so that no user is expected to bring the object.
fn is_named_like_ours(chain: &Chain<'_>, name: &str) -> bool {
    let service = chain.route.as_ref().map_or("", |route| route.called.name);
    [chain.cluster.release.name, service].iter().any(|own| own.split('-').next() == name.split('-').next())
}
