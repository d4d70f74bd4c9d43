//! `.helmignore`, with Helm's rules, which are not git's.

use anyhow::{Result, bail};
use glob::Pattern;

use crate::util::error::problem;
use crate::util::limits::HELMIGNORE_BYTES;
use crate::util::text::binary_size;

pub struct Ignore(Vec<IgnoreRule>);

struct IgnoreRule {
    pattern: Pattern,
    whole_path: bool,
    /// How many the pattern has outside its classes.
    slashes: usize,
    folders_only: bool,
    negated: bool,
}

impl Ignore {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() as u64 > HELMIGNORE_BYTES {
            let cause = format!(".helmignore is larger than the limit of {}", binary_size(HELMIGNORE_BYTES));
            bail!(problem(cause, "name folders, not each file in them"));
        }
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines.chain(["templates/.?*"]).map(IgnoreRule::parse).collect::<Result<_>>().map(Self)
    }

    pub fn ignores(&self, path: &str, is_folder: bool) -> bool {
        // To Helm, `!pattern` drops all that does not match.
        self.0.iter().any(|rule| rule.matches(path, is_folder) != rule.negated)
    }
}

impl IgnoreRule {
    fn parse(line: &str) -> Result<Self> {
        let unsigned = line.strip_prefix('!').unwrap_or(line);
        let body = unsigned.strip_suffix('/').unwrap_or(unsigned);
        let (pattern, slashes) = from_go(body.strip_prefix('/').unwrap_or(body));
        let Some(pattern) = Pattern::new(&pattern).ok().filter(|_| !line.contains("**")) else {
            bail!(problem(
                format!("Helm cannot read the pattern `{line}` in .helmignore"),
                "Helm has no `**`, and each `[` needs its `]`"
            ));
        };
        Ok(Self {
            pattern,
            slashes,
            whole_path: body.contains('/'),
            folders_only: body != unsigned,
            negated: unsigned != line,
        })
    }

    fn matches(&self, path: &str, is_folder: bool) -> bool {
        let subject = if self.whole_path { path } else { path.rsplit('/').next().unwrap_or(path) };
        // With as many slashes on each side, no `*` can cross one. The option that says so takes exponential time.
        (is_folder || !self.folders_only)
            && subject.matches('/').count() == self.slashes
            && self.pattern.matches(subject)
    }
}

/// Go negates a class with `^`, takes `!` literally, and escapes with a backslash. Also counts the slashes.
fn from_go(pattern: &str) -> (String, usize) {
    let (mut out, mut slashes, mut in_class) = (String::new(), 0, false);
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        in_class = c == '[' || (in_class && c != ']');
        slashes += usize::from(!in_class && (c == '/' || (c == '\\' && chars.peek() == Some(&'/'))));
        match c {
            '\\' => out.push_str(&Pattern::escape(&chars.next().map(String::from).unwrap_or_default())),
            '[' if chars.next_if_eq(&'^').is_some() => out.push_str("[!"),
            // No name holds a NUL, so it only keeps `!` from coming first.
            '[' if chars.peek() == Some(&'!') => out.push_str("[\0"),
            _ => out.push(c),
        }
    }
    (out, slashes)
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
            ("docs/[^/]*", "docs/a", false, true),
            ("/*", "docs/a", false, false),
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
