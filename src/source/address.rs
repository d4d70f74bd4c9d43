//! Addresses as people write them: URLs and local paths.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context as _, Result};
use regex::Regex;
use url::Url;

use crate::context::Context;
use crate::error::Help;
use crate::text::pattern;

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
    let user = rest.split('/').next().and_then(|authority| authority.rsplit_once('@'));
    user.is_some_and(|(user, _)| user.contains(':') || !scheme.contains("ssh") && scheme != "git")
}

/// The text, less the user, password and query of each URL in it.
pub fn redacted(text: &str) -> String {
    static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r#"://(?:[^/\s]*@)?([^\s?'"]*)(?:\?[^\s'"]*)?"#));
    SECRET.replace_all(text, "://$1").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_cut_from_urls() {
        assert_eq!(redacted("at 'https://me:p@ss@host/a?sig=1': no"), "at 'https://host/a': no");
        assert_eq!(redacted("oci://host/a@sha256:00"), "oci://host/a@sha256:00");
        assert!(holds_credential("https://token@host/a") && holds_credential("ssh://git:pw@host/a"));
        assert!(!holds_credential("ssh://git@host/a") && !holds_credential("https://host/a.git@v1"));
    }
}
