//! A kustomization's `helmCharts`. Their charts come through crdpack's sources, and kustomize gets Helm's output.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::Contents;
use super::build::{Build, Built};
use super::folder::{self, KustomizationFile};
use super::listed::{ChartAt, Listed, Listing, layered, values_file};
use crate::gitops::argocd::ApplicationSource;
use crate::gitops::declared::{Layer, Obstacle, Values, merge_patch, stated};
use crate::gitops::umbrella::plan::{Declaration, Entry};
use crate::gitops::umbrella::render::Renderer;
use crate::k8s::{Lookup, Object};
use crate::util::error::problem;
use crate::util::value::remove_at;

/// The build's charts. `source` is the Application's that builds it, if one does.
pub fn listing(build: Build, source: Option<ApplicationSource<'_>>, default_namespace: &str) -> Listing {
    let listed = |(kustomization, entry): (&KustomizationFile, &Value)| {
        let folder = &kustomization.folder;
        let name = stated(&entry["releaseName"]).or(stated(&entry["nameTemplate"]));
        let namespace = stated(&entry["namespace"]).or(kustomization.namespace.as_deref()).unwrap_or(default_namespace);
        let file = folder::kustomization_in(folder).unwrap_or_default();
        let title = name.unwrap_or(entry["name"].text());
        let mut listed = Listed::new("HelmChart", title, namespace, &file, chart(kustomization, entry));
        listed.name = name.unwrap_or("release-name").to_owned();
        listed.values = values(folder, entry);
        listed.settings = crate::helm::chart::values::merged([entry]);
        remove_at(&mut listed.settings, &["valuesInline"]);
        if let Some(source) = source {
            listed.object = Object::clone(&source.application);
            // Argo CD's own win over the entry's.
            for key in ["kubeVersion", "apiVersions"] {
                listed.settings[key] = source.spec["kustomize"][key].clone();
            }
        }
        listed
    };
    Listing { owner: None, releases: build.charts().into_iter().map(listed).collect(), build: Some(build) }
}

/// A copy in `chartHome` wins over the repository.
fn chart(kustomization: &KustomizationFile, entry: &Value) -> Result<ChartAt, Obstacle> {
    let Some(name) = stated(&entry["name"]) else {
        return Err(Obstacle::Fatal(problem("an entry of `helmCharts` has no `name`", "give the chart's name")));
    };
    let (repository, version) = (stated(&entry["repo"]), stated(&entry["version"]));
    let home = stated(&kustomization.settings["helmGlobals"]["chartHome"]).unwrap_or("charts");
    let local = match repository.and(version) {
        Some(version) => format!("{home}/{name}-{version}/{name}"),
        None => format!("{home}/{name}"),
    };
    match (kustomization.folder.join(&local).canonicalize(), repository) {
        (Ok(folder), _) if folder.is_dir() => Ok(ChartAt::Folder(folder)),
        (_, Some(url)) => Ok(ChartAt::in_repository(url, name, version)),
        (_, None) => Err(Obstacle::Fatal(problem(
            format!("there is no chart in {local}, and its entry of `helmCharts` has no `repo`"),
            "give `repo`, or correct `helmGlobals.chartHome`",
        ))),
    }
}

/// `valuesFile` and `valuesInline` as `valuesMerge` says, then `additionalValuesFiles`.
fn values(folder: &Path, entry: &Value) -> Result<Values, Obstacle> {
    let read = |written: &str| match written.contains("://") {
        true => Err(Obstacle::Unknown(problem("a file of its values is at a URL", "copy it into the repository"))),
        false => values_file(folder, written),
    };
    let mut layers: Vec<Layer> = stated(&entry["valuesFile"]).map(read).transpose()?.into_iter().collect();
    if entry["valuesInline"].entries().next().is_some() {
        let inline = Layer::new("`valuesInline`", entry["valuesInline"].clone());
        match entry["valuesMerge"].text() {
            "" | "override" => layers.push(inline),
            "merge" => layers.insert(0, inline),
            "replace" => layers = vec![inline],
            other => {
                let cause = format!("`valuesMerge` is `{other}`");
                return Err(Obstacle::Fatal(problem(cause, "write merge, override or replace")));
            }
        }
    }
    let mut values = layered(layers);
    if entry["valuesInline"].entries().next().is_some() && entry["valuesMerge"] != "replace" {
        // Kustomize's merge drops a null, so Helm never sees it.
        values.merged = serde_json::json!({});
        values.layers.iter().for_each(|layer| merge_patch(&mut values.merged, &layer.values));
    }
    for written in entry["additionalValuesFiles"].texts() {
        let layer = read(written)?;
        crate::helm::chart::values::merge(&mut values.merged, &layer.values);
        values.layers.push(layer);
    }
    Ok(values)
}

impl Listed {
    /// Whether the chart's own values.yaml wins over `valuesInline`.
    pub fn merges_under_defaults(&self) -> bool {
        self.settings["valuesMerge"] == "merge" && stated(&self.settings["valuesFile"]).is_none()
    }

    /// Whether this object of its render is in the output.
    pub fn applies(&self, object: &Object) -> bool {
        let is_test = object.hooks().any(|event| event.starts_with("test"));
        let is_skipped = (self.settings["skipHooks"] == true && object.is_hook())
            || (self.settings["skipTests"] == true && is_test)
            || (self.settings.is_object()
                && self.settings["includeCRDs"] != true
                && object.origin.place == crate::k8s::Place::CrdsFolder);
        !is_skipped
    }
}

impl Renderer<'_> {
    /// One chart's render as the build leaves it, or with none the build's plain objects. The other charts are rendered
    /// only if the build needs them, as for a patch of one of their objects.
    pub(in crate::gitops::umbrella) fn build(
        &self,
        contents: &Contents,
        listing: &Listing,
        own: Option<(usize, &[Object])>,
    ) -> Result<Vec<Object>, Obstacle> {
        let Some(build) = &listing.build else {
            return Ok(own.map(|(_, objects)| objects.to_vec()).unwrap_or_default());
        };
        let wanted = |mut built: Built| match own {
            Some((place, _)) => built.of_charts.remove(&place).unwrap_or_default(),
            None => built.plain,
        };
        let mut renders: BTreeMap<usize, &[Object]> = own.into_iter().collect();
        let is_whole = renders.len() == listing.releases.len();
        if is_whole || !build.renames() {
            match build.run(self.context, &renders) {
                Err(_) if !is_whole => {}
                built => return built.map(wanted),
            }
        }
        for (place, listed) in listing.releases.iter().enumerate() {
            if renders.contains_key(&place) {
                continue;
            }
            let render = listed.render.get_or_init(|| {
                let entry = Entry::new(contents, Declaration::Listed(listing, place));
                self.helm_output(&entry, &self.prepare(&entry, Vec::new)?)
            });
            // If it fails for good, its own package says so.
            let needed = |error: &Obstacle| {
                let context = format!("the kustomization needs the objects of {}", listed.name);
                Obstacle::Unknown(anyhow::Error::from(error.clone()).context(context))
            };
            renders.insert(place, render.as_ref().map_err(needed)?);
        }
        build.run(self.context, &renders).map(wanted)
    }
}
