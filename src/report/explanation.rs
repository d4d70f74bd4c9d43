//! A check's section of the manual, so that `explain` and the docs cannot disagree.

use super::CheckId;

const INDEX: &str = include_str!("../../docs/checks/README.md");
const PAGES: &[&str] = &[
    include_str!("../../docs/checks/webhooks.md"),
    include_str!("../../docs/checks/certificates.md"),
    include_str!("../../docs/checks/crds.md"),
    include_str!("../../docs/checks/resources.md"),
    include_str!("../../docs/checks/release.md"),
    include_str!("../../docs/checks/umbrellas.md"),
    include_str!("../../docs/checks/upgrades.md"),
    include_str!("../../docs/checks/changes.md"),
    include_str!("../../docs/checks/pins.md"),
    include_str!("../../docs/checks/status.md"),
    include_str!("../../docs/checks/rehearsal.md"),
    include_str!("../../docs/checks/live.md"),
    INDEX,
];

impl CheckId {
    /// In Markdown, without the heading.
    pub fn explanation(self) -> &'static str {
        sections().find(|(id, _)| *id == self.name()).map_or(self.summary(), |(_, body)| body)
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
    fn the_manual_lists_and_explains_every_check_and_no_other() {
        for check in CheckId::ALL {
            let row = INDEX.lines().find(|row| row.starts_with(&format!("| [`{check}`]")));
            assert!(row.is_some_and(|row| row.ends_with(&format!("| {} |", check.summary()))), "{check}: {row:?}");
            assert!(["**Why.**", "**Fix.**"].iter().all(|part| check.explanation().contains(part)), "{check}");
        }
        assert_eq!(sections().count(), CheckId::ALL.len());
        assert_eq!(INDEX.lines().filter(|row| row.starts_with("| [`")).count(), CheckId::ALL.len());
    }
}
