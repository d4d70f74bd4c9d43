//! Addresses that stand in for others.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use crate::source::address::{holds_credential, redacted, scheme_of};
use crate::source::http::HOW_TO_LOG_IN;
use crate::util::error::problem;

/// Pairs of an address's start and what replaces it.
pub struct Mirrors(BTreeMap<String, String>);

impl Mirrors {
    /// `CRDPACK_MIRRORS` wins over the config file.
    pub(super) fn new(configured: BTreeMap<String, String>) -> Result<Self> {
        let listed = std::env::var("CRDPACK_MIRRORS").unwrap_or_default();
        let mut pairs: Vec<(&str, &str)> = configured.iter().map(|(from, to)| (from.as_str(), to.as_str())).collect();
        for pair in listed.split([',', '\n']).map(str::trim).filter(|pair| !pair.is_empty()) {
            pairs.push(pair.split_once('=').ok_or_else(|| {
                problem(format!("CRDPACK_MIRRORS has `{}`", redacted(pair)), "write it as FROM=TO,FROM=TO")
            })?);
        }
        let mut mirrors = BTreeMap::new();
        for (from, to) in pairs {
            let fault = |fault: &str| format!("the mirror {} of {} {fault}", redacted(to), redacted(from));
            if holds_credential(to) {
                bail!(problem(fault("holds a credential"), HOW_TO_LOG_IN));
            }
            if !from.contains(':')
                || to.is_empty()
                || (scheme_of(from) == Some("oci")) != (scheme_of(to) == Some("oci"))
            {
                bail!(problem(fault("cannot be used"), "start both with their scheme; only oci:// can mirror oci://"));
            }
            mirrors.insert(from.trim_end_matches('/').to_owned(), to.trim_end_matches('/').to_owned());
        }
        Ok(Self(mirrors))
    }

    /// Where to fetch `address` from. There is no falling back to the original, which a mirror is often there to avoid.
    pub fn apply(&self, address: &str) -> String {
        replace_start(address, self.0.iter()).unwrap_or_else(|| address.to_owned())
    }

    /// The original of an address within a mirror.
    pub fn undo(&self, address: &str) -> Option<String> {
        replace_start(address, self.0.iter().map(|(from, to)| (to, from)))
    }
}

/// The longest start that ends where a part of the address does.
fn replace_start<'a>(address: &str, pairs: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
    pairs
        .filter_map(|(from, to)| Some((address.strip_prefix(from.as_str())?, to)))
        .filter(|(rest, _)| rest.is_empty() || rest.starts_with(['/', '?']))
        .min_by_key(|(rest, _)| rest.len())
        .map(|(rest, to)| format!("{to}{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_whole_start_wins() {
        let pairs = [("https://a.io", "https://m/all"), ("https://a.io/b", "https://m/b")];
        let mirrors = Mirrors(pairs.map(|(from, to)| (from.into(), to.into())).into());
        assert_eq!(mirrors.apply("https://a.io/b/c.tgz"), "https://m/b/c.tgz");
        assert_eq!(mirrors.apply("https://a.io/bc"), "https://m/all/bc");
        assert_eq!(mirrors.apply("https://a.io.example.com/b"), "https://a.io.example.com/b");
        assert_eq!(mirrors.undo("https://m/b/c.tgz").unwrap(), "https://a.io/b/c.tgz");
    }
}
