//! A Helm source's values: `valueFiles` in order, then `valuesObject` or `values`, then the parameters.

use std::sync::LazyLock;

use anyhow::{Context, Result};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::ApplicationSource;
use crate::gitops::declared::{Layer, Obstacle, Values, stated};
use crate::helm::chart::values::{self, Typing};
use crate::helm::chart::{Bytes, Chart};
use crate::k8s::Lookup;
use crate::util::error::{Help, problem};
use crate::util::text::pattern;

/// What an entry of `valueFiles` or `fileParameters` points to.
pub enum FileRef<'a> {
    /// A path or a pattern from the top of a source: of the chart's own, or of one that `$name` refers to.
    In(ApplicationSource<'a>, String),
    Url(String),
}

/// A file's path and contents.
pub type FoundFile = (String, Bytes);

type Read<'r> = &'r dyn Fn(&FileRef<'_>) -> Result<Vec<FoundFile>, Obstacle>;

impl<'a> ApplicationSource<'a> {
    /// Its `helm` settings, under those of the `.argocd-source` files beside the chart.
    pub fn helm_settings(self, chart: &Chart) -> Result<Value, Obstacle> {
        let mut helm = values::merged([&self.spec["helm"]]);
        for name in self.override_files() {
            let Some(bytes) = chart.files().get(&name) else { continue };
            let file = values::parse(bytes).with_context(|| format!("cannot read {name}")).map_err(Obstacle::Fatal)?;
            if ["releaseName", "namespace"].iter().any(|key| file["helm"].get(key).is_some_and(|it| *it != helm[key])) {
                let cause = format!("{name} gives the release another name or namespace");
                return Err(Obstacle::Unknown(problem(cause, "write that in the Application too")));
            }
            helm = values::merged([&helm, &file["helm"]]);
        }
        Ok(helm)
    }

    /// Every file that its values come from.
    pub fn files(self) -> Vec<FileRef<'a>> {
        let helm = &self.spec["helm"];
        let parameters = helm["fileParameters"].items().iter().map(|parameter| parameter["path"].text());
        helm["valueFiles"].texts().chain(parameters).filter_map(|written| self.file(written).ok()).collect()
    }

    /// `read` gives the files that a reference matches, in order.
    pub fn values(self, helm: &Value, read: Read<'_>) -> Result<Values, Obstacle> {
        let mut layers = self.value_files(helm, read)?;
        let inline = match &helm["valuesObject"] {
            Value::Null => parsed(helm["values"].text().as_bytes(), "the Application's `values`")?,
            object => Layer::new("the Application's `valuesObject`", values::merged([object])),
        };
        layers.push(inline);
        let (mut merged, mut alone) = (values::merged(layers.iter().map(|layer| &layer.values)), json!({}));
        for (typing, assignment) in self.assignments(helm, read)? {
            for target in [&mut merged, &mut alone] {
                let set = values::apply_set(target, &assignment, typing).context("Helm cannot use a parameter");
                set.map_err(Obstacle::Fatal)?;
            }
        }
        layers.push(Layer::new("the Application's parameters", alone));
        Ok(Values { merged, layers })
    }

    fn value_files(self, helm: &Value, read: Read<'_>) -> Result<Vec<Layer>, Obstacle> {
        let mut found: Vec<(String, bool, Bytes)> = Vec::new();
        for written in helm["valueFiles"].texts() {
            let files = read(&self.file(written)?)?;
            if files.is_empty() && helm["ignoreMissingValueFiles"] != true {
                return Err(missing(written, "correct the path, or set `ignoreMissingValueFiles: true`"));
            }
            let reference = written.split('/').next().filter(|first| self.referred(first).is_some());
            let name = |path| reference.map_or(String::new(), |name| format!("{name}/")) + path;
            found.extend(
                files.iter().map(|(path, bytes)| (name(path), written.contains(['*', '?', '[']), bytes.clone())),
            );
        }
        // A file counts once: where it is named, or else where a pattern first matches it.
        let place = |name: &str| (0..found.len()).filter(|at| found[*at].0 == name).min_by_key(|at| found[*at].1);
        let counted = found.iter().enumerate().filter(|(at, (name, ..))| place(name) == Some(*at));
        counted.map(|(_, (name, _, bytes))| parsed(bytes, &format!("the file {name}"))).collect()
    }

    /// In the order in which Helm applies `--set`, `--set-string` and `--set-file`.
    fn assignments(self, helm: &Value, read: Read<'_>) -> Result<Vec<(Typing, String)>, Obstacle> {
        let mut assignments = Vec::new();
        for parameter in helm["parameters"].items() {
            let value = self.expand(parameter["value"].text());
            let is_list = value.starts_with('{') && value.ends_with('}');
            let value = if is_list { value } else { value.replace(r"\,", ",").replace(',', r"\,") };
            let typing = if parameter["forceString"] == true { Typing::Strings } else { Typing::Inferred };
            assignments.push((typing, format!("{}={value}", parameter["name"].text())));
        }
        assignments.sort_by_key(|(typing, _)| *typing == Typing::Strings);
        for parameter in helm["fileParameters"].items() {
            let written = parameter["path"].text();
            let (_, bytes) = read(&self.file(written)?)?.pop().ok_or_else(|| missing(written, "correct the path"))?;
            let escaped = |c: char| r"\,{".contains(c).then_some('\\').into_iter().chain([c]);
            let text: String = String::from_utf8_lossy(&bytes).chars().flat_map(escaped).collect();
            assignments.push((Typing::Strings, format!("{}={text}", parameter["name"].text())));
        }
        Ok(assignments)
    }

    fn file(self, written: &str) -> Result<FileRef<'a>, Obstacle> {
        let (first, rest) = written.split_once('/').unwrap_or((written, ""));
        let (source, path) = match self.referred(first) {
            Some(source) => (source, self.expand(rest)),
            None if first.starts_with('$') && !first.contains("ARGOCD_") => {
                let cause = format!("`{written}` refers to a source that the Application does not have");
                return Err(Obstacle::Fatal(problem(cause, format!("add one with `ref: {}`", &first[1..]))));
            }
            None if matches!(first, "http:" | "https:") => return Ok(FileRef::Url(written.to_owned())),
            None if first.ends_with(':') => {
                let cause = format!("a file of its values has the scheme `{first}`, which needs a Helm plugin");
                return Err(Obstacle::Unknown(problem(
                    cause,
                    "verify a copy of the Application that names a plain file",
                )));
            }
            None if first.is_empty() => (self, self.expand(rest)),
            None => (self, format!("{}/{}", self.path(), self.expand(written))),
        };
        let Some(path) = crate::util::relative::join(&path, "") else {
            let cause = format!("`{written}` leaves its repository");
            return Err(Obstacle::Fatal(problem(cause, "take the file from another source, with `$name/path`")));
        };
        Ok(FileRef::In(source, path))
    }

    /// The source that `$name` stands for.
    fn referred(self, word: &str) -> Option<Self> {
        let name = word.strip_prefix('$')?;
        self.application.sources().into_iter().find(|source| stated(&source.spec["ref"]) == Some(name))
    }

    /// Argo CD's build environment. Any other variable is empty, and `$$` is a dollar sign.
    pub(super) fn expand(self, text: &str) -> String {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:\{([^}]*)\}|(\$|[0-9]|[A-Za-z0-9_]+))"));
        let value = |found: &Captures<'_>| match found.get(1).or(found.get(2)).map_or("", |name| name.as_str()) {
            "$" => "$".to_owned(),
            "ARGOCD_APP_NAME" => self.application.name().to_owned(),
            "ARGOCD_APP_NAMESPACE" => self.application.destination_namespace().to_owned(),
            "ARGOCD_APP_PROJECT_NAME" => self.application.spec()["project"].text().to_owned(),
            "ARGOCD_APP_SOURCE_REPO_URL" => self.url().to_owned(),
            "ARGOCD_APP_SOURCE_PATH" => self.spec["path"].text().to_owned(),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => self.spec["targetRevision"].text().to_owned(),
            // The commit is not known before a merge, so the revision's name stands in for it.
            name if name.starts_with("ARGOCD_APP_REVISION") => self.revision().unwrap_or("HEAD").to_owned(),
            _ => String::new(),
        };
        VARIABLE.replace_all(text, value).into_owned()
    }
}

fn parsed(bytes: &[u8], source: &str) -> Result<Layer, Obstacle> {
    let values = values::parse(bytes).with_context(|| format!("Helm cannot use {source}")).help("correct its YAML");
    Ok(Layer::new(source, values.map_err(Obstacle::Fatal)?))
}

fn missing(written: &str, help: &str) -> Obstacle {
    Obstacle::Fatal(problem(format!("there is no file `{written}`"), help))
}
