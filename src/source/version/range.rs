//! Helm's version ranges.

use anyhow::Result;

use super::{Version, number, split};
use crate::util::error::problem;

/// Alternatives, each a list of bounds that must all hold.
#[derive(Debug, Clone)]
pub struct Range(Vec<Vec<Bound>>);

#[derive(Debug, Clone)]
struct Bound {
    operator: Operator,
    /// With zeros for the parts that are wildcards or missing.
    version: Version,
    /// How many of major, minor and patch are given.
    given: usize,
}

#[derive(Debug, Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

impl Range {
    pub fn parse(text: &str) -> Result<Self> {
        text.split("||").map(bounds).collect::<Option<_>>().map(Self).ok_or_else(|| {
            problem(format!("`{text}` is not a version or a range"), "write it like 1.2.3, 1.2.x, ^1.2 or '>=1.2 <2'")
        })
    }

    /// A pre-release matches only an alternative in which some bound is one too.
    pub fn matches(&self, version: &Version) -> bool {
        self.0.iter().any(|bounds| {
            (!version.is_prerelease() || bounds.iter().any(|bound| bound.version.is_prerelease()))
                && bounds.iter().all(|bound| bound.admits(version))
        })
    }
}

fn bounds(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let mut bounds: Vec<Bound> = Vec::new();
    while let Some(word) = words.next() {
        let version = word.trim_start_matches(['=', '!', '<', '>', '~', '^']);
        let (operator, version) = match &word[..word.len() - version.len()] {
            _ if word == "-" => {
                bounds.last_mut()?.operator = Operator::AtLeast;
                (Operator::AtMost, "")
            }
            "" | "=" => (Operator::Equal, version),
            "!=" => (Operator::NotEqual, version),
            ">" => (Operator::Greater, version),
            ">=" | "=>" => (Operator::AtLeast, version),
            "<" => (Operator::Less, version),
            "<=" | "=<" => (Operator::AtMost, version),
            "~" | "~>" => (Operator::Tilde, version),
            "^" => (Operator::Caret, version),
            _ => return None,
        };
        bounds.push(Bound::parse(operator, if version.is_empty() { words.next()? } else { version })?);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    fn parse(operator: Operator, text: &str) -> Option<Self> {
        let (numbers, pre) = split(text)?;
        let parts: Vec<&str> = numbers.split('.').collect();
        if parts.len() > 3 || !parts.iter().all(|part| matches!(*part, "x" | "X" | "*") || number(part).is_some()) {
            return None;
        }
        let given: Vec<u64> = parts.into_iter().map_while(number).collect();
        let part = |index: usize| given.get(index).copied().unwrap_or(0);
        let version = Version { major: part(0), minor: part(1), patch: part(2), pre, text: text.to_owned() };
        Some(Self { operator, version, given: given.len() })
    }

    fn admits(&self, version: &Version) -> bool {
        let bound = &self.version;
        let (theirs, ours) = ([version.major, version.minor, version.patch], [bound.major, bound.minor, bound.patch]);
        let leading = |parts: usize| theirs[..parts].cmp(&ours[..parts]);
        let from_bound_within = |parts: usize| version >= bound && leading(parts).is_eq();
        // `>1.2` is above every 1.2.x, and `<=1.2` takes them all.
        let order = if matches!(self.given, 1 | 2) { leading(self.given) } else { version.cmp(bound) };
        match self.operator {
            Operator::Equal if self.given < 3 => from_bound_within(self.given),
            Operator::Equal => version == bound,
            Operator::NotEqual => order.is_ne(),
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => version >= bound,
            Operator::Less => version < bound,
            Operator::AtMost => order.is_le(),
            Operator::Tilde if self.given == 3 && ours == [0; 3] => version >= bound,
            Operator::Tilde => from_bound_within(self.given.min(2)),
            Operator::Caret => {
                from_bound_within(ours.iter().position(|part| *part > 0).map_or(self.given, |first| first + 1))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_has_its_edges() {
        for (range, inside, outside) in [
            ("1.2", "1.2.9", "1.3.0"),
            ("~1.2.3", "1.2.9", "1.3.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("^1.2.3", "1.9.0", "1.2.2"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("<=1.2", "1.2.9", "1.3.0"),
            ("!=1.2.x", "1.3.0", "1.2.5"),
            ("1.2 - 1.4.5", "1.4.5", "1.4.6"),
            (">= 1.2, < 2", "1.9.9", "2.0.0"),
            ("1.x || v3.0.0", "3.0.0", "2.0.0"),
            ("*", "0.0.1", "1.0.0-rc.1"),
        ] {
            let matches = |text| Range::parse(range).unwrap().matches(&Version::parse(text).unwrap());
            assert!(matches(inside) && !matches(outside), "{range}");
        }
        for bad in ["", "latest", ">=", "- 1", "1.2.3.4", "1 ||", "<>1"] {
            assert!(Range::parse(bad).is_err(), "{bad}");
        }
    }
}
