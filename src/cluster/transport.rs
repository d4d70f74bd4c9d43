//! Builds the HTTP client. kube's own takes no certificate verifier, and no login for a SOCKS proxy.

use std::sync::Arc;
use std::time::Duration;

use ::kube::client::retry::RetryPolicy;
use ::kube::client::{Body, ConfigExt};
use ::kube::{Client, Config};
use anyhow::Result;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rustls::ClientConfig;
use tower::retry::RetryLayer;
use tower::{BoxError, Service, ServiceBuilder};

use crate::source::TrustedLeaf;

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Call it within a Tokio runtime.
pub(super) fn client(config: &Config, proxy: Option<&Intercept>) -> Result<Client> {
    let tls = tls(config)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(proxy) = proxy else { return client_over(tcp, tls, config) };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return client_over(socks, tls, config);
    }
    // kubectl, too, checks an HTTPS proxy against the cluster's CAs.
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http().enable_http1();
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy.wrap_connector(tcp));
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    client_over(tunnel, tls, config)
}

fn tls(config: &Config) -> Result<ClientConfig> {
    // This fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let mut tls = config.rustls_client_config()?;
    let name = config.tls_server_name.as_deref().or(config.cluster_url.host()).unwrap_or_default();
    let roots = config.root_cert.iter().flatten().map(|root| root.clone().into()).collect();
    if !config.accept_invalid_certs
        && let Some(verifier) = TrustedLeaf::among(roots, name)
    {
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
    }
    Ok(tls)
}

fn client_over<C>(connector: C, tls: ClientConfig, config: &Config) -> Result<Client>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut https = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        https = https.with_server_name_resolver(FixedServerNameResolver::new(name.clone().try_into()?));
    }
    let mut connector = TimeoutConnector::new(https.enable_http1().wrap_connector(connector));
    connector.set_connect_timeout(Some(CONNECT_TIME));
    let mut http = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http.pool_timer(TokioTimer::new()).build::<_, Body>(connector));
    Ok(Client::new(service, "default"))
}
