//! Chart.yaml and values.yaml of a wrapper: written once, and then the maintainer's.

use anyhow::Result;
use serde_json::{Value, json};

use super::Draft;
use super::alias::{self, AliasEffect};
use crate::crd::Crd;
use crate::helm::chart::{Chart, values};
use crate::k8s::trail::differences;
use crate::k8s::{Index, Lookup, Object};
use crate::package::render_diff::names_chart;
use crate::package::tree::in_chart;
use crate::package::upstream::{ALIAS, under};
use crate::source::FetchedChart;
use crate::source::version::without_v;
use crate::util::text::some_of;
use crate::util::threads::both;
use crate::yaml;

impl Draft<'_> {
    /// `dependency` is upstream's entry for Chart.yaml, as yet without an alias.
    pub(super) fn scaffold_wrapper(&mut self, upstream: &FetchedChart, dependency: &Value) -> Result<()> {
        let name = upstream.chart.name();
        let effect = alias::effect_on(&upstream.chart);
        let key = match (&self.options.alias, &effect) {
            (Some(alias), _) => alias.as_str(),
            (None, AliasEffect::Leaks(_)) => name,
            (None, _) => ALIAS,
        };
        let mut entry = dependency.clone();
        let mut kept = values::merged([&self.options.initial_values]);
        let mut comment = format!("# Values for the upstream chart go under `{key}`.\n");
        let mut note = format!("upstream's chart is a dependency, so its values go under `{key}:`");
        if key != name {
            entry["alias"] = key.into();
            let reads_override = upstream.chart.any_template(|text| text.contains(".Values.nameOverride"));
            let has_override = !upstream.chart.values()?["nameOverride"].text().is_empty();
            if effect != AliasEffect::None && reads_override && !has_override {
                kept = values::merged([&json!({"nameOverride": name}), &kept]);
                comment += "# Keep `nameOverride`: without it, the alias changes what the chart calls its objects.\n";
                note += ". In chart/values.yaml, `nameOverride` keeps the alias out of names, selectors and labels";
            }
        }
        match effect {
            AliasEffect::Leaks(file) if key == name => {
                note += &format!(". It has no alias, because {file} uses the chart's name; --alias gives it one anyway")
            }
            AliasEffect::Leaks(file) => {
                self.remarks.warnings.push(format!("the alias `{key}` replaces the chart's name in {file}"))
            }
            AliasEffect::None | AliasEffect::NeedsNameOverride => {}
        }
        self.remarks.notes.push(note);

        let values = values::merged([&json!({key: {}}), &under(key, &kept)]);
        self.tree.write(&in_chart("Chart.yaml"), chart_yaml(&upstream.chart, &entry));
        self.tree.edit(&in_chart("values.yaml"), |present| {
            yaml::edit::merge(if present.is_empty() { &comment } else { present }, &values)
        })?;
        self.compare_wrapper(upstream, key)
    }

    /// Helm treats a subchart's values otherwise, a null above all, so a wrapper can differ whatever its alias.
    fn compare_wrapper(&mut self, upstream: &FetchedChart, key: &str) -> Result<()> {
        let path = format!("charts/{}", upstream.chart.archive_name());
        let wrapper = self.tree.chart()?.with_file(&path, &upstream.archive)?;
        let options = self.kptfile.render_options(upstream.chart.name())?;
        // CRDs take most of a render's time, and are not compared.
        let quiet: Value = self.kptfile.crds.disable.clone().into();
        let needed = values::merged([&self.kptfile.render_only.of_upstream(&self.context.dir)?, &quiet]);
        let unwrapped = options.with_values(values::merged([&needed, &self.options.initial_values]));
        let staged = self.helm.stage(&upstream.chart)?;
        let (theirs, ours) = both(
            || staged.render_templates(&unwrapped),
            || self.helm.stage(&wrapper)?.render_templates(&options.with_values(under(key, &needed))),
        );
        let ours: Index<_, _> = ours?.into_iter().map(|object| (object.id(), object.value)).collect();
        let is_alike = |old: &Value, new: &Value| differences(old, new).iter().all(|field| names_chart(field));
        let mut changed = theirs?;
        changed
            .retain(|old| Crd::new(old).is_none() && !ours.get(&old.id()).iter().any(|new| is_alike(&old.value, new)));
        if !changed.is_empty() {
            // What differs between two like renders is random.
            let again = staged.render_templates(&unwrapped)?;
            changed.retain(|object| again.iter().any(|other| other.value == object.value));
        }
        if !changed.is_empty() {
            self.remarks.warnings.push(format!(
                "in a wrapper, Helm renders {} otherwise than in upstream's chart; `init --layout fork` changes nothing",
                some_of(changed.iter().map(Object::id), 4)
            ));
        }
        let leaves = self.options.initial_values.leaves();
        let nulls: Vec<String> = leaves.iter().filter(|(_, it)| it.is_null()).map(|(path, _)| path.join(".")).collect();
        if !nulls.is_empty() {
            self.remarks.warnings.push(format!(
                "Helm 4 ignores a null in a wrapper's values.yaml, so give {} at install time too, or use `--layout fork`",
                some_of(nulls, 3)
            ));
        }
        Ok(())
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
