//! Writes the keeper: one fixed template, after a few lines of facts about the package.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::SUBCHART;
use crate::digest::Digest;
use crate::kube::Lookup;

/// What the keeper cannot find out for itself.
#[derive(Debug, Default)]
pub struct Facts {
    pub in_subchart: bool,
    /// The chart's values that stop upstream installing its CRDs.
    pub switches: Value,
    /// The key of upstream's values in a wrapper; empty in a fork.
    pub upstream: String,
    /// Upstream's top-level values that the wrapper has no use for itself.
    pub upstream_keys: BTreeSet<String>,
    /// CRDs that other templates render.
    pub templated: BTreeSet<String>,
    /// CRDs in other `crds/` files, which nothing upgrades.
    pub never_upgraded: BTreeMap<String, Digest>,
}

pub fn text(facts: &Facts) -> String {
    let quote = |text: &str| Value::from(text).to_string();
    let list = |names: &BTreeSet<String>| names.iter().map(|name| format!(" {}", quote(name))).collect::<String>();
    let switches =
        facts.switches.leaves().into_iter().filter(|(path, off)| off.is_boolean() && !path.concat().contains('.'));
    let switches: String = switches.map(|(path, off)| format!(" {} {off}", quote(&path.join(".")))).collect();
    let digests: String =
        facts.never_upgraded.iter().map(|(name, digest)| format!("\n      {} \"{digest}\"", quote(name))).collect();
    let files =
        if facts.in_subchart { format!("(index .Subcharts {}).Files", quote(SUBCHART)) } else { ".Files".to_owned() };
    let lines = [
        ("Where our CRDs are", format!("$files := {files}")),
        ("The values that stop upstream installing them", format!("$switches := dict{switches}")),
        ("The key of upstream's values, if this chart wraps it", format!("$upstream := {}", quote(&facts.upstream))),
        ("The values that only upstream reads", format!("$upstreamKeys := list{}", list(&facts.upstream_keys))),
        ("CRDs that other templates render", format!("$templated := list{}", list(&facts.templated))),
        ("CRDs in other crds/ files, which Helm never upgrades", format!("$digests := dict{digests}")),
    ];
    let lines: String =
        lines.iter().map(|(what, action)| format!("{{{{- /* {what}. */}}}}\n{{{{- {action} }}}}\n")).collect();
    include_str!("keeper.yaml").replace("\r\n", "\n").replace("@FACTS@", &lines)
}

/// Whether a keeper's text has this CRD among [`Facts::never_upgraded`].
pub(super) fn has_digest_of(keeper: &str, name: &str) -> bool {
    let quoted = Value::from(name).to_string();
    keeper.lines().any(|line| line.trim_start().starts_with(&quoted))
}

/// Whether a keeper's text has this CRD among [`Facts::templated`].
pub(super) fn leaves_to_templates(keeper: &str, name: &str) -> bool {
    lists(keeper, "$templated :=", name)
}

/// The key of upstream's values in a keeper's text, if it has this key among [`Facts::upstream_keys`].
pub(super) fn home_of<'a>(keeper: &'a str, key: &str) -> Option<&'a str> {
    let home = keeper.split_once("$upstream := \"")?.1.split('"').next()?;
    lists(keeper, "$upstreamKeys :=", key).then_some(home)
}

fn lists(keeper: &str, assignment: &str, item: &str) -> bool {
    let quoted = Value::from(item).to_string();
    keeper.lines().any(|line| line.contains(assignment) && line.contains(&quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_facts_about_each_crd_can_be_read_back() {
        let keeper = text(&Facts {
            templated: ["a.io".to_owned()].into(),
            never_upgraded: [("b.io".to_owned(), Digest::of("b"))].into(),
            ..Facts::default()
        });
        let facts = |name| (leaves_to_templates(&keeper, name), has_digest_of(&keeper, name));
        assert_eq!(["a.io", "b.io", "io"].map(facts), [(true, false), (false, true), (false, false)]);
    }
}
