//! The shapes that Kubernetes wants of names. Lengths are the caller's to check, unless a function says otherwise.

/// The longest DNS label, and the longest label value.
pub const LABEL_LENGTH: usize = 63;
/// The longest name of most kinds.
pub const SUBDOMAIN_LENGTH: usize = 253;

/// Lower-case letters, digits and inner dashes.
pub fn is_dns_label(name: &str) -> bool {
    is_word(name, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// DNS labels with dots between them.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.split('.').all(is_dns_label)
}

/// A DNS label that starts with a letter and is not too long, as RFC 1035 has it.
pub fn is_identifier(name: &str) -> bool {
    is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()) && name.len() <= LABEL_LENGTH
}

pub fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_word(value, |c| c.is_ascii_alphanumeric(), "-_.")
}

/// The key of a label: a name, perhaps after a domain and a slash.
pub fn is_qualified_name(key: &str) -> bool {
    let (domain, name) = key.split_once('/').map_or((None, key), |(domain, name)| (Some(domain), name));
    domain.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// A kind's resource name. Kubernetes' own kinds, and most others, have the plural that English gives them.
pub fn plural_of(kind: &str) -> String {
    let kind = kind.to_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
        _ if kind == "endpoints" => kind,
        _ if kind.ends_with('s') => format!("{kind}es"),
        _ => format!("{kind}s"),
    }
}

fn is_word(text: &str, is_letter: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(is_letter) && text.ends_with(is_letter) && text.chars().all(|c| is_letter(c) || inner.contains(c))
}
