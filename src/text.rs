//! Text as people save it, and as we show it to them.

use std::borrow::Cow;
use std::path::Path;

use anyhow::{Context, Result};

use crate::error::problem;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Decodes UTF-8, or UTF-16 with a byte order mark. The mark is dropped; line endings are kept.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks::<2>();
        let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
        String::from_utf16(&units).ok().filter(|_| odd.is_empty()).map(Cow::Owned)
    };
    let decoded = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ if memchr::memchr(0, bytes).is_some() => None,
        _ => str::from_utf8(bytes.strip_prefix(BOM).unwrap_or(bytes)).ok().map(Cow::Borrowed),
    };
    decoded.ok_or_else(|| problem("it is not UTF-8 text", "save the file as UTF-8"))
}

pub fn read(path: &Path) -> Result<String> {
    let bytes = fs_err::read(path)?;
    Ok(decode(&bytes).with_context(|| format!("cannot read {}", path.display()))?.into_owned())
}

/// The bytes as a checkout without git's `autocrlf` has them. Binary files pass unchanged.
pub fn with_unix_newlines(bytes: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memmem::find(bytes, b"\r\n").is_none() || memchr::memchr(0, bytes).is_some() {
        return Cow::Borrowed(bytes);
    }
    match str::from_utf8(bytes) {
        Ok(text) => Cow::Owned(text.replace("\r\n", "\n").into_bytes()),
        Err(_) => Cow::Borrowed(bytes),
    }
}

/// Replaces control characters, so that text from a chart cannot drive a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    let unsafe_to_print = |c: char| {
        (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(unsafe_to_print) { text.replace(unsafe_to_print, "\u{fffd}").into() } else { text.into() }
}

/// The candidate that `wanted` is most likely a misspelling of.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (wanted.len() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .map(|candidate| (strsim::damerau_levenshtein(&wanted.to_lowercase(), &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "1 CRD", "3 CRDs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn some_of<T: AsRef<str>>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let items: Vec<T> = items.into_iter().collect();
    let head = items.iter().take(shown).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(shown) {
        0 => head,
        more => format!("{head} and {more} more"),
    }
}

/// Whether `text` matches a shell-style pattern, in which `*` also crosses `/`.
pub fn glob_matches(pattern: &str, text: &str) -> bool {
    pattern == text || glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decodes_every_marked_encoding() {
        assert_eq!(decode(b"\xef\xbb\xbfa: 1").unwrap(), "a: 1");
        assert_eq!(decode(b"\xff\xfea\0:\0").unwrap(), "a:");
        assert_eq!(decode(b"\xfe\xff\0a\0:").unwrap(), "a:");
        assert!(decode(b"a\0:\0").is_err());
        assert!(decode(b"caf\xe9").is_err());
    }

    #[test]
    fn suggests_only_close_words() {
        assert_eq!(nearest("teste-secret", ["other", "test-secret"]), Some("test-secret"));
        assert_eq!(nearest("layout", ["release"]), None);
    }
}
