//! `rehearse --umbrella`: renders each package of one umbrella or two, and has them installed and upgraded.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};

use super::contents::{Contents, Reading};
use super::plan::{self, Entry};
use super::render::{Deployed, Renderer};
use super::{UmbrellaOptions, holds_no_package};
use crate::checks::umbrella::{InstalledCrd, package_unverified};
use crate::cluster::rehearsal::{PackageRelease, Platform, PlatformPackage, Programs, rehearse_platform};
use crate::crd::Crd;
use crate::gitops::declared::{Controller, Dependencies, Obstacle};
use crate::helm::chart::content_digest;
use crate::package::target::RenderFlags;
use crate::release::manifests::read_objects;
use crate::report::{CheckId, Finding, Report, Section, Severity};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::threads::both;

/// A package, in its umbrella's order of installs.
struct RehearsedPackage<'a> {
    entry: &'a Entry<'a>,
    rendered: Result<Deployed, Obstacle>,
}

/// `old` is the umbrella to upgrade from, with its values.
pub fn rehearse(
    context: &Context,
    path: Option<&Path>,
    flags: &RenderFlags,
    old: Option<(&Path, &RenderFlags)>,
    options: &UmbrellaOptions,
) -> Result<Report> {
    let renderer = Renderer::new(context)?;
    let existing = read_objects(context, &options.existing)?;
    let read = |path, flags| {
        let reading = Reading { path, original: None, flags, existing: &existing, is_helmfile: options.is_helmfile };
        Contents::read_one(&renderer, &reading)
    };
    let (new, old) = both(|| read(path, flags), || old.map(|(path, flags)| read(Some(path), flags)).transpose());
    let new = new?;
    let old = old.map_err(|error| error.context("in the old umbrella"))?;
    if new.is_empty() {
        bail!(holds_no_package(&new.name));
    }
    // A local chart stands in for the new umbrella's package only.
    let old_options = UmbrellaOptions { only: options.only.clone(), ..UmbrellaOptions::default() };
    let old_entries = old.as_ref().map(|old| plan::entries(old, &old_options)).unwrap_or_default();
    let new_entries = plan::entries(&new, options);
    plan::check_flags(context, &new_entries.iter().collect::<Vec<_>>(), options)?;
    let (members, old_members) =
        both(|| render_in_order(&renderer, &new_entries), || render_in_order(&renderer, &old_entries));

    let (packages, mut findings) = pair(&members, &old_members);
    let steps: Vec<(&str, &str)> = packages.iter().map(|package| (package.name, step_of(package))).collect();
    let platform = Platform {
        packages,
        old_objects: old.as_ref().map_or(&[], Contents::cluster),
        new_objects: new.cluster(),
        existing: &existing,
    };
    let programs = Programs::locate(renderer.helm.clone(), &new.options.kube_version)?;
    let mut rehearsed = rehearse_platform(context, &programs, &platform)?;
    for member in members.iter().chain(&old_members) {
        member.finish(context, &mut rehearsed.findings);
    }
    if options.only.is_empty() {
        findings.extend(new.not_followed.iter().cloned());
    }
    findings.append(&mut rehearsed.findings);
    let mut allowed = Report::from(findings);
    new.settings(context)?.allowed.apply(context, &mut allowed, |_| false);
    rehearsed.findings = allowed.findings;

    let rows: Vec<Value> = members.iter().map(|member| row(member, &steps, &rehearsed.findings)).collect();
    let what = match &old {
        Some(old) => format!("upgrade from {} to {}", old.title(), new.title()),
        None => format!("install of {}", new.title()),
    };
    let mut report = rehearsed.into_report(&what, &programs);
    let table = Section::packages(&["Package", "Release", "Namespace", "Version", "Step", "Result"], &rows);
    report.sections.insert(report.sections.len().saturating_sub(1), table);
    report.data.insert("packages".to_owned(), rows.into());
    Ok(report)
}

fn render_in_order<'a>(renderer: &Renderer<'_>, entries: &'a [Entry<'a>]) -> Vec<RehearsedPackage<'a>> {
    let order = Dependencies::new(entries.iter().map(|entry| &entry.deployment)).install_order();
    let mut members: Vec<RehearsedPackage<'a>> = Vec::new();
    for entry in order.into_iter().map(|at| &entries[at]).filter(|entry| entry.is_selected) {
        let earlier = members.iter().flat_map(|member| &member.rendered).flat_map(|deployed| &deployed.objects);
        let rendered = match entry.deployment.remote_cluster {
            Some(_) => Err(Obstacle::Unknown(problem("it is for another cluster", "rehearse its chart alone"))),
            None => renderer.render(entry, || Crd::among(earlier).map(InstalledCrd::without_digest).collect()),
        };
        members.push(RehearsedPackage { entry, rendered });
    }
    members
}

