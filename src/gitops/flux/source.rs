//! From a HelmRelease, through its source object, to the chart's address.

use serde_json::Value;

use super::{HelmRelease, Key, Obstacle, stated};
use crate::gitops::declared::{ANY_VERSION, ChartSource, GitPath, TagRange, plain_path};
use crate::k8s::{Lookup, Object};
use crate::source::SourceSpec;
use crate::util::error::problem;

pub(super) const GROUP: &str = "source.toolkit.fluxcd.io";

impl HelmRelease<'_> {
    /// Its chart's folder, if that is at the head of a git branch.
    pub fn git_path(self, cluster: &[Object]) -> Option<GitPath> {
        let chart = &self.spec()["chart"]["spec"];
        git_path(&chart["sourceRef"], self.key().namespace, chart["chart"].text(), cluster)
    }

    /// What Flux puts after a `+` in the chart's version. The real digest or commit is not known before a merge.
    pub fn build_metadata(self, cluster: &[Object]) -> Option<String> {
        const REVISION: &str = "0123456789ab";
        const GENERATION: &str = "1";
        let reference = &self.spec()["chartRef"];
        let chart = match reference["kind"].as_str() {
            Some("OCIRepository") => return Some(REVISION.to_owned()),
            Some(_) => find(reference, self.key().namespace, cluster).ok()?.spec(),
            None => &self.spec()["chart"]["spec"],
        };
        let mut parts = Vec::new();
        if chart["reconcileStrategy"] == "Revision" && chart["sourceRef"]["kind"] != "HelmRepository" {
            parts.push(REVISION);
        }
        if !chart["valuesFiles"].items().is_empty() {
            parts.push(GENERATION);
        }
        (!parts.is_empty()).then(|| parts.join("."))
    }

    /// `valuesFiles`, which need no source object.
    pub fn values_files(self) -> ChartSource {
        with_values_files(&self.spec()["chart"]["spec"], ChartSource::default())
    }

    /// `cluster` holds the source objects that it may refer to.
    pub fn source(self, cluster: &[Object]) -> Result<ChartSource, Obstacle> {
        let (namespace, reference) = (self.key().namespace, &self.spec()["chartRef"]);
        match (&self.spec()["chart"]["spec"], reference["kind"].as_str()) {
            (template @ Value::Object(_), None) => of_chart(template, namespace, cluster),
            (Value::Null, Some(_)) => match find(reference, namespace, cluster)? {
                chart if chart.kind() == "HelmChart" => of_chart(chart.spec(), Key::of(chart).namespace, cluster),
                repository if repository.kind() == "OCIRepository" => Ok(in_registry(repository.spec())),
                other => Err(unsupported(other)),
            },
            _ => Err(Obstacle::Fatal(problem(
                "the HelmRelease does not name exactly one chart",
                "give it either `chart` or `chartRef`",
            ))),
        }
    }
}

/// For the `spec` of a HelmChart, or of a HelmRelease's template for one.
fn of_chart(chart: &Value, namespace: &str, cluster: &[Object]) -> Result<ChartSource, Obstacle> {
    let repository = find(&chart["sourceRef"], namespace, cluster)?;
    let source = match repository.kind() {
        "GitRepository" => in_git(repository.spec(), chart["chart"].text()),
        "HelmRepository" => in_repository(repository.spec(), chart),
        _ => return Err(unsupported(repository)),
    };
    Ok(with_values_files(chart, source))
}

fn with_values_files(chart: &Value, source: ChartSource) -> ChartSource {
    ChartSource {
        values_files: chart["valuesFiles"].texts().map(|path| plain_path(path).to_owned()).collect(),
        ignores_missing_values_files: chart["ignoreMissingValuesFiles"] == true,
        ..source
    }
}

fn find<'a>(reference: &Value, namespace: &str, cluster: &'a [Object]) -> Result<&'a Object, Obstacle> {
    let (key, kind) = (Key::referred(reference, namespace), reference["kind"].text());
    key.find(cluster, GROUP, kind).ok_or_else(|| {
        Obstacle::Unknown(problem(
            format!("its chart comes from the {kind} {key}, which the umbrella does not render"),
            "if the cluster has it, pass it with --existing",
        ))
    })
}

