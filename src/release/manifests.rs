//! Rendered YAML as a release: where its objects came from, and what it was rendered as.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;

use crate::context::Context;
use crate::error::problem;
use crate::kube::yaml::{self, Document};
use crate::kube::{Lookup, Object, Origin, Place};
use crate::text;

const SOURCE: &str = "# Source: ";

pub fn read(context: &Context, files: &[PathBuf]) -> Result<Vec<Object>> {
    let mut objects = Vec::new();
    for file in files {
        let (name, stream) = if file == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
            ("<stdin>".to_owned(), text::decode(&bytes).context("cannot read standard input")?.into_owned())
        } else {
            let path = context.path(file);
            (path.display().to_string(), text::read(&path)?)
        };
        let parsed = parse(&stream, &name).with_context(|| format!("cannot read the manifests in {name}"))?;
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

fn parse(stream: &str, name: &str) -> Result<Vec<Object>> {
    // Helm names a `crds/` file only before its first document, and prints the file as it is.
    let mut crds_file: Option<(&str, usize)> = None;
    let mut documents = Vec::new();
    for mut document in yaml::split(stream) {
        let mut template = None;
        if let Some((path, text)) = document.text.strip_prefix(SOURCE).and_then(|rest| rest.split_once('\n')) {
            document = Document { text, line: document.line + 1 };
            template = Some(path.trim_end());
            crds_file = template.filter(|path| is_in_crds_folder(path)).map(|path| (path, document.line));
        }
        let (file, line, place) = match (crds_file, template) {
            (Some((path, start)), _) => (path, Some(document.line - start + 1), Place::CrdsFolder),
            (None, Some(path)) => (path, None, Place::Template),
            (None, None) => (name, Some(document.line), Place::Plain),
        };
        documents.push((document, Origin { file: file.to_owned(), line, place }));
    }
    let parsed: Vec<_> = documents.par_iter().map(|(document, origin)| Object::parse(*document, origin)).collect();
    Ok(parsed.into_iter().collect::<Result<Vec<_>>>()?.concat())
}

/// For a path such as `chart/charts/subchart/crds/file.yaml`.
fn is_in_crds_folder(path: &str) -> bool {
    path.split('/').skip(1).step_by(2).find(|folder| *folder != "charts") == Some("crds")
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
    let services = object.value["webhooks"].items().iter().map(|webhook| &webhook["clientConfig"]["service"]);
    let references = object.value["subjects"]
        .items()
        .iter()
        .chain(services)
        .chain([&object.spec()["service"], object.at(&["spec", "conversion", "webhook", "clientConfig", "service"])]);
    references.filter_map(|reference| reference["namespace"].as_str())
}

fn commonest<'a>(words: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    words.into_iter().for_each(|word| *counts.entry(word).or_insert(0) += 1);
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(word, _)| word)
}

/// The objects of a file of plain YAML or JSON; `-` is standard input.
pub fn read_objects(context: &Context, file: &Path) -> Result<Vec<Object>> {
    if file != Path::new("-") {
        let path = context.path(file);
        return Object::parse_all(&text::read(&path)?, &path.display().to_string(), Place::Plain);
    }
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut std::io::stdin(), &mut bytes)?;
    let stream = text::decode(&bytes).context("cannot read standard input")?;
    Object::parse_all(&stream, "<stdin>", Place::Plain)
}
