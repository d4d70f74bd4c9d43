//! Chart.yaml and values.yaml of a wrapper: written once, and then the maintainer's.

use std::collections::BTreeSet;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use super::{Draft, scoped};
use crate::chart::{Chart, Files, values};
use crate::kube::{Lookup, Object, yaml};
use crate::ops::target::RenderFlags;
use crate::source::FetchedChart;
use crate::source::version::without_v;
use crate::tree::in_chart;

const ALIAS: &str = "upstream";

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
        let options = RenderFlags::of_package(self.context, name, self.kptfile)?;
        let render = |index: Option<usize>| match index.map(|index| candidates[index]) {
            None => self.helm.render(&upstream.chart, &options.with_values(values::merged([&kept, &quiet]))),
            Some((key, entry, kept)) => {
                let mut files =
                    Files::from([("Chart.yaml".to_owned(), chart_yaml(&upstream.chart, entry).as_bytes().into())]);
                files.insert(format!("charts/{}", upstream.chart.archive_name()), upstream.archive.clone());
                self.helm.render(
                    &Chart::new(files)?,
                    &options.with_values(scoped(Some(key), &values::merged([kept, &quiet]))),
                )
            }
        };
        let mut renders = [None, Some(0), Some(1)].into_par_iter().map(render).collect::<Vec<_>>().into_iter();
        let original = renders.next().transpose()?.map(|objects| identities(&objects));
        let choice =
            renders.position(|objects| objects.ok().map(|objects| identities(&objects)) == original).unwrap_or(2);
        match choice {
            1 => self
                .remarks
                .notes
                .push(format!("set {ALIAS}.nameOverride, since the alias would rename resources and change selectors")),
            2 => self.remarks.notes.push(format!(
                "an alias would rename resources or change selectors, so upstream's values go under `{name}`"
            )),
            _ => {}
        }

        let (key, entry, kept) = candidates[choice];
        self.tree.write(&in_chart("Chart.yaml"), chart_yaml(&upstream.chart, entry));
        let comment = format!("# Values for the upstream chart go under `{key}`.\n");
        self.tree.edit(&in_chart("values.yaml"), |present| {
            yaml::edit::merge(if present.is_empty() { &comment } else { present }, &json!({key: kept}))
        })
    }

    /// Moves the package's own `version`, and an `appVersion` that was upstream's, along with upstream.
    pub(super) fn follow_version(&mut self, upstream: &Chart) -> Result<()> {
        let path = in_chart("Chart.yaml");
        let metadata = self.tree.yaml(&path)?;
        let current = without_v(metadata["version"].text());
        let old = self.old_lock.map(|lock| &lock.upstream);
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
