//! Addresses as people write them: URLs and local paths.

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use url::{ParseError, Url};

use crate::util::context::Context;
use crate::util::error::Help;

pub fn scheme_of(address: &str) -> Option<&str> {
    address.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains('/'))
}

pub fn is_local(address: &str) -> bool {
    matches!(scheme_of(address), None | Some("file"))
}

/// The file that a path or a `file://` URL names.
pub fn local_path(context: &Context, address: &str) -> PathBuf {
    match address.strip_prefix("file://") {
        Some(path) => context.path(&*percent_encoding::percent_decode_str(path).decode_utf8_lossy()),
        None => context.path(address),
    }
}

pub fn parse_url(address: &str) -> Result<Url> {
    Url::parse(address).with_context(|| format!("`{}` is not a URL", redacted(address))).help("correct the address")
}

/// The last part of the path.
pub fn file_name(address: &str) -> Cow<'_, str> {
    let path = address.split(['?', '#']).next().unwrap_or(address);
    percent_encoding::percent_decode_str(path.rsplit('/').next().unwrap_or(path)).decode_utf8_lossy()
}

/// Over HTTP a user name alone is often a token; `ssh://git@host` is not one.
pub fn holds_credential(address: &str) -> bool {
    let Some((scheme, rest)) = address.split_once("://") else { return false };
    login_in(rest).is_some_and(|login| login.contains(':') || !scheme.contains("ssh") && scheme != "git")
}

/// The user and password at the start of what follows `://`. People paste passwords that hold `/`, `?` or `@`
/// without escaping them, so the host may start later than a URL parser would say.
fn login_in(rest: &str) -> Option<&str> {
    // After these, an `@` belongs to a git ref or a digest.
    let end = [".git/", ".git@", "@sha256:"].iter().filter_map(|mark| rest.find(mark)).min().unwrap_or(rest.len());
    let start = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let Some((login, after)) = rest[..end].rsplit_once('@') else {
        return start.rsplit_once('@').map(|(user, _)| user);
    };
    let (name, port) = start.rsplit_once(':').filter(|_| !start.ends_with(']')).unwrap_or((start, "443"));
    let is_host = !start.contains('@') && port.parse::<u16>().is_ok();
    // `user:123/x@host` and `gitea:3000/x@v1` differ only in what follows the `@`.
    let is_surely_host =
        is_host && (name.contains(['.', '[']) || matches!(name, "" | "localhost") || !starts_with_host(after));
    (!is_surely_host).then_some(login)
}

fn starts_with_host(text: &str) -> bool {
    let host = text.split(['/', '?', '#']).next().unwrap_or(text);
    let is_file = [".tgz", ".gz", ".yaml", ".yml", ".json"].iter().any(|ending| host.ends_with(ending));
    let has_domain = host.rsplit_once('.').is_some_and(|(_, last)| last.starts_with(char::is_alphabetic));
    !is_file && (has_domain || host.contains(':') || host == "localhost" || host.parse::<std::net::Ipv4Addr>().is_ok())
}

/// The text, less the user, password and query of each URL in it.
pub fn redacted(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || c == '\'' || c == '"';
    let (mut shown, mut unread) = (String::new(), text);
    while let Some((before, rest)) = unread.split_once("://") {
        let word = rest.split(ends_url).next().unwrap_or(rest);
        // What cannot be a port is a password, which may go on past a space or a quote.
        let last = word.rsplit('@').next().unwrap_or(word);
        let is_cut_in_password =
            last.contains(':') && Url::parse(&format!("http://{last}")) == Err(ParseError::InvalidPort);
        let login = login_in(if is_cut_in_password { rest } else { word });
        let rest = &rest[login.map_or(0, |login| login.len() + 1)..];
        let (url, after) = rest.split_at(rest.find(ends_url).unwrap_or(rest.len()));
        shown.extend([before, "://", url.split('?').next().unwrap_or(url)]);
        unread = after;
    }
    shown + unread
}

/// Parameters that choose what a git host serves. Any other may be a token.
const PLAIN_PARAMETERS: [&str; 7] = ["alt", "at", "branch", "inline", "raw", "ref", "ref_type"];

/// A repository's URL as others may see it.
pub fn without_token(url: &str) -> String {
    let Some((path, query)) = url.split_once('?').filter(|_| !is_local(url)) else { return url.to_owned() };
    let is_plain = |pair: &&str| PLAIN_PARAMETERS.contains(&pair.split('=').next().unwrap_or(pair));
    match query.split('&').filter(is_plain).collect::<Vec<_>>().join("&") {
        kept if kept.is_empty() => path.to_owned(),
        kept => format!("{path}?{kept}"),
    }
}

pub fn holds_token(url: &str) -> bool {
    without_token(url) != url
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn secrets_are_cut_from_urls() {
        assert_eq!(redacted("at 'https://me:p@ss@host/a?sig=1': no"), "at 'https://host/a': no");
        assert_eq!(redacted("oci://host/a@sha256:00"), "oci://host/a@sha256:00");
        assert!(holds_credential("https://token@host/a") && holds_credential("ssh://git:pw@host/a"));
        assert!(!holds_credential("ssh://git@host/a") && !holds_credential("https://host/a.git@v1"));
        assert_eq!(redacted("https://to/ken@example.com/a.git@v1"), "https://example.com/a.git@v1");
    }

    #[test]
    fn an_at_sign_in_a_path_is_no_login() {
        for url in [
            "https://cdn.example.com/gh/org/charts@main/stable",
            "http://gitea:3000/org/a.git/chart@release/v1.x",
            "http://nexus:8081/npm/@scope/a@1.0.0.tgz",
            "http://[::1]:8080/a@b.example.com",
            "oci://registry:5000/a@sha256:00",
            "file:///home/me@example.com/charts",
        ] {
            assert!(!holds_credential(url) && redacted(url) == url, "{url}");
        }
    }

    #[test]
    fn only_a_query_that_chooses_content_is_kept() {
        assert_eq!(without_token("https://h/r?sv=1&ref=main&sig=x"), "https://h/r?ref=main");
        assert_eq!(without_token("https://h/r?secret"), "https://h/r");
        assert!(!holds_token("https://h/r?ref=main") && !holds_token("../what?"));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded(2000))]

        #[test]
        fn no_password_is_shown(password in "[a1/?#@:+=%]{0,8}|a[ '\"/]{1,3}a", user in "me|me@example\\.com", host in "h\\.io|127\\.0\\.0\\.1:80") {
            let url = format!("https://{user}:{password}@{host}/r");
            prop_assert!(holds_credential(&url));
            prop_assert_eq!(redacted(&url), format!("https://{host}/r"));
        }
    }
}
