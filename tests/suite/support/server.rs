//! Servers on loopback: a web server whose faults can be scripted, and a real OCI registry.

use std::collections::{HashMap, VecDeque};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use tempfile::TempDir;

use super::control_plane::{eventually, free_port};
use super::tools;

pub const USERNAME: &str = "builder";
pub const PASSWORD: &str = "correct-horse";
const PASSWORD_BCRYPT: &str = "$2a$04$abcdefghijklmnopqrstuuPoaPXzWjiVz4HaNq2LJXksWbO79E.S6";

/// `USERNAME` and `PASSWORD`, as Docker's config and basic authentication encode them.
pub fn encoded_login() -> String {
    BASE64_STANDARD.encode(format!("{USERNAME}:{PASSWORD}"))
}

#[derive(Clone)]
pub enum Reply {
    Whole {
        status: u16,
        headers: Vec<(&'static str, String)>,
        body: Vec<u8>,
    },
    /// Announces these bytes, sends half, and hangs up.
    Cut(Vec<u8>),
    /// Sends these raw bytes, then says nothing until the client gives up.
    Stall(&'static str),
    /// Sends the body this many bytes at a time, ten times a second.
    Slow(Vec<u8>, usize),
}

impl Reply {
    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::Whole { status: 200, headers: Vec::new(), body: body.into() }
    }

    pub fn status(status: u16) -> Self {
        Self::Whole { status, headers: Vec::new(), body: Vec::new() }
    }

    pub fn redirect(to: &str) -> Self {
        Self::status(302).header("Location", to)
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        if let Self::Whole { headers, .. } = &mut self {
            headers.push((name, value.to_owned()));
        }
        self
    }
}

#[derive(Debug, Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    pub authorization: Option<String>,
    pub body: String,
}

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct Script {
    routes: HashMap<String, Handler>,
    faults: HashMap<String, VecDeque<Reply>>,
    /// The `Authorization` that is wanted, and the challenge for those without it.
    login: Option<(String, String)>,
    requests: Vec<Request>,
}

/// Answers 404 for every path that it has not been told about.
pub struct Server {
    address: SocketAddr,
    script: Arc<Mutex<Script>>,
    stopped: Arc<AtomicBool>,
}

impl Server {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), script: Arc::default(), stopped: Arc::default() };
        let (script, stopped) = (server.script.clone(), server.stopped.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !stopped.load(Ordering::SeqCst)) {
                let script = script.clone();
                std::thread::spawn(move || answer(stream, &script));
            }
        });
        server
    }

    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// `path` has no query.
    pub fn handle(&self, path: &str, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.script.lock().unwrap().routes.insert(path.to_owned(), Arc::new(handler));
    }

    pub fn reply(&self, path: &str, reply: Reply) {
        self.handle(path, move |_| reply.clone());
    }

    pub fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.reply(path, Reply::ok(body));
    }

    /// The next requests for `path` get these, in turn, in place of its usual reply.
    pub fn fail(&self, path: &str, faults: impl IntoIterator<Item = Reply>) {
        self.script.lock().unwrap().faults.insert(path.to_owned(), faults.into_iter().collect());
    }

    pub fn require(&self, authorization: &str, challenge: &str) {
        self.script.lock().unwrap().login = Some((authorization.to_owned(), challenge.to_owned()));
    }

    pub fn require_password(&self) {
        self.require(&format!("Basic {}", encoded_login()), "Basic realm=\"test\"");
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.script.lock().unwrap().requests)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

fn answer(mut stream: TcpStream, script: &Mutex<Script>) -> std::io::Result<()> {
    let request = read_request(&stream)?;
    let head = |status, length, headers: &[(&str, String)]| {
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        format!("HTTP/1.1 {status} -\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n").into_bytes()
    };
    let handler = script.lock().unwrap().handler(&request);
    match handler(&request) {
        Reply::Whole { status, headers, body } => {
            stream.write_all(&[head(status, body.len(), &headers), body].concat())
        }
        Reply::Cut(body) => stream.write_all(&[&head(200, body.len(), &[]), &body[..body.len() / 2]].concat()),
        Reply::Slow(body, step) => {
            stream.write_all(&head(200, body.len(), &[]))?;
            body.chunks(step).try_for_each(|chunk| {
                std::thread::sleep(std::time::Duration::from_millis(100));
                stream.write_all(chunk)
            })
        }
        Reply::Stall(start) => {
            stream.write_all(start.as_bytes())?;
            stream.read_to_end(&mut Vec::new()).map(drop)
        }
    }
}

