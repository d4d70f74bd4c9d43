//! `package-order` for a custom resource of the umbrella's own, whose CRD comes from one of its packages.

use std::collections::BTreeSet;

use super::package_order::{belongs_to_a_controller, providers};
use super::{CustomResource, Umbrella, UmbrellaPackage};
use crate::gitops::argocd::{self, Application};
use crate::gitops::declared::Key;
use crate::k8s::Object;
use crate::report::{CheckId, Finding, Location};

const ID: CheckId = CheckId::PackageOrder;

pub struct OwnResource<'a> {
    pub resource: CustomResource,
    pub applied_by: AppliedBy<'a>,
    /// The packages that are ready before it is applied.
    pub comes_after: Vec<Key<'a>>,
    /// The packages that cannot start while it fails.
    pub holds_back: Vec<Key<'a>>,
}

#[derive(Clone, Copy)]
pub enum AppliedBy<'a> {
    /// It is in the umbrella chart.
    Helm,
    /// A Flux Kustomization or an Argo CD Application.
    Controller(&'a Object),
    Unknown,
}

pub fn check(umbrella: &Umbrella<'_>) -> Vec<Finding> {
    let (mut findings, mut causes) = (Vec::new(), BTreeSet::new());
    for own in umbrella.own_resources.iter().filter(|own| !belongs_to_a_controller(&own.resource)) {
        let providers = providers(umbrella, &own.resource).map(|(_, package)| package);
        let providers: Vec<&UmbrellaPackage<'_>> =
            providers.filter(|it| it.deployment.remote_cluster.is_none()).collect();
        let is_in_time = |it: &&UmbrellaPackage<'_>| {
            // One sync applies CRDs before the rest.
            matches!(own.applied_by, AppliedBy::Controller(owner) if std::ptr::eq(owner, it.deployment.object))
                || (own.comes_after.contains(&it.deployment.key()) && !own.holds_back.contains(&it.deployment.key()))
        };
        let Some(provider) = providers.first().filter(|_| !providers.iter().any(is_in_time)) else { continue };
        // One remedy serves all that a Kustomization or an Application needs of a package.
        if let AppliedBy::Controller(owner) = own.applied_by
            && !causes.insert((owner.id(), provider.name))
        {
            continue;
        }
        findings.extend(finding(own, provider).map(|finding| finding.at(Location::file(&own.resource.file))));
    }
    findings
}

fn finding(own: &OwnResource<'_>, provider: &UmbrellaPackage<'_>) -> Option<Finding> {
    let (id, name) = (own.resource.id.clone(), provider.name);
    let cause = format!("the {} CRD comes from {name}", id.kind);
    let is_stuck = own.holds_back.contains(&provider.deployment.key());
    let help = if Application::new(provider.deployment.object).is_some() {
        format!(
            "annotate the resource `{}: SkipDryRunOnMissingResource=true`, and give it, or its Application, a higher `{}` than {name}",
            crate::crd::ARGO_SYNC_OPTIONS,
            argocd::SYNC_WAVE
        )
    } else if matches!(own.applied_by, AppliedBy::Helm) {
        format!("move the resource into a package that depends on {name}")
    } else {
        format!(
            "apply the resource from a Kustomization whose `dependsOn` names that of {name}, and give that one `wait: true`"
        )
    };
    let finding = match own.applied_by {
        AppliedBy::Controller(owner) if is_stuck => Finding::error(
            ID,
            id,
            format!("{} cannot be applied to a new cluster: {cause}, which waits for it", owner.id()),
        ),
        // The controller tries again.
        AppliedBy::Controller(owner) => {
            Finding::note(ID, id, format!("{} may fail at first: {cause}, which it does not wait for", owner.id()))
        }
        AppliedBy::Helm if is_stuck => Finding::error(ID, id, format!("the umbrella's first install fails: {cause}")),
        AppliedBy::Unknown if is_stuck => {
            Finding::warning(ID, id, format!("{cause}, so the two cannot be applied to a new cluster together"))
        }
        AppliedBy::Helm | AppliedBy::Unknown => return None,
    };
    Some(finding.help(help))
}
