//! Finds a chart's CRD switches by trying them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::random::differs;
use crate::crd::switches::{self, Switch, mentions_crds};
use crate::crd::{Crd, normalise};
use crate::helm::chart::{Chart, split_at_chart, values};
use crate::helm::render::{Helm, RenderOptions, Staged};
use crate::k8s::{Lookup, Object, Place};
use crate::util::text::{count, some_of};
use crate::util::threads::both;

/// Each try is a render, and a chart can name any number of values.
const MOST_TRIES: usize = 48;

pub type CrdFilter<'a> = &'a dyn Fn(Crd<'_>) -> bool;

pub struct Probe<'a> {
    staged: Staged<'a>,
    options: RenderOptions,
    switches: Vec<Switch>,
    /// The values that turned further CRDs on.
    pub enabled: Value,
    /// The CRDs that the release has without them.
    pub by_default: BTreeSet<String>,
    /// The release without them.
    pub as_given: Vec<Object>,
    /// The release with all its CRDs.
    pub objects: Vec<Object>,
    /// A second render of its templates, which shows what is random.
    again: OnceCell<Vec<Object>>,
}

/// The values that stop a chart installing CRDs, and what it renders with them.
pub struct Disabled {
    pub values: Value,
    /// The same keys, set so that it does install them.
    pub reverse: Value,
    pub objects: Vec<Object>,
}

impl<'a> Probe<'a> {
    /// Renders the chart, with every switch on that adds CRDs and nothing else. Values given are not overridden.
    pub fn new(helm: &'a Helm, chart: &Chart, options: &RenderOptions) -> Result<Self> {
        Self::adding(helm, chart, options, &|_| true)
    }

    /// The same, but a switch goes on only if one of the CRDs that it adds is wanted.
    pub fn adding(helm: &'a Helm, chart: &Chart, options: &RenderOptions, is_wanted: CrdFilter<'_>) -> Result<Self> {
        Self::on(helm.stage(chart)?, chart, options, is_wanted)
    }

    pub fn on(staged: Staged<'a>, chart: &Chart, options: &RenderOptions, is_wanted: CrdFilter<'_>) -> Result<Self> {
        Self::as_given(staged, chart, options)?.enabling(chart, is_wanted)
    }

    /// Renders the chart, and tries no switch.
    pub fn as_given(staged: Staged<'a>, chart: &Chart, options: &RenderOptions) -> Result<Self> {
        let supplied = options.supplied_values()?;
        let (objects, switches) = both(
            || staged.render(options),
            || switches::candidates(chart, &values::merged([&chart.default_values()?, &supplied])),
        );
        let objects = objects?;
        let switches = switches?;
        let by_default = names(&objects).into_iter().map(str::to_owned).collect();
        let options = options.clone();
        let enabled = json!({});
        let again = OnceCell::new();
        Ok(Self { staged, options, switches, enabled, by_default, as_given: objects.clone(), objects, again })
    }

    /// Turns on each switch that adds a wanted CRD, and no other object.
    pub fn enabling(mut self, chart: &Chart, is_wanted: CrdFilter<'_>) -> Result<Self> {
        let supplied = self.options.supplied_values()?;
        let definitions = switches::definitions_by_file(chart)?;
        let is_given =
            |switch: &Switch| supplied.lookup(&switch.path.iter().map(String::as_str).collect::<Vec<_>>()).is_some();
        let mut untried: Vec<usize> = (0..self.switches.len()).collect();
        untried.retain(|index| {
            let switch = &self.switches[*index];
            switch.is_named_for_crds() && !is_given(switch) && switch.current == says_skip(switch)
        });
        untried.sort_by_key(|index| {
            (!says_install(&self.switches[*index]), std::cmp::Reverse(self.switches[*index].reach()))
        });
        for index in untried.into_iter().take(MOST_TRIES) {
            if Crd::among(&self.objects).count() < self.within_reach(index, &definitions).max(1) {
                self.try_enabling(index, is_wanted)?;
            }
        }
        Ok(self)
    }

    /// The most CRDs that the release could have with a switch flipped: a subchart that stays off gives none.
    fn within_reach(&self, index: usize, definitions: &BTreeMap<String, usize>) -> usize {
        let opened: Vec<&str> = self.switches[index].subcharts().collect();
        let closed = self.switches.iter().filter(|switch| !switch.current).flat_map(Switch::subcharts);
        let is_silent = |folder: &&str| !self.objects.iter().any(|object| object.origin.file.starts_with(folder));
        let closed: Vec<&str> = closed.filter(|folder| !opened.contains(folder)).filter(is_silent).collect();
        let reachable = definitions.iter().filter(|(file, _)| !closed.iter().any(|folder| file.starts_with(folder)));
        reachable.map(|(_, count)| count).sum()
    }

