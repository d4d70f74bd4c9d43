//! Installs and upgrades, on the one cluster that the caller names.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::{Helm, RenderOptions, Staged, read_stream, run};
use crate::k8s::Object;

/// How long Helm waits for a hook, or for a deletion.
const WAIT: &str = "--timeout=60s";

#[derive(Clone, Copy)]
pub struct Deploy<'a> {
    pub kubeconfig: &'a Path,
    /// Stands in for the user's folders of Helm's settings, plugins and caches.
    pub home: &'a Path,
    pub is_upgrade: bool,
    pub flags: &'a [String],
}

/// What came of it. Neither text has its secrets masked.
pub enum HelmResult {
    Done { manifest: Vec<Object>, warnings: String },
    Refused(String),
}

impl Helm {
    /// Such as `v3.19.0`.
    pub fn version(&self) -> Result<String> {
        let mut command = Command::new(&self.program);
        command.args(["version", "--template={{.Version}}"]);
        Ok(String::from_utf8_lossy(&run(command, "Helm")?.stdout).trim().to_owned())
    }
}

impl Staged<'_> {
    pub fn deploy(&self, options: &RenderOptions, deploy: Deploy<'_>) -> Result<HelmResult> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(default)]
            manifest: String,
        }

        let mut command = Command::new(&self.helm.program);
        command.args([if deploy.is_upgrade { "upgrade" } else { "install" }, "--output=json", WAIT]).args(deploy.flags);
        keep_from_other_clusters(&mut command, deploy);
        let output = self.run(command, options)?;
        let said = String::from_utf8_lossy(&output.stderr).into_owned();
        if !output.status.success() {
            return Ok(HelmResult::Refused(said));
        }
        // Helm may print a line of its own first. A parser's error could quote the release's Secrets.
        let last_line = output.stdout.trim_ascii_end().rsplit(|byte| *byte == b'\n').next().unwrap_or_default();
        let release: Release = serde_json::from_slice(last_line).ok().context("Helm did not print its release")?;
        Ok(HelmResult::Done { manifest: read_stream(&release.manifest, None)?.objects, warnings: said })
    }
}

/// Variables can name another server, user or storage. The rest stay, since a version manager's shim needs them.
fn keep_from_other_clusters(command: &mut Command, deploy: Deploy<'_>) {
    for (name, _) in std::env::vars_os() {
        if ["HELM_", "KUBE"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            command.env_remove(name);
        }
    }
    for name in ["HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_CACHE_HOME", "KUBECACHEDIR"] {
        command.env(name, deploy.home.join(name.to_lowercase()));
    }
    command.env("KUBECONFIG", deploy.kubeconfig).arg("--kubeconfig").arg(deploy.kubeconfig);
    // Nobody else needs this server.
    command.env("HELM_QPS", "1000").env("HELM_BURST_LIMIT", "1000");
}
