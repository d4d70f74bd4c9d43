//! `api-removed`: a built-in API that the release's Kubernetes version does not serve.

use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::served_apis::{NEWEST, Unserved, minor_of, why_unserved};
use crate::k8s::{Object, ObjectRef, builtin};
use crate::report::{CheckId, Finding, Severity};

const ASKS_CLUSTER: &str = "Capabilities.APIVersions";

/// An old CRD is left to `crd-invalid`.
pub fn check(release: &Release<'_>) -> Vec<Finding> {
    release.objects.iter().filter(|object| Crd::new(object).is_none()).filter_map(|it| finding(release, it)).collect()
}

/// Silence about such a version must not look like a pass.
pub fn beyond_the_tables(release: &Release<'_>) -> Vec<Finding> {
    let Some(minor) = minor_of(release.kube_version).filter(|minor| *minor > NEWEST) else { return Vec::new() };
    let message =
        format!("this crdpack knows Kubernetes up to 1.{NEWEST}, so what changed by 1.{minor} is not checked");
    let finding = Finding::note(CheckId::ApiRemoved, ObjectRef::other("Kubernetes", &format!("1.{minor}")), message);
    vec![finding.help("take a newer crdpack, or run `crdpack rehearse` with that version's API server")]
}

pub fn finding(release: &Release<'_>, object: &Object) -> Option<Finding> {
    let minor = minor_of(release.kube_version)?;
    let why = why_unserved(object, minor)?;
    let (api, kind) = (object.api_version(), object.kind());
    if release.api_versions.iter().any(|given| given == api || *given == format!("{api}/{kind}")) {
        return None;
    }
    let other_version = "or name the version that your clusters run, with --kube-version or `kubeVersion` in kptfile";
    let turn_off = format!("set the value that turns this object off; {other_version}");
    let (evidence, help) = match (why, builtin::api_version_of(kind)) {
        (Unserved::Removed { since }, Some(stable)) => (
            format!("1.{since} removed it"),
            format!("use {stable}, through a value or a newer release of the chart; {other_version}"),
        ),
        (Unserved::Removed { since }, None) => (format!("1.{since} removed it, and no API replaces it"), turn_off),
        (Unserved::NotYet { first }, _) => (format!("1.{first} added it"), turn_off),
        (Unserved::NeverExisted, stable) => (
            "no version of Kubernetes has had it".to_owned(),
            match stable {
                Some(stable) => format!("write its apiVersion as {stable}"),
                None => "correct its apiVersion or its kind; `kubectl api-resources` lists them".to_owned(),
            },
        ),
        (Unserved::OffByDefault, _) => (
            "alpha and newer beta APIs are off unless a cluster turns them on".to_owned(),
            format!("if your clusters serve it, say so with `--api-versions {api}` or `apiVersions` in kptfile"),
        ),
    };
    let message = format!("Kubernetes 1.{minor} does not serve {api} {kind}");
    let mut finding =
        Finding::error(CheckId::ApiRemoved, release.id(object), message).detail("because", evidence).help(help);
    if why == Unserved::OffByDefault {
        finding.severity = Severity::Note;
    } else if chooses_by_asking(release, object) {
        finding.severity = Severity::Note;
        finding =
            finding.detail("unless", "the template chooses otherwise once it can ask a real cluster for its APIs");
        finding = finding.help("`crdpack rehearse` installs it on a real API server");
    } else if !object.is_installed() {
        finding.severity = Severity::Warning;
    }
    Some(finding.at(release.locate(object, &["apiVersion"])))
}

/// Without a cluster, Helm tells a template that removed API versions exist, and that no kind does.
fn chooses_by_asking(release: &Release<'_>, object: &Object) -> bool {
    let Some(template) = release.template_of(object) else { return false };
    let asks_about_it = |text: &str| {
        text.lines().any(|line| line.contains(ASKS_CLUSTER) && line.contains(&format!("\"{}/", object.group())))
    };
    let is_written_out = template.contains(object.api_version());
    asks_about_it(template) || (!is_written_out && release.chart.is_some_and(|chart| chart.any_template(asks_about_it)))
}
