//! The edits that follow a version: `appVersion`, image tags in values, and the annotations that list them.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::image::{self, Part, Tag, tags};
use super::lines::Text;
use crate::chart::{Chart, Files};
use crate::kube::Lookup;
use crate::kube::images::Name;
use crate::kube::trail::steps;
use crate::kube::yaml::{self, edit};

const IMAGES: &str = "helm.sh/images";
const APPLICATIONS: &str = "bigbang.dev/applicationVersions";

/// One step of upstream's, as it bears on a package.
pub struct Follow {
    /// What the package may have called the old release of the application, longest first.
    old_versions: Vec<String>,
    /// None if the application stays where it is.
    new_version: Option<String>,
    /// Upstream's old and new `kubeVersion`. Helm reads only a wrapper's own, which `init` copied from it.
    kube_versions: [Value; 2],
    /// Upstream's values, where the package's own would be.
    old_defaults: Value,
    new_defaults: Value,
    /// The key that upstream's values are under, in a wrapper.
    key: Option<String>,
    /// The names of upstream's images; none if no image of the package's can be told to be one of them.
    names: Option<BTreeSet<String>>,
    /// The images, by name, whose tags follow upstream's values and not the application.
    own_moves: Vec<Move>,
}

#[derive(Debug, Default)]
pub struct Followed {
    /// `appVersion`, and the applications that an annotation lists.
    pub versions: Vec<Move>,
    pub images: Vec<Move>,
    /// What looks as though it should have been, and why it was not.
    pub left: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub struct Move {
    pub what: String,
    pub from: String,
    pub to: String,
}

impl Follow {
    /// `key` is the one under which a wrapper has upstream's values.
    pub fn new(old: &Chart, new: &Chart, ours: &Chart, key: Option<&str>) -> Result<Self> {
        let application =
            |chart: &Chart| bare(&app_version(chart).unwrap_or_else(|| chart.version().into())).to_owned();
        let (from, to) = (application(old), application(new));
        let mut old_versions = vec![from.clone()];
        // A package may be a release or two ahead of the chart that it holds, and its images with it.
        let is_passed = |version: &String| release(version).zip(release(&to)).is_some_and(|(it, to)| it <= to);
        let claimed = app_version(ours).map(|version| bare(&version).to_owned()).filter(is_passed);
        old_versions.extend(claimed.iter().flat_map(|it| [it.clone(), it.split('-').next().unwrap_or(it).to_owned()]));
        old_versions.sort_by_key(|version| std::cmp::Reverse(version.len()));

        let defaults =
            |chart: &Chart| Ok::<_, anyhow::Error>(crate::kube::value::nested(key.as_slice(), chart.default_values()?));
        let mut follow = Self {
            old_versions,
            new_version: (from != to).then_some(to),
            kube_versions: [old, new].map(|chart| chart.metadata.document["kubeVersion"].clone()),
            old_defaults: defaults(old)?,
            new_defaults: defaults(new)?,
            key: key.map(str::to_owned),
            names: None,
            own_moves: Vec::new(),
        };
        follow.learn_images(old.name(), ours)?;
        Ok(follow)
    }

    /// Works out which of the package's images are upstream's, since another may have the same tag by chance.
    fn learn_images(&mut self, chart_name: &str, ours: &Chart) -> Result<()> {
        let parts = image::find(&self.old_defaults).into_iter().filter(|(_, part)| *part != Part::Tag);
        let mut names: BTreeSet<String> = parts
            .map(|(path, _)| Name::parse(self.old_defaults.at(&steps(&path)).text()).base_name().to_owned())
            .collect();
        names.insert(chart_name.to_owned());
        let tags = tags(ours.text("values.yaml").unwrap_or_default())?;
        for tag in &tags {
            let default = || tag.repository_in(&self.old_defaults);
            let Some(name) = tag.repository.as_deref().or_else(default).map(|it| Name::parse(it).base_name()) else {
                continue;
            };
            if let Some(moved) = self.by_default(tag) {
                record(&mut self.own_moves, name, &tag.text, &moved);
            }
            if self.is_upstreams_key(tag) {
                names.insert(name.to_owned());
            }
        }
        let listed = ours.metadata.annotation(IMAGES).unwrap_or_default().lines().filter_map(listed_image);
        let mut repositories = tags.iter().filter_map(|tag| tag.repository.as_deref()).chain(listed);
        self.names = repositories.any(|repository| is_among(&names, repository)).then_some(names);
        Ok(())
    }

