//! Plays steps on the API server, and records what each one lost.

use std::path::PathBuf;

use base64::Engine;
use serde_json::{Value, json};

use super::api::{Api, CRDS, Write, name_of};
use super::charts::{Chart, Charts, GROUP, Shape, Source, definitions};
use super::data::{Data, Item, fields_of, namesake};
use super::history::History;
use super::promises::{Breach, NOT_OWNED, Upgrade, WOULD_BE_STALE};
use super::steps::{Action, Deploy, Driver, Helm, Policy, Release, Step};
use crate::support::{Project, Run, tools};

pub struct World {
    pub charts: Charts,
    api: Api,
    project: Project,
    helms: [PathBuf; 2],
    ca_bundle: String,
}

#[derive(Clone)]
pub struct Loss {
    pub index: usize,
    pub step: Step,
    pub item: Item,
    /// The CRD before the loss.
    pub crd: Value,
    /// The release before the step.
    pub history: History,
    /// It went when Flux applied `crds/`, before Helm ran.
    pub by_flux_policy: bool,
    /// The findings of a refusal that the operator forced the step past.
    pub forced_past: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Record {
    pub losses: Vec<Loss>,
    /// With the index of the step.
    pub breaches: Vec<(usize, Breach)>,
    /// The indexes of the installs and upgrades that nothing would get through.
    pub stuck: Vec<usize>,
    /// The findings of `crdpack preflight`, with the index of the step that came next.
    pub preflights: Vec<(usize, Value)>,
    /// Each command, and how it ended, with the index of the step.
    pub log: Vec<(usize, String)>,
    /// Successful upgrades to a package.
    pub upgrades: usize,
    /// The index, release and CRDs of the last such upgrade that the operator gave `--take-ownership`.
    taken: Option<(usize, Release, Vec<Value>)>,
}

impl World {
    pub fn start(charts: Charts) -> Option<Self> {
        let (helms, api) = (tools::helms()?, Api::start()?);
        for release in Release::ALL {
            let namespace = json!({"metadata": {"name": release.name()}});
            api.write(Write::Create, "/api/v1/namespaces", "test", &namespace).unwrap();
        }
        let pem = rcgen::generate_simple_self_signed(["ca".to_owned()]).unwrap().cert.pem();
        let ca_bundle = base64::engine::general_purpose::STANDARD.encode(pem);
        // Helm is short-lived, so collecting its garbage only costs time.
        let project = api.plane.project().env("GOGC", "off").env("GOMAXPROCS", "1");
        Some(Self { charts, api, project, helms, ca_bundle })
    }

    /// Starts from an empty cluster. Runs `crdpack preflight` before the steps at `preflight_at`.
    pub fn play(&self, shape: Shape, steps: &[Option<Step>], preflight_at: &[usize]) -> Record {
        self.api.delete_all(CRDS);
        for release in Release::ALL {
            for plural in ["secrets", "configmaps"] {
                self.api.delete_all(&format!("/api/v1/namespaces/{}/{plural}", release.name()));
            }
        }
        assert!(self.api.settled_crds().is_empty());

        let (mut data, mut record) = (Data::default(), Record::default());
        for (index, step) in steps.iter().enumerate() {
            let Some(step) = *step else { continue };
            let (history, data, record) = (History::read(&self.api, step.release), &mut data, &mut record);
            let mut turn = Turn { world: self, shape, index, step, history, forced_past: Vec::new(), data, record };
            if preflight_at.contains(&index) {
                turn.preflight();
            }
            turn.play();
        }
        record
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    Done,
    /// A flag would get past the stop, but is not given.
    Declined,
    Stuck,
}

/// One step in progress.
struct Turn<'a> {
    world: &'a World,
    shape: Shape,
    index: usize,
    step: Step,
    history: History,
    forced_past: Vec<Value>,
    data: &'a mut Data,
    record: &'a mut Record,
}

impl Turn<'_> {
    fn play(&mut self) {
        let name = self.step.release.name();
        match self.step.action {
            Action::Deploy(deploy) => self.deploy(deploy),
            Action::Rollback { revisions } if revisions < self.history.last_number() => {
                let args = ["rollback", name, &(self.history.last_number() - revisions).to_string()];
                if self.helm(&args).stderr.contains(CONFLICT) {
                    self.helm(&[&args[..], &["--force-conflicts"]].concat());
                }
            }
            Action::Uninstall if !self.history.is_empty() => drop(self.helm(&["uninstall", name])),
            Action::Rollback { .. } | Action::Uninstall => return,
            Action::Apply { version, force } => self.apply(version, force),
            Action::Replace { version } => self.replace(version),
            Action::Relabel => self.relabel(),
            Action::InjectCaBundle => self.inject_ca_bundle(),
        }
        self.check(false);
    }

