//! A folder as a controller builds it: with the controller's settings written into the folder's own kustomization.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::checkout::shown;
use super::folder::{self, KustomizationFile, KustomizeInputs};
use super::shadow::Shadow;
use crate::gitops::declared::{Obstacle, append};
use crate::helm::render::{Kustomize, as_kustomized};
use crate::k8s::{Lookup, Object};
use crate::util::context::Context;
use crate::util::digest::Digest;
use crate::util::error::{Help, problem};
use crate::util::value::{remove_at, set_at};
use crate::util::{limits, text};
use crate::yaml;

/// Kustomize marks what Helm gave it. From version 5.8 it then leaves the object's namespace alone.
const FROM_HELM: [&str; 3] = ["metadata", "annotations", "internal.config.kubernetes.io/helm-generated"];

pub struct Build {
    /// The top of the repository.
    top: PathBuf,
    /// The folder's own kustomization comes first.
    inputs: KustomizeInputs,
    is_edited: bool,
}

/// What a build gives. The origins of plain objects are canonical paths.
#[derive(Default)]
pub struct Built {
    pub plain: Vec<Object>,
    /// By the chart's place among those of the build.
    pub of_charts: BTreeMap<usize, Vec<Object>>,
}

impl Build {
    /// `edit` is given the folder's kustomization, or else one that lists `parts`.
    pub fn new(
        top: &Path,
        folder: &Path,
        parts: &[PathBuf],
        edit: impl FnOnce(&mut Value) -> Result<()>,
    ) -> Result<Self> {
        let own = folder::kustomization_in(folder).map(|file| read_kustomization(&file)).transpose()?;
        let relative = parts.iter().filter_map(|part| Some(format!("./{}", part.strip_prefix(folder).ok()?.display())));
        let mut settings = own.clone().unwrap_or(json!({"resources": Value::from_iter(relative)}));
        edit(&mut settings)?;
        let is_edited = own.as_ref() != Some(&settings);
        let mut inputs = KustomizeInputs::default();
        inputs.add(folder, settings, None);
        Ok(Self { top: top.to_owned(), inputs, is_edited })
    }

    /// Each entry of `helmCharts`, at any depth, with its kustomization.
    pub fn charts(&self) -> Vec<(&KustomizationFile, &Value)> {
        let all = self.inputs.kustomizations.iter();
        all.flat_map(|it| it.settings["helmCharts"].items().iter().map(move |chart| (it, chart))).collect()
    }

    /// Whether a name may change, so that an object's references come out right only beside the others.
    pub fn renames(&self) -> bool {
        self.has_any(&["namePrefix", "nameSuffix"])
    }

    fn has_any(&self, keys: &[&str]) -> bool {
        self.inputs.kustomizations.iter().any(|it| keys.iter().any(|key| !it.settings[key].is_null()))
    }

    /// All that can change a chart's objects after Helm has rendered them.
    pub fn transformations(&self) -> Value {
        let copies_fields = self.has_any(&["replacements", "vars", "transformers"]);
        let mut all = Vec::new();
        for KustomizationFile { folder, settings, .. } in &self.inputs.kustomizations {
            let mut settings = settings.clone();
            remove_at(&mut settings, &["helmCharts"]);
            if !copies_fields {
                remove_at(&mut settings, &["resources"]);
            }
            let mut files = Vec::new();
            digest_named_files(&settings, folder, &mut files);
            all.push(json!([settings, files]));
        }
        all.into()
    }

    /// Runs kustomize with these renders in place of `helmCharts`. A chart that has none gives no objects.
    pub fn run(&self, context: &Context, renders: &BTreeMap<usize, &[Object]>) -> Result<Built, Obstacle> {
        if self.inputs.is_remote && context.offline {
            let help = "leave out --offline, or copy that resource into the repository";
            return Err(Obstacle::Unknown(problem("a kustomization has a remote resource", help)));
        }
        let kustomize = Kustomize::locate().map_err(Obstacle::Unknown)?;
        let folder = &self.inputs.kustomizations[0].folder;
        if !self.is_edited && self.charts().is_empty() {
            let plain = kustomize.build_folder(folder).map_err(|error| self.obstacle(error))?;
            return Ok(Built { plain, ..Built::default() });
        }
        let (shadow, files) = self.shadow(renders).map_err(Obstacle::Unknown)?;
        let objects =
            kustomize.build_folder(&shadow.of(folder)).map_err(|error| self.obstacle(shadow.hide_in(error)))?;
        let mut built = Built::default();
        for mut object in objects {
            remove_at(Arc::make_mut(&mut object.value), &FROM_HELM);
            if object.at(&FROM_HELM[..2]).entries().next().is_none() {
                remove_at(Arc::make_mut(&mut object.value), &FROM_HELM[..2]);
            }
            let file = shadow.original(Path::new(&object.origin.file));
            // A patch that replaces all annotations takes the origin with them.
            let is_same = |(_, before): &&(usize, &Object)| {
                file == *folder && before.kind() == object.kind() && before.name() == object.name()
            };
            match files.get(&file).or_else(|| files.values().find(is_same)) {
                Some((chart, before)) => built.of_charts.entry(*chart).or_default().push(as_kustomized(before, object)),
                None => {
                    object.origin.file = file.display().to_string();
                    built.plain.push(object);
                }
            }
        }
        Ok(built)
    }

