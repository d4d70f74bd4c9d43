//! What a bump is asked to move: by flags, or by edits that Renovate or a person has begun.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::begun::Begun;
use super::{dependencies, pin};
use crate::context::Context;
use crate::error::problem;
use crate::merge::Retag;
use crate::package::tree::Tree;
use crate::package::{Lock, Upstream};
use crate::source::Fetcher;
use crate::text::pattern;

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Request {
    /// Upstream's version or a range [default: follow what was moved by hand or by Renovate, else the newest]
    pub version: Option<String>,
    /// Move another dependency, by its alias or name [default version: the newest]
    #[arg(long = "dependency", value_name = "NAME[=VERSION]")]
    pub dependencies: Vec<String>,
    /// Give an image another tag. NAME is its name in helm.sh/images, the end of its repository, or its tag's key
    #[arg(long = "image", value_name = "NAME=TAG", value_parser = parse_image)]
    pub images: Vec<Retag>,
    /// Move appVersion, and the images that are versioned with it
    #[arg(long, value_name = "VERSION", value_parser = parse_app_version)]
    pub app_version: Option<String>,
    /// Follow the image tags that were edited since this git revision [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
}

/// A request with every version chosen.
pub struct Wanted {
    /// Upstream's version, if it moves.
    pub upstream: Option<String>,
    /// The key and the new version of each other dependency that moves.
    pub dependencies: Vec<(String, String)>,
    pub images: Vec<Retag>,
    pub app_version: Option<String>,
    pub begun: Option<Begun>,
}

impl Request {
    pub fn resolve(&self, context: &Context, fetcher: &Fetcher, tree: &Tree, lock: &Lock) -> Result<Wanted> {
        let (kptfile, listed) = (tree.kptfile()?, dependencies::listed(tree)?);
        let held_as = lock.find_upstream(&listed);
        let mut wanted = Wanted {
            upstream: None,
            dependencies: Vec::new(),
            images: self.images.clone(),
            app_version: self.app_version.clone(),
            begun: Begun::find(context, tree, lock, self.base.as_deref())?,
        };
        let (mut named, mut wants_newest) = (self.version.clone(), false);
        for argument in &self.dependencies {
            let (name, version) = argument.split_once('=').map_or((argument.as_str(), None), |(a, b)| (a, Some(b)));
            let dependency = dependencies::called(&listed, name)?;
            if held_as.as_ref().and_then(Upstream::key) != Some(dependency.key()) {
                let version = dependencies::choose(fetcher, dependency, lock, version)?;
                wanted.dependencies.push((dependency.key().to_owned(), version));
            } else if named.is_some() {
                bail!(problem(format!("{name} is upstream, whose version is given twice"), "give it once"));
            } else {
                (named, wants_newest) = (version.map(str::to_owned), true);
            }
        }

        let begun = lock.moved_dependencies(&listed);
        for (dependency, _) in &begun {
            context.note(format!("following Chart.yaml, which asks for {} {}", dependency.key(), dependency.version));
        }
        let named = named.or_else(|| pin::begun(context, &kptfile, &listed, lock));
        let named = named.or_else(|| dependencies::upstream_for_siblings(context, fetcher, &kptfile, &begun, lock));
        let moves_others = !begun.is_empty() || !wanted.is_nothing();
        if named.is_some() || wants_newest || (!moves_others && lock.upstream.is_some()) {
            let version = pin::choose(fetcher, &kptfile, lock, named.as_deref())?;
            wanted.upstream = (version != pin::locked_version(lock)).then_some(version);
        }
        for (dependency, _) in begun {
            if wanted.dependencies.iter().all(|(key, _)| key != dependency.key()) {
                wanted.dependencies.push((dependency.key().to_owned(), dependency.version.clone()));
            }
        }
        Ok(wanted)
    }
}

impl Wanted {
    pub fn is_nothing(&self) -> bool {
        let has_flags = !self.dependencies.is_empty() || !self.images.is_empty() || self.app_version.is_some();
        self.upstream.is_none() && !has_flags && self.begun.is_none()
    }
}

/// A tag by the OCI distribution specification, and perhaps a digest.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?-u:\w[\w.-]{0,127})(@sha256:[0-9a-f]{64})?$"));

fn parse_image(argument: &str) -> Result<Retag, &'static str> {
    match argument.split_once('=') {
        Some((name, tag)) if !name.is_empty() && TAG.is_match(tag) => {
            Ok(Retag { name: name.to_owned(), tag: tag.to_owned(), from: None })
        }
        _ => Err("write NAME=TAG, such as kubectl=v1.34.4; the tag may end in @sha256:DIGEST"),
    }
}

fn parse_app_version(argument: &str) -> Result<String, &'static str> {
    let is_version = !argument.contains('@') && TAG.is_match(&argument.replace('+', "_"));
    is_version.then(|| argument.to_owned()).ok_or("write a version, such as 1.4.2")
}
