//! From a Service's port to the pods behind it.

use serde_json::Value;

use super::workloads::ADDED_LABELS;
use super::{Callee, Caller, KnownObjects, ServiceRef, Workload};
use crate::k8s::{Lookup, Object};

pub struct ServiceRoute<'a> {
    pub called: ServiceRef<'a>,
    pub service: &'a Object,
    /// The index and the entry of `spec.ports` that is called.
    pub port: Option<(usize, &'a Value)>,
    /// Every workload that the Service selects.
    pub backends: Vec<Backend<'a>>,
}

pub struct Backend<'a> {
    pub workload: &'a Workload<'a>,
    /// The pod's port to which calls go; none if it has no port of the name that the Service wants.
    pub port: Option<u64>,
    /// Whether the pod declares that port, or its settings name it.
    pub listens: bool,
}

impl<'a> ServiceRoute<'a> {
    pub fn find(cluster: &'a KnownObjects<'a>, caller: &Caller<'a>) -> Option<Self> {
        let Callee::Service(called) = caller.target else { return None };
        let service = cluster.find(called.namespace, "", "Service", called.name)?;
        let port = service.spec()["ports"].items().iter().enumerate().find(|(_, port)| {
            called.port.is_some()
                && port["port"].as_u64() == called.port
                && matches!(port["protocol"].text(), "" | "TCP")
        });
        let mut route = Self { called, service, port, backends: Vec::new() };
        let mut selected: Vec<&Workload<'_>> = cluster.workloads.labelled(called.namespace, route.selector());
        selected.retain(|workload| route.selects(workload));
        // The live ReplicaSets and Pods of a workload say nothing that it does not.
        let is_owned = |workload: &Workload<'_>| workload.object.at(&["metadata", "ownerReferences"]).is_array();
        if !selected.iter().all(|workload| is_owned(workload)) {
            selected.retain(|workload| !is_owned(workload));
        }
        route.backends = selected.into_iter().map(|workload| route.backend(workload)).collect();
        Some(route)
    }

    pub fn selector(&self) -> &'a Value {
        &self.service.spec()["selector"]
    }

    pub fn has_selector(&self) -> bool {
        self.selector().entries().next().is_some() && self.external_name().is_none()
    }

    pub fn external_name(&self) -> Option<&'a str> {
        self.service.spec()["externalName"].as_str().filter(|_| self.service.spec()["type"] == "ExternalName")
    }

    /// The pairs of the selector that a workload's pods lack.
    pub fn unmatched(&self, workload: &Workload<'_>) -> Vec<(&'a str, &'a Value)> {
        let is_added = |key: &str| workload.object.kind() == "StatefulSet" && ADDED_LABELS.contains(&key);
        self.selector().entries().filter(|(key, value)| workload.labels()[key] != **value && !is_added(key)).collect()
    }

    /// A number or a name, once the Service has the port that is called.
    pub fn target_port(&self) -> Option<&'a Value> {
        let (_, port) = self.port?;
        let is_given = |target: &&Value| !target.is_null() && *target != 0 && *target != "";
        Some(port.get("targetPort").filter(is_given).unwrap_or(&port["port"]))
    }

    /// The backends that listen on the port or, if none is known to, all of them.
    pub fn servers(&self) -> Vec<&Backend<'a>> {
        let any_listens = self.backends.iter().any(|backend| backend.listens);
        self.backends.iter().filter(|backend| backend.listens || !any_listens).collect()
    }

    fn selects(&self, workload: &Workload<'_>) -> bool {
        self.has_selector()
            && !workload.is_job()
            && workload.namespace == self.called.namespace
            && self.unmatched(workload).is_empty()
    }

    fn backend(&self, workload: &'a Workload<'a>) -> Backend<'a> {
        let port = self.target_port().and_then(|target| target.as_u64().or_else(|| workload.port_named(target.text())));
        let listens = port.is_some_and(|port| {
            workload.ports().any(|(_, number)| number == port) || workload.mentions(&port.to_string())
        });
        Backend { workload, port, listens }
    }
}
