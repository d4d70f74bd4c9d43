//! The text of a YAML block map, cut into its entries with nothing lost: joined again, they are the same text.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::k8s::Lookup;
use crate::util::text::pattern;
use crate::yaml;

#[derive(Debug, Default)]
pub struct BlockMap<'a> {
    pub entries: Vec<MapEntry<'a>>,
    /// The comments after the last entry.
    pub tail: &'a str,
}

#[derive(Debug)]
pub struct MapEntry<'a> {
    pub key: &'a str,
    /// The blank lines and comments above it.
    pub comments: &'a str,
    /// From the key's line to the end of the value, with the comments that are indented under it.
    pub text: &'a str,
}

static KEY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^ *(?:"([^"]*)"|'([^']*)'|([^\s"'\[\]{}&*!|>?#-].*?|-\S.*?)) *:(?:\s|$)"#));

impl<'a> BlockMap<'a> {
    /// None if `text`, whose every line is ended, is anything else. Comments alone are an empty map.
    pub fn split(text: &'a str) -> Option<Self> {
        let indent = indent_of(text).unwrap_or(0);
        let mut entries: Vec<MapEntry> = Vec::new();
        // Where the last entry's text starts and ends, and where this line starts.
        let (mut start, mut end, mut at) = (0, 0, 0);
        for line in text.split_inclusive('\n') {
            let (content, line_start) = (line.trim(), at);
            at += line.len();
            let is_deeper = depth(line) > indent;
            if is_filler(line) {
                let follows_entry = text[end..line_start].trim().is_empty();
                if content.is_empty() || entries.is_empty() || !is_deeper || !follows_entry {
                    continue;
                }
            } else if depth(line) < indent {
                return None;
            } else if !is_deeper && !is_item(content) && !content.starts_with([']', '}']) {
                let key = KEY.captures(line)?.iter().skip(1).flatten().next()?.as_str();
                if entries.iter().any(|entry| entry.key == key) {
                    return None;
                }
                entries.push(MapEntry { key, comments: &text[end..line_start], text: "" });
                start = line_start;
            }
            end = at;
            entries.last_mut()?.text = &text[start..end];
        }
        Some(Self { entries, tail: &text[end..] })
    }

    pub fn get(&self, key: &str) -> Option<&MapEntry<'a>> {
        self.entries.iter().find(|entry| entry.key == key)
    }
}

impl<'a> MapEntry<'a> {
    /// The key's line, and the rest.
    pub fn head_and_body(&self) -> (&'a str, &'a str) {
        self.text.split_at(self.text.find('\n').map_or(self.text.len(), |at| at + 1))
    }

    /// None where it cannot be read by itself, as with an alias.
    pub fn value(&self) -> Option<Value> {
        yaml::parse(self.text).ok()?.entries().next().map(|(_, value)| value.clone())
    }

    /// What stands on the key's line after the colon, less an anchor and a comment.
    fn inline_value(&self) -> &'a str {
        let head = self.head_and_body().0;
        let rest = KEY.find(head).map_or("", |key| &head[key.end()..]);
        rest.split_whitespace().find(|word| !word.starts_with('&')).filter(|word| !word.starts_with('#')).unwrap_or("")
    }

    /// Whether its value is a block map with something in it.
    pub fn is_block_map(&self) -> bool {
        self.inline_value().is_empty()
            && BlockMap::split(self.head_and_body().1).is_some_and(|it| !it.entries.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        matches!(self.inline_value(), "" | "{}" | "~" | "null") && indent_of(self.head_and_body().1).is_none()
    }
}

fn is_filler(line: &str) -> bool {
    let content = line.trim();
    content.is_empty() || content.starts_with('#') || line.trim_end() == "---"
}

fn is_item(content: &str) -> bool {
    content == "-" || content.starts_with("- ")
}

fn depth(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// That of the first line which is not a comment.
pub fn indent_of(text: &str) -> Option<usize> {
    text.lines().find(|line| !is_filler(line)).map(depth)
}

/// Moves a block so that its first key stands at `indent`.
pub fn reindented(text: &str, indent: usize) -> String {
    let Some(from) = indent_of(text).filter(|from| *from != indent) else { return text.to_owned() };
    let shift = |line: &str| match line.trim_start_matches(' ') {
        "\n" => line.to_owned(),
        content => " ".repeat((depth(line) + indent).saturating_sub(from)) + content,
    };
    text.split_inclusive('\n').map(shift).collect()
}
