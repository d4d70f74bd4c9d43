//! Carrying local edits across an upstream release. No I/O.
//!
//! A fork's files merge three ways against the locked original, as text, since templates are not YAML. Plain merging
//! conflicts on nearly every real release, so the files whose meaning is known have rules of their own.

mod annotation;
mod begun;
mod by_value;
pub mod changelog;
mod entries;
mod follow;
mod image;
mod keyed;
mod lines;
mod moves;
pub mod nesting;
pub mod readme;
mod removed;
mod retag;
#[cfg(test)]
mod tests;
mod version_line;

use std::collections::{BTreeSet, HashSet};

pub use begun::undo_moves;
pub use follow::Follow;
pub use lines::{Text, settled, with_edits};
pub use moves::{Followed, Move};
pub use retag::Retag;

use crate::helm::chart::{Bytes, Files};
use crate::util::text::{glob_matches, with_unix_newlines};
use keyed::MergedFile;
use lines::marked;

/// The files that tools write, unless `merge.generated` lists others.
pub const GENERATED: &[&str] =
    &["Chart.lock", "requirements.lock", "README.md", "charts/*/README.md", "*__snapshot__/*", "*.snap"];

/// The three versions of something.
#[derive(Debug, Clone, Copy)]
pub struct Sides<T> {
    /// Upstream's, as it was locked.
    pub base: T,
    pub ours: T,
    /// Upstream's new one.
    pub theirs: T,
}

impl<T> Sides<T> {
    fn map<U>(self, mut change: impl FnMut(T) -> U) -> Sides<U> {
        Sides { base: change(self.base), ours: change(self.ours), theirs: change(self.theirs) }
    }

    fn as_ref(&self) -> Sides<&T> {
        Sides { base: &self.base, ours: &self.ours, theirs: &self.theirs }
    }

    /// The side to take if no more than one has something to say, going by `key`.
    fn pick_by<K: PartialEq>(self, key: impl Fn(&T) -> K) -> Option<T> {
        let Sides { base, ours, theirs } = self.as_ref().map(key);
        if theirs == base || theirs == ours { Some(self.ours) } else { (ours == base).then_some(self.theirs) }
    }

    fn pick(self) -> Option<T>
    where
        T: PartialEq + Copy,
    {
        self.pick_by(|side| *side)
    }
}

#[derive(Debug, Default)]
pub struct Merged {
    pub files: Files,
    /// Every file that took more than a copy, in order.
    pub events: Vec<Event>,
}

#[derive(Debug, PartialEq)]
pub struct Event {
    pub path: String,
    pub kind: EventKind,
    pub what: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    /// Both sides' edits are in the result.
    Merged,
    /// A rule chose between the sides.
    Decided,
    /// The file holds git's markers.
    Conflict,
}

pub fn merge<P: AsRef<str>>(trees: Sides<&Files>, generated: &[P]) -> Merged {
    let mut merged = Merged::default();
    let (mut base, mut ours, mut theirs) = (trees.base.clone(), trees.ours.clone(), trees.theirs.clone());
    for dependency in removed::settle(trees, &mut base, &mut theirs) {
        let what = format!("the dependency {} stays removed; upstream has {}", dependency.key(), dependency.version);
        merged.record("Chart.yaml", EventKind::Decided, what);
    }
    let trees = Sides { theirs: &theirs, ..trees };
    for (from, to) in renames(trees) {
        for files in [&mut base, &mut ours] {
            let bytes = files.remove(from);
            files.extend(bytes.map(|bytes| (to.to_owned(), bytes)));
        }
        merged.record(to, EventKind::Decided, format!("upstream renamed {from} to this, and our edits follow it"));
    }
    let trees = Sides { base: &base, ours: &ours, theirs: trees.theirs };
    let paths: BTreeSet<&String> = trees.ours.keys().chain(trees.theirs.keys()).collect();
    for path in paths {
        let is_generated = generated.iter().any(|pattern| glob_matches(pattern.as_ref(), path));
        let bytes = merged.file(path, trees.map(|files| files.get(path)), is_generated);
        merged.files.extend(bytes.map(|bytes| (path.clone(), bytes)));
    }
    merged
}

impl Merged {
    pub fn conflicts(&self) -> impl Iterator<Item = &Event> {
        self.events.iter().filter(|event| event.kind == EventKind::Conflict)
    }

    fn record(&mut self, path: &str, kind: EventKind, what: impl Into<String>) {
        self.events.push(Event { path: path.to_owned(), kind, what: what.into() });
    }

