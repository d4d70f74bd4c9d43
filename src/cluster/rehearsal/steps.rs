//! The course of one rehearsal: prepare the cluster, install, upgrade, and read back.

use std::collections::BTreeSet;

use anyhow::Result;

use super::control_plane::ControlPlane;
use super::controllers::{self, SkippedHook};
use super::existing::{self, REQUESTS_AT_ONCE, portable};
use super::fields::{self, Loser};
use super::losses::{self, Stored};
use super::record::Record;
use super::refusals::{self, FailedStep};
use super::server::{Served, answer};
use super::stand_ins::{self, StandInCrds};
use super::{RehearsedSide, Scene, trials};
use crate::cluster::{Query, Resource, WriteOptions};
use crate::crd::Crd;
use crate::gitops::declared::CrdUpgrade;
use crate::helm::render::HelmResult;
use crate::k8s::{Object, ObjectRef, Place, is_builtin};
use crate::release::reused_values;
use crate::report::{CheckId, Finding};
use crate::util::context::Context;
use crate::util::threads::on_threads;

/// Each stand-in can make a chart render objects of one more kind.
const STAND_IN_ROUNDS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum HelmStep {
    Install,
    InstallOld,
    Upgrade,
}

impl HelmStep {
    fn failure(self) -> &'static str {
        match self {
            Self::Install => "the install fails",
            Self::InstallOld => "the upgrade was not tried, because the install of the old release fails",
            Self::Upgrade => "the upgrade fails",
        }
    }
}

/// A step that Helm got through.
struct Done {
    manifest: Vec<Object>,
    warnings: String,
    /// Why the CRDs on a cluster might be newer than they are here.
    crd_doubt: Option<String>,
}

pub struct Steps<'a> {
    context: &'a Context,
    plane: &'a ControlPlane,
    scene: &'a Scene<'a>,
    /// The old release, once it is there.
    installed: Option<Done>,
    /// The existing objects that could not be tried yet.
    pending: Vec<&'a Object>,
    stand_ins: StandInCrds,
    pub record: Record,
}

impl<'a> Steps<'a> {
    pub fn new(context: &'a Context, plane: &'a ControlPlane, scene: &'a Scene<'a>) -> Self {
        let pending = scene.existing.iter().filter(|it| !existing::is_helms_record(it)).collect();
        let stand_ins = StandInCrds::needed(scene);
        Self { context, plane, scene, installed: None, pending, stand_ins, record: Record::default() }
    }

    /// Installs the old release or, if there is none, the new one.
    pub fn install(&mut self) -> Result<()> {
        self.prepare()?;
        let Some(old) = &self.scene.old else {
            let done = self.deploy(HelmStep::Install, &self.scene.new)?;
            let served = self.served()?;
            return done.map_or(Ok(()), |done| self.read_new_release(&served, &done));
        };
        self.installed = self.deploy(HelmStep::InstallOld, old)?;
        self.record.old_release_failed = self.installed.is_none();
        Ok(())
    }

    /// The old release's own objects wait for it, or Helm would refuse to install over them.
    fn prepare(&mut self) -> Result<()> {
        let (scene, cluster) = (self.scene, &self.plane.cluster);
        let of_old: BTreeSet<ObjectRef> =
            scene.old.iter().flat_map(|old| &old.objects).map(|it| scene.id(it)).collect();
        let is_early = |object: &Object| !of_old.contains(&scene.id(object));
        let holds_others = |object: &Object| object.is("", "Namespace") || Crd::new(object).is_some();
        self.create_existing(&Served::now(cluster)?, false, |it| is_early(it) && holds_others(it))?;
        self.record.stand_ins.extend(stand_ins::create_namespaces(cluster, scene)?);
        self.record.stand_ins.extend(self.stand_ins.create(cluster, scene)?);
        if !scene.existing.is_empty() {
            self.create_existing(&self.served()?, false, is_early)?;
        }
        Ok(())
    }

