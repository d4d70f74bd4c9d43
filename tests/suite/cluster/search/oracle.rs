//! Plays a history with upstream's charts and with the packages, and compares the two after each step.
//!
//! Upstream's outcome is right. The differences that are allowed are those that docs/crd-lifecycle.md lists, and each is
//! judged by what the clusters hold and by what Helm renders for upstream's chart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::charts::{BUILT_FOR, Chart};
use super::history::{Deploy, Installer, NAMES, Policy, Step};
use super::side::{LIMITED_USER, Side, State, fields_of};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    LostData,
    OtherObjectsDiffer,
    /// A CRD is not what upstream's chart has for these values.
    WrongCrd,
    TouchedWhatIsOff,
    TookAnothersCrd,
    NeedlessStop,
}

/// What is allowed to differ, or why a history ends early.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Deployed,
    StoppedBeforeLoss,
    StoppedBeforeDeletion,
    AskedForOwnership,
    AskedForList,
    AskedToSkipCrds,
    LeftLargerCrd,
    LostToCrdsFolder,
    UpstreamFailed,
}

pub struct Game<'a> {
    pub upstream: Side<'a>,
    pub package: Side<'a>,
    pub ca_bundle: &'a str,
    pub events: Vec<Event>,
    pub log: Vec<String>,
    /// Something has written `crds/` over live CRDs, and with it their marks.
    pub has_overwritten: bool,
}

/// Whether the two sides are still alike enough to go on.
type Verdict = Result<bool, (Fault, String)>;

const NOT_OWNED: &str = "invalid ownership metadata";
const CONFLICT: &str = "Apply failed with";

