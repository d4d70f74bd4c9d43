//! The edits that follow a version: `appVersion`, image tags in values, and the annotations that list them.

use anyhow::Result;
use serde_json::Value;

use super::annotation::{APPLICATIONS, edit_annotation, listed_image};
use super::image::{Tag, tags};
use super::lines::edit_file;
use super::moves::{Followed, Move};
use super::version_line::{VersionLines, app_version, application, moved};
use crate::helm::chart::{Chart, Files, IMAGES_ANNOTATION};
use crate::k8s::images::Name;
use crate::k8s::trail::steps;
use crate::source::version::without_v;
use crate::yaml::{self, edit};

/// One step of a chart's or of its application's, as it bears on a package.
pub struct Follow {
    step: VersionMove,
    /// What the package may have called the old release of the application, longest first.
    old_versions: Vec<String>,
    /// None if the application stays where it is.
    new_version: Option<String>,
    lines: VersionLines,
}

enum VersionMove {
    /// With a wrapped chart's old and new `kubeVersion`. Helm reads only the wrapper's, which `init` copied from it.
    Upstream {
        kube_versions: Option<[Value; 2]>,
    },
    Dependency {
        name: String,
    },
    /// To this version, as it was typed, while the chart stays.
    Application(String),
}

/// What is known of one image's tag.
struct TagEvidence {
    /// The chart's old and new default for it.
    defaults: Option<[String; 2]>,
    follows_application: bool,
    has_digest: bool,
}

impl Follow {
    /// `key` is the one under which a wrapper has upstream's values.
    pub fn new(old: &Chart, new: &Chart, ours: &Chart, key: Option<&str>) -> Result<Self> {
        let to = application(new);
        // A package may be a release or two ahead of the chart that it holds, and its images with it.
        let is_passed = |version: &String| release(version).zip(release(&to)).is_some_and(|(it, to)| it <= to);
        let claimed = app_version(ours).map(|version| without_v(&version).to_owned()).filter(is_passed);
        let kube_versions = key.map(|_| [old, new].map(|chart| chart.metadata.document["kubeVersion"].clone()));
        let lines = VersionLines::new(old, new, ours, key)?;
        Ok(Self::between(VersionMove::Upstream { kube_versions }, lines, application(old), claimed, to))
    }

    /// A step of another dependency, whose values are under `key`.
    pub fn of_dependency(old: &Chart, new: &Chart, ours: &Chart, key: &str) -> Result<Self> {
        let (step, lines) =
            (VersionMove::Dependency { name: new.name().into() }, VersionLines::new(old, new, ours, Some(key))?);
        Ok(Self::between(step, lines, application(old), None, application(new)))
    }

    /// A step of the application alone, from the version that `ours` has.
    pub fn of_application(upstream: &Chart, ours: &Chart, key: Option<&str>, version: &str) -> Result<Self> {
        let from = application(if ours.metadata.app_version.is_some() { ours } else { upstream });
        let (step, lines) =
            (VersionMove::Application(version.into()), VersionLines::new(upstream, upstream, ours, key)?);
        Ok(Self::between(step, lines, from.clone(), Some(from), without_v(version).into()))
    }

    fn between(step: VersionMove, lines: VersionLines, from: String, claimed: Option<String>, to: String) -> Self {
        let mut old_versions = vec![from.clone()];
        old_versions.extend(claimed.iter().flat_map(|it| [it.clone(), it.split('-').next().unwrap_or(it).to_owned()]));
        old_versions.sort_by_key(|version| std::cmp::Reverse(version.len()));
        Self { step, old_versions, new_version: (from != to).then_some(to), lines }
    }

    /// Edits Chart.yaml and values.yaml among a chart's files.
    pub fn apply(&self, files: &mut Files) -> Result<Followed> {
        let mut followed = Followed::default();
        edit_file(files, "Chart.yaml", |text| {
            let text = self.own_versions(text, &mut followed)?;
            self.annotations(&text, &mut followed)
        })?;
        edit_file(files, "values.yaml", |text| self.values(text, &mut followed))?;
        Ok(followed)
    }

    fn own_versions(&self, text: &str, followed: &mut Followed) -> Result<String> {
        let old = yaml::raw_scalar(text, &["appVersion"]);
        let mut text = text.to_owned();
        let mut set = |text: &str, key: &str, old: &str, new: &str| {
            Move::new(key, old, new).add_to(&mut followed.versions);
            edit::set(text, &[key], &new.into())
        };
        match &self.step {
            VersionMove::Dependency { .. } => {}
            VersionMove::Application(_) if old.is_some() && self.new_version.is_none() => {}
            VersionMove::Application(typed) => {
                let has_v = old.as_ref().map_or(typed.starts_with('v'), |old| old.starts_with('v'));
                let new = format!("{}{}", if has_v { "v" } else { "" }, without_v(typed));
                text = set(&text, "appVersion", old.as_deref().unwrap_or("none"), &new)?;
            }
            VersionMove::Upstream { kube_versions } => {
                let old = old.filter(|old| self.new_version.as_deref().is_some_and(|new| new != without_v(old)));
                let new = old.as_deref().and_then(|old| self.by_version(old));
                if let Some((old, new)) = old.as_ref().zip(new.as_ref()) {
                    text = set(&text, "appVersion", old, new)?;
                }
                if let Some([old, Value::String(new)]) = kube_versions
                    && yaml::parse(&text)?["kubeVersion"] == *old
                {
                    text = set(&text, "kubeVersion", old.as_str().unwrap_or("any"), new)?;
                }
                if let (Some(old), None) = (old, new) {
                    followed.leave(
                        "appVersion",
                        &old,
                        format!("{old} is neither upstream's old one nor behind its new one"),
                    );
                }
            }
        }
        Ok(text)
    }

