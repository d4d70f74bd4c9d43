//! What a bump is asked to move: by flags, or by edits that Renovate or a person has begun.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::begun::{Begun, edits_of_others};
use super::{dependencies, pin};
use crate::bump::merge::Retag;
use crate::helm::chart::Chart;
use crate::package::tree::Tree;
use crate::package::{Kptfile, Lock, Upstream, own_version, version_check};
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{pattern, some_of};

#[derive(Debug, Clone, Default, clap::Args)]
pub struct BumpRequest {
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
    /// Raise only the package's own version, after an edit to a template or a value
    #[arg(long, conflicts_with = "version")]
    pub revision: bool,
    /// A line for the changelog's new entry
    #[arg(long = "message", value_name = "TEXT", value_parser = parse_message)]
    pub messages: Vec<String>,
    /// Finish what Renovate or a person began, and start nothing
    #[arg(long, conflicts_with_all = ["version", "dependencies", "images", "app_version", "revision"])]
    pub follow: bool,
    /// Look for the edits that were made since this git revision [default: HEAD]
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
}

/// A request with every version chosen.
pub struct ChosenVersions {
    /// Upstream's version, if it moves.
    pub upstream: Option<String>,
    /// The key and the new version of each other dependency that moves.
    pub dependencies: Vec<(String, String)>,
    pub images: Vec<Retag>,
    pub app_version: Option<String>,
    pub begun: Option<Begun>,
    /// The package's own version goes up, even if nothing else moves.
    pub is_revision: bool,
    /// For a revision, the chart before the edits, if git has it.
    pub released: Option<Chart>,
    /// Further lines for the changelog.
    pub messages: Vec<String>,
}

impl BumpRequest {
    pub fn resolve(
        &self,
        context: &Context,
        fetcher: &Fetcher,
        tree: &mut Tree,
        lock: &Lock,
    ) -> Result<ChosenVersions> {
        let new_repository = pin::follow_repository(context, tree, lock)?;
        let since = Begun::find(context, tree, lock, self.base.as_deref())?;
        let is_released = since.is_some();
        let (kptfile, listed) = (tree.kptfile()?, tree.dependencies()?);
        let held_as = lock.find_upstream(&listed);
        let mut wanted = ChosenVersions {
            upstream: None,
            dependencies: Vec::new(),
            images: self.images.clone(),
            app_version: self.app_version.clone(),
            is_revision: self.revision || new_repository.is_some(),
            released: since.as_ref().filter(|_| self.revision).map(|since| since.base.clone()),
            messages: self.messages.iter().cloned().chain(new_repository).collect(),
            begun: since.filter(|since| !since.moves.is_empty()),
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
        if named.is_none() && !wants_newest && !moves_others && !self.follow && lock.upstream.is_some() {
            let edits = edits_of_others(context, lock, self.base.as_deref(), is_released);
            wants_newest = edits.is_empty();
            if !wants_newest {
                context.warn(format!(
                    "upstream stays where it is, because these have edits: {}. To move it, commit them first, or name \
                     its version; to release the edits, run `crdpack bump --revision`",
                    some_of(edits, 3)
                ));
            }
        }
        if named.is_some() || wants_newest {
            let version = pin::choose(fetcher, &kptfile, lock, named.as_deref())?;
            wanted.upstream = (version != pin::locked_version(lock)).then_some(version);
        }
        for (dependency, _) in begun {
            if wanted.dependencies.iter().all(|(key, _)| key != dependency.key()) {
                wanted.dependencies.push((dependency.key().to_owned(), dependency.version.clone()));
            }
        }
        if self.revision {
            expect_revision(tree, &kptfile, &wanted)?;
            if wanted.messages.is_empty() && !wanted.moves_a_part() {
                wanted.messages.push(describe_edits(wanted.released.as_ref(), &tree.chart()?));
            }
        }
        Ok(wanted)
    }

    /// The dependencies and the images that the flags name.
    pub fn names(&self) -> Vec<&str> {
        let dependencies = self.dependencies.iter().map(|argument| dependency_name(argument));
        dependencies.chain(self.images.iter().map(|image| image.name.as_str())).collect()
    }

    /// Less the dependencies and images that this package lacks. None if that leaves nothing to do.
    pub fn narrowed_to(&self, tree: &Tree) -> Result<Option<Self>> {
        let (listed, mut request) = (tree.dependencies()?, Self { images: Vec::new(), ..self.clone() });
        let is_listed = |name: &str| listed.iter().any(|it| it.key() == name || it.name == name);
        request.dependencies.retain(|argument| is_listed(dependency_name(argument)));
        for image in &self.images {
            if image.is_in(&tree.chart()?)? {
                request.images.push(image.clone());
            }
        }
        let asks_for_more = self.version.is_some() || self.app_version.is_some() || self.names().is_empty();
        Ok((asks_for_more || !request.names().is_empty()).then_some(request))
    }
}

fn dependency_name(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(name, _)| name)
}

fn expect_revision(tree: &Tree, kptfile: &Kptfile, wanted: &ChosenVersions) -> Result<()> {
    if let Some(version) = &wanted.upstream {
        bail!(problem(
            format!("--revision leaves upstream where it is, and the package asks for {version}"),
            "leave out --revision to move it"
        ));
    }
    let chart = tree.chart()?;
    if own_version::next(chart.version(), kptfile).is_none() {
        bail!(problem(
            format!("the version {} has no revision to raise", chart.version()),
            "raise `version` in chart/Chart.yaml yourself; or, for versions such as 1.3.1-bb.0, set `suffix: bb` in \
             kptfile and run `crdpack sync`"
        ));
    }
    Ok(())
}

/// The changelog's line for a revision that has no message.
fn describe_edits(released: Option<&Chart>, chart: &Chart) -> String {
    match released.map(|released| version_check::changed_files(released, chart)) {
        Some(files) if !files.is_empty() => format!("Updated {}", some_of(files, 6)),
        _ => "Updated the chart".to_owned(),
    }
}

impl ChosenVersions {
    pub fn is_nothing(&self) -> bool {
        self.upstream.is_none() && !self.is_revision && !self.moves_a_part()
    }

    fn moves_a_part(&self) -> bool {
        !self.dependencies.is_empty() || !self.images.is_empty() || self.app_version.is_some() || self.begun.is_some()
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

fn parse_message(argument: &str) -> Result<String, &'static str> {
    let is_one_line = !argument.trim().is_empty() && !argument.contains(char::is_control);
    is_one_line.then(|| argument.trim().to_owned()).ok_or("write one line of text; repeat the flag for more")
}

fn parse_app_version(argument: &str) -> Result<String, &'static str> {
    let is_version = !argument.contains('@') && TAG.is_match(&argument.replace('+', "_"));
    is_version.then(|| argument.to_owned()).ok_or("write a version, such as 1.4.2")
}