    fn try_enabling(&mut self, index: usize, is_wanted: CrdFilter<'_>) -> Result<()> {
        let flipped = self.switches[index].flipped();
        let options = self.options.with_values(flipped.clone());
        // A chart may refuse a combination of values, which only rules that one out.
        let Ok(objects) = self.staged.render(&options) else { return Ok(()) };
        let before = names(&self.objects);
        let after = names(&objects);
        if Crd::among(&objects).any(|crd| !before.contains(crd.name()) && is_wanted(crd))
            && after.is_superset(&before)
            && only_completes(&self.objects, &objects)
            && self.leaves_the_rest(&self.switches[index], &objects)?
        {
            values::merge(&mut self.enabled, &flipped);
            self.switches[index].current ^= true;
            (self.options, self.objects, self.again) = (options, objects, OnceCell::new());
        }
        Ok(())
    }

    /// What to say of the values that it has set.
    pub fn describe_enabled(&self) -> Option<String> {
        let added: Vec<&str> =
            names(&self.objects).into_iter().filter(|name| !self.by_default.contains(*name)).collect();
        let values = values::describe(&self.enabled);
        let number = count(added.len(), "CRD");
        (!added.is_empty()).then(|| format!("crdpack uses {values}, which adds {number}: {}", some_of(added, 3)))
    }

    /// Whether the chart has values that look like CRD switches.
    pub fn named_switches(&self) -> impl Iterator<Item = String> {
        self.switches.iter().filter(|switch| switch.is_named_for_crds()).map(|switch| switch.path.join("."))
    }

    /// For a chart that renders no CRD: a value with which it does, whatever else that changes.
    pub fn value_that_renders_crds(&self, chart: &Chart) -> Result<Option<Value>> {
        let flips = self.switches.iter().filter(|switch| switch.is_named_for_crds()).map(Switch::flipped);
        let renders_crds = |values: &Value| {
            self.staged
                .render(&self.options.with_values(values.clone()))
                .is_ok_and(|objects| !names(&objects).is_empty())
        };
        Ok(flips.chain(switches::text_candidates(chart)?).take(MOST_TRIES).find(renders_crds))
    }

    /// The CRDs whose CA is made anew by each render.
    pub fn with_generated_ca(&self) -> Result<BTreeSet<String>> {
        if Crd::among(&self.objects).all(|crd| normalise::ca_bundle(crd).is_none()) {
            return Ok(BTreeSet::new());
        }
        Ok(generated_cas(&self.objects, self.again()?))
    }

    /// Whether the chart renders with these values, as a values schema may not let it.
    pub fn renders_with(&self, values: Value) -> bool {
        self.staged.render_templates(&self.options.with_values(values)).is_ok()
    }

    /// Turns off as many CRDs as can go alone for any values, broadest switch first. Those in `spare` stay.
    pub fn disable(&self, chart: &Chart, spare: &BTreeSet<String>) -> Result<Disabled> {
        let mut disabled = Disabled { values: json!({}), reverse: json!({}), objects: self.objects.clone() };
        let mut untried: Vec<&Switch> = self.switches.iter().collect();
        for _ in 0..MOST_TRIES {
            let left: Vec<Crd<'_>> = Crd::among(&disabled.objects).filter(|crd| !spare.contains(crd.name())).collect();
            untried.retain(|switch| {
                left.iter().any(|crd| switch.could_remove(*crd)) && switch.current != says_skip(switch)
            });
            let promise = |switch: &&Switch| {
                let governed = left.iter().filter(|crd| switch.governs(**crd)).count();
                (governed, switch.is_named_for_crds(), says_install(switch), std::cmp::Reverse(switch.path.len()))
            };
            untried.sort_by_key(promise);
            let Some(switch) = untried.pop() else { break };
            if !switch.is_only_for_crds(chart)? {
                continue;
            }
            let trial = values::merged([&disabled.values, &switch.flipped()]);
            let Ok(objects) = self.staged.render(&self.options.with_values(trial.clone())) else { continue };
            let before = names(&disabled.objects);
            let after = names(&objects);
            let spared = spare.iter().all(|name| after.contains(name.as_str()));
            if after.len() < before.len()
                && after.is_subset(&before)
                && spared
                && self.leaves_the_rest(switch, &objects)?
            {
                values::merge(&mut disabled.reverse, &switch.set_to(switch.current));
                (disabled.values, disabled.objects) = (trial, objects);
            }
        }
        Ok(disabled)
    }

    fn again(&self) -> Result<&[Object]> {
        if let Some(objects) = self.again.get() {
            return Ok(objects);
        }
        let objects = self.staged.render_templates(&self.options)?;
        Ok(self.again.get_or_init(|| objects))
    }

