//! `package-unverified`: a package that could not be checked, which must not pass for one that was.

use std::collections::BTreeMap;

use super::UmbrellaPackage;
use crate::gitops::declared::Obstacle;
use crate::k8s::{Object, ObjectRef};
use crate::report::{CheckId, Finding, Location, Severity};
use crate::util::error::help_of;
use crate::util::text;

const ID: CheckId = CheckId::PackageUnverified;
/// The kind of what a finding is about, where that is a file or a folder.
pub const PATH: &str = "Path";
pub const GIVE_THE_VALUES: &str =
    "give the real values: a Secret in plain text with --existing, or a helmfile's secrets as decrypted files";

pub fn stopped(package: &UmbrellaPackage<'_>, obstacle: &Obstacle) -> Finding {
    let id = package.deployment.object.id();
    package.owns(match obstacle {
        Obstacle::Unknown(error) => explain(Finding::warning(ID, id, "this package is not verified"), error),
        Obstacle::Fatal(error) => {
            let message =
                format!("this package is not verified, and {} will fail to install it", package.deployment.controller);
            explain(Finding::error(ID, id, message), error)
        }
    })
}

pub fn not_compared(package: &UmbrellaPackage<'_>, error: &anyhow::Error) -> Finding {
    let message = "this package's CRDs and pins are not verified against its upstream";
    package.owns(explain(Finding::warning(ID, package.deployment.object.id(), message), error))
}

/// For a Kustomization, an Application or the like, whose objects are out of reach.
pub fn not_followed(object: &Object, why: &str) -> Finding {
    Finding::note(ID, object.id(), format!("what this {} installs is not verified", object.kind()))
        .detail("cause", why)
        .help(match object.kind() {
            "ApplicationSet" => "pipe the output of `argocd appset generate -o yaml` to `crdpack verify - --umbrella`",
            _ => "build it, and pipe the result to `crdpack verify --manifests -`",
        })
        .at(Location::file(&object.origin.file))
}

/// For one whose files are in the repository, and could not be built.
pub fn not_built(object: &Object, obstacle: &Obstacle) -> Finding {
    let (id, kind) = (object.id(), object.kind());
    let finding = match obstacle {
        Obstacle::Unknown(error) => {
            explain(Finding::warning(ID, id, format!("what this {kind} installs is not verified")), error)
        }
        Obstacle::Fatal(error) => explain(Finding::error(ID, id, format!("this {kind} cannot be built")), error),
    };
    finding.at(Location::file(&object.origin.file))
}

/// For a file or a kustomization that nothing else applies, and that could not be read here.
pub fn not_read(path: &str, error: &anyhow::Error) -> Finding {
    let path = if path.is_empty() { "." } else { path };
    let message = "the objects at this path are not verified";
    explain(Finding::warning(ID, ObjectRef::other(PATH, path), message), error).at(Location::file(path))
}

/// For a pattern, a selector or a generator that gives nothing, which is seldom meant.
pub fn unmatched(object: &Object, cause: &str, help: &str) -> Finding {
    Finding::warning(ID, object.id(), format!("a part of this {} gives nothing to verify", object.kind()))
        .detail("cause", cause)
        .help(help)
        .at(Location::file(&object.origin.file))
}

pub fn without_plugin(application: &Object) -> Finding {
    Finding::note(ID, application.id(), "what this Application's plugin does beyond kustomize is not verified")
        .cause("what the plugins of these Applications do beyond kustomize is not verified")
        .help("if it only runs `kustomize build --enable-helm`, there is nothing to do")
        .at(Location::file(&application.origin.file))
}

/// `explained` names the findings that the stand-ins may have caused.
pub fn with_stand_ins(package: &UmbrellaPackage<'_>, why: &str, explained: &[String]) -> Finding {
    let id = package.deployment.object.id();
    let finding = match explained {
        [] => Finding::note(ID, id, "this package is checked without its secret values").detail("cause", why),
        _ => Finding::warning(ID, id, "this package is not verified, since a stand-in may be why it fails")
            .detail("cause", why)
            .detail("fails", text::some_of(explained, 4)),
    };
    package.owns(finding.help(GIVE_THE_VALUES))
}

/// For a package that is an umbrella itself.
pub fn nested(package: &UmbrellaPackage<'_>, objects: &[&Object]) -> Option<Finding> {
    let message = format!("this package renders {}, whose charts were not looked at", kinds(objects));
    let finding = Finding::note(ID, objects.first()?.id(), message);
    Some(package.owns(finding.help("run `crdpack verify --umbrella` on its chart, with its values")))
}

/// "2 Applications, 1 ApplicationSet".
pub fn kinds(objects: &[&Object]) -> String {
    let mut counts = BTreeMap::new();
    objects.iter().for_each(|object| *counts.entry(object.kind()).or_default() += 1);
    text::some_of(counts.into_iter().map(|(kind, number)| text::count(number, kind)), usize::MAX)
}

fn explain(finding: Finding, error: &anyhow::Error) -> Finding {
    let help = help_of(error).unwrap_or("correct the cause, and run again");
    finding.detail("cause", format!("{error:#}")).help(help)
}

/// For a package of which only the release to upgrade to, if any, could be rendered.
pub fn old_side(
    package: &UmbrellaPackage<'_>,
    (Obstacle::Unknown(error) | Obstacle::Fatal(error)): &Obstacle,
) -> Finding {
    let finding =
        Finding::warning(ID, package.deployment.object.id(), "this package is not verified in the old umbrella");
    let mut finding = package.owns(explain(finding, error));
    finding.help = format!("give its old chart with `--old-package {}=DIR`, or correct the cause", package.name);
    finding
}

/// What stopped the old umbrella does not stop the upgrade.
pub fn in_old_umbrella(finding: &Finding) -> Finding {
    let message = "this could not be built in the old umbrella, so what it installs is not compared".to_owned();
    Finding { severity: Severity::Warning, message, ..finding.clone() }
}

/// For a plain `diff` of two umbrellas, which would otherwise find nothing wrong.
pub fn not_compared_without_umbrella(old: &[Object], new: &[Object]) -> Option<Finding> {
    let inputs = |objects: &[Object]| -> Vec<_> {
        objects.iter().map(|it| (it.id(), ["spec", "data", "stringData"].map(|key| it.value[key].clone()))).collect()
    };
    let nested = super::nested(new);
    let first = nested.first()?;
    let severity = if inputs(old) == inputs(new) { Severity::Note } else { Severity::Warning };
    let message = format!("this release has {}, whose charts were not looked at", kinds(&nested));
    Some(Finding::new(severity, ID, first.id(), message).help("pass --umbrella to compare what each deploys"))
}
