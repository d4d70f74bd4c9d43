//! What Argo CD has already, and scripts that serve several kinds, so that there is less to review.

use super::rule::{Rule, Test, Words};
use super::{Contract, lua};
use crate::util::text::glob_matches;

/// The release whose kinds `argocd_kinds.txt` names: a group on each line, then its kinds.
pub const RELEASE: &str = "3.5";

/// Whether Argo CD has a health check of its own for the kind.
pub fn bundles(group: &str, kind: &str) -> bool {
    let mut lines = include_str!("argocd_kinds.txt").lines().filter_map(|line| line.split_once(' '));
    lines.any(|(groups, kinds)| {
        glob_matches(groups, group) && kinds.split(' ').any(|known| known == "*" || known == kind)
    })
}

/// Each kind has a copy of its script in the ConfigMap, so sharing one may not add more to it than this.
const GROWTH_BYTES: usize = 1500;

/// A script for each kind, in order. Kinds that differ only in a few fields get the same one, which asks for the kind.
pub fn scripts(kinds: &[(&str, &Contract)]) -> Vec<String> {
    let mut families: Vec<Family<'_>> = Vec::new();
    let mut places = Vec::new();
    for (kind, contract) in kinds {
        let alone = Family::of(kind, contract);
        match families.iter().enumerate().find_map(|(place, family)| Some((place, family.joined(&alone)?))) {
            Some((place, joined)) => {
                families[place] = joined;
                places.push(place);
            }
            None => {
                places.push(families.len());
                families.push(alone);
            }
        }
    }
    let scripts: Vec<String> = families.iter().map(Family::script).collect();
    places.into_iter().map(|place| scripts[place].clone()).collect()
}

/// Kinds that share a script.
#[derive(Clone)]
struct Family<'a> {
    kinds: Vec<&'a str>,
    first: &'a Contract,
    /// Every kind's rules in that kind's order, each with the kinds that have it.
    rules: Vec<(&'a Rule, Vec<&'a str>)>,
    /// The size of the smallest script that one of them would have alone.
    least_bytes: usize,
}

impl<'a> Family<'a> {
    fn of(kind: &'a str, contract: &'a Contract) -> Self {
        let rules = contract.preliminaries.iter().chain(&contract.rules).map(|rule| (rule, vec![kind])).collect();
        Self { kinds: vec![kind], first: contract, rules, least_bytes: lua::script(contract).len() }
    }

    /// With one more kind, if the two are alike enough.
    fn joined(&self, other: &Self) -> Option<Self> {
        // Two groups may have a kind of one name, which a script could not tell apart.
        if self.first.silence != other.first.silence || self.kinds.contains(&other.kinds[0]) {
            return None;
        }
        let (mut joined, mut next) = (self.clone(), 0);
        joined.kinds.extend(&other.kinds);
        joined.least_bytes = self.least_bytes.min(other.least_bytes);
        for (rule, kinds) in &other.rules {
            match joined.rules[next..].iter().position(|(known, _)| known == rule) {
                Some(skipped) => {
                    next += skipped;
                    joined.rules[next].1.extend(kinds);
                }
                None => joined.rules.insert(next, (rule, kinds.clone())),
            }
            next += 1;
        }
        // A rule about the items of a list cannot ask for the object's kind.
        let can_ask =
            joined.rules.iter().all(|(rule, kinds)| rule.scope.is_empty() || kinds.len() == joined.kinds.len());
        (can_ask && joined.script().len() <= joined.least_bytes + GROWTH_BYTES).then_some(joined)
    }

    fn script(&self) -> String {
        let for_its_kinds = |(rule, kinds): &(&Rule, Vec<&str>)| {
            let mut rule = (*rule).clone();
            if kinds.len() < self.kinds.len() {
                rule.tests.insert(0, Test::among(&["kind"], &[&Words::named("kinds", kinds)]));
            }
            rule
        };
        let rules = self.rules.iter().map(for_its_kinds).collect();
        lua::script(&Contract { preliminaries: Vec::new(), rules, ..self.first.clone() })
    }
}
