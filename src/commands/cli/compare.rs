//! The flags of `bump` and `diff`.

use std::path::PathBuf;

use anyhow::Result;

use super::findings::SettingsFlag;
use crate::commands::bump::{self, BumpOptions};
use crate::commands::diff;
use crate::commands::fleet::{self, AllFlag, View};
use crate::gitops::umbrella::compare::{Old, UmbrellaDiff};
use crate::gitops::umbrella::{UmbrellaOptions, substitution};
use crate::package::diff::DiffOptions;
use crate::package::remote::SourceFlags;
use crate::package::target::RenderFlags;
use crate::report::{Hiding, Severity};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;

#[derive(Debug, clap::Args)]
pub struct Bump {
    #[command(flatten)]
    options: BumpOptions,
    /// As `init` takes it. Without this, clap would suggest --app-version.
    #[arg(long = "version", hide = true, conflicts_with_all = ["version", "revision", "follow"])]
    version_flag: Option<String>,
    /// Bump every package under this folder that has what the flags name
    #[arg(long)]
    all: bool,
}

impl Bump {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        let Self { mut options, version_flag, all } = self;
        options.request.version = options.request.version.or(version_flag);
        // Only a bump that starts nothing spreads to many packages unasked.
        let packages = if all || options.request.follow { AllFlag { all }.packages(context)? } else { Vec::new() };
        if packages.is_empty() {
            return bump::run(context, &options);
        }
        let many = bump::Many::new(&options);
        let outcome = fleet::run_all(context, &packages, View::Lines, |context| many.run(context))?;
        many.finish().map(|()| outcome)
    }
}

#[derive(Debug, clap::Args)]
#[command(group(clap::ArgGroup::new("whole_umbrella").arg("umbrella").conflicts_with_all(["profiles", "repo", "versions"])))]
pub struct Diff {
    /// A chart's folder, archive, URL or name, a package, a file of CRDs, or a folder of those [default: this fork's
    /// locked upstream]
    old: Option<PathBuf>,
    /// The same, for the release to upgrade to [default: OLD, if --version is given twice]
    new: Option<PathBuf>,
    /// Compare the package, or the one chart named, with what it was at this git revision
    #[arg(long, value_name = "REF", conflicts_with_all = ["new", "repo", "versions"])]
    base: Option<String>,
    /// Objects that the cluster has; each schema change names those that it hits
    #[arg(long, value_name = "FILE")]
    existing: Vec<PathBuf>,
    /// Compare only this profile of kptfile [default: the chart's defaults, and every profile]
    #[arg(long = "profile", value_name = "PROFILE")]
    profiles: Vec<String>,
    /// Hide findings that are less severe than this
    #[arg(long, value_name = "SEVERITY", value_enum)]
    min_severity: Option<Severity>,
    #[command(flatten)]
    settings: SettingsFlag,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    render: RenderFlags,
    #[command(flatten)]
    umbrella: UmbrellaOptions,
    /// The same as --package, for the old umbrella
    #[arg(long = "old-package", value_name = "NAME=DIR", value_parser = substitution, requires = "umbrella")]
    old_packages: Vec<(String, PathBuf)>,
}

impl Diff {
    fn run_on_umbrellas(self, context: &Context) -> Result<Outcome> {
        let (old, new) = match (&self.base, &self.old, &self.new) {
            (Some(revision), path, _) => (Old::Revision(revision), path.as_deref()),
            (None, Some(old), Some(new)) => (Old::Path(old), Some(&**new)),
            _ => return Err(problem("--umbrella compares two umbrellas", "name OLD and NEW, or give --base REF")),
        };
        let options = &UmbrellaOptions { existing: self.existing, ..self.umbrella };
        let request = UmbrellaDiff { old, new, flags: &self.render, options, old_packages: &self.old_packages };
        diff::run_on_umbrellas(context, &request)
    }

    pub fn run(self, context: &Context) -> Result<Outcome> {
        let hiding = Hiding { min_severity: self.min_severity, ..Hiding::default() };
        let context = &Context { hiding: hiding.into(), ..self.settings.add_to(context) };
        if self.umbrella.umbrella {
            return self.run_on_umbrellas(context);
        }
        let options = DiffOptions { existing: self.existing, profiles: self.profiles };
        if let Some(revision) = &self.base {
            return diff::run_on_base(context, self.old.as_deref(), revision, &self.render, &options);
        }
        let new = self.new.as_deref().or(self.old.as_deref().filter(|_| self.source.versions.len() == 2));
        let needs_sides = self.old.is_some() || self.source.is_given() || options != DiffOptions::default();
        let Some((old, new)) = self.old.as_deref().zip(new) else {
            let missing = problem(
                "there are no two releases to compare",
                "name OLD and NEW, give --version twice, or pass --base REF. To compare a package with another version of its \
                 upstream, run `crdpack bump VERSION --dry-run`",
            );
            return if needs_sides { Err(missing) } else { diff::run_on_fork(context) };
        };
        let sides = self.source.resolve(context, &[old, new])?;
        diff::run(context, &sides[0], &sides[1], &self.render, &options)
    }
}
