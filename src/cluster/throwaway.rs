//! What only a rehearsal does: reach a server of its own, and write and delete any object there.

use anyhow::Result;
use http::{Method, Request};
use serde_json::Value;

use super::{Cluster, JSON, MERGE_PATCH, REQUEST_TIME, Resource, transport};
use crate::k8s::{Lookup, Object};

/// Whom the server names as the owner of the fields that we write.
const AS_US: &str = "?fieldManager=crdpack";

impl Cluster {
    /// Reads no kubeconfig and no variable. `certificate` is in DER.
    pub fn on_loopback(port: u16, certificate: &[u8], token: &str) -> Result<Self> {
        let address = format!("127.0.0.1:{port}");
        let mut config = ::kube::Config::new(format!("https://{address}").parse()?);
        config.root_cert = Some(vec![certificate.to_vec()]);
        config.auth_info.token = Some(token.to_owned().into());
        config.default_retry = false;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async { transport::client(&config, None) })?;
        Ok(Self { client, runtime, login: None, address })
    }

    pub fn is_ready(&self) -> bool {
        let Ok(request) = Request::builder().uri("/readyz").body(Vec::new()) else { return false };
        let timed = async { tokio::time::timeout(REQUEST_TIME / 10, self.client.request_text(request)).await };
        matches!(self.runtime.block_on(timed), Ok(Ok(_)))
    }

    pub fn create(&self, resource: &Resource, object: &Value) -> Result<Object> {
        let path = resource.collection_path(object["metadata"]["namespace"].as_str());
        self.write(Method::POST, path + AS_US, JSON, resource, object)
    }

    pub fn replace(&self, resource: &Resource, object: &Value) -> Result<Object> {
        self.write(Method::PUT, path_of(resource, object) + AS_US, JSON, resource, object)
    }

    /// `patch` names its object, as a manifest does.
    pub fn merge(&self, resource: &Resource, patch: &Value) -> Result<Object> {
        self.write(Method::PATCH, path_of(resource, patch) + AS_US, MERGE_PATCH, resource, patch)
    }

    pub fn merge_status(&self, resource: &Resource, object: &Value, status: Value) -> Result<Object> {
        let path = path_of(resource, object) + "/status" + AS_US;
        self.write(Method::PATCH, path, MERGE_PATCH, resource, &serde_json::json!({"status": status}))
    }

    pub fn delete(&self, resource: &Resource, object: &Value) -> Result<()> {
        self.write(Method::DELETE, path_of(resource, object), JSON, resource, &serde_json::json!({})).map(drop)
    }
}

fn path_of(resource: &Resource, object: &Value) -> String {
    resource.object_path(object["metadata"]["namespace"].as_str(), object["metadata"]["name"].text())
}
