//! The least RBAC with which `status` can judge a release.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::release::WatchedRelease;
use super::{clues, kinds};
use crate::cluster::{Cluster, ClusterFlags, Resource};
use crate::k8s::rbac::GROUP as RBAC;
use crate::k8s::{is_builtin, names};
use crate::report::Format;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::yaml;

#[derive(Debug, clap::Args)]
#[group(skip)]
pub struct Flags {
    /// With --print-role: bind it to this ServiceAccount, by default of the release's namespace
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "print_role", value_parser = account)]
    service_account: Option<Account>,
    /// With --print-role: also allow looking for missing Secrets, which RBAC cannot tell from reading them
    #[arg(long, requires = "print_role")]
    with_secrets: bool,
}

#[derive(Debug, Clone)]
struct Account {
    namespace: Option<String>,
    name: String,
}

fn account(text: &str) -> Result<Account, &'static str> {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    let is_valid = namespace.is_none_or(names::is_dns_label) && names::is_dns_subdomain(name);
    let account = || Account { namespace: namespace.map(str::to_owned), name: name.to_owned() };
    is_valid.then(account).ok_or("write a ServiceAccount's name, or its namespace and name, such as ci/deployer")
}

/// The rights within one namespace, or to objects that have none.
#[derive(Default)]
struct Rights {
    /// Resources, by group.
    list: BTreeMap<String, BTreeSet<String>>,
    /// Names, by group and resource.
    get: BTreeMap<(String, String), BTreeSet<String>>,
}

impl Rights {
    fn list(&mut self, resource: &Resource) {
        self.list.entry(kinds::group_of(resource).to_owned()).or_default().insert(resource.plural.clone());
    }

    fn get(&mut self, resource: &Resource, name: &str) {
        let key = (kinds::group_of(resource).to_owned(), resource.plural.clone());
        self.get.entry(key).or_default().insert(name.to_owned());
    }

    fn rules(&self) -> Vec<Value> {
        let list = self
            .list
            .iter()
            .map(|(group, resources)| json!({"apiGroups": [group], "resources": resources, "verbs": ["list"]}));
        let get = self.get.iter().map(|((group, resource), names)| {
            json!({"apiGroups": [group], "resources": [resource], "resourceNames": names, "verbs": ["get"]})
        });
        list.chain(get).collect()
    }
}

pub fn render(context: &Context, release: &WatchedRelease, flags: &Flags, cluster: &ClusterFlags) -> Result<String> {
    let mut objects = Vec::new();
    for (namespace, rights) in rights(context, release, flags.with_secrets, cluster)? {
        let name = format!("{}-status", release.name);
        let (kind, metadata) = match namespace {
            Some(namespace) => ("Role", json!({"name": name, "namespace": namespace})),
            None => ("ClusterRole", json!({"name": name})),
        };
        objects.push(
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata, "rules": rights.rules()}),
        );
        objects.extend(flags.service_account.iter().map(|account| {
            let home = account.namespace.as_ref().unwrap_or(&release.namespace);
            json!({
                "apiVersion": format!("{RBAC}/v1"),
                "kind": format!("{kind}Binding"),
                "metadata": metadata,
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": home}],
            })
        }));
    }
    Ok(match context.format {
        Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        _ => objects.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n"),
    })
}

/// By namespace. The cluster is asked only about kinds that neither Kubernetes nor the release defines.
fn rights<'a>(
    context: &Context,
    release: &'a WatchedRelease,
    with_secrets: bool,
    flags: &ClusterFlags,
) -> Result<BTreeMap<Option<&'a str>, Rights>> {
    let mut rights: BTreeMap<Option<&str>, Rights> = BTreeMap::new();
    let mut connection = None;
    for wanted in release.wanted().into_iter().filter(|wanted| with_secrets || !wanted.optional) {
        let resource = match kinds::known(release, &wanted) {
            Some(resource) => resource,
            None => {
                let asking = || format!("only a cluster can say which resource the kind {} is", wanted.kind);
                let cluster = match &mut connection {
                    Some(cluster) => cluster,
                    none => none.insert(Cluster::connect(context, flags).with_context(asking)?),
                };
                let resource = kinds::served(cluster, &wanted).with_context(asking)?.ok_or_else(|| {
                    problem(
                        format!("the cluster does not serve the kind {}", wanted.kind),
                        "install its CRD first, or correct the kind",
                    )
                })?;
                if !is_builtin(kinds::group_of(&resource)) {
                    rights.entry(None).or_default().get(&Resource::crds(), &resource.to_string());
                }
                if wanted.api_version.is_none() {
                    rights.entry(None).or_default().list(&Resource::crds());
                }
                resource
            }
        };
        rights.entry(resource.namespaced.then_some(wanted.namespace)).or_default().list(&resource);
    }
    let referring = release.lasting().filter(|_| with_secrets);
    for (namespace, reference) in referring.flat_map(|object| clues::needed(object, &release.namespace)) {
        rights.entry(None).or_default().get(&clues::namespaces(), namespace);
        if reference.access == crate::k8s::references::Usage::Read {
            rights.entry(Some(namespace)).or_default().list(&Resource::secrets());
        }
    }
    Ok(rights)
}
