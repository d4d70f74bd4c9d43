//! Plays random sequences of what operators do on a real API server, and looks for one that loses data.
//!
//! An upgrade to a package must also keep the promises in [`promises`].
//!
//! `CRDPACK_SEQUENCES` says how many, and `CRDPACK_SEED` the first seed. `CRDPACK_SHRINKS` says how many
//! failures of each class are shrunk, and `--nocapture` shows the progress.

mod api;
mod charts;
mod data;
mod history;
mod limits;
mod oracle;
mod promises;
mod shrink;
mod steps;
mod world;

use std::collections::{BTreeMap, BTreeSet};

use charts::Charts;
use oracle::{Fault, Outcome, judge};
use shrink::shrink;
use steps::Sequence;
use world::World;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

fn describe(seed: u64, fault: Fault, sequence: &Sequence, outcome: &Outcome) -> String {
    let index = outcome.step_of(fault).unwrap();
    let mut lines = vec![format!("seed {seed}, shape {:?}: {fault:?} at step {index}", sequence.shape)];
    for (index, step) in sequence.steps[..=index].iter().enumerate() {
        lines.push(format!("  {index}: Helm {:?}, release {}, {:?}", step.helm, step.release.name(), step.action));
        let logged = outcome.record.log.iter().filter(|(at, _)| *at == index);
        lines.extend(logged.map(|(_, line)| format!("       {line}")));
    }
    lines.join("\n")
}

#[test]
fn no_sequence_loses_data() {
    let world = need!(World::start(Charts::new(str::to_owned)));
    let (first, count) = (setting("CRDPACK_SEED", 0), setting("CRDPACK_SEQUENCES", 30));
    let (mut upgrades, mut verdicts) = (0, BTreeMap::new());
    let mut failed: BTreeMap<Fault, Vec<u64>> = BTreeMap::new();
    for seed in first..first + count {
        let sequence = Sequence::of_seed(seed);
        let outcome = judge(&world, &sequence);
        println!("seed {seed}: {:?}, {} steps, {:?}", sequence.shape, sequence.steps.len(), outcome.verdicts);
        upgrades += outcome.record.upgrades as u64;
        for verdict in &outcome.verdicts {
            *verdicts.entry(*verdict).or_insert(0) += 1;
        }
        for fault in outcome.faults.iter().map(|(_, fault)| *fault).collect::<BTreeSet<_>>() {
            let seeds = failed.entry(fault).or_default();
            seeds.push(seed);
            // Shrinking is costly, and later faults of a class often have the same cause.
            if seeds.len() as u64 <= setting("CRDPACK_SHRINKS", 1) {
                let (short, outcome) = shrink(&world, &sequence, &outcome, fault);
                println!("{}", describe(seed, fault, &short, &outcome));
            } else {
                println!("{}", describe(seed, fault, &sequence, &outcome));
            }
        }
    }
    println!("{count} sequences, {upgrades} upgrades to a package; losses: {verdicts:?}");
    assert!(failed.is_empty(), "these seeds fail: {failed:?}; play one with CRDPACK_SEED=N CRDPACK_SEQUENCES=1");
    // Sequences that never reach the keeper would lose nothing.
    assert!(count < 30 || upgrades >= count, "only {upgrades} upgrades to a package went through");
}

#[test]
fn without_its_guards_the_keeper_loses_data() {
    let (mut world, fault) = (need!(World::start(Charts::new(without_guards))), Fault::LostObject);
    for seed in 0..100 {
        let sequence = Sequence::of_seed(seed);
        let outcome = judge(&world, &sequence);
        if outcome.step_of(fault).is_some() {
            let (short, outcome) = shrink(&world, &sequence, &outcome, fault);
            println!("{}", describe(seed, fault, &short, &outcome));
            assert!(short.steps.len() <= 3, "the sequence was not shrunk");
            world.charts = Charts::new(str::to_owned);
            assert_eq!(judge(&world, &short).step_of(fault), None, "the guards make no difference");
            return;
        }
    }
    panic!("the search found no loss");
}

/// The keeper still renders its CRDs, but stops nothing.
fn without_guards(keeper: &str) -> String {
    assert!(keeper.contains("{{- fail "), "{keeper}");
    keeper.replace("{{- fail ", "{{- $_ := ")
}
