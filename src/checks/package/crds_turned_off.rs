//! `values-ignored`: values turn off a CRD that a package's `crds/` installs whatever they say.

use crate::checks::Release;
use crate::crd::Crd;
use crate::package::keeper;
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::{count, some_of};

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let crds: Vec<Crd<'_>> = release.crds().filter(|crd| keeper::is_turned_off(*crd)).collect();
    let Some(first) = crds.first() else { return Vec::new() };
    let (severity, effect, help) = if !release.installer.runs_helm() {
        (
            Severity::Error,
            "the keeper stops the render, since Argo CD would apply them",
            "set `skipCrds: true` in the Application, and the value `crdpack.templateCrds=true`",
        )
    } else if release.installer.is_flux() {
        (
            Severity::Warning,
            "the keeper leaves them alone, but Flux writes crds/, even over newer CRDs",
            "set `install.crds: Skip` and `upgrade.crds: Skip` in the HelmRelease",
        )
    } else {
        (
            Severity::Warning,
            "the keeper leaves them alone, but an install writes crds/, and Helm 4 does so even over newer CRDs",
            "install with --skip-crds; under Argo CD, set `skipCrds: true` and the value `crdpack.templateCrds=true`",
        )
    };
    let message = format!("these values turn off {} that the package has in crds/", count(crds.len(), "CRD"));
    let finding = Finding::new(severity, CheckId::ValuesIgnored, first.id(), message)
        .detail("CRDs", some_of(crds.iter().map(|crd| crd.name()), 4))
        .detail("effect", effect)
        .help(help);
    vec![finding.at(release.locate(first, &["metadata", "name"]))]
}
