//! The user's own config file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{ClientCertificate, Server, origin_of, path_from_env};
use crate::util::error::Help;
use crate::util::text;
use crate::yaml;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Config {
    mirrors: BTreeMap<String, String>,
    hosts: BTreeMap<String, Host>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct Host {
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    plain_http: bool,
}

/// Its mirrors and its servers.
pub fn load() -> Result<(BTreeMap<String, String>, Vec<Server>)> {
    let usual = || Some(path_from_env("XDG_CONFIG_HOME").or_else(dirs::config_dir)?.join("crdpack/config.yaml"));
    let Some(path) = path_from_env("CRDPACK_CONFIG").or_else(|| usual().filter(|path| path.is_file())) else {
        return Ok(Default::default());
    };
    let config: Option<Config> = yaml::from_str(&text::read(&path).help("check CRDPACK_CONFIG")?)
        .with_context(|| format!("cannot read {}", path.display()))
        .help("docs/supply-chain.md describes each key")?;
    let Config { mirrors, hosts } = config.unwrap_or_default();
    let beside = |file: Option<PathBuf>| file.map(|file| path.parent().unwrap_or(Path::new("")).join(file));
    let server = |(name, host): (String, Host)| {
        Ok(Server {
            url: origin_of(&name).with_context(|| format!("cannot read {}", path.display()))?,
            credential: None,
            ca_file: beside(host.ca_file),
            client_certificate: ClientCertificate::of(beside(host.cert_file), beside(host.key_file)),
            plain_http: host.plain_http,
        })
    };
    Ok((mirrors, hosts.into_iter().map(server).collect::<Result<_>>()?))
}
