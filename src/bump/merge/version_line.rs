//! Which of a chart's images are versioned with its application, and which have a version line of their own.
//!
//! The evidence is the chart's default values: an image whose tag is empty or the application's version follows it.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::Value;

use super::image::{self, ImagePart, Tag};
use super::moves::Move;
use crate::helm::chart::{Chart, scalar, values};
use crate::k8s::Lookup;
use crate::k8s::images::Name;
use crate::k8s::trail::steps;
use crate::source::version::without_v;
use crate::util::value::nested;
use crate::yaml;

const GLOBAL: &str = "global";

pub struct VersionLines {
    /// The chart's defaults, where the package's own values would be.
    old: Value,
    new: Value,
    /// The key that the chart's values are under, unless the package is a fork of it.
    key: Option<String>,
    /// The application's version in the old chart and the new.
    applications: [String; 2],
    /// The base names of the images that follow the application.
    following: BTreeSet<String>,
    /// The last parts of default registries such as `docker.io/istio`, whose images do too.
    folders: BTreeSet<String>,
    /// The base names of the others.
    separate: BTreeSet<String>,
    /// How the default tags of those move, by base name.
    default_moves: Vec<Move>,
}

impl VersionLines {
    pub fn new(old: &Chart, new: &Chart, ours: &Chart, key: Option<&str>) -> Result<Self> {
        let mut lines = Self {
            old: defaults(old, key)?,
            new: defaults(new, key)?,
            key: key.map(str::to_owned),
            applications: [old, new].map(application),
            following: BTreeSet::from([old.name().to_owned()]),
            folders: BTreeSet::new(),
            separate: BTreeSet::new(),
            default_moves: Vec::new(),
        };
        lines.learn_defaults();
        lines.learn_our_names(ours)?;
        Ok(lines)
    }

    fn learn_defaults(&mut self) {
        for (path, _) in image::find(&self.old).into_iter().filter(|(_, part)| *part != ImagePart::Tag) {
            let path = steps(&path);
            let name = base_name(self.old.at(&path).text()).to_owned();
            let [from, to] = [&self.old, &self.new].map(|values| image::tag_for(values, &path).and_then(version_of));
            if path.last().is_some_and(|key| image::is_registry_key(key)) {
                self.folders.insert(name);
            } else if self.is_applications(from.as_deref(), to.as_deref()) {
                self.following.insert(name);
            } else {
                let is_same_image = base_name(self.new.at(&path).text()) == name;
                if let (Some(from), Some(to), true) = (from, to, is_same_image) {
                    Move::new(&name, &from, &to).add_to(&mut self.default_moves);
                }
                self.separate.insert(name);
            }
        }
        self.separate.retain(|name| !self.following.contains(name));
    }

    /// A hardened copy may have another name. The key that it stands at says which image it is.
    fn learn_our_names(&mut self, ours: &Chart) -> Result<()> {
        for tag in image::tags(ours.text("values.yaml").unwrap_or_default())? {
            let names = tag.images.iter().map(|image| base_name(image).to_owned());
            if let Some([from, to]) = self.default_tags(&tag).filter(|[from, _]| moved(&tag.text, from, from).is_some())
            {
                names.clone().for_each(|name| Move::new(&name, &from, &to).add_to(&mut self.default_moves));
            }
            if self.is_charts_key(&tag) && !self.has_own_line(&tag) {
                self.following.extend(names);
            }
        }
        Ok(())
    }

    /// Whether a default tag that goes `from` one version `to` another is the application's. None is an empty one.
    fn is_applications(&self, from: Option<&str>, to: Option<&str>) -> bool {
        let names = |tag: &str, version: &str| moved(tag, version, version).is_some();
        match (from, to) {
            (None, _) => true,
            (Some(_), Some(to)) => names(to, &self.applications[1]),
            (Some(from), None) => names(from, &self.applications[0]),
        }
    }

    fn has_own_line(&self, tag: &Tag) -> bool {
        match (tag.repository_in(&self.old), default_tag(tag, &self.old)) {
            (Some(repository), _) => self.separate.contains(base_name(repository)),
            (None, Some(from)) => !self.is_applications(Some(&from), default_tag(tag, &self.new).as_deref()),
            (None, None) => tag.images.iter().any(|image| self.separate.contains(base_name(image))),
        }
    }

    /// Whether a tag in the package's values is for an image that follows the application.
    pub fn tag_follows(&self, tag: &Tag) -> bool {
        let is_global = tag.images.is_empty() && tag.path[0] == GLOBAL;
        let is_charts = self.is_charts_key(tag) || is_global || tag.images.iter().any(|it| self.image_follows(it));
        is_charts && !self.has_own_line(tag)
    }