    /// Does nothing unless the old release is installed.
    pub fn upgrade(&mut self) -> Result<()> {
        let scene = self.scene;
        let (Some(old), Some(installed)) = (&scene.old, self.installed.take()) else { return Ok(()) };
        let served = self.served()?;
        self.create_existing(&served, false, |_| true)?;
        controllers::let_time_pass(served.cluster)?;

        // A hook makes its other objects anew on purpose.
        let outlasts_hook =
            |it: &Object| Crd::new(it).is_some() || ["Namespace", "PersistentVolumeClaim"].contains(&it.kind());
        let outside =
            old.objects.iter().filter(|it| it.origin.place == Place::CrdsFolder || (it.is_hook() && outlasts_hook(it)));
        let watched: Vec<&Object> = installed.manifest.iter().chain(outside).chain(scene.existing).collect();
        let before = Stored::read(&served, scene, watched.iter().copied())?;

        self.upgrade_crds_folder()?;
        let upgraded = self.deploy(HelmStep::Upgrade, &scene.new)?;
        let served = self.served()?;
        let after = Stored::read(&served, scene, watched.iter().copied())?;
        self.record.append(losses::deletions(&served, scene, &watched, &before, &after)?);
        self.record.findings.extend(losses::emptied_secrets(scene, &installed.manifest, &before, &after));

        let released: BTreeSet<ObjectRef> = installed.manifest.iter().map(|it| scene.id(it)).collect();
        let is_users = |it: &&Object| !is_builtin(it.group()) && !released.contains(&scene.id(it));
        let stored: Vec<&Object> = scene.existing.iter().filter(is_users).collect();
        self.record.findings.extend(losses::harm_to_stored(&served, scene, &stored, &before, &after)?);
        upgraded.map_or(Ok(()), |done| self.read_new_release(&served, &done))
    }

    /// Helm leaves `crds/` alone in an upgrade, and a controller may not.
    fn upgrade_crds_folder(&mut self) -> Result<()> {
        let (scene, cluster) = (self.scene, &self.plane.cluster);
        let crds: Vec<Crd<'_>> =
            Crd::among(&scene.new.objects).filter(|crd| crd.origin.place == Place::CrdsFolder).collect();
        if crds.is_empty() || scene.new.crd_upgrade == CrdUpgrade::Skips {
            return Ok(());
        }
        let options = WriteOptions { field_manager: "helm", dry_run: false };
        for crd in crds {
            let only_creates = scene.new.crd_upgrade != CrdUpgrade::Overwrites;
            if only_creates && cluster.get(&Resource::crds(), None, crd.name())?.is_some() {
                continue;
            }
            if let Err(said) = answer(cluster.apply(&Resource::crds(), &portable(scene, &crd), options))? {
                let finding = refusals::of_server(scene, &crd, "upgrading this CRD fails", &said);
                self.record.findings.push(finding.at(scene.location(&crd, &[])));
            }
        }
        self.served().map(drop)
    }

