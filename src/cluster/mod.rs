//! The only code that talks to an API server.

pub mod admission;
mod config;
mod dry_run;
mod error;
mod login;
mod overrides;
mod proxy;
pub mod rehearsal;
mod releases;
mod resource;
mod throwaway;
mod transport;

use std::time::Duration;

use anyhow::{Context as _, Result};
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, WARNING};
use http::{HeaderValue, Method, Request};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

pub use config::ClusterFlags;
pub use dry_run::Write;
pub use error::{Refusal, refusal};
pub use overrides::{helm_variables, kubectl_flags};
pub use releases::History;
pub use resource::{Query, Resource};

use crate::k8s::{Lookup, Object, Origin, Place};
use crate::util::context::Context;
use crate::util::value::remove_at;
use login::Login;

/// The API server gives up on a request after a minute.
const REQUEST_TIME: Duration = Duration::from_secs(70);
const PAGE_ITEMS: usize = 250;

const JSON: &str = "application/json";
const APPLY_PATCH: &str = "application/apply-patch+yaml";
const MERGE_PATCH: &str = "application/merge-patch+json";
/// With no fallback, so that a server which cannot leave out the rest refuses instead.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const TABLE: &str = "application/json;as=Table;g=meta.k8s.io;v=v1";

/// A blocking client, which threads may share.
pub struct Cluster {
    client: ::kube::Client,
    runtime: Runtime,
    login: Option<Login>,
    /// The API server's host and port.
    address: String,
}

#[derive(Debug, Clone, Copy)]
pub struct WriteOptions<'a> {
    pub field_manager: &'a str,
    pub dry_run: bool,
}