    /// Edits Chart.yaml and values.yaml among a chart's files.
    pub fn apply(&self, files: &mut Files) -> Result<Followed> {
        let mut followed = Followed::default();
        type Edit = fn(&Follow, &str, &mut Followed) -> Result<String>;
        for (path, edit) in [("Chart.yaml", Self::metadata as Edit), ("values.yaml", Self::values)] {
            let Some(text) = files.get(path).and_then(|bytes| Text::read(bytes)) else { continue };
            let edited = edit(self, &text.lines, &mut followed).with_context(|| format!("cannot edit {path}"))?;
            if edited != text.lines {
                files.insert(path.to_owned(), text.write(&edited));
            }
        }
        followed.left.sort();
        followed.left.dedup();
        Ok(followed)
    }

    fn metadata(&self, text: &str, followed: &mut Followed) -> Result<String> {
        let mut text = text.to_owned();
        if let Some(old) = yaml::raw_scalar(&text, &["appVersion"]).filter(|_| self.new_version.is_some()) {
            match self.by_version(&old) {
                Some(new) => {
                    text = edit::set(&text, &["appVersion"], &new.as_str().into())?;
                    record(&mut followed.versions, "appVersion", &old, &new);
                }
                None => {
                    followed.left.push(format!("appVersion {old} is neither upstream's old one nor behind its new one"))
                }
            }
        }
        let [old, new] = &self.kube_versions;
        if self.key.is_some() && new.is_string() && yaml::parse(&text)?["kubeVersion"] == *old {
            text = edit::set(&text, &["kubeVersion"], new)?;
            record(&mut followed.versions, "kubeVersion", old.as_str().unwrap_or("any"), new.text());
        }
        let text = edit_annotation(&text, APPLICATIONS, |line| {
            let (name, old) = line.trim_start_matches([' ', '-']).rsplit_once(": ")?;
            let old = old.trim().trim_matches(['"', '\'']);
            let new = self.by_version(old)?;
            record(&mut followed.versions, name, old, &new);
            Some(line.replace(old, &new))
        })?;
        edit_annotation(&text, IMAGES, |line| {
            let reference = listed_image(line)?;
            let name = Name::parse(reference);
            let (repository, old) = (name.repository, name.tag?);
            let own = self.own_moves.iter().find(|it| it.what == name.base_name() && it.from == old);
            let new = own.map(|own| own.to.clone()).or_else(|| self.by_version(old))?;
            let is_upstreams = own.is_some() || self.is_upstreams(repository);
            followed
                .allows(repository, old, &new, is_upstreams, name.digest.is_some())
                .then(|| line.replace(reference, &format!("{repository}:{new}")))
        })
    }

    fn values(&self, text: &str, followed: &mut Followed) -> Result<String> {
        let mut text = text.to_owned();
        for tag in tags(&text)? {
            let is_ours =
                tag.repository.as_deref() != tag.repository_in(&self.old_defaults).map(|it| Name::parse(it).repository);
            if let Some(image) = self.replacement(&tag).filter(|_| is_ours) {
                followed
                    .left
                    .push(format!("`{}` is for an image that upstream has replaced with {image}", tag.path.join(".")));
            }
            let Some(new) = self.by_default(&tag).or_else(|| self.by_version(&tag.text)) else { continue };
            let is_upstreams =
                self.is_upstreams_key(&tag) || tag.repository.as_deref().is_none_or(|it| self.is_upstreams(it));
            let what = tag.repository.clone().unwrap_or_else(|| tag.path.join("."));
            // An alias has moved with its anchor.
            let is_alias = yaml::raw_scalar(&text, &steps(&tag.path)).is_none();
            if followed.allows(&what, &tag.text, &new, is_upstreams, tag.has_digest) && !is_alias {
                text = edit::set(&text, &steps(&tag.path), &format!("{}{new}", tag.prefix).into())?;
            }
        }
        Ok(text)
    }

    fn by_version(&self, text: &str) -> Option<String> {
        let new = self.new_version.as_ref()?;
        self.old_versions.iter().find_map(|old| moved(text, old, new))
    }

