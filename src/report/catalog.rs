//! What each check is, read from its documentation, so that `explain` and the docs cannot disagree.

use anyhow::Result;

use crate::error::problem;
use crate::text;

const INDEX: &str = include_str!("../../docs/checks/README.md");
const PAGES: &[&str] = &[
    include_str!("../../docs/checks/webhooks.md"),
    include_str!("../../docs/checks/certificates.md"),
    include_str!("../../docs/checks/crds.md"),
    include_str!("../../docs/checks/resources.md"),
    include_str!("../../docs/checks/release.md"),
    include_str!("../../docs/checks/umbrellas.md"),
    include_str!("../../docs/checks/changes.md"),
    include_str!("../../docs/checks/pins.md"),
    include_str!("../../docs/checks/status.md"),
    INDEX,
];

/// A row of the table of checks.
pub struct Entry {
    pub id: &'static str,
    pub summary: &'static str,
}

pub fn entries() -> impl Iterator<Item = Entry> {
    INDEX.lines().filter_map(|row| {
        let (id, rest) = row.strip_prefix("| [`")?.split_once('`')?;
        Some(Entry { id, summary: rest.split('|').nth(1)?.trim() })
    })
}

pub fn find(id: &str) -> Result<Entry> {
    entries().find(|entry| entry.id == id).ok_or_else(|| {
        let ids = || entries().map(|entry| entry.id);
        let help = match text::nearest(id, ids()).or_else(|| ids().find(|known| known.contains(id))) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "`crdpack explain` lists the checks".to_owned(),
        };
        problem(format!("there is no check `{id}`"), help)
    })
}

impl Entry {
    /// Its section of the docs, in Markdown and without the heading.
    pub fn explanation(&self) -> &'static str {
        sections().find(|(id, _)| *id == self.id).map_or(self.summary, |(_, body)| body)
    }
}

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    let sections = PAGES.iter().flat_map(|page| page.split("\n## ").skip(1));
    let titled =
        sections.filter_map(|section| section.split_once('\n')).map(|(title, body)| (title.trim(), body.trim()));
    titled.filter(|(title, _)| title.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_check_in_the_table_has_a_section_on_an_included_page() {
        for Entry { id, .. } in entries() {
            assert!(sections().any(|(documented, _)| documented == id), "{id} has no section");
        }
    }

    #[test]
    fn every_documented_check_is_in_the_table_and_has_the_shape() {
        for (id, body) in sections() {
            assert!(find(id).is_ok(), "{id} is not in the table of docs/checks/README.md");
            assert!(body.contains("**Why.**") && body.contains("**Fix.**"), "{id} lacks its Why or its Fix");
        }
    }
}
