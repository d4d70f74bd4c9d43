//! Decides which losses are crdpack's fault.

use serde_json::Value;

use super::api::name_of;
use super::charts::{Shape, Source, definitions};
use super::data::{Item, fields_of, namesake};
use super::limits::Limit;
use super::promises::{Breach, is_from};
use super::steps::{Action, Deploy, Sequence};
use super::world::{Loss, Record, World};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Limit(Limit),
    /// The operator forced `apply` past a refusal that named the loss.
    Forced,
    /// `preflight`, run just before, fails and names the loss.
    NamedByPreflight,
    /// The same step loses it with upstream's chart too.
    UpstreamToo,
    Unexcused,
}

/// What went wrong, in few enough classes that one shrunk example of each is worth having.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    LostObject,
    LostField,
    LostCaBundle,
    Breach(Breach),
}

#[derive(Clone)]
pub struct Outcome {
    pub record: Record,
    /// One for each loss.
    pub verdicts: Vec<Verdict>,
    /// With the index of the step, earliest first.
    pub faults: Vec<(usize, Fault)>,
}

impl Outcome {
    pub fn step_of(&self, fault: Fault) -> Option<usize> {
        self.faults.iter().find(|(_, found)| *found == fault).map(|(index, _)| *index)
    }
}

/// Plays the sequence, and plays it again only where a loss has no plainer excuse.
pub fn judge(world: &World, sequence: &Sequence) -> Outcome {
    let (shape, steps): (_, Vec<_>) = (sequence.shape, sequence.steps.iter().copied().map(Some).collect());
    let record = world.play(shape, &steps, &[]);
    let mut verdicts: Vec<Option<Verdict>> =
        record.losses.iter().map(|loss| plain_verdict(world, shape, loss)).collect();
    let open_steps = |verdicts: &[Option<Verdict>]| -> Vec<usize> {
        record
            .losses
            .iter()
            .zip(verdicts)
            .filter(|(_, verdict)| verdict.is_none())
            .map(|(loss, _)| loss.index)
            .collect()
    };

    let open = open_steps(&verdicts);
    if let Some(&last) = open.last() {
        let findings = world.play(shape, &steps[..=last], &open).preflights;
        for (loss, verdict) in record.losses.iter().zip(&mut verdicts) {
            if findings.iter().any(|(index, finding)| *index == loss.index && names(finding, loss)) {
                verdict.get_or_insert(Verdict::NamedByPreflight);
            }
        }
    }
    let mut breaches = record.breaches.clone();
    let stuck = breaches.iter().filter(|(_, breach)| *breach == Breach::Stuck).map(|(index, _)| *index);
    if let Some(last) = open_steps(&verdicts).into_iter().chain(stuck).max() {
        let twin = world.play(shape, &sequence.twin()[..=last], &[]);
        for (loss, verdict) in record.losses.iter().zip(&mut verdicts) {
            if twin.losses.iter().any(|other| includes(other, loss)) {
                verdict.get_or_insert(Verdict::UpstreamToo);
            }
        }
        breaches.retain(|(index, breach)| *breach != Breach::Stuck || !twin.stuck.contains(index));
    }

    let verdicts: Vec<Verdict> = verdicts.into_iter().map(|verdict| verdict.unwrap_or(Verdict::Unexcused)).collect();
    let unexcused = record.losses.iter().zip(&verdicts).filter(|(_, verdict)| **verdict == Verdict::Unexcused);
    let mut faults: Vec<(usize, Fault)> = unexcused.map(|(loss, _)| (loss.index, fault_of(&loss.item))).collect();
    faults.extend(breaches.into_iter().map(|(index, breach)| (index, Fault::Breach(breach))));
    faults.sort();
    Outcome { record, verdicts, faults }
}

fn fault_of(item: &Item) -> Fault {
    match item {
        Item::Object => Fault::LostObject,
        Item::Field(_) => Fault::LostField,
        Item::CaBundle => Fault::LostCaBundle,
    }
}

fn plain_verdict(world: &World, shape: Shape, loss: &Loss) -> Option<Verdict> {
    if let Some(limit) = Limit::of(loss, shape, &world.charts) {
        Some(Verdict::Limit(limit))
    } else if loss.forced_past.iter().any(|finding| names(finding, loss)) {
        Some(Verdict::Forced)
    } else if breaks_a_promise(shape, loss) {
        Some(Verdict::Unexcused)
    } else {
        None
    }
}

/// What a package promises with no crdpack at the cluster, so neither upstream nor `preflight` is an excuse.
fn breaks_a_promise(shape: Shape, loss: &Loss) -> bool {
    match (loss.step.action, &loss.item) {
        (Action::Deploy(Deploy { source: Source::Package, .. }), Item::Object) => true,
        (Action::Deploy(Deploy { source: Source::Package, version, .. }), Item::Field(_)) => {
            shape.recipe().moves_crds && is_plainly_newer(&loss.crd, version)
        }
        (Action::Uninstall, _) => true,
        _ => false,
    }
}

/// The live CRD is from a later version, and shows it: by the keeper's stamp, or by having every field and more.
fn is_plainly_newer(live: &Value, version: u8) -> bool {
    let fields = fields_of(live);
    let has_all = namesake(&definitions(version), live).is_some_and(|crd| fields.is_superset(&fields_of(crd)));
    let is_stamped = live["metadata"]["annotations"].get("crdpack.dev/chart").is_some();
    is_from(live, version + 1) && (has_all || is_stamped)
}

fn names(finding: &Value, loss: &Loss) -> bool {
    let is_about_it = finding["object"].as_str().is_some_and(|object| object.ends_with(name_of(&loss.crd)));
    let is_the_reason = match (&loss.item, finding["check"].as_str().unwrap()) {
        (Item::Field(field), "crd-data-loss") => finding.to_string().contains(&format!("spec.{field}")),
        (Item::Field(_), "crd-downgrade") | (Item::Object, "crd-deleted") => true,
        _ => false,
    };
    finding["severity"] == "error" && is_about_it && is_the_reason
}

fn includes(whole: &Loss, part: &Loss) -> bool {
    let is_same_crd = name_of(&whole.crd) == name_of(&part.crd);
    whole.index == part.index && is_same_crd && (whole.item == part.item || whole.item == Item::Object)
}