    /// For a tag that repeats upstream's own at the same key, what upstream has there now.
    fn by_default(&self, tag: &Tag) -> Option<String> {
        let default = |values: &Value| {
            let text = values.at(&steps(&tag.path)).as_str()?;
            let text = if tag.prefix.is_empty() { text.split('@').next()? } else { Name::parse(text).tag? };
            Some(bare(text).to_owned()).filter(|text| text.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_same_image = self.replacement(tag).is_none();
        moved(&tag.text, &default(&self.old_defaults)?, &default(&self.new_defaults)?).filter(|_| is_same_image)
    }

    /// The repository that upstream now has at this key, if it is another image, whose tags mean nothing for ours.
    fn replacement(&self, tag: &Tag) -> Option<&str> {
        let (old, new) = (tag.repository_in(&self.old_defaults)?, tag.repository_in(&self.new_defaults)?);
        (Name::parse(old).base_name() != Name::parse(new).base_name()).then_some(new)
    }

    fn is_upstreams_key(&self, tag: &Tag) -> bool {
        let is_in_list = tag.path.iter().any(|step| step.parse::<usize>().is_ok());
        let is_under_key = self.key.is_some() && tag.path.first() == self.key.as_ref();
        !is_in_list && (is_under_key || self.old_defaults.lookup(&steps(&tag.path)).is_some())
    }

    fn is_upstreams(&self, repository: &str) -> bool {
        self.names.as_ref().is_none_or(|names| is_among(names, repository))
    }
}

fn record(moves: &mut Vec<Move>, what: &str, from: &str, to: &str) {
    let moved = Move { what: what.to_owned(), from: from.to_owned(), to: to.to_owned() };
    if from != to && !moves.contains(&moved) {
        moves.push(moved);
    }
}

impl Followed {
    /// Whether an image's tag may move. Either way it is recorded.
    fn allows(&mut self, image: &str, from: &str, to: &str, is_upstreams: bool, has_digest: bool) -> bool {
        match (is_upstreams, has_digest) {
            _ if from == to => return false,
            (false, _) => self.left.push(format!("{image} has the tag {from}, but is not one of upstream's images")),
            (_, true) => self.left.push(format!("{image} is pinned by digest: give it the tag and digest of {to}")),
            _ => record(&mut self.images, image, from, to),
        }
        is_upstreams && !has_digest
    }
}

fn is_among(names: &BTreeSet<String>, repository: &str) -> bool {
    Name::parse(repository)
        .repository
        .split('/')
        .skip(usize::from(repository.contains('/')))
        .any(|part| names.contains(part))
}

fn listed_image(line: &str) -> Option<&str> {
    let reference = line.trim_start_matches([' ', '-']).strip_prefix("image:")?.split_whitespace().next()?;
    Some(reference.trim_matches(['"', '\'']))
}

/// Changes lines of an annotation where they stand, so that the rest of it keeps every byte.
fn edit_annotation(text: &str, key: &str, mut change: impl FnMut(&str) -> Option<String>) -> Result<String> {
    let path = ["annotations", key];
    let document = yaml::parse(text)?;
    let (mut wanted, mut edited) = (String::new(), text.to_owned());
    let mut at = text.find(key).unwrap_or(0);
    for line in document.at(&path).text().split_inclusive('\n') {
        let new = change(line).unwrap_or_else(|| line.to_owned());
        if let Some(start) = edited[at..].find(line.trim()).map(|offset| at + offset) {
            edited.replace_range(start..start + line.trim().len(), new.trim());
            at = start + new.trim().len();
        }
        wanted += &new;
    }
    if yaml::parse(&edited).is_ok_and(|document| document.at(&path).text() == wanted) {
        return Ok(edited);
    }
    edit::set(text, &path, &wanted.into())
}

/// `text` at the new version if it names the old one, keeping its `v` and a flavour such as `-ubi`.
fn moved(text: &str, old: &str, new: &str) -> Option<String> {
    let suffix = bare(text).strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(['-', '_', '+']))?;
    // A build number or a candidate's belongs to the old release.
    let is_count =
        suffix.trim_start_matches(['-', '_', '+']).trim_start_matches("rc").chars().all(|c| !c.is_alphabetic());
    let v = &text[..text.len() - bare(text).len()];
    Some(if old == new { text.to_owned() } else { format!("{v}{new}{}", if is_count { "" } else { suffix }) })
}

fn bare(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

/// The numbers of a version, without its pre-release.
fn release(version: &str) -> Option<Vec<u64>> {
    version.split(['-', '+']).next()?.split('.').map(|number| number.parse().ok()).collect()
}

/// As written, before `1.10` becomes a number.
fn app_version(chart: &Chart) -> Option<String> {
    chart.metadata.app_version.as_ref()?;
    yaml::raw_scalar(chart.text("Chart.yaml")?, &["appVersion"])
}
