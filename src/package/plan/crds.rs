//! Writes the CRDs that move, the values that stop upstream installing them, and the keeper.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::inputs::Inputs;
use super::placement::{PlacedCrd, Placement};
use super::{Draft, fork};
use crate::chart::templates::values_named;
use crate::chart::{Chart, Dependency};
use crate::checks::{Installer, ignored_values};
use crate::crd::Route;
use crate::crd::keeper::{self, SUBCHART};
use crate::error::problem;
use crate::kube::{Lookup, yaml};
use crate::package::tree::in_chart;
use crate::package::{CrdLocation, FilesFormat, Layout, Lock, LockedCrd, Stripped, Upstream};
use crate::report::Finding;
use crate::text::some_of;

/// It never changes, so that a bump touches no more lines than it must.
const SUBCHART_VERSION: &str = "1.0.0";

impl Draft<'_> {
    pub(super) fn place_crds(
        &mut self,
        inputs: &Inputs,
        upstream: &Chart,
        held_as: &Upstream,
    ) -> Result<(Vec<PlacedCrd>, Stripped)> {
        let location = self.kptfile.crds.location;
        self.warn_of_unknown_switches(upstream)?;
        let switches = self.write_switches(upstream, held_as)?;
        if self.kptfile.layout == Layout::Fork && location == CrdLocation::InPlace {
            fork::crd_files(upstream).iter().try_for_each(|(path, bytes)| self.generate(&in_chart(path), bytes))?;
        }
        let hand_copied = self.set_aside_adopted()?;
        let chart = self.chart_without_subchart()?;
        let Placement { mut crds, excluded, groups, rival_files, has_upgrade_hook, edits, remarks } =
            self.placement(&chart, inputs, held_as)?;
        self.remarks.notes.extend(remarks.notes);
        self.remarks.warnings.extend(remarks.warnings);
        self.refuse_unsafe_return(&crds)?;
        let stripped = self.strip(&chart, edits)?;
        self.remove_rivals(&rival_files)?;
        self.replace_adopted(&hand_copied, inputs, &crds)?;
        self.update_kpt_files(inputs)?;

        let in_subchart = location == CrdLocation::Subchart && crds.iter().any(|crd| crd.route == Route::Keeper);
        let home = if in_subchart { format!("charts/{SUBCHART}/") } else { String::new() };
        for crd in &mut crds {
            if let Some(text) = crd.text.take() {
                crd.file = format!("{home}crds/{}", crd.file);
                self.generate(&in_chart(&crd.file), text)?;
            }
        }
        self.list_subchart(in_subchart)?;

        let had_crds = self
            .old_lock
            .is_some_and(|lock| !lock.crds.is_empty() || lock.files.contains_key(&in_chart(keeper::TEMPLATE)));
        if self.kptfile.crds.keeper && (had_crds || !crds.is_empty() || !self.kptfile.crds.exclude.is_empty()) {
            let with_route = |route: Route| crds.iter().filter(move |crd| crd.route == route);
            let switches =
                switches.leaves().into_iter().filter(|(path, off)| off.is_boolean() && !path.concat().contains('.'));
            let facts = keeper::Facts {
                name: upstream.name().to_owned(),
                version: self.release_of(upstream, held_as).to_owned(),
                home,
                switches: switches.map(|(path, off)| (path.join("."), off.clone())).collect(),
                upstream: held_as.key().unwrap_or_default().to_owned(),
                upstream_keys: held_as
                    .key()
                    .map(|key| keys_only_upstream_reads(&chart, key))
                    .transpose()?
                    .unwrap_or_default(),
                templates: keeper::crd_templates(
                    &chart,
                    with_route(Route::Template).chain(with_route(Route::Hook)).map(|crd| crd.file.as_str()),
                )?,
                // A hook that upgrades CRDs runs after the keeper, which must not stop it.
                watched: with_route(Route::CrdsFolder)
                    .filter(|crd| !has_upgrade_hook && !crd.is_left_shared)
                    .map(|crd| (crd.name.clone(), keeper::Watched::new(&crd.file, crd.digest)))
                    .collect(),
                excluded,
                groups,
                templated: (self.format == FilesFormat::FIRST).then(|| {
                    with_route(Route::Template).chain(with_route(Route::Hook)).map(|crd| crd.name.clone()).collect()
                }),
            };
            self.generate(&in_chart(keeper::TEMPLATE), facts.text())?;
        }
        Ok((crds, stripped))
    }

    /// The version that CRDs are stamped with. A new `-bb.N` of a chart of one's own does not change it.
    fn release_of<'a>(&self, upstream: &'a Chart, held_as: &Upstream) -> &'a str {
        let suffix = self.kptfile.suffix.as_ref().filter(|_| matches!(held_as, Upstream::Own));
        let split = suffix.and_then(|suffix| upstream.version().rsplit_once(&format!("-{suffix}.")));
        split.map_or(upstream.version(), |(release, _)| release)
    }

    fn warn_of_unknown_switches(&mut self, upstream: &Chart) -> Result<()> {
        let (defaults, mut unknown) = (upstream.default_values()?, json!({}));
        let is_dependency = |key: &str| upstream.metadata.dependencies.iter().any(|it| it.key() == key);
        for (path, off) in Value::from(self.kptfile.crds.disable.clone()).leaves() {
            // A dependency may not be in upstream's charts/ yet.
            if defaults.lookup(&path).is_none() && !path.first().is_some_and(|key| is_dependency(key)) {
                crate::kube::value::set_at(&mut unknown, &path, off.clone());
            }
        }
        for Finding { message, help, .. } in ignored_values(upstream, &unknown, Installer::Unknown, &|_| Vec::new()) {
            let warning =
                format!("in `crds.disable`, {message}. Correct it in kptfile and in chart/values.yaml: {help}");
            self.remarks.warnings.push(warning);
        }
        Ok(())
    }

    /// Sets the chart's values so that upstream installs its CRDs only if they are to stay in place.
    /// Gives the values that must then not change.
    fn write_switches(&mut self, upstream: &Chart, held_as: &Upstream) -> Result<Value> {
        let config = &self.kptfile.crds;
        let (enable, disable): (Value, Value) = (config.enable.clone().into(), config.disable.clone().into());
        let in_place = config.location == CrdLocation::InPlace;
        let mut wanted = if in_place { enable } else { disable.clone() };
        if in_place {
            let defaults = upstream.default_values()?;
            for (path, _) in disable.leaves() {
                if wanted.lookup(&path).is_none() {
                    crate::kube::value::set_at(&mut wanted, &path, defaults.at(&path).clone());
                }
            }
        }
        let wanted = held_as.scope(&wanted);
        self.tree.edit(&in_chart("values.yaml"), |text| yaml::edit::merge(text, &wanted))?;
        Ok(if in_place { json!({}) } else { wanted })
    }

    fn chart_without_subchart(&self) -> Result<Chart> {
        let mut files = self.tree.chart_files()?;
        let list = self.dependency_list();
        if let Some(index) = self.subchart_entry()? {
            let text = self.tree.text(&in_chart(list))?.unwrap_or_default();
            files.insert(
                list.to_owned(),
                yaml::edit::remove(&text, &["dependencies", &index.to_string()])?.as_bytes().into(),
            );
        }
        Chart::new(files)
    }

    fn dependency_list(&self) -> &'static str {
        if self.tree.get(&in_chart("requirements.yaml")).is_some() { "requirements.yaml" } else { "Chart.yaml" }
    }

    fn subchart_entry(&self) -> Result<Option<usize>> {
        let listed = Dependency::list(&self.tree.yaml(&in_chart(self.dependency_list()))?);
        Ok(listed.iter().position(|dependency| dependency.name == SUBCHART))
    }

    /// `helm lint` wants every subchart listed.
    fn list_subchart(&mut self, wanted: bool) -> Result<()> {
        let entry = json!({"name": SUBCHART, "version": SUBCHART_VERSION, "repository": ""});
        if wanted {
            let description =
                "The CRDs of the parent chart, kept here because a subchart's files are not stored with the release";
            let metadata =
                json!({"apiVersion": "v2", "name": SUBCHART, "version": SUBCHART_VERSION, "description": description});
            self.generate(&in_chart(&format!("charts/{SUBCHART}/Chart.yaml")), yaml::to_string(&metadata))?;
        }
        let (path, listed) = (in_chart(self.dependency_list()), self.subchart_entry()?);
        let count = self.tree.yaml(&path)?["dependencies"].items().len();
        self.tree.edit(&path, |text| match (wanted, listed) {
            (true, None) if count == 0 => yaml::edit::set(text, &["dependencies"], &json!([entry])),
            (true, None) => yaml::edit::set(text, &["dependencies", &count.to_string()], &entry),
            (false, Some(index)) => yaml::edit::remove(text, &["dependencies", &index.to_string()]),
            _ => Ok(text.to_owned()),
        })
    }

    /// Back in a template without `keep`, a CRD loses that annotation at the next upgrade, and its data at an uninstall.
    fn refuse_unsafe_return(&self, crds: &[PlacedCrd]) -> Result<()> {
        let Some(lock) = self.old_lock.filter(|_| !self.options.force) else { return Ok(()) };
        let was_moved =
            |name: &str| lock.crds.get(name).is_some_and(|old| lock.files.contains_key(&in_chart(&old.installed_from)));
        let exposed = crds.iter().filter(|crd| crd.route == Route::Template && !crd.is_kept && was_moved(&crd.name));
        let exposed: Vec<&str> = exposed.map(|crd| crd.name.as_str()).collect();
        if !exposed.is_empty() {
            bail!(problem(
                format!(
                    "upstream's templates would install {} again, without `helm.sh/resource-policy: keep`, so an uninstall would delete their custom resources",
                    some_of(exposed, 3)
                ),
                "if upstream's switch has changed, correct `crds.disable`. To leave the CRDs in place, have upstream add that annotation \
                 through its values, or accept the risk with `crdpack sync --force`; then run `crdpack preflight` on each cluster before it upgrades"
            ));
        }
        Ok(())
    }

    fn remove_rivals(&mut self, files: &BTreeMap<String, Vec<String>>) -> Result<()> {
        for (file, others) in files {
            let path = in_chart(file);
            if !others.is_empty() && !self.options.only_checking {
                let (shown, others) = (self.tree.shown(&path), some_of(others, 3));
                bail!(problem(
                    format!("{shown} holds a CRD that upstream has too, beside {others}"),
                    "take upstream's CRDs out of that file; to keep your copies, list them in `crds.exclude`"
                ));
            }
            if !self.options.force {
                bail!(problem(
                    format!(
                        "{} holds a CRD that upstream has too, and crdpack did not write it",
                        self.tree.shown(&path)
                    ),
                    "remove the file, or run `crdpack sync --force` to do so; to keep your copy, list the CRD in `crds.exclude`"
                ));
            }
            self.tree.remove(&path);
        }
        Ok(())
    }
}

