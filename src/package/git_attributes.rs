//! Marks the generated files in `.gitattributes`, so that GitHub and GitLab fold them in a review.

use anyhow::Result;

use super::Lock;
use super::tree::{Tree, in_chart};
use crate::helm::chart::is_manifest;
use crate::util::context::Context;

pub const FILE: &str = ".gitattributes";
const MARKS: &str = "linguist-generated gitlab-generated";

/// The lock stays unmarked: its pins are what a reviewer approves. So do archives, which have no diff to fold.
pub fn patterns(tree: &Tree, lock: &Lock) -> Vec<String> {
    let pattern = |path: &String| {
        if path
            .strip_prefix(&in_chart("templates/"))
            .is_some_and(|it| it.trim_start_matches('_').starts_with("crdpack-"))
        {
            return in_chart("templates/*crdpack-*");
        }
        let Some((above, _)) = path.split_once("/crds/") else { return path.clone() };
        let folder = format!("{above}/crds/");
        let mut beside = tree.files().keys().filter(|it| it.starts_with(&folder) && is_manifest(it));
        // A pattern also covers the CRDs of later releases.
        if beside.all(|it| lock.files.contains_key(it)) { format!("{folder}*.yaml") } else { path.clone() }
    };
    let is_text = |path: &&String| !path.ends_with(".tgz") && **path != in_chart("Chart.lock");
    let mut patterns: Vec<String> = lock.files.keys().filter(is_text).map(pattern).collect();
    patterns.dedup();
    patterns
}

/// Adds the `patterns` that the file does not have, whatever attributes it gives them.
pub fn mark(context: &Context, tree: &mut Tree, patterns: &[String]) -> Result<()> {
    if context.path(FILE).is_symlink() {
        return Ok(());
    }
    tree.include(FILE)?;
    tree.edit(FILE, |text| {
        let (mut text, newline) = (text.to_owned(), if text.contains("\r\n") { "\r\n" } else { "\n" });
        for pattern in patterns.iter().map(|it| it.replace(' ', "[[:space:]]")) {
            if !text.lines().any(|line| line.split_whitespace().next() == Some(&pattern)) {
                let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
                text += &format!("{gap}{pattern} {MARKS}{newline}");
            }
        }
        Ok(text)
    })
}