    fn annotations(&self, text: &str, followed: &mut Followed) -> Result<String> {
        let text = edit_annotation(text, APPLICATIONS, |line| {
            let (name, old) = line.trim_start_matches([' ', '-']).rsplit_once(": ")?;
            let old = old.trim().trim_matches(['"', '\'']);
            let new = self.by_version(old).filter(|_| self.may_be_application(name))?;
            Move::new(name, old, &new).add_to(&mut followed.versions);
            Some(line.replace(old, &new))
        })?;
        edit_annotation(&text, IMAGES_ANNOTATION, |line| {
            let reference = listed_image(line)?;
            let Name { repository, tag, digest, .. } = Name::parse(reference);
            let evidence = TagEvidence {
                defaults: self.lines.default_tags_of(repository, tag?),
                follows_application: self.lines.image_follows(repository),
                has_digest: digest.is_some(),
            };
            let new = self.decide(&[repository.to_owned()], tag?, &evidence, followed)?;
            Some(line.replace(reference, &format!("{repository}:{new}")))
        })
    }

    /// A dependency speaks only for the application of its own name.
    fn may_be_application(&self, listed: &str) -> bool {
        let VersionMove::Dependency { name } = &self.step else { return true };
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        letters(listed).contains(&letters(name)) || letters(name).contains(&letters(listed))
    }

    fn values(&self, text: &str, followed: &mut Followed) -> Result<String> {
        let mut text = text.to_owned();
        for tag in tags(&text)?.iter().filter(|tag| !tag.text.is_empty()) {
            if let Some(image) = self.lines.replacement(tag)
                && tag.repository.as_deref() != self.lines.default_repository(tag)
            {
                let why = format!("is for an image that upstream has replaced with {image}");
                followed.leave(&format!("`{}`", tag.path.join(".")), &tag.text, why);
            }
            let evidence = TagEvidence {
                defaults: self.lines.default_tags(tag),
                follows_application: self.lines.tag_follows(tag),
                has_digest: tag.has_digest,
            };
            let new = self.decide(&self.names_of(tag, followed), &tag.text, &evidence, followed);
            // An alias has moved with its anchor.
            if let Some(new) = new.filter(|_| yaml::raw_scalar(&text, &steps(&tag.path)).is_some()) {
                text = edit::set(&text, &steps(&tag.path), &format!("{}{new}", tag.prefix).into())?;
            }
        }
        Ok(text)
    }

    /// A tag that names no image goes by its key, unless an annotation has given the images of that version.
    fn names_of(&self, tag: &Tag, followed: &Followed) -> Vec<String> {
        if !tag.images.is_empty() {
            return tag.images.clone();
        }
        let default = self.lines.default_repository(tag);
        let is_it = |image: &str| match default {
            Some(default) => Name::parse(default).base_name() == Name::parse(image).base_name(),
            None => self.lines.tag_follows(tag),
        };
        let listed = followed.images.iter().find(|it| it.from == tag.text && is_it(&it.what));
        let name = listed.map(|it| it.what.as_str()).or(default);
        vec![name.map_or_else(|| tag.path.join("."), str::to_owned)]
    }

    /// The new tag, if it moves. Either way, what is worth telling is recorded.
    fn decide(&self, images: &[String], tag: &str, evidence: &TagEvidence, followed: &mut Followed) -> Option<String> {
        let mut leave = |why: String| {
            images.iter().for_each(|image| followed.leave(image, tag, &why));
            None
        };
        let defaults = evidence.defaults.as_ref().filter(|_| !matches!(self.step, VersionMove::Application(_)));
        let by_default = defaults.and_then(|[old, new]| moved(tag, old, new));
        let by_version = self.by_version(tag).filter(|new| new != tag);
        let Some(new) = by_default.or(by_version.clone().filter(|_| evidence.follows_application)) else {
            return match defaults.filter(|[old, new]| old != new && moved(tag, new, new).is_none()) {
                Some([old, new]) => {
                    leave(format!("has the tag {tag}, and upstream's default moves from {old} to {new}"))
                }
                None if by_version.is_none() || matches!(self.step, VersionMove::Dependency { .. }) => None,
                None => leave(format!("has the tag {tag}, but is not versioned with upstream's application")),
            };
        };
        if new == tag {
            return None;
        }
        if evidence.has_digest {
            return leave(format!("is pinned by digest: give it the tag and digest of {new}"));
        }
        images.iter().for_each(|image| Move::new(image, tag, &new).add_to(&mut followed.images));
        Some(new)
    }

    fn by_version(&self, text: &str) -> Option<String> {
        let new = self.new_version.as_ref()?;
        self.old_versions.iter().find_map(|old| moved(text, old, new))
    }
}

/// The numbers of a version, without its pre-release.
fn release(version: &str) -> Option<Vec<u64>> {
    version.split(['-', '+']).next()?.split('.').map(|number| number.parse().ok()).collect()
}
