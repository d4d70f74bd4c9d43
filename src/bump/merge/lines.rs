//! Merging by line, and git's conflict markers.

use anyhow::Context;
use diffy::{IncompleteHunkStyle, MergeOptions};

use super::Sides;
use crate::helm::chart::{Bytes, Files};
use crate::util::text::BOM;

/// A text file, apart from how its editor saved it.
pub struct Text {
    /// With `\n` between them.
    pub lines: String,
    crlf: bool,
    bom: bool,
}

impl Text {
    /// None for a binary file.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes.strip_prefix(BOM).unwrap_or(bytes)).ok().filter(|text| !text.contains('\0'))?;
        let crlf = text.matches("\r\n").count() * 2 > text.matches('\n').count();
        Some(Self { lines: text.replace("\r\n", "\n"), crlf, bom: bytes.starts_with(BOM) })
    }

    /// Other lines, saved in the same way.
    pub fn write(&self, lines: &str) -> Bytes {
        let text = lines.replace('\n', if self.crlf { "\r\n" } else { "\n" });
        [if self.bom { BOM } else { &[] }, text.as_bytes()].concat().into()
    }
}

/// Changes the lines of a file, if there is one and it is text.
pub fn edit_file(
    files: &mut Files,
    path: &str,
    edit: impl FnOnce(&str) -> anyhow::Result<String>,
) -> anyhow::Result<()> {
    let Some(text) = files.get(path).and_then(|bytes| Text::read(bytes)) else { return Ok(()) };
    let edited = edit(&text.lines).with_context(|| format!("cannot edit {path}"))?;
    if edited != text.lines {
        files.insert(path.to_owned(), text.write(&edited));
    }
    Ok(())
}

/// The error is the text with markers.
pub fn merge(texts: Sides<&str>) -> Result<String, String> {
    // An editor that adds the last newline has not edited the last line.
    let ends_line = texts.map(|text| text.is_empty() || text.ends_with('\n')).pick().unwrap_or(true);
    let Sides { base, ours, theirs } = texts.map(terminated);
    let mut merged =
        MergeOptions::new().set_incomplete_hunk_style(IncompleteHunkStyle::Git).merge(&base, &ours, &theirs)?;
    if !ends_line {
        merged.pop();
    }
    Ok(merged)
}

/// The three as one conflict.
pub fn marked(texts: Sides<&str>) -> String {
    let Sides { base, ours, theirs } = texts.map(terminated);
    format!("<<<<<<< ours\n{ours}||||||| original\n{base}=======\n{theirs}>>>>>>> theirs\n")
}

/// The text with each conflict settled for our side.
pub fn keeping_ours(text: &str) -> String {
    let (mut in_conflict, mut is_ours) = (false, true);
    let keep = |line: &&str| {
        match line.trim_end() {
            "<<<<<<< ours" => in_conflict = true,
            "||||||| original" if in_conflict => is_ours = false,
            ">>>>>>> theirs" if in_conflict => (in_conflict, is_ours) = (false, true),
            _ => return is_ours,
        }
        false
    };
    text.split_inclusive('\n').filter(keep).collect()
}

/// The same for a whole file.
pub fn settled(file: &[u8]) -> Bytes {
    Text::read(file).map_or_else(|| file.into(), |text| text.write(&keeping_ours(&text.lines)))
}

/// A file with conflicts, with the edits that were made to its `settled` copy, unless they fall inside one.
pub fn with_edits(marked: &[u8], settled: &[u8], edited: &[u8]) -> Bytes {
    let merged = || {
        let (base, ours, theirs) = (Text::read(settled)?, Text::read(marked)?, Text::read(edited)?);
        Some(ours.write(&merge(Sides { base: &base.lines, ours: &ours.lines, theirs: &theirs.lines }).ok()?))
    };
    merged().unwrap_or_else(|| marked.into())
}

pub fn terminated(text: &str) -> String {
    if text.is_empty() || text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") }
}
