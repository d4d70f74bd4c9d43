//! What Helm's success leaves open: whether the pods would be admitted, and what the server warned of.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::existing::{REQUESTS_AT_ONCE, portable};
use super::server::Served;
use super::{Scene, controllers, refusals};
use crate::cluster::Write;
use crate::cluster::admission::{self, PodVerdict};
use crate::crd::Crd;
use crate::k8s::{Object, ObjectRef};
use crate::report::{Finding, Severity};
use crate::util::text::pattern;
use crate::util::threads::on_threads;

/// A warning of the server's, quoted or bare. Helm's client also logs warnings of its own, from other source files.
static WARNING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)warnings\.go:\d+\] (?:"Warning: ((?:[^"\\]|\\.)*)"|([^"].*)$)"#));

/// `objects` are those that the step wrote.
pub fn pods(served: &Served<'_>, scene: &Scene<'_>, objects: &[&Object]) -> Result<Vec<Finding>> {
    let workloads: Vec<&&Object> = objects.iter().filter(|object| admission::makes_pods(object)).collect();
    if !workloads.is_empty() {
        controllers::create_default_accounts(served.cluster)?;
    }
    let mut findings = Vec::new();
    for workload in workloads {
        let id = scene.id(workload);
        let namespace = id.namespace.as_deref().unwrap_or_default();
        // A cluster may have any account and any class.
        let finding = match admission::try_pod(served.cluster, workload, namespace, &|_, _| true)? {
            PodVerdict::Admitted => continue,
            PodVerdict::Insecure(said) => admission::insecure(id, &scene.shown(&said)),
            PodVerdict::Refused(said) => refusals::of_server(scene, workload, "creating its pods fails", &said),
            PodVerdict::Untried(said) => refusals::inconclusive(id, "its pods could not be tried", scene.shown(&said)),
        };
        findings.push(finding.at(scene.location(workload, &[])));
    }
    Ok(findings)
}

/// A warning does not name its object, so each object is sent again in a dry run to see which draws it.
pub fn warnings(
    served: &Served<'_>,
    scene: &Scene<'_>,
    objects: &[&Object],
    helm_said: &str,
    said: &[Finding],
) -> Result<Vec<Finding>> {
    let logged = logged_warnings(helm_said);
    if logged.is_empty() {
        return Ok(Vec::new());
    }
    let drawn_by = |object: &&Object| -> Result<Vec<String>> {
        // A CRD takes long to validate.
        let resource = if Crd::new(object).is_some() { None } else { served.resource_of(object)? };
        let Some(resource) = resource else { return Ok(Vec::new()) };
        Ok(served.cluster.dry_run(&resource, &portable(scene, object), Write::Create, "crdpack")?.warnings)
    };
    let mut findings = Vec::new();
    let mut unplaced = logged.clone();
    for (object, drawn) in objects.iter().zip(on_threads(REQUESTS_AT_ONCE, objects, drawn_by)) {
        let mut drawn = drawn?;
        unplaced.retain(|warning| !drawn.contains(warning));
        // A dropped field of the manifest is reported as a loss.
        drawn.retain(|warning| logged.contains(warning) && (object.is_hook() || !is_about_unknown_field(warning)));
        let drawn: Vec<String> = drawn.iter().map(|warning| scene.shown(warning)).collect();
        findings.extend(admission::warned(scene.id(object), &drawn, said).map(|it| it.at(scene.location(object, &[]))));
    }
    unplaced.retain(|warning| !is_about_unknown_field(warning));
    let rest: Vec<String> = unplaced.iter().map(|warning| scene.shown(warning)).collect();
    if let Some(mut finding) = admission::warned(ObjectRef::other("Release", &scene.new.options.name), &rest, said) {
        finding.message = "the API server accepts this release with a warning".to_owned();
        // Kubernetes 1.34 says this even of `int64` in a CRD, which does no harm.
        if rest.iter().all(|warning| warning.starts_with("unrecognized format")) {
            finding.severity = Severity::Note;
            finding.help = "nothing is needed, unless you rely on that format to validate a field".to_owned();
        }
        findings.push(finding);
    }
    Ok(findings)
}

fn is_about_unknown_field(warning: &str) -> bool {
    warning.starts_with("unknown field")
}

fn logged_warnings(helm_said: &str) -> BTreeSet<String> {
    let text = |found: regex::Captures<'_>| match found.get(1) {
        Some(quoted) => serde_json::from_str(&format!("\"{}\"", quoted.as_str())).unwrap_or(quoted.as_str().to_owned()),
        None => found[2].to_owned(),
    };
    WARNING.captures_iter(helm_said).map(text).collect()
}
