//! A rule's text, and the parsing of it, which is done once for each distinct rule.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex, PoisonError};

use kube_cel::cel::parser::{Expression, Parser};

/// The parser takes a great deal of stack for each level.
const DEEPEST_RULE: u16 = 32;
/// A chain of operators nests as deep as it is long.
const MOST_OPERATORS: usize = 500;

/// Whether the library would panic, which it does on a message literal such as `Kind{a: 1}`, or run out of stack.
fn is_beyond_library(source: &str) -> bool {
    let code = without_literals(source);
    let is_type_name = |before: &str| {
        let word = before.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next();
        !matches!(word, None | Some("" | "in"))
    };
    code.rsplit('{').skip(1).any(is_type_name)
        || code.matches(['+', '-', '*', '/', '%', '.', '[', '<', '>', '=']).count() > MOST_OPERATORS
}

/// The parser has the API server's grammar, but its other complaints are about its own limits.
pub fn syntax_error(source: &str) -> Option<String> {
    let message = parse(source).err()?;
    let cause = message.strip_prefix("Syntax error: ")?.split(" expecting").next()?;
    let of_grammar = ["mismatched input", "extraneous input", "missing", "no viable", "token recognition"];
    of_grammar.iter().any(|start| cause.starts_with(start)).then(|| cause.to_owned())
}

/// The error is the parser's message.
pub fn parse(source: &str) -> Result<Arc<Expression>, String> {
    static PARSED: Mutex<BTreeMap<String, Result<Arc<Expression>, String>>> = Mutex::new(BTreeMap::new());
    let parse = || {
        if is_beyond_library(source) {
            return Err("the rule is not supported".to_owned());
        }
        let parser = || Parser::new().enable_optional_syntax(true).max_recursion_depth(DEEPEST_RULE);
        let parsed =
            catch_unwind(|| parser().parse(&with_optional_indexes(source))).map_err(|_| "the parser failed")?;
        parsed.map(Arc::new).map_err(|failed| failed.errors.first().map(|error| error.msg.clone()).unwrap_or_default())
    };
    PARSED.lock().unwrap_or_else(PoisonError::into_inner).entry(source.to_owned()).or_insert_with(parse).clone()
}

/// A rule's text with its strings emptied and its comments gone.
pub fn without_literals(source: &str) -> String {
    pieces(source)
        .into_iter()
        .flat_map(|(code, literal)| [code, if literal.starts_with(['"', '\'']) { "''" } else { "" }])
        .collect()
}

/// Writes `a.?b.c` as `a[?'b']['c']`, which means the same, and which the library evaluates correctly.
fn with_optional_indexes(source: &str) -> String {
    let mut out = String::new();
    for (code, literal) in pieces(source) {
        let mut selections = code.split('.');
        out.extend(selections.next());
        let mut in_optional_chain = false;
        for selection in selections {
            let (mark, named) = selection.strip_prefix('?').map_or(("", selection), |named| ("?", named));
            let (name, rest) =
                named.split_at(named.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(named.len()));
            let is_field = !name.is_empty() && !rest.trim_start().starts_with('(');
            let is_rewritten = is_field && (in_optional_chain || !mark.is_empty());
            match is_rewritten {
                true => out.extend(["[", mark, "'", name, "']", rest]),
                false => out.extend([".", selection]),
            }
            in_optional_chain = is_rewritten && rest.is_empty();
        }
        out.push_str(literal);
    }
    out
}

/// The text as runs of code, each with the string or comment that follows it.
fn pieces(source: &str) -> Vec<(&str, &str)> {
    let (mut pieces, mut rest) = (Vec::new(), source);
    while let Some(start) = [rest.find(['"', '\'']), rest.find("//")].into_iter().flatten().min() {
        let (code, from) = rest.split_at(start);
        let length = match ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| from.starts_with(quote)) {
            Some(quote) => string_length(from, quote, code.ends_with(['r', 'R'])),
            None => from.find('\n').unwrap_or(from.len()),
        };
        pieces.push((code, &from[..length]));
        rest = &from[length..];
    }
    pieces.push((rest, ""));
    pieces
}

/// The length, quotes included, of the string that `text` starts with.
fn string_length(text: &str, quote: &str, is_raw: bool) -> usize {
    let mut inside = text[quote.len()..].chars();
    while !inside.as_str().is_empty() && !inside.as_str().starts_with(quote) {
        if inside.next() == Some('\\') && !is_raw {
            inside.next();
        }
    }
    text.len() - inside.as_str().strip_prefix(quote).unwrap_or_default().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_strings_and_comments_alone() {
        let rule = r#"self.?a.b.orValue('x.?y\'') == r"\" + self.c // oldSelf"#;
        assert_eq!(with_optional_indexes(rule), rule.replacen(".?a.b", "[?'a']['b']", 1));
        assert_eq!(without_literals(rule), "self.?a.b.orValue('') == r'' + self.c ");
    }
}