impl Game<'_> {
    pub fn play(&mut self) -> Result<(), (Fault, String)> {
        for step in &self.upstream.history.steps {
            self.log.push(format!("{step:?}"));
            if !self.step(step)? {
                break;
            }
            self.upstream.store_objects();
            self.package.store_objects();
        }
        Ok(())
    }

    fn step(&mut self, step: &Step) -> Verdict {
        let sides = [&self.upstream, &self.package];
        match *step {
            Step::Deploy(deploy) => return self.deploy(&deploy),
            Step::CreateByHand(release) => sides.iter().for_each(|side| side.create_by_hand(release)),
            Step::Replace => sides.iter().for_each(|side| side.replace()),
            Step::InjectCaBundle => sides.iter().for_each(|side| side.inject(self.ca_bundle)),
            Step::Uninstall(name) => {
                let before = sides.map(Side::state);
                sides.iter().for_each(|side| drop(side.helm(name, &["uninstall", name])));
                no_more_is_lost(&before, &sides.map(Side::state))?;
            }
        }
        Ok(true)
    }

    fn deploy(&mut self, deploy: &Deploy) -> Verdict {
        let (history, charts) = (self.upstream.history, self.upstream.charts);
        let theirs = charts.upstream(&history.family, deploy.release, &self.upstream.group());
        let ours = match deploy.is_packaged {
            true => charts.package(
                &history.family,
                deploy.release,
                &self.package.group(),
                &self.package.namespace(BUILT_FOR),
            ),
            false => charts.upstream(&history.family, deploy.release, &self.package.group()),
        };
        let wanted = self.upstream.rendered_crds(&theirs, deploy);
        let is_install = !self.package.is_installed(deploy.name);
        let at_start = [self.upstream.state(), self.package.state()];
        self.upstream.write_crds_folder(&theirs, deploy);
        self.package.write_crds_folder(&ours, deploy);
        let before = [self.upstream.state(), self.package.state()];
        if no_more_is_lost(&at_start, &before).is_err() {
            self.events.push(Event::LostToCrdsFolder);
            return Ok(false);
        }
        let helm_overwrites = history.installer == Installer::Helm && history.is_helm4 && is_install;
        let flux_overwrites = match history.installer {
            Installer::Flux(policy) => {
                policy == Policy::CreateReplace || (policy == Policy::Create && history.is_helm4)
            }
            _ => false,
        };
        self.has_overwritten |= (helm_overwrites || flux_overwrites) && !at_start[1].crds.is_empty();

        // The operator gives upstream's chart the flags that it asks for, and the package the same.
        let user = format!("--kube-as-user={LIMITED_USER}");
        let mut flags = Vec::from_iter(history.has_few_rights.then_some(user.as_str()));
        let mut theirs_did = self.upstream.deploy(&theirs, deploy, &flags);
        while let Some(flag) = theirs_did.as_ref().err().and_then(|error| remedy(error, &flags)) {
            flags.push(flag);
            theirs_did = self.upstream.deploy(&theirs, deploy, &flags);
        }
        self.log.push(format!("  upstream, with {flags:?}: {theirs_did:?}"));
        let has_failed = |error: &String| !(deploy.broken && error.contains("broken"));
        let they_failed = theirs_did.as_ref().is_err_and(has_failed);
        let owners = NAMES.map(|name| (name, self.package.manifests(name)));
        let turn = Turn { deploy, chart: &ours, wanted: &wanted, helm_overwrites, they_failed };
        let has_deployed = self.deploy_package(&turn, flags)?;

        let after = [self.upstream.state(), self.package.state()];
        if let Err(fault) = no_more_is_lost(&before, &after) {
            self.events.push(Event::LostToCrdsFolder);
            return if helm_overwrites { Ok(false) } else { Err(fault) };
        }
        if they_failed {
            self.events.push(Event::UpstreamFailed);
        }
        if they_failed || !has_deployed || deploy.broken {
            return Ok(has_deployed && !they_failed);
        }
        if after[0].others != after[1].others {
            return Err((Fault::OtherObjectsDiffer, format!("{:?} and {:?}", after[0].others, after[1].others)));
        }
        for (plural, live) in &after[1].crds {
            let earlier = before[1].crds.get(plural);
            let holder = owners.iter().find(|(name, manifests)| {
                let has_it = manifests.last().is_some_and(|(crds, _)| crds.contains(plural));
                *name != deploy.name && has_it && earlier.is_some_and(|crd| owner(crd) == *name)
            });
            let is_theirs_taken = after[0].crds.get(plural).is_some_and(|crd| owner(crd) == deploy.name);
            if holder.is_some() && owner(live) == deploy.name && !is_theirs_taken && !self.has_overwritten {
                return Err((Fault::TookAnothersCrd, plural.clone()));
            }
            self.compare_crd(&turn, plural, earlier, live, after[0].crds.get(plural))?;
        }
        let is_missing = |plural: &&String| after[0].crds.contains_key(*plural) && !after[1].crds.contains_key(*plural);
        if let Some(plural) = wanted.keys().find(is_missing) {
            return Err((Fault::WrongCrd, format!("{plural} is missing")));
        }
        self.events.extend(deploy.is_packaged.then_some(Event::Deployed));
        Ok(true)
    }

    fn compare_crd(
        &mut self,
        turn: &Turn<'_>,
        plural: &str,
        earlier: Option<&Value>,
        live: &Value,
        theirs: Option<&Value>,
    ) -> Result<(), (Fault, String)> {
        let is_untouched = earlier.is_some_and(|earlier| behaviour(earlier) == behaviour(live));
        let Some(wanted) = turn.wanted.get(plural) else {
            let is_fine = is_untouched || earlier.is_none() || turn.helm_overwrites;
            return if is_fine { Ok(()) } else { Err((Fault::TouchedWhatIsOff, plural.to_owned())) };
        };
        if behaviour(live) == behaviour(wanted) || !turn.deploy.is_packaged {
            return Ok(());
        }
        let is_ours = owner(live) == turn.deploy.name;
        if is_untouched && !is_ours && has_only_more_fields(live, wanted) {
            self.events.push(Event::LeftLargerCrd);
            return Ok(());
        }
        // Another release's CRD stays, where upstream's chart has it in crds/ and so does not take it.
        let is_left_by_both =
            !is_ours && !owner(live).is_empty() && theirs.is_none_or(|it| owner(it) != turn.deploy.name);
        if is_untouched && is_left_by_both && self.upstream.history.installer != Installer::ArgoCd {
            return Ok(());
        }
        Err((Fault::WrongCrd, format!("{plural} is {}, and not {}", behaviour(live), behaviour(wanted))))
    }

    /// Runs the installer until it passes, following each stop that is justified. False if one ends the history.
    fn deploy_package(&mut self, turn: &Turn<'_>, mut flags: Vec<&str>) -> Verdict {
        for _ in 0..8 {
            let manifests = self.package.manifests(turn.deploy.name);
            let Err(error) = self.package.deploy(turn.chart, turn.deploy, &flags) else { return Ok(true) };
            self.log.push(format!("  package, with {flags:?}: {error}"));
            if turn.deploy.broken && error.contains("broken") {
                return Ok(true);
            }
            if turn.they_failed {
                return Ok(false);
            }
            let state = self.package.state();
            let named =
                |plural: &&String| error.contains(&format!("{plural}.")) || error.contains(&format!("\"{plural}\""));
            let pairs =
                || state.crds.keys().filter(named).filter_map(|it| Some((it, &state.crds[it], turn.wanted.get(it)?)));
            let is_real = if error.contains("would lose") {
                self.events.push(Event::StoppedBeforeLoss);
                let is_lost = |(plural, live, wanted): (&String, &Value, &Value)| {
                    let dropped = &fields_of(live) - &fields_of(wanted);
                    dropped.iter().any(|field| state.data.contains(&format!("{plural}.{field}")))
                };
                if pairs().any(is_lost) {
                    return Ok(false);
                }
                false
            } else if error.contains("in which objects may be stored") || error.contains("storedVersions") {
                self.events.push(Event::StoppedBeforeLoss);
                if pairs().any(|(_, live, wanted)| drops_stored_version(live, wanted)) || turn.helm_overwrites {
                    return Ok(false);
                }
                false
            } else if let Some(command) = error.split('`').find(|part| part.starts_with("kubectl annotate ")) {
                self.events.push(Event::StoppedBeforeDeletion);
                self.package.charts.project.exec("sh", &["-c", command]).ok();
                let was_rendered = |plural: &String| manifests.iter().any(|(crds, _)| crds.contains(plural));
                state.crds.keys().filter(named).all(was_rendered)
            } else if let Some(flag) = remedy(&error, &flags) {
                self.events.push(Event::AskedForOwnership);
                flags.push(flag);
                pairs().any(|(_, live, wanted)| behaviour(live) != behaviour(wanted))
                    || turn.helm_overwrites && error.contains(CONFLICT)
            } else if error.contains("cannot list resource") {
                self.events.push(Event::AskedForList);
                flags.retain(|flag| !flag.contains(LIMITED_USER));
                let is_move = manifests.iter().any(|(_, is_package)| !is_package);
                let drops_field = pairs().any(|(_, live, wanted)| !fields_of(live).is_subset(&fields_of(wanted)));
                drops_field || (is_move && error.contains("\"customresourcedefinitions\""))
            } else if error.contains("crdpack.templateCrds=true") {
                self.events.push(Event::AskedToSkipCrds);
                flags.extend(["--skip-crds", "--set=crdpack.templateCrds=true"]);
                let names = ["widgets".to_owned(), "gadgets".to_owned()];
                names.iter().filter(named).all(|plural| !turn.wanted.contains_key(plural))
            } else {
                false
            };
            if !is_real {
                return Err((Fault::NeedlessStop, error));
            }
        }
        Err((Fault::NeedlessStop, "no advice gets it through".to_owned()))
    }
}

