//! One document's events to a JSON value, within limits.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use granit_parser::{Event, Options, Parser, ScalarStyle, ScanError, Span, StrInput, Tag};
use serde_json::{Map, Value};

use super::Document;
use super::scalar::{Plain, resolve};
use crate::util::error::problem;
use crate::util::limits;

pub struct Parsed {
    pub value: Value,
    pub duplicate_keys: Vec<DuplicateKey>,
    /// Whether there is more after the value, which Kubernetes would not read.
    pub has_more: bool,
}

/// A key that replaced an earlier one in the same map.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DuplicateKey {
    /// The keys and indexes that lead to it, itself last.
    pub path: Vec<String>,
    /// The line within the document, from 1.
    pub line: usize,
    /// Whether the value that was lost differs from the one that stays.
    pub differs: bool,
}

/// Each is reported with its whole path, and more would tell nobody anything.
const DUPLICATES_KEPT: usize = 100;

/// The bytes copied for anchors and aliases so far, in all the documents of one stream.
#[derive(Default)]
pub struct Copied(AtomicUsize);

impl Copied {
    /// Fails once the limit has been passed.
    pub fn check(&self) -> Result<()> {
        if self.add(0) > limits::YAML_ALIAS_BYTES {
            let cause = format!("its aliases expand past the limit of {} MiB", limits::YAML_ALIAS_BYTES >> 20);
            return Err(problem(cause, "use fewer aliases within aliases"));
        }
        Ok(())
    }

    fn add(&self, bytes: usize) -> usize {
        self.0.fetch_add(bytes, Ordering::Relaxed) + bytes
    }
}

pub fn parse_document(document: Document<'_>) -> Result<Parsed> {
    parse_in_stream(document, &Copied::default())
}

pub fn parse_in_stream(document: Document<'_>, copied: &Copied) -> Result<Parsed> {
    let mut builder =
        Builder { events: events(document.text), document, anchors: HashMap::new(), copied, duplicates: Vec::new() };
    let mut value = Value::Null;
    let has_more = loop {
        match builder.next()? {
            (Event::StreamEnd { .. }, _) => break false,
            (Event::DocumentEnd { .. }, _) => break !matches!(builder.next(), Ok((Event::StreamEnd { .. }, _))),
            (event, span) if event.is_node() => value = builder.node(event, span, 0)?,
            _ => {}
        }
    };
    builder.duplicates.iter_mut().for_each(|duplicate| duplicate.path.reverse());
    Ok(Parsed { value, duplicate_keys: builder.duplicates, has_more })
}

pub(super) type Events<'a> = Parser<'a, StrInput<'a>>;

pub(super) fn events(text: &str) -> Events<'_> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    options.block_scalar_eof_without_line_feed = true;
    Parser::new_from_str_with_options(text, options)
}

pub(super) fn syntax_error(document: Document<'_>, error: &ScanError) -> anyhow::Error {
    if document.text.contains('\0') {
        return problem("it is not UTF-8 text", "save the file as UTF-8: Helm misreads UTF-16");
    }
    let line = error.marker().line();
    // The parser may only notice on the line after.
    let nearby: Vec<&str> = document.text.lines().take(line).skip(line.saturating_sub(2)).collect();
    let help = if nearby.last().is_some_and(|text| text.trim_start_matches(' ').starts_with('\t')) {
        "indent with spaces: YAML does not allow tabs"
    } else if nearby.iter().any(|text| text.contains('\u{a0}')) {
        "replace the no-break space (U+00A0) at or just before that line with a plain one"
    } else if document.text.trim_start_matches('\u{feff}').contains('\u{feff}') {
        "remove the byte order mark there, which joining two files leaves behind"
    } else if nearby.iter().any(|text| text.starts_with("```")) {
        "remove the ``` lines that were copied with the YAML"
    } else {
        "correct the YAML at or just before that line"
    };
    problem(format!("invalid YAML at line {}: {}", document.line + line - 1, error.info()), help)
}

/// The key that a scalar becomes in JSON.
pub(super) fn key_text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string()),
        _ => None,
    }
}

