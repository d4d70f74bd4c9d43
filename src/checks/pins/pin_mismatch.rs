//! `pin-mismatch`: Chart.yaml, Chart.lock, vendored archives and Kptfiles that name different versions.

use anyhow::Result;

use crate::helm::chart::{Chart, Dependency, helm_lock};
use crate::k8s::{Lookup, ObjectRef};
use crate::report::{CheckId, Finding, Location};
use crate::source::kpt;
use crate::source::version::{Version, satisfies, without_v};
use crate::yaml;

const ID: CheckId = CheckId::PinMismatch;

pub fn check(chart: &Chart) -> Result<Vec<Finding>> {
    let lock = chart.text("Chart.lock").and_then(|text| yaml::parse(text).ok());
    let locked = lock.as_ref().map(Dependency::list).unwrap_or_default();
    let mut findings = Vec::new();
    // A chart that only exists in charts/ was never resolved, and Helm ignores the version that it is listed with.
    for declared in chart
        .metadata
        .dependencies
        .iter()
        .filter(|declared| !declared.repository.is_empty() && !declared.version.is_empty())
    {
        findings.extend(dependency(chart, declared, &locked)?);
    }
    let declared = &chart.metadata.dependencies;
    let has_alias_repository = declared
        .iter()
        .any(|declared| declared.repository.starts_with('@') || declared.repository.starts_with("alias:"));
    if findings.is_empty()
        && !has_alias_repository
        && lock.is_some_and(|lock| lock["digest"].text() != helm_lock::digest(declared, &locked))
    {
        let message =
            "Chart.lock was made for other dependencies than Chart.yaml has, so `helm dependency build` fails";
        findings.push(
            Finding::warning(ID, ObjectRef::other("File", "Chart.lock"), message)
                .at(Location::file("Chart.lock"))
                .help("run `helm dependency update`"),
        );
    }
    findings.extend(kpt_files(chart)?);
    Ok(findings)
}

fn dependency(chart: &Chart, declared: &Dependency, locked: &[Dependency]) -> Result<Option<Finding>> {
    let vendored: Vec<_> =
        chart.subcharts()?.iter().filter(|subchart| subchart.dependency.as_ref() == Some(declared)).collect();
    let locked: Vec<&str> =
        locked.iter().filter(|entry| entry.name == declared.name).map(|entry| entry.version.as_str()).collect();
    let is_declared = |version: &str| satisfies(version, &declared.version);
    let chosen = vendored.iter().map(|subchart| subchart.chart.version()).find(|version| is_declared(version));
    let (name, object) = (&declared.name, ObjectRef::other("Dependency", declared.key()));
    let finding = match chosen {
        // Helm then skips the entry: its alias and its condition, and with them the values meant for it.
        None if !vendored.is_empty() && (declared.alias.is_some() || vendored[0].path.ends_with(".tgz")) => {
            Finding::error(ID, object, format!("the {name} in charts/ is not the version that Chart.yaml asks for"))
        }
        None if !vendored.is_empty() => {
            Finding::warning(ID, object, format!("the {name} in charts/ is not the version that Chart.yaml asks for"))
        }
        Some(version) if !locked.is_empty() && !locked.iter().any(|locked| satisfies(version, locked)) => {
            Finding::warning(ID, object, format!("Chart.lock names another version of {name} than the one in charts/"))
        }
        _ => return Ok(None),
    };
    let finding = finding.detail("Chart.yaml", &declared.version).at(Location::file("Chart.yaml"));
    let finding = locked.iter().fold(finding, |finding, version| finding.detail("Chart.lock", *version));
    let finding =
        vendored.iter().fold(finding, |finding, subchart| finding.detail(&subchart.path, subchart.chart.version()));
    Ok(Some(
        finding.help(
            "make them agree with `helm dependency update`, or let `crdpack init` and `crdpack sync` keep them so",
        ),
    ))
}

/// The ref of each Kptfile against the version of what it belongs with.
fn kpt_files(chart: &Chart) -> Result<Vec<Finding>> {
    let pinned = |file: &str| {
        let origin = kpt::KptUpstream::parse(chart.files().get(file)?).ok()??;
        let version = version_in(&origin.git_ref)?.to_owned();
        Some((origin, version))
    };
    let family = chart.family()?;
    let charts = family
        .iter()
        .filter(|member| member.keys.len() <= 1 && !member.chart.is_library())
        .map(|member| &member.chart.metadata);
    let versions: Vec<&str> = charts
        .flat_map(|metadata| [Some(metadata.version.as_str()), metadata.app_version.as_deref()])
        .flatten()
        .collect();
    let is_current = |pinned: &str| {
        versions.iter().any(|version| {
            without_v(version).strip_prefix(pinned).is_some_and(|rest| rest.is_empty() || rest.starts_with(['-', '+']))
        })
    };
    let mut findings = Vec::new();
    for file in ["Kptfile", "crds/Kptfile"] {
        let Some((origin, version)) = pinned(file) else { continue };
        let of_chart = pinned("Kptfile").filter(|(of_chart, other)| of_chart.repo == origin.repo && *other != version);
        if !is_current(&version)
            || of_chart.is_some_and(|(_, other)| {
                is_current(&other) && chart.metadata.app_version.as_deref().map(without_v) != Some(&version)
            })
        {
            let line = chart.text(file).and_then(|text| yaml::line_of(text, &["upstream", "git", "ref"]));
            let message = format!("{file} is pinned to {}, and the chart is at {}", origin.git_ref, chart.version());
            let finding = Finding::warning(ID, ObjectRef::other("File", file), message)
                .at(Location { line, ..Location::file(file) });
            findings.push(
                finding.help(
                    "run `crdpack init` and `crdpack sync` in the package's folder, so that one version pins both",
                ),
            );
        }
    }
    Ok(findings)
}

/// `1.2.3` of `helm-chart-1.2.3` or `v1.2.3`.
fn version_in(git_ref: &str) -> Option<&str> {
    let starts = git_ref.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| &git_ref[at..]);
    starts.into_iter().find(|rest| rest.contains('.') && Version::parse(rest).is_some())
}
