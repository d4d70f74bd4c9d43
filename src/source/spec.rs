//! A source as `kptfile` writes it.

use std::fmt;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::address::{redacted, scheme_of, without_token};
use crate::util::error::problem;

/// Exactly one of `repo`, `oci`, `git`, `url` and `path`. `{version}` in any text stands for upstream's version.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    /// A Helm repository's URL, or a folder that holds an index.yaml.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The chart's name in `repo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// `oci://registry/path/chart`, which may end in `@sha256:…`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub oci: Option<String>,
    /// A git repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    /// The folder within `git`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<String>,
    /// A tag, branch or commit of `git`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub git_ref: Option<String>,
    /// The URL of a chart archive, or of a YAML bundle of CRDs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// A local folder or file, relative to the package.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// For an upstream that is plain manifests, in `git`, `url` or `path`: the name that stands for a chart's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub manifests: Option<String>,
    /// The folder among a source's manifests whose kustomization gives the objects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kustomize: Option<String>,
    /// The chart's version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The key that upstream's signature must verify with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<SigningKey>,
}

/// One of `keyring` and `cosign`: a file of public keys, relative to the package.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SigningKey {
    /// OpenPGP keys, binary or armoured, for Helm's `.prov` file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keyring: Option<String>,
    /// A cosign public key, for a chart in an OCI registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cosign: Option<String>,
}

/// A source's kind and address. Match it without `_`, so that the compiler finds every place that a new kind touches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind<'a> {
    Repo { url: &'a str, chart: &'a str },
    Oci(&'a str),
    Git(&'a str),
    Url(&'a str),
    Path(&'a str),
}

impl<'a> SourceKind<'a> {
    fn address(self) -> &'a str {
        match self {
            Self::Repo { url: at, .. } | Self::Oci(at) | Self::Git(at) | Self::Url(at) | Self::Path(at) => at,
        }
    }
}

impl SourceSpec {
    /// A spec that names no source, which `validate` refuses, gives an empty path.
    pub fn origin(&self) -> SourceKind<'_> {
        self.origins().next().unwrap_or(SourceKind::Path(""))
    }

    fn origins(&self) -> impl Iterator<Item = SourceKind<'_>> {
        let Self {
            repo,
            chart,
            oci,
            git,
            url,
            path,
            directory: _,
            git_ref: _,
            version: _,
            verify: _,
            manifests: _,
            kustomize: _,
        } = self;
        let named = [
            repo.as_deref().map(|url| SourceKind::Repo { url, chart: chart.as_deref().unwrap_or("") }),
            oci.as_deref().map(SourceKind::Oci),
            git.as_deref().map(SourceKind::Git),
            url.as_deref().map(SourceKind::Url),
            path.as_deref().map(SourceKind::Path),
        ];
        named.into_iter().flatten()
    }

    /// The maintainer's own file or folder, which has no releases and may change at any time.
    pub fn own_path(&self) -> Option<&str> {
        match self.origin() {
            SourceKind::Path(path) => Some(path),
            SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Git(_) | SourceKind::Url(_) => None,
        }
    }

    /// Asks for the release with this tag.
    pub fn at_tag(&self, tag: &str) -> Self {
        let tag = Some(tag.to_owned());
        match self.origin() {
            SourceKind::Git(_) => Self { git_ref: tag, ..self.clone() },
            SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) | SourceKind::Path(_) => {
                Self { version: tag, ..self.clone() }
            }
        }
    }

    /// Whether both ask for the same bytes. Another key or token must not loosen a pin.
    pub fn same_release(&self, other: &Self) -> bool {
        self.without_token() == Self { verify: self.verify.clone(), ..other.without_token() }
    }

    pub(super) fn without_token(&self) -> Self {
        Self { repo: self.repo.as_deref().map(without_token), ..self.clone() }
    }

    pub fn validate(&self) -> Result<SourceKind<'_>> {
        if self.origins().count() != 1 {
            bail!(problem("it does not name exactly one source", "give one of repo, oci, git, url and path"));
        }
        let origin = self.origin();
        self.check_keys()?;
        check_address(origin)?;
        self.check_signing_key(origin)?;
        Ok(origin)
    }

    fn check_keys(&self) -> Result<()> {
        for (key, value, owner, owner_value) in [
            ("chart", &self.chart, "repo", &self.repo),
            ("directory", &self.directory, "git", &self.git),
            ("ref", &self.git_ref, "git", &self.git),
        ] {
            if value.is_some() && owner_value.is_none() {
                bail!(problem(format!("`{key}` belongs with `{owner}`"), format!("remove `{key}`")));
            }
        }
        if self.manifests.is_some() && (self.version.is_none() || self.repo.is_some() || self.oci.is_some()) {
            bail!(problem(
                "`manifests` needs a `version`, and one of git, url and path",
                "add them, or remove `manifests`"
            ));
        }
        if let Some(name) = &self.git_ref
            && (name.is_empty() || name.starts_with('-') || name.contains([':', ' ', '*', '^', '~', '\n']))
        {
            bail!(problem(
                format!("`{name}` is not a git ref"),
                "name a tag, a branch, a commit, or any ref in full, as refs/…"
            ));
        }
        if let Some(directory) =
            self.directory.iter().chain(self.kustomize.iter()).find(|path| path.split('/').any(|part| part == ".."))
        {
            bail!(problem(
                format!("the directory `{directory}` leaves the repository"),
                "give its path from the repository's top, without `..`"
            ));
        }
        Ok(())
    }

    fn check_signing_key(&self, origin: SourceKind<'_>) -> Result<()> {
        let Some(key) = &self.verify else { return Ok(()) };
        match (&key.keyring, &key.cosign, origin) {
            (Some(_), Some(_), _) | (None, None, _) => {
                bail!(problem("`verify` does not name exactly one key", "give one of keyring and cosign"))
            }
            (_, _, SourceKind::Git(_)) => {
                bail!(problem("a git source has no chart signature", "remove `verify`: the lock pins the commit"))
            }
            (_, Some(_), SourceKind::Url(_) | SourceKind::Path(_)) => {
                bail!(problem("cosign signs only charts in an OCI registry", "use `keyring` for a .prov file"))
            }
            (_, _, SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) | SourceKind::Path(_)) => Ok(()),
        }
    }
}

