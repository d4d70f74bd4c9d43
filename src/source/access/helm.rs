//! What `helm repo add` and `helm registry login` left behind.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{ClientCertificate, Credential, Server, origin_of, path_from_env};
use crate::source::address::without_token;
use crate::util::error::problem;
use crate::util::text;
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Repository {
    name: String,
    url: String,
    username: String,
    password: String,
    ca_file: String,
    cert_file: String,
    key_file: String,
}

impl Repository {
    pub(super) fn into_server(self) -> Option<Server> {
        let Self { username, password, .. } = self;
        let path = |text: String| (!text.is_empty()).then(|| PathBuf::from(text));
        Some(Server {
            url: origin_of(&self.url).ok()?,
            credential: (!password.is_empty()).then_some(Credential::Password { username, password }),
            ca_file: path(self.ca_file),
            client_certificate: ClientCertificate::of(path(self.cert_file), path(self.key_file)),
            plain_http: false,
        })
    }
}

fn config_file(variable: &str, name: &str) -> Option<PathBuf> {
    let home = || Some(path_from_env("XDG_CONFIG_HOME").or_else(dirs::preference_dir)?.join("helm"));
    path_from_env(variable).or_else(|| Some(path_from_env("HELM_CONFIG_HOME").or_else(home)?.join(name)))
}

pub(super) fn registry_config() -> Option<PathBuf> {
    config_file("HELM_REGISTRY_CONFIG", "registry/config.json")
}

pub(super) fn repositories() -> Result<Vec<Repository>> {
    #[derive(Deserialize)]
    struct File {
        repositories: Option<Vec<Repository>>,
    }
    let Some(path) = config_file("HELM_REPOSITORY_CONFIG", "repositories.yaml").filter(|path| path.is_file()) else {
        return Ok(Vec::new());
    };
    // The parser's own message could quote a password.
    let file: Option<File> = yaml::from_str(&text::read(&path)?)
        .map_err(|_| problem("it is not a list of Helm repositories", "`helm repo list` says what is wrong with it"))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(file.and_then(|file| file.repositories).unwrap_or_default())
}

/// Without any token in its query, which is added again for each request.
pub fn repository_url(name: &str) -> Result<String> {
    repositories()?
        .into_iter()
        .find(|repository| repository.name == name)
        .map(|found| without_token(&found.url))
        .ok_or_else(|| {
            problem(
                format!("Helm knows no repository named `{name}`"),
                format!("write its URL in Chart.yaml, or run `helm repo add {name} URL`"),
            )
        })
}
