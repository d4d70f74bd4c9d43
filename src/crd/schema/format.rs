//! The string formats that the API server enforces.

use std::net::Ipv6Addr;

use super::pattern;

const HOSTNAME: &str = r"^([a-zA-Z0-9\pS\pL]-?[a-zA-Z0-9\pS\pL]*|([a-zA-Z0-9\pS\pL]([-a-zA-Z0-9\pS\pL]*[a-zA-Z0-9\pS\pL])?\.)+[a-zA-Z\pL]{2,})$";
const BASE64: &str = "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=|[A-Za-z0-9+/]{4})$";
const TIME: &str = r"(?i)^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$";
const MAC: &str = r"(?i)^([0-9a-f]{2}([:-][0-9a-f]{2}){5,19}|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9})$";

/// A format that the API server does not know allows everything.
pub fn allows(format: &str, text: &str) -> bool {
    let matches = |pattern: &str| pattern::matches(pattern, text) != Some(false);
    let is_uuid = |version: &str, variant: &str| {
        let hex = "[0-9a-f]";
        matches(&format!("(?i)^{hex}{{8}}-?{hex}{{4}}-?{version}{hex}{{3}}-?{variant}{hex}{{3}}-?{hex}{{12}}$"))
    };
    match format.replace('-', "").as_str() {
        "date" => is_date(text),
        "datetime" => text
            .split_once(['T', 't'])
            .is_some_and(|(date, time)| is_date(date) && pattern::matches(TIME, time) != Some(false)),
        "duration" => nanoseconds(text).is_some(),
        "byte" => matches(BASE64),
        "uri" => matches(r"^(/|\*$|[a-zA-Z][a-zA-Z0-9+.-]*:)") && !text.contains(char::is_control),
        "email" => matches(r#"^(.*<)?\s*([^@\s]+|".*")@[^@\s]+\s*(>|\(.*\))?\s*$"#),
        "hostname" => matches(HOSTNAME) && text.len() <= 255 && text.split('.').all(|label| label.len() <= 63),
        "ipv4" => is_ipv4(text) || (text.contains('.') && is_ipv6(text)),
        "ipv6" => is_ipv6(text),
        "cidr" => text.split_once('/').is_some_and(|(address, bits)| {
            bits.parse::<u8>().is_ok_and(|bits| (is_ipv4(address) && bits <= 32) || (is_ipv6(address) && bits <= 128))
        }),
        "mac" => matches(MAC),
        "uuid" => is_uuid("[0-9a-f]", "[0-9a-f]"),
        "uuid3" => is_uuid("3", "[0-9a-f]"),
        "uuid4" => is_uuid("4", "[89ab]"),
        "uuid5" => is_uuid("5", "[89ab]"),
        "bsonobjectid" => matches("^[0-9a-fA-F]{24}$"),
        "hexcolor" => matches("^#?([0-9a-fA-F]{3}){1,2}$"),
        "rgbcolor" => matches(r"^rgb\((\s*\d{1,3}\s*,){2}\s*\d{1,3}\s*\)$"),
        "ssn" => matches(r"^\d{3}[- ]\d{2}[- ]\d{4}$"),
        _ => true,
    }
}

/// A duration as Go writes it, or anything with numbers and units in it, such as `3 days`.
pub fn nanoseconds(duration: &str) -> Option<f64> {
    /// Abbreviations, the start of the long name, and the length.
    const UNITS: [(&[&str], &str, f64); 8] = [
        (&["ns"], "nano", 1.0),
        (&["us", "µs", "μs"], "micro", 1e3),
        (&["ms"], "milli", 1e6),
        (&["s"], "sec", 1e9),
        (&["m"], "min", 60e9),
        (&["h", "hr"], "hour", 3600e9),
        (&["d"], "day", 86_400e9),
        (&["w", "wk"], "week", 604_800e9),
    ];
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = (duration.trim_start_matches(['+', '-']) == "0").then_some(0.0);
    let mut rest = duration;
    while let Some(start) = rest.find(is_numeric) {
        let number;
        (number, rest) = rest[start..].split_at(rest[start..].find(|c| !is_numeric(c)).unwrap_or(rest.len() - start));
        let word = rest.trim_start().split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
        let unit = UNITS.iter().find(|(short, long, _)| short.contains(&word.as_str()) || word.starts_with(long));
        if let (Some((_, _, length)), Ok(number)) = (unit, number.parse::<f64>()) {
            *total.get_or_insert(0.0) += number * length;
        }
    }
    total.map(|total| if duration.starts_with('-') { -total } else { total })
}

fn is_date(text: &str) -> bool {
    text.len() == "2006-01-02".len() && text.parse::<jiff::civil::Date>().is_ok()
}

/// Unlike Rust's parser, Kubernetes' takes leading zeros.
fn is_ipv4(text: &str) -> bool {
    text.split('.').count() == 4 && text.split('.').all(|part| !part.starts_with('+') && part.parse::<u8>().is_ok())
}

fn is_ipv6(text: &str) -> bool {
    text.parse::<Ipv6Addr>().is_ok()
}
