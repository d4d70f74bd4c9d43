//! cert-manager's chain: a Certificate, its Issuer, the Certificate of that Issuer's CA, and so on up.

use super::KnownObjects;
use super::x509::name_covers;
use crate::k8s::{Lookup, Object};

pub const GROUP: &str = "cert-manager.io";

/// One Certificate of a chain, and its issuer if that is known.
pub struct ChainLink<'a> {
    pub certificate: &'a Object,
    pub issuer: Option<&'a Object>,
}

pub fn secret_name(certificate: &Object) -> &str {
    certificate.spec()["secretName"].text()
}

pub fn covers(certificate: &Object, host: &str) -> bool {
    certificate.spec()["dnsNames"].texts().any(|name| name_covers(name, host))
}

impl<'a> ChainLink<'a> {
    /// The kind and name in `issuerRef`; none for an issuer from outside cert-manager.
    pub fn issuer_ref(&self) -> Option<(&'a str, &'a str)> {
        let reference = &self.certificate.spec()["issuerRef"];
        let kind = reference["kind"].as_str().filter(|kind| !kind.is_empty()).unwrap_or("Issuer");
        matches!(reference["group"].text(), "" | GROUP).then(|| (kind, reference["name"].text()))
    }

    /// The Secret that a CA issuer signs with.
    pub fn ca_secret(&self) -> Option<&'a str> {
        self.issuer?.spec()["ca"]["secretName"].as_str()
    }
}

impl<'a> KnownObjects<'a> {
    pub fn certificate_for(&self, namespace: &str, secret: &str) -> Option<&'a Object> {
        self.by_secret.get(secret).iter().copied().find(|certificate| self.namespace_of(certificate) == namespace)
    }

    /// The steps from `certificate` up, as far as they can be followed.
    pub fn issuance(&self, certificate: &'a Object) -> Vec<ChainLink<'a>> {
        let mut steps: Vec<ChainLink<'a>> = Vec::new();
        let mut next = Some(certificate);
        while let Some(certificate) = next.filter(|it| !steps.iter().any(|step| std::ptr::eq(step.certificate, *it))) {
            let mut step = ChainLink { certificate, issuer: None };
            step.issuer = step.issuer_ref().and_then(|(kind, name)| match kind {
                "ClusterIssuer" => self.named(GROUP, kind, name).next(),
                _ => self.find(self.namespace_of(certificate), GROUP, kind, name),
            });
            next = step.issuer.zip(step.ca_secret()).and_then(|(issuer, secret)| match issuer.kind() {
                // Its Secret is in cert-manager's own namespace, whichever that is.
                "ClusterIssuer" => self.by_secret.get(secret).first().copied(),
                _ => self.certificate_for(self.namespace_of(issuer), secret),
            });
            steps.push(step);
        }
        steps
    }

    /// The namespace and name of the Certificate at the top, which signs itself with a key made at run time. None if
    /// the chain ends at a CA that is kept elsewhere, or at a broken link.
    pub fn root_of(&self, certificate: &'a Object) -> Option<(&'a str, &'a str)> {
        let ChainLink { certificate, issuer } = self.issuance(certificate).pop()?;
        issuer?.spec()["selfSigned"].is_object().then(|| (self.namespace_of(certificate), certificate.name()))
    }

    /// Whether the CA that cert-manager injects for one Certificate is also the other's. None if that is not known.
    pub fn share_a_root(&self, one: &'a Object, other: &'a Object) -> Option<bool> {
        let top_issuer = |certificate| self.issuance(certificate).pop().and_then(|step| step.issuer_ref());
        match (self.root_of(one), self.root_of(other)) {
            _ if std::ptr::eq(one, other) => Some(true),
            (None, None) => (top_issuer(one) == top_issuer(other)).then_some(true),
            (one, other) => Some(one? == other?),
        }
    }
}
