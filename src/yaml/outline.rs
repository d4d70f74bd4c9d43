//! Where each node of a document stands in its text.

use std::ops::Range;

use anyhow::{Result, bail};
use granit_parser::{Event, ScalarStyle, Span, StructureStyle};

use super::Document;
use super::parse::{Events, events, key_text, syntax_error};
use super::scalar::{Plain, resolve};
use crate::util::limits;

pub(super) struct OutlineNode {
    pub bytes: Range<usize>,
    pub shape: NodeStyle,
    pub has_anchor: bool,
    /// A map's entries, or a list's items under their indexes.
    pub children: Vec<Child>,
}

pub(super) enum NodeStyle {
    Scalar(String, ScalarStyle),
    Alias,
    BlockMap,
    BlockList,
    Flow,
}

pub(super) struct Child {
    pub step: String,
    /// Where the key starts; for a list item, where the item does.
    pub start: usize,
    /// For a list item, the same as `start`.
    pub after_colon: usize,
    pub node: OutlineNode,
}

impl OutlineNode {
    pub fn child(&self, step: &str) -> Option<&Child> {
        let is_it = |child: &&Child| child.step == step;
        let item = match self.shape {
            NodeStyle::BlockList => step.parse().ok().and_then(|at: usize| self.children.get(at)),
            _ => None,
        };
        item.filter(is_it).or_else(|| self.children.iter().rfind(is_it))
    }

    /// The children along `path`, as far as they exist.
    pub fn trail(&self, path: &[&str]) -> Vec<&Child> {
        let mut node = self;
        path.iter().map_while(|step| node.child(step).inspect(|child| node = &child.node)).collect()
    }
}

/// The line, from 1, of the key or list item at `path`, or of the nearest one above it that exists.
pub fn line_of(text: &str, path: &[&str]) -> Option<usize> {
    Some(Lines::of(text)?.at(path))
}

/// [`line_of`] for many paths of one document, which is parsed once.
pub struct Lines {
    root: OutlineNode,
    newlines: Vec<usize>,
}

impl Lines {
    pub fn of(text: &str) -> Option<Self> {
        Some(Self { root: outline(text).ok()??, newlines: memchr::memchr_iter(b'\n', text.as_bytes()).collect() })
    }

    pub fn at(&self, path: &[&str]) -> usize {
        let start = self.root.trail(path).last().map_or(self.root.bytes.start, |child| child.start);
        self.newlines.partition_point(|newline| *newline < start) + 1
    }
}

/// The scalar at `path` as it is written, before `1.10` becomes a number.
pub fn raw_scalar(text: &str, path: &[&str]) -> Option<String> {
    let root = outline(text).ok()??;
    match &root.trail(path).get(path.len().checked_sub(1)?)?.node.shape {
        NodeStyle::Scalar(text, _) => Some(text.clone()),
        _ => None,
    }
}

/// The first document that holds something.
pub(super) fn outline(text: &str) -> Result<Option<OutlineNode>> {
    let mut reader = OutlineReader { text, events: events(text) };
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(None),
            (event, span) if event.is_node() => {
                let node = reader.node(event, span, 0)?;
                if !node.bytes.is_empty() {
                    return Ok(Some(node));
                }
            }
            _ => {}
        }
    }
}

struct OutlineReader<'a> {
    text: &'a str,
    events: Events<'a>,
}

impl<'a> OutlineReader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Span)> {
        let Some(event) = self.events.next_event() else { bail!("the YAML ends too early") };
        event.map_err(|error| syntax_error(Document { text: self.text, line: 1 }, &error))
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<OutlineNode> {
        if depth > limits::YAML_DEPTH {
            bail!("the YAML nests deeper than the limit of {}", limits::YAML_DEPTH);
        }
        let mut bytes = byte_range(span);
        let has_anchor = matches!(
            event,
            Event::Scalar { anchor_id: 1.., .. }
                | Event::SequenceStart { anchor_id: 1.., .. }
                | Event::MappingStart { anchor_id: 1.., .. }
        );
        let (shape, keyed) = match event {
            Event::MappingStart { style: StructureStyle::Flow, .. } => (NodeStyle::Flow, true),
            Event::MappingStart { .. } => (NodeStyle::BlockMap, true),
            Event::SequenceStart { style: StructureStyle::Flow, .. } => (NodeStyle::Flow, false),
            Event::SequenceStart { .. } => (NodeStyle::BlockList, false),
            Event::Scalar { value, style, .. } => {
                let is_absent = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                bytes.end = bytes.start + if is_absent { 0 } else { self.text[bytes.clone()].trim_end().len() };
                return Ok(OutlineNode {
                    bytes,
                    has_anchor,
                    shape: NodeStyle::Scalar(value.into_owned(), style),
                    children: Vec::new(),
                });
            }
            _ => return Ok(OutlineNode { bytes, has_anchor, shape: NodeStyle::Alias, children: Vec::new() }),
        };
        let mut children = Vec::new();
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
                if matches!(shape, NodeStyle::Flow) {
                    bytes.end = (byte_range(span).start + 1).min(self.text.len());
                }
                return Ok(OutlineNode { bytes, has_anchor, shape, children });
            }
            let first = self.node(event, span, depth + 1)?;
            let child = if keyed {
                self.entry(first, depth)?
            } else {
                let start = first.bytes.start;
                Child { step: children.len().to_string(), start, after_colon: start, node: first }
            };
            bytes.end = child.node.bytes.end;
            children.push(child);
        }
    }

    fn entry(&mut self, key: OutlineNode, depth: usize) -> Result<Child> {
        let (event, span) = self.next()?;
        let mut node = self.node(event, span, depth + 1)?;
        let after_colon = self.text[key.bytes.end..].find(':').map_or(key.bytes.end, |at| key.bytes.end + at + 1);
        if node.bytes.is_empty() {
            // The parser puts an absent value at the next token; it belongs after the colon.
            node.bytes = after_colon..after_colon;
        }
        let step = match key.shape {
            NodeStyle::Scalar(text, ScalarStyle::Plain { .. }) => match resolve(&text) {
                Plain::Typed(value) => key_text(value).unwrap_or(text),
                _ => text,
            },
            NodeStyle::Scalar(text, _) => text,
            _ => String::new(),
        };
        Ok(Child { step, start: key.bytes.start, after_colon, node })
    }
}

fn byte_range(span: Span) -> Range<usize> {
    let start = span.start.byte_offset().unwrap_or_default();
    start..span.end.byte_offset().unwrap_or(start).max(start)
}