    fn file(&mut self, path: &str, sides: Sides<Option<&Bytes>>, is_generated: bool) -> Option<Bytes> {
        // A release leaves out a .helmignore that names itself, and without ours we would pack what it hides.
        if path == ".helmignore" && sides.theirs.is_none() {
            return sides.ours.cloned();
        }
        // A checkout with git's `autocrlf` has not edited anything.
        if let Some(picked) = sides.pick_by(|side| side.map(|bytes| with_unix_newlines(bytes))) {
            if is_generated && sides.ours.is_some() && picked != sides.ours {
                self.record(path, EventKind::Decided, "generated: taken from upstream");
            }
            let is_converted = sides.ours.zip(sides.base).is_some_and(|(ours, base)| ours != base);
            return match (picked.and_then(|bytes| Text::read(bytes)), sides.ours.and_then(|bytes| Text::read(bytes))) {
                (Some(theirs), Some(ours)) if is_converted && picked != sides.ours => Some(ours.write(&theirs.lines)),
                _ => picked.cloned(),
            };
        }
        if is_generated {
            // One that we removed stays removed.
            sides.ours?;
            self.record(path, EventKind::Decided, "generated: taken from upstream in place of ours");
            return sides.theirs.cloned();
        }
        let texts = sides.map(|side| Text::read(side.map_or(&[], |bytes| bytes)));
        let Sides { base: Some(base), ours: Some(ours), theirs: Some(theirs) } = texts else {
            return self.binary_conflict(path, sides);
        };
        let texts = Sides { base: &*base.lines, ours: &*ours.lines, theirs: &*theirs.lines };
        let lines = match (sides.ours, sides.theirs) {
            (None, _) => self.conflict(path, "we removed it, and upstream changed it", marked(texts)),
            (_, None) => self.conflict(path, "we changed it, and upstream removed it", marked(texts)),
            _ => self.text(path, texts),
        };
        Some(ours.write(&lines))
    }

    fn text(&mut self, path: &str, texts: Sides<&str>) -> String {
        let kind = MergedFile::of(path);
        if let Some((text, events)) = kind.and_then(|kind| keyed::merge(texts, kind)) {
            if events.is_empty() {
                self.record(path, EventKind::Merged, "merged by key");
            }
            events.into_iter().for_each(|(kind, what)| self.record(path, kind, what));
            return text;
        }
        match lines::merge(texts) {
            Ok(text) if kind.is_some() && crate::yaml::parse_all(&text).is_err() => {
                self.conflict(path, "the two sides' edits do not make valid YAML together", marked(texts))
            }
            Ok(text) => {
                self.record(path, EventKind::Merged, "merged");
                text
            }
            Err(text) => self.conflict(path, "we and upstream changed the same lines", text),
        }
    }

    fn conflict(&mut self, path: &str, why: &str, text: String) -> String {
        self.record(path, EventKind::Conflict, why);
        text
    }

    /// Markers would ruin the file, so they go beside it, where they block the package all the same.
    fn binary_conflict(&mut self, path: &str, sides: Sides<Option<&Bytes>>) -> Option<Bytes> {
        let (notice, theirs) = (format!("{path}.conflict"), format!("{path}.upstream"));
        let lines = Sides {
            base: String::new(),
            ours: if sides.ours.is_some() { format!("ours is {path}") } else { format!("we removed {path}") },
            theirs: if sides.theirs.is_some() {
                format!("upstream's is {theirs}")
            } else {
                "upstream removed it".into()
            },
        };
        let why = format!("we and upstream both changed {path}, which is not text; keep one, and delete this file");
        let text = self.conflict(&notice, &why, marked(lines.as_ref().map(String::as_str)));
        self.files.insert(notice, text.into_bytes().into());
        self.files.extend(sides.theirs.map(|bytes| (theirs, bytes.clone())));
        sides.ours.cloned()
    }
}

/// The files that we edited and upstream moved: as for git, a new file that shares more than half their lines.
fn renames(trees: Sides<&Files>) -> Vec<(&str, &str)> {
    fn lines(bytes: &[u8]) -> HashSet<&str> {
        str::from_utf8(bytes).unwrap_or_default().lines().map(str::trim).collect()
    }
    let is_new = |path: &String| !trees.base.contains_key(path) && !trees.ours.contains_key(path);
    let mut added: Vec<(&String, &Bytes)> = trees.theirs.iter().filter(|(path, _)| is_new(path)).collect();
    let mut renames = Vec::new();
    for (path, base) in trees.base.iter().filter(|(path, _)| !trees.theirs.contains_key(*path)) {
        if trees.ours.get(path).is_none_or(|ours| with_unix_newlines(ours) == with_unix_newlines(base)) {
            continue;
        }
        let old = lines(base);
        let likeness = |new: HashSet<&str>| 100 * new.intersection(&old).count() / old.len().max(new.len()).max(1);
        let best = added.iter().enumerate().map(|(index, (_, bytes))| (likeness(lines(bytes)), index)).max();
        if let Some((_, index)) = best.filter(|(percent, _)| *percent > 50) {
            renames.push((path.as_str(), added.remove(index).0.as_str()));
        }
    }
    renames
}
