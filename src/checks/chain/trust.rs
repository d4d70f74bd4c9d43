//! How a caller gets the CA that it trusts.

use super::x509::Certificate;
use super::{Caller, CallerKind, KnownObjects, ServiceRoute, Workload, issuance, secret};
use crate::k8s::rbac::Grant;
use crate::k8s::{Object, Place};

pub const INJECT_FROM: &str = "cert-manager.io/inject-ca-from";
pub const INJECT_FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
/// Annotations by which the cluster's own CA is injected.
const PLATFORM_INJECTIONS: [&str; 3] = [
    "cert-manager.io/inject-apiserver-ca",
    "service.beta.openshift.io/inject-cabundle",
    "service.alpha.openshift.io/inject-cabundle",
];

pub struct Trust<'a> {
    /// An APIService's `insecureSkipTLSVerify`.
    pub is_skipped: bool,
    pub bundle: Bundle,
    pub injection: Option<Injection<'a>>,
    /// Of the workloads that may write the caller's `caBundle`, the likeliest to.
    pub patcher: Option<Patcher<'a>>,
}

/// The `caBundle` as it is written.
#[derive(Debug, Clone, PartialEq)]
pub enum Bundle {
    Absent,
    NotBase64,
    /// Such as the placeholder `Cg==`.
    NoCertificate,
    Certificates(Vec<Certificate>),
}

pub enum Injection<'a> {
    Certificate { reference: &'a str, found: Option<&'a Object> },
    Secret { reference: &'a str, found: Option<&'a Object>, issued_by: Option<&'a Object> },
    Platform { annotation: &'static str },
}

pub struct Patcher<'a> {
    pub workload: &'a Workload<'a>,
    /// What shows that it does patch the caller, beyond being allowed to.
    pub evidence: Vec<&'static str>,
}

impl Bundle {
    pub fn parse(text: &str) -> Self {
        match secret::decode_base64(text).map(|pem| (pem.is_empty(), Certificate::parse_all(&pem))) {
            None => Self::NotBase64,
            Some((true, _)) => Self::Absent,
            Some((_, certificates)) if certificates.is_empty() => Self::NoCertificate,
            Some((_, certificates)) => Self::Certificates(certificates),
        }
    }
}

impl<'a> Trust<'a> {
    pub fn find(cluster: &'a KnownObjects<'a>, caller: &Caller<'a>, route: Option<&ServiceRoute<'a>>) -> Self {
        let bundle = Bundle::parse(caller.ca_bundle());
        let injection = Injection::find(cluster, caller.object);
        Self {
            is_skipped: caller.role == CallerKind::Aggregation && caller.client["insecureSkipTLSVerify"] == true,
            patcher: if injection.is_some() { None } else { Patcher::likeliest(cluster, caller, route) },
            bundle,
            injection,
        }
    }

    /// The workload that is shown to write the `caBundle`.
    pub fn manager(&self) -> Option<&'a Workload<'a>> {
        self.patcher.as_ref().filter(|patcher| !patcher.evidence.is_empty()).map(|patcher| patcher.workload)
    }

    /// The Certificate whose CA cert-manager injects.
    pub fn certificate(&self) -> Option<&'a Object> {
        match self.injection {
            Some(Injection::Certificate { found, .. }) => found,
            Some(Injection::Secret { issued_by, .. }) => issued_by,
            _ => None,
        }
    }

    /// The CAs that the API server will trust, where the objects hold them.
    pub fn roots(&self) -> Option<Vec<Certificate>> {
        match (&self.injection, &self.bundle) {
            (Some(Injection::Secret { found: Some(found), issued_by: None, .. }), _) => {
                secret::certificates(found).into_iter().find(|(key, _)| *key == secret::CA_CERT).map(|(_, roots)| roots)
            }
            (None | Some(Injection::Certificate { found: None, .. }), Bundle::Certificates(roots)) => {
                Some(roots.clone())
            }
            _ => None,
        }
    }
}

