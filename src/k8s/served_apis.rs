//! Which Kubernetes versions serve each built-in API. A version is its minor number: 25 is 1.25.

use super::{Object, builtin};

/// The last version that these tables and the schemas know.
pub const NEWEST: u32 = 37;

/// An API version, its kinds (none means all), and the first version without it.
const REMOVED: &[(&str, &str, u32)] = &[
    ("extensions/v1beta1", "DaemonSet Deployment ReplicaSet NetworkPolicy PodSecurityPolicy", 16),
    ("extensions/v1beta1", "Ingress", 22),
    ("apps/v1beta1", "", 16),
    ("apps/v1beta2", "", 16),
    (ADMISSION_BETA, "MutatingWebhookConfiguration ValidatingWebhookConfiguration", 22),
    (ADMISSION_BETA, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", 34),
    ("apiextensions.k8s.io/v1beta1", "", 22),
    ("apiregistration.k8s.io/v1beta1", "", 22),
    ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", 22),
    ("coordination.k8s.io/v1beta1", "Lease", 22),
    ("networking.k8s.io/v1beta1", "Ingress IngressClass", 22),
    ("networking.k8s.io/v1beta1", "IPAddress ServiceCIDR", 37),
    ("rbac.authorization.k8s.io/v1beta1", "", 22),
    ("scheduling.k8s.io/v1beta1", "PriorityClass", 22),
    ("storage.k8s.io/v1beta1", "CSIDriver CSINode StorageClass VolumeAttachment", 22),
    ("storage.k8s.io/v1beta1", "CSIStorageCapacity", 27),
    ("storage.k8s.io/v1beta1", "VolumeAttributesClass", 37),
    ("storage.k8s.io/v1alpha1", "VolumeAttributesClass", 35),
    ("certificates.k8s.io/v1alpha1", "ClusterTrustBundle", 37),
    ("resource.k8s.io/v1alpha3", "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice", 34),
    ("batch/v1beta1", "", 25),
    ("discovery.k8s.io/v1beta1", "", 25),
    ("events.k8s.io/v1beta1", "", 25),
    ("node.k8s.io/v1beta1", "", 25),
    ("policy/v1beta1", "PodDisruptionBudget PodSecurityPolicy", 25),
    ("autoscaling/v2beta1", "HorizontalPodAutoscaler", 25),
    ("autoscaling/v2beta2", "HorizontalPodAutoscaler", 26),
    ("flowcontrol.apiserver.k8s.io/v1beta1", "", 26),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", 29),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", 32),
];

/// An API version, its kinds, and the first version with it.
const ADDED: &[(&str, &str, u32)] = &[
    ("networking.k8s.io/v1", "Ingress IngressClass", 19),
    ("certificates.k8s.io/v1", "CertificateSigningRequest", 19),
    ("node.k8s.io/v1", "", 20),
    ("batch/v1", "CronJob", 21),
    ("policy/v1", "", 21),
    ("discovery.k8s.io/v1", "", 21),
    ("autoscaling/v2", "", 23),
    ("flowcontrol.apiserver.k8s.io/v1beta2", "", 23),
    ("storage.k8s.io/v1", "CSIStorageCapacity", 24),
    ("flowcontrol.apiserver.k8s.io/v1beta3", "", 26),
    ("flowcontrol.apiserver.k8s.io/v1", "", 29),
    (ADMISSION, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", 30),
    ("networking.k8s.io/v1", "IPAddress ServiceCIDR", 33),
    ("resource.k8s.io/v1", "", 34),
    ("storage.k8s.io/v1", "VolumeAttributesClass", 34),
    (ADMISSION, "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", 36),
    ("certificates.k8s.io/v1", "ClusterTrustBundle PodCertificateRequest", 37),
    ("resource.k8s.io/v1", "DeviceTaintRule", 37),
];

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const ADMISSION_BETA: &str = "admissionregistration.k8s.io/v1beta1";
/// A beta API that went later than this was off unless a cluster turned it on.
const LAST_DEFAULT_BETA: u32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unserved {
    Removed { since: u32 },
    NotYet { first: u32 },
    OffByDefault,
    NeverExisted,
}

/// Why a version of Kubernetes does not serve the object's API. None also for any custom resource.
pub fn why_unserved(object: &Object, minor: u32) -> Option<Unserved> {
    if !super::is_builtin(object.group()) {
        return None;
    }
    if minor <= NEWEST && !has_existed(object) {
        return Some(Unserved::NeverExisted);
    }
    why_not(object.api_version(), object.kind(), minor)
}

/// Each built-in kind that a cluster of this version serves, as `apps/v1/Deployment`.
pub fn served_kinds(minor: u32) -> Vec<String> {
    let mut all: Vec<(&str, &str)> = builtin::stable_kinds().collect();
    for &(api, kinds, _) in REMOVED {
        all.extend(kinds.split_whitespace().map(|kind| (api, kind)));
        if kinds.is_empty() {
            let of_group =
                builtin::stable_kinds().filter(|(stable, _)| stable.split('/').next() == api.split('/').next());
            all.extend(of_group.map(|(_, kind)| (api, kind)));
        }
    }
    all.retain(|(api, kind)| why_not(api, kind, minor).is_none());
    all.into_iter().map(|(api, kind)| format!("{api}/{kind}")).collect()
}

fn why_not(api_version: &str, kind: &str, minor: u32) -> Option<Unserved> {
    let is_it =
        |api: &str, kinds: &str| api == api_version && (kinds.is_empty() || kinds.split(' ').any(|it| it == kind));
    if let Some(&(.., first)) = ADDED.iter().find(|(api, kinds, first)| is_it(api, kinds) && minor < *first) {
        return Some(Unserved::NotYet { first });
    }
    match REMOVED.iter().find(|(api, kinds, ..)| is_it(api, kinds)) {
        Some(&(.., since)) if minor >= since => Some(Unserved::Removed { since }),
        Some(&(.., since)) if since <= LAST_DEFAULT_BETA => None,
        _ => ["alpha", "beta"].iter().any(|stage| api_version.contains(stage)).then_some(Unserved::OffByDefault),
    }
}

fn has_existed(object: &Object) -> bool {
    let (api, kind) = (object.api_version(), object.kind());
    let is_prerelease = builtin::GROUPS
        .iter()
        .any(|(group, versions)| *group == object.group() && versions.split(' ').any(|it| it == object.version()));
    // A document that lacks either is no object of any API.
    api.is_empty() || kind.is_empty() || is_prerelease || builtin::stable_kinds().any(|known| known == (api, kind))
}

/// The 34 of `1.34`, `v1.34.2` or `1.34.2-eks-1`.
pub fn minor_of(version: &str) -> Option<u32> {
    version.trim_start_matches('v').strip_prefix("1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
