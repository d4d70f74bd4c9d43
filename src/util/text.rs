//! Text as people save it, and as we show it to them.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use encoding_rs::{Encoding, UTF_8};
use regex::Regex;

use crate::util::error::problem;
use crate::util::limits;

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// For a pattern in our own source, never one from a user.
pub fn pattern(source: &'static str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Decodes UTF-8, or UTF-16 with a byte order mark. The mark is dropped; line endings are kept.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    // UTF-16 with no mark can be valid UTF-8, but it has NULs.
    let is_binary = encoding == UTF_8 && memchr::memchr(0, bytes).is_some();
    let decoded = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]).filter(|_| !is_binary);
    decoded.ok_or_else(|| problem("it is not UTF-8 text", "save the file as UTF-8"))
}

pub fn read(path: &Path) -> Result<String> {
    read_within(path, limits::RENDER_BYTES)
}

pub fn read_within(path: &Path, limit: u64) -> Result<String> {
    let bytes = read_bytes(path, limit)?;
    Ok(decode(&bytes).with_context(|| format!("cannot read {}", path.display()))?.into_owned())
}

/// A file, or a pipe whose size cannot be known beforehand.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let file = fs_err::File::open(path)?;
    let size = file.metadata()?.len();
    let mut bytes = Vec::new();
    if size <= limit {
        bytes.reserve_exact(size as usize);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    if size.max(bytes.len() as u64) > limit {
        bail!(problem(
            format!("{} is larger than the limit of {}", path.display(), binary_size(limit)),
            "check that it is the file that you meant"
        ));
    }
    Ok(bytes)
}

/// A limit, as "64 KiB" or "5 MiB".
pub fn binary_size(bytes: u64) -> String {
    if bytes < 1 << 20 { format!("{} KiB", bytes >> 10) } else { format!("{} MiB", bytes >> 20) }
}

/// The bytes as a checkout without git's `autocrlf` has them. Binary files pass unchanged.
pub fn with_unix_newlines(bytes: &[u8]) -> Cow<'_, [u8]> {
    let mut returns = memchr::memmem::find_iter(bytes, b"\r\n").peekable();
    if returns.peek().is_none() || !is_text_to_git(bytes) {
        return Cow::Borrowed(bytes);
    }
    let (mut unix, mut from) = (Vec::with_capacity(bytes.len()), 0);
    for at in returns {
        unix.extend_from_slice(&bytes[from..at]);
        from = at + 1;
    }
    unix.extend_from_slice(&bytes[from..]);
    Cow::Owned(unix)
}

/// Git converts text in any encoding that has no NUL, no lone CR, and few control characters.
fn is_text_to_git(bytes: &[u8]) -> bool {
    let has_few_controls = || {
        let is_control = |byte: &&u8| byte.is_ascii_control() && !b"\x08\t\n\x0c\r\x1b".contains(byte);
        let controls = bytes.iter().filter(is_control).count();
        controls <= (bytes.len() - controls) / 128
    };
    memchr::memchr(0, bytes).is_none()
        && memchr::memchr_iter(b'\r', bytes).all(|at| bytes.get(at + 1) == Some(&b'\n'))
        && has_few_controls()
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

/// A flag's `90s` or `1h30m`. A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<jiff::SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    let time = text.parse().ok().map(Duration::from_secs).or_else(with_unit);
    // A longer time could overflow a deadline.
    Ok(time.ok_or("write a time such as 90s, 10m or 1h30m")?.min(Duration::from_secs(u32::MAX.into())))
}

/// One word of a shell command. Only a NUL cannot be quoted, and no argument holds one.
pub fn word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

/// "1 CRD", "3 CRDs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// "a, b, c and 4 more".
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, shown: usize) -> String {
    let items: Vec<T> = items.into_iter().collect();
    let head = items.iter().take(shown).map(T::to_string).collect::<Vec<_>>().join(", ");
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
        for bad in [&b"a\0:\0"[..], b"caf\xe9", b"\xef\xbb\xbfa\0", b"\xff\xfea\0:", b"\xff\xfe\0\xd8a\0"] {
            assert_eq!(decode(bad).unwrap_err().to_string(), "it is not UTF-8 text");
        }
    }

    #[test]
    fn undoes_autocrlf_only_where_git_applies_it() {
        assert_eq!(*with_unix_newlines(b"caf\xe9\r\nb\r\n"), *b"caf\xe9\nb\n");
        for binary in [&b"a\0\r\n"[..], b"a\r\r\n", b"\x01\x02\r\n"] {
            assert_eq!(with_unix_newlines(binary), binary);
        }
    }

    #[test]
    fn suggests_only_close_words() {
        assert_eq!(nearest("teste-secret", ["other", "test-secret"]), Some("test-secret"));
        assert_eq!(nearest("layout", ["release"]), None);
    }
}
