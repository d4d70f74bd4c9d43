//! Fits a report into one comment, and says what it leaves out.

use std::collections::BTreeMap;

use super::Severity;
use crate::util::text::{count, some_of};

/// GitHub takes 65,536 characters and GitLab more. This leaves room for the verdict, and for a job's own lines.
const MOST_BYTES: usize = 56_000;

/// From what is kept first to what is kept last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ReportPart {
    Summary,
    Fault(Severity),
    ObjectList,
    Diff,
    Table,
    Note,
}

/// Keeps the order of the blocks. Gives the text, and a sentence on what did not fit.
pub fn fit(blocks: &[(ReportPart, String)]) -> (String, Option<String>) {
    let mut by_rank: Vec<usize> = (0..blocks.len()).collect();
    by_rank.sort_by_key(|index| blocks[*index].0);
    let mut is_kept = vec![false; blocks.len()];
    let mut left_out: BTreeMap<&str, usize> = BTreeMap::new();
    let mut room = MOST_BYTES;
    for index in by_rank {
        let (part, text) = &blocks[index];
        if text.len() <= room {
            room -= text.len();
            is_kept[index] = true;
        } else {
            *left_out.entry(noun(*part)).or_default() += 1;
        }
    }
    let text = blocks.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|((_, text), _)| text.as_str()).collect();
    let what = some_of(left_out.iter().map(|(noun, number)| count(*number, noun)), usize::MAX);
    let cut =
        (!left_out.is_empty()).then(|| format!("Left out to fit one comment: {what}. `--format json` has it all."));
    (text, cut)
}

fn noun(part: ReportPart) -> &'static str {
    match part {
        ReportPart::Fault(severity) => severity.name(),
        ReportPart::Note => "note",
        ReportPart::Diff => "diff",
        ReportPart::Summary | ReportPart::ObjectList | ReportPart::Table => "list",
    }
}
