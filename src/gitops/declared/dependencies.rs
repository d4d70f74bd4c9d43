//! The graph that `dependsOn` makes. A release is known by its place in the list that the graph was built from.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::DeclaredRelease;

pub struct Dependencies(Vec<Vec<usize>>);

impl Dependencies {
    /// Dependencies on releases that are not listed are left out.
    pub fn new<'a>(releases: impl Iterator<Item = &'a DeclaredRelease<'a>> + Clone) -> Self {
        let waits_for = |release: &DeclaredRelease<'_>| {
            let is_awaited = |key| release.depends_on.contains(&key) || release.comes_after.contains(&key);
            releases.clone().zip(0..).filter(|(other, _)| is_awaited(other.key())).map(|(_, place)| place).collect()
        };
        Self(releases.clone().map(waits_for).collect())
    }

    /// From the places that each place waits for.
    pub fn from_edges(edges: Vec<Vec<usize>>) -> Self {
        Self(edges)
    }

    /// What a release waits for, less what waits for it in turn: waiting for that would never end.
    pub fn earlier_than(&self, release: usize) -> Vec<usize> {
        self.all_of(release).into_iter().filter(|other| !self.all_of(*other).contains(&release)).collect()
    }

    /// What a release waits for, directly or through others.
    pub fn all_of(&self, release: usize) -> BTreeSet<usize> {
        self.search(release).into_keys().collect()
    }

    /// The shortest way from a release back to itself, which comes first.
    pub fn cycle_through(&self, release: usize) -> Option<Vec<usize>> {
        let reached_from = self.search(release);
        let back = |at: &usize| reached_from.get(at).copied().filter(|_| *at != release);
        let mut round: Vec<usize> = std::iter::successors(Some(*reached_from.get(&release)?), back).collect();
        round.reverse();
        Some(round)
    }

    /// Every release after those that it waits for, as far as cycles allow.
    pub fn install_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.0.len()).collect();
        // A release waits for all that its dependency waits for, and for one more.
        order.sort_by_cached_key(|release| self.search(*release).len());
        order
    }

    /// Each release that `start` leads to, with the one before it on the shortest way there.
    fn search(&self, start: usize) -> BTreeMap<usize, usize> {
        let (mut reached_from, mut pending) = (BTreeMap::new(), VecDeque::from([start]));
        while let Some(at) = pending.pop_front() {
            for next in &self.0[at] {
                reached_from.entry(*next).or_insert_with(|| {
                    pending.push_back(*next);
                    at
                });
            }
        }
        reached_from
    }
}
