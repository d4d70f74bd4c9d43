//! What the targets in `fuzz/` call. An error is a fine answer to any input; a panic or a broken promise is not.

use std::path::Path;

use serde_json::{Value, json};

use crate::bump::merge;
use crate::bump::merge::{Sides, changelog};
use crate::crd::normalise::Normaliser;
use crate::crd::{Crd, schema};
use crate::helm::chart;
use crate::helm::chart::values::{self, Typing};
use crate::helm::chart::{Chart, Files, folder, templates};
use crate::k8s::{Lookup, Object, Place, images};
use crate::package::{Kptfile, Lock, PackageFile};
use crate::source::kpt;
use crate::source::version::{self, Version};
use crate::source::{Fetcher, SourceSpec};
use crate::util::context::Context;
use crate::util::text;
use crate::yaml::{self, edit};

/// The splitter, the reader and the writer. What is written reads back the same.
pub fn yaml_stream(bytes: &[u8]) {
    let Ok(stream) = text::decode(bytes) else { return };
    for document in yaml::split(&stream) {
        let _ = yaml::line_of(document.text, &["spec", "versions", "0"]);
        let Ok(parsed) = yaml::parse_document(document) else { continue };
        assert_eq!(yaml::parse(&yaml::to_string(&parsed.value)).ok(), Some(parsed.value));
    }
}

/// The editor, at the first few leaves and the keys above them. A value that is set can be read.
pub fn yaml_edit(text: &str) {
    let Ok(document) = yaml::parse(text) else { return };
    for (path, _) in document.leaves().into_iter().take(3) {
        for path in [&path[..], &path[..path.len().saturating_sub(1)], &[&path[..], &["new"]].concat()] {
            let _ = (edit::remove(text, path), yaml::raw_scalar(text, path));
            for value in [json!("a, b"), json!({"k": ["two\nlines\n"]})] {
                let Ok(edited) = edit::set(text, path, &value) else { continue };
                assert!(yaml::parse(&edited).is_ok_and(|edited| *edited.at(path) == value));
            }
        }
    }
}

/// Objects, schemas and their patterns. A normalised CRD has the versions that it had.
pub fn crds(stream: &str) {
    let Ok(objects) = Object::parse_all(stream, "input", Place::Plain) else { return };
    for crd in Crd::among(&objects) {
        let _ = schema::validate_crd(crd);
        let normaliser = Normaliser { versions: &[], owner: Some(("name", "namespace")), conversion_service: None };
        let written = yaml::parse(&normaliser.file(crd));
        assert!(written.is_ok_and(|written| written["spec"]["versions"] == crd.spec()["versions"]));
    }
}

/// No path that is read leaves the chart, and a chart that is packed again reads back the same.
pub fn archive(gzipped: &[u8]) {
    let Ok(chart) = Chart::from_archive(gzipped) else { return };
    assert!(chart.files().keys().flat_map(|path| path.split('/')).all(|part| !matches!(part, "" | "." | "..")));
    let _ = (chart.family(), chart.default_values());
    if let Ok(packed) = chart::archive::write(&chart) {
        assert_eq!(chart::archive::read(&packed[..]).ok().as_ref(), Some(chart.files()));
    }
}

/// `kptfile`, its lock, kpt's `Kptfile` and `.helmignore`. A lock that is written reads back the same.
pub fn package_files(text: &str) {
    let _ = (Kptfile::from_text(text), kpt::KptUpstream::parse(text.as_bytes()));
    if let Ok(lock) = Lock::parse(text) {
        assert_eq!(lock.to_text().and_then(|text| Lock::parse(&text)).ok(), Some(lock));
    }
    let paths = [".helmignore", "templates/a b/é.yaml"];
    let _ = folder::without_ignored(paths.map(|path| (path.to_owned(), text.as_bytes().into())).into());
}

/// `--set`, versions, ranges, sources, image names and value paths in templates.
pub fn arguments(first: &str, second: &str) {
    let _ = values::apply_set(&mut Value::Null, first, Typing::Inferred);
    let _ = (version::satisfies(first, second), images::Name::parse(first), templates::values_named(first));
    assert!(Version::parse(first).is_none_or(|version| version.to_string() == first));
    for (repo, version) in [(None, None), (Some(second), None), (None, Some(second))] {
        let _ = SourceSpec::from_argument(first, repo, version).map(|spec| spec.with_version(second).to_string());
    }
}

/// The `index.yaml` in `folder`.
pub fn index(folder: &Path) {
    let context = Context { dir: folder.to_owned(), offline: true, ..Context::default() };
    let spec =
        SourceSpec { repo: Some(".".to_owned()), chart: Some("widget-operator".to_owned()), ..SourceSpec::default() };
    let versions = Fetcher::new(&context).and_then(|fetcher| fetcher.versions(&spec)).unwrap_or_default();
    assert!(versions.iter().all(|version| Version::parse(version).is_some()));
}

/// The three-way merge of each kind of file, which loses none, and a changelog's new entry.
pub fn merges(base: &str, ours: &str, theirs: &str) {
    let paths = ["values.yaml", "Chart.yaml", "templates/a.yaml"];
    let files = |text: &str| Files::from(paths.map(|path| (path.to_owned(), text.as_bytes().into())));
    let merged =
        merge::merge(Sides { base: &files(base), ours: &files(ours), theirs: &files(theirs) }, merge::GENERATED);
    assert!(paths.iter().all(|path| merged.files.contains_key(*path)));
    let _ = changelog::add_entry(ours.as_bytes(), "9.9.9", jiff::civil::date(2030, 1, 2), &["An item".to_owned()]);
}
