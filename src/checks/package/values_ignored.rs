//! `values-ignored`: values that no template reads. Findings name keys and never their values, which may be secret.

use std::collections::BTreeMap;

use serde_json::Value;

use super::value_readers::Readers;
use crate::checks::{Installer, Release};
use crate::helm::chart::templates::ValuePath;
use crate::helm::chart::values::TAGS;
use crate::helm::chart::{Chart, Subchart};
use crate::k8s::{Lookup, ObjectRef};
use crate::package::keeper::{self, Keepers};
use crate::release::model::{Declared, ValueProof};
use crate::report::{CheckId, Finding, Location, Severity};
use crate::util::text;
use crate::yaml;

const ID: CheckId = CheckId::ValuesIgnored;

const SHOWN: usize = 12;
const VALUES_FILE: &str = "values.yaml";
/// Helm itself reads these.
const RESERVED: [&str; 3] = ["global", "tags", "exports"];

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let (Some(chart), proof) = (release.chart, release.value_proof) else { return Vec::new() };
    [ignored_values(chart, release.values, release.installer, proof), in_wrapper(chart, release.values, proof)].concat()
}

/// A template can read a key that its text never names, so the text alone condemns no value.
fn unproven<'v>(mut ignored: Vec<Ignored<'v>>, proof: ValueProof<'_>) -> Vec<Ignored<'v>> {
    let paths: Vec<ValuePath> =
        ignored.iter().map(|it| it.path.iter().map(|key| (*key).to_owned()).collect()).collect();
    let read = proof(&paths);
    ignored.retain(|it| !read.iter().any(|path| *path == it.path));
    ignored
}

/// Those among `supplied`.
pub fn ignored_values(
    chart: &Chart,
    supplied: &Value,
    installer: Installer<'_>,
    proof: ValueProof<'_>,
) -> Vec<Finding> {
    if supplied.entries().next().is_none() {
        return Vec::new();
    }
    let keepers = Keepers::of(chart, supplied);
    let is_refused = |ignored: &Ignored<'_>| matches!(ignored.path[..], [key] if keepers.refuse_value(key, supplied));
    let (mut refused, ignored): (Vec<_>, _) =
        ChartValues::new(chart, None).ignored(supplied).into_iter().partition(is_refused);
    if let Some(wrapper) = keepers.own().and_then(|keeper| keeper.data.wrapper.as_ref()) {
        let misplaced = |tag| Ignored { path: vec![wrapper.key.as_str(), TAGS, tag], hint: Hint::TagsGoAtTop };
        refused.extend(keepers.refused_tags(supplied).into_iter().map(misplaced));
    }
    let ignored = unproven(ignored, proof);
    let trace = |finding: Finding, paths: &[Vec<&str>]| {
        let Some(Declared { deployment, layers, .. }) = installer.declared else {
            return finding;
        };
        let sources = layers.iter().filter(|layer| paths.iter().any(|path| layer.values.lookup(path).is_some()));
        sources.fold(finding, |finding, layer| finding.detail("passed by", &layer.source)).at(deployment.location())
    };
    let stopping = |finding: Finding| finding.detail("effect", "the CRD keeper stops the move from upstream's chart");
    // Flux always runs the keeper with a cluster, and a value that upstream reads was meant for it.
    let (meant, stray): (Vec<_>, _) = refused
        .into_iter()
        .partition(|it| installer.is_flux() && matches!(it.hint, Hint::BelongsUnder(_) | Hint::TagsGoAtTop));
    let failing = |finding: Finding| {
        let help = format!("{}; if you cannot change the umbrella, {}", finding.help, keeper::HOW_TO_ACCEPT_A_VALUE);
        Finding { severity: Severity::Error, ..stopping(finding) }.help(help)
    };
    let mut findings = report(chart, ignored, trace);
    findings.extend(report(chart, stray, trace).into_iter().map(stopping));
    findings.extend(report(chart, meant, trace).into_iter().map(failing));
    findings
}

