//! A control plane of the search's own, read and written over one kept connection.

use std::time::{Duration, Instant};

use reqwest::blocking::Client;
use reqwest::{Certificate, Method};
use serde_json::Value;

use crate::support::control_plane::ControlPlane;

pub const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// Each change to a CRD would fill a new watch cache, and each run of Helm discovers every API group.
const CHEAP: &str = "--watch-cache=false --enable-priority-and-fairness=false \
    --runtime-config=api/all=false,v1=true,admissionregistration.k8s.io/v1=true,apiextensions.k8s.io/v1=true,\
    apiregistration.k8s.io/v1=true,authorization.k8s.io/v1=true,coordination.k8s.io/v1=true,networking.k8s.io/v1=true,\
    rbac.authorization.k8s.io/v1=true,scheduling.k8s.io/v1=true,\
    discovery.k8s.io/v1=true,node.k8s.io/v1=true,storage.k8s.io/v1=true";

pub struct Api {
    pub plane: ControlPlane,
    client: Client,
}

#[derive(Clone, Copy)]
pub enum Write {
    Create,
    Replace,
    Merge,
    /// Server-side, forcing conflicts.
    Apply,
}

impl Api {
    pub fn start() -> Option<Self> {
        let plane = ControlPlane::start_with(CHEAP)?;
        let authority = Certificate::from_pem_bundle(&std::fs::read(plane.authority()).unwrap()).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only(authority).timeout(None).build().unwrap();
        Some(Self { plane, client })
    }

    fn send(&self, method: Method, path: &str, media_type: &str, body: String) -> Result<Value, Value> {
        let request = self.client.request(method, self.plane.url() + path).bearer_auth(self.plane.admin_token());
        let response = request.header("Content-Type", media_type).body(body).send().unwrap();
        let (is_success, text) = (response.status().is_success(), response.text().unwrap());
        let answer = serde_json::from_str(&text).unwrap_or(Value::String(text));
        if is_success { Ok(answer) } else { Err(answer) }
    }

    pub fn get(&self, path: &str) -> Result<Value, Value> {
        self.send(Method::GET, path, "application/json", String::new())
    }

    pub fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.get(path).unwrap()["items"].take()).unwrap()
    }

    /// An object, or a whole collection.
    pub fn delete(&self, path: &str) {
        wait_until(path, || self.send(Method::DELETE, path, "application/json", String::new()).is_ok());
    }

    pub fn write(&self, how: Write, collection: &str, manager: &str, object: &Value) -> Result<Value, Value> {
        let path = format!("{collection}/{}?fieldManager={manager}", name_of(object));
        let (method, path, media_type) = match how {
            Write::Create => (Method::POST, format!("{collection}?fieldManager={manager}"), "application/json"),
            Write::Replace => (Method::PUT, path, "application/json"),
            Write::Merge => (Method::PATCH, path, "application/merge-patch+json"),
            Write::Apply => (Method::PATCH, path + "&force=true", "application/apply-patch+yaml"),
        };
        self.send(method, &path, media_type, object.to_string())
    }

    /// As `kubectl replace` does it, or `kubectl create` if there is no such CRD. The API server may refuse it.
    pub fn replace_crd(&self, manager: &str, mut crd: Value) {
        wait_until("a CRD is replaced", || {
            let written = match self.get(&format!("{CRDS}/{}", name_of(&crd))) {
                Ok(live) => {
                    crd["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                    self.write(Write::Replace, CRDS, manager, &crd)
                }
                Err(_) => self.write(Write::Create, CRDS, manager, &crd),
            };
            written.err().is_none_or(|refusal| refusal["reason"] != "Conflict")
        });
    }

    /// Every CRD, once those that are being deleted have gone.
    pub fn settled_crds(&self) -> Vec<Value> {
        let mut crds = Vec::new();
        wait_until("the deleted CRDs are gone", || {
            crds = self.list(CRDS);
            crds.iter().all(|crd| crd["metadata"]["deletionTimestamp"].is_null())
        });
        crds
    }
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

/// Polls often at first, since the API server mostly needs only milliseconds.
pub fn holds_within(limit: Duration, mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10) + start.elapsed() / 2);
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, holds: impl FnMut() -> bool) {
    assert!(holds_within(Duration::from_secs(120), holds), "gave up waiting: {what}");
}
