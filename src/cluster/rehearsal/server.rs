//! The API server of a rehearsal: how it is set up, and where it keeps each kind.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::control_plane::{ControlPlane, ControlPlaneSettings};
use super::programs::Programs;
use crate::cluster::{Cluster, Query, Resource, refusal};
use crate::crd::Crd;
use crate::k8s::{Object, ObjectRef, is_builtin};
use crate::release::apply::{CrdState, standing};
use crate::util::error::problem;

const WAIT_TIME: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(25);

const FLAGS: [&str; 6] = [
    // Nothing serves webhooks, counts quotas, or takes finalizers off claims.
    "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ResourceQuota,StorageObjectInUseProtection",
    "--enable-garbage-collector=false",
    "--egress-selector-config-file=egress.json",
    "--service-cluster-ip-range=10.96.0.0/12,fd00:10:96::/112",
    // Both cost time, and help only a server that has many clients.
    "--watch-cache=false",
    "--enable-priority-and-fairness=false",
];

pub fn start(programs: &Programs) -> Result<ControlPlane> {
    let versions = &programs.versions;
    // A conversion webhook or an APIService can name any host. Every call goes to a socket that does not exist.
    let nowhere = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-network"}}});
    let egress = json!({
        "apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": nowhere}, {"name": "controlplane", "connection": nowhere}],
    });
    let emulation = format!("--emulated-version={}", versions.answering);
    let flags: Vec<&str> = FLAGS.into_iter().chain(versions.is_emulated().then_some(&*emulation)).collect();
    ControlPlane::start(&ControlPlaneSettings {
        etcd: &programs.etcd,
        api_server: &programs.api_server,
        flags: &flags,
        files: &[("egress.json", &egress.to_string())],
        users: &[],
    })
}

pub fn namespaces() -> Resource {
    Resource::new("v1", "Namespace", "namespaces", false)
}

/// False if it is there already, or the server refuses it.
pub fn create_namespace(cluster: &Cluster, metadata: Value) -> Result<bool> {
    Ok(answer(cluster.create(&namespaces(), &json!({"metadata": metadata})))?.is_ok())
}

/// What the server serves at one moment.
pub struct Served<'a> {
    pub cluster: &'a Cluster,
    pub crds: Vec<Object>,
}

impl<'a> Served<'a> {
    /// Waits until the server has accepted or refused each CRD.
    pub fn now(cluster: &'a Cluster) -> Result<Self> {
        let mut crds = cluster.list(&Resource::crds(), Query::default())?;
        for crd in &mut crds {
            wait_until(|| {
                if matches!(standing(crd), CrdState::Pending) {
                    let Some(again) = cluster.get(&Resource::crds(), None, crd.name())? else { return Ok(true) };
                    *crd = again;
                }
                Ok(!matches!(standing(crd), CrdState::Pending))
            })?;
        }
        Ok(Self { cluster, crds })
    }

    /// Each CRD that the server has stored and will not serve, with its reason.
    pub fn refused_crds(&self) -> impl Iterator<Item = (&Object, String)> {
        self.crds.iter().filter(|crd| !is_being_deleted(crd)).filter_map(|crd| match standing(crd) {
            CrdState::Refused(reason) => Some((crd, reason)),
            _ => None,
        })
    }

    pub fn crd_of(&self, id: &ObjectRef) -> Option<Crd<'_>> {
        Crd::among(&self.crds).find(|crd| crd.resource_group() == id.group && crd.resource_kind() == id.kind)
    }

    /// In the version that the object is written in.
    pub fn resource_of(&self, object: &Object) -> Result<Option<Resource>> {
        if is_builtin(object.group()) {
            return Ok(answer(self.cluster.discover(object.api_version(), object.kind()))?.ok().flatten());
        }
        let serves = |crd: &Crd<'_>| crd.served_versions().any(|version| version == object.version());
        let crd = self.established(object).filter(serves);
        Ok(crd.map(|crd| Resource::new(object.api_version(), object.kind(), crd.plural(), crd.is_namespaced())))
    }

    /// In another version, if the object's own is not served.
    pub fn any_resource_of(&self, object: &Object) -> Result<Option<Resource>> {
        Ok(self.resource_of(object)?.or_else(|| Resource::defined_by(self.established(object)?)))
    }

    fn established(&self, object: &Object) -> Option<Crd<'_>> {
        self.crd_of(&object.id()).filter(|crd| matches!(standing(crd), CrdState::Established))
    }
}

pub fn is_being_deleted(object: &Object) -> bool {
    !object.at(&["metadata", "deletionTimestamp"]).is_null()
}

/// Sets the server's "no" apart from a failure to ask it.
pub fn answer<T>(result: Result<T>) -> Result<Result<T, String>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => refusal(&error).map(|refusal| Err(refusal.message.clone())).ok_or(error),
    }
}

pub fn is_conflict<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| refusal(error).is_some_and(|refusal| refusal.is_conflict()))
}

pub fn wait_until(mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let deadline = Instant::now() + WAIT_TIME;
    while !holds()? {
        if Instant::now() > deadline {
            let cause =
                format!("the rehearsal's API server has not served a CRD after {} seconds", WAIT_TIME.as_secs());
            bail!(problem(cause, "run it again when the machine is less busy"));
        }
        std::thread::sleep(POLL);
    }
    Ok(())
}
