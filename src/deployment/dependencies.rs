//! The graph that `dependsOn` makes. A release is known by its place in the list that the graph was built from.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::Deployment;

pub struct Dependencies(Vec<Vec<usize>>);

impl Dependencies {
    /// Dependencies on releases that are not listed are left out.
    pub fn new<'a>(releases: impl Iterator<Item = &'a Deployment<'a>> + Clone) -> Self {
        let places: BTreeMap<_, usize> = releases.clone().map(Deployment::key).zip(0..).collect();
        Self(
            releases
                .map(|release| release.depends_on.iter().filter_map(|key| places.get(key).copied()).collect())
                .collect(),
        )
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
