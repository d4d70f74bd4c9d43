//! Finds the cluster as kubectl and Helm do.

use std::path::PathBuf;

use ::kube::Config;
use ::kube::config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError};
use anyhow::Result;
use serde_json::json;

use super::overrides;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The kubeconfig file [default: KUBECONFIG, else ~/.kube/config, else the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, env = "HELM_KUBECONTEXT", hide_env_values = true, value_name = "NAME")]
    pub kube_context: Option<String>,
}

impl ClusterFlags {
    /// Helm gives a plugin an empty variable when no context was named.
    pub fn context(&self) -> Option<&str> {
        self.kube_context.as_deref().filter(|name| !name.is_empty())
    }

    /// kubectl passes over the files of KUBECONFIG that do not exist.
    pub(super) fn files(&self, context: &Context) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig {
            return vec![context.path(file)];
        }
        let mut files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
            Some(list) => std::env::split_paths(&list).collect(),
            None => dirs::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
        };
        files.retain(|file| file.exists());
        files
    }
}

/// How to reach the cluster, and the kubeconfig's `proxy-url`.
pub(super) fn load(context: &Context, flags: &ClusterFlags) -> Result<(Config, Option<String>)> {
    let files = flags.files(context);
    let (mut cluster, mut user) =
        if files.is_empty() { without_files(flags.context())? } else { from_files(&files, flags.context())? };
    overrides::apply(&mut cluster, &mut user);
    if let Some(server) = &mut cluster.server {
        if !server.contains("://") {
            server.insert_str(0, "http://");
        }
        if !server.starts_with("https://") {
            // kubectl sends no credential in the clear.
            user = AuthInfo {
                impersonate: user.impersonate,
                impersonate_groups: user.impersonate_groups,
                ..AuthInfo::default()
            };
        }
    }
    let chosen: Kubeconfig = serde_json::from_value(json!({
        "current-context": "chosen",
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [{"name": "chosen", "cluster": cluster}],
        "users": [{"name": "chosen", "user": user}],
    }))?;
    let config = Config::try_from(chosen).map_err(|error| {
        problem(
            format!("cannot use the cluster's settings: {error}"),
            "correct the kubeconfig, or the HELM_KUBE* or proxy variable that overrides it",
        )
    })?;
    Ok((config, cluster.proxy_url))
}

/// The pod's service account, unless Helm names a server.
fn without_files(wanted: Option<&str>) -> Result<(Cluster, AuthInfo)> {
    match (wanted, overrides::given(overrides::SERVER), Config::incluster()) {
        (None, Some(_), _) => Ok(Default::default()),
        (None, None, Ok(pod)) => {
            let server = Some(pod.cluster_url.to_string());
            let certificate_authority = pod.root_cert_file.map(|file| file.display().to_string());
            Ok((Cluster { server, certificate_authority, ..Cluster::default() }, pod.auth_info))
        }
        _ => Err(problem(
            "there is no cluster to talk to: no kubeconfig was found",
            "name a kubeconfig file that exists, with --kubeconfig or KUBECONFIG",
        )),
    }
}

pub(super) fn from_files(files: &[PathBuf], wanted: Option<&str>) -> Result<(Cluster, AuthInfo)> {
    let mut merged = Kubeconfig::default();
    for file in files {
        merged = Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| unusable(&file.display().to_string(), &error))?;
    }
    let shown = text::some_of(files.iter().map(|file| file.display().to_string()), 3);
    let chosen = wanted.or(merged.current_context.as_deref()).filter(|name| !name.is_empty());
    let has_server = overrides::given(overrides::SERVER).is_some();
    let Some(named) = merged.contexts.iter().find(|context| Some(context.name.as_str()) == chosen) else {
        if chosen.is_none() && has_server {
            return Ok(Default::default());
        }
        let lacks = chosen.map_or("no current context".to_owned(), |name| format!("no context `{name}`"));
        let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
        let help = match names.as_slice() {
            [] => "name a kubeconfig that has a cluster, with --kubeconfig or KUBECONFIG".to_owned(),
            names => format!("choose one with --kube-context: {}", text::some_of(names, 8)),
        };
        return Err(problem(format!("there is no cluster to talk to: the kubeconfig {shown} has {lacks}"), help));
    };
    let names = named.context.clone().unwrap_or_default();
    let cluster = merged.clusters.into_iter().find(|it| it.name == names.cluster).and_then(|it| it.cluster);
    if cluster.is_none() && !has_server {
        return Err(unusable(&shown, &KubeconfigError::LoadClusterOfContext(names.cluster)));
    }
    let user = merged.auth_infos.into_iter().find(|it| Some(&it.name) == names.user.as_ref());
    Ok((cluster.unwrap_or_default(), user.and_then(|it| it.auth_info).unwrap_or_default()))
}

fn unusable(file: &str, error: &KubeconfigError) -> anyhow::Error {
    let cause = match error {
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        // The parser's message quotes the file, which holds credentials.
        KubeconfigError::Parse(_) => "it is not in kubeconfig's format".to_owned(),
        other => other.to_string(),
    };
    problem(format!("cannot use the kubeconfig {file}: {cause}"), "correct it, or name another with --kubeconfig")
}
