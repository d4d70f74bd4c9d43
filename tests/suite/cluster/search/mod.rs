//! Plays random histories twice on a real API server, with upstream's charts and with their packages.
//!
//! `CRDPACK_SEQUENCES` says how many, and `CRDPACK_SEED` the first seed. `--nocapture` shows the progress.

mod api;
mod charts;
mod history;
mod oracle;
mod side;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use base64::Engine;

use crate::support::{random, tools};
use api::{Api, CRDS, name_of};
use charts::Charts;
use history::History;
use oracle::{Event, Fault, Game};
use side::Side;

const TAGS: [&str; 2] = ["theirs", "packed"];
/// CI plays a few of the first thousand seeds, which depend on the commit.
const IN_CI: u64 = 20;

struct World {
    api: Api,
    charts: Charts,
    helms: [PathBuf; 2],
    ca_bundle: String,
}

impl World {
    fn start(edit_keeper: fn(&str) -> String) -> Option<Self> {
        let (helms, api) = (tools::helms()?, Api::start()?);
        TAGS.iter().for_each(|tag| Side::prepare(&api, tag));
        let pem = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
        let ca_bundle = base64::engine::general_purpose::STANDARD.encode(pem);
        // Helm is short-lived, so collecting its garbage only costs time.
        let project = api.plane.project().env("GOGC", "off").env("GOMAXPROCS", "1");
        Some(Self { api, charts: Charts::new(project, edit_keeper), helms, ca_bundle })
    }

    /// Prints what led to a fault.
    fn play(&self, seed: u64) -> (Vec<Event>, Option<Fault>) {
        let history = History::of_seed(seed);
        let helm = &self.helms[usize::from(history.is_helm4)];
        let [upstream, package] = TAGS.map(|tag| Side::new(tag, &self.api, &self.charts, helm, &history));
        // Deleting the whole collection would leave the custom resources in etcd.
        self.api.list(CRDS).iter().for_each(|crd| self.api.delete(&format!("{CRDS}/{}", name_of(crd))));
        [&upstream, &package].iter().for_each(|side| side.clear_namespaces());
        assert!(self.api.settled_crds().is_empty());

        let (events, log) = (Vec::new(), Vec::new());
        let mut game = Game { upstream, package, ca_bundle: &self.ca_bundle, events, log, has_overwritten: false };
        let fault = game.play().err();
        println!("seed {seed}: {:?}", game.events);
        if let Some((fault, what)) = &fault {
            let History { family, is_helm4, installer, has_few_rights, used, .. } = &history;
            println!("FAULT in seed {seed}: {fault:?}: {what}\n{family:?}");
            println!("Helm 4: {is_helm4}, {installer:?}, few rights: {has_few_rights}, used: {used:?}");
            println!("{}", game.log.join("\n"));
        }
        (game.events, fault.map(|(fault, _)| fault))
    }
}

fn seeds() -> Range<u64> {
    let setting = |name: &str| Some(std::env::var(name).ok()?.parse::<u64>().expect("a number"));
    let first = setting("CRDPACK_SEED").unwrap_or(random::of_commit() as u64 % (1000 / IN_CI) * IN_CI);
    first..first + setting("CRDPACK_SEQUENCES").unwrap_or(IN_CI)
}

#[test]
fn a_package_does_what_upstreams_chart_does() {
    let world = need!(World::start(str::to_owned));
    let mut events: BTreeMap<Event, u64> = BTreeMap::new();
    let mut failed: BTreeMap<Fault, Vec<u64>> = BTreeMap::new();
    for seed in seeds() {
        let (happened, fault) = world.play(seed);
        happened.into_iter().for_each(|event| *events.entry(event).or_default() += 1);
        fault.into_iter().for_each(|fault| failed.entry(fault).or_default().push(seed));
    }
    println!("seeds {:?}: {events:?}", seeds());
    assert!(failed.is_empty(), "these seeds fail: {failed:?}; play one with CRDPACK_SEED=N CRDPACK_SEQUENCES=1");
    // Histories that never reach the keeper would prove nothing.
    let (deployed, played) = (events.get(&Event::Deployed).copied().unwrap_or(0), seeds().count() as u64);
    assert!(played < IN_CI || deployed >= played, "only {deployed} packages were deployed");
}

#[test]
fn without_its_stops_the_keeper_loses_what_upstream_keeps() {
    let without_stops = |keeper: &str| {
        assert!(keeper.contains("{{- fail "), "{keeper}");
        keeper.replace("{{- fail ", "{{- $_ := ")
    };
    let world = need!(World::start(without_stops));
    // Seed 25 is the first with such a loss today.
    assert!((25..125).any(|seed| world.play(seed).1 == Some(Fault::LostData)), "the search found no loss");
}
