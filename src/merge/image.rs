//! How values name images: `image: repository:tag`, or a map with a key for each part.

use anyhow::Result;
use serde_json::Value;

use super::Sides;
use crate::chart::values;
use crate::kube::images::Name;
use crate::kube::trail::steps;
use crate::kube::{Lookup, yaml};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// A registry, or a repository.
    Repository,
    Tag,
    /// A repository, perhaps with a tag.
    Reference,
}

/// What the value at `path` says about an image, going by its key.
fn part(path: &[&str]) -> Option<Part> {
    let (key, above) = path.split_last()?;
    let key = key.to_lowercase();
    let in_image = above.iter().any(|step| step.to_lowercase().contains("image"));
    match key.as_str() {
        "tag" | "imagetag" => Some(Part::Tag),
        "version" | "release" if in_image => Some(Part::Tag),
        "repository" | "registry" | "hub" | "imageregistry" | "imagerepository" => Some(Part::Repository),
        _ if in_image && key.ends_with("tag") => Some(Part::Tag),
        _ if in_image && ["repository", "registry", "repo", "name"].iter().any(|end| key.ends_with(end)) => {
            Some(Part::Repository)
        }
        _ if key.ends_with("image") || above.last() == Some(&"images") => Some(Part::Reference),
        _ => None,
    }
}

/// The repository that stands beside a tag in `map`.
fn repository_in(map: &Value) -> Option<&str> {
    ["repository", "image", "name", "repo"].iter().map(|key| map[key].text()).find(|text| !text.is_empty())
}

/// Our repository, with whichever tag moved. None for anything else, and if both tags did.
pub fn merge(sides: Sides<&str>, path: &[&str]) -> Option<String> {
    match part(path)? {
        Part::Repository => Some(sides.ours.to_owned()),
        Part::Reference => {
            Some(Name::parse(sides.ours).repository.to_owned() + sides.map(|side| Name::parse(side).suffix).pick()?)
        }
        Part::Tag => None,
    }
}

/// Every scalar that is part of an image, in lists too, with its path.
pub fn find(values: &Value) -> Vec<(Vec<String>, Part)> {
    fn walk(value: &Value, path: &mut Vec<String>, found: &mut Vec<(Vec<String>, Part)>) {
        let keyed = value.entries().map(|(key, child)| (key.to_owned(), child));
        for (step, child) in keyed.chain(value.items().iter().enumerate().map(|(at, child)| (at.to_string(), child))) {
            path.push(step);
            if child.is_string() || child.is_number() {
                found.extend(part(&steps(path)).map(|part| (path.clone(), part)));
            }
            walk(child, path, found);
            path.pop();
        }
    }
    let mut found = Vec::new();
    walk(values, &mut Vec::new(), &mut found);
    found
}

/// An image's tag in values.
pub struct Tag {
    pub path: Vec<String>,
    /// What stands before the tag in the same string.
    pub prefix: String,
    pub text: String,
    pub repository: Option<String>,
    pub has_digest: bool,
}

impl Tag {
    /// The repository that other values have at the same place.
    pub fn repository_in<'a>(&self, values: &'a Value) -> Option<&'a str> {
        let path = steps(&self.path);
        match self.prefix.is_empty() {
            true => repository_in(values.at(path.split_last()?.1)),
            false => values.at(&path).as_str(),
        }
    }
}

/// Those in the text of a values file.
pub fn tags(text: &str) -> Result<Vec<Tag>> {
    let values = values::parse(text.as_bytes())?;
    let tag = |(path, part): (Vec<String>, Part)| {
        let at = steps(&path);
        let written = values.at(&at).as_str().map(str::to_owned).or_else(|| yaml::raw_scalar(text, &at))?;
        let beside = values.at(&at[..at.len() - 1]);
        let (prefix, tag, repository) = match (part, Name::parse(&written)) {
            (Part::Tag, _) => (String::new(), written.split('@').next()?, repository_in(beside)),
            (_, name) => (format!("{}:", name.repository), name.tag?, Some(name.repository)),
        };
        Some(Tag {
            prefix,
            text: tag.to_owned(),
            repository: repository.map(str::to_owned),
            has_digest: written.contains('@') || ["digest", "sha"].iter().any(|key| !beside[key].text().is_empty()),
            path,
        })
    };
    Ok(find(&values).into_iter().filter_map(tag).collect())
}
