//! Asks the API server whether it would take each CRD.

use anyhow::Result;
use rayon::prelude::*;

use super::survey::why_unlisted;
use super::{Desired, Shipped, Subject, Survey, untried};
use crate::cluster::{Refusal, admission, refusal};
use crate::helm::render::Secrets;
use crate::report::{CheckId, Finding, Location};

pub const REJECTED: CheckId = CheckId::CrdRejected;

#[derive(Default)]
pub struct CrdDryRun {
    pub rejections: Vec<Finding>,
    /// The CRDs that this user may not even try, with the error that said so.
    pub forbidden: Vec<(crate::k8s::ObjectRef, anyhow::Error)>,
}

pub fn dry_run(survey: &Survey<'_>) -> Result<CrdDryRun> {
    let attempt = |shipped: &Shipped<'_>| {
        let desired = Desired::new(survey, shipped);
        // A dropped stored version has a finding of its own, which says more than the server would.
        let is_worth_asking =
            !shipped.is_left_alone() && desired.changes(shipped) && shipped.dropped_versions().is_empty();
        is_worth_asking.then(|| desired.dry_run(&survey.subject.cluster, shipped.live()).err()).flatten()
    };
    let errors: Vec<Option<anyhow::Error>> = survey.shipped.par_iter().map(attempt).collect();
    let mut outcome = CrdDryRun::default();
    for (shipped, error) in survey.shipped.iter().zip(errors) {
        let Some(error) = error else { continue };
        match refusal(&error) {
            Some(refusal) if refusal.is_forbidden() => outcome.forbidden.push((shipped.crd.id(), error)),
            Some(refusal) => outcome.rejections.push(rejection(survey.subject, shipped, refusal)),
            None => return Err(error),
        }
    }
    Ok(outcome)
}

impl CrdDryRun {
    pub fn into_findings(self) -> Vec<Finding> {
        let forbidden: Vec<_> = self.forbidden.iter().map(|(id, error)| (id.clone(), why_unlisted(error))).collect();
        let help = "a dry run needs the right to patch and create CRDs: run preflight as the user who will upgrade";
        let untried = untried(REJECTED, "be tried in a dry run", &forbidden).map(|it| it.help(help));
        self.rejections.into_iter().chain(untried).collect()
    }
}

fn rejection(subject: &Subject, shipped: &Shipped<'_>, refusal: &Refusal) -> Finding {
    let crd = shipped.crd;
    let reason = admission::shown(&refusal.message, &Secrets::by_key(&subject.values), &subject.chart);
    let help = if crd.is_v1beta1() {
        "Kubernetes 1.22 removed apiextensions.k8s.io/v1beta1: take a newer release of the chart"
    } else if refusal.message.contains("immutable") {
        "a live CRD cannot change this field: keep the old value, or back up its objects and recreate the CRD yourself"
    } else {
        "correct the CRD, or take a release of the chart that suits this cluster"
    };
    Finding::error(REJECTED, crd.id(), "the API server rejects this CRD")
        .detail("server", reason)
        .help(help)
        .at(Location::file(&crd.origin.file))
}
