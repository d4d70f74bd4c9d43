//! Reads a name that first appears at run time, such as `GlazeSynchronized` or `CreateFailed`, by its parts.
//!
//! The Lua and the CEL do the same, so this is no more than Lua can do by comparing strings.

use serde_json::Value;

use super::rule::Words;
use super::vocabulary::Row;
use super::words::Meaning;
use crate::k8s::Lookup;

/// A name is read up to its first character that is not among these, which are in ASCII's order.
pub const LETTERS: &str = " -./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ_abcdefghijklmnopqrstuvwxyz";

/// The types that a guessed one is read as. Rules know them as they know any other.
pub const READY: &str = "*Ready";
pub const WORKING: &str = "*Synced";
pub const TROUBLE: &str = "*Failed";

pub fn stand_in(meaning: Meaning) -> Option<&'static str> {
    match meaning {
        Meaning::Ready => Some(READY),
        Meaning::Working => Some(WORKING),
        Meaning::Trouble => Some(TROUBLE),
        Meaning::Finished | Meaning::Busy | Meaning::Paused => None,
    }
}

/// How to read the types of one list of conditions.
#[derive(Debug, PartialEq)]
pub struct Guess {
    /// The types whose meaning is known.
    pub listed: Vec<Words>,
    /// Types that sum the object up, as its kind with `Ready` after it does. With one of them there, nothing else is
    /// guessed: an optional part may well be False in an object that works.
    pub overall: Words,
}

impl Guess {
    /// The type that `condition`, one of `conditions` of an object of `kind`, is read as.
    pub fn read(&self, condition: &Value, conditions: &[Value], kind: &str) -> Option<&'static str> {
        let (name, status, reason) = (condition["type"].as_str()?, &condition["status"], condition["reason"].text());
        let is_own = |name: &str| name.strip_suffix("Ready") == Some(kind);
        let sums_up = |other: &Value| self.overall.has(other["type"].text()) || is_own(other["type"].text());
        if self.listed.iter().any(|set| set.has(name)) {
            return None;
        } else if is_own(name) {
            return Some(READY);
        } else if conditions.iter().any(sums_up) {
            return None;
        }
        let is_good = tails(name).any(|tail| Row::GoodEnding.has(tail));
        let is_bad = if is_good { says(name, Row::Negation.words()) } else { fails(name) };
        if is_bad {
            return Some(TROUBLE);
        }
        // A part is often False while it starts, so only its reason can make that a failure.
        (if status == "False" { fails(reason) } else { is_good }).then_some(WORKING)
    }
}

pub fn fails(name: &str) -> bool {
    says(name, Row::BadPart.words()) && !says(name, Row::Excuse.words())
}

/// Whether one of the words is in the name, with no lower-case letter after it.
fn says(name: &str, words: &[&str]) -> bool {
    let ends_there = |rest: &str| rest.bytes().next().is_none_or(|next| next < b'`');
    tails(name).any(|tail| words.iter().any(|word| tail.strip_prefix(*word).is_some_and(ends_there)))
}

fn tails(name: &str) -> impl Iterator<Item = &str> {
    let readable = name.find(|c: char| !LETTERS.contains(c)).unwrap_or(name.len());
    (0..readable).map(|start| &name[start..])
}
