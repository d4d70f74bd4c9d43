//! What a Secret or a ConfigMap holds, and what takes the place of a value that cannot be read.

use anyhow::{Result, anyhow};
use base64::Engine;
use serde_json::Value;

use crate::k8s::{Lookup, Object};
use crate::util::error::Help;

/// What every stand-in starts with.
pub const STAND_IN: &str = "crdpack-stand-in";

/// It is valid as a name, a host and a label, since that is what most variables are.
pub fn stand_in(name: &str) -> String {
    let name = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    format!("{STAND_IN}-{}", name.trim_matches('-'))
}

/// The keys under which a stand-in lies.
pub fn keys_with_stand_ins(value: &Value) -> Vec<&str> {
    let is_stand_in = |value: &Value| value.text().contains(STAND_IN);
    let mut keys: Vec<&str> = value.items().iter().flat_map(keys_with_stand_ins).collect();
    for (key, below) in value.entries() {
        if is_stand_in(below) || below.items().iter().any(is_stand_in) {
            keys.push(key);
        }
        keys.extend(keys_with_stand_ins(below));
    }
    keys
}

pub fn is_ciphertext(value: &Value) -> bool {
    value.text().starts_with("ENC[AES256_GCM,")
}

/// Whether SOPS has encrypted it. A decrypted copy takes its place.
pub fn is_encrypted(object: &Object) -> bool {
    let mut data = ["data", "stringData"].into_iter().flat_map(|field| object.value[field].entries());
    data.any(|(_, text)| is_ciphertext(text))
}

pub fn data_of(holder: &Object, key: &str) -> Result<Option<Vec<u8>>> {
    // The API server stores a null as the empty string.
    let entry = |field: &str| holder.value[field].get(key).map(Lookup::text);
    match (holder.kind(), entry("stringData"), entry("data")) {
        ("Secret", Some(text), _) | ("ConfigMap", _, Some(text)) => Ok(Some(text.into())),
        ("Secret", None, Some(encoded)) => {
            let decoded = base64::engine::general_purpose::STANDARD.decode(encoded.replace(['\r', '\n'], ""));
            let not_base64 = |_| anyhow!("the key `{key}` of {} is not base64", holder.id());
            decoded.map(Some).map_err(not_base64).help("encode it, or write it under `stringData`")
        }
        _ => Ok(None),
    }
}
