//! Merges values.yaml and Chart.yaml key by key. Entries move as text, so both sides' comments come along.

use serde_json::Value;

use super::entries::{BlockMap, MapEntry, indent_of, reindented};
use super::lines::{self, keeping_ours, marked, terminated};
use super::{EventKind, Sides, by_value, image};
use crate::yaml;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MergedFile {
    Values,
    /// The package's own Chart.yaml, whose versions are computed.
    OurMetadata,
    Metadata,
}

impl MergedFile {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit('/').next()? {
            _ if path.split('/').any(|folder| folder == "templates") => None,
            _ if path == "Chart.yaml" => Some(Self::OurMetadata),
            "Chart.yaml" | "requirements.yaml" => Some(Self::Metadata),
            name => {
                (name.contains("values") && (name.ends_with(".yaml") || name.ends_with(".yml"))).then_some(Self::Values)
            }
        }
    }
}

/// Gives the text and the events. None if the three are not plain block maps, or the result would not be YAML.
pub fn merge(texts: Sides<&str>, kind: MergedFile) -> Option<(String, Vec<(EventKind, String)>)> {
    // This also bounds how deep the merge recurses.
    [texts.base, texts.ours, texts.theirs].iter().try_for_each(|text| yaml::parse(text).ok().map(drop))?;
    let mut merger = Merger { kind, events: Vec::new() };
    let text = merger.map(texts.map(terminated).as_ref().map(String::as_str), &[])?;
    yaml::parse(&keeping_ours(&text)).ok()?;
    Some((text, merger.events))
}

struct Merger {
    kind: MergedFile,
    events: Vec<(EventKind, String)>,
}

impl Merger {
    fn map(&mut self, texts: Sides<&str>, path: &[&str]) -> Option<String> {
        let indent = indent_of(texts.ours).unwrap_or(0);
        let texts = texts.map(|text| reindented(text, indent));
        let maps = texts.as_ref().map(|text| BlockMap::split(text));
        let maps = Sides { base: maps.base?, ours: maps.ours?, theirs: maps.theirs? };
        let mut merged = String::new();
        for key in order(&maps.ours, &maps.theirs) {
            merged += &self.entry(maps.as_ref().map(|map| map.get(key)), &[path, &[key]].concat());
        }
        Some(merged + &self.comments(maps.as_ref().map(|map| map.tail), path))
    }

    fn entry(&mut self, entries: Sides<Option<&MapEntry>>, path: &[&str]) -> String {
        let comments = entries.map(|entry| entry.map_or("", |entry| entry.comments));
        let Some(text) = self.value(entries, path) else {
            // Our own remarks outlive the key that they stood above.
            let ours = |line: &&str| !line.trim().is_empty() && !comments.base.contains(line.trim());
            return comments.ours.split_inclusive('\n').filter(ours).collect();
        };
        match (entries.ours, entries.theirs) {
            (Some(_), Some(_)) => self.comments(comments, path) + &text,
            (Some(only), None) | (None, Some(only)) => only.comments.to_owned() + &text,
            (None, None) => text,
        }
    }

    /// The entry's text; none if it goes.
    fn value(&mut self, entries: Sides<Option<&MapEntry>>, path: &[&str]) -> Option<String> {
        let texts = entries.map(|entry| entry.map(|entry| entry.text));
        if self.kind == MergedFile::OurMetadata && matches!(path, ["version" | "appVersion"]) && texts.ours.is_some() {
            return texts.ours.map(str::to_owned);
        }
        if let Some(picked) = texts.pick() {
            return picked.map(str::to_owned);
        }
        if let (Some(ours), Some(theirs)) = (entries.ours, entries.theirs)
            && let Some(merged) = self.nested(entries.base, ours, theirs, path)
        {
            return Some(merged);
        }

        let texts = texts.map(Option::unwrap_or_default);
        // An entry that cannot be read by itself is known only by its text.
        let values = entries.map(|entry| entry.map(|entry| entry.value().unwrap_or_else(|| entry.text.into())));
        let values = values.as_ref().map(Option::as_ref);
        let by_line = lines::merge(texts).ok().filter(|text| is_one_entry(text));
        let is_dependencies = self.kind != MergedFile::Values && path == ["dependencies"];
        let wanted = match values.pick() {
            Some(picked) => Some(picked?.clone()),
            None if is_dependencies => by_value::dependencies(values, None),
            None => self.image(values, path).or_else(|| by_value::maps(values, None)),
        };
        let merged = match wanted {
            Some(wanted) if is_dependencies && values.ours.is_none() => {
                wanted.get(0)?;
                by_value::rewrite(texts.theirs, &wanted)
            }
            // Our text is the one to keep, as it may hold our comments.
            Some(wanted) => by_line
                .filter(|text| value_of(text).as_ref() == Some(&wanted))
                .or_else(|| by_value::rewrite(texts.ours, &wanted))
                .or_else(|| (values.theirs == Some(&wanted)).then(|| texts.theirs.to_owned())),
            None => by_line.filter(|_| !is_dependencies && values.ours.is_some() && values.theirs.is_some()),
        };
        Some(merged.unwrap_or_else(|| {
            let whole = self.conflict(texts, path);
            if is_dependencies { marked_dependencies(texts.ours, values).unwrap_or(whole) } else { whole }
        }))
    }

