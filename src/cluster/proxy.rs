//! Chooses the proxy as kubectl does. Go's rules differ from curl's, which Rust's HTTP libraries follow.

use std::net::IpAddr;

use anyhow::Result;
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;

use crate::util::error::problem;

/// The kubeconfig's `proxy-url` always applies, whatever NO_PROXY says.
pub(super) fn choose(server: &Uri, proxy_url: Option<&str>) -> Result<Option<Intercept>> {
    let variable = if server.scheme_str() == Some("https") { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    let (setting, url) = match (proxy_url, in_either_case(variable)) {
        (Some(url), _) if !url.is_empty() => ("the kubeconfig's proxy-url", url.to_owned()),
        (_, Some(url)) if !is_exempt(server, &in_either_case("NO_PROXY").unwrap_or_default()) => (variable, url),
        _ => return Ok(None),
    };
    match Matcher::builder().all(url).build().intercept(server) {
        Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("socks4" | "socks4a")) => Ok(Some(proxy)),
        // The URL may hold a password.
        _ => Err(problem(format!("{setting} is not a proxy's URL"), "start it with http://, https:// or socks5://")),
    }
}

fn in_either_case(name: &str) -> Option<String> {
    let values = [std::env::var(name), std::env::var(name.to_lowercase())];
    values.into_iter().flatten().find(|value| !value.is_empty())
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return true;
    }
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("https") { 443 } else { 80 });
    no_proxy.to_lowercase().split(',').any(|entry| covers(entry.trim(), &host, port))
}

/// An entry that is empty or malformed covers nothing.
fn covers(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let name = match entry.parse::<IpAddr>() {
        Ok(_) => entry,
        Err(_) => entry.strip_suffix(&format!(":{port}")).unwrap_or(entry).trim_matches(['[', ']']),
    };
    if let Ok(address) = host.parse::<IpAddr>() {
        return name.parse() == Ok(address) || entry.parse().is_ok_and(|network: IpNet| network.contains(&address));
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[test]
fn no_proxy_has_the_meaning_that_go_documents() {
    for (server, exempt, proxied) in [
        ("https://api.example.com", "example.com .example.com *.example.com API.example.com:443 a,,*", "ample.com ,"),
        ("https://example.com:6443", "example.com example.com:6443", ".example.com example.com:443"),
        ("https://10.1.2.3:6443", "10.0.0.0/8 10.1.2.3 10.1.2.3:6443", "10.2.0.0/16 10.1.2.3:443 2.3"),
        ("https://[fd00::1]:6443", "fd00::/8 fd00:0::1 [fd00::1]:6443", "fd00::1:6443 [fd00::1]:443"),
    ] {
        let server = Uri::from_static(server);
        exempt.split(' ').for_each(|list| assert!(is_exempt(&server, list), "{server} {list}"));
        proxied.split(' ').for_each(|list| assert!(!is_exempt(&server, list), "{server} {list}"));
    }
}
