//! Which certificate answers: the Secret that holds it, and what puts it there.

use super::secret::{self, Identity};
use super::{Bundle, Injection, KnownObjects, ServiceRoute, Trust, Workload, issuance, x509};
use crate::k8s::Object;
use crate::k8s::rbac::{self, Grant, Request};

const OPENSHIFT_SECRET: [&str; 2] =
    ["service.beta.openshift.io/serving-cert-secret-name", "service.alpha.openshift.io/serving-cert-secret-name"];

pub struct Serving<'a> {
    pub secret: &'a str,
    pub source: CertificateSource<'a>,
    /// False where only its name suggests that this Secret is the one.
    pub is_certain: bool,
}

pub enum CertificateSource<'a> {
    /// cert-manager issues it for this Certificate.
    Issued(&'a Object),
    /// It is in this Secret already.
    Stored(&'a Object, Identity<'a>),
    /// This workload writes it at run time.
    Written(&'a Workload<'a>),
    /// The platform writes it, or the Secret is there already and we were not shown its contents.
    Provided,
    Missing,
}

impl<'a> Serving<'a> {
    pub fn find(cluster: &'a KnownObjects<'a>, route: &ServiceRoute<'a>, trust: &Trust<'a>) -> Option<Self> {
        if trust.is_skipped {
            return None;
        }
        let search = Search { cluster, route, trust, host: route.called.host() };
        let platform = || OPENSHIFT_SECRET.into_iter().find_map(|key| route.service.annotation(key));
        search
            .known()
            .or_else(|| platform().map(|secret| Self::certain(secret, CertificateSource::Provided)))
            .or_else(|| search.made_later())
    }

    /// The cert-manager Certificate behind it.
    pub fn certificate(&self) -> Option<&'a Object> {
        if let CertificateSource::Issued(certificate) = self.source { Some(certificate) } else { None }
    }

    fn certain(secret: &'a str, source: CertificateSource<'a>) -> Self {
        Self { secret, source, is_certain: true }
    }
}

impl<'a> KnownObjects<'a> {
    /// Of the workloads that may fill a Secret, the likeliest to.
    pub fn writer_of(&'a self, namespace: &str, name: &str) -> Option<&'a Workload<'a>> {
        let exists = self.find(namespace, "", "Secret", name).is_some();
        let access =
            Request::to_secret(if exists { &["update", "patch", "delete"] } else { &["create"] }, namespace, name);
        let allowed = self
            .workloads
            .knowing([name])
            .into_iter()
            .filter_map(|workload| Some((workload, workload.rights.grant(access)?)));
        let ranked =
            allowed.map(|(it, grant)| (it, [it.mentions(name), grant == Grant::ByName, it.mounts_secret(name)]));
        ranked.filter(|(_, signs)| signs.contains(&true)).rev().max_by_key(|(_, signs)| *signs).map(|(it, _)| it)
    }

    /// Whether a workload is set up to fetch a Secret from the API, and so needs no mount.
    pub fn fetches(&self, workload: &Workload<'a>, namespace: &str, name: &str) -> bool {
        let grant = workload.rights.grant(Request::to_secret(&["get", "list", "watch"], namespace, name));
        grant.is_some_and(|grant| grant == Grant::ByName || workload.mentions(name))
    }
}

/// The signs that a certificate is the one that answers, from the strongest. A pod may mount some for other ends.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    MountedNamedTrusted,
    MountedNamed,
    NamedTrusted,
    MountedTrusted,
    Trusted,
    Mounted,
    Named,
}

struct Search<'s, 'a> {
    cluster: &'a KnownObjects<'a>,
    route: &'s ServiceRoute<'a>,
    trust: &'s Trust<'a>,
    host: String,
}

