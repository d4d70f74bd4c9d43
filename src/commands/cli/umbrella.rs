//! Flags for umbrella charts.

use std::path::PathBuf;

use crate::gitops::umbrella::UmbrellaOptions;

/// The flags of `verify`, `diff`, `preflight` and `rehearse` for an umbrella.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Umbrellas")]
pub struct UmbrellaFlags {
    /// Take each release of a chart, a file or a folder, as Flux, Argo CD, kustomize or helmfile will deploy it
    #[arg(long)]
    pub(super) umbrella: bool,
    /// Run helmfile on the path, whatever its name. A helmfile can run any command
    #[arg(long, requires = "umbrella")]
    helmfile: bool,
    /// Take only this HelmRelease or Application (NAME, or NAMESPACE/NAME)
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "umbrella")]
    only: Vec<String>,
    /// Take this package's chart from a local package, chart or archive
    #[arg(long = "package", value_name = "NAME=DIR", value_parser = substitution, requires = "umbrella")]
    packages: Vec<(String, PathBuf)>,
}

impl UmbrellaFlags {
    /// None without `--umbrella`.
    pub fn options(self, existing: &[PathBuf]) -> Option<UmbrellaOptions> {
        let Self { umbrella, helmfile, only, packages } = self;
        umbrella.then(|| UmbrellaOptions { only, packages, existing: existing.to_vec(), is_helmfile: helmfile })
    }
}

pub(super) fn substitution(argument: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = argument.split_once('=').filter(|(name, dir)| !name.is_empty() && !dir.is_empty());
    parts.map(|(name, dir)| (name.to_owned(), dir.into())).ok_or("write the package's name, `=`, and a folder")
}
