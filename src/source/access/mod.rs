//! How this user reaches servers: mirrors, credentials and certificates. None of it is the package's, so none of
//! it may reach the lock.

mod config;
mod docker;
pub mod helm;
mod mirror;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderValue;
use url::Url;

pub use self::mirror::Mirrors;
use super::address::{parse_url, scheme_of};
use crate::error::{Help, problem};

/// Neither `Debug` nor `Display`, so that no message can hold one.
#[derive(Clone)]
pub enum Credential {
    Password {
        username: String,
        password: String,
    },
    Token(String),
    /// What `docker login` keeps for some registries, to be exchanged for tokens.
    RefreshToken(String),
}

impl Credential {
    pub fn header(&self) -> Result<HeaderValue> {
        let text = match self {
            Self::Password { username, password } => {
                format!("Basic {}", BASE64_STANDARD.encode(format!("{username}:{password}")))
            }
            Self::Token(token) | Self::RefreshToken(token) => format!("Bearer {}", token.trim()),
        };
        let mut header =
            HeaderValue::try_from(text).context("the token cannot be sent").help("remove its line breaks")?;
        header.set_sensitive(true);
        Ok(header)
    }
}

/// What one place in the user's set-up says about one server.
struct Server {
    url: Url,
    credential: Option<Credential>,
    ca_file: Option<PathBuf>,
    client_certificate: Option<ClientCertificate>,
    plain_http: bool,
}

pub struct ClientCertificate {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

impl ClientCertificate {
    /// Without a key file, the certificate's holds both.
    fn of(cert_file: Option<PathBuf>, key_file: Option<PathBuf>) -> Option<Self> {
        Some(Self { key_file: key_file.or(cert_file.clone())?, cert_file: cert_file? })
    }
}

pub struct Access {
    pub mirrors: Mirrors,
    /// From the environment, crdpack's config file and Helm's, in that order.
    servers: Vec<Server>,
}

impl Access {
    pub fn load() -> Result<Self> {
        let (mirrors, configured) = config::load()?;
        let mut servers = from_environment()?;
        servers.extend(configured);
        servers.extend(helm::repositories()?.into_iter().filter_map(helm::Repository::into_server));
        Ok(Self { mirrors: Mirrors::new(mirrors)?, servers })
    }

    /// Those with the same scheme, host and port. One whose path holds `url` comes before its neighbours.
    fn servers_at(&self, url: &Url) -> impl Iterator<Item = &Server> {
        let mut found: Vec<&Server> =
            self.servers.iter().filter(|server| server.url.origin() == url.origin()).collect();
        found.sort_by_key(|server| !url.path().starts_with(&format!("{}/", server.url.path().trim_end_matches('/'))));
        found.into_iter()
    }

    pub fn credential(&self, url: &Url) -> Option<&Credential> {
        self.servers_at(url).find_map(|server| server.credential.as_ref())
    }

    /// `host` is as the reference writes it, which is how `docker login` files it.
    pub fn registry_credential(&self, host: &str, base: &Url) -> Result<Option<Credential>> {
        let named = origin_of(host)?;
        match self.credential(base).or_else(|| self.credential(&named)) {
            Some(credential) => Ok(Some(credential.clone())),
            None => docker::credential(host),
        }
    }

    pub fn allows_plain_http(&self, host: &str) -> bool {
        origin_of(host).is_ok_and(|url| self.servers_at(&url).any(|server| server.plain_http))
    }

    pub fn ca_files(&self, url: &Url) -> Vec<PathBuf> {
        self.servers_at(url)
            .filter_map(|server| server.ca_file.clone())
            .chain(path_from_env("CRDPACK_CA_FILE"))
            .collect()
    }

    pub fn client_certificate(&self, url: &Url) -> Option<&ClientCertificate> {
        self.servers_at(url).find_map(|server| server.client_certificate.as_ref())
    }
}

/// A bare host means HTTPS.
fn origin_of(host: &str) -> Result<Url> {
    match scheme_of(host) {
        Some("http" | "https") => parse_url(host),
        _ => parse_url(&format!("https://{}", host.trim_start_matches("oci://"))),
    }
}

/// `CRDPACK_AUTH_HOST` and its kin, and further sets with any word after `AUTH`: `CRDPACK_AUTH_HUB_HOST`.
fn from_environment() -> Result<Vec<Server>> {
    let mut names: Vec<String> = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect();
    names.retain(|name| name.starts_with("CRDPACK_AUTH_"));
    names.sort();
    let mut servers = Vec::new();
    for name in &names {
        let text = |name: String| std::env::var(name).ok().filter(|value| !value.is_empty());
        if let Some(set) = name.strip_suffix("_PASSWORD").or_else(|| name.strip_suffix("_TOKEN"))
            && text(name.clone()).is_some()
            && text(format!("{set}_HOST")).is_none()
        {
            bail!(problem(format!("{name} is set for no server"), format!("set {set}_HOST to the one it belongs to")));
        }
        let Some((set, host)) = name.strip_suffix("_HOST").zip(text(name.clone())) else { continue };
        let path = |ending: &str| path_from_env(&format!("{set}_{ending}"));
        let password = text(format!("{set}_PASSWORD")).map(|password| Credential::Password {
            username: text(format!("{set}_USERNAME")).unwrap_or_default(),
            password,
        });
        servers.push(Server {
            url: origin_of(&host).with_context(|| name.clone())?,
            credential: text(format!("{set}_TOKEN")).map(Credential::Token).or(password),
            ca_file: path("CA_FILE"),
            client_certificate: ClientCertificate::of(path("CERT_FILE"), path("KEY_FILE")),
            plain_http: false,
        });
    }
    Ok(servers)
}

pub fn path_from_env(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