impl<'a> Search<'_, 'a> {
    /// The Secrets that the servers cannot start without, and those of their optional ones that will exist.
    fn mounted(&self) -> Vec<&'a str> {
        let namespace = self.route.called.namespace;
        let will_exist = |name| self.secret(name).or(self.cluster.certificate_for(namespace, name)).is_some();
        let mounts = self.route.servers().into_iter().flat_map(|server| &server.workload.mounts);
        mounts.filter(|mount| !mount.optional || will_exist(mount.secret)).map(|mount| mount.secret).collect()
    }

    fn secret(&self, name: &str) -> Option<&'a Object> {
        self.cluster.find(self.route.called.namespace, "", "Secret", name)
    }

    /// Of the certificates that the objects describe, the one that is meant to answer.
    fn known(&self) -> Option<Serving<'a>> {
        let (cluster, namespace) = (self.cluster, self.route.called.namespace);
        // The search widens only while a candidate outside it could still rank higher.
        let mut holders: Vec<_> =
            cluster.naming_host(&self.host).filter(|it| cluster.namespace_of(it) == namespace).collect();
        if let Some((_, serving)) = self.best(&mut holders, false).filter(|(rank, _)| *rank <= Rank::NamedTrusted) {
            return Some(serving);
        }
        let mounted = self.mounted();
        let may_be_another = mounted.iter().any(|name| self.is_opaque(name));
        for name in mounted {
            let issued = cluster.by_secret.get(name).iter().copied().filter(|it| cluster.namespace_of(it) == namespace);
            holders.extend(issued.chain(self.secret(name)));
        }
        let best = self.best(&mut holders, may_be_another);
        let trusts_any = self.trust.certificate().is_some() || self.trust.roots().is_some();
        if !trusts_any || best.as_ref().is_some_and(|(rank, _)| *rank <= Rank::MountedTrusted) {
            return best.map(|(_, serving)| serving);
        }
        let issued = cluster.within(namespace, issuance::GROUP, "Certificate");
        let mut all = issued.chain(cluster.within(namespace, "", "Secret")).collect();
        self.best(&mut all, may_be_another).map(|(_, serving)| serving)
    }

    /// Whether the Secret may hold a certificate that the objects do not show.
    fn is_opaque(&self, name: &str) -> bool {
        self.cluster.certificate_for(self.route.called.namespace, name).is_none()
            && self.secret(name).is_none_or(|it| secret::entries(it).is_empty())
    }

    /// `holders` are Certificates and Secrets. Among equals, a Certificate wins, then the release's, then the first.
    fn best(&self, holders: &mut Vec<&'a Object>, may_be_another: bool) -> Option<(Rank, Serving<'a>)> {
        holders.sort_by_key(|it| (it.kind() == "Secret", !self.cluster.is_ours(it), std::ptr::from_ref(*it)));
        holders.dedup_by(|one, other| std::ptr::eq(*one, *other));
        let servers = self.route.servers();
        let ranked = holders.iter().filter_map(|holder| self.candidate(holder)).filter_map(|candidate| {
            let is_mounted = servers.iter().any(|server| server.workload.mounts_secret(candidate.secret));
            Some((self.rank(&candidate, is_mounted, may_be_another)?, candidate))
        });
        ranked.min_by_key(|(rank, _)| *rank)
    }

    fn candidate(&self, holder: &'a Object) -> Option<Serving<'a>> {
        if holder.kind() != "Secret" {
            return Some(Serving::certain(issuance::secret_name(holder), CertificateSource::Issued(holder)));
        }
        // What is in a live Secret now does not bind whatever renews it.
        let is_renewed = self.trust.manager().is_some() || self.trust.certificate().is_some();
        let is_issued = self.cluster.certificate_for(self.route.called.namespace, holder.name()).is_some();
        if is_issued || (is_renewed && !self.cluster.is_ours(holder)) {
            return None;
        }
        Identity::of(holder, &self.host)
            .map(|identity| Serving::certain(holder.name(), CertificateSource::Stored(holder, identity)))
    }

    fn rank(&self, candidate: &Serving<'a>, is_mounted: bool, may_be_another: bool) -> Option<Rank> {
        let (covers, is_trusted, is_ca) = match &candidate.source {
            CertificateSource::Issued(certificate) => (
                issuance::covers(certificate, &self.host),
                self.trust.certificate().and_then(|it| self.cluster.share_a_root(it, certificate)) == Some(true),
                certificate.spec()["isCA"] == true,
            ),
            CertificateSource::Stored(_, identity) => (
                identity.covers(&self.host),
                self.trust.roots().is_some_and(|roots| x509::is_rooted(&identity.certificates, &roots)),
                identity.leaf().is_some_and(|leaf| leaf.is_ca),
            ),
            _ => return None,
        };
        let is_left_to_run_time = self.trust.manager().is_some()
            || matches!(self.trust.injection, Some(Injection::Platform { .. } | Injection::Secret { found: None, .. }));
        match (is_mounted, covers, is_trusted) {
            (true, true, true) => Some(Rank::MountedNamedTrusted),
            (true, true, false) => Some(Rank::MountedNamed),
            (false, true, true) => Some(Rank::NamedTrusted),
            (true, false, true) if !(is_ca && may_be_another) => Some(Rank::MountedTrusted),
            (false, false, true) if !is_ca => Some(Rank::Trusted),
            _ if is_left_to_run_time || may_be_another => None,
            (true, false, false) => Some(Rank::Mounted),
            (false, true, false) => Some(Rank::Named),
            _ => None,
        }
    }

    /// The Secret that something fills at run time, or that the user must bring.
    fn made_later(&self) -> Option<Serving<'a>> {
        let (cluster, namespace, manager) = (self.cluster, self.route.called.namespace, self.trust.manager());
        let told = manager.and_then(Workload::certificate_secret);
        let mounted = || {
            self.mounted().into_iter().filter(|name| sounds_like_tls(name)).max_by_key(|name| name.contains("webhook"))
        };
        let secret = told.or_else(mounted).or_else(|| self.left_empty(manager?))?;
        let access = Request::to_secret(&["create", "update", "patch"], namespace, secret);
        let (likeliest, able) = (cluster.writer_of(namespace, secret), manager.filter(|it| it.rights.allows(access)));
        let writer = likeliest.filter(|it| it.mentions(secret)).or(able).or(likeliest);
        let is_there = self.secret(secret).is_some_and(|it| !cluster.is_ours(it) || !secret::entries(it).is_empty());
        let source = match (cluster.certificate_for(namespace, secret), writer) {
            (Some(certificate), _) if told.is_some() => CertificateSource::Issued(certificate),
            (Some(_), _) => return None,
            (_, Some(writer))
                if self.trust.bundle == Bundle::Absent || manager.is_some() || writer.mentions(secret) =>
            {
                CertificateSource::Written(writer)
            }
            _ if is_there || cluster.synced_secrets.contains(secret) => CertificateSource::Provided,
            _ => CertificateSource::Missing,
        };
        Some(Serving { secret, source, is_certain: told.is_some() })
    }

    /// An empty Secret that the release renders for `manager` to fill.
    fn left_empty(&self, manager: &Workload<'a>) -> Option<&'a str> {
        let (cluster, namespace) = (self.cluster, self.route.called.namespace);
        let empty =
            cluster.within(namespace, "", "Secret").filter(|it| cluster.is_ours(it) && secret::entries(it).is_empty());
        let is_writable = |name: &&str| manager.rights.allows(Request::to_secret(rbac::CHANGE, namespace, name));
        let names = empty.map(Object::name).filter(|name| sounds_like_tls(name)).filter(is_writable);
        names.min_by_key(|name| cluster.workloads.iter().any(|workload| workload.mounts_secret(name)))
    }
}

fn sounds_like_tls(secret: &str) -> bool {
    ["cert", "tls", "webhook", "admission"].iter().any(|word| secret.contains(word))
}
