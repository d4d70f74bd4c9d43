//! From a HelmRelease, through its source object, to the chart's address.

use serde_json::Value;

use super::{HelmRelease, Key, Obstacle, stated};
use crate::error::problem;
use crate::kube::{Lookup, Object};
use crate::source::SourceSpec;

const GROUP: &str = "source.toolkit.fluxcd.io";
/// Flux takes whatever chart it finds at a git ref, whichever version the ref's name promises.
const ANY_VERSION: &str = ">=0.0.0-0";

#[derive(Debug, Default, PartialEq)]
pub struct ChartSource {
    pub spec: SourceSpec,
    /// Set where the tag has yet to be chosen.
    pub tags: Option<TagRange>,
    /// Files that take the place of values.yaml, by their paths from the top of the source.
    pub values_files: Vec<String>,
    pub ignores_missing_values_files: bool,
}

/// The highest tag in a range.
#[derive(Debug, PartialEq)]
pub struct TagRange {
    pub range: String,
    /// A regular expression that the tag must match.
    pub filter: Option<String>,
}

impl HelmRelease<'_> {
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
    Ok(ChartSource {
        values_files: chart["valuesFiles"].texts().map(|path| plain_path(path).to_owned()).collect(),
        ignores_missing_values_files: chart["ignoreMissingValuesFiles"] == true,
        ..source
    })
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
    let tags = given("semver").filter(|_| exact.is_none()).map(|range| TagRange { range, filter: None });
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
        (None, Some(range), filter) => (url.to_owned(), None, Some(TagRange { range, filter })),
        (None, None, _) => (format!("{url}:{}", given("tag").as_deref().unwrap_or("latest")), None, None),
    };
    let spec = SourceSpec { oci: Some(address), version, ..SourceSpec::default() };
    ChartSource { spec, tags, ..ChartSource::default() }
}

fn owned(value: &Value) -> Option<String> {
    stated(value).map(str::to_owned)
}

fn plain_path(path: &str) -> &str {
    Some(path.trim_start_matches("./").trim_matches('/')).filter(|path| *path != ".").unwrap_or_default()
}