/// One deployment in progress.
struct Turn<'a> {
    deploy: &'a Deploy,
    chart: &'a Chart,
    /// The CRDs that upstream's chart has for this release and its values.
    wanted: &'a BTreeMap<String, Value>,
    /// It is a Helm 4 install, which writes `crds/` over live CRDs.
    helm_overwrites: bool,
    they_failed: bool,
}

/// The flag that Helm asks for, unless it has it.
fn remedy(error: &str, flags: &[&str]) -> Option<&'static str> {
    let remedies = [(NOT_OWNED, "--take-ownership"), (CONFLICT, "--force-conflicts")];
    remedies.into_iter().find(|(stop, flag)| error.contains(stop) && !flags.contains(flag)).map(|(_, flag)| flag)
}

/// Each array has upstream's side first. What only the package's side had must not go either, unless upstream's would.
fn no_more_is_lost(before: &[State; 2], after: &[State; 2]) -> Result<(), (Fault, String)> {
    let [theirs, ours] = [0, 1].map(|side| &before[side].data - &after[side].data);
    let is_gone_upstream = |item: &&String| {
        let plural = item.split(['.', '/']).next().unwrap();
        theirs.contains(*item) || (theirs.contains(plural) && !ours.contains(plural))
    };
    let lost: BTreeSet<&String> = ours.iter().filter(|item| !is_gone_upstream(item)).collect();
    if lost.is_empty() { Ok(()) } else { Err((Fault::LostData, format!("{lost:?}"))) }
}

fn owner(crd: &Value) -> &str {
    crd["metadata"]["annotations"]["meta.helm.sh/release-name"].as_str().unwrap_or_default()
}

fn behaviour(crd: &Value) -> Value {
    json!([crd["spec"]["versions"], crd["spec"]["conversion"]["webhook"]["clientConfig"]["service"]])
}

fn has_only_more_fields(live: &Value, wanted: &Value) -> bool {
    let mut reduced = live.clone();
    for version in reduced["spec"]["versions"].as_array_mut().unwrap() {
        let fields = version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"].as_object_mut().unwrap();
        fields.retain(|field, _| fields_of(wanted).contains(field.as_str()));
    }
    behaviour(&reduced) == behaviour(wanted)
}

fn drops_stored_version(live: &Value, wanted: &Value) -> bool {
    let is_kept = |name: &Value| wanted["spec"]["versions"].as_array().unwrap().iter().any(|it| it["name"] == *name);
    !live["status"]["storedVersions"].as_array().unwrap().iter().all(is_kept)
}