fn check_address(origin: SourceKind<'_>) -> Result<()> {
    let address = origin.address();
    let shown = redacted(address);
    if super::address::holds_credential(address) {
        bail!(problem(
            format!("{shown} holds a credential, which would be written to kptfile and its lock"),
            match origin {
                SourceKind::Git(_) => "remove it from the URL, and give it to git's credential helper or `insteadOf`",
                _ => super::http::HOW_TO_LOG_IN,
            }
        ));
    }
    let help = match (origin, scheme_of(address)) {
        _ if address.trim().is_empty() => bail!(problem("its address is empty", "give a URL or a path")),
        (SourceKind::Repo { chart: "", .. }, _) => bail!(problem("`repo` needs a `chart`", "add the chart's name")),
        (SourceKind::Git(_), _) if address.starts_with('-') => "give a git URL or a path",
        (SourceKind::Repo { .. }, None | Some("http" | "https" | "file"))
        | (SourceKind::Url(_), Some("http" | "https" | "file"))
        | (SourceKind::Oci(_), Some("oci"))
        | (SourceKind::Git(_), _)
        | (SourceKind::Path(_), None) => return Ok(()),
        (_, Some("oci")) => "write it as `oci: oci://registry/path/chart`",
        (SourceKind::Oci(_), _) => "`oci` takes oci://registry/path/chart",
        (SourceKind::Repo { .. }, _) => "`repo` takes an http(s) URL, or a folder that holds an index.yaml",
        (SourceKind::Url(_), _) => "`url` takes an http(s) URL; name a local file with `path`",
        (SourceKind::Path(_), _) => "`path` takes a local file or folder; name a download with `url`",
    };
    Err(problem(format!("`{shown}` is the wrong kind of address"), help))
}

impl fmt::Display for SourceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = redacted(self.origin().address());
        let after =
            |mark: &str, text: &Option<String>| text.as_ref().map_or(String::new(), |text| [mark, text].concat());
        match self.origin() {
            SourceKind::Repo { chart, .. } => write!(f, "{chart}{} from {address}", after(" ", &self.version)),
            SourceKind::Oci(_) => write!(f, "{address}{}", after(" ", &self.version)),
            SourceKind::Git(_) => write!(f, "{address}{}{}", after("/", &self.directory), after("@", &self.git_ref)),
            SourceKind::Url(_) | SourceKind::Path(_) => write!(f, "{address}"),
        }
    }
}
