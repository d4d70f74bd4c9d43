//! Edits to people's YAML that keep its comments and layout.
//!
//! Each edit is a splice, and is parsed again afterwards: one that does not give the value asked for is an error.
//! A path is map keys and list indexes; the index one past a list's end appends.

use std::ops::Range;

use anyhow::{Result, bail};
use granit_parser::ScalarStyle;
use serde_json::{Value, json};

use super::emit::quoted;
use super::outline::{Child, NodeStyle, OutlineNode, outline};
use super::{inline, parse, to_string};
use crate::util::error::problem;
use crate::util::value::{Lookup, remove_at, set_at};

pub fn set(text: &str, path: &[&str], value: &Value) -> Result<String> {
    edit(text, path, Some(value))
}

pub fn remove(text: &str, path: &[&str]) -> Result<String> {
    edit(text, path, None)
}

/// Sets each leaf of `values`, leaving the keys beside them alone.
pub fn merge(text: &str, values: &Value) -> Result<String> {
    values.leaves().into_iter().try_fold(text.to_owned(), |text, (path, leaf)| {
        let already_a_map = leaf.is_object() && parse(&text)?.at(&path).is_object();
        if already_a_map { Ok(text) } else { set(&text, &path, leaf) }
    })
}

/// With no `value`, removes what is at `path`.
fn edit(original: &str, path: &[&str], value: Option<&Value>) -> Result<String> {
    let before = parse(original)?;
    let mut wanted = before.clone();
    match value {
        Some(value) => set_at(&mut wanted, path, value.clone()),
        None => drop(remove_at(&mut wanted, path)),
    }
    if wanted == before {
        return Ok(original.to_owned());
    }
    let text = original.replace("\r\n", "\n");
    let edited = match outline(&text)? {
        Some(root) => splice(&text, &root, path, &wanted, value.is_none()),
        None => replaced(&text, text.len()..text.len(), &(newline_after(&text).to_owned() + &to_string(&wanted))),
    };
    let as_asked = |got: Value| got == wanted || only_aliases_followed(&edited, path, &got, &wanted);
    if !parse(&edited).is_ok_and(as_asked) {
        let help = match value {
            Some(value) => format!("set it to {} by hand", inline(value)),
            None => "remove it by hand".to_owned(),
        };
        bail!(problem(format!("cannot edit `{}` without disturbing the YAML around it", path.join(".")), help));
    }
    Ok(if original.contains("\r\n") { edited.replace('\n', "\r\n") } else { edited })
}

/// An edit to an anchored value changes its aliases too, which is what its author meant.
fn only_aliases_followed(edited: &str, path: &[&str], got: &Value, wanted: &Value) -> bool {
    let Ok(Some(root)) = outline(edited) else { return false };
    root.trail(path).iter().any(|child| child.node.has_anchor)
        && got.lookup(path) == wanted.lookup(path)
        && same_but_for_aliases(&root, got, wanted)
}

fn same_but_for_aliases(node: &OutlineNode, got: &Value, wanted: &Value) -> bool {
    if node.children.is_empty() {
        return matches!(node.shape, NodeStyle::Alias) || got == wanted;
    }
    let is_written = |key: &str| node.child(key).is_some();
    let lost_nothing = is_written("<<") || wanted.entries().all(|(key, _)| is_written(key));
    let is_same = |step: &str| {
        let sides = node.child(step).zip(got.lookup(&[step])).zip(wanted.lookup(&[step]));
        step == "<<" || sides.is_some_and(|((child, got), wanted)| same_but_for_aliases(&child.node, got, wanted))
    };
    got == wanted
        || (lost_nothing
            && got.items().len() == wanted.items().len()
            && node.children.iter().all(|child| is_same(&child.step)))
}

/// Rewrites the smallest part of `text` that makes it read as `wanted`.
fn splice(text: &str, root: &OutlineNode, path: &[&str], wanted: &Value, removing: bool) -> String {
    let mut trail = root.trail(path);
    if removing
        && trail.len() == path.len()
        && let Some(child) = trail.pop()
    {
        let parent = trail.last().map_or(root, |parent| &parent.node);
        if !matches!(parent.shape, NodeStyle::Flow) && (parent.children.len() > 1 || trail.is_empty()) {
            return replaced(text, removable_range(text, parent, child), "");
        }
    }
    // Within `{…}` or `[…]` only a scalar can be swapped; any other change rewrites the collection.
    let in_flow = trail.iter().position(|child| matches!(child.node.shape, NodeStyle::Flow));
    let swaps_scalar = trail.len() == path.len() && !wanted.at(path).is_object() && !wanted.at(path).is_array();
    if !swaps_scalar {
        trail.truncate(if matches!(root.shape, NodeStyle::Flow) {
            0
        } else {
            in_flow.map_or(trail.len(), |at| at + 1)
        });
    }
    let node = trail.last().map_or(root, |child| &child.node);
    let value = wanted.at(&path[..trail.len()]);
    match (path.get(trail.len()), node.children.first(), &node.shape) {
        (Some(step), Some(first), NodeStyle::BlockMap) if !removing => {
            append(text, node, column(text, first.start), &json!({ *step: value[step] }))
        }
        (Some(step), Some(first), NodeStyle::BlockList) if !removing => {
            append(text, node, column(text, dash_before(text, first.start)), &json!([value.at(&[step])]))
        }
        _ => {
            let parent = trail.len().checked_sub(2).map_or(root, |at| &trail[at].node);
            match trail.last() {
                Some(child) => replace(text, parent, child, value),
                None if root.children.is_empty() => replaced(text, root.bytes.clone(), to_string(value).trim_end()),
                None => replaced(text, root.bytes.clone(), &inline(value)),
            }
        }
    }
}