struct Builder<'a> {
    events: Events<'a>,
    document: Document<'a>,
    anchors: HashMap<usize, Value>,
    copied: &'a Copied,
    /// Paths are built innermost first, as the recursion unwinds.
    duplicates: Vec<DuplicateKey>,
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        match self.events.next_event() {
            Some(event) => event.map_err(|error| syntax_error(self.document, &error)),
            None => Err(anyhow::anyhow!("the YAML ends too early")),
        }
    }

    fn refuse(&self, span: Span, cause: &str, help: &str) -> anyhow::Error {
        problem(format!("invalid YAML at line {}: {cause}", self.line_of(span)), help)
    }

    fn line_of(&self, span: Span) -> usize {
        self.document.line + span.start.line() - 1
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<Value> {
        if depth > limits::YAML_DEPTH {
            return Err(self.too_deep(span));
        }
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (self.scalar(value.into_owned(), style, tag.as_deref(), span)?, anchor_id)
            }
            Event::SequenceStart { anchor_id, .. } => (self.sequence(depth)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.mapping(depth)?, anchor_id),
            Event::Alias { anchor_id, .. } => {
                let Some(value) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(self.refuse(span, "an alias is inside its own anchor", "remove the alias"));
                };
                self.charge(&value, span, depth)?;
                (value, 0)
            }
            _ => return Err(self.refuse(span, "a value is missing", "correct the YAML at that line")),
        };
        if anchor != 0 {
            self.charge(&value, span, depth)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn too_deep(&self, span: Span) -> anyhow::Error {
        self.refuse(span, &format!("it nests deeper than the limit of {}", limits::YAML_DEPTH), "flatten the document")
    }

    /// Counts a copy against the limit, which stops a few aliases from filling memory.
    fn charge(&self, value: &Value, span: Span, depth: usize) -> Result<()> {
        self.copied.add(size_of::<Value>() + value.as_str().map_or(0, str::len));
        self.copied.check().with_context(|| format!("invalid YAML at line {}", self.line_of(span)))?;
        match value {
            _ if depth > limits::YAML_DEPTH => Err(self.too_deep(span)),
            Value::Array(items) => items.iter().try_for_each(|item| self.charge(item, span, depth + 1)),
            Value::Object(map) => map.iter().try_for_each(|(key, item)| {
                self.copied.add(key.len());
                self.charge(item, span, depth + 1)
            }),
            _ => Ok(()),
        }
    }

    fn scalar(&self, text: String, style: ScalarStyle, tag: Option<&Tag>, span: Span) -> Result<Value> {
        let typed = match tag {
            Some(tag) => matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null")),
            None => matches!(style, ScalarStyle::Plain { .. }),
        };
        match if typed { resolve(&text) } else { Plain::Text } {
            Plain::Text => Ok(Value::String(text)),
            Plain::Typed(value) => Ok(value),
            Plain::NotFinite => {
                Err(self.refuse(span, &format!("Kubernetes has no number `{text}`"), "put it in quotes"))
            }
        }
    }

    fn child(&mut self, event: Event<'a>, span: Span, depth: usize, step: &dyn ToString) -> Result<Value> {
        let known = self.duplicates.len();
        let value = self.node(event, span, depth + 1)?;
        self.duplicates[known..].iter_mut().for_each(|duplicate| duplicate.path.push(step.to_string()));
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(Value::Array(items)),
                (event, span) => items.push(self.child(event, span, depth, &items.len())?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut map = Map::new();
        // Overriding a merged key is what `<<` is for, so it is no duplicate.
        let mut merged = HashSet::new();
        loop {
            let (event, key_span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. }) {
                return Ok(Value::Object(map));
            }
            let is_merge = matches!(event.scalar(), Some(("<<", ScalarStyle::Plain { .. })));
            let Some(key) = key_text(self.node(event, key_span, depth + 1)?) else {
                return Err(self.refuse(
                    key_span,
                    "a key is empty, a list or a map",
                    "if this is a template, render it first; else quote the key",
                ));
            };
            let (event, span) = self.next()?;
            let value = self.child(event, span, depth, &key)?;
            if is_merge {
                let sources = if let Value::Array(sources) = value { sources } else { vec![value] };
                for source in sources.into_iter().rev() {
                    let Value::Object(source) = source else {
                        return Err(self.refuse(key_span, "`<<` needs a map or a list of maps", "correct the merge"));
                    };
                    merged.extend(source.keys().cloned());
                    map.extend(source);
                }
                continue;
            }
            match map.entry(key) {
                serde_json::map::Entry::Vacant(entry) => drop(entry.insert(value)),
                serde_json::map::Entry::Occupied(mut entry) => {
                    if !merged.remove(entry.key()) && self.duplicates.len() < DUPLICATES_KEPT {
                        let (path, line) = (vec![entry.key().clone()], key_span.start.line());
                        self.duplicates.push(DuplicateKey { path, line, differs: *entry.get() != value });
                    }
                    entry.insert(value);
                }
            }
        }
    }
}
