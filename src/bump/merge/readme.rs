//! Carries a change in what helm-docs prints into a README that was made with another template or other flags.

use diffy::{DiffOptions, Line};

/// Badges share a line, which templates add to. In its place, each is a line that starts with this mark.
const NEXT_BADGE: &str = "\n\u{1}![";

/// None if the README differs from `old` at a place that changes. A section that it lacks stays out.
pub fn carry(readme: &str, old: &str, new: &str) -> Option<String> {
    let [readme, old, new] = [readme, old, new].map(|text| text.replace(") ![", &format!("){NEXT_BADGE}")));
    let patch = DiffOptions::new().set_context_len(old.len()).create_patch(&old, &new);
    let mut lines: Vec<&str> = readme.split_inclusive('\n').collect();
    // Where the next line would be; none in a section that the README lacks.
    let mut cursor = Some(0);
    let (mut follows_known_line, mut has_changed) = (true, false);
    for change in patch.hunks().iter().flat_map(|hunk| hunk.lines()) {
        match (*change, cursor) {
            (Line::Context(line), _) if is_heading(line) => {
                cursor = lines.iter().position(|it| *it == line).map(|at| at + 1);
                follows_known_line = true;
            }
            (_, None) => {}
            (Line::Context("\n"), Some(at)) => cursor = Some(at + usize::from(lines.get(at) == Some(&"\n"))),
            (Line::Context(line), Some(at)) => {
                let found = find_in_section(&lines, at, line);
                (cursor, follows_known_line) = (Some(found.map_or(at, |at| at + 1)), found.is_some());
            }
            (Line::Delete(line), Some(at)) => {
                let found = find_in_section(&lines, at, line)?;
                lines.remove(found);
                (cursor, follows_known_line, has_changed) = (Some(found), true, true);
            }
            (Line::Insert(_), Some(_)) if !follows_known_line => return None,
            (Line::Insert(line), Some(at)) => {
                lines.insert(at, line);
                (cursor, has_changed) = (Some(at + 1), true);
            }
        }
    }
    (has_changed || old == new).then(|| lines.concat().replace(NEXT_BADGE, " !["))
}

/// How many lines two texts do not share.
pub fn distance(one: &str, other: &str) -> usize {
    let patch = DiffOptions::new().set_context_len(0).create_patch(one, other);
    patch.hunks().iter().map(|hunk| hunk.lines().len()).sum()
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#')
}

fn find_in_section(lines: &[&str], from: usize, line: &str) -> Option<usize> {
    let mut section = lines[from..].iter().take_while(|it| **it == line || !is_heading(it));
    section.position(|it| *it == line).map(|offset| from + offset)
}
