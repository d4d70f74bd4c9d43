//! `crdpack apply`: preflight, server-side apply of the CRDs, and a wait until they are Established. It never deletes.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use rayon::prelude::*;

use super::preflight::{self, Claim, Desired, Purpose, REJECTED, Shipped, Subject, Survey, managers};
use crate::cluster::{Cluster, Refusal, Resource, refusal};
use crate::context::{Context, Outcome};
use crate::crd;
use crate::error::{Help, problem};
use crate::kube::{Lookup, Object};
use crate::report::{Finding, Report, Severity};
use crate::text;

const POLL: Duration = Duration::from_millis(200);
/// A controller may write a CRD's status or caBundle between our read and our write.
const HANDOVER_ATTEMPTS: usize = 5;

#[derive(Debug, Clone, Copy)]
pub struct ApplyOptions {
    pub dry_run: bool,
    pub take_ownership: bool,
    pub allow_data_loss: bool,
    pub timeout: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Action {
    Create,
    Update,
    Adopt,
    Nothing,
}

pub fn run(context: &Context, subject: &Subject, options: ApplyOptions) -> Result<Outcome> {
    let survey = Survey::take(context, subject)?;
    let ApplyOptions { take_ownership, allow_data_loss, .. } = options;
    let mut findings = preflight::findings(&survey, Purpose::Apply { take_ownership, allow_data_loss });
    let tried = preflight::dry_run(&survey)?;
    if let Some((_, forbidden)) = tried.forbidden.into_iter().next() {
        return Err(forbidden);
    }
    findings.extend(tried.rejections);
    if findings.iter().any(|finding| finding.severity == Severity::Error) {
        context.note("no CRD was applied");
        return Report::from(findings).print(context);
    }

    let step = |shipped: &Shipped<'_>| {
        let desired = Desired::new(&survey, shipped);
        let action = Action::of(shipped, &desired);
        if action != Action::Nothing && !options.dry_run {
            write(&subject.cluster, shipped, &desired)?;
        }
        Ok(action)
    };
    let actions: Vec<Action> = (survey.shipped.par_iter().map(step).collect::<Result<_>>())
        .help("some CRDs may be applied already; running `crdpack apply` again is safe")?;
    let changed = text::count(actions.iter().filter(|action| **action != Action::Nothing).count(), "CRD");
    if options.dry_run {
        context.note(format!("this was a dry run: {changed} would be applied"));
    } else {
        findings.extend(await_established(&survey, options.timeout)?);
        context.status("Applied", format!("{changed} of {}", survey.shipped.len()));
    }
    let words = actions.iter().map(|action| action.word(options.dry_run)).collect();
    let mut report = preflight::report(&survey, findings, "action", words);
    report.data.insert("dryRun".to_owned(), options.dry_run.into());
    // Its warnings are about what a flag has just asked for, and the CRDs are applied.
    report.print(&Context { strict: false, ..context.clone() })
}

impl Action {
    fn of(shipped: &Shipped<'_>, desired: &Desired) -> Self {
        let Some(live) = shipped.live() else { return Self::Create };
        if shipped.claim != Claim::ThisRelease && shipped.is_rendered() {
            Self::Adopt
        } else if desired.changes(shipped) || !managers::others_of(&live, managers::VERSIONS).is_empty() {
            Self::Update
        } else {
            Self::Nothing
        }
    }

    fn word(self, dry_run: bool) -> &'static str {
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

fn write(cluster: &Cluster, shipped: &Shipped<'_>, desired: &Desired) -> Result<()> {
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
fn await_established(survey: &Survey<'_>, timeout: Duration) -> Result<Vec<Finding>> {
    let deadline = Instant::now() + timeout;
    let mut findings = Vec::new();
    for name in survey.shipped.iter().map(|shipped| shipped.crd.name()) {
        loop {
            let live = survey.subject.cluster.get(&Resource::crds(), None, name)?;
            match standing(&live.with_context(|| format!("something has deleted the CRD {name}"))?) {
                Standing::Established => break,
                Standing::Refused(reason) => {
                    let finding = Finding::error(REJECTED, crd::id(name), "the API server does not serve this CRD");
                    findings
                        .push(finding.detail("server", reason).help("correct what the server names, and apply again"));
                    break;
                }
                Standing::Pending if Instant::now() < deadline => std::thread::sleep(POLL),
                Standing::Pending => {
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

enum Standing {
    Established,
    Pending,
    Refused(String),
}

fn standing(live: &Object) -> Standing {
    let conditions = live.at(&["status", "conditions"]).items();
    let is_final = |condition: &&serde_json::Value| match (condition["type"].text(), condition["status"].text()) {
        ("NamesAccepted", "False") | ("Terminating", "True") => true,
        ("Established", "False") => condition["reason"] == "InvalidCABundle",
        _ => false,
    };
    if let Some(condition) = conditions.iter().find(is_final) {
        Standing::Refused(format!("{}: {}", condition["reason"].text(), condition["message"].text()))
    } else if conditions.iter().any(|condition| condition["type"] == "Established" && condition["status"] == "True") {
        Standing::Established
    } else {
        Standing::Pending
    }
}
