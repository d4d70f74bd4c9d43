//! Installs and upgrades, on the one cluster that the caller names.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, Result};
use serde::Deserialize;

use super::{Helm, RenderOptions, Staged, read_stream, run};
use crate::k8s::Object;

/// How long Helm waits for a hook, or for a deletion.
const WAIT: &str = "--timeout=60s";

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
    /// `arguments` start with `install` or `upgrade`. Helm's settings, plugins and caches go beside `kubeconfig`.
    pub fn deploy(&self, arguments: &[String], options: &RenderOptions, kubeconfig: &Path) -> Result<HelmResult> {
        #[derive(Deserialize)]
        struct Release {
            #[serde(default)]
            manifest: String,
        }

        let mut command = Command::new(&self.helm.program);
        command.args(arguments).args(["--output=json", WAIT]);
        keep_from_other_clusters(&mut command, kubeconfig);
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
fn keep_from_other_clusters(command: &mut Command, kubeconfig: &Path) {
    for (name, _) in std::env::vars_os() {
        if ["HELM_", "KUBE"].iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
            command.env_remove(name);
        }
    }
    for name in ["HELM_CONFIG_HOME", "HELM_DATA_HOME", "HELM_CACHE_HOME", "KUBECACHEDIR"] {
        command.env(name, kubeconfig.with_file_name(name.to_lowercase()));
    }
    command.env("KUBECONFIG", kubeconfig).arg("--kubeconfig").arg(kubeconfig);
    // Nobody else needs this server.
    command.env("HELM_QPS", "1000").env("HELM_BURST_LIMIT", "1000");
}
