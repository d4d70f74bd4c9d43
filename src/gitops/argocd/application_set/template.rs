//! Fills parameters into the strings of a template, in either of an ApplicationSet's two styles.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::Environment;
use crate::gitops::declared::Obstacle;
use crate::k8s::Lookup;
use crate::util::text::pattern;

#[derive(Clone, Copy)]
pub struct Templates<'a> {
    environment: &'a dyn Environment,
    /// Parameters are then nested. Otherwise they are strings, under dotted names.
    pub is_go: bool,
    is_strict: bool,
}

impl<'a> Templates<'a> {
    pub fn of(spec: &Value, environment: &'a dyn Environment) -> Self {
        let missing_key = spec["goTemplateOptions"].texts().filter(|option| option.starts_with("missingkey=")).last();
        Self { environment, is_go: spec["goTemplate"] == true, is_strict: missing_key == Some("missingkey=error") }
    }

    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    /// Each template for its parameters. Every key and every string is a template of its own.
    pub fn fill(self, jobs: &[(&Value, &Value)]) -> Result<Vec<Value>, Obstacle> {
        let mut texts = Vec::new();
        // With no parameter at all, a template stays as it is.
        let is_filled = |parameters: &Value| parameters.entries().next().is_some();
        for (template, parameters) in jobs.iter().filter(|(_, parameters)| is_filled(parameters)) {
            map_templates(template, &mut |text| {
                texts.push((text, *parameters));
                String::new()
            });
        }
        let filled = match self.is_go && !texts.is_empty() {
            true => self.environment.evaluate(&texts, self.is_strict)?,
            false => texts.iter().map(|(text, parameters)| replace_names(text, parameters)).collect(),
        };
        let mut filled = filled.into_iter();
        let mut next = |_| filled.next().unwrap_or_default();
        let mut all = Vec::new();
        for (template, parameters) in jobs {
            all.push(if is_filled(parameters) { map_templates(template, &mut next) } else { Value::clone(template) });
        }
        Ok(all)
    }

    /// Adds a generator's `values`, which may use its other parameters, to each set of them.
    pub fn add_values(self, values: &Value, all: &mut [Value]) -> Result<(), Obstacle> {
        if values.entries().next().is_none() {
            return Ok(());
        }
        let filled = self.fill(&all.iter().map(|parameters| (values, parameters)).collect::<Vec<_>>())?;
        for (parameters, values) in all.iter_mut().zip(filled) {
            self.set(parameters, "values", values);
        }
        Ok(())
    }

    /// Sets a parameter that has others below it.
    pub fn set(self, parameters: &mut Value, name: &str, value: Value) {
        if self.is_go {
            parameters[name] = value;
        } else {
            for (key, text) in flatten(&value).entries() {
                parameters[format!("{name}.{key}")] = text.clone();
            }
        }
    }
}

fn map_templates<'v>(value: &'v Value, change: &mut dyn FnMut(&'v str) -> String) -> Value {
    match value {
        Value::String(text) if text.contains("{{") => change(text).into(),
        Value::Array(items) => items.iter().map(|item| map_templates(item, change)).collect(),
        Value::Object(map) => {
            let mut changed = Map::new();
            for (key, item) in map {
                let key = if key.contains("{{") { change(key) } else { key.clone() };
                changed.insert(key, map_templates(item, change));
            }
            changed.into()
        }
        other => other.clone(),
    }
}

/// The default style. A name that is no parameter stays as it is written.
fn replace_names(text: &str, parameters: &Value) -> String {
    static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)\{\{(\s*[^\s}].*?)\}\}"));
    let value = |found: &Captures<'_>| parameters[found[1].trim()].as_str().unwrap_or(&found[0]).to_owned();
    NAME.replace_all(text, value).into_owned()
}

/// Every scalar as Go prints it, under its dotted path.
pub fn flatten(value: &Value) -> Value {
    let mut flat = Map::new();
    let children: Vec<(String, &Value)> = match value {
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        other => other.entries().map(|(key, item)| (key.to_owned(), item)).collect(),
    };
    for (key, child) in children {
        if child.is_object() || child.is_array() {
            flat.extend(flatten(child).entries().map(|(rest, text)| (format!("{key}.{rest}"), text.clone())));
        } else {
            flat.insert(key, printed(child).into());
        }
    }
    flat.into()
}

/// Every number is a float there, so a large one gets an exponent.
pub fn printed(scalar: &Value) -> String {
    match (scalar, scalar.as_f64()) {
        (Value::Null, _) => "<nil>".to_owned(),
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if number != 0.0 && !(1e-4..1e6).contains(&number.abs()) => {
            let scientific = format!("{number:e}");
            let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
        }
        (_, Some(number)) => number.to_string(),
        (other, None) => other.to_string(),
    }
}

/// Argo CD's `normalize`.
pub fn normalized(name: &str) -> String {
    let valid = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    name.to_lowercase().chars().map(valid).take(253).collect::<String>().trim_matches(['-', '.']).to_owned()
}
