//! Chart.yaml and values.yaml of a wrapper: written once, and then the maintainer's.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::Draft;
use crate::chart::{Chart, Files, values};
use crate::crd::Crd;
use crate::kube::trail::Trail;
use crate::kube::{Lookup, Object, ObjectRef, yaml};
use crate::package::tree::in_chart;
use crate::package::upstream::{ALIAS, under};
use crate::source::FetchedChart;
use crate::source::version::without_v;
use crate::text::some_of;

impl Draft<'_> {
    /// `dependency` is upstream's entry for Chart.yaml, as yet without an alias.
    pub(super) fn scaffold_wrapper(&mut self, upstream: &FetchedChart, dependency: &Value) -> Result<()> {
        let (name, kept) = (upstream.chart.name(), values::merged([&self.options.initial_values]));
        let mut aliased = dependency.clone();
        aliased["alias"] = ALIAS.into();
        let overridden = values::merged([&json!({"nameOverride": name}), &kept]);
        let candidates = [(ALIAS, &aliased, &kept), (ALIAS, &aliased, &overridden), (name, dependency, &kept)];

        // CRDs take most of a render's time, and are moved anyway.
        let quiet: Value = self.kptfile.crds.disable.clone().into();
        let options = self.kptfile.render_options(name)?;
        let needed = self.kptfile.render_only.of_upstream(&self.context.dir)?;
        let render = |index: Option<usize>| match index.map(|index| candidates[index]) {
            None => self.helm.render(&upstream.chart, &options.with_values(values::merged([&needed, &kept, &quiet]))),
            Some((key, entry, kept)) => {
                let mut files =
                    Files::from([("Chart.yaml".to_owned(), chart_yaml(&upstream.chart, entry).as_bytes().into())]);
                files.insert(format!("charts/{}", upstream.chart.archive_name()), upstream.archive.clone());
                self.helm.render(
                    &Chart::new(files)?,
                    &options.with_values(under(key, &values::merged([&needed, kept, &quiet]))),
                )
            }
        };
        let mut renders = [None, Some(0), Some(1)].into_par_iter().map(render).collect::<Vec<_>>().into_iter();
        let original = renders.next().transpose()?.unwrap_or_default();
        let (names, own_mentions) = (identities(&original), mentions_of_alias(&original));
        let leaks_of = |(index, objects): (usize, Result<Vec<Object>>)| {
            let objects = objects.ok().filter(|objects| identities(objects) == names)?;
            Some((index, &mentions_of_alias(&objects) - &own_mentions))
        };
        let (choice, leaks) = renders
            .enumerate()
            .filter_map(leaks_of)
            .min_by_key(|(_, leaks)| leaks.len())
            .unwrap_or((2, BTreeSet::new()));
        let (key, entry, kept) = candidates[choice];
        let where_values_go =
            format!("upstream's chart is a dependency with the alias `{key}`, so its values go under `{key}:`");
        self.remarks.notes.push(match choice {
            0 => where_values_go,
            1 => format!(
                "{where_values_go}. In chart/values.yaml, `nameOverride` keeps the alias out of names, selectors and labels"
            ),
            _ => format!("an alias would rename resources or change selectors, so upstream's values go under `{name}`"),
        });
        if !leaks.is_empty() {
            let fields: BTreeSet<&String> = leaks.iter().map(|(_, field)| field).collect();
            self.remarks.notes.push(format!("the alias `{ALIAS}` replaces the chart's name in {}", some_of(fields, 4)));
        }

        self.tree.write(&in_chart("Chart.yaml"), chart_yaml(&upstream.chart, entry));
        let mut comment = format!("# Values for the upstream chart go under `{key}`.\n");
        if choice == 1 {
            comment += "# Keep `nameOverride`: without it, the alias changes what the chart calls its objects.\n";
        }
        let kept = values::merged([&json!({key: {}}), &under(key, kept)]);
        self.tree.edit(&in_chart("values.yaml"), |present| {
            yaml::edit::merge(if present.is_empty() { &comment } else { present }, &kept)
        })
    }

    /// Moves the package's own `version`, and an `appVersion` that was upstream's, along with upstream.
    pub(super) fn follow_version(&mut self, upstream: &Chart) -> Result<()> {
        let path = in_chart("Chart.yaml");
        let metadata = self.tree.yaml(&path)?;
        let current = without_v(metadata["version"].text());
        let old = self.old_lock.and_then(|lock| lock.upstream.as_ref());
        let old_version = old.and_then(|pin| pin.version.as_deref()).filter(|old| *old != upstream.version());
        let version = match &self.kptfile.suffix {
            Some(suffix) => {
                // An adopted package may be numbered after a tag rather than its chart, and keeps that until it moves.
                let stays = old.is_some() && old_version.is_none() && current.contains(&format!("-{suffix}."));
                let follows = current.starts_with(&format!("{}-{suffix}.", without_v(upstream.version())));
                (!stays && !follows).then(|| format!("{}-{suffix}.0", upstream.version()))
            }
            None => (old_version.map(without_v) == Some(current)).then(|| upstream.version().to_owned()),
        };
        if let Some(version) = version {
            self.tree.edit(&path, |text| yaml::edit::set(text, &["version"], &version.into()))?;
        }
        let old_archive = old.zip(old_version).and_then(|(pin, version)| {
            self.tree.original(&in_chart(&format!("charts/{}-{version}.tgz", pin.name.as_deref()?)))
        });
        let old_app = old_archive.and_then(|archive| Chart::from_archive(archive).ok()?.metadata.app_version.clone());
        if let Some(app) = upstream
            .metadata
            .app_version
            .as_deref()
            .filter(|_| old_app.is_some_and(|old| metadata["appVersion"] == old))
        {
            self.tree.edit(&path, |text| yaml::edit::set(text, &["appVersion"], &app.into()))?;
        }
        Ok(())
    }
}

fn chart_yaml(upstream: &Chart, dependency: &Value) -> String {
    let mut chart = json!({"apiVersion": "v2", "name": upstream.name(), "version": upstream.version()});
    if let Some(app_version) = &upstream.metadata.app_version {
        chart["appVersion"] = app_version.as_str().into();
    }
    for key in ["description", "kubeVersion", "home", "icon"] {
        if let Some(text) = upstream.metadata.document[key].as_str().filter(|text| !text.is_empty()) {
            chart[key] = text.into();
        }
    }
    chart["dependencies"] = json!([dependency]);
    yaml::to_string(&chart)
}

/// The objects and fields that hold the alias, but for the labels that name a chart on purpose.
fn mentions_of_alias(objects: &[Object]) -> BTreeSet<(ObjectRef, String)> {
    let mut mentions = BTreeSet::new();
    for object in objects.iter().filter(|object| Crd::new(object).is_none()) {
        Trail::Root.walk(&object.value, &mut |trail, value| {
            if value.text().contains(ALIAS) && !trail.field().ends_with("chart") {
                mentions.insert((object.id(), format!("{}.{}", trail.parent_field(), trail.field())));
            }
        });
    }
    mentions
}

/// What an upgrade cannot change without replacing an object or failing: its name, and its selector.
fn identities(objects: &[Object]) -> BTreeSet<String> {
    let identity = |object: &Object| {
        let mut selectors = json!([object.spec()["selector"], object.spec()["podSelector"]]);
        selectors.sort_all_objects();
        format!("{:?} {} {selectors}", object.namespace(), object.id())
    };
    // A test's pod lasts for one run, and is often named at random.
    objects.iter().filter(|object| !object.hooks().any(|hook| hook.starts_with("test"))).map(identity).collect()
}
