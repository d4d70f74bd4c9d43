//! What a team knows about its clusters. It is written in `kptfile`, or once in a file that many packages share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::allow::{AllowList, Owner};
use super::{Allow, KPTFILE, Package};
use crate::checks::DeployedBy;
use crate::k8s::{Object, Origin, Place, names, references};
use crate::util::context::Context;
use crate::util::error::{Help, problem};
use crate::util::{limits, text};
use crate::yaml;

/// Stands for the file of a Secret that is only named in the settings.
pub const ALWAYS_THERE: &str = "existingSecrets";

#[derive(Default)]
pub struct Settings {
    pub deployed_by: Option<DeployedBy>,
    pub allowed: AllowList,
    /// Each as `NAME` or `NAMESPACE/NAME`.
    secrets: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "camelCase")]
struct SharedFile {
    deployed_by: Option<DeployedBy>,
    existing_secrets: Vec<String>,
    allow: Vec<Allow>,
}

impl Settings {
    /// Lists add up. Of `deployedBy`, `kptfile`'s wins, then that of the file which it names.
    pub fn of(context: &Context, package: Option<&Package>) -> Result<Self> {
        let mut settings = Self::default();
        if let Some(Package { dir, kptfile, .. }) = package {
            let path = dir.join(KPTFILE);
            settings.deployed_by = kptfile.deployed_by;
            settings.name_secrets(&kptfile.existing_secrets).with_context(|| format!("cannot read {KPTFILE}"))?;
            settings.allowed.add(&kptfile.allow, &path, Owner::Package)?;
        }
        for path in Self::shared_files(context, package) {
            settings.add_shared(&path).with_context(|| format!("cannot read the settings in {}", path.display()))?;
        }
        Ok(settings)
    }

    pub fn shared_files(context: &Context, package: Option<&Package>) -> impl Iterator<Item = PathBuf> {
        let named = package.and_then(|package| Some(package.dir.join(package.kptfile.settings.as_ref()?)));
        named.into_iter().chain(context.settings.clone())
    }

    fn add_shared(&mut self, path: &Path) -> Result<()> {
        let text = text::read_within(path, limits::SETTINGS_BYTES)?;
        let file: SharedFile =
            yaml::from_str(&text).help("its keys are `deployedBy`, `existingSecrets` and `allow`")?;
        self.deployed_by = self.deployed_by.or(file.deployed_by);
        self.name_secrets(&file.existing_secrets)?;
        self.allowed.add(&file.allow, path, Owner::Team)
    }

    fn name_secrets(&mut self, secrets: &[String]) -> Result<()> {
        if let Some(index) = secrets.iter().position(|secret| !secret.splitn(2, '/').all(names::is_dns_subdomain)) {
            bail!(problem(
                format!("entry {} of `existingSecrets` is not a Secret's name", index + 1),
                "write NAME for a Secret that every namespace has, or NAMESPACE/NAME"
            ));
        }
        self.secrets.extend(secrets.iter().cloned());
        Ok(())
    }

    /// Adds the Secrets that always exist to what the cluster has, in each namespace that the release uses.
    pub fn add_secrets(&self, existing: &mut Vec<Object>, release: &[Object], release_namespace: &str) {
        if self.secrets.is_empty() {
            return;
        }
        let referred_to = release.iter().flat_map(references::of).filter_map(|reference| reference.namespace);
        let used: BTreeSet<&str> =
            release.iter().filter_map(Object::namespace).chain(referred_to).chain([release_namespace]).collect();
        for secret in &self.secrets {
            let places: Vec<(&str, &str)> = match secret.split_once('/') {
                Some(place) => vec![place],
                None => used.iter().map(|namespace| (*namespace, secret.as_str())).collect(),
            };
            for (namespace, name) in places {
                let is_it = |it: &Object| {
                    it.is("", "Secret") && it.name() == name && it.namespace().unwrap_or(release_namespace) == namespace
                };
                // One that is shown in full says more.
                if !existing.iter().any(is_it) {
                    let value = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}});
                    existing.push(Object::new(
                        value,
                        Origin { file: ALWAYS_THERE.into(), line: None, place: Place::Plain },
                    ));
                }
            }
        }
    }
}