fn replace(text: &str, parent: &OutlineNode, child: &Child, value: &Value) -> String {
    let node = &child.node;
    let rendered = to_string(&json!({ "k": value }));
    let rendered = rendered["k:".len()..].trim_end_matches('\n');
    let is_flow =
        matches!(parent.shape, NodeStyle::Flow) || (matches!(node.shape, NodeStyle::Flow) && !node.children.is_empty());
    let on_one_line = match node.shape {
        NodeStyle::Scalar(_, style) => !matches!(style, ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }),
        NodeStyle::BlockMap | NodeStyle::BlockList => false,
        NodeStyle::Alias | NodeStyle::Flow => true,
    };
    if is_flow || matches!(parent.shape, NodeStyle::BlockList) || (on_one_line && !rendered.contains('\n')) {
        let written = match (value, &node.shape) {
            (Value::String(string), NodeStyle::Scalar(_, ScalarStyle::DoubleQuoted { .. })) => quoted(string),
            (Value::String(string), NodeStyle::Scalar(_, ScalarStyle::SingleQuoted { .. }))
                if !string.contains(char::is_control) =>
            {
                format!("'{}'", string.replace('\'', "''"))
            }
            (Value::String(string), _) if is_flow && string.contains([',', '[', ']', '{', '}']) => quoted(string),
            _ => inline(value),
        };
        return replaced(
            text,
            node.bytes.clone(),
            &format!("{}{written}", if node.bytes.is_empty() { " " } else { "" }),
        );
    }
    let start = child.after_colon;
    let end = node.bytes.end.max(start);
    // A comment after the old value stays on the key's line, where it cannot become part of a block of text.
    let comment = if on_one_line { &text[end..line_end(text, end)] } else { "" };
    let (head, body) = rendered.split_at(rendered.find('\n').unwrap_or(rendered.len()));
    replaced(text, start..end + comment.len(), &format!("{head}{comment}{}", indented(body, column(text, child.start))))
}

fn append(text: &str, collection: &OutlineNode, indent: usize, addition: &Value) -> String {
    let end = line_end(text, collection.bytes.end);
    let lines = indented(&format!("\n{}", to_string(addition).trim_end_matches('\n')), indent);
    replaced(text, end..end, &if end == text.len() { lines + "\n" } else { lines })
}

fn removable_range(text: &str, parent: &OutlineNode, child: &Child) -> Range<usize> {
    let start = if matches!(parent.shape, NodeStyle::BlockList) { dash_before(text, child.start) } else { child.start };
    let line_start = start - column(text, start);
    let next = parent.children.iter().find(|sibling| sibling.start > child.start);
    match next {
        // The first key of a list item shares its line with the dash, which the next key takes over.
        Some(next) if !text[line_start..start].trim().is_empty() => start..next.start,
        _ => line_start..(line_end(text, child.node.bytes.end) + 1).min(text.len()),
    }
}

fn dash_before(text: &str, at: usize) -> usize {
    text[..at].rfind('-').unwrap_or(at)
}

fn column(text: &str, at: usize) -> usize {
    at - text[..at].rfind('\n').map_or(0, |newline| newline + 1)
}

fn line_end(text: &str, at: usize) -> usize {
    text[at..].find('\n').map_or(text.len(), |offset| at + offset)
}

/// Indents every line but the first.
fn indented(lines: &str, by: usize) -> String {
    let pad =
        |(index, line): (usize, &str)| format!("{:1$}{line}", "", if index == 0 || line.is_empty() { 0 } else { by });
    lines.split('\n').enumerate().map(pad).collect::<Vec<_>>().join("\n")
}

fn newline_after(text: &str) -> &'static str {
    if text.is_empty() || text.ends_with('\n') { "" } else { "\n" }
}

fn replaced(text: &str, range: Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}
