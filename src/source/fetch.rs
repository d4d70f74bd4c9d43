//! The way from a source to checked bytes, which is the same for every kind.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::address::{self, is_local, local_path};
use super::cache::Blob;
use super::judge;
use super::shape::SourceShape;
use super::signature::{SignedAt, TrustedKey};
use super::spec::SourceKind;
use super::{Download, FetchRequest, Fetcher, Pin, Policy, SourceSpec, local, version};
use crate::helm::chart::{Chart, Files, content_digest};
use crate::util::error::problem;

type Fetched = (Arc<Files>, Blob, Pin);

impl Fetcher {
    pub(super) fn fetch(
        &self,
        spec: &SourceSpec,
        shape: SourceShape,
        locked: Option<&Pin>,
        policy: Policy,
    ) -> Result<Fetched> {
        let fetched = self.request(spec, shape, locked, policy).and_then(|request| self.resolve(&request));
        fetched.with_context(|| format!("cannot fetch {spec}"))
    }

    /// A pin's bytes. Those that have its digest need no unpacking, so they stay on disk whatever their size.
    pub(super) fn fetch_packed(&self, pin: &Pin) -> Result<Blob> {
        let fetch = || {
            let request = self.request(&pin.source, pin.shape(), Some(pin), Policy::default())?;
            if let Some(blob) = self.cache.get(pin.sha256) {
                return Ok(blob);
            }
            let download = self.ask_origin(&request)?;
            if download.blob.digest != pin.sha256 {
                return Ok(self.admit(&request, download, None)?.1);
            }
            self.cache.put(&download.blob)?;
            Ok::<_, anyhow::Error>(download.blob)
        };
        fetch().with_context(|| format!("cannot fetch {}", pin.source))
    }

    /// Whether the pin is of files on this machine, and they do not give it now. Any other origin is not asked.
    pub fn may_have_changed_locally(&self, pin: &Pin) -> bool {
        let Ok(request) = self.request(&pin.source, pin.shape(), Some(pin), Policy::default()) else { return true };
        is_on_this_machine(&request) && !self.resolve(&request).is_ok_and(|(_, _, now)| now.content == pin.content)
    }

