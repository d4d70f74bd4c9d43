//! `package --base`: a chart that has changed since a git revision needs a higher version and a changelog entry.

use anyhow::{Context as _, Result};

use super::own_version;
use super::settings::Settings;
use super::target::Target;
use super::tree::CHANGELOG;
use crate::bump::merge::changelog;
use crate::helm::chart::{CHART_DIR, Chart, Files, make_portable};
use crate::k8s::ObjectRef;
use crate::release::paths::shown;
use crate::report::{CheckId, Finding, Location, Report};
use crate::source::GitRevision;
use crate::source::version::Version;
use crate::util::context::Context;
use crate::util::{limits, text};
use crate::yaml;

pub fn check(context: &Context, target: &Target, revision: &str) -> Result<Vec<Finding>> {
    let files = GitRevision::read(&context.dir, revision)?;
    let dir = files.dir();
    if !dir.join(CHART_DIR).join("Chart.yaml").is_file() {
        context.note(format!("the package is new since {revision}"));
        return Ok(Vec::new());
    }
    let base = Chart::load(&dir.join(CHART_DIR)).with_context(|| format!("cannot read the chart at `{revision}`"))?;
    let (chart, changed) = (&target.chart, changed_files(&base, &target.chart));
    if changed.is_empty() {
        return Ok(Vec::new());
    }

    let mut report = Report::default();
    let (object, version) = (ObjectRef::other("Chart", chart.name()), chart.version());
    let changelog = context.path(CHANGELOG);
    if Version::parse(version) <= Version::parse(base.version()) {
        let line = chart.text("Chart.yaml").and_then(|text| yaml::line_of(text, &["version"]));
        let message = format!("the chart has changed since {revision}, and {version} is not above {}", base.version());
        let finding = Finding::error(CheckId::VersionUnraised, object, message)
            .detail("changed", text::some_of(&changed, 6))
            .at(Location { line, ..Location::file(shown(&target.path.join("Chart.yaml"))) })
            .help(how_to_raise(target, &base, revision));
        report.findings.push(finding);
    } else if changelog.is_file() || dir.join(CHANGELOG).is_file() {
        let entries = changelog.is_file().then(|| text::read_bytes(&changelog, limits::SETTINGS_BYTES)).transpose()?;
        if !changelog::has_entry(&entries.unwrap_or_default(), version) {
            let finding =
                Finding::error(CheckId::ChangelogMissing, object, format!("{CHANGELOG} has no entry for {version}"))
                    .at(Location::file(shown(&changelog)))
                    .help(format!("add a heading such as `## [{version}]`, with what changed below it"));
            report.findings.push(finding);
        }
    }
    Settings::of(context, target.package.as_ref())?.allowed.apply(context, &mut report, |_| false);
    Ok(report.findings)
}

fn how_to_raise(target: &Target, base: &Chart, revision: &str) -> String {
    let version = target.chart.version();
    match target.kptfile().and_then(|kptfile| own_version::next(version, kptfile)) {
        Some(next) if version == base.version() => format!(
            "`crdpack bump --revision --base {} --message TEXT` makes it {next}, with the changelog and the README",
            text::word(revision)
        ),
        _ => "raise `version` in Chart.yaml".to_owned(),
    }
}

/// Those that go into the archive.
pub fn changed_files(base: &Chart, chart: &Chart) -> Vec<String> {
    let mut old: Files = base.files().clone();
    make_portable(&mut old);
    // Some repositories leave these out of git. Chart.yaml then says whether they moved.
    let is_fetched = |path: &str| path == "Chart.lock" || (path.starts_with("charts/") && path.ends_with(".tgz"));
    let differs = |path: &&String| match old.get(*path) {
        Some(bytes) => chart.files().get(*path) != Some(bytes),
        None => !is_fetched(path),
    };
    let added = chart.files().keys().filter(|path| !old.contains_key(*path));
    old.keys().chain(added).filter(differs).cloned().collect()
}
