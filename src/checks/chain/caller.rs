//! What makes the API server call out: admission webhooks, conversion webhooks and APIServices.

use std::collections::HashMap;

use serde_json::Value;

use super::{KnownObjects, Workload};
use crate::crd::Crd;
use crate::k8s::rbac::{self, Grant, Request};
use crate::k8s::{Lookup, Object, names};
use crate::report::Site;

const DEFAULT_PORT: u64 = 443;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallerKind {
    Admission,
    Conversion,
    Aggregation,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    Service(ServiceRef<'a>),
    /// A Service that scaffolding left in a CRD for someone to fill in.
    Placeholder(ServiceRef<'a>),
    Url(&'a str),
    Nothing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct ServiceRef<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// None if what is written is not a number.
    pub port: Option<u64>,
}

impl ServiceRef<'_> {
    /// The only name that the API server looks for in the certificate.
    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    fn has_stand_in_namespace(&self) -> bool {
        let letters = self.namespace.replace(['-', '_'], "").to_lowercase();
        ["replaceme", "changeme", "placeholder"].iter().any(|word| letters.contains(word))
    }
}

/// The webhooks of one object that share a target and a CA.
pub struct Caller<'a> {
    pub object: &'a Object,
    pub role: CallerKind,
    pub target: Callee<'a>,
    /// The map that holds `service` and `caBundle`.
    pub client: &'a Value,
    /// For admission, the entries of `webhooks` with their indexes.
    pub webhooks: Vec<(usize, &'a Value)>,
    /// False for the conversion webhook of a CRD that has nothing to convert.
    pub is_called: bool,
}

impl<'a> Caller<'a> {
    pub fn all(cluster: &KnownObjects<'a>) -> Vec<Self> {
        let callers_of = |object: &'a Object| match (object.group(), object.kind()) {
            ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => {
                Self::admission(object)
            }
            ("apiregistration.k8s.io", "APIService") if object.spec()["service"].is_object() => {
                vec![Self::new(object, CallerKind::Aggregation, object.spec())]
            }
            _ => Crd::new(object).and_then(|crd| Self::conversion(cluster, crd)).into_iter().collect(),
        };
        cluster.ours().flat_map(callers_of).collect()
    }

    fn new(object: &'a Object, role: CallerKind, client: &'a Value) -> Self {
        let target = match (&client["service"], client["url"].as_str()) {
            (service @ Value::Object(_), _) => Callee::Service(ServiceRef {
                namespace: service["namespace"].text(),
                name: service["name"].text(),
                port: if service["port"].is_null() { Some(DEFAULT_PORT) } else { service["port"].as_u64() },
            }),
            (_, Some(url)) => Callee::Url(url),
            _ => Callee::Nothing,
        };
        Self { object, role, target, client, webhooks: Vec::new(), is_called: true }
    }

    fn admission(object: &'a Object) -> Vec<Self> {
        let (mut callers, mut places) = (Vec::<Self>::new(), HashMap::new());
        for (index, webhook) in object.value["webhooks"].items().iter().enumerate() {
            let new = Self::new(object, CallerKind::Admission, &webhook["clientConfig"]);
            let place = *places.entry((new.target, new.ca_bundle())).or_insert(callers.len());
            match callers.get_mut(place) {
                Some(known) => known.webhooks.push((index, webhook)),
                None => callers.push(Self { webhooks: vec![(index, webhook)], ..new }),
            }
        }
        callers
    }

    fn conversion(cluster: &KnownObjects<'a>, crd: Crd<'a>) -> Option<Self> {
        let client = crd.conversion_client().filter(|_| !crd.is_v1beta1())?;
        let mut caller = Self::new(crd.object(), CallerKind::Conversion, client);
        if let Callee::Service(service) = caller.target
            && (crd.has_placeholder_conversion() || service.has_stand_in_namespace())
            && !cluster.find(service.namespace, "", "Service", service.name).is_some_and(|it| cluster.is_ours(it))
        {
            caller.target = Callee::Placeholder(service);
        }
        let stored =
            cluster.live(crd.object()).into_iter().flat_map(|live| live.at(&["status", "storedVersions"]).texts());
        caller.is_called = crd.served_versions().chain(stored).any(|version| Some(version) != crd.storage_version());
        Some(caller)
    }

    pub fn ca_bundle(&self) -> &'a str {
        self.client["caBundle"].text()
    }

    /// Whether requests fail when the call does.
    pub fn fails_closed(&self) -> bool {
        self.role != CallerKind::Admission
            || self.webhooks.iter().any(|(_, webhook)| webhook["failurePolicy"] != "Ignore")
    }

    /// The object's resource, as RBAC names it.
    pub fn resource(&self) -> String {
        names::plural_of(self.object.kind())
    }

    /// How a workload is allowed to change the object, if it is.
    pub fn right_to_change(&self, workload: &Workload<'_>) -> Option<Grant> {
        let resource = self.resource();
        let request = Request::to(rbac::CHANGE, self.object.group(), &resource).named(self.object.name());
        workload.rights.grant(request.cluster_wide())
    }

    /// Where `path`, within the client configuration, is written.
    pub fn locate(&self, cluster: &KnownObjects<'_>, path: &[&str]) -> Site {
        let index = self.webhooks.first().map(|(index, _)| index.to_string()).unwrap_or_default();
        let client: &[&str] = match self.role {
            CallerKind::Admission => &["webhooks", &index, "clientConfig"],
            CallerKind::Conversion => &["spec", "conversion", "webhook", "clientConfig"],
            CallerKind::Aggregation => &["spec"],
        };
        cluster.locate(self.object, &[client, path].concat())
    }
}