/// The packages that can be rehearsed, and a finding for each thing that cannot.
fn pair<'a>(
    members: &'a [RehearsedPackage<'a>],
    old: &'a [RehearsedPackage<'a>],
) -> (Vec<PlatformPackage<'a>>, Vec<Finding>) {
    let mut packages = Vec::new();
    let mut findings = Vec::new();
    for member in members {
        let deployed = match &member.rendered {
            Ok(deployed) => deployed,
            Err(obstacle) => {
                findings.push(package_unverified::stopped(&member.entry.package(None), obstacle));
                continue;
            }
        };
        let mut package =
            PlatformPackage { name: &member.entry.name, old: None, new: member.release(deployed), old_place: None };
        if let Some((place, before)) = old.iter().enumerate().find(|(_, it)| it.is_same_release(member)) {
            match &before.rendered {
                Ok(was) => {
                    package.old_place = Some(place);
                    package.old = Some(before.release(was));
                    package.old.take_if(|old| !is_upgraded(old, &package.new));
                }
                Err(obstacle) => findings.push(
                    package_unverified::old_side(&before.entry.package(None), obstacle)
                        .help("correct the cause; until then the package is installed, and not upgraded"),
                ),
            }
        }
        if member.entry.deployment.controller != Controller::Flux {
            let message = "plain Helm deployed this package, without the patches and the rules of its own tool";
            let help = "`crdpack verify --umbrella` and `crdpack diff --umbrella` follow those";
            findings.push(member.doubt(Severity::Note, message, help));
        }
        packages.push(package);
    }
    for gone in old.iter().filter(|old| !members.iter().any(|member| member.is_same_release(old))) {
        let message = "the new umbrella uninstalls this release, which was not rehearsed";
        findings.push(gone.doubt(Severity::Warning, message, "`crdpack diff --umbrella` says what that deletes"));
    }
    (packages, findings)
}

/// A controller leaves a release alone until its chart, its values or its post-renderers change.
fn is_upgraded(old: &PackageRelease<'_>, new: &PackageRelease<'_>) -> bool {
    let differs = |key: &str| old.deployment.object.spec()[key] != new.deployment.object.spec()[key];
    content_digest(old.target.chart.files()) != content_digest(new.target.chart.files())
        || old.options.values != new.options.values
        || differs("postRenderers")
        || differs("commonMetadata")
}

fn step_of(package: &PlatformPackage<'_>) -> &'static str {
    match (&package.old, package.old_place) {
        (Some(_), _) => "upgraded",
        (None, Some(_)) => "unchanged",
        (None, None) => "installed",
    }
}

fn row(member: &RehearsedPackage<'_>, steps: &[(&str, &str)], findings: &[Finding]) -> Value {
    let Entry { name, deployment, .. } = member.entry;
    let own = findings.iter().filter(|finding| finding.package.as_ref() == Some(name));
    json!({
        "name": name, "release": deployment.release_name, "namespace": deployment.namespace,
        "version": member.rendered.as_ref().ok().map(|deployed| deployed.target.chart.version()),
        "step": steps.iter().find(|(package, _)| package == name).map(|(_, step)| step),
        "result": crate::cluster::rehearsal::result_of(own),
    })
}

impl<'a> RehearsedPackage<'a> {
    fn release(&self, deployed: &'a Deployed) -> PackageRelease<'a> {
        let Deployed { target, objects, .. } = deployed;
        PackageRelease { deployment: &self.entry.deployment, target, options: deployed.options(), objects }
    }

    fn is_same_release(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.entry.deployment, &other.entry.deployment);
        ours.release_name == theirs.release_name && ours.namespace == theirs.namespace
    }

    fn doubt(&self, severity: Severity, message: &str, help: &str) -> Finding {
        let finding =
            Finding::new(severity, CheckId::RehearsalInconclusive, self.entry.deployment.object.id(), message);
        Finding { package: Some(self.entry.name.clone()), ..finding.help(help) }
    }

    /// Applies the package's own `allow` to its findings, and hides the values that it takes from Secrets.
    fn finish(&self, context: &Context, findings: &mut Vec<Finding>) {
        let Ok(deployed) = &self.rendered else { return };
        let own: Vec<Finding> = findings.extract_if(.., |it| it.package.as_ref() == Some(&self.entry.name)).collect();
        let mut own = Report::from(own);
        deployed.settings.allowed.apply(context, &mut own, |_| false);
        for detail in own.findings.iter_mut().flat_map(|finding| &mut finding.details) {
            detail.text = deployed.without_secrets(anyhow!(detail.text.clone())).to_string();
        }
        findings.extend(own.findings);
    }
}
