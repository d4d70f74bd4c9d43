//! Gives one image another tag, wherever the values and `helm.sh/images` name it.

use anyhow::{Result, bail};
use serde_json::Value;

use super::annotation::{edit_annotation, listed_image};
use super::image::{DIGEST_KEYS, Tag, is_registry_key, is_same_repository, tags_among};
use super::lines::edit_file;
use super::moves::{Followed, Move};
use crate::helm::chart::{Chart, DeclaredImage, Files, IMAGES_ANNOTATION};
use crate::k8s::Lookup;
use crate::k8s::images::Name;
use crate::k8s::trail::steps;
use crate::util::error::problem;
use crate::util::text::{nearest, some_of};
use crate::yaml::{self, edit};

#[derive(Debug, Clone)]
pub struct Retag {
    /// Its `name` in `helm.sh/images`, its repository or the end of that, or its tag's key in the values.
    pub name: String,
    /// Which may end in `@sha256:…`.
    pub tag: String,
    /// Change only the places that have this tag, or none.
    pub from: Option<String>,
}

/// The places where a chart names its images.
struct Places {
    declared: Vec<DeclaredImage>,
    /// In its values over those of its subcharts.
    tags: Vec<Tag>,
    all_values: Value,
    our_values: Value,
}

/// What a name turns out to mean.
struct Chosen<'a> {
    repositories: Vec<String>,
    tags: Vec<&'a Tag>,
    /// Tags of the same repository that are declared as another image.
    spared: Vec<&'a str>,
}

impl Retag {
    /// `chart` is the one that `files` make.
    pub fn apply(&self, chart: &Chart, files: &mut Files) -> Result<Followed> {
        let places = Places::of(chart)?;
        let chosen = places.choose(self)?;
        let mut followed = Followed::default();
        let is_pinned = places.declared.iter().any(|it| self.covers(&chosen, &it.image) && it.image.contains('@'));
        if !self.tag.contains('@') && (is_pinned || chosen.tags.iter().any(|tag| tag.has_digest)) {
            bail!(problem(
                format!("the image {} is pinned by digest, which would win over a new tag", self.name),
                format!("give both: --image {}={}@sha256:…", self.name, self.tag)
            ));
        }
        edit_file(files, "Chart.yaml", |text| {
            edit_annotation(text, IMAGES_ANNOTATION, |line| {
                let reference = listed_image(line).filter(|it| self.covers(&chosen, it))?;
                let Name { repository, suffix, .. } = Name::parse(reference);
                let from = suffix.get(1..).unwrap_or("latest");
                Move::new(repository, from, &self.tag).add_to(&mut followed.images);
                Some(line.replace(reference, &format!("{repository}:{}", self.tag)))
            })
        })?;
        if chosen.tags.is_empty() {
            if self.from.is_none() && !followed.is_empty() {
                let why = format!("has no tag in the values, so only {IMAGES_ANNOTATION} has the new one");
                chosen.repositories.iter().for_each(|image| followed.leave(image, &self.tag, &why));
            }
            return Ok(followed);
        }
        files.entry("values.yaml".to_owned()).or_default();
        edit_file(files, "values.yaml", |text| {
            chosen.tags.iter().try_fold(text.to_owned(), |text, tag| self.write(&text, tag, &places, &mut followed))
        })?;
        Ok(followed)
    }

    /// Whether the name is that of one of the chart's images, or of several.
    pub fn is_in(&self, chart: &Chart) -> Result<bool> {
        let Places { declared, tags, .. } = Places::of(chart)?;
        let is_it = |image: &str| is_same_repository(Name::parse(image).repository, &self.name);
        Ok(declared.iter().any(|entry| entry.name == self.name || is_it(&entry.image))
            || tags.iter().any(|tag| tag.path.join(".") == self.name || tag.images.iter().any(|it| is_it(it))))
    }

    fn covers(&self, chosen: &Chosen<'_>, reference: &str) -> bool {
        let name = Name::parse(reference);
        chosen.repositories.iter().any(|it| is_same_repository(it, name.repository))
            && self.replaces(name.tag.unwrap_or_default(), &chosen.spared)
    }

    fn replaces(&self, tag: &str, spared: &[&str]) -> bool {
        !spared.contains(&tag) && (tag.is_empty() || self.from.as_ref().is_none_or(|from| from == tag))
    }

    fn write(&self, text: &str, tag: &Tag, places: &Places, followed: &mut Followed) -> Result<String> {
        let path = steps(&tag.path);
        let above = &path[..path.len() - 1];
        let beside = places.all_values.at(above);
        let digest_key = DIGEST_KEYS.iter().find(|key| !beside[key].text().is_empty());
        let (mut text, mut written) = (text.to_owned(), self.tag.as_str());
        if let Some((key, (bare, digest))) = digest_key.zip(self.tag.split_once('@')) {
            let digest = if beside[key].text().contains(':') { digest } else { digest.trim_start_matches("sha256:") };
            (text, written) = (edit::set(&text, &[above, &[key]].concat(), &digest.into())?, bare);
        }
        let edited = edit::set(&text, &path, &format!("{}{written}", tag.prefix).into())?;
        for image in &tag.names() {
            let is_named = followed.images.iter().any(|it| is_same_repository(&it.what, image));
            let from = if tag.text.is_empty() { "its default" } else { &tag.text };
            if !is_named {
                Move::new(image, from, &self.tag).add_to(&mut followed.images);
            }
        }
        Ok(edited)
    }
}

