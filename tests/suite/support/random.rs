//! Seeded choices, and a number that changes with each commit.

use super::tools;

/// SplitMix64, so that a seed means the same on every machine.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as usize
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }
}

/// Rotates a sample, so that CI covers all of it over time. It is 0 outside a git checkout.
pub fn of_commit() -> usize {
    let head = std::process::Command::new("git").args(["rev-parse", "HEAD"]).current_dir(tools::repository()).output();
    let hash = head.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    hash.get(..8).and_then(|start| usize::from_str_radix(start, 16).ok()).unwrap_or(0)
}
