//! Sources as the command line and Chart.yaml write them.

use anyhow::{Context, Result, bail};

use super::SourceSpec;
use super::access::helm;
use super::address::{holds_token, redacted, scheme_of};
use super::version::Version;
use crate::helm::chart::CHART_DIR;
use crate::helm::chart::Dependency;
use crate::util::error::problem;

impl SourceSpec {
    /// A chart's name with `repo`, `oci://…`, an archive's URL, kpt's `REPO.git/DIR@REF`, or a local path.
    pub fn from_argument(source: &str, repo: Option<&str>, version: Option<&str>) -> Result<Self> {
        let given = Some(source.to_owned());
        let mut spec = match (repo, scheme_of(source)) {
            (Some(_), Some(_)) => {
                bail!(problem("with --repo, the source is a chart's name", "give the name, or leave out --repo"))
            }
            (Some(repo), None) => match repo.strip_prefix('@') {
                Some(name) => Self::in_repository(&helm::repository_url(name)?, source),
                None => Self::in_repository(repo, source),
            },
            (None, Some("oci")) => Self::in_registry(source),
            (None, scheme) => Self::in_git(source).unwrap_or_else(|| match scheme {
                Some(_) => Self { url: given, ..Self::default() },
                None => Self { path: given, ..Self::default() },
            }),
        };
        if let Some((tag, version)) = spec.version.as_deref().zip(version).filter(|(tag, version)| tag != version) {
            bail!(problem(format!("the tag is {tag}, and --version is {version}"), "give the version once"));
        }
        spec.version = version.map(str::to_owned).or(spec.version);
        spec.validate()?;
        Ok(spec)
    }

    /// Where a dependency of the package's chart comes from; none for one that only exists in `charts/`.
    pub fn for_dependency(dependency: &Dependency) -> Result<Option<Self>> {
        let Dependency { name, repository, .. } = dependency;
        let spec = match (repository.strip_prefix("file://"), alias_in(repository)) {
            _ if repository.is_empty() => return Ok(None),
            (Some(path), _) => Self { path: Some(from_chart_folder(path)), ..Self::default() },
            (_, Some(alias)) => Self::in_repository(&helm::repository_url(alias)?, name),
            _ => Self::in_repository(repository, name),
        };
        let spec = Self { version: Some(dependency.version.clone()).filter(|text| !text.is_empty()), ..spec };
        spec.validate().with_context(|| format!("the dependency {name} from {}", redacted(repository)))?;
        Ok(Some(spec))
    }

    fn in_repository(repo: &str, chart: &str) -> Self {
        match scheme_of(repo) {
            Some("oci") => Self::in_registry(&format!("{}/{chart}", repo.trim_end_matches('/'))),
            _ => Self { repo: Some(repo.to_owned()), chart: Some(chart.to_owned()), ..Self::default() },
        }
    }

    /// A tag that is a version becomes `version`, so that there is one place to move it.
    fn in_registry(reference: &str) -> Self {
        let tagged = reference.rsplit_once(':').filter(|(name, tag)| {
            Version::parse(&tag.replace('_', "+")).is_some()
                && !name.contains('@')
                && name.trim_start_matches("oci://").contains('/')
        });
        Self {
            oci: Some(tagged.map_or(reference, |(name, _)| name).to_owned()),
            version: tagged.map(|(_, tag)| tag.replace('_', "+")),
            ..Self::default()
        }
    }

    fn in_git(source: &str) -> Option<Self> {
        let mut ends = source.match_indices(".git").map(|(at, found)| source.split_at(at + found.len()));
        let (url, rest) = ends.find(|(_, rest)| rest.is_empty() || rest.starts_with(['/', '@']))?;
        let (directory, git_ref) = rest.split_once('@').unwrap_or((rest, ""));
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        Some(Self {
            git: given(url),
            directory: given(directory.trim_matches('/')),
            git_ref: given(git_ref),
            ..Self::default()
        })
    }
}

fn alias_in(repository: &str) -> Option<&str> {
    repository.strip_prefix('@').or_else(|| repository.strip_prefix("alias:"))
}

/// The package's dependencies as Chart.lock has them: Helm puts an alias's URL in its place. Where this user's Helm
/// lacks the alias, the URL in `locked` stays.
pub fn as_helm_resolves(declared: &[Dependency], locked: &[Dependency]) -> Result<Vec<Dependency>> {
    let resolve = |dependency: &Dependency| {
        let Dependency { name, repository, .. } = dependency;
        if holds_token(repository) {
            bail!(problem(
                format!("in Chart.yaml, the repository of {name} has a query, and a token there would be published"),
                "give the whole URL to `helm repo add`, and remove the query from Chart.yaml"
            ));
        }
        let earlier = || locked.iter().find(|entry| entry.name == *name).map(|entry| entry.repository.clone());
        let url = alias_in(repository).and_then(|alias| helm::repository_url(alias).ok().or_else(earlier));
        Ok(Dependency { repository: url.unwrap_or_else(|| repository.clone()), ..dependency.clone() })
    };
    declared.iter().map(resolve).collect()
}

/// A path relative to the chart's folder, made relative to the package: that folder may not exist yet.
fn from_chart_folder(path: &str) -> String {
    match path.trim_start_matches("./") {
        absolute if absolute.starts_with('/') => absolute.to_owned(),
        path => path.strip_prefix("../").map_or_else(|| format!("{CHART_DIR}/{path}"), str::to_owned),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn reads_each_form_of_source() {
        for (source, repo, expected) in [
            ("a", Some("https://r"), json!({"repo": "https://r", "chart": "a"})),
            ("a", Some("oci://r:5000/c/"), json!({"oci": "oci://r:5000/c/a"})),
            ("oci://r:5000/a:1.0.0_b", None, json!({"oci": "oci://r:5000/a", "version": "1.0.0+b"})),
            ("https://a.github.io/a-1.tgz", None, json!({"url": "https://a.github.io/a-1.tgz"})),
            ("git@h:o/r.git/a/b@x/1.0", None, json!({"git": "git@h:o/r.git", "directory": "a/b", "ref": "x/1.0"})),
            ("../r.git@v1", None, json!({"git": "../r.git", "ref": "v1"})),
            ("../a b", None, json!({"path": "../a b"})),
        ] {
            assert_eq!(json!(SourceSpec::from_argument(source, repo, None).unwrap()), expected);
        }
    }

    #[test]
    fn refuses_keys_that_do_not_belong_together() {
        for spec in [
            json!({"repo": "https://r"}),
            json!({"repo": "oci://r", "chart": "a"}),
            json!({"url": "https://r/a.tgz", "ref": "v1"}),
            json!({"url": "a.tgz"}),
            json!({"url": "https://me:secret@r/a.tgz"}),
            json!({"git": "--upload-pack=x"}),
            json!({"git": "r", "ref": "--all"}),
            json!({"git": "r", "directory": "../a"}),
            json!({"git": "r", "verify": {"keyring": "k"}}),
            json!({"path": "a.tgz", "verify": {"cosign": "k"}}),
            json!({"oci": "oci://r/a", "verify": {}}),
        ] {
            let error = serde_json::from_value::<SourceSpec>(spec).unwrap().validate().unwrap_err();
            assert!(crate::util::error::help_of(&error).is_some() && !error.to_string().contains("secret"), "{error}");
        }
    }
}
