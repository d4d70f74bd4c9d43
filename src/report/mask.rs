//! Hides the secrets that a run has seen. Every report and message passes through here.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use memchr::memmem;
use serde_json::Value;

use super::{Report, Section};

pub const MASK: &str = "***";
/// A shorter part of a secret would match by chance.
const SHORTEST_PART: usize = 8;

/// Holds each secret in every form that a template or a message may give it.
#[derive(Default)]
pub struct Mask(Mutex<BTreeSet<String>>);

impl fmt::Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MASK)
    }
}

impl Mask {
    pub fn add(&self, secret: &str) {
        let in_url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let whole = [secret.to_owned(), escaped(secret), in_url, BASE64_STANDARD.encode(secret)];
        // A PEM block's first and last lines are the same in every key.
        let lines = secret.lines().map(str::trim).filter(|line| !line.starts_with("-----")).map(str::to_owned);
        let parts = lines.chain(inside_base64(secret)).filter(|part| part.len() >= SHORTEST_PART);
        self.forms().extend(whole.into_iter().filter(|form| !form.is_empty()).chain(parts));
    }

    pub fn hide(&self, text: &str) -> String {
        let mut text = text.to_owned();
        self.hide_in_all(vec![&mut text]);
        text
    }

    /// Do this before a format escapes the text. Paths of files are left as they are.
    pub fn hide_in(&self, report: &mut Report) {
        let mut texts = Vec::new();
        for finding in &mut report.findings {
            texts.extend([&mut finding.object.name, &mut finding.message, &mut finding.help]);
            texts.extend(&mut finding.cause);
            texts.extend(finding.details.iter_mut().map(|detail| &mut detail.text));
        }
        for section in &mut report.sections {
            match section {
                Section::List { title, items } => texts.extend(items.iter_mut().chain([title])),
                Section::Table { title, rows, .. } => texts.extend(rows.iter_mut().flatten().chain([title])),
                Section::Drawing { title, text } => texts.extend([title, text]),
            }
        }
        if let Some(verdict) = &mut report.verdict {
            texts.extend(verdict.lines.iter_mut().chain([&mut verdict.headline]));
        }
        for change in &mut report.objects {
            texts.extend([&mut change.object.name, &mut change.diff]);
        }
        report.data.values_mut().for_each(|value| gather_strings(value, &mut texts));
        self.hide_in_all(texts);
    }

    pub fn hide_in_values(&self, values: Vec<&mut Value>) {
        let mut texts = Vec::new();
        values.into_iter().for_each(|value| gather_strings(value, &mut texts));
        self.hide_in_all(texts);
    }

    pub fn hide_in_all(&self, mut texts: Vec<&mut String>) {
        let forms = self.forms();
        if forms.is_empty() {
            return;
        }
        // A report has many texts and hardly ever a secret, so search them all at once first.
        let all: String = texts.iter().map(|text| text.as_str()).collect();
        let is_present = |form: &&String| memmem::find(all.as_bytes(), start_of(form).as_bytes()).is_some();
        let mut present: Vec<&String> = forms.iter().filter(is_present).collect();
        present.sort_by_key(|form| Reverse(form.len()));
        for form in present {
            for text in &mut texts {
                **text = without(text, form);
            }
        }
    }

    fn forms(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// As it stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// What the secret becomes within a longer text that is encoded, such as `user:password`, at each of three offsets.
fn inside_base64(secret: &str) -> impl Iterator<Item = String> {
    let groups = (0..3).filter_map(|skipped| secret.as_bytes().get(skipped..));
    groups.map(|bytes| BASE64_STANDARD.encode(&bytes[..bytes.len() / 3 * 3]))
}

fn start_of(form: &str) -> &str {
    &form[..form.floor_char_boundary(SHORTEST_PART)]
}

/// Also hides the start of `form`, where a message has cut it short.
fn without(text: &str, form: &str) -> String {
    let mut masked = String::new();
    let mut rest = text;
    while let Some(start) = rest.find(start_of(form)) {
        let (before, found) = rest.split_at(start);
        let same = found.chars().zip(form.chars()).take_while(|(a, b)| a == b);
        let length: usize = same.map(|(c, _)| c.len_utf8()).sum();
        let after = &found[length..];
        let is_cut = ["…", " …", "..."].iter().any(|mark| after.starts_with(mark));
        // A short secret can be part of a digest by chance.
        let is_in_word = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        masked += before;
        if (length == form.len() || is_cut) && !(is_in_word && length < SHORTEST_PART) {
            masked += MASK;
            rest = after;
        } else {
            let (first, others) = found.split_at(found.ceil_char_boundary(1));
            masked += first;
            rest = others;
        }
    }
    masked + rest
}

fn gather_strings<'v>(value: &'v mut Value, texts: &mut Vec<&'v mut String>) {
    match value {
        Value::String(text) => texts.push(text),
        Value::Array(items) => items.iter_mut().for_each(|item| gather_strings(item, texts)),
        Value::Object(map) => map.values_mut().for_each(|item| gather_strings(item, texts)),
        _ => {}
    }
}

#[test]
fn a_secret_that_is_cut_short_is_hidden_and_a_word_that_starts_like_it_is_not() {
    let mask = Mask::default();
    mask.add("postgres-Zq7éhunter2");
    assert_eq!(mask.hide("`postgres-Zq7é…` in postgres-0"), "`***…` in postgres-0");
    assert_eq!(mask.hide("postgrespostgres-Zq7éhunter2."), "postgres***.");
    mask.add("1234");
    assert_eq!(mask.hide("1234 in sha256:ab1234cd"), "*** in sha256:ab1234cd");
}
