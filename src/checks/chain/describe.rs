//! A chain in words, for findings and for `verify -v`.

use super::{Backend, Bundle, Callee, CallerKind, CertificateSource, Chain, Injection};
use crate::k8s::{Lookup, Object};
use crate::report::Section;
use crate::util::text::{count, some_of};

impl<'a> Chain<'a> {
    /// `Service ns/name, port 443 -> Deployment/name, port 9443`.
    pub fn describe_route(&self) -> String {
        let called = match self.caller.target {
            Callee::Service(called) | Callee::Placeholder(called) => called,
            // A URL may carry a token, so only its host is shown.
            Callee::Url(url) => {
                return url::Url::parse(url).map_or("a malformed URL".into(), |it| it.origin().ascii_serialization());
            }
            Callee::Nothing => return "nothing".to_owned(),
        };
        let port =
            called.port.map_or_else(|| self.caller.client["service"]["port"].to_string(), |port| port.to_string());
        let service = format!("Service {}/{}, port {port}", called.namespace, called.name);
        let backend = |backend: &&Backend<'_>| match backend.port {
            Some(port) => format!("{}, port {port}", backend.workload.id()),
            None => backend.workload.id().to_string(),
        };
        match self.servers().iter().map(backend).collect::<Vec<_>>() {
            servers if servers.is_empty() => service,
            servers => format!("{service} -> {}", servers.join(" and ")),
        }
    }

    pub fn describe_serving(&self) -> String {
        let Some(serving) = &self.serving else { return "a certificate that the objects do not show".to_owned() };
        let source = match &serving.source {
            CertificateSource::Issued(certificate) => format!("issued by {}", certificate.id()),
            CertificateSource::Stored(_, identity) => format!("entry {}", identity.entry),
            CertificateSource::Written(workload) => format!("written at run time by {}", workload.id()),
            CertificateSource::Provided => "provided from outside the release".to_owned(),
            CertificateSource::Missing => "which nothing fills".to_owned(),
        };
        format!("Secret {}, {source}", serving.secret)
    }

    pub fn describe_trust(&self) -> String {
        let trust = &self.trust;
        match (&trust.injection, &trust.bundle, trust.patcher.as_ref().filter(|it| !it.evidence.is_empty())) {
            _ if trust.is_skipped => "any certificate (insecureSkipTLSVerify)".to_owned(),
            (Some(Injection::Certificate { reference, .. }), ..) => {
                format!("the CA of Certificate {reference}, injected by cert-manager")
            }
            (Some(Injection::Secret { reference, .. }), ..) => {
                format!("the CA in Secret {reference}, injected by cert-manager")
            }
            (Some(Injection::Platform { annotation }), ..) => format!("the cluster's CA, injected for {annotation}"),
            (_, Bundle::Certificates(roots), _) => {
                format!("its caBundle: {}", some_of(roots.iter().map(|it| &it.subject), 3))
            }
            (_, _, Some(patcher)) => {
                format!("a CA from {}, which may patch it ({})", patcher.workload.id(), patcher.evidence.join(", "))
            }
            (_, Bundle::Absent, _) => "only the CAs of the API server's host".to_owned(),
            _ => "a caBundle that holds no certificate".to_owned(),
        }
    }

    /// Every link, one a line, under the caller's name.
    pub fn draw(&self) -> Section {
        let on_failure = if self.caller.fails_closed() { "fails closed" } else { "fails open" };
        let role = match self.caller.role {
            CallerKind::Admission => format!("{}, {on_failure}", count(self.caller.webhooks.len(), "webhook")),
            CallerKind::Conversion => "conversion".to_owned(),
            CallerKind::Aggregation => "aggregated API".to_owned(),
        };
        let mut links = vec![("calls ", self.describe_route()), ("serves", self.describe_serving())];
        if let Some(CertificateSource::Issued(certificate)) = self.serving.as_ref().map(|serving| &serving.source) {
            links.push(("issuer", self.describe_issuance(certificate)));
        }
        links.push(("trusts", self.describe_trust()));
        let branch = |index| if index + 1 == links.len() { "└─" } else { "├─" };
        let lines =
            links.iter().enumerate().map(|(index, (label, text))| format!("{} {label}  {text}\n", branch(index)));
        Section::Drawing { title: format!("{} ({role})", self.caller.object.id()), text: lines.collect() }
    }

    fn describe_issuance(&self, certificate: &'a Object) -> String {
        let mut names = Vec::new();
        for step in self.cluster.issuance(certificate) {
            let outside = || format!("{} (not in the release)", step.certificate.spec()["issuerRef"]["name"].text());
            names.extend([
                step.certificate.id().to_string(),
                step.issuer.map_or_else(outside, |it| it.id().to_string()),
            ]);
        }
        names.join(" <- ")
    }
}
