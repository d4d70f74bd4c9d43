//! YAML as Kubernetes and Helm read it: YAML 1.1 scalars, the last duplicate key wins, JSON's data model.
//!
//! Untyped documents are built from the parser's events, because what `y`, `0755` and `<<` mean
//! has to be exactly what they mean to an API server. Typed files go through serde-saphyr.

pub mod edit;
mod emit;
mod outline;
mod parse;
mod scalar;

use std::borrow::Cow;

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use emit::{inline, to_string, with_shared_texts};
pub use outline::{Lines, line_of, raw_scalar};
pub use parse::{Copied, DuplicateKey, Parsed, parse_document, parse_in_stream};

use crate::util::error::problem;

/// One document of a stream, unparsed and without its separator.
#[derive(Debug, Clone, Copy)]
pub struct Document<'a> {
    pub text: &'a str,
    /// The line of the stream on which `text` starts.
    pub line: usize,
}

impl Document<'_> {
    /// Whether it holds nothing but comments.
    pub fn is_blank(&self) -> bool {
        self.text.lines().all(is_filler)
    }
}

/// Cuts a stream at each line that starts with `---`, as Kubernetes does before it parses anything.
pub fn split(stream: &str) -> Vec<Document<'_>> {
    let bytes = stream.as_bytes();
    let first = stream.starts_with("---").then_some(0);
    let separators = first.into_iter().chain(memchr::memmem::find_iter(bytes, b"\n---").map(|at| at + 1));
    let mut documents = Vec::new();
    let (mut start, mut line) = (0, 1);
    for separator in separators {
        let line_end = memchr::memchr(b'\n', &bytes[separator..]).map_or(bytes.len(), |at| separator + at + 1);
        let rest = stream[separator + 3..line_end].trim();
        let next = if rest.is_empty() || rest.starts_with('#') { line_end } else { separator + 3 };
        documents.push(Document { text: &stream[start..separator], line });
        line += memchr::memchr_iter(b'\n', &bytes[start..next]).count();
        start = next;
    }
    documents.push(Document { text: &stream[start..], line });
    let is_directives = |text: &str| text.lines().all(is_filler) && text.lines().any(|line| line.starts_with('%'));
    documents.retain(|document| !document.text.trim().is_empty() && !is_directives(document.text));
    documents
}

/// YAML ends a line at a lone CR too, and [`split`] does not.
pub fn without_lone_returns(stream: &str) -> Cow<'_, str> {
    let is_lone = |at: usize| stream.as_bytes().get(at + 1) != Some(&b'\n');
    if memchr::memchr_iter(b'\r', stream.as_bytes()).any(is_lone) {
        stream.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        stream.into()
    }
}

/// Every document of a stream that holds something.
pub fn parse_all(stream: &str) -> Result<Vec<Value>> {
    let copied = Copied::default();
    let values =
        split(stream).into_iter().map(|document| parse_in_stream(document, &copied).map(|parsed| parsed.value));
    values.filter(|value| !matches!(value, Ok(Value::Null))).collect()
}

/// The only document of `text`, or null if it has none.
pub fn parse(text: &str) -> Result<Value> {
    let mut documents = parse_all(text)?;
    if documents.len() > 1 {
        bail!(problem(
            format!("it holds {} YAML documents where one is expected", documents.len()),
            "remove the `---` between them"
        ));
    }
    Ok(documents.pop().unwrap_or_default())
}

/// Reads a typed file. A string field keeps the text as written, so an unquoted `1.10` stays `1.10`.
pub fn from_str<T: DeserializeOwned>(text: &str) -> Result<T> {
    let mut options = serde_saphyr::Options::default();
    options.legacy_octal_numbers = true;
    // A snippet would repeat the line, which may hold a password.
    options.with_snippet = false;
    // The library would stop at a document of comments. Blank lines in its place keep the line numbers.
    let mut documents = split(text);
    documents.retain(|document| !document.is_blank());
    let only = match documents[..] {
        [document] => &("\n".repeat(document.line - 1) + document.text),
        _ => text,
    };
    serde_saphyr::from_str_with_options(only, options).map_err(|error| explain(&error.to_string()))
}

/// The line of a `---` that ends an empty first document, if a later document holds something.
pub fn end_of_empty_first_document(text: &str) -> Option<usize> {
    let is_separator = |line: &str| line.strip_prefix("---").is_some_and(is_filler);
    let content = text.lines().position(|line| !is_filler(line) && !is_separator(line))?;
    text.lines().take(content).zip(1..).filter(|(line, _)| is_separator(line)).nth(1).map(|(_, number)| number)
}

/// A blank line, a comment or a directive.
fn is_filler(line: &str) -> bool {
    line.starts_with('%') || line.trim_start().chars().next().is_none_or(|first| first == '#')
}

/// Turns serde's "unknown field `x`, expected one of …" into a suggestion.
fn explain(message: &str) -> anyhow::Error {
    if message.starts_with("duplicate mapping key") {
        let message = message.replace(", set DuplicateKeyPolicy in Options if acceptable", "");
        return problem(message, "write the key once, with all of its entries under it");
    }
    let misspelt = ["unknown field `", "unknown variant `"].iter().find_map(|start| message.split_once(start));
    let Some((wrong, rest)) = misspelt.and_then(|(_, rest)| rest.split_once('`')) else {
        return anyhow::Error::msg(message.to_owned());
    };
    let known = rest.split(|c: char| !c.is_alphanumeric() && c != '-').filter(|word| !word.is_empty());
    match crate::util::text::nearest(wrong, known) {
        Some(right) => problem(message, format!("did you mean `{right}`?")),
        None => problem(
            message,
            format!("check the indentation of `{wrong}`; else remove it, or use one of the names listed"),
        ),
    }
}

#[cfg(test)]
mod tests;
