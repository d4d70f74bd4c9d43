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
use super::address::{parse_url, scheme_of, without_token};
use crate::util::error::{Help, problem};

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

impl Server {
    fn folder(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    fn holds(&self, url: &Url) -> bool {
        self.url.origin() == url.origin()
            && url.path().strip_prefix(self.folder()).is_some_and(|rest| rest.starts_with('/'))
    }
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
    /// From the environment, then from crdpack's config file.
    servers: Vec<Server>,
    /// From `helm repo add`. One host may have those of several teams, so a password holds only below its URL.
    repositories: Vec<Server>,
}

impl Access {
    pub fn load() -> Result<Self> {
        let (mirrors, configured) = config::load()?;
        let mut servers = from_environment()?;
        servers.extend(configured);
        let repositories = helm::repositories()?.into_iter().filter_map(helm::Repository::into_server).collect();
        Ok(Self { mirrors: Mirrors::new(mirrors)?, servers, repositories })
    }

    /// Those with the same scheme, host and port. One whose path holds `url` comes before its neighbours.
    fn servers_at(&self, url: &Url) -> impl Iterator<Item = &Server> {
        let all = self.servers.iter().chain(&self.repositories);
        let mut found: Vec<&Server> = all.filter(|server| server.url.origin() == url.origin()).collect();
        found.sort_by_key(|server| !server.holds(url));
        found.into_iter()
    }

    pub fn credential(&self, url: &Url) -> Option<&Credential> {
        let is_for_its_path = self.servers.iter().any(|server| server.credential.is_some() && server.holds(url));
        let own = self.own_credential(url);
        if is_for_its_path { own } else { self.repository_password(url).or(own) }
    }

    /// One from the environment, which is for a whole server.
    fn own_credential(&self, url: &Url) -> Option<&Credential> {
        let at_origin = self.servers.iter().filter(|server| server.url.origin() == url.origin());
        at_origin
            .filter(|server| server.credential.is_some())
            .min_by_key(|server| !server.holds(url))?
            .credential
            .as_ref()
    }

    /// That of the innermost repository, which has none if it was added without one.
    fn repository_password(&self, url: &Url) -> Option<&Credential> {
        let around = self.repositories.iter().filter(|repository| repository.holds(url));
        around
            .max_by_key(|repository| (repository.folder().len(), repository.credential.is_some()))?
            .credential
            .as_ref()
    }

    /// `host` is as the reference writes it, which is how `docker login` files it.
    pub fn registry_credential(&self, host: &str, base: &Url) -> Result<Option<Credential>> {
        let named = origin_of(host)?;
        if let Some(credential) = self.own_credential(base).or_else(|| self.own_credential(&named)) {
            return Ok(Some(credential.clone()));
        }
        Ok(docker::credential(host)?.or_else(|| self.repository_password(base).cloned()))
    }

    /// A repository's URL, with the token in its query if `helm repo add` was given one.
    pub fn with_token(&self, repository: &str) -> String {
        let Ok(url) = Url::parse(repository) else { return repository.to_owned() };
        let is_same = |known: &&Server| {
            let shown = Url::parse(&without_token(known.url.as_str()));
            known.url.origin() == url.origin()
                && known.folder() == url.path().trim_end_matches('/')
                && shown.is_ok_and(|shown| shown.query() == url.query() && shown.query() != known.url.query())
        };
        self.repositories.iter().find(is_same).map_or(repository, |known| known.url.as_str()).to_owned()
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
