//! The releases of a helmfile.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::{Value, json};

use super::checkout::shown;
use super::folder;
use super::listed::{ChartAt, Listed, Listing, layered, values_file};
use super::shadow::Shadow;
use crate::gitops::declared::{Layer, Obstacle, Values, is_ciphertext, stand_in, stated};
use crate::helm::chart::values::{self, Typing};
use crate::helm::render::Helm;
use crate::helm::render::helmfile::{Helmfile, State};
use crate::k8s::{Lookup, Object};
use crate::source::SourceSpec;
use crate::util::error::{Help, problem};
use crate::util::text;
use crate::util::threads::on_each_core;
use crate::util::value::remove_at;

/// What makes helmfile change a chart, or its output, with other programs.
const CHANGES: [&str; 6] =
    ["jsonPatches", "strategicMergePatches", "transformers", "dependencies", "forceNamespace", "postRenderer"];

/// Whether the name says that it is a helmfile, as `helmfile.yaml.gotmpl` and `helmfile.d` do.
pub fn is_named_so(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if path.is_dir() {
        return name == "helmfile.d";
    }
    name.contains("helmfile") && has_its_ending(path) && !has_key(path, &["kind:"])
}

fn has_key(file: &Path, keys: &[&str]) -> bool {
    text::read(file).is_ok_and(|text| text.lines().any(|line| keys.iter().any(|key| line.starts_with(key))))
}

fn has_its_ending(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ["yaml", "yml", "gotmpl"].iter().any(|known| ending == *known))
}

/// The helmfiles that a path is or holds, by their text. They are never run on this evidence.
pub fn likely_in(path: &Path) -> Vec<PathBuf> {
    let has_releases = |file: &PathBuf| has_key(file, &["releases:", "helmfiles:"]) && !has_key(file, &["kind:"]);
    folder::walk(path).filter(|file| file.is_file() && has_its_ending(file)).filter(has_releases).collect()
}

/// The releases to install, and the objects that name those to uninstall. `path` is canonical.
pub fn read(helm: &Helm, top: &Path, path: &Path, default_namespace: &str) -> Result<(Listing, Vec<Object>)> {
    let program = Helmfile::locate(helm)?;
    let states = program.states(path).with_context(|| format!("cannot read {}", shown(path)))?;
    let mut all = Vec::new();
    for state in &states {
        let releases = state.value["releases"].items().iter();
        all.extend(releases.map(|value| HelmfileRelease { top, state, value }).filter(|release| release.is_enabled()));
    }
    let is_spread = all.iter().map(|release| release.context()).collect::<BTreeSet<_>>().len() > 1;
    let listed = on_each_core(&all, |release| release.listed(&program, &states, default_namespace, is_spread));
    let (mut releases, mut uninstalled) = (Vec::new(), Vec::new());
    for (release, listed) in all.iter().zip(listed) {
        if release.value["installed"] == false {
            uninstalled.push(listed.object);
        } else {
            releases.push(listed);
        }
    }
    // Helmfile only warns of a need that is not installed.
    let is_uninstalled = |(namespace, name): &(String, String)| {
        uninstalled.iter().any(|object| object.name() == name && object.namespace() == Some(namespace))
    };
    releases.iter_mut().for_each(|release| release.needs.retain(|need| !is_uninstalled(need)));
    Ok((Listing { owner: None, releases, build: None }, uninstalled))
}

struct HelmfileRelease<'a> {
    /// The repository's.
    top: &'a Path,
    state: &'a State,
    value: &'a Value,
}

