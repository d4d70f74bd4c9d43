//! Versions and ranges by Helm's rules, which are neither strict SemVer nor Cargo's.

mod range;

use std::cmp::{Ordering, Reverse};
use std::fmt;

use anyhow::Result;
pub use range::Range;
use semver::Prerelease;

use crate::util::error::problem;

/// Ordered by precedence, in which build metadata and spelling play no part. Displayed as it was written.
#[derive(Debug, Clone)]
pub struct Version {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    pre: Prerelease,
    text: String,
}

impl Version {
    /// Accepts a `v` prefix, leading zeros and missing parts: `v1.2`, `2024.01.05`.
    pub fn parse(text: &str) -> Option<Self> {
        let (numbers, pre) = split(text)?;
        let mut parts = numbers.split('.').map(number);
        let mut next = || parts.next().unwrap_or(Some(0));
        let version = Self { major: next()?, minor: next()?, patch: next()?, pre, text: text.to_owned() };
        parts.next().is_none().then_some(version)
    }

    pub fn is_prerelease(&self) -> bool {
        !self.pre.is_empty()
    }

    fn precedence(&self) -> (u64, u64, u64, &Prerelease) {
        (self.major, self.minor, self.patch, &self.pre)
    }
}

/// The dotted numbers and the pre-release, less the prefix and build metadata.
fn split(text: &str) -> Option<(&str, Prerelease)> {
    let rest = match without_v(text).split_once('+') {
        Some((rest, build)) => {
            semver::BuildMetadata::new(build).ok().filter(|build| !build.is_empty()).and(Some(rest))?
        }
        None => without_v(text),
    };
    match rest.split_once('-') {
        Some((numbers, pre)) => Some((numbers, Prerelease::new(pre).ok().filter(|pre| !pre.is_empty())?)),
        None => Some((rest, Prerelease::EMPTY)),
    }
}

fn number(digits: &str) -> Option<u64> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

pub fn without_v(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence().cmp(&other.precedence())
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.precedence() == other.precedence()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Whether `version` is the one that `wanted` names, or lies in that range.
pub fn satisfies(version: &str, wanted: &str) -> bool {
    without_v(version) == without_v(wanted)
        || Version::parse(version)
            .zip(Range::parse(wanted).ok())
            .is_some_and(|(version, range)| range.matches(&version))
}

/// The releases after `current`, within `range`. With no range, only a pre-release moves on to another.
pub fn newer(mut listed: Vec<String>, current: &str, range: Option<&str>) -> Vec<String> {
    let current = Version::parse(current);
    let takes_any = range.is_none() && current.as_ref().is_some_and(Version::is_prerelease);
    listed.retain(|it| Version::parse(it) > current && (takes_any || satisfies(it, range.unwrap_or("*"))));
    listed
}

/// Drops what is not a version, and repeats. Of equal versions, the first listed stays first.
pub(super) fn newest_first<'a>(listed: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    let mut versions: Vec<_> = listed.into_iter().filter_map(Version::parse).map(Reverse).collect();
    versions.sort();
    let mut texts: Vec<String> = versions.into_iter().map(|version| version.0.text).collect();
    texts.dedup();
    texts
}

/// Helm's choice among `versions`, which are newest first: the same text, else the highest in the range.
pub(super) fn choose<'a>(versions: &'a [String], wanted: Option<&str>, owner: &str) -> Result<&'a str> {
    let asked = wanted.unwrap_or("*");
    if let Some(exact) = versions.iter().find(|version| *version == asked) {
        return Ok(exact);
    }
    let range = Range::parse(asked);
    let in_range = |text: &&String| {
        range.as_ref().is_ok_and(|range| Version::parse(text).is_some_and(|version| range.matches(&version)))
    };
    versions.iter().find(in_range).map(String::as_str).ok_or_else(|| {
        let cause = match wanted {
            Some(wanted) => format!("{owner} has no version {wanted}"),
            None => format!("{owner} has no stable version"),
        };
        let is_prerelease_in_range = |text: &&String| {
            let release = Version::parse(text).map(|version| Version { pre: Prerelease::EMPTY, ..version });
            release.zip(range.as_ref().ok()).is_some_and(|(release, range)| range.matches(&release))
        };
        let nearest = format!("the nearest are {}", nearest(versions, asked).join(", "));
        match versions.iter().find(is_prerelease_in_range) {
            _ if versions.is_empty() => problem(cause, "check the name: it has no versions at all"),
            Some(found) => problem(
                cause,
                format!("{nearest}. Helm takes {found} for a pre-release: name it exactly, or use a range such as `>=1.0.0-0`"),
            ),
            None => problem(cause, nearest),
        }
    })
}