pub fn locked(crds: &[PlacedCrd], old_lock: Option<&Lock>) -> BTreeMap<String, LockedCrd> {
    let entry = |crd: &PlacedCrd| {
        let history =
            old_lock.and_then(|lock| lock.crds.get(&crd.name)).into_iter().flat_map(|old| &old.storage_versions);
        let storage_versions = history.chain(&crd.storage_version).cloned().collect();
        (crd.name.clone(), LockedCrd { digest: crd.digest, installed_from: crd.file.clone(), storage_versions })
    };
    crds.iter().map(entry).collect()
}

/// Upstream's top-level values that would mean nothing at the top of the wrapper.
fn keys_only_upstream_reads(wrapper: &Chart, key: &str) -> Result<BTreeSet<String>> {
    let keys_of = |chart: &Chart| -> Result<BTreeSet<String>> {
        let named =
            chart.templates().flat_map(|(_, text)| values_named(text)).filter_map(|path| path.into_iter().next());
        let subcharts = chart.metadata.dependencies.iter().map(|dependency| dependency.key().to_owned());
        Ok(chart.values()?.entries().map(|(key, _)| key.to_owned()).chain(named).chain(subcharts).collect())
    };
    let (mut upstream, mut own) = (BTreeSet::new(), keys_of(wrapper)?);
    own.extend(["global", "tags", keeper::SETTINGS].map(str::to_owned));
    for subchart in wrapper.subcharts()? {
        if subchart.key() == key {
            upstream = keys_of(&subchart.chart)?;
        } else if subchart.chart.is_library() {
            // A library's templates run with the values of the chart that includes them.
            own.extend(keys_of(&subchart.chart)?);
        }
    }
    Ok(&upstream - &own)
}