/// Those in a wrapper's own values, less the `supplied` ones, which are reported already.
fn in_wrapper(chart: &Chart, supplied: &Value, proof: ValueProof<'_>) -> Vec<Finding> {
    if wrapped(chart).is_none() {
        return Vec::new();
    }
    let (scope, text) = (ChartValues::new(chart, None), chart.text(VALUES_FILE).unwrap_or_default());
    let mut ignored = scope.ignored(&scope.defaults);
    ignored.retain(|ignored| supplied.at(&ignored.path).is_null());
    // A key may exist only to hold an anchor.
    ignored.retain(|ignored| !text.contains(&format!("{}: &", ignored.key())));
    let locate = |path: &Vec<&str>| Location { line: yaml::line_of(text, path), ..Location::file(VALUES_FILE) };
    let locate_all = |finding: Finding, paths: &[Vec<&str>]| {
        let otherwise = "the value is in the archive's own values.yaml: tell whoever maintains that chart";
        let help = finding.help.clone();
        paths.iter().take(SHOWN).map(locate).fold(finding.edit_or(help, otherwise), Finding::at)
    };
    report(chart, unproven(ignored, proof), locate_all)
}

/// The upstream chart, if `chart` is a wrapper around one.
fn wrapped(chart: &Chart) -> Option<&Subchart> {
    let mut subcharts = chart.subcharts().unwrap_or_default().iter();
    subcharts.find(|subchart| subchart.key() == "upstream" || subchart.chart.name() == chart.name())
}

struct Ignored<'v> {
    path: Vec<&'v str>,
    hint: Hint,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Hint {
    /// The subchart with this key has such a value.
    BelongsUnder(String),
    TagsGoAtTop,
    Resembles(String),
    None,
}

impl Ignored<'_> {
    fn key(&self) -> &str {
        self.path.last().copied().unwrap_or_default()
    }
}

/// One chart's view of the values.
struct ChartValues<'a> {
    chart: &'a Chart,
    defaults: Value,
    readers: Readers<'a>,
    /// It sees this chart's values too.
    parent: Option<&'a ChartValues<'a>>,
}

impl<'a> ChartValues<'a> {
    fn new(chart: &'a Chart, parent: Option<&'a ChartValues<'a>>) -> Self {
        Self { chart, defaults: chart.values().unwrap_or_default(), readers: Readers::of(chart), parent }
    }

