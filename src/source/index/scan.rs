//! Cuts one chart's releases out of an index in block style, a line at a time.
//!
//! Real indexes reach tens of megabytes, nearly all of it other charts, descriptions and annotations. Indentation
//! alone says where each ends, so only the three keys that matter go through the YAML parser.

use std::io::BufRead;

use anyhow::Result;

use super::{Charts, IndexEntry};
use crate::yaml;

/// None if the index is written in some other way, and must be parsed whole.
pub fn charts(reader: &mut dyn BufRead, wanted: &str) -> Result<Option<Charts>> {
    let mut scan = Scan { wanted, ..Scan::default() };
    let mut line = Vec::new();
    while reader.read_until(b'\n', &mut line)? > 0 {
        if scan.line(line.trim_ascii_end()).is_none() {
            return Ok(None);
        }
        line.clear();
    }
    Ok(scan.finish())
}

#[derive(Default)]
struct Scan<'a> {
    wanted: &'a str,
    charts: Charts,
    in_entries: bool,
    in_wanted: bool,
    /// The columns of the charts' names, of the wanted chart's dashes, and of the current release's keys.
    name_column: Option<usize>,
    dash_column: Option<usize>,
    key_column: Option<usize>,
    /// The lines kept of the current release, and whether its current key is one to keep.
    release: String,
    keeping: bool,
    releases: Vec<IndexEntry>,
}

impl Scan<'_> {
    fn line(&mut self, line: &[u8]) -> Option<()> {
        let column = line.iter().take_while(|byte| **byte == b' ').count();
        let content = &line[column..];
        if matches!(content, [] | [b'#', ..]) {
            return Some(());
        }
        if column == 0 {
            self.in_entries = content == b"entries:";
            self.in_wanted = false;
        } else if self.in_entries && column == *self.name_column.get_or_insert(column) && !is_item(content) {
            self.chart(str::from_utf8(content).ok()?)?;
        } else if self.in_wanted {
            self.release_line(line, column)?;
        }
        Some(())
    }

    fn chart(&mut self, line: &str) -> Option<()> {
        let (name, inline) = line.split_once(':')?;
        let name = name.trim_end().trim_matches(['"', '\'']);
        self.in_wanted = name == self.wanted;
        self.charts.insert(name.to_owned(), Vec::new());
        (!self.in_wanted || inline.is_empty()).then_some(())
    }

    fn release_line(&mut self, line: &[u8], mut column: usize) -> Option<()> {
        let starts_release = column == *self.dash_column.get_or_insert(column);
        if starts_release {
            is_item(&line[column..]).then_some(())?;
            self.end_release()?;
            column = line.len() - line[column + 1..].trim_ascii_start().len();
        }
        let content = &line[column..];
        if content.is_empty() {
            return Some(());
        }
        let key_column = *self.key_column.get_or_insert(column);
        if column == key_column && !is_item(content) {
            // Flow style, an anchor, an alias or a merge: the lines of the release do not tell all.
            (!b"{&*<".contains(&content[0])).then_some(())?;
            let key = content.split(|byte| *byte == b':').next()?;
            self.keeping = matches!(
                str::from_utf8(key).map(|key| key.trim_matches(['"', '\'', ' '])),
                Ok("version" | "urls" | "digest")
            );
        }
        if self.keeping {
            self.release.extend(std::iter::repeat_n(' ', column.checked_sub(key_column)?));
            self.release += &String::from_utf8_lossy(content);
            self.release.push('\n');
        }
        Some(())
    }

    fn end_release(&mut self) -> Option<()> {
        let text = std::mem::take(&mut self.release);
        (self.key_column, self.keeping) = (None, false);
        match yaml::parse(&text) {
            Ok(mut release) => {
                if release["version"].is_number() {
                    release["version"] = yaml::raw_scalar(&text, &["version"]).into();
                }
                self.releases.extend(IndexEntry::read(&release));
            }
            // An alias, whose anchor is in a line that was passed over.
            Err(_) if text.contains(" *") => return None,
            Err(_) => {}
        }
        Some(())
    }

    fn finish(mut self) -> Option<Charts> {
        self.end_release()?;
        self.name_column?;
        if let Some(releases) = self.charts.get_mut(self.wanted) {
            *releases = self.releases;
        }
        Some(self.charts)
    }
}

fn is_item(content: &[u8]) -> bool {
    matches!(content, [b'-'] | [b'-', b' ', ..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::util::testing::seeded(128))]

        #[test]
        fn prose_cannot_pass_for_a_release(prose in prop::collection::vec("( {0,4}(- |version: 9.9.9|urls:|b:|#|x){1,3}\n){0,4}", 1..4)) {
            let release = |(minor, prose)| json!({"description": prose, "urls": ["u"], "version": format!("1.{minor}.0")});
            let releases: Vec<_> = prose.iter().enumerate().map(release).collect();
            let index = yaml::to_string(&json!({"entries": {"a": releases, "b": releases, "c": releases}}));
            let found = charts(&mut index.as_bytes(), "b").unwrap().unwrap().remove("b").unwrap();
            prop_assert_eq!(found, releases.iter().filter_map(IndexEntry::read).collect::<Vec<_>>());
        }

        #[test]
        fn no_text_panics(lines in "( {0,6}(-|- |a:|b:|version: 1|urls: \\[u\\]|é|\t|\\*){0,3}\n){0,12}") {
            let index = format!("entries:\n  b:\n{lines}");
            prop_assert!(charts(&mut index.as_bytes(), "b").is_ok());
        }
    }
}
