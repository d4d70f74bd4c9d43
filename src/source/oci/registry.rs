//! One repository of a registry, by the OCI distribution API.

use anyhow::{Context, Result, bail};
use reqwest::header::{self, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use super::manifest::{Descriptor, IMAGE_MANIFEST, Manifest};
use super::reference::{OciReference, version_of};
use crate::helm::chart::Bytes;
use crate::source::address::parse_url;
use crate::source::cache::Blob;
use crate::source::http::{Answer, Call, header_text, redirected};
use crate::source::{Fetcher, version};
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};

/// For manifests, tag lists, tokens and signatures. Registries themselves refuse a larger manifest.
pub const DOCUMENT_BYTES: u64 = 4 << 20;
const TAG_PAGES: usize = 1000;
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json";

pub struct Registry<'a> {
    pub(super) fetcher: &'a Fetcher,
    pub(super) reference: OciReference,
    /// `https://registry/v2/path/`.
    pub(super) base: Url,
    /// Quay, for one, refuses even to look at a new repository for a token that may only pull.
    pub(super) will_push: bool,
}

impl<'a> Registry<'a> {
    pub fn new(fetcher: &'a Fetcher, reference: OciReference) -> Result<Self> {
        let plain = fetcher.context.plain_http || fetcher.http.access()?.allows_plain_http(&reference.host);
        let host = if reference.host == "docker.io" { "registry-1.docker.io" } else { &reference.host };
        let base = parse_url(&format!("{}://{host}/v2/{}/", if plain { "http" } else { "https" }, reference.path))?;
        Ok(Self { fetcher, reference, base, will_push: false })
    }

    fn call(&self, method: Method, path: &[&str]) -> Call {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        Call::new(method, url)
    }

    /// The manifest with this tag or digest, and the digest of the bytes that came.
    pub fn manifest(&self, name: &str) -> Result<Option<(Digest, Manifest)>> {
        let mut call = self.call(Method::GET, &["manifests", name]);
        call.headers.insert(header::ACCEPT, HeaderValue::from_static(ACCEPTED));
        let answer = self.send(call, DOCUMENT_BYTES)?;
        if answer.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let answer = answer.success()?;
        if name.starts_with("sha256:") {
            expect_digest(name.parse()?, &answer.body)?;
        }
        Ok(Some((answer.body.digest, json(&answer)?)))
    }

    pub fn has_manifest(&self, name: &str) -> Result<bool> {
        let mut call = self.call(Method::HEAD, &["manifests", name]);
        let accepted = format!("{ACCEPTED}, application/vnd.docker.distribution.manifest.list.v2+json");
        call.headers.insert(header::ACCEPT, HeaderValue::from_str(&accepted)?);
        let answer = self.send(call, u64::MAX)?;
        Ok(answer.status != StatusCode::NOT_FOUND && answer.success().map(|_| true)?)
    }

    pub fn blob(&self, layer: &Descriptor, limit: u64) -> Result<Blob> {
        let digest: Digest = layer.digest.parse()?;
        if let Some(blob) = self.fetcher.cache.get(digest) {
            return Ok(blob);
        }
        let blob = self.send(self.call(Method::GET, &["blobs", &digest.prefixed()]), limit)?.success()?.body;
        expect_digest(digest, &blob)?;
        Ok(blob)
    }

    /// The manifests that name `subject` as theirs. A registry without the API keeps them under a tag.
    pub fn referrers(&self, subject: Digest) -> Result<Manifest> {
        let answer = self.send(self.call(Method::GET, &["referrers", &subject.prefixed()]), DOCUMENT_BYTES)?;
        match json::<Manifest>(&answer) {
            Ok(index) if !index.manifests().is_empty() => Ok(index),
            _ => Ok(self.manifest(&format!("sha256-{subject}"))?.map(|(_, index)| index).unwrap_or_default()),
        }
    }

    /// The tags that are versions, newest first.
    pub fn versions(&self) -> Result<Vec<String>> {
        let listed: Vec<String> = self.tags()?.iter().map(|tag| version_of(tag)).collect();
        // A number alone is a date or a build, far more often than a chart's version.
        Ok(version::newest_first(listed.iter().map(String::as_str).filter(|tag| tag.contains('.'))))
    }

    pub fn tags(&self) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct Page {
            tags: Option<Vec<String>>,
        }
        let (mut call, mut listed) = (self.call(Method::GET, &["tags", "list"]), Vec::new());
        for _ in 0..TAG_PAGES {
            let answer = self.send(call, DOCUMENT_BYTES)?.success()?;
            listed.extend(json::<Page>(&answer)?.tags.into_iter().flatten());
            match next_page(&answer) {
                Some(next) => call = Call::new(Method::GET, redirected(&answer.url, next)?),
                None => return Ok(listed),
            }
        }
        Err(problem(format!("its list of tags goes on past {TAG_PAGES} pages"), "ask for one exact version"))
    }

    pub fn upload(&self, bytes: Bytes) -> Result<()> {
        let digest = Digest::of(&bytes).prefixed();
        if self.send(self.call(Method::HEAD, &["blobs", &digest]), u64::MAX)?.status.is_success() {
            return Ok(());
        }
        let start = self.call(Method::POST, &["blobs", "uploads", ""]).with_body("application/octet-stream", [].into());
        let started = self.send(start, DOCUMENT_BYTES)?.success()?;
        let location =
            header_text(&started.headers, header::LOCATION).context("the registry gave no upload address")?;
        let mut url = redirected(&started.url, location)?;
        url.query_pairs_mut().append_pair("digest", &digest);
        let finish = Call::new(Method::PUT, url).with_body("application/octet-stream", bytes);
        self.send(finish, DOCUMENT_BYTES)?.success().map(drop)
    }

    pub fn put_manifest(&self, tag: &str, manifest: Bytes) -> Result<()> {
        let call = self.call(Method::PUT, &["manifests", tag]).with_body(IMAGE_MANIFEST, manifest);
        self.send(call, DOCUMENT_BYTES)?.success().map(drop)
    }
}

fn next_page(answer: &Answer) -> Option<&str> {
    let links = answer.headers.get_all(header::LINK).into_iter().filter_map(|links| links.to_str().ok());
    let mut links = links.flat_map(|links| links.split('<')).filter_map(|link| link.split_once('>'));
    links.find(|(_, about)| about.contains("next")).map(|(url, _)| url)
}

fn expect_digest(wanted: Digest, blob: &Blob) -> Result<()> {
    if blob.digest != wanted {
        bail!(problem(
            format!(
                "the registry sent other bytes than were asked for\n  asked  {}\n  sent   {}",
                wanted.prefixed(),
                blob.digest.prefixed()
            ),
            "the registry's storage or a proxy is faulty: tell the registry's owner"
        ));
    }
    Ok(())
}

pub(super) fn json<T: DeserializeOwned>(answer: &Answer) -> Result<T> {
    // The parser's message could quote a token.
    (serde_json::from_reader(answer.body.reader()?).ok())
        .with_context(|| format!("{} did not answer as a registry does", answer.url.origin().ascii_serialization()))
        .help("check the address: a login page or a proxy may have answered in its place")
}
