//! Kubernetes' URL functions, which read a URL as Go does: as it is written.
//!
//! The library reads one as a browser does. It drops `:443`, adds a `/` and lowers the host's case.

use std::collections::HashMap;
use std::net::Ipv6Addr;
use std::sync::Arc;

use kube_cel::cel::extractors::This;
use kube_cel::cel::objects::Opaque;
use kube_cel::cel::{self, Context, ExecutionError, FunctionContext};
use percent_encoding::{percent_decode_str, percent_encode_byte};

#[derive(Debug, Default, PartialEq, Eq)]
struct Url {
    /// Everything after the scheme, for equality.
    rest: String,
    scheme: String,
    hostname: String,
    port: String,
    host: String,
    path: String,
    query: String,
}

impl Opaque for Url {
    fn runtime_type_name(&self) -> &str {
        "kubernetes.URL"
    }
}

enum UrlFault {
    Invalid,
    /// Go's releases disagree on such a host.
    Unknown,
}

pub fn add_to(functions: &mut Context<'_>) {
    functions.add_function("isURL", |call: &FunctionContext<'_, '_>, text: Arc<String>| match parse(&text) {
        Err(UrlFault::Unknown) => Err(call.error("the host has a rare form")),
        parsed => Ok(parsed.is_ok()),
    });
    // The server validates the whole text, and then reads it again without its fragment.
    functions.add_function("url", |call: &FunctionContext<'_, '_>, text: Arc<String>| {
        let (before, fragment) = text.split_once('#').unwrap_or((&text, ""));
        let url = parse(&text).and_then(|_| parse(before)).ok().filter(|_| !text.starts_with("//"));
        let url = url.ok_or_else(|| call.error("it cannot be read as a URL"))?;
        Ok::<_, ExecutionError>(cel::Value::Opaque(Arc::new(Url { rest: format!("{}#{fragment}", url.rest), ..url })))
    });
    for name in ["getScheme", "getHost", "getHostname", "getPort", "getEscapedPath", "getQuery"] {
        functions.add_function(name, part);
    }
}

fn part(call: &FunctionContext<'_, '_>, This(this): This<cel::Value>) -> Result<cel::Value, ExecutionError> {
    let url = if let cel::Value::Opaque(opaque) = &this { opaque.downcast_ref::<Url>() } else { None };
    let url = url.ok_or_else(|| call.error("it is not a URL"))?;
    Ok(match call.name {
        "getScheme" => url.scheme.clone().into(),
        "getHost" => url.host.clone().into(),
        "getHostname" => url.hostname.clone().into(),
        "getPort" => url.port.clone().into(),
        "getEscapedPath" => escaped(&url.path).into(),
        _ => parameters(&url.query).into(),
    })
}

/// As Go's `ParseRequestURI`, which takes an absolute URL or an absolute path.
fn parse(text: &str) -> Result<Url, UrlFault> {
    let is_scheme = |name: &str| name.starts_with(|c: char| c.is_ascii_alphabetic()) && has_only(name, "+-.");
    let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
    let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = Url { rest: rest.into(), scheme: scheme.to_lowercase(), query: query.into(), ..Url::default() };
    if text.contains(|c: char| c.is_ascii_control()) {
        return Err(UrlFault::Invalid);
    }
    if !path.starts_with('/') && text != "*" {
        // Such as `mailto:a@example.com`, which has neither a host nor a path.
        return if scheme.is_empty() { Err(UrlFault::Invalid) } else { Ok(url) };
    }
    if let Some(below) = path.strip_prefix("//").filter(|_| !scheme.is_empty()) {
        let authority;
        (authority, path) = below.split_at(below.find('/').unwrap_or(below.len()));
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        if !has_only(user, "-._:~!$&'()*+,;=%@") || !has_sound_escapes(user) {
            return Err(UrlFault::Invalid);
        }
        let (hostname, port) = split_host(host)?;
        (url.host, url.hostname, url.port) = (host.into(), hostname.into(), port.into());
    }
    if has_sound_escapes(path) { Ok(Url { path: path.into(), ..url }) } else { Err(UrlFault::Invalid) }
}

fn split_host(host: &str) -> Result<(&str, &str), UrlFault> {
    let (name, port) = host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((host, ""));
    let in_brackets = name.strip_prefix('[').and_then(|name| name.strip_suffix(']'));
    match in_brackets.filter(|address| address.parse::<Ipv6Addr>().is_ok_and(|it| it.to_ipv4_mapped().is_none())) {
        _ if !port.bytes().all(|byte| byte.is_ascii_digit()) => Err(UrlFault::Invalid),
        Some(address) => Ok((address, port)),
        None if name.contains(['[', ']', ':', '%']) => Err(UrlFault::Unknown),
        None if has_only(&name.replace(|c: char| !c.is_ascii(), ""), "-_.~!$&'()*+,;=<>\"") => Ok((name, port)),
        None => Err(UrlFault::Invalid),
    }
}

/// Whether it has only ASCII letters, digits and these signs.
fn has_only(text: &str, signs: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
}

fn has_sound_escapes(text: &str) -> bool {
    text.split('%').skip(1).all(|rest| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2)
}

fn escaped(path: &str) -> String {
    if has_only(path, "-_.~/!$&'()*+,;=:@[]%") {
        return path.to_owned();
    }
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte) {
        true => char::from(byte).to_string(),
        false => percent_encode_byte(byte).to_owned(),
    };
    percent_decode_str(path).map(escape).collect()
}

/// Go passes over a parameter that it cannot read.
fn parameters(query: &str) -> HashMap<String, Vec<String>> {
    let mut parameters: HashMap<String, Vec<String>> = HashMap::new();
    let readable = query.split('&').filter(|pair| !pair.contains(';') && has_sound_escapes(pair));
    for (key, value) in readable.flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes())) {
        parameters.entry(key.into_owned()).or_default().push(value.into_owned());
    }
    parameters
}
