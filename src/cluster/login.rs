//! Tokens that expire: from a credential plugin, or from the kubeconfig's `oidc` provider.
//!
//! kube would run a plugin three times for each client, and would not save a rotated refresh token.

use std::io::IsTerminal;
use std::process::{Command, Stdio};
use std::sync::{Mutex, PoisonError};

use ::kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use anyhow::{Context as _, Result, bail};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::config::{self, ClusterFlags};
use crate::helm::render::{self, Helm};
use crate::util::context::Context;
use crate::util::error::problem;

const LOG_IN: &str = "`kubectl version` shows why; log in to the cluster again";
/// client-go refreshes an ID token this long before it expires.
const OIDC_MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub(super) struct Login {
    source: TokenSource,
    current: Mutex<PluginCredential>,
}

enum TokenSource {
    Plugin(Box<ExecConfig>),
    Oidc(Context, ClusterFlags),
}

/// The `status` of an ExecCredential.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PluginCredential {
    token: Option<String>,
    expiration_timestamp: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl Login {
    /// Takes over the user's plugin or `oidc` provider, if it has one. A plugin's certificate is put in `user`.
    pub fn take_from(user: &mut AuthInfo, context: &Context, flags: &ClusterFlags) -> Result<Option<Self>> {
        let plugin = user.exec.take();
        if user.auth_provider.as_ref().is_some_and(|provider| provider.name == "oidc") {
            let current = Mutex::new(id_token(user));
            user.auth_provider = None;
            return Ok(Some(Self { source: TokenSource::Oidc(context.clone(), flags.clone()), current }));
        }
        let has_token = user.token.is_some() || user.token_file.is_some() || user.password.is_some();
        let has_certificate = user.client_certificate.is_some() || user.client_certificate_data.is_some();
        // kubectl runs no plugin for a user who has other credentials.
        if has_token || has_certificate {
            return Ok(None);
        }
        let Some(plugin) = plugin else { return Ok(None) };
        let credential = run_plugin(&plugin)?;
        if let (Some(certificate), Some(key)) = (&credential.client_certificate_data, &credential.client_key_data) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        let has_token = credential.token.is_some();
        Ok(has_token.then(|| Self { source: TokenSource::Plugin(Box::new(plugin)), current: Mutex::new(credential) }))
    }

    pub fn token(&self) -> Result<String> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        if !current.has_valid_token() {
            *current = match &self.source {
                TokenSource::Plugin(plugin) => run_plugin(plugin)?,
                TokenSource::Oidc(context, flags) => refresh_id_token(context, flags)?,
            };
        }
        Ok(current.token.clone().unwrap_or_default())
    }
}

impl PluginCredential {
    fn has_valid_token(&self) -> bool {
        let expires = self.expiration_timestamp.as_deref().and_then(|time| time.parse::<Timestamp>().ok());
        self.token.is_some() && expires.is_none_or(|expires| Timestamp::now() < expires)
    }
}

/// Never repeat the plugin's output or arguments: they may hold a token.
fn run_plugin(plugin: &ExecConfig) -> Result<PluginCredential> {
    #[derive(Deserialize)]
    struct ExecCredential {
        status: PluginCredential,
    }

    let program = plugin.command.as_deref().unwrap_or_default();
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential"});
    request["spec"]["interactive"] = is_interactive.into();
    if let Some(cluster) = &plugin.cluster {
        request["spec"]["cluster"] = serde_json::to_value(cluster)?;
    }
    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten());
    command.envs(plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value"))));
    command.env("KUBERNETES_EXEC_INFO", request.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() }).stderr(Stdio::inherit());

    let output = command.output().map_err(|error| {
        let hint = plugin.install_hint.as_deref().unwrap_or("install it on PATH, or correct the kubeconfig's `exec`");
        problem(format!("cannot run the kubeconfig's credential plugin `{program}`: {error}"), hint.trim())
    })?;
    if !output.status.success() {
        bail!(problem(format!("the kubeconfig's credential plugin `{program}` failed ({})", output.status), LOG_IN));
    }
    match serde_saphyr::from_slice(&output.stdout) {
        Ok(ExecCredential { status }) if status.token.is_some() || status.client_key_data.is_some() => Ok(status),
        _ => Err(problem(format!("the kubeconfig's credential plugin `{program}` printed no credential"), LOG_IN)),
    }
}

fn id_token(user: &AuthInfo) -> PluginCredential {
    let token = user.auth_provider.as_ref().and_then(|provider| provider.config.get("id-token"));
    let Some(token) = token.filter(|token| !token.is_empty()) else { return PluginCredential::default() };
    let expiration_timestamp = time_to_refresh(token).map(|time| time.to_string());
    PluginCredential { token: Some(token.clone()), expiration_timestamp, ..PluginCredential::default() }
}

fn time_to_refresh(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    Timestamp::from_second(seconds as i64).ok()?.checked_sub(OIDC_MARGIN).ok()
}

/// Helm refreshes the tokens before any request, and saves them in the kubeconfig under kubectl's lock.
fn refresh_id_token(context: &Context, flags: &ClusterFlags) -> Result<PluginCredential> {
    context.detail("Refreshing", "the kubeconfig's OIDC token");
    let files = flags.files(context);
    let helm = Helm::locate(context).context("the kubeconfig's OIDC token has expired, and Helm must refresh it")?;
    let mut command = Command::new(helm.program());
    // This only reads, and fails for want of such a release.
    command.args(["status", "crdpack-token-refresh"]).env("KUBECONFIG", std::env::join_paths(&files)?);
    command.env("HELM_KUBECONTEXT", flags.context().unwrap_or_default());
    render::run(command, "Helm")?;
    let (_, user) = config::from_files(&files, flags.context())?;
    let refreshed = id_token(&user);
    if !refreshed.has_valid_token() {
        bail!(problem("the kubeconfig's OIDC token has expired, and could not be refreshed", LOG_IN));
    }
    Ok(refreshed)
}
