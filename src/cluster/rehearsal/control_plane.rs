//! A real etcd and kube-apiserver, stopped when dropped. No pods run.
//!
//! Only this user can reach them. etcd has no port, only sockets in a private folder. The API server listens on
//! loopback, and accepts only tokens that were made for this run.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;

use crate::cluster::Cluster;
use crate::util::cleanup::{PrivateFolder, Process};
use crate::util::error::{Help, problem};

const START_TIME: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(50);
/// Another program can take a free port before the server does.
const PORT_ATTEMPTS: usize = 3;
const ADMIN: &str = "admin";
const CERTIFICATE: &str = "server.crt";

/// etcd wants a socket's name to look like a host and a port.
const ETCD_SOCKET: &str = "client:0";
const ETCD_FLAGS: &str = "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=unix://client:0 \
    --advertise-client-urls=unix://client:0 --listen-peer-urls=unix://peer:0 \
    --initial-advertise-peer-urls=unix://peer:0 --initial-cluster=default=unix://peer:0";
const API_SERVER_FLAGS: &str = "--etcd-servers=unix://client:0 --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
    --endpoint-reconciler-type=none --tls-cert-file=server.crt --tls-private-key-file=server.key \
    --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
    --service-account-issuer=https://127.0.0.1 --token-auth-file=tokens.csv --anonymous-auth=false \
    --authorization-mode=RBAC --allow-privileged=true";

/// What to start.
pub struct ControlPlaneSettings<'a> {
    pub etcd: &'a Path,
    pub api_server: &'a Path,
    /// Further flags for the API server.
    pub flags: &'a [&'a str],
    /// The name and text of each file that those flags name.
    pub files: &'a [(&'a str, &'a str)],
    /// Users beside `admin`, who start with no rights.
    pub users: &'a [&'a str],
}

/// The fields are dropped in order: the servers stop before their folder goes.
pub struct ControlPlane {
    pub(super) cluster: Cluster,
    _servers: [Process; 2],
    folder: PrivateFolder,
    port: u16,
    token: String,
}

impl ControlPlane {
    pub fn start(settings: &ControlPlaneSettings<'_>) -> Result<Self> {
        let mut started = Self::start_once(settings);
        for _ in 1..PORT_ATTEMPTS {
            if started.as_ref().is_err_and(|error| error.to_string().contains("address already in use")) {
                started = Self::start_once(settings);
            }
        }
        started
    }

    fn start_once(settings: &ControlPlaneSettings<'_>) -> Result<Self> {
        let folder = PrivateFolder::new()?;
        let etcd = ServerProcess::start("etcd", settings.etcd, ETCD_FLAGS.split_whitespace(), folder.path())?;

        let port = TcpListener::bind("127.0.0.1:0").context("cannot listen on loopback")?.local_addr()?.port();
        let (certificate, token) = write_credentials(folder.path(), port, settings.users)?;
        settings.files.iter().try_for_each(|(name, text)| fs_err::write(folder.path().join(name), text))?;
        let cluster = Cluster::on_loopback(port, &certificate, &token)?;
        etcd.wait_until(|| folder.path().join(ETCD_SOCKET).exists(), &[])?;

        let port_flag = format!("--secure-port={port}");
        let flags = API_SERVER_FLAGS.split_whitespace().chain([&*port_flag]).chain(settings.flags.iter().copied());
        let api_server = ServerProcess::start("kube-apiserver", settings.api_server, flags, folder.path())?;
        api_server.wait_until(|| cluster.is_ready(), &[&etcd])?;
        Ok(Self { cluster, _servers: [api_server.process, etcd.process], folder, port, token })
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// Private, and removed with the servers.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The file of the certificate that a client must trust.
    pub fn authority(&self) -> PathBuf {
        self.folder().join(CERTIFICATE)
    }

    pub fn admin_token(&self) -> &str {
        &self.token
    }

    /// For `admin`, or for one of [`ControlPlaneSettings::users`].
    pub fn kubeconfig(&self, user: &str) -> PathBuf {
        self.folder().join(format!("{user}.kubeconfig"))
    }

    pub(super) fn admin_kubeconfig(&self) -> PathBuf {
        self.kubeconfig(ADMIN)
    }
}

/// Gives the server's certificate in DER, and the administrator's token.
fn write_credentials(folder: &Path, port: u16, users: &[&str]) -> Result<(Vec<u8>, String)> {
    let write = |name: &str, text: String| fs_err::write(folder.join(name), text);
    let serving = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
    write(CERTIFICATE, serving.cert.pem())?;
    write("server.key", serving.signing_key.serialize_pem())?;
    // The API server cannot derive the public key from a PKCS #8 private key.
    let accounts = rcgen::KeyPair::generate()?;
    write("accounts.key", accounts.serialize_pem() + &accounts.public_key_pem())?;

    let write_kubeconfig = |user: &str| -> Result<String> {
        let mut token = [0; 32];
        aws_lc_rs::rand::fill(&mut token).map_err(|_| anyhow!("the system gives no random numbers"))?;
        let token = hex::encode(token);
        let authority = std::path::absolute(folder.join(CERTIFICATE))?;
        let server =
            json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority": authority.to_str()});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": server}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        });
        write(&format!("{user}.kubeconfig"), config.to_string())?;
        Ok(token)
    };
    let admin_token = write_kubeconfig(ADMIN)?;
    let mut tokens = format!("{admin_token},{ADMIN},{ADMIN},system:masters\n");
    for user in users {
        tokens += &format!("{},{user},{user}\n", write_kubeconfig(user)?);
    }
    write("tokens.csv", tokens)?;
    Ok((serving.cert.der().to_vec(), admin_token))
}

struct ServerProcess {
    name: &'static str,
    process: Process,
    log: PathBuf,
}

impl ServerProcess {
    fn start<'a>(
        name: &'static str,
        program: &Path,
        flags: impl Iterator<Item = &'a str>,
        folder: &Path,
    ) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let mut command = Command::new(program);
        // etcd takes flags from variables too. A wrapper script needs these two.
        let kept = ["PATH", "HOME"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(flags).current_dir(folder).env_clear().envs(kept);
        // The servers are short-lived, so Go need not collect until memory matters.
        command.env("GOGC", "400").env("GOMEMLIMIT", "2GiB");
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(fs_err::File::create(&log)?.into_file());
        let process = Process::spawn(&mut command)
            .with_context(|| format!("cannot start {}", program.display()))
            .help("check that the file is a program that this user may run")?;
        Ok(Self { name, process, log })
    }

    fn wait_until(&self, is_ready: impl Fn() -> bool, needed: &[&Self]) -> Result<()> {
        let deadline = Instant::now() + START_TIME;
        while !is_ready() {
            for server in needed.iter().copied().chain([self]) {
                if server.process.child().try_wait()?.is_some() {
                    bail!(server.failure("stopped as it started"));
                }
            }
            if Instant::now() > deadline {
                bail!(self.failure(&format!("is not ready after {} seconds", START_TIME.as_secs())));
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let last = log.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed nothing");
        problem(
            format!("{} {what}: {last}", self.name),
            "a rehearsal needs etcd 3.4.16 or later, a kube-apiserver that works with it, and 1 GB of free memory",
        )
    }
}