    /// What the server serves once it has caught up with a step.
    fn served(&self) -> Result<Served<'a>> {
        let served = Served::now(&self.plane.cluster)?;
        if self.scene.objects().any(|object| !is_builtin(object.group())) {
            stand_ins::wait_for_schemas(served.cluster)?;
        }
        Ok(served)
    }

    fn deploy(&mut self, step: HelmStep, side: &RehearsedSide<'_>) -> Result<Option<Done>> {
        let (scene, cluster) = (self.scene, &self.plane.cluster);
        let is_upgrade = step == HelmStep::Upgrade;
        match is_upgrade {
            true => self.context.status("Upgrading", format!("to {}", side.title())),
            false => self.context.status("Installing", side.title()),
        }
        if side.staged.skips_schema() && step != HelmStep::InstallOld {
            let message = "Helm did not check the values against the chart's schema, which may fail";
            let id = ObjectRef::other("Release", &side.options.name);
            let finding = refusals::inconclusive(id, message, "the schema refers to a URL, and this run is offline");
            self.record
                .findings
                .push(finding.help("rehearse without --offline; `crdpack explain schema-remote` says more"));
        }
        let mut arguments = vec![if is_upgrade { "upgrade" } else { "install" }.to_owned()];
        arguments.extend_from_slice(&side.flags);
        let run_helm = || side.staged.deploy(&arguments, &side.options, &self.plane.admin_kubeconfig());
        let attempt = || controllers::while_finishing_hooks(cluster, &side.objects, run_helm);
        // Under emulation, Helm would compare the chart's `kubeVersion` with the wrong version.
        let unsupported =
            side.render_error.as_ref().map(|it| format!("{it:#}")).filter(|it| it.contains("requires kubeVersion"));
        let (mut deployed, mut skipped) = match unsupported {
            Some(said) => (HelmResult::Refused(said), Vec::new()),
            None => attempt()?,
        };
        for _ in 0..STAND_IN_ROUNDS {
            // Helm has changed nothing yet when it says this, so it can start again.
            if matches!(&deployed, HelmResult::Refused(said) if said.contains("release manifest") && self.stand_ins.add_unserved(scene, said))
            {
                self.record.stand_ins.extend(self.stand_ins.create(cluster, scene)?);
                (deployed, skipped) = attempt()?;
            }
        }
        self.record.skip(scene, side, &skipped);
        self.record.findings.extend(skipped.iter().filter_map(|hook| waits_for_its_account(scene, side, step, hook)));

        match deployed {
            HelmResult::Done { manifest, warnings } => {
                Ok(Some(Done { manifest, warnings, crd_doubt: refusals::hook_that_writes_crds(side, &skipped) }))
            }
            HelmResult::Refused(said) => {
                let secrets = cluster.list(&Resource::secrets(), Query::default())?;
                // Other releases may share the server.
                let is_near =
                    |it: &&Object| scene.objects().any(|ours| scene.id(ours).namespace.as_deref() == it.namespace());
                let empty = secrets.iter().filter(|it| refusals::is_empty_secret(it)).find(is_near);
                let evidence = FailedStep { side, skipped: &skipped, empty_secret: empty.map(Object::name) };
                self.record.findings.extend(refusals::of_helm(scene, &evidence, step.failure(), &said));
                Ok(None)
            }
        }
    }

    /// Helm's success does not mean that the server serves each CRD, or has kept each field.
    fn read_new_release(&mut self, served: &Served<'_>, done: &Done) -> Result<()> {
        let scene = self.scene;
        let is_ours =
            |crd: &Object| scene.defined_elsewhere.is_empty() || scene.objects().any(|it| it.id() == crd.id());
        for (crd, reason) in served.refused_crds().filter(|(crd, _)| is_ours(crd)) {
            let finding = refusals::of_server(scene, crd, "serving this CRD fails", &reason);
            let written = scene.objects().filter(|it| it.id() == crd.id()).last();
            self.record
                .findings
                .push(written.into_iter().fold(finding, |finding, it| finding.at(scene.location(it, &[]))));
        }

        let (custom, built_in): (Vec<_>, Vec<_>) = done.manifest.iter().partition(|it| !is_builtin(it.group()));
        let stored = Stored::read(served, scene, custom.iter().copied())?;
        let pruned = custom.into_iter().filter_map(|object| {
            let mut lost = fields::lost(&object.value, &stored.get(&scene.id(object))?.value);
            lost.retain(|path| path[0] != "status");
            Some((object, lost))
        });
        for finding in fields::findings(scene, Loser::Release, pruned.collect()) {
            let is_current = |it: &Object| scene.id(it) == finding.object && scene.has_current_crd(&scene.new, it);
            let doubt = done.crd_doubt.as_ref().filter(|_| !done.manifest.iter().any(is_current));
            self.record.findings.push(match doubt {
                Some(doubt) => refusals::inconclusive(finding.object, finding.message, doubt),
                None => finding,
            });
        }
        let unknown = built_in.into_iter().map(|object| (object, fields::warned_of(&done.warnings, object)));
        self.record.findings.extend(fields::findings(scene, Loser::Release, unknown.collect()));

        self.try_further(served, done)?;
        self.create_existing(served, true, |_| true)?;
        for object in &self.pending {
            let because = format!("the server does not serve {} {}", object.api_version(), object.kind());
            let finding = refusals::inconclusive(scene.id(object), "this existing object was left out", because);
            let help = "write it in a version that the server serves, or give its CRD with --existing";
            self.record.findings.push(finding.help(help).at(scene.location(object, &["apiVersion"])));
        }
        Ok(())
    }

    fn try_further(&mut self, served: &Served<'_>, done: &Done) -> Result<()> {
        let (scene, new) = (self.scene, &self.scene.new);
        let event = if scene.old.is_some() { "-upgrade" } else { "-install" };
        let has_run = |hook: &&Object| !new.has_flag("--no-hooks") && hook.hooks().any(|it| it.ends_with(event));
        let written: Vec<&Object> = done.manifest.iter().chain(new.objects.iter().filter(has_run)).collect();
        let findings = &mut self.record.findings;
        findings.extend(trials::pods(served, scene, &written)?);
        findings.extend(trials::warnings(served, scene, &written, &done.warnings, findings)?);
        if new.has_flag("--reuse-values") {
            findings.extend(reused_values::old_images(&new.options.name, &done.manifest, &new.objects));
        }
        Ok(())
    }

    /// Only once the new release is there is a refusal or a dropped field its fault.
    fn create_existing(
        &mut self,
        served: &Served<'_>,
        is_under_new: bool,
        wanted: impl Fn(&Object) -> bool,
    ) -> Result<()> {
        let (scene, mut ready) = (self.scene, Vec::new());
        for object in std::mem::take(&mut self.pending) {
            match if wanted(object) { existing::place_for(served, scene, object)? } else { None } {
                Some(resource) => ready.push((object, resource)),
                None => self.pending.push(object),
            }
        }
        let store = |(given, resource): &(&Object, Resource)| {
            answer(existing::store(served.cluster, resource, portable(scene, given)))
        };
        let mut losses = Vec::new();
        for (&(given, _), result) in ready.iter().zip(on_threads(REQUESTS_AT_ONCE, &ready, store)) {
            let finding = match result? {
                Ok((sent, stored)) => {
                    if is_under_new && !is_builtin(stored.group()) {
                        losses.push((given, fields::lost(&sent, &stored.value)));
                    }
                    continue;
                }
                Err(said) if is_under_new => refusals::of_server(scene, given, "creating this object fails", &said)
                    .help("change the object, or take a release whose CRD accepts it"),
                Err(said) => {
                    refusals::inconclusive(scene.id(given), "this existing object was left out", scene.shown(&said))
                        .help("give the object as a cluster has it, such as `kubectl get -o yaml` prints it")
                }
            };
            self.record.findings.push(finding.at(scene.location(given, &[])));
        }
        self.record.findings.extend(fields::findings(scene, Loser::Stored, losses));
        Ok(())
    }
}

/// No pod can start without its ServiceAccount, and Helm creates nothing more until the hook has finished.
fn waits_for_its_account(
    scene: &Scene<'_>,
    side: &RehearsedSide<'_>,
    step: HelmStep,
    hook: &SkippedHook,
) -> Option<Finding> {
    let account = ObjectRef::new("", "ServiceAccount", hook.object.namespace(), hook.missing_account.as_ref()?);
    let rendered = |id: &ObjectRef| side.objects.iter().find(|it| scene.id(it) == *id);
    rendered(&account).filter(|_| step != HelmStep::InstallOld)?;
    let message = format!("{}: Helm waits for this hook, whose pod cannot start without {account}", step.failure());
    let finding = Finding::error(CheckId::RehearsalFailed, hook.object.id(), message)
        .help("make the ServiceAccount a hook of the same events, with a lower helm.sh/hook-weight");
    Some(rendered(&hook.object.id()).into_iter().fold(finding, |finding, it| finding.at(side.location(it, &[]))))
}
