//! An HTTPS server that kubectl takes for an API server, and that records who calls.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::support::{Project, Run, tools};

/// What it answers to everything but `/version`.
pub const REACHED: &str = "the stub was reached";

pub struct Stub {
    pub port: u16,
    certificate: String,
    /// The certificate and key of the one client that it knows.
    pub client: [String; 2],
    callers: Arc<Mutex<Vec<String>>>,
}

/// Its own CA, as `openssl req -x509` makes one.
pub fn self_signed() -> (rcgen::Certificate, KeyPair) {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let key = KeyPair::generate().unwrap();
    (params.self_signed(&key).unwrap(), key)
}

impl Stub {
    pub fn start() -> Self {
        let (certificate, key) = self_signed();
        let client = rcgen::generate_simple_self_signed(["client".to_owned()]).unwrap();
        let mut clients = RootCertStore::empty();
        clients.add(client.cert.der().clone()).unwrap();
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(verifier.allow_unauthenticated().build().unwrap());
        let config = Arc::new(config.with_single_cert(vec![certificate.der().clone()], key).unwrap());

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let callers = Arc::new(Mutex::new(Vec::new()));
        let record = callers.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (config, record) = (config.clone(), record.clone());
                std::thread::spawn(move || answer(stream, config, &record));
            }
        });
        let client = [client.cert.pem(), client.signing_key.serialize_pem()];
        Self { port, certificate: certificate.pem(), client, callers }
    }

    /// The `Authorization` of each request since the last call, or else `certificate` or `nobody`, without repeats.
    pub fn callers(&self) -> Vec<String> {
        let mut callers = std::mem::take(&mut *self.callers.lock().unwrap());
        callers.dedup();
        callers
    }

    /// With a chart, and a kubeconfig for this server that has these further keys.
    pub fn project(&self, cluster: &Value, user: &Value) -> Option<Project> {
        tools::program("helm").and(tools::program("kubectl"))?;
        let mut keys = json!({"server": format!("https://127.0.0.1:{}", self.port), "certificate-authority": "ca.pem"});
        keys.as_object_mut().unwrap().extend(cluster.as_object().unwrap().clone());
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "stub",
            "clusters": [{"name": "stub", "cluster": keys}],
            "users": [{"name": "me", "user": user}],
            "contexts": [{"name": "stub", "context": {"cluster": "stub", "user": "me"}}],
        });
        let project = Project::new()
            .file("../home/.kube/config", config.to_string())
            .file("../home/.kube/ca.pem", &self.certificate);
        let kinds = [super::upstream::kind("Widget")];
        super::upstream::write(&project, "chart", "1.0.0", "example.com", super::upstream::Crds::InFolder, &kinds);
        Some(project)
    }
}

pub fn kubectl(project: &Project) -> Run {
    project.exec("kubectl", &["get", "--raw=/version"])
}

/// It exits 2 even where it reaches the stub, which refuses its second request.
pub fn crdpack(project: &Project) -> Run {
    project.run(&["preflight", "chart"]).exits(2)
}

fn answer(stream: TcpStream, config: Arc<ServerConfig>, callers: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let mut stream = StreamOwned::new(ServerConnection::new(config).unwrap(), stream);
    let lines = BufReader::new(&mut stream).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(request) = head.first() else { return Ok(()) };
    let mut headers = head.iter().filter_map(|line| line.split_once(": "));
    let caller = match headers.find(|(name, _)| name.eq_ignore_ascii_case("authorization")) {
        Some((_, value)) => value,
        None if stream.conn.peer_certificates().is_some() => "certificate",
        None => "nobody",
    };
    callers.lock().unwrap().push(caller.to_owned());
    let (code, body) = match request.contains(" /version") {
        true => (200, json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0"})),
        false => (403, json!({"kind": "Status", "status": "Failure", "code": 403, "message": REACHED})),
    };
    let body = body.to_string();
    write!(stream, "HTTP/1.1 {code} -\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())?;
    stream.conn.send_close_notify();
    stream.flush()
}
