//! Whether a package is as `sync` left it, answered from its lock with no download and no render.

use anyhow::Result;

use super::tree::Tree;
use super::{Kptfile, Lock};
use crate::helm::chart::content_digest;
use crate::source::{Fetcher, kpt};
use crate::util::context::Context;
use crate::util::digest::{Digest, Hasher};
use crate::util::text::with_unix_newlines;

/// Of all that decides the generated files, and of those files. `allow`, `health` and comments are not among it.
pub fn digest(context: &Context, tree: &Tree, kptfile: &Kptfile, lock: &Lock) -> Result<Digest> {
    let mut settings = tree.yaml(super::KPTFILE)?;
    if let Some(settings) = settings.as_object_mut() {
        settings.retain(|key, _| !["allow", "health", "merge"].contains(&key.as_str()));
    }
    let mut hasher = Hasher::default();
    hasher.field(settings.to_string()).field(Lock { synced: None, ..lock.clone() }.to_text()?);
    hasher.field(content_digest(&tree.chart_files()?).to_string());
    for path in kpt::PATHS {
        hasher.field(with_unix_newlines(tree.get(path).map_or(&[], |bytes| bytes)));
    }

    let values = kptfile.profiles.values().flat_map(|profile| &profile.values_files);
    let keys =
        lock.pins().filter_map(|pin| pin.source.verify.as_ref()).flat_map(|key| key.keyring.iter().chain(&key.cosign));
    for file in values.map(|file| context.path(file)).chain(keys.map(|file| context.path(file))) {
        // One that cannot be read is for the full check to report.
        hasher.field(with_unix_newlines(&std::fs::read(file).unwrap_or_default()));
    }
    // Their values may be secrets, which a committed digest would let anyone test guesses against.
    for file in &kptfile.render_only.values_files {
        hasher.field([u8::from(context.path(file).is_file())]);
    }
    Ok(hasher.finish())
}

/// Why the lock cannot vouch for the package, if it cannot.
pub fn doubt(context: &Context, tree: &Tree, kptfile: &Kptfile, lock: &Lock) -> Result<Option<String>> {
    let Some(synced) = lock.synced else { return Ok(Some("the lock has no digest of the last sync".to_owned())) };
    if digest(context, tree, kptfile, lock)? != synced || !super::plan::conflict_markers(tree).is_empty() {
        return Ok(Some("a file has changed since the last sync".to_owned()));
    }
    let fetcher = Fetcher::new(context)?;
    let changed = lock.pins().find(|pin| fetcher.may_have_changed_locally(pin));
    Ok(changed.map(|pin| format!("{} has changed", pin.source)))
}