/// A few of `versions` on either side of where `wanted` would stand.
fn nearest<'a>(versions: &'a [String], wanted: &str) -> &'a [String] {
    const SHOWN: usize = 5;
    let wanted = Version::parse(wanted.trim_start_matches(['^', '~', '>', '<', '=', ' ']));
    let newer = |text: &String| wanted.is_some() && Version::parse(text) > wanted;
    let start = versions.partition_point(newer).saturating_sub(SHOWN / 2).min(versions.len().saturating_sub(SHOWN));
    &versions[start..versions.len().min(start + SHOWN)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::util::error::help_of;

    #[test]
    fn accepts_what_helm_accepts() {
        for text in ["v1.2.3", "1.2", "1", "01.2.3", "2024.01.05", "1.2.3-bb.0+a.b"] {
            assert!(Version::parse(text).is_some(), "{text}");
        }
        for text in ["1.2.3.4", "1.2.3-01", "1.2.3_a", "latest", "", "1.", "1.2.3-", "1.2.3+", "1.+2"] {
            assert!(Version::parse(text).is_none(), "{text}");
        }
    }

    #[test]
    fn chooses_as_helm_does() {
        let listed = "0.8.0+a 0.9 v1.1.0 1.2.1-alpha.1 1.2.3-bb.2 1.2.3-bb.10 1.2.3 1.2.4 1.3.0-bb.1 1.3.0-rc.1 latest";
        let versions = newest_first(listed.split(' '));
        for (wanted, chosen) in [
            ("1.1.0", Some("v1.1.0")),
            ("0.9.0", Some("0.9")),
            ("0.8.0+zz", Some("0.8.0+a")),
            ("*", Some("1.2.4")),
            ("1.2.x-bb.0", Some("1.2.4")),
            ("x-bb.0", Some("1.3.0-rc.1")),
            ("^1.0.0-0", Some("1.3.0-rc.1")),
            (">=1.2.3-0 <1.3.0", Some("1.3.0-rc.1")),
            (">=1.2.3-0 <1.2.3", Some("1.2.3-bb.10")),
            ("<0.1.0-0 || >1.2.4", None),
            ("1.2.3-bb.x", None),
            ("1.2.3-bb.*", None),
        ] {
            assert_eq!(choose(&versions, Some(wanted), "it").ok(), chosen, "{wanted}");
        }
    }

    #[test]
    fn says_why_a_suffixed_version_is_in_no_range() {
        let versions = ["2.18.0-bb.0".to_owned()];
        let is_explained =
            |wanted| help_of(&choose(&versions, wanted, "it").unwrap_err()).unwrap().contains("pre-release");
        assert_eq!([None, Some("2.x"), Some("3.x")].map(is_explained), [true, true, false]);
        assert!(choose(&versions, Some(">=1.0.0-0"), "it").is_ok());
    }

    #[test]
    fn lists_the_neighbours_of_a_missing_version() {
        let versions: Vec<String> = (1..20).rev().map(|minor| format!("1.{minor}.0")).collect();
        let error = choose(&versions, Some("1.9.5"), "it").unwrap_err();
        assert_eq!(help_of(&error), Some("the nearest are 1.11.0, 1.10.0, 1.9.0, 1.8.0, 1.7.0"));
    }
}
