//! Finds the cluster as kubectl and Helm do.

use std::path::PathBuf;
use std::time::Duration;

use ::kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use ::kube::{Client, Config};
use anyhow::Result;

use crate::context::Context;
use crate::error::problem;
use crate::text;

const CONNECT_TIME: Duration = Duration::from_secs(10);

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
}

/// A client, and its server's host and port.
pub(super) async fn client(context: &Context, flags: &ClusterFlags) -> Result<(Client, String)> {
    let wanted = flags.context();
    let files = match &flags.kubeconfig {
        Some(file) => vec![context.path(file)],
        None => usual_files(),
    };
    let mut config = if files.is_empty() {
        Config::incluster().ok().filter(|_| wanted.is_none()).ok_or_else(|| {
            problem(
                "there is no cluster to talk to: no kubeconfig was found",
                "name a kubeconfig file that exists, with --kubeconfig or KUBECONFIG",
            )
        })?
    } else {
        from_files(&files, wanted).await?
    };
    config.connect_timeout = Some(CONNECT_TIME);
    let port = config.cluster_url.port_u16().map(|port| format!(":{port}"));
    let address = format!("{}{}", config.cluster_url.host().unwrap_or_default(), port.unwrap_or_default());
    let client = Client::try_from(config).map_err(|error| super::error::explain(error, &address))?;
    Ok((client, address))
}

/// kubectl passes over the files of KUBECONFIG that do not exist.
fn usual_files() -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => dirs::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    files.retain(|file| file.exists());
    files
}

async fn from_files(files: &[PathBuf], wanted: Option<&str>) -> Result<Config> {
    let mut merged = Kubeconfig::default();
    for file in files {
        merged = Kubeconfig::read_from(file)
            .and_then(|next| merged.merge(next))
            .map_err(|error| unusable(&file.display().to_string(), &error))?;
    }
    let shown = text::some_of(files.iter().map(|file| file.display().to_string()), 3);
    let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
    let chosen = wanted.or(merged.current_context.as_deref()).filter(|name| !name.is_empty());
    if !chosen.is_some_and(|chosen| names.contains(&chosen)) {
        let lacks = chosen.map_or("no current context".to_owned(), |name| format!("no context `{name}`"));
        let help = match names.as_slice() {
            [] => "name a kubeconfig that has a cluster, with --kubeconfig or KUBECONFIG".to_owned(),
            names => format!("choose one with --kube-context: {}", text::some_of(names, 8)),
        };
        return Err(problem(format!("there is no cluster to talk to: the kubeconfig {shown} has {lacks}"), help));
    }
    let options = KubeConfigOptions { context: wanted.map(str::to_owned), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(merged, &options).await.map_err(|error| unusable(&shown, &error))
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
