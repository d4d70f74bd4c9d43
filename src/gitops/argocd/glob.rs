//! The patterns of `directory.include` and `directory.exclude`.

use regex::Regex;

/// `*` also crosses `/`, and `{a,b}` may stand anywhere. A malformed pattern matches nothing.
pub fn matches(pattern: &str, path: &str) -> bool {
    let mut expression = String::new();
    let mut braces = 0;
    let mut is_in_class = false;
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => expression.extend(characters.next().map(|it| regex::escape(&it.to_string()))),
            '!' if is_in_class && expression.ends_with('[') => expression.push('^'),
            '-' if is_in_class => expression.push('-'),
            '[' | ']' => {
                is_in_class = character == '[';
                expression.push(character);
            }
            '*' if !is_in_class => expression.push_str(".*"),
            '?' if !is_in_class => expression.push('.'),
            '{' if !is_in_class => {
                braces += 1;
                expression.push_str("(?:");
            }
            ',' if braces > 0 && !is_in_class => expression.push('|'),
            '}' if braces > 0 && !is_in_class => {
                braces -= 1;
                expression.push(')');
            }
            other => expression.push_str(&regex::escape(&other.to_string())),
        }
    }
    Regex::new(&format!("^(?:{expression})$")).is_ok_and(|expression| expression.is_match(path))
}

#[test]
fn braces_stand_anywhere() {
    for (pattern, path) in [("*.{yaml,yml}", "a/b.yml"), ("{a,b{1,2}}/**", "b2/c/d"), ("[!a-c].yaml", "d.yaml")] {
        assert!(matches(pattern, path), "{pattern}");
    }
    for (pattern, path) in [("*.{yaml,yml}", "b.json"), ("a,b", "a"), ("[!a-c].yaml", "b.yaml"), ("{a", "a")] {
        assert!(!matches(pattern, path), "{pattern}");
    }
}