impl<'a> Injection<'a> {
    fn find(cluster: &KnownObjects<'a>, object: &'a Object) -> Option<Self> {
        // Charts write such a word to turn the annotation off.
        let given = |key: &str| object.annotation(key).filter(|value| !["", "none", "false"].contains(value));
        let split = |reference: &'a str| reference.split_once('/').unwrap_or(("", reference));
        if let Some(reference) = given(INJECT_FROM) {
            let (namespace, name) = split(reference);
            return Some(Self::Certificate {
                reference,
                found: cluster.find(namespace, issuance::GROUP, "Certificate", name),
            });
        }
        if let Some(reference) = given(INJECT_FROM_SECRET) {
            let (namespace, name) = split(reference);
            let (found, issued_by) =
                (cluster.find(namespace, "", "Secret", name), cluster.certificate_for(namespace, name));
            return Some(Self::Secret { reference, found, issued_by });
        }
        PLATFORM_INJECTIONS
            .into_iter()
            .find(|key| given(key) == Some("true"))
            .map(|annotation| Self::Platform { annotation })
    }
}

impl<'a> Patcher<'a> {
    fn likeliest(cluster: &'a KnownObjects<'a>, caller: &Caller<'a>, route: Option<&ServiceRoute<'a>>) -> Option<Self> {
        let servers = route.map(ServiceRoute::servers).unwrap_or_default();
        let secrets = servers.iter().flat_map(|server| &server.workload.mounts).map(|mount| mount.secret);
        let names = secrets.chain([caller.object.name()]).chain(route.map(|route| route.called.name));
        let mut involved = cluster.workloads.knowing(names);
        involved.extend(servers.iter().map(|server| server.workload));
        involved.sort_by_key(|workload| std::ptr::from_ref(*workload));
        let patcher = |workload| Self::new(cluster, caller, route, workload);
        let shown = involved.into_iter().filter_map(patcher).filter(|it| !it.evidence.is_empty());
        shown.rev().max_by_key(|it| it.evidence.len()).or_else(|| cluster.workloads.patchers().find_map(patcher))
    }

    fn new(
        cluster: &KnownObjects<'a>,
        caller: &Caller<'a>,
        route: Option<&ServiceRoute<'a>>,
        workload: &'a Workload<'a>,
    ) -> Option<Self> {
        let (object, grant) = (caller.object, caller.right_to_change(workload)?);
        if runs_before(workload, object) || has_rotation_off(workload) || is_aimed_elsewhere(workload, caller) {
            return None;
        }
        let servers = route.map(ServiceRoute::servers).unwrap_or_default();
        let mounted = || servers.iter().flat_map(|server| &server.workload.mounts);
        let evidence = [
            (servers.iter().any(|server| std::ptr::eq(server.workload, workload)), "is the server"),
            (grant == Grant::ByName, "RBAC by name"),
            (workload.mentions(object.name()), "names the object"),
            (route.is_some_and(|route| workload.mentions(route.called.name)), "names the Service"),
            (mounted().any(|mount| workload.mentions(mount.secret)), "names the Secret"),
        ];
        let evidence: Vec<_> = evidence.into_iter().filter(|(holds, _)| *holds).map(|(_, what)| what).collect();
        // Many a cluster has controllers that may patch anything, and many a chart a Job that applies its CRDs.
        let is_bystander = evidence.is_empty() && (!cluster.is_ours(workload.object) || workload.is_job());
        (!is_bystander).then_some(Self { workload, evidence })
    }
}

/// Whether a hook has ended before Helm creates `object`.
fn runs_before(workload: &Workload<'_>, object: &Object) -> bool {
    let is_early = |object: &Object| object.is_hook() && object.hooks().all(|event| !event.starts_with("post-"));
    workload.is_job() && is_early(workload.object) && !is_early(object) && object.origin.place != Place::CrdsFolder
}

/// As with `--disable-cert-rotation`, `--enable-cert-rotation=false` or `manage-certs: false`.
fn has_rotation_off(workload: &Workload<'_>) -> bool {
    workload.settings.iter().chain(&workload.configured_settings()).any(|setting| {
        let name = setting.name.as_str();
        let is_about = ["cert-rotation", "cert-generation", "cert-management"].iter().any(|end| name.ends_with(end))
            || (name.starts_with("manage-") && name.ends_with("-certs"));
        is_about && setting.value == if name.contains("disable") { "true" } else { "false" }
    })
}

/// A Job patches the configurations that it is given, and no others.
fn is_aimed_elsewhere(workload: &Workload<'_>, caller: &Caller<'_>) -> bool {
    let aimed_at = workload.values_of(|name| name == "webhook-name");
    workload.is_job()
        && caller.role == CallerKind::Admission
        && aimed_at.is_some_and(|names| !names.contains(&caller.object.name()))
}
