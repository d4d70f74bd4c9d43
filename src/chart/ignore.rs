//! `.helmignore`, with Helm's rules, which are not git's.

use anyhow::{Result, bail};
use glob::{MatchOptions, Pattern};

use crate::error::problem;

pub struct Ignore(Vec<Rule>);

struct Rule {
    pattern: Pattern,
    whole_path: bool,
    folders_only: bool,
    negated: bool,
}

impl Ignore {
    pub fn parse(text: &str) -> Result<Self> {
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.chain(["templates/.?*"]).map(Rule::parse).collect::<Result<_>>().map(Self)
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // To Helm, `!pattern` drops all that does not match.
        self.0.iter().any(|rule| rule.matches(path, is_folder) != rule.negated)
    }
}

impl Rule {
    fn parse(line: &str) -> Result<Self> {
        let unsigned = line.strip_prefix('!').unwrap_or(line);
        let body = unsigned.strip_suffix('/').unwrap_or(unsigned);
        let pattern =
            Pattern::new(&from_go(body.strip_prefix('/').unwrap_or(body))).ok().filter(|_| !line.contains("**"));
        let Some(pattern) = pattern else {
            bail!(problem(
                format!("Helm cannot read the pattern `{line}` in .helmignore"),
                "Helm has no `**`, and each `[` needs its `]`"
            ));
        };
        Ok(Self { pattern, whole_path: body.contains('/'), folders_only: body != unsigned, negated: unsigned != line })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let subject = if self.whole_path { path } else { path.rsplit('/').next().unwrap_or(path) };
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        (is_folder || !self.folders_only) && self.pattern.matches_with(subject, options)
    }
}

/// Go negates a class with `^`, takes `!` literally, and escapes with a backslash.
fn from_go(pattern: &str) -> String {
    let mut out = String::new();
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => out.push_str(&Pattern::escape(&chars.next().map(String::from).unwrap_or_default())),
            '[' if chars.next_if_eq(&'^').is_some() => out.push_str("[!"),
            // No name holds a NUL, so it only keeps `!` from coming first.
            '[' if chars.peek() == Some(&'!') => out.push_str("[\0"),
            _ => out.push(c),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_helms_rules() {
        let cases = [
            ("*.md", "docs/a.md", false, true),
            ("/a.md", "docs/a.md", false, false),
            ("docs/*", "docs/deep/a", false, false),
            ("docs/", "docs", false, false),
            ("docs/", "x/docs", true, true),
            ("[^a]x", "bx", false, true),
            ("[!a]x", "bx", false, false),
            ("[!a]x", "ax", false, true),
            ("!keep.md", "Chart.yaml", false, true),
            ("", "templates/.swp", false, true),
            ("", ".helmignore", false, false),
        ];
        for (rule, path, is_folder, ignored) in cases {
            assert_eq!(Ignore::parse(rule).unwrap().ignores(path, is_folder), ignored, "{rule} on {path}");
        }
        assert!(Ignore::parse("a/**").is_err() && Ignore::parse("[a").is_err());
    }
}
