//! A real etcd and kube-apiserver on loopback, stopped when dropped. No pods run.
//!
//! Cluster IPs are in 127.0.100.0/24, so a test can listen on one and receive the API server's webhook calls.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Project, Run, tools};

pub struct ControlPlane {
    servers: Vec<Child>,
    folder: TempDir,
    kubectl: PathBuf,
    port: u16,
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
        let mut plane = Self { servers: Vec::new(), folder: tempfile::tempdir().unwrap(), kubectl, port: free_port() };
        // The API server cannot derive the public key from a PKCS #8 private key.
        let key = rcgen::KeyPair::generate().unwrap();
        std::fs::write(plane.file("sa.key"), key.serialize_pem() + &key.public_key_pem()).unwrap();
        std::fs::write(plane.file("tokens.csv"), "admin-token,admin,1,system:masters\nlimited-token,limited,2\n")
            .unwrap();

        let (client, peer) = (format!("http://127.0.0.1:{}", free_port()), format!("http://127.0.0.1:{}", free_port()));
        plane.spawn(
            &etcd,
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={client} --advertise-client-urls={client} \
             --listen-peer-urls={peer} --initial-advertise-peer-urls={peer} --initial-cluster=default={peer}"
            ),
        );
        plane.spawn(
            &apiserver,
            &format!(
                "--etcd-servers={client} --cert-dir=certs --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --endpoint-reconciler-type=none --secure-port={} --service-account-key-file=sa.key \
             --service-account-signing-key-file=sa.key --service-account-issuer=https://127.0.0.1 \
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=127.0.100.0/24 {flags}",
                plane.port
            ),
        );
        eventually("the API server is ready", || {
            let log = plane.file("1.log");
            assert!(plane.servers[1].try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(log).unwrap());
            plane.kubectl(&["get", "--raw=/readyz"]).code == Some(0)
        });
        Some(plane)
    }

    /// One for all the tests that are running, each of which must keep to an API group and a namespace of its own.
    pub fn shared() -> Option<Arc<Self>> {
        static RUNNING: Mutex<Weak<ControlPlane>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let plane = running.upgrade().or_else(|| Self::start().map(Arc::new))?;
        // Written now, so that no test reads it half written.
        plane.kubeconfig("limited");
        *running = Arc::downgrade(&plane);
        Some(plane)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn spawn(&mut self, program: &Path, flags: &str) {
        let log = std::fs::File::create(self.file(&format!("{}.log", self.servers.len()))).unwrap();
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).current_dir(&self.folder).env_clear().stdout(Stdio::null()).stderr(log);
        self.servers.push(command.spawn().unwrap());
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// The file of the certificates that a client must trust.
    pub fn authority(&self) -> PathBuf {
        self.file("certs/apiserver.crt")
    }

    /// A kubeconfig for `admin`, or for `limited`, who has only the rights that a test grants.
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        let path = self.file(&format!("{user}.kubeconfig"));
        let server = json!({"server": self.url(), "certificate-authority": self.authority()});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": format!("{user}-token")}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        });
        if !path.exists() {
            std::fs::write(&path, config.to_string()).unwrap();
        }
        path
    }

    /// A project whose programs talk to this cluster as its administrator.
    pub fn project(&self) -> Project {
        Project::new().env("KUBECONFIG", self.kubeconfig("admin"))
    }

    pub fn kubectl(&self, args: &[&str]) -> Run {
        let mut command = Command::new(&self.kubectl);
        Run::of(
            command.env_clear().env("HOME", self.folder.path()).env("KUBECONFIG", self.kubeconfig("admin")).args(args),
        )
    }

    /// `kubectl ARGS -f FILE`, with `manifests` in the file.
    pub fn kubectl_with(&self, args: &[&str], manifests: &str) -> Run {
        let file = tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        std::fs::write(&file, manifests).unwrap();
        self.kubectl(&[args, &["-f", file.path().to_str().unwrap()]].concat())
    }

    /// `kubectl get ARGS`, or null if there is no such object.
    pub fn get(&self, args: &[&str]) -> Value {
        let run = self.kubectl(&[&["get", "-o=json"], args].concat());
        if run.code == Some(0) { run.json() } else { Value::Null }
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        for server in self.servers.iter_mut().rev() {
            let _ = server.kill();
            let _ = server.wait();
        }
    }
}
