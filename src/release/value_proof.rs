//! Whether a chart reads a value, shown by changing the value and rendering again.

use serde_json::Value;

use super::random::differs;
use crate::helm::chart::templates::ValuePath;
use crate::helm::chart::{Chart, values};
use crate::helm::render::{Helm, RenderOptions, Staged};
use crate::k8s::trail::steps;
use crate::k8s::{Lookup, Object};
use crate::util::context::Context;
use crate::util::value::set_at;

/// Put into changed values, so that they can be told even from text that is random.
const MARK: &str = "crdpackprobe";
/// Values that are still in doubt after so many renders count as read.
const MOST_RENDERS: usize = 24;

/// Those of `paths` whose value, or presence, changes what the chart renders with `options`.
///
/// None if the chart does not render at all: that is for the caller's own render to report.
pub fn read_among(context: &Context, chart: &Chart, options: &RenderOptions, paths: &[ValuePath]) -> Vec<ValuePath> {
    if paths.is_empty() {
        return Vec::new();
    }
    // These renders are not the user's, so what is said of them would only repeat.
    let quiet = Context { verbosity: crate::util::context::Verbosity::Quiet, ..context.clone() };
    let search = || {
        let helm = Helm::locate(&quiet).ok()?;
        let staged = helm.stage(chart).ok()?.without_schema();
        let supplied = options.supplied_values().ok()?;
        let effective = values::merged([&chart.values().ok()?, &supplied]);
        ValueProbe { staged, options, supplied, effective }.search(paths)
    };
    search().unwrap_or_default()
}

struct ValueProbe<'a> {
    staged: Staged<'a>,
    options: &'a RenderOptions,
    supplied: Value,
    /// The top chart's values, under the supplied ones.
    effective: Value,
}

impl ValueProbe<'_> {
    fn search(&self, paths: &[ValuePath]) -> Option<Vec<ValuePath>> {
        // Checks run on rayon's threads, which must not block on another thread that needs them for parsing.
        let (plain, changed) = rayon::join(|| self.render(&[]), || self.render(paths));
        let plain = plain?;
        if changed.as_ref() == Some(&plain) {
            return None;
        }
        let again = self.render(&[])?;
        // A template that fails on a changed value has read it.
        let has_effect = |changed: Option<Value>| match changed {
            Some(changed) => changed.to_string().contains(MARK) || differs(&plain, &again, &changed),
            None => true,
        };
        let mut read = Vec::new();
        let mut renders = 0;
        let mut suspects = Vec::from_iter(has_effect(changed).then_some(paths));
        while let Some(group) = suspects.pop() {
            if group.len() == 1 || renders >= MOST_RENDERS {
                read.extend_from_slice(group);
                continue;
            }
            let (left, right) = group.split_at(group.len() / 2);
            let (is_left, is_right) = rayon::join(|| has_effect(self.render(left)), || has_effect(self.render(right)));
            renders += 2;
            match (is_left, is_right) {
                // They have an effect only together.
                (false, false) => read.extend_from_slice(group),
                _ => suspects.extend(is_left.then_some(left).into_iter().chain(is_right.then_some(right))),
            }
        }
        Some(read)
    }

    fn render(&self, paths: &[ValuePath]) -> Option<Value> {
        let mut values = self.supplied.clone();
        for path in paths.iter().map(|path| steps(path)) {
            let value = self.effective.at(&path);
            set_at(&mut values, &path, changed(value));
            // A template may read only the keys of the map that holds it.
            set_at(&mut values, &[&path[..path.len().saturating_sub(1)], &[MARK]].concat(), value.clone());
        }
        let objects = self.staged.render_leniently(&self.options.with_only(values)).ok()?.objects;
        Some(objects.iter().map(comparable).collect())
    }
}

fn changed(value: &Value) -> Value {
    match value {
        Value::Bool(flag) => (!flag).into(),
        Value::Number(number) => number.as_i64().map_or(1, |number| number.wrapping_add(1)).into(),
        Value::Array(items) if !items.is_empty() => items.iter().map(changed).collect(),
        Value::Array(_) => vec![MARK].into(),
        Value::Object(map) if !map.is_empty() => map.iter().map(|(key, value)| (key.clone(), changed(value))).collect(),
        Value::Object(_) => [(MARK, MARK)].into_iter().collect(),
        Value::String(_) | Value::Null => format!("{}{MARK}", value.text()).into(),
    }
}

/// With a Secret's data decoded, so that the mark shows.
fn comparable(object: &Object) -> Value {
    use base64::Engine;
    let mut value = Value::clone(&object.value);
    if !object.is("", "Secret") {
        return value;
    }
    let data = value.get_mut("data").and_then(Value::as_object_mut);
    for entry in data.into_iter().flat_map(|data| data.values_mut()) {
        if let Ok(bytes) = base64::engine::general_purpose::STANDARD.decode(entry.text()) {
            *entry = String::from_utf8_lossy(&bytes).into();
        }
    }
    value
}
