//! Makes a failing sequence short and plain.

use super::oracle::{Fault, Outcome, judge};
use super::steps::{Action, Deploy, Driver, Sequence};
use super::world::World;

pub fn shrink(world: &World, sequence: &Sequence, outcome: &Outcome, fault: Fault) -> (Sequence, Outcome) {
    let (mut sequence, mut outcome) = (sequence.clone(), outcome.clone());
    loop {
        sequence.steps.truncate(outcome.step_of(fault).unwrap() + 1);
        let mut tries = simpler(&sequence).into_iter().map(|candidate| (judge(world, &candidate), candidate));
        match tries.find(|(outcome, _)| outcome.step_of(fault).is_some()) {
            Some(found) => (outcome, sequence) = found,
            None => return (sequence, outcome),
        }
    }
}

/// The sequence without each one step, and then with each one step made plainer.
fn simpler(sequence: &Sequence) -> Vec<Sequence> {
    let (mut shorter, mut plainer) = (Vec::new(), Vec::new());
    for (index, step) in sequence.steps.iter().enumerate() {
        let mut candidate = sequence.clone();
        candidate.steps.remove(index);
        shorter.extend(Some(candidate).filter(|it| !it.steps.is_empty()));

        let Action::Deploy(deploy) = step.action else { continue };
        let by = Driver::Operator { force: true };
        for plain in
            [Deploy { broken: false, ..deploy }, Deploy { gizmos_off: false, ..deploy }, Deploy { by, ..deploy }]
        {
            if plain != deploy {
                let mut candidate = sequence.clone();
                candidate.steps[index].action = Action::Deploy(plain);
                plainer.push(candidate);
            }
        }
    }
    shorter.extend(plainer);
    shorter
}
