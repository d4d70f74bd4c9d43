//! `package-unverified`: a package that could not be checked, which must not pass for one that was.

use super::Package;
use crate::deployment::Obstacle;
use crate::error::help_of;
use crate::kube::Object;
use crate::report::{CheckId, Finding, Location};

const ID: CheckId = CheckId::PackageUnverified;

pub fn stopped(package: &Package<'_>, obstacle: &Obstacle) -> Finding {
    let id = package.deployment.object.id();
    package.owns(match obstacle {
        Obstacle::Unknown(error) => explain(Finding::warning(ID, id, "this package is not verified"), error),
        Obstacle::Fatal(error) => {
            explain(Finding::error(ID, id, "this package is not verified, and Flux will fail to install it"), error)
        }
    })
}

pub fn not_compared(package: &Package<'_>, error: &anyhow::Error) -> Finding {
    let message = "this package's CRDs and pins are not verified against its upstream";
    package.owns(explain(Finding::warning(ID, package.deployment.object.id(), message), error))
}

/// For each Flux Kustomization, by which an umbrella installs a package that is no chart.
pub fn kustomizations(objects: &[Object]) -> impl Iterator<Item = Finding> {
    objects.iter().filter(|object| object.is("kustomize.toolkit.fluxcd.io", "Kustomization")).map(|object| {
        Finding::note(ID, object.id(), "what this Kustomization installs is not verified")
            .help("build it, and pipe the result to `crdpack verify --manifests -`")
            .at(Location::file(&object.origin.file))
    })
}

fn explain(finding: Finding, error: &anyhow::Error) -> Finding {
    let help = help_of(error).unwrap_or("correct the cause, and run again");
    finding.detail("cause", format!("{error:#}")).help(help)
}
