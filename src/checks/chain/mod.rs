//! The chain from the API server to a webhook: caller, Service, port, pods, mounted Secret, issuer and CA.
//!
//! This module only works out what the objects say. The checks in `webhook` and `cert` judge it.

pub mod admission;
mod caller;
mod cluster;
mod describe;
pub mod issuance;
mod route;
pub mod secret;
mod serving;
mod trust;
mod workload;
mod workloads;
pub mod x509;

use jiff::Timestamp;
use rayon::prelude::*;

pub use caller::{Callee, Caller, CallerKind, ServiceRef};
pub use cluster::KnownObjects;
pub use route::{Backend, ServiceRoute};
pub use serving::{CertificateSource, Serving};
pub use trust::{Bundle, INJECT_FROM, INJECT_FROM_SECRET, Injection, Trust};
pub use workload::Workload;
use workloads::Workloads;

use crate::report::{CheckId, Finding, Severity, Site};
use x509::{Distrust, Handshake};

pub struct Chain<'a> {
    pub cluster: &'a KnownObjects<'a>,
    pub caller: Caller<'a>,
    /// None unless the caller names a Service that exists.
    pub route: Option<ServiceRoute<'a>>,
    pub trust: Trust<'a>,
    /// None where nothing shows which certificate answers.
    pub serving: Option<Serving<'a>>,
    pub now: Timestamp,
}

impl<'a> Chain<'a> {
    pub fn all(cluster: &'a KnownObjects<'a>, now: Timestamp) -> Vec<Self> {
        let follow = |caller: Caller<'a>| {
            let route = ServiceRoute::find(cluster, &caller);
            let trust = Trust::find(cluster, &caller, route.as_ref());
            let serving = route.as_ref().and_then(|route| Serving::find(cluster, route, &trust));
            Self { cluster, caller, route, trust, serving, now }
        };
        Caller::all(cluster).into_par_iter().map(follow).collect()
    }

    /// The pods that answer calls.
    pub fn servers(&self) -> Vec<&Backend<'a>> {
        self.route.as_ref().map(ServiceRoute::servers).unwrap_or_default()
    }

    /// What the API server will make of a stored certificate, where the objects hold the CAs that it trusts.
    pub fn handshake(&self) -> Option<Result<(), Distrust>> {
        let CertificateSource::Stored(_, identity) = &self.serving.as_ref()?.source else { return None };
        let (leaf, intermediates) = identity.certificates.split_first()?;
        let (roots, host) = (self.trust.roots()?, self.route.as_ref()?.called.host());
        Some(Handshake { intermediates, roots: &roots, host: &host, now: self.now }.verify(leaf))
    }

    /// A fault in a written certificate is certain, unless a controller may replace that certificate.
    pub fn severity_unless_managed(&self) -> Severity {
        if self.trust.manager().is_some() { Severity::Warning } else { Severity::Error }
    }

    /// A finding about the caller, at `path` within its client configuration.
    pub fn finding(&self, severity: Severity, check: CheckId, message: impl Into<String>, path: &[&str]) -> Finding {
        self.finding_at(severity, check, message, self.caller.locate(self.cluster, path))
    }

    /// A finding about the caller, whose cause stands at a site of its own.
    pub fn finding_at(&self, severity: Severity, check: CheckId, message: impl Into<String>, at: Site) -> Finding {
        let is_dormant = severity == Severity::Error && !self.caller.is_called;
        let severity = if is_dormant { Severity::Warning } else { severity };
        let mut finding = Finding::new(severity, check, self.caller.object.id(), message).at(at);
        finding = finding.detail("calls", self.describe_route());
        if is_dormant {
            finding = finding.detail("effect", "none until the CRD serves a second version");
        } else if severity == Severity::Error && !self.caller.fails_closed() {
            finding = finding.detail("effect", "with failurePolicy Ignore, requests skip the webhook in silence");
        }
        finding
    }
}
