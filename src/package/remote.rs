//! Charts that the command line names by a URL, `oci://`, a git address, or `--repo`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::target::{RenderFlags, Target};
use crate::source::{Fetcher, Policy, SourceKind, SourceSpec};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::count;

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Fetching")]
pub struct SourceFlags {
    /// The Helm repository that has the chart named; a local path then needs a / in it
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
    /// The version to fetch, or a range; once for each chart from a repository or a registry [default: the newest]
    #[arg(long = "version", value_name = "VERSION")]
    pub versions: Vec<String>,
}

pub enum Named {
    Local(PathBuf),
    Remote(Box<SourceSpec>),
}

impl SourceFlags {
    pub fn is_given(&self) -> bool {
        self.repo.is_some() || !self.versions.is_empty()
    }

    /// The versions go, in order, to the arguments that take one.
    pub fn resolve(&self, context: &Context, arguments: &[&Path]) -> Result<Vec<Named>> {
        let mut named = arguments.iter().map(|it| self.read(context, it)).collect::<Result<Vec<_>>>()?;
        let mut specs: Vec<&mut SourceSpec> = Vec::new();
        for each in &mut named {
            if let Named::Remote(spec) = each {
                specs.push(spec);
            }
        }
        if self.repo.is_some() && !arguments.iter().any(|argument| is_bare_name(argument)) {
            bail!(problem("--repo is given, and no chart's name", "name the chart, or leave out --repo"));
        }
        specs.retain(|spec| {
            spec.version.is_none() && matches!(spec.origin(), SourceKind::Repo { .. } | SourceKind::Oci(_))
        });
        if !self.versions.is_empty() && self.versions.len() != specs.len() {
            bail!(problem(
                format!(
                    "{} given, for {} without one",
                    count(self.versions.len(), "version"),
                    count(specs.len(), "chart")
                ),
                "give --version once for each chart that comes from --repo, or from oci:// with no tag; for git, write REPO.git/DIR@REF"
            ));
        }
        specs.into_iter().zip(&self.versions).for_each(|(spec, version)| spec.version = Some(version.clone()));
        Ok(named)
    }

    fn read(&self, context: &Context, argument: &Path) -> Result<Named> {
        let (text, repo) = (argument.to_string_lossy(), self.repo.as_deref().filter(|_| is_bare_name(argument)));
        let may_be_git = text.contains(".git") && !context.path(argument).exists();
        if repo.is_some() || text.contains("://") || may_be_git {
            let spec = SourceSpec::from_argument(&text, repo, None)?;
            if spec.own_path().is_none() {
                return Ok(Named::Remote(spec.into()));
            }
        }
        Ok(Named::Local(argument.to_owned()))
    }
}

fn is_bare_name(argument: &Path) -> bool {
    let text = argument.to_string_lossy();
    !text.contains(['/', '\\']) && !text.starts_with('.') && !text.ends_with(".tgz") && text != "-"
}

impl Named {
    pub fn load(&self, context: &Context, flags: &RenderFlags) -> Result<Target> {
        match self {
            Self::Local(path) => Target::load(context, Some(path), flags),
            Self::Remote(spec) => {
                let chart = Fetcher::new(context)?.chart(spec, None, Policy::default())?.chart;
                let options = flags.options(context, chart.name(), None)?;
                Ok(Target { path: chart.archive_name().into(), chart, package: None, options })
            }
        }
    }
}