impl HelmfileRelease<'_> {
    fn folder(&self) -> &Path {
        self.state.file.parent().unwrap_or(&self.state.file)
    }

    fn is_enabled(&self) -> bool {
        let is_on =
            |condition: &str| *self.state.value["renderedvalues"].at(&Vec::from_iter(condition.split('.'))) == true;
        stated(&self.value["condition"]).is_none_or(is_on)
    }

    fn context(&self) -> Option<&str> {
        stated(&self.value["kubeContext"]).or(stated(&self.state.value["helmDefaults"]["kubeContext"]))
    }

    /// `is_spread` if the releases go to several clusters, so that a name needs its context.
    fn listed(&self, program: &Helmfile, states: &[State], default_namespace: &str, is_spread: bool) -> Listed {
        let title = |context: Option<&str>, name: &str| match context {
            Some(context) if is_spread => format!("{name}@{context}"),
            _ => name.to_owned(),
        };
        let name = self.value["name"].text();
        let namespace = stated(&self.state.value["namespace"]).or(stated(&self.value["namespace"]));
        let namespace = namespace.unwrap_or(default_namespace);
        let mut listed =
            Listed::new("Release", &title(self.context(), name), namespace, &self.state.file, self.chart(states));
        listed.name = name.to_owned();
        listed.cluster = self.context().filter(|_| is_spread).map(str::to_owned);
        for need in self.value["needs"].texts() {
            let mut parts = need.rsplitn(3, '/');
            let name = parts.next().unwrap_or_default();
            let namespace = parts.next().filter(|namespace| !namespace.is_empty()).unwrap_or(namespace);
            listed.needs.push((namespace.to_owned(), title(parts.next().or(self.context()), name)));
        }
        if self.value["installed"] != false {
            listed.values = self.values(program, &mut listed.stand_in);
        }
        listed
    }

    fn chart(&self, states: &[State]) -> Result<ChartAt, Obstacle> {
        let (chart, version) = (self.value["chart"].text(), stated(&self.value["version"]));
        if let Ok(folder) = self.folder().join(chart).canonicalize() {
            if folder.is_dir() && !folder.join("Chart.yaml").is_file() {
                let cause = format!("{chart} is not a chart, so helmfile makes one of its manifests");
                return Err(Obstacle::Unknown(problem(cause, "run `crdpack verify --umbrella` on that folder")));
            }
            return Ok(ChartAt::Folder(folder));
        }
        if let Some((registry, name)) = chart.rsplit_once('/').filter(|_| chart.starts_with("oci://")) {
            let (name, tag) = name.split_once(':').filter(|_| !name.contains('@')).unzip();
            let name = name.unwrap_or(&chart[registry.len() + 1..]);
            return Ok(ChartAt::in_repository(registry, name, version.or(tag)));
        }
        if chart.starts_with("https://") || chart.starts_with("http://") {
            return Ok(ChartAt::Source(SourceSpec { url: Some(chart.to_owned()), ..SourceSpec::default() }.into()));
        }
        let (alias, name) = chart.split_once('/').unwrap_or_default();
        // Helm keeps the repositories that another of the files has added.
        let mut repositories =
            std::iter::once(self.state).chain(states).flat_map(|it| it.value["repositories"].items());
        match repositories.find(|repository| repository["name"] == alias) {
            Some(repository) if repository["oci"] == true => {
                let url = format!("oci://{}", repository["url"].text().trim_start_matches("oci://"));
                Ok(ChartAt::in_repository(&url, name, version))
            }
            Some(repository) => Ok(ChartAt::in_repository(repository["url"].text(), name, version)),
            None if chart.contains("://") || chart.contains("::") => Err(Obstacle::Unknown(problem(
                "its chart is at a URL that helmfile downloads by itself",
                "take the chart from a repository or a registry",
            ))),
            None => Err(Obstacle::Unknown(problem(
                format!("its chart {chart} is neither a folder nor in one of `repositories`"),
                "correct the path, or list the repository",
            ))),
        }
    }

    /// `values`, then `secrets`, then `set` and `setString`.
    fn values(&self, program: &Helmfile, stand_in: &mut Option<String>) -> Result<Values, Obstacle> {
        let is_set = |key: &&&str| !self.value[key].is_null() || !self.state.value["helmDefaults"][key].is_null();
        if let Some(key) = CHANGES.iter().find(is_set) {
            let cause = format!("it has `{key}`, which crdpack does not apply");
            return Err(Obstacle::Unknown(problem(
                cause,
                "pipe `helmfile template` to `crdpack verify --manifests -`",
            )));
        }
        let mut layers = Vec::new();
        for key in ["values", "secrets"] {
            for entry in self.value[key].items() {
                let Some(written) = entry.as_str() else {
                    layers.push(Layer::new(format!("the release's `{key}`"), values::merged([entry])));
                    continue;
                };
                let written = format!("{}{written}", self.value["valuesPathPrefix"].text());
                let Some(mut layer) = self.file(program, &written, key == "secrets", stand_in)? else { continue };
                if remove_at(&mut layer.values, &["sops"]).is_some() {
                    replace_ciphertext(&mut layer.values, "");
                    stand_in.get_or_insert(format!("{written} is encrypted"));
                } else {
                    layer.is_secret = key == "secrets";
                }
                layers.push(layer);
            }
        }
        let mut values = layered(layers);
        self.set(&mut values).map_err(Obstacle::Fatal)?;
        if values.merged.to_string().contains("\"ref+") {
            stand_in.get_or_insert("a value is a `ref+` to a secret store, which crdpack does not ask".to_owned());
        }
        Ok(values)
    }

    /// None for a file that may be absent, and is.
    fn file(
        &self,
        program: &Helmfile,
        written: &str,
        is_secret: bool,
        stand_in: &mut Option<String>,
    ) -> Result<Option<Layer>, Obstacle> {
        if written.contains("://") {
            return Err(Obstacle::Unknown(problem("a file of its values is at a URL", "copy it into the repository")));
        }
        let path = self.folder().join(written);
        let handler = stated(&self.value["missingFileHandler"]).or(stated(&self.state.value["missingFileHandler"]));
        if !path.exists() && handler.is_some_and(|handler| handler != "Error") {
            return Ok(None);
        }
        // Secrets are often kept in another repository, which is checked out beside this one to deploy.
        if !path.exists() && is_secret {
            stand_in.get_or_insert(format!("its secrets in {written} are absent"));
            return Ok(None);
        }
        if !path.exists() || !written.ends_with(".gotmpl") {
            return values_file(self.folder(), written).map(Some);
        }
        // It may need the deployer's environment variables or programs.
        let filled = self.fill(program, &path).with_context(|| format!("cannot fill in {written}"));
        let text = filled.map_err(Obstacle::Unknown)?;
        let values = values::parse(text.as_bytes()).with_context(|| format!("Helm cannot use {written}"));
        Ok(Some(Layer::new(format!("the file {written}"), values.help("correct its YAML").map_err(Obstacle::Fatal)?)))
    }

    /// The text of a `.gotmpl` file. Helmfile would parse it more strictly than Helm, so a template beside it, from
    /// where `readFile` finds the same files, hands it over as one string.
    fn fill(&self, program: &Helmfile, template: &Path) -> Result<String> {
        let template = fs_err::canonicalize(template)?;
        let folder = template.parent().unwrap_or(self.top).to_owned();
        let name = json!(template.file_name().unwrap_or_default().to_string_lossy());
        let wrapper = folder.join(".crdpack.yaml.gotmpl");
        let text = format!("text: {{{{ tpl (readFile {name}) . | toJson }}}}");
        let shadow = Shadow::new(self.top, &BTreeSet::from([&folder]), &BTreeMap::from([(wrapper.clone(), text)]))?;
        let values = program.values(self.state, self.value, &shadow.of(&wrapper));
        Ok(values.map_err(|error| shadow.hide_in(error))?["text"].text().to_owned())
    }

    fn set(&self, values: &mut Values) -> Result<()> {
        let escaped = |text: &str| text.replace(',', r"\,").replace('{', r"\{").replace('}', r"\}");
        let mut alone = json!({});
        for (key, typing) in [("set", Typing::Inferred), ("setString", Typing::Strings)] {
            for entry in self.value[key].items() {
                let (text, typing) = match (stated(&entry["value"]), stated(&entry["file"]), &entry["values"]) {
                    (Some(value), ..) => (escaped(value), typing),
                    (_, Some(file), _) => {
                        (escaped(&text::read(&self.folder().join(file))?.replace('\\', r"\\")), Typing::Strings)
                    }
                    (.., Value::Array(items)) => {
                        let item = |item: &Value| escaped(item.as_str().unwrap_or(&item.to_string()));
                        (format!("{{{}}}", items.iter().map(item).collect::<Vec<_>>().join(",")), typing)
                    }
                    _ => continue,
                };
                let name = entry["name"].text();
                for target in [&mut values.merged, &mut alone] {
                    // The parser's own message could repeat the value, which may be secret.
                    let set = values::apply_set(target, &format!("{}={text}", escaped(name)), typing).ok();
                    set.with_context(|| format!("Helm cannot set `{name}`")).help("correct that entry of `set`")?;
                }
            }
        }
        values.layers.push(Layer::new("the release's `set`", alone));
        Ok(())
    }
}

/// SOPS leaves the keys and the types of a file readable.
fn replace_ciphertext(value: &mut Value, key: &str) {
    match value {
        Value::Object(map) => map.iter_mut().for_each(|(key, below)| replace_ciphertext(below, key)),
        Value::Array(items) => items.iter_mut().for_each(|item| replace_ciphertext(item, key)),
        _ if !is_ciphertext(value) => {}
        _ => {
            *value = match value.text().rsplit("type:").next() {
                Some("int]" | "float]") => 1.into(),
                Some("bool]") => true.into(),
                _ => stand_in(key).into(),
            }
        }
    }
}
