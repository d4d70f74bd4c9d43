//! Charts in OCI registries.

mod login;
pub(super) mod manifest;
mod push;
mod reference;
mod registry;

use anyhow::{Context, Result};

pub use self::login::Tokens;
use self::manifest::{HELM_CONFIG, Manifest};
pub use self::push::Pushed;
pub use self::reference::OciReference;
use self::reference::{tag_of, version_of};
pub use self::registry::{DOCUMENT_BYTES, Registry};
use super::judge::TagMoved;
use super::signature::SignedAt;
use super::version::{self, Version};
use super::{Download, FetchRequest, Fetcher};
use crate::k8s::images::Name;
use crate::util::digest::Digest;
use crate::util::error::problem;
use crate::util::{limits, text};

impl Fetcher {
    /// The repository to read `reference` from, which may be its mirror.
    pub(super) fn registry(&self, reference: &OciReference) -> Result<Registry<'_>> {
        Registry::new(self, OciReference::parse(&self.mirrored(&reference.to_string())?)?)
    }

    /// Whether the registry of a container image, or its mirror, has it.
    pub fn has_image(&self, image: &str) -> Result<bool> {
        let name = Name::parse(image);
        self.registry(&repository_of(name)?)?.has_manifest(name.digest.or(name.tag).unwrap_or("latest"))
    }

    /// Every tag of a container image's repository.
    pub fn image_tags(&self, image: &str) -> Result<Vec<String>> {
        self.registry(&repository_of(Name::parse(image))?)?.tags()
    }

    /// Whether the user has set up a mirror or a login for the image's registry.
    pub fn has_access_to(&self, image: &str) -> bool {
        let Ok(reference) = repository_of(Name::parse(image)) else { return false };
        self.registry(&reference).is_ok_and(|it| it.reference.to_string() != reference.to_string() || it.has_login())
    }

    pub(super) fn download_from_registry(&self, request: &FetchRequest<'_>, reference: &str) -> Result<Download> {
        let reference = OciReference::parse(reference)?;
        let registry = self.registry(&reference)?;
        self.context.status("Fetching", registry.reference.to_string());
        let (name, digest, manifest) = find(&registry, &reference, request.wanted_version())?;
        let pull = || {
            let manifest = within_index(&registry, manifest)?;
            let layer = manifest.chart_layer().ok_or_else(|| not_a_chart(&manifest))?;
            anyhow::Ok((registry.blob(layer, limits::DOWNLOAD_BYTES)?, manifest))
        };
        let (blob, manifest) = match request.locked.and_then(|pin| pin.manifest).filter(|locked| *locked != digest) {
            Some(locked) => pull().context(TagMoved { locked: locked.prefixed(), found: digest.prefixed() })?,
            None => pull()?,
        };
        let (mark, tag) = if reference.digest.is_some() { ('@', reference.tag.as_ref()) } else { (':', Some(&name)) };
        Ok(Download {
            url: Some(format!("{reference}{mark}{name}")),
            manifest: Some(digest),
            listed_version: tag.map(|tag| version_of(tag)).filter(|version| is_exact(version)),
            signed_at: Some(SignedAt::Registry { reference, digest, manifest }),
            ..blob.into()
        })
    }
}

fn repository_of(image: Name<'_>) -> Result<OciReference> {
    OciReference::parse(&format!("oci://{}", image.full_repository()))
}

/// The tag or digest that the request comes to, and its manifest.
fn find(registry: &Registry<'_>, reference: &OciReference, wanted: Option<&str>) -> Result<(String, Digest, Manifest)> {
    let named = reference.digest.map(|digest| digest.prefixed()).or(reference.tag.clone());
    let get = |name: String| anyhow::Ok(registry.manifest(&name)?.map(|(digest, manifest)| (name, digest, manifest)));
    let missing = |name: &str| problem(format!("{reference} has no manifest {name}"), "check the tag or the digest");
    if let Some(name) = named {
        return get(name.clone())?.ok_or_else(|| missing(&name));
    }
    // Not every registry lets its readers list tags.
    if let Some(found) =
        wanted.filter(|wanted| is_exact(wanted)).map(|wanted| get(tag_of(wanted))).transpose()?.flatten()
    {
        return Ok(found);
    }
    let tag = tag_of(&choose(&registry.versions()?, wanted, &reference.to_string())?);
    get(tag.clone())?.ok_or_else(|| missing(&tag))
}

/// Helm matches a range only with tags that are strict SemVer. Others, such as `v1.2.0`, count if it would find none.
fn choose(versions: &[String], wanted: Option<&str>, owner: &str) -> Result<String> {
    let helm_sees = |version: &&String| Some(version.as_str()) == wanted || semver::Version::parse(version).is_ok();
    let seen: Vec<String> = versions.iter().filter(helm_sees).cloned().collect();
    version::choose(&seen, wanted, owner).or_else(|_| version::choose(versions, wanted, owner)).map(str::to_owned)
}

fn is_exact(version: &str) -> bool {
    Version::parse(version).is_some() && version.matches('.').count() >= 2
}

/// Helm 4 also reads a chart from behind an image index.
fn within_index(registry: &Registry<'_>, manifest: Manifest) -> Result<Manifest> {
    let entries = manifest.manifests();
    let chart = entries.iter().find(|entry| entry.artifact_type.as_deref() == Some(HELM_CONFIG)).or(entries.first());
    let Some(chart) = chart else { return Ok(manifest) };
    let digest = chart.digest.parse::<Digest>()?.prefixed();
    Ok(registry.manifest(&digest)?.with_context(|| format!("the registry lacks {digest}, which its index lists"))?.1)
}

fn not_a_chart(manifest: &Manifest) -> anyhow::Error {
    let kinds = text::some_of(manifest.layers().iter().map(|layer| &layer.media_type), 2);
    problem(
        format!("it is not a Helm chart: its layers are [{kinds}]"),
        "check the path: it may name a container image, not the chart",
    )
}
