//! Which of an image's tags are releases of the same flavour, and their order.

use std::sync::LazyLock;

use regex::Regex;

use crate::util::text::pattern;

/// Such as `v1.2.3-debian-12-r4`: a prefix, a version, a flavour and the number of a rebuild.
static TAG: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^([A-Za-z_-]*)([0-9]+(?:\.[0-9]+)*)([-_].*?)??(?:(-r?)([0-9]+))?$"));

struct TagVersion<'a> {
    prefix: &'a str,
    flavour: &'a str,
    /// What stands before the number of a rebuild.
    rebuild: &'a str,
    numbers: Vec<u64>,
}

impl<'a> TagVersion<'a> {
    fn parse(tag: &'a str) -> Option<Self> {
        let parts = TAG.captures(tag)?;
        let part = |index: usize| parts.get(index).map_or("", |it| it.as_str());
        let numbers = part(2).split('.').chain(parts.get(5).map(|it| it.as_str()));
        let numbers = numbers.map(|number| number.parse().ok()).collect::<Option<_>>()?;
        Some(Self { prefix: part(1), flavour: part(3), rebuild: part(4), numbers })
    }

    fn is_like(&self, other: &Self) -> bool {
        let is_date = |it: &Self| it.numbers[0] >= 1000;
        (self.prefix, self.flavour, self.rebuild) == (other.prefix, other.flavour, other.rebuild)
            && self.numbers.len() == other.numbers.len()
            && is_date(self) == is_date(other)
    }
}

/// The tags of one flavour on each side of a tag, newest first.
pub struct Neighbours {
    pub newer: Vec<String>,
    pub older: Vec<String>,
}

pub fn is_version(tag: &str) -> bool {
    TagVersion::parse(tag).is_some()
}

pub fn neighbours(tag: &str, listed: &[String]) -> Neighbours {
    let mut found = Neighbours { newer: Vec::new(), older: Vec::new() };
    let Some(current) = TagVersion::parse(tag) else { return found };
    let mut alike: Vec<(TagVersion<'_>, &String)> = listed
        .iter()
        .filter_map(|tag| Some((TagVersion::parse(tag).filter(|it| it.is_like(&current))?, tag)))
        .collect();
    alike.sort_by(|(one, _), (other, _)| other.numbers.cmp(&one.numbers));
    for (release, tag) in alike {
        match release.numbers.cmp(&current.numbers) {
            std::cmp::Ordering::Greater => found.newer.push(tag.clone()),
            std::cmp::Ordering::Less => found.older.push(tag.clone()),
            std::cmp::Ordering::Equal => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tags_of_the_same_form_are_newer() {
        let listed = "v1.10.0 v1.9.1 1.11.0 v1.12 v1.12.0-ubi v2.0.0-rc.1 v2024.1.1 latest 7.2.0-debian-12-r10 \
                      7.2.0-debian-12-r2 7.3.0-debian-11-r0 sha256-12ab.sig";
        let listed: Vec<String> = listed.split_whitespace().map(str::to_owned).collect();
        assert_eq!(neighbours("v1.9.0", &listed).newer, ["v1.10.0", "v1.9.1"]);
        assert_eq!(neighbours("v1.9.0-ubi", &listed).newer, ["v1.12.0-ubi"]);
        assert_eq!(neighbours("7.2.0-debian-12-r9", &listed).newer, ["7.2.0-debian-12-r10"]);
        assert!(neighbours("latest", &listed).newer.is_empty());
    }
}