/// A tag that stands beside only a registry is that of the declared images there which have it.
fn declared_beside(tag: &Tag, values: &Value, declared: &[DeclaredImage]) -> Vec<String> {
    let path = steps(&tag.path);
    let mut beside = values.at(&path[..path.len() - 1]).entries();
    let Some((_, registry)) = beside.find(|(key, _)| is_registry_key(key)) else { return Vec::new() };
    let is_there = |name: &Name<'_>| {
        name.repository.rsplit_once('/').is_some_and(|(folder, _)| folder == registry.text())
            && name.tag == Some(&tag.text)
    };
    declared.iter().map(|it| Name::parse(&it.image)).filter(is_there).map(|it| it.repository.to_owned()).collect()
}

impl Places {
    fn of(chart: &Chart) -> Result<Self> {
        let (all_values, our_values) = (chart.default_values()?, chart.values()?);
        let text = chart.text("values.yaml").unwrap_or_default();
        let mut tags = tags_among(&all_values, text);
        // Helm replaces a list whole, so one of a subchart's cannot take a tag of ours.
        tags.retain(|tag| !tag.is_in_list() || our_values.lookup(&steps(&tag.path)).is_some());
        // An alias goes after its anchor, and has then moved with it.
        tags.sort_by_cached_key(|tag| yaml::raw_scalar(text, &steps(&tag.path)).is_none());
        let declared = chart.metadata.declared_images();
        for tag in tags.iter_mut().filter(|tag| tag.images.is_empty()) {
            tag.images = declared_beside(tag, &our_values, &declared);
        }
        Ok(Self { declared, tags, all_values, our_values })
    }

    /// Whether the chart's own values have the tag, or the repository beside it.
    fn is_ours(&self, tag: &Tag) -> bool {
        self.our_values.lookup(&steps(&tag.path)).is_some() || tag.repository_in(&self.our_values).is_some()
    }

    fn choose(&self, retag: &Retag) -> Result<Chosen<'_>> {
        let by_key = self.tags.iter().find(|tag| tag.path.join(".") == retag.name);
        let mut repositories = match by_key {
            Some(tag) => tag.images.clone(),
            None => vec![self.repository_called(&retag.name)?],
        };
        let spared = self.declared_apart_from(&retag.name);
        let with_images = |images: &[String]| {
            let is_for = |tag: &&Tag| tag.images.iter().any(|a| images.iter().any(|b| is_same_repository(a, b)));
            let mut tags: Vec<&Tag> = self.tags.iter().filter(is_for).collect();
            // A subchart's default gets a tag of ours only if it is the very image, and not one that we replace.
            let has_ours = tags.iter().any(|tag| self.is_ours(tag));
            tags.retain(|tag| self.is_ours(tag) || !has_ours || tag.images.iter().any(|it| images.contains(it)));
            tags.retain(|tag| retag.replaces(&tag.text, &spared));
            tags
        };
        // The images that share a tag's key move with it.
        let shared = with_images(&repositories).into_iter().filter(|tag| tag.images.len() > 1);
        repositories.extend(shared.flat_map(|tag| tag.images.clone()).collect::<Vec<_>>());
        let tags = by_key.map_or_else(|| with_images(&repositories), |tag| vec![tag]);
        Ok(Chosen { repositories, tags, spared })
    }

    /// The tags under which the repository of the entry `name` is declared by other names.
    fn declared_apart_from(&self, name: &str) -> Vec<&str> {
        let Some(entry) = self.declared.iter().find(|entry| entry.name == name) else { return Vec::new() };
        let named = Name::parse(&entry.image);
        let others = self.declared.iter().map(|other| Name::parse(&other.image));
        others.filter(|it| it.repository == named.repository && it.tag != named.tag).filter_map(|it| it.tag).collect()
    }

    /// What the package declares goes before what its values have, and that before a subchart's defaults.
    fn repository_called(&self, name: &str) -> Result<String> {
        if let Some(entry) = self.declared.iter().find(|entry| entry.name == name) {
            return Ok(Name::parse(&entry.image).repository.to_owned());
        }
        let declared = self.declared.iter().map(|entry| Name::parse(&entry.image).repository);
        let in_values = |ours: bool| {
            let tags = self.tags.iter().filter(move |tag| self.is_ours(tag) == ours);
            tags.flat_map(|tag| &tag.images).map(String::as_str)
        };
        let groups: [Vec<&str>; 2] = [declared.chain(in_values(true)).collect(), in_values(false).collect()];
        for group in &groups {
            let mut found: Vec<&str> = Vec::new();
            for image in group.iter().filter(|image| is_same_repository(image, name)) {
                if !found.iter().any(|earlier| is_same_repository(earlier, image)) {
                    found.push(image);
                }
            }
            match found[..] {
                [] => {}
                [only] => return Ok(only.to_owned()),
                _ => bail!(problem(
                    format!("several images are called {name}: {}", some_of(found, 5)),
                    "give more of the repository's path"
                )),
            }
        }
        let mut known: Vec<&str> = groups.iter().flatten().map(|image| Name::parse(image).base_name()).collect();
        known.extend(self.declared.iter().map(|entry| entry.name.as_str()).filter(|name| !name.is_empty()));
        known.sort_unstable();
        known.dedup();
        let help = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "name the key of its tag in values.yaml, such as upstream.image.tag".to_owned(),
            None => format!("its images are {}", some_of(known, 12)),
        };
        Err(problem(format!("the chart's values and {IMAGES_ANNOTATION} have no image {name}"), help))
    }
}