    fn ignored<'v>(&self, values: &'v Value) -> Vec<Ignored<'v>> {
        let subcharts = self.chart.subcharts().unwrap_or_default();
        let mut ignored = Vec::new();
        for (key, value) in values.entries().filter(|(key, value)| !RESERVED.contains(key) && !value.is_null()) {
            let below = match subcharts.iter().find(|subchart| subchart.key() == key) {
                Some(subchart) => ChartValues::new(&subchart.chart, Some(self)).ignored(value),
                None if self.readers.takes_all_values => continue,
                None if self.reads_top_key(key) => self.ignored_below(key, &self.defaults[key], value),
                None => vec![Ignored { path: Vec::new(), hint: self.hint(key) }],
            };
            ignored.extend(under(key, below));
        }
        ignored
    }

    fn reads_top_key(&self, key: &str) -> bool {
        let for_keeper = key == keeper::SETTINGS && keeper::is_in(self.chart);
        // A wrapper's values.yaml is itself in question, so it is no evidence.
        for_keeper || self.names(key) || (wrapped(self.chart).is_none() && self.documents(key))
    }

    /// Looks into a map only where the chart lists its keys, and reads them one by one.
    fn ignored_below<'v>(&self, key: &str, defaults: &Value, value: &'v Value) -> Vec<Ignored<'v>> {
        let is_free_form =
            defaults.entries().next().is_none() || self.any(|scope| scope.readers.taken_whole.contains(key));
        if is_free_form || !self.names(key) {
            return Vec::new();
        }
        let mut ignored = Vec::new();
        for (key, value) in value.entries().filter(|(_, value)| !value.is_null()) {
            let below = match self.names(key) || self.documents(key) {
                true => self.ignored_below(key, &defaults[key], value),
                false => vec![Ignored { path: Vec::new(), hint: resembling(key, defaults) }],
            };
            ignored.extend(under(key, below));
        }
        ignored
    }

    fn any(&self, holds: impl Fn(&ChartValues<'a>) -> bool) -> bool {
        std::iter::successors(Some(self), |scope| scope.parent).any(holds)
    }

    /// Whether a template, or a subchart's condition, names the key.
    fn names(&self, key: &str) -> bool {
        self.any(|scope| {
            let mut conditions = scope.chart.metadata.dependencies.iter().flat_map(|listed| &listed.conditions);
            scope.readers.named.contains(key)
                || conditions.any(|condition| condition.split('.').any(|step| step == key))
        })
    }

    /// Whether the chart offers the key, if only in a comment.
    fn documents(&self, key: &str) -> bool {
        let offers = |file: &str, written: String| {
            let text = self.chart.text(file).unwrap_or_default();
            text.match_indices(&written).any(|(at, _)| !text[..at].ends_with(char::is_alphanumeric))
        };
        offers(VALUES_FILE, format!("{key}:"))
            || offers(VALUES_FILE, format!("\"{key}\":"))
            || offers("values.schema.json", format!("\"{key}\""))
    }

    fn hint(&self, key: &str) -> Hint {
        let offers = |subchart: &&Subchart| {
            let values = subchart.chart.default_values().unwrap_or_default();
            values.get(key).is_some() || Readers::of(&subchart.chart).named.contains(key)
        };
        match wrapped(self.chart).filter(offers) {
            Some(subchart) => Hint::BelongsUnder(subchart.key().to_owned()),
            None => resembling(key, &self.defaults),
        }
    }
}

fn under<'v>(key: &'v str, below: Vec<Ignored<'v>>) -> impl Iterator<Item = Ignored<'v>> {
    below.into_iter().map(move |ignored| Ignored { path: [&[key], &ignored.path[..]].concat(), ..ignored })
}

fn resembling(key: &str, defaults: &Value) -> Hint {
    let others = defaults.entries().map(|(known, _)| known).filter(|known| *known != key);
    text::nearest(key, others).map_or(Hint::None, |known| Hint::Resembles(known.to_owned()))
}

/// One finding for the keys that share a remedy.
fn report(chart: &Chart, ignored: Vec<Ignored<'_>>, locate: impl Fn(Finding, &[Vec<&str>]) -> Finding) -> Vec<Finding> {
    let mut by_hint: BTreeMap<Hint, Vec<Vec<&str>>> = BTreeMap::new();
    for Ignored { path, hint } in ignored {
        by_hint.entry(hint).or_default().push(path);
    }
    let finding = |(hint, paths): (Hint, Vec<Vec<&str>>)| {
        let keys: Vec<String> = paths.iter().map(|path| path.join(".")).collect();
        let help = match (hint, keys.first()) {
            (Hint::BelongsUnder(home), Some(key)) => {
                format!("the wrapped chart sees only what is under `{home}:`, so write `{home}.{key}`")
            }
            (Hint::TagsGoAtTop, _) => "Helm reads `tags` only at the top of the values, so write them there".to_owned(),
            (Hint::Resembles(known), _) => format!("did you mean `{known}`?"),
            _ => "remove what is not needed; the chart's values.yaml has the keys that it reads".to_owned(),
        };
        let noun = if keys.len() == 1 { "value" } else { "values" };
        let named = text::some_of(keys.iter().map(|key| format!("`{key}`")), SHOWN);
        let finding =
            Finding::warning(ID, ObjectRef::other("Chart", chart.name()), format!("nothing reads the {noun} {named}"));
        locate(finding.help(help), &paths)
    };
    by_hint.into_iter().map(finding).collect()
}
