//! Cuts a List into its items without parsing them, so that a large one is never in memory as a whole.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::k8s::{Lookup, saved};
use crate::yaml::{self, Copied, Document};

pub struct SavedList<'a> {
    /// The List without its items.
    head: Value,
    is_json: bool,
    pub items: Vec<&'a str>,
}

impl<'a> SavedList<'a> {
    /// None unless the document is a whole List, laid out as kubectl or an API server does.
    pub fn cut(document: &'a str, copied: &Copied) -> Option<Self> {
        let list =
            if document.trim_start().starts_with('{') { cut_json(document) } else { cut_yaml(document, copied) }?;
        (list.head["kind"].text().ends_with("List") && saved::refuse_page(&list.head).is_ok()).then_some(list)
    }

    /// None if the item cannot be read apart from the rest, as when it uses another's anchor, or is no object.
    pub fn parse(&self, item: &str, copied: &Copied) -> Option<Value> {
        let mut value: Value = if self.is_json {
            serde_json::from_str(item).ok()?
        } else {
            let Value::Array(items) = yaml::parse_in_stream(Document { text: item, line: 1 }, copied).ok()?.value
            else {
                return None;
            };
            <[Value; 1]>::try_from(items).ok().map(|[only]| only)?
        };
        // The items of a typed list have no kind of their own.
        if let Some(kind) = self.head["kind"].text().strip_suffix("List").filter(|kind| !kind.is_empty()) {
            let map = value.as_object_mut()?;
            map.entry("apiVersion").or_insert_with(|| self.head["apiVersion"].clone());
            map.entry("kind").or_insert_with(|| kind.into());
        }
        saved::missing_key(&value).is_none().then_some(value)
    }
}

fn cut_yaml<'a>(text: &'a str, copied: &Copied) -> Option<SavedList<'a>> {
    let mut lines =
        text.split_inclusive('\n').scan(0, |at, line| Some((std::mem::replace(at, *at + line.len()), line)));
    let (key, _) = lines.find(|(_, line)| line.starts_with("items:") && line.trim_end() == "items:")?;
    let (mut starts, mut end, mut margin) = (Vec::new(), text.len(), None);
    for (at, line) in lines {
        let content = line.trim_start_matches(' ');
        let indent = line.len() - content.len();
        if margin.is_some_and(|margin| indent > margin) || content.trim().is_empty() || content.starts_with('#') {
            continue;
        }
        let is_item = content.strip_prefix('-').is_some_and(|rest| rest.starts_with([' ', '\r', '\n']));
        if is_item && *margin.get_or_insert(indent) == indent {
            starts.push(at);
        } else if indent == 0 {
            end = at;
            break;
        } else {
            return None;
        }
    }
    let head = Document { text: &[&text[..key], &text[end..]].concat(), line: 1 };
    saved::refuse_messages(head).ok()?;
    let head =
        yaml::parse_in_stream(head, copied).ok().filter(|head| head.duplicate_keys.is_empty() && !head.has_more)?;
    let head = Some(head.value).filter(|head| head.get("items").is_none())?;
    let ends = starts.iter().skip(1).chain([&end]);
    Some(SavedList {
        head,
        is_json: false,
        items: starts.iter().zip(ends).map(|(start, end)| &text[*start..*end]).collect(),
    })
}

fn cut_json(text: &str) -> Option<SavedList<'_>> {
    let (mut head, mut items) = (serde_json::Map::new(), None);
    let mut rest = after(text, '{')?;
    loop {
        let key: String = serde_json::from_str(take_json(&mut rest)?).ok()?;
        rest = after(rest, ':')?;
        if key == "items" {
            items = Some(take_json_items(&mut rest)?);
        } else {
            head.insert(key, serde_json::from_str(take_json(&mut rest)?).ok()?);
        }
        match after(rest, ',') {
            Some(more) => rest = more,
            None => break,
        }
    }
    after(rest, '}')?.trim().is_empty().then_some(SavedList { head: head.into(), is_json: true, items: items? })
}

fn take_json_items<'a>(rest: &mut &'a str) -> Option<Vec<&'a str>> {
    let mut items = Vec::new();
    let mut opener = '[';
    while let Some(more) = after(rest, opener) {
        *rest = more;
        items.push(take_json(rest)?);
        opener = ',';
    }
    *rest = after(rest, ']')?;
    Some(items)
}

/// Takes the text of one JSON value from the front of `rest`.
fn take_json<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
    stream.next()?.ok()?;
    let (value, more) = rest.split_at_checked(stream.byte_offset())?;
    *rest = more;
    Some(value)
}

fn after(text: &str, mark: char) -> Option<&str> {
    text.trim_start().strip_prefix(mark)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn items_of(text: &str) -> Option<Vec<Value>> {
        let copied = Copied::default();
        let list = SavedList::cut(text, &copied)?;
        list.items.iter().map(|item| list.parse(item, &copied)).collect()
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded(200))]

        #[test]
        fn the_pieces_are_the_items(texts in prop::collection::vec("(items:|- |kind: List|[a#\\]},\"\n ]){0,8}", 1..5)) {
            let items: Vec<Value> = texts.iter().map(|text| json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "items": [text], "text": text})).collect();
            let list = json!({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"count": 1}});
            let indented = yaml::to_string(&list);
            let flush = indented.replace("\n  ", "\n").replace("\ncount:", "\n  count:");
            for text in [flush, indented, list.to_string(), format!("{list:#}")] {
                prop_assert_eq!(items_of(&text), Some(items.clone()), "{}", text);
            }
        }
    }

    #[test]
    fn leaves_what_it_cannot_be_sure_of_to_the_parser() {
        assert_eq!(items_of("kind: List\nitems:\n- &a {apiVersion: v1, kind: A, metadata: {name: a}}\n- *a\n"), None);
        assert_eq!(items_of("kind: Menu\nitems:\n- kind: A\n"), None);
        assert_eq!(items_of("kind: List\nitems:\n- text: 'a\n- b'\n"), None);
        assert_eq!(items_of(r#"{"kind": "List", "items": [{}]} {"kind": "A"}"#), None);
    }
}
