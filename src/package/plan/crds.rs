//! Writes the CRDs that move, the values that stop upstream installing them, and the keeper.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::inputs::FetchedSources;
use super::placement::{PlacedCrd, Placement};
use super::proof::Proof;
use super::{Draft, fork};
use crate::checks::{Installer, ignored_values};
use crate::crd::Role;
use crate::helm::chart::{Chart, dependency_list};
use crate::k8s::Lookup;
use crate::package::keeper::{self, SUBCHART};
use crate::package::strip;
use crate::package::tree::in_chart;
use crate::package::{CrdLocation, Layout, Lock, LockedCrd, Stripped, Upstream};
use crate::report::Finding;
use crate::util::error::problem;
use crate::util::text::some_of;
use crate::yaml;

/// It never changes, so that a bump touches no more lines than it must.
const SUBCHART_VERSION: &str = "1.0.0";

impl Placement {
    /// What `sync` generates for it, by the paths in the chart.
    pub(super) fn files(&self) -> Vec<(String, String)> {
        let mut files: Vec<(&str, String)> = match &self.keeper {
            Some(data) => keeper::files(data),
            None if self.edits.keys().any(|file| file.contains("templates/")) => vec![strip::helpers()],
            None => Vec::new(),
        };
        let subchart = format!("charts/{SUBCHART}/Chart.yaml");
        if self.has_subchart {
            let description =
                "The CRDs of the parent chart, kept here because a subchart's files are not stored with the release";
            let metadata =
                json!({"apiVersion": "v2", "name": SUBCHART, "version": SUBCHART_VERSION, "description": description});
            files.push((&subchart, yaml::to_string(&metadata)));
        }
        files.extend(self.crds.iter().filter_map(|crd| Some((crd.file.as_str(), crd.text.clone()?))));
        files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect()
    }
}

impl Draft<'_> {
    pub(super) fn place_crds(
        &mut self,
        inputs: &FetchedSources,
        upstream: &Chart,
        held_as: &Upstream,
    ) -> Result<(Placement, Stripped, Option<Proof>)> {
        let location = self.kptfile.crds.location;
        self.warn_of_unknown_switches(upstream)?;
        self.write_switches(upstream, held_as)?;
        if self.kptfile.layout == Layout::Fork && location == CrdLocation::InPlace {
            fork::crd_files(upstream).iter().try_for_each(|(path, bytes)| self.generate(&in_chart(path), bytes))?;
        }
        let hand_copied = self.set_aside_adopted()?;
        let chart = self.tree.chart()?.without_dependencies(|it| it.name == SUBCHART)?;
        let (mut placement, proof) = self.placement(&chart, inputs, held_as)?;
        self.remarks.notes.append(&mut placement.remarks.notes);
        self.remarks.warnings.append(&mut placement.remarks.warnings);
        self.refuse_unsafe_return(&placement.crds)?;
        let stripped = self.strip(&chart, &placement)?;
        self.remove_rivals(&placement.rival_files)?;
        self.replace_adopted(&hand_copied, inputs, &placement.crds)?;
        self.update_kpt_files(inputs)?;
        for (path, text) in placement.files() {
            self.generate(&in_chart(&path), text)?;
        }
        self.list_subchart(&placement)?;
        Ok((placement, stripped, proof))
    }

    fn warn_of_unknown_switches(&mut self, upstream: &Chart) -> Result<()> {
        let (defaults, mut unknown) = (upstream.default_values()?, json!({}));
        let is_dependency = |key: &str| upstream.metadata.dependencies.iter().any(|it| it.key() == key);
        for (path, off) in Value::from(self.kptfile.crds.disable.clone()).leaves() {
            // A dependency may not be in upstream's charts/ yet.
            if defaults.lookup(&path).is_none() && !path.first().is_some_and(|key| is_dependency(key)) {
                crate::util::value::set_at(&mut unknown, &path, off.clone());
            }
        }
        for Finding { message, help, .. } in ignored_values(upstream, &unknown, Installer::named(None), &|_| Vec::new())
        {
            let warning =
                format!("in `crds.disable`, {message}. Correct it in kptfile and in chart/values.yaml: {help}");
            self.remarks.warnings.push(warning);
        }
        Ok(())
    }

    /// Sets the chart's values so that upstream installs its CRDs only if they are to stay in place.
    fn write_switches(&mut self, upstream: &Chart, held_as: &Upstream) -> Result<()> {
        let config = &self.kptfile.crds;
        let (enable, disable): (Value, Value) = (config.enable.clone().into(), config.disable.clone().into());
        let in_place = config.location == CrdLocation::InPlace;
        let mut wanted = if in_place { enable } else { disable.clone() };
        if in_place {
            let defaults = upstream.default_values()?;
            for (path, _) in disable.leaves() {
                if wanted.lookup(&path).is_none() {
                    crate::util::value::set_at(&mut wanted, &path, defaults.at(&path).clone());
                }
            }
        }
        let wanted = held_as.scope(&wanted);
        self.tree.edit(&in_chart("values.yaml"), |text| yaml::edit::merge(text, &wanted))
    }

    /// `helm lint` wants every subchart listed.
    fn list_subchart(&mut self, placement: &Placement) -> Result<()> {
        let mut entry = json!({"name": SUBCHART, "version": SUBCHART_VERSION, "repository": ""});
        if let Some(condition) = &placement.condition {
            entry["condition"] = condition.as_str().into();
        }
        self.tree.edit(&in_chart(self.tree.dependency_file()), |text| match placement.has_subchart {
            true => dependency_list::put(text, SUBCHART, &entry),
            false => dependency_list::remove(text, |it| it.name == SUBCHART),
        })
    }

    /// Back in a template without `keep`, a CRD loses that annotation at the next upgrade, and its data at an uninstall.
    fn refuse_unsafe_return(&self, crds: &[PlacedCrd]) -> Result<()> {
        let Some(lock) = self.old_lock.filter(|_| !self.options.force) else { return Ok(()) };
        let was_moved =
            |name: &str| lock.crds.get(name).is_some_and(|old| lock.files.contains_key(&in_chart(&old.installed_from)));
        let exposed = crds.iter().filter(|crd| crd.role == Role::Manifest && !crd.is_kept && was_moved(&crd.name));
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
