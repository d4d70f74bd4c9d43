//! Decides the fate of each object.

use std::collections::{BTreeMap, BTreeSet};

use super::keeper::{self, Unowned};
use super::{Fate, Installer, Leftover, Pruning, Release, Role, Step, Stop, Why};
use crate::crd::{self, Crd, schema};
use crate::gitops::declared::CrdUpgrade;
use crate::k8s::immutable::{ImmutableField, refusals};
use crate::k8s::served_apis::minor_of;
use crate::k8s::{Object, ObjectRef, Scopes, is_builtin};
use crate::package::keeper::{Keepers, is_turned_off};

/// What the cluster has when the installer starts.
#[derive(Clone, Copy)]
pub enum Before<'a> {
    Nothing,
    /// Whatever installing this release left there.
    Release(&'a Release<'a>),
    /// The release's last manifest if it is installed, and a cluster to ask.
    Live(Option<&'a Release<'a>>, AskCluster<'a>),
}

/// Asks a cluster for an object, given where the release puts it.
pub type AskCluster<'a> = &'a (dyn Fn(&Object, &ObjectRef) -> Live + Sync);

/// What a cluster says of an object.
pub enum Live {
    Present(Object),
    Absent,
    /// There is no cluster to ask, or it would not say.
    Unknown,
}

/// A fate, and what could make it milder.
type Decision = (Fate, Option<&'static str>);
type ObjectsById<'a> = BTreeMap<ObjectRef, (Role, &'a Object)>;

/// One step for each object of either release, in the order of their ids. A removal is the plan of an empty release.
pub fn plan<'a>(release: &'a Release<'a>, before: Before<'a>, installer: Installer<'a>) -> Vec<Step<'a>> {
    // A kind has one scope, though only one of the releases may have its CRD.
    let mut scopes = before.release().map(|old| old.scopes.clone()).unwrap_or_default();
    scopes.extend(&release.scopes);
    let old = before.release().map(|old| by_id(old, &scopes, installer)).unwrap_or_default();
    let new = by_id(release, &scopes, installer);
    let planner = Planner {
        release,
        before,
        installer,
        keepers: keepers_of(release, installer),
        given: release.existing.iter().map(|it| (scopes.place(it.id(), release.namespace), it)).collect(),
    };
    let ids: BTreeSet<&ObjectRef> = old.keys().chain(new.keys()).collect();
    ids.into_iter().map(|id| planner.step(id, old.get(id).copied(), new.get(id).copied())).collect()
}

impl<'a> Before<'a> {
    pub fn release(self) -> Option<&'a Release<'a>> {
        match self {
            Self::Nothing => None,
            Self::Release(release) => Some(release),
            Self::Live(last, _) => last,
        }
    }

    pub fn is_live(self) -> bool {
        matches!(self, Self::Live(..))
    }

    /// The CRD of a resource's kind that the cluster has. `given` are the objects that it is known to have.
    pub fn crd_of(self, resource: &Object, given: &'a [Object]) -> Option<Crd<'a>> {
        let own = self.release().map_or(&[][..], |release| release.objects);
        let lists = if self.is_live() { [given, own] } else { [own, given] };
        Crd::among(lists.into_iter().flatten()).find(|crd| crd.defines(resource))
    }
}

/// A keeper needs `lookup`, so it acts only where Helm runs.
fn keepers_of<'a>(release: &Release<'a>, installer: Installer<'_>) -> Option<Keepers<'a>> {
    let chart = release.chart?;
    installer.runs_helm().then(|| Keepers::of(chart, release.values))
}

fn by_id<'a>(release: &Release<'a>, scopes: &Scopes, installer: Installer<'_>) -> ObjectsById<'a> {
    let keepers = keepers_of(release, installer);
    let is_keepers = |crd: Crd<'_>| match &keepers {
        Some(keepers) => keepers.manage(crd),
        // Without the chart, only the marks on a package's copy tell.
        None => installer.role_of(&crd) == Role::CrdsFolder && crd.annotation(crd::DIGEST).is_some(),
    };
    // A chart may have one hook for installs and another of the same name for upgrades.
    let rank = |(role, object): (Role, &Object)| (role, role == Role::Hook && !installer.runs_hook_at_upgrade(object));
    let mut objects = ObjectsById::new();
    for object in release.objects.iter().filter(|object| !object.name().is_empty()) {
        let role = if Crd::new(object).is_some_and(is_keepers) { Role::Keeper } else { installer.role_of(object) };
        let known = objects.entry(scopes.place(object.id(), release.namespace)).or_insert((role, object));
        if rank((role, object)) <= rank(*known) {
            *known = (role, object);
        }
    }
    objects
}

