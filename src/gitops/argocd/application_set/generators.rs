//! From a generator to its sets of parameters: the list, and the two that combine others.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::template::{Templates, flatten, printed};
use super::{Environment, fatal, within_limit};
use crate::gitops::declared::Obstacle;
use crate::helm::chart::values;
use crate::k8s::{Lookup, selector};
use crate::util::limits;
use crate::yaml;

pub const CORRECT: &str = "correct it, or remove it";
const SERVICES: [&str; 4] = ["scmProvider", "pullRequest", "clusterDecisionResource", "plugin"];

pub struct Generators<'a> {
    pub(super) templates: Templates<'a>,
    pub(super) environment: &'a dyn Environment,
    pub unmatched: BTreeSet<(String, &'static str)>,
    /// A matrix runs its second generator for each result of the first, even if nothing comes of it.
    runs: usize,
}

/// The generator, and those within it.
pub fn with_nested(generator: &Value) -> Vec<&Value> {
    let nested = ["matrix", "merge"].into_iter().flat_map(|kind| generator[kind]["generators"].items());
    std::iter::once(generator).chain(nested.flat_map(with_nested)).collect()
}

/// The kind of a generator in it that asks a service.
pub fn service_in(generator: &Value) -> Option<&'static str> {
    let all = with_nested(generator);
    SERVICES.into_iter().find(|kind| all.iter().any(|generator| generator[kind].is_object()))
}

impl<'a> Generators<'a> {
    pub fn new(templates: &Templates<'a>, environment: &'a dyn Environment) -> Self {
        Self { templates: *templates, environment, unmatched: BTreeSet::new(), runs: 0 }
    }

    pub fn run(&mut self, generator: &Value) -> Result<Vec<Value>, Obstacle> {
        self.runs += 1;
        if self.runs > limits::GENERATOR_RUNS {
            let cause = format!("its generators run more than the limit of {} times", limits::GENERATOR_RUNS);
            return Err(fatal(cause, "narrow the first generator of each matrix"));
        }
        let kinds: Vec<_> = generator.entries().filter(|(kind, own)| *kind != "selector" && own.is_object()).collect();
        let mut all = match kinds[..] {
            [("list", own)] => self.list(own)?,
            [("git", own)] => self.git(own)?,
            [("clusters", own)] => self.clusters(own)?,
            [("matrix", own)] => self.matrix(own)?,
            [("merge", own)] => self.merge(own)?,
            [(kind, _)] => return Err(fatal(format!("Argo CD has no `{kind}` generator"), "correct its spelling")),
            _ => return Err(fatal("an entry of `generators` is not exactly one generator", CORRECT)),
        };
        within_limit(all.len())?;
        all.retain(|parameters| selector::selects(&generator["selector"], &flatten(parameters)));
        Ok(all)
    }

    fn list(&self, list: &Value) -> Result<Vec<Value>, Obstacle> {
        let mut all = Vec::new();
        for element in list["elements"].items() {
            let is_flat = |(key, value): (&str, &Value)| match key {
                "values" => value.is_object() && value.entries().all(|(_, value)| value.is_string()),
                _ => value.is_string(),
            };
            if !element.is_object() || !(self.templates.is_go || element.entries().all(is_flat)) {
                let help = "write each as a map of strings; other types need `goTemplate: true`";
                return Err(fatal("Argo CD cannot read an element of its `list` generator", help));
            }
            all.push(if self.templates.is_go { element.clone() } else { flatten(element) });
        }
        match yaml::parse(list["elementsYaml"].text()) {
            Ok(Value::Null) => {}
            Ok(Value::Array(more)) if more.iter().all(Value::is_object) => all.extend(more),
            _ => return Err(fatal("its `elementsYaml` does not give a list of maps", CORRECT)),
        }
        Ok(all)
    }

    fn matrix(&mut self, matrix: &Value) -> Result<Vec<Value>, Obstacle> {
        let [first, second] = matrix["generators"].items() else {
            return Err(fatal("a `matrix` does not have exactly two generators", "nest another matrix for a third"));
        };
        let firsts = self.run(first)?;
        let mut all = Vec::new();
        let mut last: Option<(Value, Vec<Value>)> = None;
        // A pattern that is a template need not match for every result of the first generator.
        let unmatched = self.unmatched.clone();
        let seconds = self.interpolate(second, &firsts)?;
        let is_templated = seconds.windows(2).any(|pair| pair[0] != pair[1]);
        for (one, generator) in firsts.iter().zip(seconds) {
            let others = match last.take() {
                Some((same, others)) if same == generator => others,
                _ => self.run(&generator)?,
            };
            within_limit(all.len() + others.len())?;
            for other in &others {
                all.push(self.combine(one, other)?);
            }
            last = Some((generator, others));
        }
        if is_templated && !all.is_empty() {
            self.unmatched = unmatched;
        }
        Ok(all)
    }