    fn check(&mut self, by_flux_policy: bool) {
        for lost in self.data.check_and_fill(&self.world.api) {
            self.record.log.push((self.index, format!("lost {:?} of {}", lost.item, name_of(&lost.crd))));
            let (history, forced_past) = (self.history.clone(), self.forced_past.clone());
            let (index, step, item, crd) = (self.index, self.step, lost.item, lost.crd);
            self.record.losses.push(Loss { index, step, item, crd, history, by_flux_policy, forced_past });
        }
    }

    fn log(&mut self, program: &str, args: &[&str], run: &Run) {
        let error = run.stderr.find("Error").map_or("", |start| run.stderr[start..].trim());
        let line = format!("{program} {}: exit {:?} {error:.500}", args.join(" "), run.code.unwrap());
        self.record.log.push((self.index, line));
    }

    fn helm_program(&self) -> &PathBuf {
        &self.world.helms[self.step.helm as usize]
    }

    fn helm(&mut self, args: &[&str]) -> Run {
        let run = self.world.project.exec(self.helm_program(), &[args, &["-n", self.step.release.name()]].concat());
        self.log("helm", args, &run);
        run
    }

    /// Gives the findings, if it exits with 1.
    fn crdpack(&mut self, args: &[&str]) -> Vec<Value> {
        let (name, helm) = (self.step.release.name(), self.helm_program().to_str().unwrap());
        let run =
            self.world.project.run(&[args, &["--name", name, "-n", name, "--helm", helm, "--format=json"]].concat());
        self.log("crdpack", args, &run);
        if run.code == Some(0) {
            return Vec::new();
        }
        serde_json::from_value(run.exits(1).json()["findings"].take()).unwrap()
    }

    fn values(&self, deploy: Deploy) -> String {
        let prefix = if deploy.source == Source::Package { self.shape.recipe().values_prefix } else { "" };
        format!("--set={prefix}broken={},{prefix}gizmos={}", deploy.broken, !deploy.gizmos_off)
    }

    fn preflight(&mut self) {
        let Action::Deploy(deploy) = self.step.action else { return };
        let chart = self.world.charts.get(self.shape, deploy.source, deploy.version);
        let findings = self.crdpack(&["preflight", &chart.path, &self.values(deploy)]);
        self.record.preflights.extend(findings.into_iter().map(|finding| (self.index, finding)));
    }

    fn deploy(&mut self, deploy: Deploy) {
        let (chart, values) = (self.world.charts.get(self.shape, deploy.source, deploy.version), self.values(deploy));
        let (is_upgrade, is_helm4) = (!self.history.is_empty(), self.step.helm == Helm::V4);
        let verb = if is_upgrade { "upgrade" } else { "install" };
        let mut args = vec![verb, self.step.release.name(), &chart.path, &values, "--disable-openapi-validation"];
        match deploy.by {
            Driver::Operator { .. } if is_upgrade => args.push("--cleanup-on-fail"),
            Driver::Operator { .. } => {}
            Driver::Flux { crds, server_side } => {
                self.flux_policy(&chart, crds, server_side);
                args.extend(["--skip-crds", "--take-ownership"]);
                if server_side {
                    args.extend(["--server-side=true", "--force-conflicts"]);
                } else if is_helm4 {
                    args.push("--server-side=false");
                }
            }
        }

        let api = &self.world.api;
        let just_taken = self.record.taken.take().filter(|it| (it.0 + 1, it.1) == (self.index, self.step.release));
        let upgrade = (is_upgrade && deploy.source == Source::Package).then(|| Upgrade {
            shape: self.shape,
            deploy,
            crds: api.list(CRDS),
            own: self.history.clone(),
            other: History::read(api, self.step.release.other()),
            just_taken: just_taken.map(|it| it.2).unwrap_or_default(),
        });
        let (failures, ending) = self.persist(&mut args, deploy.by);
        if ending == Ending::Stuck {
            self.record.stuck.push(self.index);
        }
        let Some(upgrade) = upgrade else { return };
        self.record.upgrades += usize::from(ending == Ending::Done);
        if ending == Ending::Done && failures.iter().any(|message| message.contains(NOT_OWNED)) {
            self.record.taken = Some((self.index, self.step.release, upgrade.wanted()));
        }
        let breach = failures.iter().find_map(|message| upgrade.false_stop(message)).or_else(|| match ending {
            Ending::Done => upgrade.bad_result(&api.settled_crds(), args.contains(&ALLOW_STALE)),
            Ending::Stuck if !deploy.broken => Some(Breach::Stuck),
            Ending::Stuck | Ending::Declined => None,
        });
        self.record.breaches.extend(breach.map(|breach| (self.index, breach)));
    }