    /// Whether a switch changes nothing besides CRDs. One that is named for CRDs may change an object, as by adding
    /// a flag, but no switch may add or remove an object or a webhook.
    fn leaves_the_rest(&self, switch: &Switch, other: &[Object]) -> Result<bool> {
        let ours = rest_by_file(&self.objects);
        let theirs = rest_by_file(other);
        if outline(&ours) != outline(&theirs) {
            return Ok(false);
        }
        if ours == theirs || switch.is_named_for_crds() {
            return Ok(true);
        }
        Ok(!differs(&json!(ours), &json!(rest_by_file(self.again()?)), &json!(theirs)))
    }
}

/// Whether the CRDs that `after` adds complete those of `before`. Another edition of the same CRDs does not, and
/// nor does another project's API that a chart offers beside its own.
fn only_completes(before: &[Object], after: &[Object]) -> bool {
    fn chart_of(crd: Crd<'_>) -> &str {
        split_at_chart(&crd.object().origin.file).0
    }
    fn domain_of(crd: Crd<'_>) -> Vec<&str> {
        crd.resource_group().rsplit('.').take(2).collect()
    }
    let known = names(before);
    let (kept, added): (Vec<_>, Vec<_>) = Crd::among(after).partition(|crd| known.contains(crd.name()));
    let belongs = |new: &Crd<'_>| {
        let mut beside = kept.iter().filter(|crd| chart_of(**crd) == chart_of(*new)).peekable();
        beside.peek().is_none() || beside.any(|crd| domain_of(*crd) == domain_of(*new))
    };
    kept.len() <= Crd::among(before).count() && added.iter().all(belongs)
}

fn outline<'a>(files: &Rest<'a>) -> Vec<(&'a str, String, usize)> {
    let objects = files.iter().flat_map(|(file, objects)| objects.iter().map(move |object| (*file, object)));
    objects.map(|(file, object)| (file, object["kind"].text().to_owned(), object["webhooks"].items().len())).collect()
}

fn last_key_has(switch: &Switch, words: &[&str]) -> bool {
    switch.path.last().is_some_and(|key| words.iter().any(|word| key.to_lowercase().contains(word)))
}

/// `skipCRDs` and its like work the other way round.
fn says_skip(switch: &Switch) -> bool {
    last_key_has(switch, &["skip", "disable", "exclude", "omit", "external", "nocrd"]) && !says_install(switch)
}

fn says_install(switch: &Switch) -> bool {
    last_key_has(switch, &["install", "enable", "create", "include", "manage", "deploy"])
        && !last_key_has(switch, &["skip", "disable"])
}

fn names(objects: &[Object]) -> BTreeSet<&str> {
    Crd::among(objects).map(Crd::name).collect()
}

type Rest<'a> = BTreeMap<&'a str, Vec<Value>>;

/// All that a release needs besides its CRDs and the hooks that only exist to look after them.
fn rest_by_file(objects: &[Object]) -> Rest<'_> {
    let mut files = Rest::new();
    for object in objects.iter().filter(|object| Crd::new(object).is_none()) {
        if !(object.is_hook() && (mentions_crds(object.name()) || mentions_crds(&object.origin.file))) {
            let mut value = Value::clone(&object.value);
            // A checksum of all values changes with any of them.
            if let Some(Value::Object(annotations)) = value.pointer_mut("/spec/template/metadata/annotations") {
                annotations.retain(|key, _| !key.contains("checksum"));
            }
            files.entry(&object.origin.file).or_default().push(value);
        }
    }
    files
}

pub fn describe_unrendered(files: &[String]) -> String {
    format!("left out the CRDs of {}, which the chart does not render with these values", some_of(files, 3))
}

/// The release's objects, with the chart's CRD switches on.
pub fn all_objects(helm: &Helm, chart: &Chart, options: &RenderOptions) -> Result<Vec<Object>> {
    Ok(Probe::new(helm, chart, options)?.objects)
}

/// The CRDs whose `caBundle` differs between two like renders. The second need not have `crds/`.
pub fn generated_cas(first: &[Object], second: &[Object]) -> BTreeSet<String> {
    let bundle = |crd: Crd<'_>| Some((crd.name().to_owned(), normalise::ca_bundle(crd)?.to_owned()));
    let second: BTreeSet<_> = Crd::among(second).filter_map(bundle).collect();
    let templated = Crd::among(first).filter(|crd| crd.origin.place == Place::Template);
    templated.filter_map(bundle).filter(|found| !second.contains(found)).map(|(name, _)| name).collect()
}

pub fn why_not_frozen(name: &str) -> String {
    format!(
        "{name}: its conversion webhook holds a CA that the chart generates at each render, so a copy would trust no certificate"
    )
}
