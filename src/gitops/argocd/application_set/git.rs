//! The git generator: a set of parameters for each folder, or for each entry of each file, that its patterns match.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::generators::{CORRECT, Generators};
use super::template::{flatten, normalized};
use super::{fatal, within_limit};
use crate::gitops::argocd::TargetRevision;
use crate::gitops::declared::{Obstacle, stated};
use crate::k8s::Lookup;
use crate::util::text;
use crate::yaml;

pub fn revision(git: &Value) -> TargetRevision<'_> {
    let name = stated(&git["revision"]).filter(|name| *name != "HEAD");
    TargetRevision { url: git["repoURL"].text(), name, tag_prefix: "" }
}

impl Generators<'_> {
    pub(super) fn git(&mut self, git: &Value) -> Result<Vec<Value>, Obstacle> {
        let mut all = Vec::new();
        if !git["directories"].items().is_empty() {
            for folder in self.matching(git, "directories", folders_matching)? {
                all.push(self.with_path(json!({}), git, &folder, None));
            }
        } else if !git["files"].items().is_empty() {
            for path in self.matching(git, "files", files_matching)? {
                let (folder, name) = path.rsplit_once('/').unwrap_or((".", &path));
                for entry in entries(&self.environment.read(revision(git), &path)?, &path)? {
                    let entry = if self.templates.is_go { entry } else { flatten(&entry) };
                    all.push(self.with_path(entry, git, folder, Some(name)));
                }
                within_limit(all.len())?;
            }
        } else {
            return Err(fatal("a `git` generator has neither `directories` nor `files`", CORRECT));
        }
        self.templates.add_values(&git["values"], &mut all)?;
        Ok(all)
    }

    /// An exclusion wins, wherever it stands in the list.
    fn matching(
        &mut self,
        git: &Value,
        key: &str,
        select: fn(&str, &[String]) -> Vec<String>,
    ) -> Result<BTreeSet<String>, Obstacle> {
        let (mut included, mut excluded) = (BTreeSet::new(), BTreeSet::new());
        for entry in git[key].items() {
            let pattern = entry["path"].text();
            let found = select(pattern, &self.environment.paths(revision(git), pattern)?);
            if entry["exclude"] == true {
                excluded.extend(found);
            } else if found.is_empty() {
                self.unmatched.insert((format!("`{pattern}` in `{key}` matches nothing"), CORRECT));
            } else {
                included.extend(found);
            }
        }
        let left = &included - &excluded;
        within_limit(left.len())?;
        Ok(left)
    }

    fn with_path(&self, mut parameters: Value, git: &Value, folder: &str, file: Option<&str>) -> Value {
        let base = folder.rsplit('/').next().unwrap_or(folder);
        let mut path = json!({"basename": base, "basenameNormalized": normalized(base)});
        if let Some(file) = file {
            path["filename"] = file.into();
            path["filenameNormalized"] = normalized(file).into();
        }
        let prefix = stated(&git["pathParamPrefix"]);
        if self.templates.is_go {
            path["path"] = folder.into();
            path["segments"] = folder.split('/').collect();
            match prefix {
                Some(prefix) => parameters[prefix] = json!({"path": path}),
                None => parameters["path"] = path,
            }
            return parameters;
        }
        let name = prefix.map_or("path".to_owned(), |prefix| format!("{prefix}.path"));
        self.templates.set(&mut parameters, &name, path);
        for (index, segment) in folder.split('/').enumerate() {
            parameters[format!("{name}[{index}]")] = segment.into();
        }
        parameters[name] = folder.into();
        parameters
    }
}

/// As Go's `path.Match`, in which no wildcard crosses `/`. Hidden folders are left out.
fn folders_matching(pattern: &str, files: &[String]) -> Vec<String> {
    let parts: Vec<String> = pattern.split('/').map(as_glob).collect();
    let mut folders = BTreeSet::new();
    for file in files {
        if let Some((end, _)) = file.match_indices('/').nth(parts.len() - 1) {
            folders.insert(&file[..end]);
        }
    }
    let fits = |(name, part): (&str, &String)| !name.starts_with('.') && text::glob_matches(part, name);
    folders.into_iter().filter(|folder| folder.split('/').zip(&parts).all(fits)).map(str::to_owned).collect()
}

/// As `git ls-files`, in which `*` crosses `/`, and a folder stands for all that it holds.
fn files_matching(pattern: &str, files: &[String]) -> Vec<String> {
    let pattern = pattern.trim_start_matches("./");
    let (glob, folder) = (as_glob(pattern), format!("{}/", pattern.trim_end_matches('/')));
    files.iter().filter(|file| file.starts_with(&folder) || text::glob_matches(&glob, file)).cloned().collect()
}

/// In both dialects `**` is no more than `*`.
fn as_glob(pattern: &str) -> String {
    let mut characters: Vec<char> = pattern.replace("[^", "[!").chars().collect();
    characters.dedup_by(|one, other| *one == '*' && *other == '*');
    characters.into_iter().collect()
}

/// A file holds one map, or a list of them. Only its first document counts.
fn entries(bytes: &[u8], path: &str) -> Result<Vec<Value>, Obstacle> {
    let documents = text::decode(bytes).and_then(|text| yaml::parse_all(&text));
    match documents.map(|documents| documents.into_iter().next()) {
        Ok(None | Some(Value::Null)) => Ok(vec![json!({})]),
        Ok(Some(entry @ Value::Object(_))) => Ok(vec![entry]),
        Ok(Some(Value::Array(entries))) if entries.iter().all(Value::is_object) => Ok(entries),
        _ => Err(fatal(
            format!("{path} is not a map, or a list of maps, in YAML or JSON"),
            "correct the file, or exclude it: in `files`, `*` also matches `/`",
        )),
    }
}
