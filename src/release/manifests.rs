//! Objects from files or standard input, and the release that rendered YAML was made for.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};

use crate::context::Context;
use crate::error::problem;
use crate::kube::{Lookup, Object, Place};
use crate::render::{self, Rendered};
use crate::{limits, text};

/// A file's name as it is shown, and its bytes. `-` is standard input.
pub fn read_input(context: &Context, file: &Path) -> Result<(String, Vec<u8>)> {
    if file != Path::new("-") {
        let path = context.path(file);
        return Ok((path.display().to_string(), text::read_bytes(&path, limits::RENDER_BYTES)?));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(("<stdin>".to_owned(), bytes))
}

/// The objects of files of plain YAML or JSON.
pub fn read_objects(context: &Context, files: &[impl AsRef<Path>]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let (name, bytes) = read_input(context, file.as_ref())?;
        let text = text::decode(&bytes).with_context(|| format!("cannot read {name}"))?;
        objects.extend(Object::parse_all(&text, &name, Place::Plain)?);
    }
    Ok(objects)
}

/// The objects of what `helm template` printed, each with the template that it came from.
pub fn read_rendered(context: &Context, files: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let (name, bytes) = read_input(context, file)?;
        let parsed = text::decode(&bytes).and_then(|stream| render::read_stream(&stream, Some(&name)));
        let parsed =
            parsed.and_then(Rendered::all_readable).with_context(|| format!("cannot read the manifests in {name}"))?;
        // An empty pipe means that whatever should have filled it failed, and that must not pass.
        if parsed.iter().all(|object| object.kind().is_empty()) {
            bail!(problem(
                format!("{name} holds no Kubernetes objects"),
                "give --manifests rendered YAML, such as the output of `helm template --include-crds`"
            ));
        }
        objects.extend(parsed);
    }
    Ok(objects)
}

pub fn release_name(objects: &[Object]) -> &str {
    let labelled = objects.iter().filter_map(|object| object.labels()["app.kubernetes.io/instance"].as_str());
    commonest(labelled).unwrap_or("release-name")
}

/// Where the Services and workloads say that they are or, if some don't say, where the rest expect them.
pub fn release_namespace(objects: &[Object]) -> &str {
    let is_resident = |object: &&Object| object.is("", "Service") || object.pod_template().is_some();
    let residents = || objects.iter().filter(is_resident);
    let mut votes: Vec<&str> = residents().filter_map(Object::namespace).collect();
    if votes.is_empty() || votes.len() < residents().count() {
        votes.extend(objects.iter().flat_map(namespaces_referred_to));
    }
    commonest(votes).or_else(|| commonest(objects.iter().filter_map(Object::namespace))).unwrap_or("default")
}

fn namespaces_referred_to(object: &Object) -> impl Iterator<Item = &str> {
    let services = object.webhook_clients().into_iter().map(|client| &client["service"]);
    let references = object.value["subjects"].items().iter().chain(services);
    references.filter_map(|reference| reference["namespace"].as_str())
}

fn commonest<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    words.into_iter().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(word, _)| word)
}
