//! Helm values: files, merging, and the syntax of `--set`.

use std::iter::Peekable;
use std::path::Path;
use std::str::Chars;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::k8s::Lookup;
use crate::util::error::problem;
use crate::util::{limits, text};
use crate::yaml;

/// The value that turns dependencies on and off by their tags, which Helm reads at the top of a release's values.
pub const TAGS: &str = "tags";

pub fn read(path: &Path) -> Result<Value> {
    parse(&text::read_bytes(path, limits::SETTINGS_BYTES)?)
        .with_context(|| format!("cannot read the values in {}", path.display()))
}

/// Several documents are merged, as Helm 4 merges them.
pub fn parse(bytes: &[u8]) -> Result<Value> {
    let mut values = json!({});
    for document in yaml::parse_all(&text::decode(bytes)?)? {
        if !document.is_object() {
            bail!(problem("it is not a map of values", "write it as `key: value` lines"));
        }
        merge(&mut values, &document);
    }
    Ok(values)
}

/// Helm 3 reads only the first document of a chart's values, and says nothing of the rest.
pub fn expect_in_first_document(bytes: &[u8]) -> Result<()> {
    match yaml::end_of_empty_first_document(&text::decode(bytes)?) {
        Some(line) => Err(problem(
            format!("its first document is empty, and Helm 3 ignores all that follows the `---` at line {line}"),
            "remove that line",
        )),
        None => Ok(()),
    }
}

/// Maps merge by key; anything else replaces what was there.
pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, _) => *base = over.clone(),
    }
}

pub fn merged<'a>(layers: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut values = json!({});
    layers.into_iter().filter(|layer| layer.is_object()).for_each(|layer| merge(&mut values, layer));
    values
}

/// `a.b=1, c=true`, for messages.
pub fn describe(values: &Value) -> String {
    let leaves = values.leaves().into_iter().map(|(path, leaf)| format!("{}={}", path.join("."), yaml::inline(leaf)));
    leaves.collect::<Vec<_>>().join(", ")
}

/// What a `--set` flag makes of the text after `=`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Typing {
    Json,
    /// `true`, `null` and whole numbers are what they look like.
    Inferred,
    Strings,
    /// It names the file that holds the value.
    File,
}

impl Typing {
    pub fn flag(self) -> &'static str {
        match self {
            Self::Json => "--set-json",
            Self::File => "--set-file",
            Self::Inferred => "--set",
            Self::Strings => "--set-string",
        }
    }
}

/// Applies `a.b[0]=x,c={y,z}` to `values`.
pub fn apply_set(values: &mut Value, assignments: &str, typing: Typing) -> Result<()> {
    if typing == Typing::Json
        && let Ok(whole @ Value::Object(_)) = serde_json::from_str(assignments)
    {
        merge(values, &whole);
        return Ok(());
    }
    let mut input = assignments.chars().peekable();
    while input.peek().is_some() {
        // The value may be a secret, so the message shows only what comes before it.
        let key: String = input.clone().take_while(|c| *c != '=').collect();
        assign(values, &mut input, typing, 0).ok_or_else(|| {
            let shown =
                if assignments.starts_with(&key) { format!("`{key}`") } else { "an entry after a comma".to_owned() };
            let help = match typing {
                Typing::Json => "write key=JSON, with double quotes around a string",
                Typing::File => "write key=FILE, for a file of text that exists",
                Typing::Inferred | Typing::Strings => {
                    "write key=value, with `\\,` for a comma and `\\.` for a dot in a key"
                }
            };
            problem(format!("cannot read {shown} as key=value"), help)
        })?;
    }
    Ok(())
}

type SetChars<'a> = Peekable<Chars<'a>>;

/// Helm's own bound on a list index.
const LARGEST_INDEX: usize = 65_536;

fn assign(target: &mut Value, input: &mut SetChars<'_>, typing: Typing, depth: usize) -> Option<()> {
    let (key, mut stop) = until(input, &['=', '[', ',', '.']);
    if key.is_empty() || depth > limits::YAML_DEPTH {
        return None;
    }
    if !target.is_object() {
        *target = json!({});
    }
    let (mut slot, mut depth) = (&mut target[&key], depth + 1);
    while stop == Some('[') && depth <= limits::YAML_DEPTH {
        let index = until(input, &[']']).0.parse::<usize>().ok().filter(|index| *index <= LARGEST_INDEX)?;
        if !slot.is_array() {
            *slot = json!([]);
        }
        let items = slot.as_array_mut()?;
        items.resize(items.len().max(index + 1), Value::Null);
        (slot, stop, depth) = (&mut items[index], input.next(), depth + 1);
    }
    match stop? {
        '.' => return assign(slot, input, typing, depth),
        '=' if typing == Typing::Json => *slot = json_value(input)?,
        '=' if typing == Typing::File => *slot = text::read(Path::new(&until(input, &[',']).0)).ok()?.into(),
        '=' if input.next_if_eq(&'{').is_some() => *slot = list(input, typing)?,
        '=' => *slot = typed(until(input, &[',']).0, typing),
        _ => return None,
    }
    Some(())
}

fn json_value(input: &mut SetChars<'_>) -> Option<Value> {
    let rest: String = input.clone().collect();
    let mut stream = serde_json::Deserializer::from_str(&rest).into_iter();
    let value = stream.next().unwrap_or(Ok(Value::Null)).ok()?;
    input.by_ref().take(rest[..stream.byte_offset()].chars().count()).for_each(drop);
    until(input, &[',']).0.trim().is_empty().then_some(value)
}

fn list(input: &mut SetChars<'_>, typing: Typing) -> Option<Value> {
    let mut items = Vec::new();
    loop {
        let (item, stop) = until(input, &[',', '}']);
        items.push(typed(item, typing));
        if stop? == '}' {
            input.next_if_eq(&',');
            return Some(items.into());
        }
    }
}

fn until(input: &mut SetChars<'_>, stops: &[char]) -> (String, Option<char>) {
    let mut text = String::new();
    while let Some(c) = input.next() {
        match c {
            '\\' => text.extend(input.next()),
            _ if stops.contains(&c) => return (text, Some(c)),
            _ => text.push(c),
        }
    }
    (text, None)
}

fn typed(text: String, typing: Typing) -> Value {
    match text.to_lowercase().as_str() {
        _ if typing == Typing::Strings => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        digits if digits == "0" || !digits.starts_with('0') => digits.parse::<i64>().map_or(text.into(), Value::from),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_set_as_helm_does() {
        let mut values = json!({"keep": 1});
        apply_set(&mut values, r"a.b=TRUE,l[1].n=007,k\.x={1,y},s=a\,b=c,z=null", Typing::Inferred).unwrap();
        let want =
            json!({"keep": 1, "a": {"b": true}, "l": [null, {"n": "007"}], "k.x": [1, "y"], "s": "a,b=c", "z": null});
        assert_eq!(values, want);
    }

    #[test]
    fn an_error_does_not_repeat_the_value() {
        let error = apply_set(&mut json!({}), "password=abc,def", Typing::Inferred).unwrap_err();
        assert_eq!(error.to_string(), "cannot read an entry after a comma as key=value");
    }
}
