//! Which package of one umbrella is which of the other, and whether anything about it has changed.

use serde_json::{Value, json};

use crate::gitops::umbrella::contents::Contents;
use crate::gitops::umbrella::plan::{Declaration, Entry};
use crate::gitops::umbrella::value_files;
use crate::helm::chart::{Chart, content_digest};
use crate::k8s::Object;
use crate::source::{SourceKind, SourceSpec};
use crate::util::digest::Digest;
use crate::util::value::remove_at;

/// One of the two umbrellas.
pub struct UmbrellaSide<'a> {
    pub contents: &'a Contents,
    pub entries: Vec<Entry<'a>>,
}

/// A package's place among the old entries, and among the new.
pub type EntryPair = [Option<usize>; 2];

type Likeness = fn(&Entry<'_>) -> Option<Value>;

/// From the surest sign that two entries are one package, to the weakest.
const LIKENESSES: [Likeness; 5] = [
    |entry| Some(json!([entry.deployment.object.id(), entry.declaration.short_name()])),
    |entry| Some(json!(entry.deployment.object.id())),
    |entry| Some(json!([entry.deployment.release_name, entry.deployment.namespace])),
    |entry| Some(json!(entry.deployment.key().name)),
    |entry| Some(json!(SourceSpec { version: None, git_ref: None, ..entry.source().ok()?.spec })),
];

pub fn pairs([old, new]: &[UmbrellaSide<'_>; 2]) -> Vec<EntryPair> {
    let mut pairs: Vec<EntryPair> = (0..new.entries.len()).map(|place| [None, Some(place)]).collect();
    let mut unmatched: Vec<usize> = (0..old.entries.len()).collect();
    for likeness in LIKENESSES {
        let signs: Vec<_> = old.entries.iter().map(likeness).collect();
        for (pair, entry) in pairs.iter_mut().zip(&new.entries).filter(|(pair, _)| pair[0].is_none()) {
            let Some(sign) = likeness(entry) else { continue };
            let found = unmatched.iter().position(|place| signs[*place].as_ref() == Some(&sign));
            pair[0] = found.map(|found| unmatched.remove(found));
        }
    }
    pairs.extend(unmatched.into_iter().map(|place| [Some(place), None]));
    pairs
}

/// All that goes into a package's render, as far as it is known without fetching. None if some of it cannot be read.
pub fn inputs(entry: &Entry<'_>) -> Option<Value> {
    let contents = entry.contents;
    let source = entry.source().ok().map(|it| json!([it.spec, format!("{:?}", it.tags), it.values_files]));
    let own_chart = match entry.own_chart() {
        Some(folder) => Some(digest_of_chart(&folder.ok()?)?),
        None => None,
    };
    let settings = match entry.declaration {
        Declaration::Flux(release) => {
            let mut spec = release.spec().clone();
            // These say when Flux acts, and not what it installs.
            for path in [&["interval"][..], &["timeout"], &["dependsOn"], &["chart", "spec", "interval"]] {
                remove_at(&mut spec, path);
            }
            let data = |holder: &Object| json!([holder.value["data"], holder.value["stringData"]]);
            let held = || release.value_holders(contents.cluster()).into_iter().map(data).collect();
            json!([spec, release.values(contents.cluster()).map_or_else(|_| held(), |values| values.merged)])
        }
        Declaration::ArgoCd(source) => {
            let mut files = Vec::new();
            for found in source.files().iter().filter_map(|file| value_files::in_checkout(contents, file)) {
                files.extend(found.ok()?.into_iter().map(|(path, bytes)| (path, Digest::of(bytes))));
            }
            let lenders = source.application.sources().into_iter().filter(|it| it.spec["ref"].is_string());
            json!([source.spec, Vec::from_iter(lenders.map(|it| it.spec)), files])
        }
        Declaration::Listed(listing, place) => {
            let listed = &listing.releases[place];
            let values = listed.values.as_ref().map(|values| &values.merged).ok()?;
            let destination = &listed.object.spec()["destination"];
            json!([
                listed.name,
                listed.settings,
                values,
                destination,
                listing.build.as_ref().map(|it| it.transformations())
            ])
        }
    };
    let deployment = &entry.deployment;
    let release = json!([deployment.object.id(), deployment.namespace, deployment.remote_cluster.map(|it| it.name)]);
    entry.local.is_none().then(|| json!([release, source, own_chart, settings]))
}

/// With the charts that it takes from folders beside it.
fn digest_of_chart(folder: &std::path::Path) -> Option<String> {
    let chart = Chart::load(folder).ok()?;
    let mut digests = content_digest(chart.files()).to_string();
    for path in chart.metadata.dependencies.iter().filter_map(|it| it.repository.strip_prefix("file://")) {
        digests += &content_digest(Chart::load(&folder.join(path)).ok()?.files()).to_string();
    }
    Some(digests)
}

/// The version, the range or the git ref that the umbrella asks for.
pub fn asked_version(entry: &Entry<'_>) -> Option<String> {
    if let Some(folder) = entry.own_chart() {
        return Some(Chart::load(&folder.ok()?).ok()?.version().to_owned());
    }
    let Ok(source) = entry.source() else {
        return entry.deployment.object.spec()["chart"]["spec"]["version"].as_str().map(str::to_owned);
    };
    let in_spec = match source.spec.origin() {
        SourceKind::Git(_) => source.spec.git_ref.as_deref().map(|name| name.trim_start_matches("refs/heads/")),
        SourceKind::Oci(reference) => {
            source.spec.version.as_deref().or(reference.rsplit(':').next().filter(|it| !it.contains('/')))
        }
        SourceKind::Repo { .. } | SourceKind::Url(_) | SourceKind::Path(_) => source.spec.version.as_deref(),
    };
    source.tags.as_ref().map(|tags| tags.range.as_str()).or(in_spec).map(str::to_owned)
}
