//! Certificates for tests.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

/// A certificate and its key, in PEM.
#[derive(Clone)]
pub struct Pair {
    pub cert: String,
    pub key: String,
    params: CertificateParams,
}

pub fn authority(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params
}

pub fn server(names: &[&str]) -> CertificateParams {
    CertificateParams::new(names.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
}

pub fn changed(mut params: CertificateParams, change: impl FnOnce(&mut CertificateParams)) -> CertificateParams {
    change(&mut params);
    params
}

pub fn expired(params: CertificateParams) -> CertificateParams {
    changed(params, |params| params.not_after = rcgen::date_time_ymd(2020, 1, 1))
}

pub fn base64(text: &str) -> String {
    STANDARD.encode(text)
}

impl Pair {
    pub fn self_signed(params: CertificateParams) -> Self {
        let key = KeyPair::generate().unwrap();
        Self { cert: params.self_signed(&key).unwrap().pem(), key: key.serialize_pem(), params }
    }

    pub fn issue(&self, params: CertificateParams) -> Self {
        let (key, issuer) =
            (KeyPair::generate().unwrap(), Issuer::from_params(&self.params, KeyPair::from_pem(&self.key).unwrap()));
        Self { cert: params.signed_by(&key, &issuer).unwrap().pem(), key: key.serialize_pem(), params }
    }

    pub fn followed_by(self, intermediate: &Self) -> Self {
        Self { cert: self.cert + &intermediate.cert, ..self }
    }

    pub fn with_key_of(self, other: &Self) -> Self {
        Self { key: other.key.clone(), ..self }
    }

    /// None if the key is not the certificate's, with which a real server does not start either.
    pub fn server_config(&self) -> Option<Arc<ServerConfig>> {
        let chain = CertificateDer::pem_slice_iter(self.cert.as_bytes()).map(Result::unwrap).collect();
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .ok()
            .map(Arc::new)
    }

    pub fn secret(&self) -> Value {
        let data = json!({"tls.crt": base64(&self.cert), "tls.key": base64(&self.key)});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "widget-tls"}, "data": data})
    }
}