struct Planner<'a> {
    release: &'a Release<'a>,
    before: Before<'a>,
    installer: Installer<'a>,
    keepers: Option<Keepers<'a>>,
    /// The objects that the user says the cluster has.
    given: BTreeMap<ObjectRef, &'a Object>,
}

impl<'a> Planner<'a> {
    fn step(&self, id: &ObjectRef, old: Option<(Role, &'a Object)>, new: Option<(Role, &'a Object)>) -> Step<'a> {
        let by_keeper = new.and_then(|(_, new)| self.keep_on_cluster(id, old, new));
        let (fate, unless) = by_keeper.unwrap_or_else(|| match (old, new) {
            (Some((Role::Manifest, old)), Some((Role::Manifest, new))) => self.change(id, old, new),
            (_, Some((Role::Manifest, new))) => self.enter_manifest(id, old, new),
            (_, Some((Role::Keeper, new))) => self.keep(old, new),
            (Some((Role::Manifest, old)), _) => self.leave_manifest(id, old, new),
            (_, Some((Role::Hook, new))) => (self.run_hook(id, old, new), None),
            (_, Some((Role::CrdsFolder, new))) => self.apply_from_folder(old, new),
            (_, None) => (Fate::Leave(Why::NotApplied), None),
        });
        Step { id: id.clone(), old, new, fate, unless }
    }

    fn live(&self, object: &Object, id: &ObjectRef) -> Live {
        match self.before {
            Before::Live(_, ask) => ask(object, id),
            Before::Nothing | Before::Release(_) => Live::Unknown,
        }
    }

    /// Whether the object's template may render otherwise once `lookup` can ask a cluster.
    fn reads_cluster(&self, object: &Object) -> bool {
        self.installer.runs_helm() && self.release.reads_cluster(object)
    }

    fn change(&self, id: &ObjectRef, old: &Object, new: &Object) -> Decision {
        if old.value == new.value {
            return (Fate::Leave(Why::Unchanged), None);
        }
        if self.installer.skips_changes_to(new) {
            return (Fate::Leave(Why::NotApplied), None);
        }
        if self.installer.recreates(new) {
            return (Fate::Recreate, None);
        }
        let Some(mut stop) = self.refusal(old, new) else { return (Fate::Update, None) };
        if self.is_named_after_revision(new) {
            return (Fate::Create, None);
        }
        let live = self.live(new, id);
        match &live {
            Live::Absent => return (Fate::Create, None),
            // Someone may have made the object anew already.
            Live::Present(live) if self.refusal(live, new).is_none() => return (Fate::Update, None),
            Live::Present(_) | Live::Unknown => {}
        }
        let mut unless = None;
        if let Stop::Immutable(refused) = &mut stop {
            if let Live::Present(live) = &live {
                let still = refusals(live, new, minor_of(self.release.kube_version));
                refused.retain(|refusal| still.iter().any(|it| it.field == refusal.field));
            }
            // Report only the certain refusals, if there are any.
            if refused.iter().any(|refusal| refusal.unless.is_none()) {
                refused.retain(|refusal| refusal.unless.is_none());
            }
            let Some(first) = refused.first() else { return (Fate::Update, None) };
            unless = if matches!(live, Live::Unknown) && !old.spec()["ttlSecondsAfterFinished"].is_null() {
                Some("the Job finished, and its `ttlSecondsAfterFinished` has passed")
            } else if self.reads_own_fields(new, refused) {
                Some("the template keeps the live value, which it reads with `lookup`")
            } else {
                first.unless
            };
        }
        let fate = if self.installer.forces_change_to(new) { Fate::Recreate } else { Fate::Refuse(stop) };
        (fate, unless)
    }

    /// Why the API server would refuse to change `old` into `new`.
    fn refusal(&self, old: &Object, new: &Object) -> Option<Stop> {
        if is_builtin(new.group()) {
            let refused = refusals(old, new, minor_of(self.release.kube_version));
            return (!refused.is_empty()).then_some(Stop::Immutable(refused));
        }
        if old.version() != new.version() {
            return None;
        }
        let delivered = self.release.crds().find(|crd| crd.defines(new) && self.release.upgrades(*crd));
        let crd = delivered.or_else(|| self.before.crd_of(new, self.release.existing))?;
        let broken = schema::validate_update(crd.schema_of(new.version())?, &old.value, &new.value);
        (!broken.is_empty()).then_some(Stop::Transition(broken))
    }

    /// Every render is revision 1, so a name such as `migrate-{{ .Release.Revision }}` only seems to stay.
    fn is_named_after_revision(&self, object: &Object) -> bool {
        let has_one = object.name().split(|c: char| !c.is_ascii_digit()).any(|number| number == "1");
        let names_revision = |text: &str| text.contains("Release.Revision");
        has_one && self.installer.runs_helm() && self.release.chart.is_some_and(|it| it.any_template(names_revision))
    }

    /// A workload's template often looks up some Secret, which does not excuse a new selector.
    fn reads_own_fields(&self, object: &Object, refused: &[ImmutableField]) -> bool {
        let is_about_them = match object.kind() {
            "Secret" | "ConfigMap" => refused.iter().all(|refusal| matches!(refusal.field, "data" | "binaryData")),
            kind => self.release.template_of(object).is_some_and(|text| text.contains(&format!("\"{kind}\""))),
        };
        is_about_them && self.reads_cluster(object)
    }

    fn enter_manifest(&self, id: &ObjectRef, old: Option<(Role, &Object)>, new: &Object) -> Decision {
        let seen = match self.live(new, id) {
            Live::Absent => return (Fate::Create, None),
            Live::Present(live) => Some((live, "the cluster")),
            Live::Unknown => self.given.get(id).map(|given| (Object::clone(given), given.origin.file.as_str())),
        };
        let leftover = match &seen {
            Some((object, _)) if self.release.owns(object) => return (Fate::Update, None),
            Some((object, place)) => self.seen_leftover(object, place),
            None if old.is_some_and(|(_, old)| self.release.owns(old)) => return (Fate::Update, None),
            None => match self.predicted_leftover(id, old) {
                Some(leftover) => leftover,
                None => return (Fate::Create, None),
            },
        };
        if self.installer.takes_ownership || !self.installer.runs_helm() {
            return (Fate::Update, None);
        }
        let unless = self.reads_cluster(new).then_some("its template stands aside, once `lookup` finds the object");
        (Fate::Refuse(Stop::Unowned(leftover)), unless)
    }

    fn seen_leftover(&self, object: &Object, place: &str) -> Leftover {
        let named = object.annotation(crd::RELEASE_NAME).zip(object.annotation(crd::RELEASE_NAMESPACE));
        let other = named.filter(|owner| *owner != (self.release.name, self.release.namespace));
        let because = match other {
            Some((name, namespace)) => format!("in {place}, it belongs to the release {name} in {namespace}"),
            None => format!("in {place}, no Helm release owns it"),
        };
        Leftover { because, is_certain: true, has_other_owner: other.is_some() }
    }

    /// What the old release created, or needed, outside its manifest.
    fn predicted_leftover(&self, id: &ObjectRef, old: Option<(Role, &Object)>) -> Option<Leftover> {
        let is_own_namespace = *id == ObjectRef::new("", "Namespace", None, self.before.release()?.namespace);
        let (is_certain, because) = match old {
            Some((Role::Hook, hook)) => self.leftover_hook(hook)?,
            Some((Role::Keeper, _)) => (false, "the old package created it from crds/, marked for another release"),
            Some(_) => (true, "the old release created it from crds/, with no owner"),
            None if is_own_namespace => (true, "it is the release's namespace, which was made before the install"),
            None => return None,
        };
        Some(Leftover { because: because.to_owned(), is_certain, has_other_owner: false })
    }

    /// Whether the hook's object is certain to be there, and why. None if it is certain not to be.
    fn leftover_hook(&self, hook: &Object) -> Option<(bool, &'static str)> {
        let runs_only_at_uninstall = hook.is_hook() && hook.hooks().all(|event| event.ends_with("-delete"));
        if self.installer.deletes_hook_afterwards(hook) || runs_only_at_uninstall {
            return None;
        }
        Some(if !hook.spec()["ttlSecondsAfterFinished"].is_null() {
            (false, "it was a hook, which stays with no owner until its time to live has passed")
        } else if hook.hooks().any(|event| event.ends_with("-install")) {
            (true, "it was a hook, which stays behind with no owner")
        } else {
            (false, "it was a hook, which stays behind with no owner if it ever ran")
        })
    }

    /// `new` is the object as a hook or in `crds/`, if the new release still has it.
    fn leave_manifest(&self, id: &ObjectRef, old: &Object, new: Option<(Role, &Object)>) -> Decision {
        let installer = self.installer;
        let spared = match self.live(old, id) {
            Live::Absent => return (Fate::Leave(Why::Absent), None),
            Live::Present(live) => installer.spares(&live),
            Live::Unknown => installer.spares(old),
        };
        if let Some((Role::Hook, hook)) = new
            && installer.runs_hook_at_upgrade(hook)
        {
            if installer.deletes_hook_afterwards(hook) {
                return (Fate::Delete, None);
            }
            if installer.deletes_hook_first(hook) {
                // Helm prunes after the pre-upgrade hooks, and so deletes the hook's new object too.
                let is_pruned_again = installer.runs_helm()
                    && installer.spares(hook).is_none()
                    && !hook.hooks().any(|event| event == "post-upgrade");
                return (if is_pruned_again { Fate::Delete } else { Fate::Recreate }, None);
            }
        }
        if let Some(why) = spared {
            return (Fate::Leave(Why::Spared(why)), None);
        }
        if Crd::new(old).is_some() && self.keepers.as_ref().is_some_and(|keepers| keepers.own().is_some()) {
            return (Fate::Refuse(Stop::Keeper), None);
        }
        let unless = if installer.pruning == Pruning::OnRequest {
            Some("nobody syncs with pruning on: this Application does not prune by itself")
        } else if self.before.is_live() && self.reads_cluster(old) {
            // The last manifest came from a render that could ask the cluster, and ours could not.
            Some("its template renders it again, once `lookup` can ask the cluster")
        } else {
            None
        };
        (Fate::Delete, unless)
    }

    fn run_hook(&self, id: &ObjectRef, old: Option<(Role, &Object)>, hook: &Object) -> Fate {
        if self.before.release().is_none() {
            let runs = !self.installer.runs_helm() || hook.hooks().any(|event| event.ends_with("-install"));
            return if runs { Fate::Create } else { Fate::Leave(Why::NotApplied) };
        }
        if !self.installer.runs_hook_at_upgrade(hook) {
            return Fate::Leave(Why::NotApplied);
        }
        let exists = match self.live(hook, id) {
            Live::Present(_) => true,
            Live::Absent => false,
            Live::Unknown => self.predicted_leftover(id, old).is_some(),
        };
        if !exists {
            Fate::Create
        } else if self.installer.deletes_hook_afterwards(hook) {
            Fate::Delete
        } else if self.installer.deletes_hook_first(hook) {
            Fate::Recreate
        } else {
            Fate::Update
        }
    }

    fn apply_from_folder(&self, old: Option<(Role, &Object)>, new: &Object) -> Decision {
        if self.before.release().is_none() {
            return (Fate::Create, None);
        }
        if old.is_some_and(|(_, old)| old.value == new.value) {
            return (Fate::Leave(Why::Unchanged), None);
        }
        match (self.installer.crds_folder, old) {
            (CrdUpgrade::Skips, _) | (CrdUpgrade::CreatesMissing, Some(_)) => (Fate::Leave(Why::NotApplied), None),
            (_, None) => (Fate::Create, None),
            (CrdUpgrade::Overwrites, Some(_)) => (Fate::Update, None),
            (CrdUpgrade::AsInstalled, Some(_)) => (
                Fate::Leave(Why::NotApplied),
                Some("the release was installed with server-side apply, the default from Flux 2.8"),
            ),
        }
    }

    /// None unless it is a CRD of a keeper's, and the cluster says what it has.
    fn keep_on_cluster(&self, id: &ObjectRef, old: Option<(Role, &Object)>, new: &Object) -> Option<Decision> {
        let wanted = Crd::new(new)?;
        let keeper = self.keepers.as_ref()?.find(wanted)?;
        let Live::Present(live) = self.live(new, id) else { return None };
        let live = Crd::new(&live)?;
        let record = keeper::record(self.keepers.as_ref()?, self.release);
        let is_move = self.before.release().is_some() && record.is_none();
        let digests = keeper::recorded_digests(record);
        let was_rendered = old.is_some() && !is_move;
        let unowned = Unowned { live, is_move, was_rendered, recorded_digest: digests[live.name()].as_str() };
        let is_ours = live.named_release() == Some((self.release.name, self.release.namespace));
        Some(match (is_ours || keeper::renders(keeper, wanted, &unowned), old) {
            (true, Some(_)) => (Fate::Update, None),
            (true, None) => self.enter_manifest(id, None, new),
            (false, Some((_, old))) => self.leave_manifest(id, old, None),
            (false, None) => (Fate::Leave(Why::NotApplied), None),
        })
    }

    /// A CRD of the keeper's. The old release's copy stands for the live one.
    fn keep(&self, old: Option<(Role, &Object)>, new: &Object) -> Decision {
        let Some((role, old)) = old else { return (Fate::Create, None) };
        let (Some(live), Some(wanted)) = (Crd::new(old), Crd::new(new)) else { return (Fate::Update, None) };
        if role == Role::Manifest || self.release.owns(old) {
            let is_same = role == Role::Keeper && old.value == new.value;
            return (if is_same { Fate::Leave(Why::Unchanged) } else { Fate::Update }, None);
        }
        let is_move = role != Role::Keeper && !is_turned_off(live);
        let unowned =
            Unowned { live, is_move, was_rendered: false, recorded_digest: live.object().annotation(crd::DIGEST) };
        let keeper = self.keepers.as_ref().and_then(|keepers| keepers.find(wanted));
        if !keeper.is_some_and(|keeper| keeper::renders(keeper, wanted, &unowned)) {
            return (Fate::Leave(Why::Unchanged), None);
        }
        match self.predicted_leftover(&wanted.id(), Some((role, old))) {
            Some(leftover) if !self.installer.takes_ownership => (Fate::Refuse(Stop::Unowned(leftover)), None),
            _ => (Fate::Update, None),
        }
    }
}