    fn nested(&mut self, base: Option<&MapEntry>, ours: &MapEntry, theirs: &MapEntry, path: &[&str]) -> Option<String> {
        if !ours.is_block_map() || !theirs.is_block_map() || base.is_some_and(|it| !it.is_block_map() && !it.is_empty())
        {
            return None;
        }
        let parts = Sides { base, ours: Some(ours), theirs: Some(theirs) }
            .map(|it| it.map_or(("", ""), MapEntry::head_and_body));
        let heads = parts.map(|(head, _)| head);
        let body = self.map(parts.map(|(_, body)| body), path)?;
        let head = heads.pick().unwrap_or(heads.ours);
        // Each side may have removed what the other kept, and a key with nothing under it would be null.
        Some(match head.split_once(":\n").or_else(|| head.split_once(": ")).filter(|_| indent_of(&body).is_none()) {
            Some((key, _)) => format!("{key}: {{}}\n{body}"),
            None => format!("{head}{body}"),
        })
    }

    fn image(&mut self, values: Sides<Option<&Value>>, path: &[&str]) -> Option<Value> {
        let texts = values.map(|value| value.and_then(Value::as_str));
        let sides = Sides { base: texts.base.unwrap_or_default(), ours: texts.ours?, theirs: texts.theirs? };
        let kept = image::merge(sides, path).filter(|_| self.kind == MergedFile::Values)?;
        let what = format!("kept our image repository at `{}`; upstream's is now {}", path.join("."), sides.theirs);
        self.events.push((EventKind::Decided, what));
        Some(kept.into())
    }

    /// Comments change nothing, so where they clash both are kept.
    fn comments(&mut self, texts: Sides<&str>, path: &[&str]) -> String {
        texts.pick().map(str::to_owned).or_else(|| lines::merge(texts).ok()).unwrap_or_else(|| {
            let is_ours = |line: &&str| !texts.base.contains(line.trim()) && !texts.theirs.contains(line.trim());
            let ours: String = texts.ours.split_inclusive('\n').filter(is_ours).collect();
            if !ours.is_empty() {
                let place = if path.is_empty() { "the end".to_owned() } else { format!("`{}`", path.join(".")) };
                self.events.push((EventKind::Decided, format!("kept both our comment and upstream's at {place}")));
            }
            format!("{}{ours}", texts.theirs)
        })
    }

    fn conflict(&mut self, texts: Sides<&str>, path: &[&str]) -> String {
        let key = path.join(".");
        self.events.push((
            EventKind::Conflict,
            match texts {
                Sides { ours: "", .. } => format!("we removed `{key}`, and upstream changed it"),
                Sides { theirs: "", .. } => format!("we changed `{key}`, and upstream removed it"),
                _ => format!("we and upstream both changed `{key}`"),
            },
        ));
        marked(texts)
    }
}

/// The merged list, with markers around only what clashes.
fn marked_dependencies(ours: &str, values: Sides<Option<&Value>>) -> Option<String> {
    let settled =
        |tiebreak: by_value::Tiebreak| by_value::rewrite(ours, &by_value::dependencies(values, Some(tiebreak))?);
    let texts = Sides { base: settled(|it| it.base)?, ours: settled(|it| it.ours)?, theirs: settled(|it| it.theirs)? };
    lines::merge(texts.as_ref().map(String::as_str)).err()
}

/// Our keys in our order, with each of upstream's others after the key that it follows there.
fn order<'a>(ours: &BlockMap<'a>, theirs: &BlockMap<'a>) -> Vec<&'a str> {
    let mut keys: Vec<&str> = ours.entries.iter().map(|entry| entry.key).collect();
    let mut next = 0;
    for entry in &theirs.entries {
        match keys.iter().position(|key| *key == entry.key) {
            Some(at) => next = at + 1,
            None => {
                keys.insert(next, entry.key);
                next += 1;
            }
        }
    }
    keys
}

fn value_of(entry: &str) -> Option<Value> {
    BlockMap::split(entry)?.entries.first()?.value()
}

/// Whether lines that merged cleanly also read as one entry, with no key twice.
fn is_one_entry(text: &str) -> bool {
    let parsed = yaml::parse_document(yaml::Document { text, line: 1 });
    parsed.is_ok_and(|it| it.duplicate_keys.is_empty() && it.value.as_object().is_some_and(|map| map.len() == 1))
}