    fn request<'a>(
        &self,
        spec: &'a SourceSpec,
        shape: SourceShape,
        locked: Option<&'a Pin>,
        policy: Policy,
    ) -> Result<FetchRequest<'a>> {
        let origin = spec.validate()?;
        let repacks = match origin {
            SourceKind::Git(_) => true,
            SourceKind::Path(path) => shape == SourceShape::Manifests || self.context.path(path).is_dir(),
            SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Url(_) => false,
        };
        let locked = locked.filter(|pin| pin.source.same_release(spec) && pin.shape() == shape);
        Ok(FetchRequest { spec, origin, shape, locked, policy, repacks })
    }

    fn resolve(&self, request: &FetchRequest<'_>) -> Result<Fetched> {
        let local = is_on_this_machine(request);
        let offline = self.context.offline && !local;
        let recalled =
            offline.then(|| self.cache.recall(request.spec)).flatten().filter(|pin| pin.shape() == request.shape);
        let key = request.spec.verify.as_ref().map(|named| TrustedKey::load(&self.context, named)).transpose()?;
        let known = request.locked.or(recalled.as_ref()).filter(|pin| key.as_ref().is_none_or(|key| key.verified(pin)));
        let cached = known.and_then(|pin| Some((pin, self.cached(pin)?)));
        let cached = match cached {
            Some((pin, blob)) if offline || !(local || request.policy.refresh) => {
                return from_cache(request, pin, blob);
            }
            cached => cached,
        };
        match (self.ask_origin(request), cached) {
            (Ok(download), _) => self.admit(request, download, key.as_ref()),
            (Err(error), Some((pin, blob))) if self.is_outage(request, &error) => {
                self.context.warn(format!("using the cached {}, which cannot be checked: {error:#}", request.spec));
                from_cache(request, pin, blob)
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Whether the origin was out of reach, as opposed to holding something else than it did.
    fn is_outage(&self, request: &FetchRequest<'_>, error: &anyhow::Error) -> bool {
        match request.origin {
            SourceKind::Path(path) => !self.context.path(path).exists(),
            SourceKind::Repo { .. } | SourceKind::Oci(_) | SourceKind::Git(_) | SourceKind::Url(_) => {
                error.downcast_ref::<judge::TagMoved>().is_none()
            }
        }
    }

    fn ask_origin(&self, request: &FetchRequest<'_>) -> Result<Download> {
        match request.origin {
            SourceKind::Repo { url, chart } => self.download_from_index(request, url, chart),
            SourceKind::Oci(reference) => self.download_from_registry(request, reference),
            SourceKind::Git(url) => self.download_from_git(request, url),
            SourceKind::Url(url) => self.download_from_url(url),
            SourceKind::Path(path) => Ok(Download {
                signed_at: Some(SignedAt::Beside(path.to_owned())),
                ..local::fetch(&self.context.path(path), request.shape)?.into()
            }),
        }
    }

    fn download_from_url(&self, url: &str) -> Result<Download> {
        let at = self.mirrored(url)?;
        let blob = self.read(&at, None)?;
        Ok(Download { url: Some(address::redacted(url)), signed_at: Some(SignedAt::Beside(at)), ..blob.into() })
    }

    pub(super) fn mirrored(&self, address: &str) -> Result<String> {
        Ok(self.http.access()?.mirrors.apply(address))
    }

    /// The bytes at a URL or a local path, to which any mirror has been applied. `index` is the one that links to them.
    pub(super) fn read(&self, at: &str, index: Option<&str>) -> Result<Blob> {
        if is_local(at) {
            return local::read(&local_path(&self.context, at));
        }
        self.context.status("Fetching", address::redacted(at));
        self.http.download(address::parse_url(at)?, index.and_then(|index| index.parse().ok()), &self.cache)
    }

    fn admit(&self, request: &FetchRequest<'_>, mut download: Download, key: Option<&TrustedKey>) -> Result<Fetched> {
        let FetchRequest { spec, shape, .. } = *request;
        let (files, chart) =
            open(request, &download.blob).map_err(|error| judge::unreadable(request, &download, error))?;
        let mut pin = Pin {
            source: spec.clone(),
            name: chart.as_ref().map(|chart| chart.name().to_owned()),
            version: chart.as_ref().map(|chart| chart.version().to_owned()),
            url: download.url.take(),
            commit: download.commit.take(),
            manifest: download.manifest,
            sha256: download.blob.digest,
            content: content_digest(&files),
            signature: None,
            accepted: Default::default(),
        };
        let cached_files = |digest| shape.unpack(spec, &self.cache.get(digest)?).ok().map(Arc::unwrap_or_clone);
        if let Some(locked) = request.locked {
            pin.accepted.replaces = judge::against_lock(request, locked, &pin, &files, || cached_files(locked.sha256))?;
            match &pin.accepted.replaces {
                Some(old) => self.context.warn(format!("accepting a changed {spec} in place of {old}")),
                None => {
                    // Another version of the compressor must not change the lock while the locked packing is at hand.
                    if pin.sha256 != locked.sha256 {
                        download.blob = self.cache.get(locked.sha256).unwrap_or(download.blob);
                    }
                    pin.sha256 = download.blob.digest;
                    pin.accepted = locked.accepted.clone();
                    // A vendored archive is pinned with no address, which only asking the origin on purpose adds.
                    if locked.url.is_some() || !request.policy.refresh {
                        (pin.url, pin.manifest) = (locked.url.clone(), locked.manifest);
                    }
                }
            }
        }
        if let Some(listed) = download.listed_digest {
            pin.accepted.index_digest = judge::against_index(request, listed, &pin, &files, || cached_files(listed))?;
        }
        if let Some(chart) = &chart {
            self.check_version(request, chart, download.listed_version.as_deref())?;
        }
        pin.signature = key.map(|key| self.verify_signature(key, &download)).transpose()?;
        self.cache.put(&download.blob)?;
        if !is_on_this_machine(request) && pin.accepted.is_empty() {
            self.cache.remember(&pin)?;
        }
        Ok((files, download.blob, pin))
    }

    fn check_version(&self, request: &FetchRequest<'_>, chart: &Chart, listed: Option<&str>) -> Result<()> {
        let mut promises = request.spec.version.as_deref().into_iter().chain(listed);
        let Some(wanted) = promises.find(|wanted| !version::satisfies(chart.version(), wanted)) else { return Ok(()) };
        let (name, found) = (chart.name(), chart.version());
        let help = match request.origin {
            SourceKind::Git(_) if request.locked.is_some() && request.policy.accept_digest => {
                format!("to follow the ref to that version, run `crdpack bump {found}`")
            }
            SourceKind::Git(_) => match self.tag_for_version(request.spec, wanted) {
                Ok(Some(tag)) => format!("the tag {tag} holds chart {wanted}: use that ref"),
                _ => format!("no tag was found with chart {wanted}; to package this one, ask for version {found}"),
            },
            SourceKind::Repo { .. } | SourceKind::Oci(_) => {
                "tell its publisher, and ask for another version".to_owned()
            }
            SourceKind::Url(_) | SourceKind::Path(_) => format!("name the chart {wanted}, or ask for version {found}"),
        };
        Err(problem(format!("it holds the chart {name} {found}, not {wanted}"), help))
    }
}

fn is_on_this_machine(request: &FetchRequest<'_>) -> bool {
    match request.origin {
        SourceKind::Path(at) | SourceKind::Url(at) | SourceKind::Repo { url: at, .. } => is_local(at),
        SourceKind::Oci(_) | SourceKind::Git(_) => false,
    }
}

fn open(request: &FetchRequest<'_>, blob: &Blob) -> Result<(Arc<Files>, Option<Chart>)> {
    let files = request.shape.unpack(request.spec, blob)?;
    let chart = (request.shape == SourceShape::Chart).then(|| Chart::new(files.clone())).transpose()?;
    Ok((files, chart))
}

fn from_cache(request: &FetchRequest<'_>, pin: &Pin, blob: Blob) -> Result<Fetched> {
    let (files, chart) = open(request, &blob)?;
    if content_digest(&files) != pin.content || chart.as_ref().map(Chart::version) != pin.version.as_deref() {
        bail!(problem(
            format!("kptfile.lock does not describe the archive that it pins, {}", pin.sha256.prefixed()),
            "restore kptfile.lock from version control"
        ));
    }
    let signature = pin.signature.clone().filter(|_| request.spec.verify.is_some());
    Ok((files, blob, Pin { source: request.spec.clone(), signature, ..pin.clone() }))
}
