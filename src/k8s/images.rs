//! The container images that an object runs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::trail::Trail;
use super::{Lookup, Object};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Image {
    /// As written, such as `quay.io/acme/widget:1.2`.
    pub reference: String,
    pub path: Vec<String>,
}

/// The images of a workload's containers, and those in the `image` and `…Image` fields of a custom resource.
pub fn of(object: &Object) -> Vec<Image> {
    let mut images = Vec::new();
    if object.kind() == "CustomResourceDefinition" {
        return images;
    }
    Trail::Root.key("spec").walk(object.spec(), &mut |trail, value| {
        if trail.field() != "image" && !trail.field().ends_with("Image") {
            return;
        }
        let in_container = matches!(trail.parent_field(), "containers" | "initContainers" | "ephemeralContainers");
        // Elsewhere a bare word is more likely a machine image or a variant's name.
        let is_image = |text: &String| is_reference(text) && (in_container || text.contains(['/', ':']));
        images.extend(spelt_out(value).filter(is_image).map(|reference| Image { reference, path: trail.path() }));
    });
    images
}

/// The references of all that these objects run.
pub fn references<'a>(objects: impl IntoIterator<Item = &'a Object>) -> BTreeSet<String> {
    objects.into_iter().flat_map(of).map(|image| image.reference).collect()
}

/// A string, or the `registry`, `repository`, `tag` and `digest` that some operators take.
fn spelt_out(value: &Value) -> Option<String> {
    if let Some(text) = value.as_str() {
        return Some(text.trim().to_owned());
    }
    let part = |before: &str, key: &str, after: &str| match value[key].text() {
        "" => String::new(),
        text => format!("{before}{text}{after}"),
    };
    let repository = value["repository"].as_str()?;
    Some([&part("", "registry", "/"), repository, &part(":", "tag", ""), &part("@", "digest", "")].concat())
}

/// Not a policy's pattern, a URL, or the `auto` that a sidecar injector replaces.
pub fn is_reference(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@+".contains(c))
        && !text.contains("://")
        && text != "auto"
}

/// `repository[:tag][@digest]`, with each part as it is written.
#[derive(Debug, Clone, Copy)]
pub struct Name<'a> {
    pub repository: &'a str,
    /// All that follows the repository, with the `:` or `@` before it.
    pub suffix: &'a str,
    pub tag: Option<&'a str>,
    pub digest: Option<&'a str>,
}

impl<'a> Name<'a> {
    pub fn parse(reference: &'a str) -> Self {
        // A colon before the last slash starts a registry's port.
        let last = reference.rfind('/').map_or(0, |slash| slash + 1);
        let (repository, suffix) =
            reference.split_at(reference[last..].find([':', '@']).map_or(reference.len(), |at| last + at));
        let (tag, digest) = suffix.split_once('@').map_or((suffix, None), |(tag, digest)| (tag, Some(digest)));
        Self { repository, suffix, tag: tag.strip_prefix(':'), digest }
    }

    /// The last part of the repository, which a mirror usually keeps.
    pub fn base_name(self) -> &'a str {
        self.repository.rsplit('/').next().unwrap_or_default()
    }

    /// Whether the repository starts with a registry.
    pub fn has_host(self) -> bool {
        self.repository.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost")
    }

    /// With the registry that a container runtime fills in: `docker.io/library/nginx`.
    pub fn full_repository(self) -> String {
        let on_docker_hub = match self.repository.split_once('/') {
            Some(("docker.io" | "index.docker.io", path)) => path,
            _ if self.has_host() => return self.repository.to_owned(),
            _ => self.repository,
        };
        format!("docker.io/{}{on_docker_hub}", if on_docker_hub.contains('/') { "" } else { "library/" })
    }

    pub fn tag_or_latest(self) -> Option<&'a str> {
        if self.suffix.is_empty() { Some("latest") } else { self.tag }
    }

    /// Digests decide where both have one, and tags otherwise.
    pub fn is_same_image(&self, other: &Name<'_>) -> bool {
        self.full_repository() == other.full_repository()
            && match self.digest.zip(other.digest) {
                Some((ours, theirs)) => ours == theirs,
                None => self.tag_or_latest() == other.tag_or_latest(),
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::Place;

    fn images(yaml: &str) -> Vec<String> {
        of(&Object::parse_all(yaml, "test.yaml", Place::Plain).unwrap()[0]).into_iter().map(|i| i.reference).collect()
    }

    #[test]
    fn finds_images_in_pods_and_custom_resources() {
        let pod = "spec: {initContainers: [{image: busybox}], containers: [{image: auto}, {image: 'a.io/b:1'}]}";
        assert_eq!(images(pod), ["busybox", "a.io/b:1"]);
        let resource = "spec: {sidecarImage: 'a/b:1', image: {registry: r.io, repository: c, tag: v2}, \
                        node: {image: ubuntu}, pattern: {containers: [{image: '*:latest'}]}}";
        assert_eq!(images(resource), ["a/b:1", "r.io/c:v2"]);
    }

    #[test]
    fn compares_references_as_a_runtime_resolves_them() {
        let same = |a, b| Name::parse(a).is_same_image(&Name::parse(b));
        assert!(same("nginx", "docker.io/library/nginx:latest"));
        assert!(same("r.io:5000/a:1@sha256:aa", "r.io:5000/a:1"));
        assert!(!same("r.io/a:1@sha256:aa", "r.io/a:1@sha256:bb"));
        assert!(!same("r.io/a@sha256:aa", "r.io/a"));
        assert!(!same("r.io/a:1", "r.io/a:2"));
    }
}
