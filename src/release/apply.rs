//! Writes CRDs to a cluster, and waits until they are Established.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};

use super::preflight::{Claim, Desired, REJECTED, Shipped, Survey, managers};
use crate::cluster::{Cluster, Refusal, Resource, refusal};
use crate::crd;
use crate::k8s::{Lookup, Object};
use crate::report::Finding;
use crate::util::error::problem;

const POLL: Duration = Duration::from_millis(200);
/// A controller may write a CRD's status or caBundle between our read and our write.
const HANDOVER_ATTEMPTS: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Create,
    Update,
    Adopt,
    Nothing,
}

impl Action {
    pub fn of(shipped: &Shipped<'_>, desired: &Desired) -> Self {
        if shipped.is_left_alone() {
            return Self::Nothing;
        }
        let Some(live) = shipped.live() else { return Self::Create };
        if shipped.claim != Claim::ThisRelease && shipped.is_rendered() {
            Self::Adopt
        } else if desired.changes(shipped) || !managers::others_of(&live, managers::VERSIONS).is_empty() {
            Self::Update
        } else {
            Self::Nothing
        }
    }

    pub fn word(self, dry_run: bool) -> &'static str {
        match (self, dry_run) {
            (Self::Create, false) => "created",
            (Self::Create, true) => "would be created",
            (Self::Update, false) => "updated",
            (Self::Update, true) => "would be updated",
            (Self::Adopt, false) => "adopted",
            (Self::Adopt, true) => "would be adopted",
            (Self::Nothing, _) => "unchanged",
        }
    }
}

pub fn write(cluster: &Cluster, shipped: &Shipped<'_>, desired: &Desired) -> Result<()> {
    let mut live = shipped.live().map(|live| live.object().clone());
    for attempt in 1..=HANDOVER_ATTEMPTS {
        let Some(current) = &live else { break };
        let Some(entries) = managers::handed_to_helm(current, &desired.0) else { break };
        match cluster.set_managed_fields(&Resource::crds(), current, &entries) {
            Ok(()) => break,
            Err(error) if attempt < HANDOVER_ATTEMPTS && refusal(&error).is_some_and(Refusal::is_conflict) => {
                live = cluster.get(&Resource::crds(), None, shipped.crd.name())?;
            }
            Err(error) => return Err(error),
        }
    }
    desired.apply(cluster)
}

/// Gives a finding for each CRD that the API server has stored but will not serve.
pub fn await_established(survey: &Survey<'_>, timeout: Duration) -> Result<Vec<Finding>> {
    let deadline = Instant::now() + timeout;
    let mut findings = Vec::new();
    for name in survey.shipped.iter().filter(|shipped| !shipped.is_left_alone()).map(|shipped| shipped.crd.name()) {
        loop {
            let live = survey.subject.cluster.get(&Resource::crds(), None, name)?;
            match standing(&live.with_context(|| format!("something has deleted the CRD {name}"))?) {
                CrdState::Established => break,
                CrdState::Refused(reason) => {
                    let finding = Finding::error(REJECTED, crd::id(name), "the API server does not serve this CRD");
                    findings
                        .push(finding.detail("server", reason).help("correct what the server names, and apply again"));
                    break;
                }
                CrdState::Pending if Instant::now() < deadline => std::thread::sleep(POLL),
                CrdState::Pending => {
                    return Err(problem(
                        format!("the CRD {name} is applied, but not Established after {} seconds", timeout.as_secs()),
                        format!("see why with `kubectl describe crd {name}`, or wait longer with --timeout"),
                    ));
                }
            }
        }
    }
    Ok(findings)
}

pub enum CrdState {
    Established,
    Pending,
    Refused(String),
}

pub fn standing(live: &Object) -> CrdState {
    let conditions = live.at(&["status", "conditions"]).items();
    let is_final = |condition: &&serde_json::Value| match (condition["type"].text(), condition["status"].text()) {
        ("NamesAccepted", "False") | ("Terminating", "True") => true,
        ("Established", "False") => condition["reason"] == "InvalidCABundle",
        _ => false,
    };
    if let Some(condition) = conditions.iter().find(is_final) {
        CrdState::Refused(format!("{}: {}", condition["reason"].text(), condition["message"].text()))
    } else if conditions.iter().any(|condition| condition["type"] == "Established" && condition["status"] == "True") {
        CrdState::Established
    } else {
        CrdState::Pending
    }
}
