//! Objects from files or standard input, and the release that rendered YAML was made for.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;

use crate::helm::render::{self, Rendered};
use crate::k8s::{Lookup, Object, Origin, Place, saved};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::{limits, text};
use crate::yaml::{self, Copied, Document};

/// A file's name as it is shown, and its text. `-` is standard input.
pub fn read_input(context: &Context, file: &Path) -> Result<(String, String)> {
    let (name, bytes) = if file == Path::new("-") {
        ("<stdin>".to_owned(), standard_input()?)
    } else {
        let path = context.path(file);
        (path.display().to_string(), text::read_bytes(&path, limits::RENDER_BYTES)?)
    };
    let decoded = text::decode(&bytes).with_context(|| format!("cannot read {name}"))?;
    let clean = yaml::without_lone_returns(&decoded);
    // A clean file of many megabytes is not copied.
    let text = if clean.as_bytes() == bytes { String::from_utf8(bytes)? } else { clean.into_owned() };
    Ok((name, text))
}

fn standard_input() -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::stdin().take(limits::RENDER_BYTES + 1).read_to_end(&mut bytes).context("cannot read standard input")?;
    if bytes.len() as u64 > limits::RENDER_BYTES {
        bail!(problem(
            format!("standard input is larger than the limit of {}", text::binary_size(limits::RENDER_BYTES)),
            "check the command that writes it, or give the objects in several files"
        ));
    }
    Ok(bytes)
}

/// The documents of a file of saved objects. An empty file means that whatever should have filled it failed.
pub fn saved_documents<'a>(name: &str, text: &'a str) -> Result<Vec<Document<'a>>> {
    let documents = saved::split(text);
    if documents.iter().all(Document::is_blank) {
        bail!(problem(
            format!("there are no objects in {name}: it is empty"),
            format!("{}, which writes an empty List if there are none", saved::HOW_TO_SAVE)
        ));
    }
    Ok(documents)
}

/// The objects of files of plain YAML or JSON, which must hold nothing else.
pub fn read_objects(context: &Context, files: &[impl AsRef<Path>]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let ((name, text), copied) = (read_input(context, file.as_ref())?, Copied::default());
        let read = |document: &Document<'_>| {
            let origin = Origin { file: name.clone(), line: Some(document.line), place: Place::Plain };
            saved::whole_objects(*document, &origin, &copied)
        };
        let documents: Vec<_> = saved_documents(&name, &text)?.par_iter().map(read).collect();
        // Which document passes the limit is up to the threads, and the message should not be.
        copied.check().with_context(|| format!("cannot read {name}"))?;
        for found in documents {
            objects.extend(found?);
        }
    }
    Ok(objects)
}

/// The objects of what `helm template` printed, each with the template that it came from.
pub fn read_rendered(context: &Context, files: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let (name, stream) = read_input(context, file)?;
        let parsed = render::read_stream(&stream, Some(&name)).and_then(Rendered::all_readable);
        let parsed = parsed.with_context(|| format!("cannot read the manifests in {name}"))?;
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
