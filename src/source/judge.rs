//! Compares what an origin gave with what was promised for it: by the index, by the lock and by the request.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, bail};

use super::{Download, FetchRequest, Pin};
use crate::helm::chart::{Files, content_digest};
use crate::util::digest::Digest;
use crate::util::error::{help_of, problem};
use crate::util::text::some_of;

const HOW_TO_ACCEPT: &str =
    "find out why; to trust the new bytes, run again with --accept-digest, which the lock records";

/// Marks a failure to read a tag that no longer names what is locked, which the cache must not paper over.
#[derive(Debug)]
pub struct TagMoved {
    pub locked: String,
    pub found: String,
}

impl fmt::Display for TagMoved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the tag has moved from {} to {} since it was locked", self.locked, self.found)
    }
}

/// Checks the digest that an index lists. Gives it back if it is wrong and accepted.
pub fn against_index(
    request: &FetchRequest<'_>,
    listed: Digest,
    found: &Pin,
    files: &Files,
    earlier: impl FnOnce() -> Option<Files>,
) -> Result<Option<Digest>> {
    if listed == found.sha256 {
        return Ok(None);
    }
    let on_record = request.locked.is_some_and(|pin| pin.accepted.index_digest == Some(listed));
    if on_record || request.policy.accept_digest {
        return Ok(Some(listed));
    }
    let verdict = match earlier() {
        Some(old) => what_changed(content_digest(&old), Some(old), found, files),
        None => "cannot tell whether the files changed or only the packing: the listed archive is not in the cache"
            .to_owned(),
    };
    bail!(problem(
        format!(
            "the archive does not have the digest that the index lists\n  index    {}\n  archive  {}\n  {verdict}",
            listed.prefixed(),
            found.sha256.prefixed()
        ),
        HOW_TO_ACCEPT
    ))
}

/// Checks the lock. Gives what was locked if it differs and that is accepted.
pub fn against_lock(
    request: &FetchRequest<'_>,
    locked: &Pin,
    found: &Pin,
    files: &Files,
    earlier: impl FnOnce() -> Option<Files>,
) -> Result<Option<String>> {
    let digests = |old: Digest, new: Digest| (old != new).then(|| (old.prefixed(), new.prefixed()));
    let commits = locked.commit.clone().zip(found.commit.clone()).filter(|(old, new)| old != new);
    let manifests = locked.manifest.zip(found.manifest).and_then(|(old, new)| digests(old, new));
    let bytes = digests(locked.sha256, found.sha256).filter(|_| !request.repacks || locked.content != found.content);
    let (what, (old, new)) = match (commits, bytes, manifests) {
        (Some(commits), _, _) => ("the tag has moved since it was locked", commits),
        (_, Some(bytes), _) => ("its digest does not match kptfile.lock", bytes),
        (_, _, Some(manifests)) => ("its OCI manifest does not match kptfile.lock", manifests),
        _ => return Ok(None),
    };
    if request.policy.accept_digest {
        return Ok(Some(old));
    }
    let verdict = match locked.sha256 == found.sha256 {
        true => "the files are the same".to_owned(),
        false => what_changed(locked.content, earlier(), found, files),
    };
    bail!(problem(format!("{what}\n  locked  {old}\n  found   {new}\n  {verdict}"), HOW_TO_ACCEPT))
}

/// Adds both digests to the reason that bytes cannot be read, if they are not the ones that were promised.
pub fn unreadable(request: &FetchRequest<'_>, download: &Download, error: anyhow::Error) -> anyhow::Error {
    let promised =
        request.locked.map(|pin| ("locked", pin.sha256)).or(download.listed_digest.map(|listed| ("index ", listed)));
    let Some((by, digest)) = promised.filter(|(_, digest)| *digest != download.blob.digest) else { return error };
    problem(
        format!(
            "its digest does not match, and {error:#}\n  {by}  {}\n  found   {}",
            digest.prefixed(),
            download.blob.digest.prefixed()
        ),
        help_of(&error).unwrap_or("tell its publisher"),
    )
}

fn what_changed(old_content: Digest, old_files: Option<Files>, found: &Pin, files: &Files) -> String {
    match old_files {
        _ if old_content == found.content => "the files are the same: only the packing changed".to_owned(),
        Some(old) => {
            let paths: BTreeSet<&String> = old.keys().chain(files.keys()).collect();
            let changed = paths.into_iter().filter(|path| old.get(*path) != files.get(*path));
            format!("files changed: {}", some_of(changed, 8))
        }
        None => "files changed, not only the packing".to_owned(),
    }
}
