//! How values name images: `image: repository:tag`, or a map with a key for each part.

use anyhow::Result;
use serde_json::Value;

use super::Sides;
use crate::helm::chart::{scalar, values};
use crate::k8s::Lookup;
use crate::k8s::images::Name;
use crate::k8s::trail::{Trail, steps};
use crate::yaml;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImagePart {
    /// A registry, or a repository.
    Repository,
    Tag,
    /// A repository, perhaps with a tag.
    Reference,
}

/// What the value at `path` says about an image, going by its key.
fn part(path: &[&str]) -> Option<ImagePart> {
    let (key, above) = path.split_last()?;
    let key = key.to_lowercase().replace(['_', '-'], "");
    let in_image = above.iter().any(|step| step.to_lowercase().contains("image"));
    match key.as_str() {
        "tag" | "imagetag" | "imageversion" => Some(ImagePart::Tag),
        "version" | "release" if in_image => Some(ImagePart::Tag),
        "repository" | "registry" | "hub" | "imageregistry" | "imagerepository" | "imagename" => {
            Some(ImagePart::Repository)
        }
        _ if in_image && key.ends_with("tag") => Some(ImagePart::Tag),
        _ if in_image && ["repository", "registry", "repo", "name"].iter().any(|end| key.ends_with(end)) => {
            Some(ImagePart::Repository)
        }
        _ if key.ends_with("image") || above.last() == Some(&"images") => Some(ImagePart::Reference),
        _ => None,
    }
}

/// The repository that stands beside a tag in `map`.
fn repository_in(map: &Value) -> Option<&str> {
    ["repository", "image", "imageName", "image_name", "name", "repo"]
        .iter()
        .map(|key| map[key].text())
        .find(|text| !text.is_empty())
}

pub fn is_registry_key(key: &str) -> bool {
    key == "hub" || key.to_lowercase().ends_with("registry")
}

/// With the registry that stands beside it in `map`, unless it has one.
fn with_registry(repository: &str, map: &Value) -> String {
    match ["registry", "hub", "defaultRegistry"].iter().map(|key| map[key].text()).find(|text| !text.is_empty()) {
        Some(registry) if !Name::parse(repository).has_host() => {
            format!("{}/{repository}", registry.trim_end_matches('/'))
        }
        _ => repository.to_owned(),
    }
}

/// Values often keep the registry under a key of its own, so one name may be the end of the other.
pub fn is_same_repository(one: &str, other: &str) -> bool {
    let ends = |long: &str, short: &str| long.strip_suffix(short).is_some_and(|rest| rest.ends_with('/'));
    one == other || ends(one, other) || ends(other, one)
}

/// The tag of the repository or reference at `path`: its own, or the one beside it, which may be empty.
pub fn tag_for(values: &Value, path: &[&str]) -> Option<String> {
    let above = path.split_last()?.1;
    let beside = || values.at(above).entries().find(|(key, _)| part(&[above, &[key]].concat()) == Some(ImagePart::Tag));
    let own = Name::parse(values.at(path).text()).tag.map(str::to_owned);
    own.or_else(|| Some(scalar(beside()?.1).unwrap_or_default()))
}

/// The repositories below `map` that have no tag of their own, and so take the one that `map` has.
fn untagged(map: &Value) -> Vec<String> {
    let image = |(path, _): (Vec<String>, ImagePart)| {
        let path = steps(&path);
        let ((key, above), repository) = (path.split_last()?, map.at(&path).text());
        let is_untagged = !is_registry_key(key) && repository.contains('/') && tag_for(map, &path).is_none();
        is_untagged.then(|| with_registry(repository, map.at(above)))
    };
    find(map).into_iter().filter_map(image).collect()
}

/// Our repository, with whichever tag moved. None for anything else, and if both tags did.
pub fn merge(sides: Sides<&str>, path: &[&str]) -> Option<String> {
    match part(path)? {
        ImagePart::Repository => Some(sides.ours.to_owned()),
        ImagePart::Reference => {
            Some(Name::parse(sides.ours).repository.to_owned() + sides.map(|side| Name::parse(side).suffix).pick()?)
        }
        ImagePart::Tag => None,
    }
}

/// Every scalar that is part of an image, in lists too, with its path.
pub fn find(values: &Value) -> Vec<(Vec<String>, ImagePart)> {
    let mut found = Vec::new();
    Trail::Root.walk(values, &mut |trail, value| {
        if !value.is_object() && !value.is_array() && !value.is_boolean() {
            let path = trail.path();
            let part = part(&steps(&path));
            found.extend(part.map(|part| (path, part)));
        }
    });
    found
}

/// An image's tag in values.
pub struct Tag {
    pub path: Vec<String>,
    /// What stands before the tag in the same string.
    pub prefix: String,
    pub text: String,
    /// As it is written beside the tag.
    pub repository: Option<String>,
    /// The repositories that it is the tag of, as fully as the values spell them.
    pub images: Vec<String>,
    pub has_digest: bool,
}

impl Tag {
    /// Its images, or its key if it names none.
    pub fn names(&self) -> Vec<String> {
        if self.images.is_empty() { vec![self.path.join(".")] } else { self.images.clone() }
    }

    pub fn is_in_list(&self) -> bool {
        self.path.iter().any(|step| step.parse::<usize>().is_ok())
    }

    /// The repository that other values have at the same place.
    pub fn repository_in<'a>(&self, values: &'a Value) -> Option<&'a str> {
        let path = steps(&self.path);
        match self.prefix.is_empty() {
            true => repository_in(values.at(path.split_last()?.1)),
            false => values.at(&path).as_str(),
        }
    }
}

/// The keys beside a tag that may hold a digest.
pub const DIGEST_KEYS: [&str; 2] = ["digest", "sha"];

/// Those in the text of a values file.
pub fn tags(text: &str) -> Result<Vec<Tag>> {
    Ok(tags_among(&values::parse(text.as_bytes())?, text))
}

/// `text` is the file that has those which were written as numbers.
pub fn tags_among(values: &Value, text: &str) -> Vec<Tag> {
    let tag = |(path, part): (Vec<String>, ImagePart)| {
        let at = steps(&path);
        let written = match values.at(&at) {
            Value::Number(number) => yaml::raw_scalar(text, &at).unwrap_or_else(|| number.to_string()),
            other => other.text().to_owned(),
        };
        let beside = values.at(&at[..at.len() - 1]);
        let (prefix, tag, repository) = match (part, Name::parse(&written)) {
            (ImagePart::Tag, _) => (String::new(), written.split('@').next()?, repository_in(beside)),
            (_, name) => (format!("{}:", name.repository), name.tag?, Some(name.repository)),
        };
        Some(Tag {
            prefix,
            text: tag.to_owned(),
            repository: repository.map(str::to_owned),
            images: repository.map_or_else(|| untagged(beside), |it| vec![with_registry(it, beside)]),
            has_digest: written.contains('@') || DIGEST_KEYS.iter().any(|key| !beside[key].text().is_empty()),
            path,
        })
    };
    find(values).into_iter().filter_map(tag).collect()
}