    pub fn image_follows(&self, repository: &str) -> bool {
        let (name, mut folders) = (base_name(repository), repository.split('/').skip(1));
        self.following.contains(name) || (!self.separate.contains(name) && folders.any(|it| self.folders.contains(it)))
    }

    /// The chart's old and new default at the tag's key, if both are versions of one image.
    pub fn default_tags(&self, tag: &Tag) -> Option<[String; 2]> {
        let tags = [default_tag(tag, &self.old)?, default_tag(tag, &self.new)?];
        let is_at_default = moved(&tag.text, &tags[0], &tags[0]).is_some();
        (self.replacement(tag).is_none() && (is_at_default || !self.is_substitute(tag))).then_some(tags)
    }

    /// Whether the package runs another program at this key, and not a rebuild, whose name would be like the chart's.
    fn is_substitute(&self, tag: &Tag) -> bool {
        let (Some(ours), Some(theirs)) = (&tag.repository, self.default_repository(tag)) else { return false };
        let (ours, theirs) = (base_name(ours), base_name(theirs));
        !ours.contains(theirs) && !theirs.contains(ours)
    }

    /// The same for an image that is known only by its name. Of several, the one that was at `tag`.
    pub fn default_tags_of(&self, repository: &str, tag: &str) -> Option<[String; 2]> {
        let name = base_name(repository);
        let mut moves = self.default_moves.iter().filter(|it| it.what == name);
        let found = moves.clone().find(|it| moved(tag, &it.from, &it.to).is_some());
        found
            .or_else(|| moves.next().filter(|_| self.separate.contains(name)))
            .map(|it| [it.from.clone(), it.to.clone()])
    }

    /// The repository that the chart now has at this key, if it is another image, whose tags mean nothing for ours.
    pub fn replacement(&self, tag: &Tag) -> Option<&str> {
        let (old, new) = (tag.repository_in(&self.old)?, tag.repository_in(&self.new)?);
        (base_name(old) != base_name(new)).then_some(new)
    }

    /// The chart's old repository at the tag's key.
    pub fn default_repository(&self, tag: &Tag) -> Option<&str> {
        tag.repository_in(&self.old).map(|it| Name::parse(it).repository)
    }

    fn is_charts_key(&self, tag: &Tag) -> bool {
        let is_under_key = self.key.is_some() && tag.path.first() == self.key.as_ref();
        !tag.is_in_list() && (is_under_key || self.old.lookup(&steps(&tag.path)).is_some())
    }
}

/// A parent sets a subchart's `global` at its own top.
fn defaults(chart: &Chart, key: Option<&str>) -> Result<Value> {
    let own = chart.default_values()?;
    let global = own.get(GLOBAL).map(|global| nested(&[GLOBAL], global.clone()));
    Ok(values::merged(global.iter().chain([&nested(key.as_slice(), own)])))
}

fn default_tag(tag: &Tag, values: &Value) -> Option<String> {
    let text = scalar(values.at(&steps(&tag.path)))?;
    version_of(if tag.prefix.is_empty() { text } else { Name::parse(&text).tag?.to_owned() })
}

/// A tag without its `v` and digest; none for one such as `latest`.
fn version_of(tag: String) -> Option<String> {
    let version = without_v(tag.split('@').next()?);
    version.starts_with(|c: char| c.is_ascii_digit()).then(|| version.to_owned())
}

fn base_name(reference: &str) -> &str {
    Name::parse(reference).base_name()
}

/// `text` at the new version if it names the old one, keeping its `v` and a flavour such as `-ubi`.
pub fn moved(text: &str, old: &str, new: &str) -> Option<String> {
    let bare = without_v(text);
    let suffix = bare.strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(['-', '_', '+']))?;
    // A build number or a candidate's belongs to the old release.
    let is_count =
        suffix.trim_start_matches(['-', '_', '+']).trim_start_matches("rc").chars().all(|c| !c.is_alphabetic());
    let v = &text[..text.len() - bare.len()];
    Some(if old == new { text.to_owned() } else { format!("{v}{new}{}", if is_count { "" } else { suffix }) })
}

/// As written, before `1.10` becomes a number.
pub fn app_version(chart: &Chart) -> Option<String> {
    chart.metadata.app_version.as_ref()?;
    yaml::raw_scalar(chart.text("Chart.yaml")?, &["appVersion"])
}

/// The version of a chart's application, without its `v`.
pub fn application(chart: &Chart) -> String {
    without_v(&app_version(chart).unwrap_or_else(|| chart.version().into())).to_owned()
}
