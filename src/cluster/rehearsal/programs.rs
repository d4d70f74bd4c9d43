//! Finds etcd and kube-apiserver, and chooses the Kubernetes version that the server behaves as.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result};

use crate::helm::render::{Helm, find_program, run};
use crate::k8s::served_apis::minor_of;
use crate::util::error::{Help, problem};
use crate::util::threads::both;

/// Emulation began with this release.
const OLDEST_EMULATED: u32 = 31;
/// How many minor releases back a server can emulate.
const EMULATION_REACH: u32 = 3;

const HOW_TO_GET: &str = "put etcd and kube-apiserver on PATH, or in the folder that KUBEBUILDER_ASSETS names. \
    Either of these gets both:\n\
    \x20 micromamba create --yes --prefix ~/control-plane --channel conda-forge etcd kubernetes-server && \
    export KUBEBUILDER_ASSETS=~/control-plane/bin\n\
    \x20 export KUBEBUILDER_ASSETS=$(setup-envtest use -p path)";

pub struct Programs {
    pub helm: Helm,
    pub etcd: PathBuf,
    pub api_server: PathBuf,
    pub versions: KubeVersions,
    pub helm_version: String,
}

impl Programs {
    pub fn locate(helm: Helm, kube_version: &str) -> Result<Self> {
        let assets = std::env::var_os("KUBEBUILDER_ASSETS").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let find = |name: &str| -> Result<PathBuf> {
            let in_assets = assets.as_ref().and_then(|folder| find_program(&folder.join(name)));
            let found = in_assets.or_else(|| find_program(Path::new(name))).ok_or_else(|| {
                let also = assets.as_ref().map(|folder| format!(" or in {}", folder.display())).unwrap_or_default();
                problem(format!("cannot rehearse: there is no program `{name}` on PATH{also}"), HOW_TO_GET)
            })?;
            // The servers run in a folder of their own.
            Ok(std::path::absolute(found)?)
        };
        let etcd = find("etcd")?;
        let api_server = find("kube-apiserver")?;
        let (versions, helm_version) = both(|| KubeVersions::choose(&api_server, kube_version), || helm.version());
        Ok(Self { helm, etcd, api_server, versions: versions?, helm_version: helm_version? })
    }

    pub fn is_helm_3(&self) -> bool {
        self.helm_version.starts_with("v3.")
    }
}

/// The minor release of Kubernetes 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Minor(u32);

impl fmt::Display for Minor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}

pub struct KubeVersions {
    /// What `kubeVersion` asks for.
    pub wanted: Minor,
    /// The nearest to it that the server can behave as.
    pub answering: Minor,
    own: Minor,
    /// The program's, such as `v1.34.3`.
    pub server: String,
}

impl KubeVersions {
    fn choose(api_server: &Path, kube_version: &str) -> Result<Self> {
        let wanted = minor_of(kube_version).map(Minor).ok_or_else(|| {
            problem(format!("`{kube_version}` is not a Kubernetes version"), "give --kube-version one such as 1.34.0")
        })?;
        let mut command = Command::new(api_server);
        command.arg("--version");
        let printed = String::from_utf8_lossy(&run(command, "kube-apiserver")?.stdout).into_owned();
        let server = printed.split_whitespace().last().unwrap_or_default().to_owned();
        let own = minor_of(&server)
            .map(Minor)
            .with_context(|| format!("{} does not print a Kubernetes version", api_server.display()))
            .help(HOW_TO_GET)?;
        Ok(Self { wanted, answering: nearest(wanted, own), own, server })
    }

    pub fn is_emulated(&self) -> bool {
        self.answering != self.own
    }
}

impl fmt::Display for KubeVersions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let how = if self.is_emulated() { "emulated by" } else { "from" };
        write!(f, "Kubernetes {}, {how} kube-apiserver {}", self.answering, self.server)
    }
}

fn nearest(wanted: Minor, own: Minor) -> Minor {
    let oldest = Minor(own.0.saturating_sub(EMULATION_REACH).max(OLDEST_EMULATED)).min(own);
    wanted.clamp(oldest, own)
}