fn unsupported(source: &Object) -> Obstacle {
    Obstacle::Unknown(problem(
        format!("its chart comes from {}", source.id()),
        "crdpack fetches from a GitRepository, a HelmRepository or an OCIRepository",
    ))
}

/// Of several refs, Flux takes the commit, then the name, the range, the tag and the branch.
fn in_git(repository: &Value, path: &str) -> ChartSource {
    let given = |key: &str| owned(&repository["ref"][key]);
    let exact = given("commit").or_else(|| given("name"));
    let tags = given("semver").filter(|_| exact.is_none()).map(|range| TagRange {
        range,
        filter: None,
        prefix: String::new(),
    });
    let branch = || format!("refs/heads/{}", given("branch").as_deref().unwrap_or("master"));
    let spec = SourceSpec {
        git: Some(repository["url"].text().to_owned()),
        directory: Some(plain_path(path).to_owned()).filter(|path| !path.is_empty()),
        git_ref: tags.is_none().then(|| exact.or_else(|| given("tag")).unwrap_or_else(branch)),
        version: Some(ANY_VERSION.to_owned()),
        ..SourceSpec::default()
    };
    ChartSource { spec, tags, ..ChartSource::default() }
}

fn in_repository(repository: &Value, chart: &Value) -> ChartSource {
    let (url, name, version) = (repository["url"].text(), chart["chart"].text(), owned(&chart["version"]));
    let spec = if repository["type"] == "oci" {
        SourceSpec { oci: Some(format!("{}/{name}", url.trim_end_matches('/'))), version, ..SourceSpec::default() }
    } else {
        SourceSpec { repo: Some(url.to_owned()), chart: Some(name.to_owned()), version, ..SourceSpec::default() }
    };
    ChartSource { spec, ..ChartSource::default() }
}

/// Of several refs, Flux takes the digest, then the range, then the tag.
fn in_registry(repository: &Value) -> ChartSource {
    let (url, given) = (repository["url"].text(), |key: &str| owned(&repository["ref"][key]));
    let (address, version, tags) = match (given("digest"), given("semver"), given("semverFilter")) {
        (Some(digest), ..) => (format!("{url}@{digest}"), None, None),
        (None, Some(range), None) => (url.to_owned(), Some(range), None),
        (None, Some(range), filter) => (url.to_owned(), None, Some(TagRange { range, filter, prefix: String::new() })),
        (None, None, _) => (format!("{url}:{}", given("tag").as_deref().unwrap_or("latest")), None, None),
    };
    let spec = SourceSpec { oci: Some(address), version, ..SourceSpec::default() };
    ChartSource { spec, tags, ..ChartSource::default() }
}

fn owned(value: &Value) -> Option<String> {
    stated(value).map(str::to_owned)
}

/// The path in a GitRepository that follows a branch. One that `cluster` lacks is taken to do so.
pub(super) fn git_path(reference: &Value, namespace: &str, path: &str, cluster: &[Object]) -> Option<GitPath> {
    let repository = Key::referred(reference, namespace).find(cluster, GROUP, "GitRepository").map(Object::spec);
    let pin = |key: &str| repository.and_then(|repository| stated(&repository["ref"][key]));
    let is_pinned = ["commit", "semver", "tag"].into_iter().any(|key| pin(key).is_some())
        || pin("name").is_some_and(|name| !name.starts_with("refs/heads/"));
    let url = repository.map(|repository| repository["url"].text());
    (reference["kind"] == "GitRepository" && !is_pinned).then(|| GitPath::new(url, plain_path(path)))
}

/// The same, or the path in an OCIRepository whose tag is no version, and so moves as a branch does.
pub(super) fn moving_path(reference: &Value, namespace: &str, path: &str, cluster: &[Object]) -> Option<GitPath> {
    if reference["kind"] != "OCIRepository" {
        return git_path(reference, namespace, path, cluster);
    }
    let key = Key::referred(reference, namespace);
    let pins = key.find(cluster, GROUP, "OCIRepository").map_or(&Value::Null, |repository| &repository.spec()["ref"]);
    let is_version = pins["tag"].text().trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let is_pinned = is_version || stated(&pins["digest"]).or(stated(&pins["semver"])).is_some();
    (!is_pinned).then(|| GitPath { artifact: Some(key.to_string()), ..GitPath::new(None, plain_path(path)) })
}