    /// Runs Helm until it succeeds, following the keeper's advice once and adding each flag once. Gives its errors.
    fn persist(&mut self, args: &mut Vec<&str>, by: Driver) -> (Vec<String>, Ending) {
        let (mut failures, mut has_annotated) = (Vec::new(), false);
        loop {
            let run = self.helm(args);
            if run.code == Some(0) {
                return (failures, Ending::Done);
            }
            failures.push(run.stderr.clone());
            let advice = run.stderr.split('`').find(|part| part.starts_with("kubectl annotate "));
            if let Some(command) = advice.filter(|_| !has_annotated) {
                self.world.project.exec("sh", &["-c", command]).ok();
                has_annotated = true;
                continue;
            }
            let remedy = HELM_REMEDIES.iter().find(|(stop, flag)| run.stderr.contains(stop) && !args.contains(flag));
            let Some((_, flag)) = remedy else { return (failures, Ending::Stuck) };
            // A failed install may leave a release, which only an upgrade can mend.
            let has_left_release =
                self.history.is_empty() && !History::read(&self.world.api, self.step.release).is_empty();
            if by != (Driver::Operator { force: true }) || has_left_release {
                return (failures, Ending::Declined);
            }
            args.push(flag);
        }
    }

    /// helm-controller's `applyCRDs`. It shares one field manager with the Helm inside it, so this does too.
    fn flux_policy(&mut self, chart: &Chart, policy: Policy, server_side: bool) {
        let api = &self.world.api;
        for mut crd in chart.crds_folder.iter().cloned() {
            for label in ["helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace"] {
                crd["metadata"]["labels"][label] = self.step.release.name().into();
            }
            match (policy, server_side) {
                (Policy::Skip, _) => return,
                (_, true) => drop(api.write(Write::Apply, CRDS, "helm", &crd).unwrap()),
                (Policy::CreateReplace, false) => api.replace_crd("helm", crd),
                (Policy::Create, false) => {
                    if let Err(refusal) = api.write(Write::Create, CRDS, "helm", &crd) {
                        assert_eq!(refusal["reason"], "AlreadyExists", "{refusal}");
                    }
                }
            }
        }
        self.check(true);
    }

    fn apply(&mut self, version: u8, force: bool) {
        let chart = self.world.charts.get(self.shape, Source::Package, version);
        let mut args = vec!["apply", &chart.path];
        loop {
            let refusals = self.crdpack(&args);
            let names = |flag: &&str| refusals.iter().any(|finding| finding["help"].to_string().contains(flag));
            let flags: Vec<&str> = APPLY_REMEDIES.into_iter().filter(names).filter(|it| !args.contains(it)).collect();
            if !force || flags.is_empty() {
                return;
            }
            args.extend(flags);
            self.forced_past.extend(refusals);
        }
    }

    fn replace(&self, version: u8) {
        let live_crds = self.world.api.list(CRDS);
        for mut crd in definitions(version) {
            if let Some(live) = namesake(&live_crds, &crd) {
                crd["spec"]["conversion"] = live["spec"]["conversion"].clone();
                if !fields_of(&crd).is_superset(&fields_of(live)) {
                    crd["spec"] = live["spec"].clone();
                }
            }
            self.world.api.replace_crd("kubectl-replace", crd);
        }
    }

    fn relabel(&self) {
        for crd in self.world.api.list(CRDS) {
            let patch =
                json!({"metadata": {"name": name_of(&crd), "labels": {"app.kubernetes.io/managed-by": "other"}}});
            self.world.api.write(Write::Merge, CRDS, "kubectl-label", &patch).unwrap();
        }
    }

    fn inject_ca_bundle(&self) {
        let conversion = json!({"webhook": {"clientConfig": {"caBundle": self.world.ca_bundle}}});
        let patch = json!({"metadata": {"name": format!("widgets.{GROUP}")}, "spec": {"conversion": conversion}});
        if let Err(refusal) = self.world.api.write(Write::Merge, CRDS, "cainjector", &patch) {
            assert_eq!(refusal["reason"], "NotFound", "{refusal}");
        }
    }
}

const ALLOW_STALE: &str = "--set=crdpack.allowStale=true";
const CONFLICT: &str = "Apply failed with";

/// What Helm says when it stops, and the flag that gets past it.
const HELM_REMEDIES: [(&str, &str); 3] =
    [(NOT_OWNED, "--take-ownership"), (CONFLICT, "--force-conflicts"), (WOULD_BE_STALE, ALLOW_STALE)];

const APPLY_REMEDIES: [&str; 2] = ["--take-ownership", "--allow-data-loss"];