    fn combine(&self, one: &Value, other: &Value) -> Result<Value, Obstacle> {
        if self.templates.is_go {
            return Ok(values::merged([other, one]));
        }
        let mut combined = json!({});
        for (key, value) in one.entries().chain(other.entries()) {
            let text = printed(value);
            if combined.get(key).is_some_and(|known| *known != text) {
                let cause = format!("both generators of a `matrix` give `{key}`, with different values");
                return Err(fatal(cause, "rename one; a git generator takes `pathParamPrefix`"));
            }
            combined[key] = text.into();
        }
        Ok(combined)
    }

    /// A matrix's second generator, for each result of the first.
    fn interpolate(&self, generator: &Value, firsts: &[Value]) -> Result<Vec<Value>, Obstacle> {
        let mut bare = generator.clone();
        let mut held = Vec::new();
        take_values(&mut bare, "", &mut held);
        let mut all = self.templates.fill(&firsts.iter().map(|first| (&bare, first)).collect::<Vec<_>>())?;
        // Results with the same parameters fail or pass together, so each group takes one run.
        let mut groups: BTreeMap<Vec<Vec<&str>>, Vec<usize>> = BTreeMap::new();
        for (place, first) in firsts.iter().enumerate() {
            groups.entry(first.leaves().into_iter().map(|(path, _)| path).collect()).or_default().push(place);
        }
        for (pointer, text) in &held {
            for group in groups.values() {
                // A value that needs the generator's own parameters waits for them.
                let jobs: Vec<_> = group.iter().map(|place| (text, &firsts[*place])).collect();
                let filled = self.templates.strict().fill(&jobs).unwrap_or_else(|_| vec![text.clone(); group.len()]);
                for (place, filled) in group.iter().zip(filled) {
                    if let Some(value) = all[*place].pointer_mut(pointer) {
                        *value = filled;
                    }
                }
            }
        }
        Ok(all)
    }

    fn merge(&mut self, merge: &Value) -> Result<Vec<Value>, Obstacle> {
        let keys: Vec<&str> = merge["mergeKeys"].texts().collect();
        let generators = merge["generators"].items();
        if generators.len() < 2 || keys.is_empty() {
            return Err(fatal("a `merge` lacks its second generator, or `mergeKeys`", "add what it lacks"));
        }
        let mut base = self.by_key(&generators[0], &keys)?;
        // The later generators only override, so they may well match nothing.
        let unmatched = self.unmatched.clone();
        for generator in &generators[1..] {
            for (key, over) in self.by_key(generator, &keys)? {
                if let Some(parameters) = base.get_mut(&key) {
                    values::merge(parameters, &over);
                }
            }
        }
        self.unmatched = unmatched;
        Ok(base.into_values().collect())
    }

    fn by_key(&mut self, generator: &Value, keys: &[&str]) -> Result<BTreeMap<String, Value>, Obstacle> {
        let mut all = BTreeMap::new();
        for parameters in self.run(generator)? {
            let key = keys.iter().map(|key| (*key, parameters[key].clone())).collect::<Value>().to_string();
            if all.insert(key.clone(), parameters).is_some() {
                let cause = format!("a generator of a `merge` gives {key} twice");
                return Err(fatal(cause, "add a parameter that tells them apart to `mergeKeys`"));
            }
        }
        Ok(all)
    }
}

/// Takes the templates out of the `values` of each git and cluster generator, and notes where each was.
fn take_values(generator: &mut Value, pointer: &str, held: &mut Vec<(String, Value)>) {
    for (kind, own) in generator.as_object_mut().into_iter().flatten() {
        if matches!(kind.as_str(), "git" | "clusters") {
            let values = own.get_mut("values").and_then(Value::as_object_mut).into_iter().flatten();
            for (key, text) in values.filter(|(_, text)| text.text().contains("{{")) {
                let key = key.replace('~', "~0").replace('/', "~1");
                held.push((format!("{pointer}/{kind}/values/{key}"), text.take()));
            }
        }
        let nested = own.get_mut("generators").and_then(Value::as_array_mut).into_iter().flatten();
        for (index, nested) in nested.enumerate() {
            take_values(nested, &format!("{pointer}/{kind}/generators/{index}"), held);
        }
    }
}
