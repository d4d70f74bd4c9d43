//! The keeper of the first format, byte for byte, so that the packages that have it still pass `sync --check`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Facts, SUBCHART, Watched};
use crate::text;

pub(super) fn text(facts: &Facts) -> String {
    let quote = |text: &str| Value::from(text).to_string();
    let list = |names: &BTreeSet<String>| names.iter().map(|name| format!(" {}", quote(name))).collect::<String>();
    let switches: String = facts.switches.iter().map(|(path, off)| format!(" {} {off}", quote(path))).collect();
    let digests: String =
        facts.watched.iter().map(|(name, crd)| format!("\n      {} \"{}\"", quote(name), crd.digest)).collect();
    let files = if facts.home.is_empty() {
        ".Files".to_owned()
    } else {
        format!("(index .Subcharts {}).Files", quote(SUBCHART))
    };
    let templated = facts.templated.as_ref().map(list).unwrap_or_default();
    let lines = [
        ("Where our CRDs are", format!("$files := {files}")),
        ("The values that stop upstream installing them", format!("$switches := dict{switches}")),
        ("The key of upstream's values, if this chart wraps it", format!("$upstream := {}", quote(&facts.upstream))),
        ("The values that only upstream reads", format!("$upstreamKeys := list{}", list(&facts.upstream_keys))),
        ("CRDs that other templates render", format!("$templated := list{templated}")),
        ("CRDs in other crds/ files, which Helm never upgrades", format!("$digests := dict{digests}")),
    ];
    let lines: String =
        lines.iter().map(|(what, action)| format!("{{{{- /* {what}. */}}}}\n{{{{- {action} }}}}\n")).collect();
    include_str!("format1.yaml").replace("\r\n", "\n").replace("@FACTS@", &lines)
}

/// The facts that checks ask about.
pub(super) fn read(keeper: &str) -> Facts {
    let quoted = text::pattern(r#""(\\.|[^"\\])*""#);
    let strings = |variable: &str| -> Vec<String> {
        let action = keeper.split_once(&format!("{variable} := ")).and_then(|(_, rest)| rest.split(" }}").next());
        quoted.find_iter(action.unwrap_or_default()).filter_map(|it| serde_json::from_str(it.as_str()).ok()).collect()
    };
    let watched = |pair: &[String]| Some((pair[0].clone(), Watched::new("", pair.get(1)?.parse().ok()?)));
    Facts {
        upstream: strings("$upstream").concat(),
        upstream_keys: strings("$upstreamKeys").into_iter().collect(),
        watched: strings("$digests").chunks(2).filter_map(watched).collect(),
        templated: Some(strings("$templated").into_iter().collect()),
        ..Facts::default()
    }
}