fn read_request(stream: &TcpStream) -> std::io::Result<Request> {
    let mut reader = BufReader::new(stream);
    if !reader.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        // A TLS handshake, which gets what any web server would say.
        (&mut &*stream).write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        return Err(std::io::ErrorKind::InvalidData.into());
    }
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |wanted: &str| {
        let mut headers = head.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, value)| value.to_owned())
    };
    let mut body = String::new();
    reader.take(header("content-length").map_or(0, |length| length.parse().unwrap())).read_to_string(&mut body)?;
    Ok(Request { path: head[0].split(' ').nth(1).unwrap().to_owned(), authorization: header("authorization"), body })
}

impl Script {
    fn handler(&mut self, request: &Request) -> Handler {
        self.requests.push(request.clone());
        let path = request.path.split('?').next().unwrap();
        let unmet = self.login.as_ref().filter(|(wanted, _)| request.authorization.as_ref() != Some(wanted));
        let refusal = unmet.map(|(_, challenge)| Reply::status(401).header("WWW-Authenticate", challenge));
        let reply = match (refusal.or_else(|| self.faults.get_mut(path)?.pop_front()), self.routes.get(path)) {
            (None, Some(handler)) => return handler.clone(),
            (reply, _) => reply.unwrap_or(Reply::status(404)),
        };
        Arc::new(move |_| reply.clone())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tls {
    PrivateCa,
    /// One certificate that is its own CA, as `openssl req -x509` makes.
    SelfSigned,
    /// A private CA, and a client certificate is needed.
    Mutual,
}

/// `docker-registry` with TLS, `USERNAME` and `PASSWORD`; stopped when dropped.
pub struct Registry {
    process: Child,
    folder: TempDir,
    pub host: String,
}

impl Registry {
    pub fn start(tls: Tls) -> Option<Self> {
        let program = tools::program("docker-registry")?;
        let (folder, host) = (tempfile::tempdir().unwrap(), format!("127.0.0.1:{}", free_port()));
        write_certificates(folder.path(), tls);
        let clients = if tls == Tls::Mutual { ", clientcas: [ca.pem]" } else { "" };
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: storage}}}}\n\
             auth: {{htpasswd: {{realm: test, path: htpasswd}}}}\n\
             http: {{addr: '{host}', tls: {{certificate: server.pem, key: server.key{clients}}}}}\n"
        );
        std::fs::write(folder.path().join("config.yaml"), config).unwrap();
        std::fs::write(folder.path().join("htpasswd"), format!("{USERNAME}:{PASSWORD_BCRYPT}\n")).unwrap();
        let mut command = Command::new(program);
        command.args(["serve", "config.yaml"]).current_dir(&folder).env_clear();
        let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let registry = Self { process, folder, host };
        eventually("the registry listens", || TcpStream::connect(&registry.host).is_ok());
        Some(registry)
    }

    pub fn url(&self, path: &str) -> String {
        format!("oci://{}/{path}", self.host)
    }

    /// `ca.pem`, `client.pem` or `client.key`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Points a new tag at what another names, in the registry's own storage.
    pub fn copy_tag(&self, repository: &str, from: &str, to: &str) {
        let tags = self.file(&format!("storage/docker/registry/v2/repositories/{repository}/_manifests/tags"));
        std::fs::create_dir_all(tags.join(to).join("current")).unwrap();
        std::fs::copy(tags.join(from).join("current/link"), tags.join(to).join("current/link")).unwrap();
    }

    /// What `docker login` and `helm registry login` write.
    pub fn login_json(&self) -> String {
        serde_json::json!({"auths": {&self.host: {"auth": encoded_login()}}}).to_string()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn write_certificates(folder: &Path, tls: Tls) {
    let write = |name: &str, pem: String| std::fs::write(folder.join(name), pem).unwrap();
    let params = |name: &str, hosts: &[&str]| {
        let mut params = CertificateParams::new(hosts.iter().map(|host| host.to_string()).collect::<Vec<_>>()).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        params
    };
    let mut ca = params("ca", if tls == Tls::SelfSigned { &["127.0.0.1"] } else { &[] });
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca_key = KeyPair::generate().unwrap();
    let ca_pem = ca.self_signed(&ca_key).unwrap().pem();
    write("ca.pem", ca_pem.clone());
    if tls == Tls::SelfSigned {
        write("server.pem", ca_pem);
        return write("server.key", ca_key.serialize_pem());
    }
    let issuer = Issuer::new(ca, ca_key);
    for name in ["server", "client"] {
        let key = KeyPair::generate().unwrap();
        write(&format!("{name}.pem"), params(name, &["127.0.0.1"]).signed_by(&key, &issuer).unwrap().pem());
        write(&format!("{name}.key"), key.serialize_pem());
    }
}