    /// The edited repository. Each rendered object has a file of its own, by which it is known afterwards.
    fn shadow<'o>(&self, renders: &BTreeMap<usize, &'o [Object]>) -> Result<(Shadow, ChartFiles<'o>)> {
        let (mut written, mut files, mut seen) = (BTreeMap::new(), ChartFiles::new(), BTreeSet::new());
        let mut chart = 0;
        for (place, KustomizationFile { folder, settings, .. }) in self.inputs.kustomizations.iter().enumerate() {
            let count = settings["helmCharts"].items().len();
            if !seen.insert(folder) && count > 0 {
                let cause = format!("the `helmCharts` of {} are taken in twice", shown(folder));
                return Err(problem(cause, "name one of the overlays that use it"));
            }
            if place > 0 && count == 0 {
                continue;
            }
            let mut settings = settings.clone();
            remove_at(&mut settings, &["helmCharts"]);
            remove_at(&mut settings, &["helmGlobals"]);
            // A kustomization with nothing in it is an error.
            let mut names = vec![".crdpack-empty.yaml".to_owned()];
            written.insert(folder.join(&names[0]), String::new());
            for (chart, objects) in renders.range(chart..chart + count) {
                for (index, object) in objects.iter().enumerate() {
                    let name = format!(".crdpack-{chart}-{index}.yaml");
                    let mut value = Value::clone(&object.value);
                    set_at(&mut value, &FROM_HELM, "true".into());
                    written.insert(folder.join(&name), yaml::to_string(&value));
                    files.insert(folder.join(&name), (*chart, object));
                    names.push(name);
                }
            }
            chart += count;
            append(&mut settings, "resources", names.into_iter().map(Value::from));
            let file = folder::kustomization_in(folder).unwrap_or(folder.join("kustomization.yaml"));
            written.insert(file, yaml::to_string(&settings));
        }
        Ok((Shadow::new(&self.top, &seen, &written)?, files))
    }

    fn obstacle(&self, error: anyhow::Error) -> Obstacle {
        // Argo CD's build options may well allow these.
        let said = format!("{error:#}");
        let needs_plugin =
            ["--enable-helm", "plugins disabled", "unable to find plugin"].iter().any(|it| said.contains(it));
        if self.inputs.is_remote || needs_plugin { Obstacle::Unknown(error) } else { Obstacle::Fatal(error) }
    }
}

/// For each file that holds a rendered object: its chart's place, and the object.
type ChartFiles<'o> = BTreeMap<PathBuf, (usize, &'o Object)>;

fn read_kustomization(file: &Path) -> Result<Value> {
    let parsed = yaml::parse(&text::read(file)?).with_context(|| format!("cannot read {}", shown(file)));
    match parsed.help("correct its YAML")? {
        Value::Null => Ok(json!({})),
        settings @ Value::Object(_) => Ok(settings),
        _ => Err(problem(format!("{} is not a map", shown(file)), "write it as `key: value` lines")),
    }
}

/// Any string may be a path, also after the `=` of a generator's `key=path`.
fn digest_named_files(value: &Value, folder: &Path, digests: &mut Vec<String>) {
    let file = folder.join(value.text().rsplit('=').next().unwrap_or_default());
    if file.is_file() {
        let bytes = text::read_bytes(&file, limits::RENDER_BYTES).unwrap_or_default();
        digests.push(Digest::of(&bytes).to_string());
    }
    for below in value.items().iter().chain(value.entries().map(|(_, below)| below)) {
        digest_named_files(below, folder, digests);
    }
}