impl Cluster {
    /// Reads the kubeconfig, and makes sure that its API server answers.
    pub fn connect(context: &Context, flags: &ClusterFlags) -> Result<Self> {
        let (mut config, proxy_url) = config::load(context, flags)?;
        let address = host_and_port(&config.cluster_url);
        let proxy = proxy::choose(&config.cluster_url, proxy_url.as_deref())?;
        let login = Login::take_from(&mut config.auth_info, context, flags)?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime.block_on(async { transport::client(&config, proxy.as_ref()) });
        let client = client.map_err(|error| error::of_settings(error, &address))?;
        let cluster = Self { client, runtime, login, address };
        if let Err(error) = cluster.read("/version", JSON)
            && refusal(&error).is_none()
        {
            return Err(match proxy {
                Some(proxy) => error.context(format!("through the proxy {}", host_and_port(proxy.uri()))),
                None => error,
            });
        }
        context.detail("Connected", format!("to the cluster at {}", cluster.address));
        Ok(cluster)
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    /// How the cluster serves a kind, if it does.
    pub fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Resource>> {
        let listed = unless_absent(self.read(&resource::api_path(api_version), JSON))
            .with_context(|| format!("cannot ask the cluster about {api_version}"))?;
        Ok(listed.and_then(|listed| Resource::discovered(api_version, kind, &listed)))
    }

    /// `namespace` is ignored for a cluster-scoped resource.
    pub fn get(&self, resource: &Resource, namespace: Option<&str>, name: &str) -> Result<Option<Object>> {
        let found = unless_absent(self.read(&resource.object_path(namespace, name), JSON))
            .with_context(|| format!("cannot read {}/{name}", resource.kind))?;
        Ok(found.map(|value| live(resource, value)))
    }

    pub fn list(&self, resource: &Resource, query: Query<'_>) -> Result<Vec<Object>> {
        Ok(self.items(resource, query, JSON)?.into_iter().map(|item| live(resource, item)).collect())
    }

    /// Holds only one page of objects at a time.
    pub fn for_each(&self, resource: &Resource, query: Query<'_>, mut visit: impl FnMut(Object)) -> Result<()> {
        self.page_through(resource, query, JSON, |item| visit(live(resource, item)))
    }

    /// Objects with only their kind and `metadata`.
    pub fn list_metadata(&self, resource: &Resource, query: Query<'_>) -> Result<Vec<Object>> {
        Ok(self.items(resource, query, METADATA_ONLY)?.into_iter().map(|item| live(resource, item)).collect())
    }

    /// Objects with only their kind and name. Even `metadata` can hold a Secret's data, in client-side apply's copy.
    pub fn list_names(&self, resource: &Resource, query: Query<'_>) -> Result<Vec<Object>> {
        let named = |row: Value| json!({"metadata": {"name": row["cells"][0], "namespace": query.namespace}});
        Ok(self.items(resource, query, TABLE)?.into_iter().map(|row| live(resource, named(row))).collect())
    }

    /// How many objects there are, in all namespaces.
    pub fn count(&self, resource: &Resource) -> Result<usize> {
        let first = self
            .read(&resource.page_path(Query::default(), 1, ""), METADATA_ONLY)
            .with_context(|| format!("cannot list {resource}"))?;
        match first["metadata"]["remainingItemCount"].as_u64() {
            Some(remaining) => Ok(first["items"].items().len() + usize::try_from(remaining)?),
            None if first["metadata"]["continue"].text().is_empty() => Ok(first["items"].items().len()),
            None => Ok(self.items(resource, Query::default(), METADATA_ONLY)?.len()),
        }
    }

    /// Server-side apply, which takes over other managers' fields. Gives the object as it is, or would be, afterwards.
    pub fn apply(&self, resource: &Resource, object: &Value, options: WriteOptions<'_>) -> Result<Object> {
        let name = object["metadata"]["name"].text();
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("fieldManager", options.field_manager).append_pair("force", "true");
        query.extend_pairs(options.dry_run.then_some(("dryRun", "All")));
        let path = resource.object_path(object["metadata"]["namespace"].as_str(), name);
        let applied = self.write(Method::PATCH, format!("{path}?{}", query.finish()), APPLY_PATCH, resource, object);
        applied.with_context(|| format!("cannot apply {}/{name}", resource.kind))
    }

    /// Replaces the record of who set which of an object's fields, unless it has changed since it was read.
    pub fn set_managed_fields(&self, resource: &Resource, object: &Object, entries: &[Value]) -> Result<()> {
        let version = object.at(&["metadata", "resourceVersion"]);
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": entries}});
        let path = resource.object_path(object.namespace(), object.name());
        self.write(Method::PATCH, path, MERGE_PATCH, resource, &patch)
            .with_context(|| format!("cannot change {}", object.id()))?;
        Ok(())
    }

    fn items(&self, resource: &Resource, query: Query<'_>, accept: &str) -> Result<Vec<Value>> {
        let mut items = Vec::new();
        self.page_through(resource, query, accept, |item| items.push(item)).map(|()| items)
    }

    fn page_through(
        &self,
        resource: &Resource,
        query: Query<'_>,
        accept: &str,
        mut visit: impl FnMut(Value),
    ) -> Result<()> {
        let (key, suffix) = if accept == TABLE { ("rows", "&includeObject=None") } else { ("items", "") };
        let mut from = String::new();
        loop {
            let mut page = self
                .read(&(resource.page_path(query, PAGE_ITEMS, &from) + suffix), accept)
                .with_context(|| format!("cannot list {resource}"))?;
            if let Some(Value::Array(items)) = remove_at(&mut page, &[key]) {
                items.into_iter().filter(Value::is_object).for_each(&mut visit);
            }
            page["metadata"]["continue"].text().clone_into(&mut from);
            if from.is_empty() {
                return Ok(());
            }
        }
    }

    fn read(&self, path: &str, accept: &str) -> Result<Value> {
        self.send(Request::builder().uri(path).header(ACCEPT, accept).body(Vec::new())?, &mut Vec::new())
    }

    fn write(&self, method: Method, path: String, format: &str, resource: &Resource, body: &Value) -> Result<Object> {
        Ok(live(resource, self.send(request(method, path, format, body)?, &mut Vec::new())?))
    }

    /// Gives a JSON object. A refusal can come with warnings too.
    fn send(&self, mut request: Request<Vec<u8>>, warnings: &mut Vec<String>) -> Result<Value> {
        if let Some(login) = &self.login {
            let header = HeaderValue::try_from(format!("Bearer {}", login.token()?));
            request.headers_mut().insert(AUTHORIZATION, header.context("the cluster's token is malformed")?);
        }
        let exchange = async {
            let (head, body) = self.client.send(request.map(Into::into)).await?.into_parts();
            warnings.extend(head.headers.get_all(WARNING).iter().filter_map(dry_run::warning_text));
            let body = body.collect_bytes().await?;
            if head.status.is_client_error() || head.status.is_server_error() {
                return Err(error::of_answer(head.status, &body));
            }
            Ok(body)
        };
        let timed = async { tokio::time::timeout(REQUEST_TIME, exchange).await };
        let body = match self.runtime.block_on(timed) {
            Ok(answer) => answer.map_err(|error| error::explain(error, &self.address))?,
            Err(_) => {
                let cause = format!("no answer in {} seconds", REQUEST_TIME.as_secs());
                return Err(error::unreachable(&self.address, &cause));
            }
        };
        let answer = serde_json::from_slice(&body).ok().filter(Value::is_object);
        answer.ok_or_else(|| error::unreachable(&self.address, "what answers there is not a Kubernetes API server"))
    }
}

fn request(method: Method, path: String, format: &str, body: &Value) -> Result<Request<Vec<u8>>> {
    let head = Request::builder().method(method).uri(path).header(CONTENT_TYPE, format).header(ACCEPT, JSON);
    Ok(head.body(yaml_safe_json(body).into_bytes())?)
}

fn host_and_port(url: &http::Uri) -> String {
    let port = url.port_u16().map(|port| format!(":{port}"));
    format!("{}{}", url.host().unwrap_or_default(), port.unwrap_or_default())
}

/// The server reads an apply's JSON as YAML, which refuses some raw characters and takes others for line breaks.
fn yaml_safe_json(value: &Value) -> String {
    let json = value.to_string();
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                safe += &format!("\\u{:04x}", u32::from(c));
            }
            _ => safe.push(c),
        }
    }
    safe
}

fn unless_absent(answer: Result<Value>) -> Result<Option<Value>> {
    match answer {
        Err(error) if refusal(&error).is_some_and(Refusal::is_not_found) => Ok(None),
        answer => answer.map(Some),
    }
}

fn live(resource: &Resource, mut value: Value) -> Object {
    // The items of a list have no kind of their own.
    value["apiVersion"] = resource.api_version.as_str().into();
    value["kind"] = resource.kind.as_str().into();
    Object::new(value, Origin { file: "<cluster>".to_owned(), line: None, place: Place::Plain })
}
