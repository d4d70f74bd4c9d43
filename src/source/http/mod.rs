//! HTTP with timeouts, bounded retries, and redirects that no credential follows to another origin.

mod download;
mod retry;
mod tls;

use std::io::{BufReader, Read};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use reqwest::blocking::{Client, Response};
use reqwest::header::{self, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

pub use self::download::Answer;
use self::retry::Failure;
pub use self::tls::TrustedLeaf;
use super::access::{Access, Credential};
use super::address::redacted;
use super::memo::OncePerKey;
use crate::helm::chart::Bytes;
use crate::util::context::Context;
use crate::util::error::{Help, problem};

pub const HOW_TO_LOG_IN: &str = "give credentials with `helm repo add`, `helm registry login` or `docker login`, or \
    set CRDPACK_AUTH_HOST with CRDPACK_AUTH_USERNAME and CRDPACK_AUTH_PASSWORD";
pub const HOW_TO_GO_OFFLINE: &str = "run once without --offline, or point CRDPACK_CACHE_DIR at a `crdpack export`";
const REDIRECTS: usize = 10;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Http {
    context: Context,
    access: OnceLock<Access>,
    clients: OncePerKey<url::Origin, Client>,
    bars: indicatif::MultiProgress,
}

#[derive(Clone)]
pub struct Call {
    pub method: Method,
    pub url: Url,
    /// An `Authorization` among them goes only to the origin of `url`.
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    /// The caller answers challenges, so the user's credential for the server is not sent unasked.
    pub negotiates_login: bool,
    /// The index that links to `url`.
    pub index: Option<Url>,
}

impl Call {
    pub fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: None, negotiates_login: false, index: None }
    }

    pub fn with_body(mut self, content_type: &'static str, body: Bytes) -> Self {
        self.headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
        Self { body: Some(body), ..self }
    }
}

