//! The control plane of `rehearse`, with kubectl and with webhooks that are called.
//!
//! Cluster IPs are in 127.0.100.0/24, so a test can listen on one and receive the API server's webhook calls.

use std::net::TcpListener;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{Project, Run, tools};

/// Its users are `admin`, and `limited`, who has only the rights that a test grants.
pub struct ControlPlane {
    servers: crdpack::ControlPlane,
    kubectl: PathBuf,
}

impl Deref for ControlPlane {
    type Target = crdpack::ControlPlane;

    fn deref(&self) -> &Self::Target {
        &self.servers
    }
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Polls for up to two minutes, which is long enough on a busy machine.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

impl ControlPlane {
    pub fn start() -> Option<Self> {
        Self::start_with("")
    }

    /// With further flags for the API server.
    pub fn start_with(flags: &str) -> Option<Self> {
        let (etcd, apiserver, kubectl) =
            (tools::program("etcd")?, tools::program("kube-apiserver")?, tools::program("kubectl")?);
        let flags: Vec<&str> =
            ["--service-cluster-ip-range=127.0.100.0/24"].into_iter().chain(flags.split_whitespace()).collect();
        let settings = crdpack::ControlPlaneSettings {
            etcd: &etcd,
            api_server: &apiserver,
            flags: &flags,
            files: &[],
            users: &["limited"],
        };
        Some(Self { servers: crdpack::ControlPlane::start(&settings).unwrap(), kubectl })
    }

    /// One for all the tests that are running, each of which must keep to an API group and a namespace of its own.
    pub fn shared() -> Option<Arc<Self>> {
        static RUNNING: Mutex<Weak<ControlPlane>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let plane = running.upgrade().or_else(|| Self::start().map(Arc::new))?;
        *running = Arc::downgrade(&plane);
        Some(plane)
    }

    /// A project whose programs talk to this cluster as its administrator.
    pub fn project(&self) -> Project {
        Project::new().env("KUBECONFIG", self.kubeconfig("admin"))
    }

    pub fn kubectl(&self, args: &[&str]) -> Run {
        let mut command = Command::new(&self.kubectl);
        Run::of(
            command
                .env_clear()
                .env("GOGC", "800")
                .env("HOME", self.folder())
                .env("KUBECONFIG", self.kubeconfig("admin"))
                .args(args),
        )
    }

    /// `kubectl ARGS -f FILE`, with `manifests` in the file.
    pub fn kubectl_with(&self, args: &[&str], manifests: &str) -> Run {
        let file = tempfile::NamedTempFile::new_in(self.folder()).unwrap();
        std::fs::write(&file, manifests).unwrap();
        self.kubectl(&[args, &["-f", file.path().to_str().unwrap()]].concat())
    }

    /// `kubectl get ARGS`, or null if there is no such object.
    pub fn get(&self, args: &[&str]) -> Value {
        let run = self.kubectl(&[&["get", "-o=json"], args].concat());
        if run.code == Some(0) { run.json() } else { Value::Null }
    }
}
