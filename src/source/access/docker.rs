//! Registry logins in Docker's format, which Helm shares, and the helpers that they name.

use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError as Fault, DockerCredential, get_credential_from_reader};
use serde_json::Value;

use super::{Credential, helm, path_from_env};
use crate::util::error::problem;

pub fn credential(host: &str) -> Result<Option<Credential>> {
    let server = match host {
        "docker.io" | "registry-1.docker.io" | "index.docker.io" => "https://index.docker.io/v1/",
        _ => host,
    };
    let docker = path_from_env("DOCKER_CONFIG").or_else(|| Some(dirs::home_dir()?.join(".docker")));
    let files = [helm::registry_config(), docker.map(|folder| folder.join("config.json"))];
    let inline =
        std::env::var("DOCKER_AUTH_CONFIG").ok().map(|json| ("DOCKER_AUTH_CONFIG".to_owned(), json.into_bytes()));
    let saved =
        files.into_iter().flatten().filter_map(|path| Some((path.display().to_string(), std::fs::read(path).ok()?)));
    for (name, json) in inline.into_iter().chain(saved).filter(|(_, json)| !json.trim_ascii().is_empty()) {
        match get_credential_from_reader(&as_helm_reads(json)[..], server) {
            Ok(DockerCredential::UsernamePassword(_, password)) if password.is_empty() => {}
            Ok(DockerCredential::UsernamePassword(username, password)) => {
                return Ok(Some(Credential::Password { username, password }));
            }
            Ok(DockerCredential::IdentityToken(token)) => return Ok(Some(Credential::RefreshToken(token))),
            Err(Fault::NoCredentialConfigured) => {}
            Err(Fault::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {}
            // What a helper printed may be the secret.
            Err(Fault::HelperFailure { helper, .. }) => {
                bail!(problem(
                    format!("{helper}, which {name} names, failed"),
                    format!("run `{helper} get` to see why")
                ))
            }
            Err(fault) => bail!(problem(
                format!("cannot read the login for {host} from {name}: {}", fault.to_string().to_lowercase()),
                "log in again, and check that any credential helper it names is on PATH"
            )),
        }
    }
    Ok(None)
}

/// Helm and Docker ignore `auths` if there is a `credsStore`, and take an empty string for an absent one. The library
/// does neither.
fn as_helm_reads(json: Vec<u8>) -> Vec<u8> {
    let Ok(Value::Object(mut config)) = serde_json::from_slice(&json) else { return json };
    config.retain(|_, value| value != "");
    if config.get("credsStore").is_some_and(Value::is_string) {
        config.remove("auths");
    }
    if let Some(Value::Object(logins)) = config.get_mut("auths") {
        for login in logins.values_mut().filter_map(Value::as_object_mut) {
            login.retain(|_, value| value != "");
        }
    }
    Value::Object(config).to_string().into_bytes()
}
