//! Private CAs and client certificates.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::blocking::ClientBuilder;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use url::Url;

use crate::source::access::{Access, ClientCertificate, path_from_env};
use crate::util::error::{Help, problem};

pub fn configure(builder: ClientBuilder, url: &Url, access: &Access) -> Result<ClientBuilder> {
    if url.scheme() == "http" && !uses_tls_proxy() {
        // Loading the system's roots takes longer than a local download.
        return Ok(builder.tls_certs_only([]));
    }
    let mut roots = Vec::new();
    for file in access.ca_files(url) {
        roots.extend(certificates(&file)?);
    }
    let identity = access.client_certificate(url);
    let system = path_from_env("SSL_CERT_FILE").and_then(|file| certificates(&file).ok()).unwrap_or_default();
    if let Some(verifier) = TrustedLeaf::among([&roots[..], &system].concat(), url.host_str().unwrap_or_default()) {
        let config = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
        let config = config.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        return Ok(builder.tls_backend_preconfigured(match identity {
            Some(files) => config.with_client_auth_cert(certificates(&files.cert_file)?, private_key(files)?)?,
            None => config.with_no_client_auth(),
        }));
    }
    let roots: Vec<_> = roots.iter().map(|root| reqwest::Certificate::from_der(root)).collect::<Result<_, _>>()?;
    let builder = builder.tls_certs_merge(roots);
    let Some(files) = identity else { return Ok(builder) };
    private_key(files)?;
    let pem = [fs_err::read(&files.key_file)?, fs_err::read(&files.cert_file)?].join(&b'\n');
    let identity = reqwest::Identity::from_pem(&pem).with_context(|| files.cert_file.display().to_string());
    Ok(builder.identity(identity.help("give the client certificate as PEM")?))
}

fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

fn uses_tls_proxy() -> bool {
    let is_tls = |name| std::env::var(name).is_ok_and(|proxy| proxy.starts_with("https:"));
    ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].into_iter().any(is_tls)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> = CertificateDer::pem_slice_iter(&fs_err::read(file)?).map(Result::ok).collect();
    found
        .filter(|found| !found.is_empty())
        .ok_or_else(|| problem(format!("{} holds no certificate", file.display()), "give it as PEM"))
}

fn private_key(files: &ClientCertificate) -> Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(&fs_err::read(&files.key_file)?).map_err(|_| {
        problem(format!("{} holds no private key", files.key_file.display()), "give it as PEM, without a passphrase")
    })
}

/// Accepts a server's own certificate that the user listed as a CA, as Go programs do. `openssl req -x509`
/// marks one as a CA, for which webpki refuses it. Its name, its dates and the handshake are still checked.
#[derive(Debug)]
pub struct TrustedLeaf {
    leaves: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl TrustedLeaf {
    /// None unless one of `roots` is issued to this very host.
    pub fn among(roots: Vec<CertificateDer<'static>>, host: &str) -> Option<Self> {
        let host = ServerName::try_from(host.trim_matches(['[', ']'])).ok()?;
        let leaves: Vec<_> = roots.iter().filter(|root| is_issued_to(root, &host)).cloned().collect();
        leaves.first()?;
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots);
        Some(Self {
            leaves,
            usual: WebPkiServerVerifier::builder_with_provider(store.into(), provider()).build().ok()?,
        })
    }
}

fn is_issued_to(certificate: &CertificateDer<'_>, host: &ServerName<'_>) -> bool {
    ParsedCertificate::try_from(certificate).is_ok_and(|parsed| verify_server_name(&parsed, host).is_ok())
}

impl ServerCertVerifier for TrustedLeaf {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let in_date = x509_parser::parse_x509_certificate(leaf).is_ok_and(|(_, parsed)| parsed.validity().is_valid());
        if self.leaves.contains(leaf) && is_issued_to(leaf, host) && in_date {
            return Ok(ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(leaf, intermediates, host, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