/// How long a server may stay silent.
pub fn timeout() -> Result<Duration> {
    let Ok(text) = std::env::var("CRDPACK_HTTP_TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let seconds = text.parse::<std::num::NonZeroU16>().with_context(|| format!("CRDPACK_HTTP_TIMEOUT is `{text}`"));
    Ok(Duration::from_secs(seconds.help("give it a whole number of seconds")?.get().into()))
}

impl Http {
    pub fn new(context: &Context) -> Self {
        Self {
            context: context.clone(),
            access: OnceLock::new(),
            clients: OncePerKey::default(),
            bars: Default::default(),
        }
    }

    /// Read on first use, so that a run from the cache depends on none of it.
    pub fn access(&self) -> Result<&Access> {
        if let Some(access) = self.access.get() {
            return Ok(access);
        }
        let access = Access::load()?;
        Ok(self.access.get_or_init(|| access))
    }

    /// Makes the call and reads its answer, both again if either fails in a way that may pass.
    fn exchange<T>(&self, call: &Call, read: impl Fn(Response) -> Result<T, Failure>) -> Result<T> {
        if self.context.offline {
            bail!(problem(
                format!("it is not in the cache, and --offline forbids asking {}", redacted(call.url.as_str())),
                HOW_TO_GO_OFFLINE
            ));
        }
        retry::with_retries(&self.context, &call.url, || read(retry::unless_busy(self.follow(call)?)?))
    }

    fn follow(&self, call: &Call) -> Result<Response, Failure> {
        let (mut url, mut was_refused) = (call.url.clone(), false);
        for _ in 0..=REDIRECTS {
            let mut headers = call.headers.clone();
            let mut body = call.body.as_deref();
            if url.origin() != call.url.origin() {
                headers.remove(header::AUTHORIZATION);
                // The only form that is posted holds a token.
                body = body.filter(|_| call.method != Method::POST);
            }
            let (own, of_repository) = self.credentials(call, &url)?;
            if let Some(credential) = own.or(of_repository.filter(|_| was_refused)) {
                headers.insert(header::AUTHORIZATION, credential.header()?);
            }
            self.context.detail("Request", format!("{} {}", call.method, redacted(url.as_str())));
            let mut request = self.client(&url)?.request(call.method.clone(), url.clone()).headers(headers);
            if let Some(body) = body {
                // Sending makes no reads to time, so allow for a slow link.
                request =
                    request.timeout(timeout()? + Duration::from_secs(body.len() as u64 >> 16)).body(body.to_vec());
            }
            let response = request.send().map_err(Failure::of_request)?;
            if !was_refused
                && own.is_none()
                && of_repository.is_some()
                && matches!(response.status().as_u16(), 401 | 403 | 404)
            {
                was_refused = true;
                continue;
            }
            let location =
                header_text(response.headers(), header::LOCATION).filter(|_| response.status().is_redirection());
            let Some(location) = location else { return Ok(response) };
            url = redirected(&url, location)?;
        }
        Err(problem(format!("it redirects more than {REDIRECTS} times"), "check the URL, and whether it needs a login")
            .into())
    }

    /// The credential for `url`, and that of the repository which led there. A server may keep a repository's archives
    /// outside its URL, and those get its password only once they have been refused without it.
    fn credentials(&self, call: &Call, url: &Url) -> Result<(Option<&Credential>, Option<&Credential>)> {
        if call.negotiates_login {
            return Ok((None, None));
        }
        let (access, start) = (self.access()?, call.index.as_ref().unwrap_or(&call.url));
        Ok((access.credential(url), access.credential(start).filter(|_| start.origin() == url.origin())))
    }

    fn client(&self, url: &Url) -> Result<Arc<Client>> {
        self.clients.get(url.origin(), || {
            let builder = Client::builder()
                .user_agent(concat!("crdpack/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .timeout(timeout()?);
            let client = tls::configure(builder, url, self.access()?)?.build();
            client.context("cannot set up TLS").help("install the system's CA certificates, or set CRDPACK_CA_FILE")
        })
    }
}

/// Where a server sends us, which must not be from TLS to plain text.
pub fn redirected(from: &Url, location: &str) -> Result<Url> {
    match from.join(location) {
        Ok(to) if to.scheme() == "https" || (to.scheme() == "http" && from.scheme() == "http") => Ok(to),
        _ => Err(problem(
            format!("it redirects to `{}`, which is not an https URL", redacted(location)),
            "tell the server's owner, or name that address yourself",
        )),
    }
}

pub fn header_text(headers: &HeaderMap, name: impl header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The errors in a refusal's body, if it has the form that the OCI distribution API gives them.
fn registry_reason(response: Response) -> Option<String> {
    const BODY_BYTES: u64 = 64 << 10;
    const SHOWN_CHARACTERS: usize = 500;
    let body: serde_json::Value = serde_json::from_reader(BufReader::new(response.take(BODY_BYTES))).ok()?;
    let describe = |error: &serde_json::Value| {
        let parts = ["code", "message", "detail"].into_iter().filter_map(|key| error[key].as_str());
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    };
    let reason = body["errors"].as_array()?.iter().map(describe).collect::<Vec<_>>().join("; ");
    let one_line = reason.split_whitespace().collect::<Vec<_>>().join(" ");
    (!one_line.is_empty()).then(|| one_line.chars().take(SHOWN_CHARACTERS).collect())
}

/// The error for an answer that is not the one wanted.
fn refusal(url: &Url, status: StatusCode, reason: Option<&str>) -> anyhow::Error {
    let help = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => HOW_TO_LOG_IN,
        _ if reason.is_some() => "correct what the registry objects to, or ask its owner",
        StatusCode::NOT_FOUND | StatusCode::GONE => "check the address; the release may also have been withdrawn",
        _ => "check the address, or try again later",
    };
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    problem(format!("{} answered {status}{reason}", redacted(url.as_str())), help)
}
