//! What puts a release into a cluster, as data: what it prunes, what it takes for a hook, and what it forces.

use std::fmt;

use super::Role;
use crate::crd::{Crd, RESOURCE_POLICY};
use crate::gitops::argocd::{self, Application, has_sync_option};
use crate::gitops::declared::{Controller, CrdUpgrade, DeclaredRelease, Layer};
use crate::gitops::flux::Kustomization;
use crate::k8s::{Lookup, Object, Place};

const ARGO_FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// The values of `deployedBy`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DeployedBy {
    Helm,
    Flux,
    Argocd,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Program {
    /// Nobody has said. It is planned as Helm, and checks also warn of what others would do.
    Unknown,
    Helm,
    /// Flux's helm-controller.
    Flux,
    /// Flux's kustomize-controller.
    Kustomization,
    ArgoCd,
    /// Whatever applies a repository's plain objects, where the repository does not say.
    Applier,
}

/// Whether an installer deletes what it no longer has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pruning {
    Always,
    /// Only in a sync that a person starts with pruning on.
    OnRequest,
    /// With the reason.
    Never(&'static str),
}

#[derive(Debug, Clone, Copy)]
pub struct Installer<'a> {
    pub program: Program,
    pub pruning: Pruning,
    /// The whole release goes, as in an uninstall. Other marks protect an object then.
    pub is_removal: bool,
    /// What an upgrade does with `crds/`.
    pub crds_folder: CrdUpgrade,
    /// Whether an upgrade takes over an object that the release does not own.
    pub takes_ownership: bool,
    /// Whether it deletes and creates any object whose change the API server refuses.
    pub forces: bool,
    /// Whether it writes with `kubectl replace`.
    pub replaces: bool,
    /// Whether it uses client-side apply. None if that is not known.
    pub is_client_side: Option<bool>,
    pub declared: Option<Declared<'a>>,
}

/// Where an umbrella asks for the release. It changes only where findings point, and what they advise.
#[derive(Debug, Clone, Copy)]
pub struct Declared<'a> {
    pub deployment: &'a DeclaredRelease<'a>,
    /// Where the values come from.
    pub layers: &'a [Layer],
    /// The path of the umbrella's value that becomes the HelmRelease's `upgrade.crds`, if it is known.
    pub crd_setting: Option<&'a [String]>,
}

impl<'a> Installer<'a> {
    /// The program with its default settings.
    pub fn new(program: Program) -> Self {
        let (crds_folder, takes_ownership, is_client_side) = match program {
            Program::Unknown => (CrdUpgrade::Skips, false, None),
            Program::Helm => (CrdUpgrade::Skips, false, Some(false)),
            Program::Flux => (CrdUpgrade::AsInstalled, true, Some(false)),
            Program::Kustomization => (CrdUpgrade::Overwrites, true, Some(false)),
            Program::ArgoCd | Program::Applier => (CrdUpgrade::Overwrites, true, None),
        };
        Self {
            program,
            pruning: Pruning::Always,
            is_removal: false,
            crds_folder,
            takes_ownership,
            forces: false,
            replaces: false,
            is_client_side,
            declared: None,
        }
    }

    pub fn named(deployed_by: Option<DeployedBy>) -> Self {
        Self::new(match deployed_by {
            None => Program::Unknown,
            Some(DeployedBy::Helm) => Program::Helm,
            Some(DeployedBy::Flux) => Program::Flux,
            Some(DeployedBy::Argocd) => Program::ArgoCd,
        })
    }

    /// What installs one package of an umbrella.
    pub fn of_package(deployment: &DeclaredRelease<'_>) -> Self {
        let defaults = match deployment.controller {
            Controller::Flux => Self::new(Program::Flux),
            Controller::Helm => Self::new(Program::Helm),
            Controller::Kustomize => Self::new(Program::Applier),
            Controller::ArgoCd => {
                let is_client_side = Application::new(deployment.object).map(Application::is_client_side);
                Self { is_client_side, ..Self::of_applier(deployment.object) }
            }
        };
        Self { crds_folder: deployment.crd_upgrade, takes_ownership: deployment.takes_ownership_at_upgrade, ..defaults }
    }

    /// A Flux Kustomization or an Argo CD Application, for the objects that it applies.
    pub fn of_applier(applier: &Object) -> Self {
        let spec = applier.spec();
        if Kustomization::new(applier).is_some() {
            let pruning = match spec["prune"].as_bool() {
                Some(true) => Pruning::Always,
                _ => Pruning::Never("its Kustomization does not prune"),
            };
            return Self { pruning, forces: spec["force"] == true, ..Self::new(Program::Kustomization) };
        }
        let Some(application) = Application::new(applier) else { return Self::new(Program::Applier) };
        let automated = &spec["syncPolicy"]["automated"];
        let pruning = if application.has_sync_option("Prune=false") {
            Pruning::Never("its Application has the sync option `Prune=false`")
        } else if automated["prune"] == true && automated["enabled"] != false {
            Pruning::Always
        } else {
            Pruning::OnRequest
        };
        Self { pruning, replaces: application.has_sync_option("Replace=true"), ..Self::new(Program::ArgoCd) }
    }

    pub fn declared_by(self, deployment: &'a DeclaredRelease<'a>, layers: &'a [Layer]) -> Self {
        Self { declared: Some(Declared { deployment, layers, crd_setting: None }), ..self }
    }

    /// The same installer, once the HelmRelease, Kustomization or Application that drives it is deleted.
    pub fn removed_with(self, owner: &Object) -> Self {
        let spec = owner.spec();
        let has_finalizer = owner.at(&["metadata", "finalizers"]).texts().any(|it| it.starts_with(ARGO_FINALIZER));
        let pruning = match self.program {
            Program::Flux | Program::Kustomization if spec["suspend"] == true => {
                Pruning::Never("Flux deletes nothing for an object that is suspended")
            }
            Program::Helm => Pruning::Never("nothing uninstalls a release that is no longer listed"),
            Program::Applier => Pruning::Never("kustomize deletes nothing, unless what applies its output prunes"),
            Program::Kustomization => match spec["deletionPolicy"].text() {
                "Delete" | "WaitForTermination" => Pruning::Always,
                "Orphan" => Pruning::Never("its Kustomization has `deletionPolicy: Orphan`"),
                _ => self.pruning,
            },
            Program::ArgoCd if !has_finalizer => {
                Pruning::Never("the Application has no `resources-finalizer.argocd.argoproj.io`")
            }
            Program::ArgoCd if Application::new(owner).is_some_and(|it| it.has_sync_option("Delete=false")) => {
                Pruning::Never("its Application has the sync option `Delete=false`")
            }
            _ => Pruning::Always,
        };
        Self { pruning, is_removal: true, ..self }
    }

    /// Whether Helm itself runs, so that there is a stored release and `lookup` works.
    pub fn runs_helm(self) -> bool {
        matches!(self.program, Program::Unknown | Program::Helm | Program::Flux)
    }

    pub fn is_flux(self) -> bool {
        self.program == Program::Flux
    }

    /// Whether an upgrade writes this CRD from `crds/` before it applies anything else.
    pub fn writes_first(self, crd: Crd<'_>, is_missing: bool) -> bool {
        crd.origin.place == Place::CrdsFolder
            && (self.crds_folder == CrdUpgrade::Overwrites || (is_missing && self.crds_folder != CrdUpgrade::Skips))
    }

    /// How the object gets into the cluster, leaving the keeper aside.
    pub fn role_of(self, object: &Object) -> Role {
        match self.program {
            Program::Kustomization => Role::Manifest,
            Program::ArgoCd | Program::Applier if argocd::has_hook_annotation(object) => Role::Hook,
            Program::Applier => Role::Manifest,
            _ if object.is_hook() => Role::Hook,
            _ if self.runs_helm() && object.origin.place == Place::CrdsFolder => Role::CrdsFolder,
            _ => Role::Manifest,
        }
    }

    /// Argo CD cannot tell an install from an upgrade, so it runs the hooks of both at each sync.
    pub fn runs_hook_at_upgrade(self, hook: &Object) -> bool {
        if self.runs_helm() {
            hook.hooks().any(|event| matches!(event, "pre-upgrade" | "post-upgrade"))
        } else {
            argocd::sync_phase(hook).is_some()
        }
    }

    /// Whether the hook's old object is deleted before it runs. Helm spares a CRD, and nothing else.
    pub fn deletes_hook_first(self, hook: &Object) -> bool {
        let policies = self.delete_policies(hook);
        let is_spared = self.runs_helm() && Crd::new(hook).is_some();
        let is_asked = policies.iter().any(|it| matches!(*it, "before-hook-creation" | "BeforeHookCreation"));
        !is_spared && (policies.is_empty() || is_asked)
    }

    /// Whether the hook is deleted once it has succeeded.
    pub fn deletes_hook_afterwards(self, hook: &Object) -> bool {
        let is_spared = self.runs_helm() && Crd::new(hook).is_some();
        !is_spared && self.delete_policies(hook).iter().any(|it| matches!(*it, "hook-succeeded" | "HookSucceeded"))
    }

    pub fn deletes_failed_hook(self, hook: &Object) -> bool {
        self.delete_policies(hook).iter().any(|it| matches!(*it, "hook-failed" | "HookFailed"))
    }

    fn delete_policies(self, hook: &Object) -> Vec<&str> {
        let mut policies: Vec<&str> = hook.annotation_list("helm.sh/hook-delete-policy").collect();
        if !self.runs_helm() {
            policies.extend(hook.annotation_list("argocd.argoproj.io/hook-delete-policy"));
        }
        policies
    }

    /// Why it leaves an object that it no longer has in the cluster. None if it deletes it.
    pub fn spares(self, object: &Object) -> Option<&'static str> {
        if let Pruning::Never(why) = self.pruning {
            return Some(why);
        }
        let has_keep = object.annotation(RESOURCE_POLICY) == Some("keep");
        let is_marked_for_flux = has_flux_mark(object, "prune", "disabled") || is_ignored_by_flux(object);
        let is_marked = match self.program {
            Program::Unknown | Program::Helm | Program::Flux => has_keep,
            Program::Kustomization => is_marked_for_flux,
            Program::ArgoCd if Crd::new(object).is_some() => return Some("Argo CD does not track CRDs"),
            Program::ArgoCd if self.is_removal => has_keep || has_sync_option(object, "Delete=false"),
            Program::ArgoCd => has_sync_option(object, "Prune=false"),
            Program::Applier => is_marked_for_flux || has_sync_option(object, "Prune=false"),
        };
        is_marked.then_some("it is annotated not to be pruned")
    }

    /// The annotation that stops this installer from deleting an object, as `key=value`.
    pub fn protection(self) -> Option<&'static str> {
        match self.program {
            Program::Unknown | Program::Helm | Program::Flux => Some("helm.sh/resource-policy=keep"),
            Program::Kustomization => Some("kustomize.toolkit.fluxcd.io/prune=disabled"),
            Program::ArgoCd if self.is_removal => Some("argocd.argoproj.io/sync-options=Delete=false"),
            Program::ArgoCd => Some("argocd.argoproj.io/sync-options=Prune=false"),
            Program::Applier => None,
        }
    }

    /// Whether it leaves an existing object as it is, whatever the new text says.
    pub fn skips_changes_to(self, object: &Object) -> bool {
        self.program == Program::Kustomization
            && (is_ignored_by_flux(object) || has_flux_mark(object, "ssa", "IfNotPresent"))
    }

    /// Whether it deletes and creates the object where the API server refuses the change.
    pub fn forces_change_to(self, object: &Object) -> bool {
        let by_flux = has_flux_mark(object, "force", "enabled");
        let by_argo_cd = has_sync_option(object, "Force=true");
        match self.program {
            Program::Kustomization => self.forces || by_flux,
            Program::ArgoCd => by_argo_cd,
            Program::Applier => by_flux || by_argo_cd,
            Program::Unknown | Program::Helm | Program::Flux => false,
        }
    }

    /// Whether any change makes it delete and create the object. Argo CD never does so to a CRD or a Namespace.
    pub fn recreates(self, object: &Object) -> bool {
        matches!(self.program, Program::ArgoCd | Program::Applier)
            && has_sync_option(object, "Force=true")
            && (self.replaces || has_sync_option(object, "Replace=true"))
            && Crd::new(object).is_none()
            && !object.is("", "Namespace")
    }

    /// Whether the object's own options keep Argo CD from applying it client-side.
    pub fn avoids_client_side_apply(object: &Object) -> bool {
        has_sync_option(object, "ServerSideApply=true") || has_sync_option(object, "Replace=true")
    }

    /// The remedy for a chart that expects to be in this namespace.
    pub fn help_with_namespace(self, expected: &str) -> String {
        match self.declared {
            // Flux uninstalls a release to move it, so the chart has to follow the release.
            Some(declared) => {
                format!("set the chart's value that names {expected} to {}", declared.deployment.namespace)
            }
            None => {
                format!("install the release in {expected} (-n {expected}), or set the value that names that namespace")
            }
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown | Self::Helm => "`helm upgrade`",
            Self::Flux | Self::Kustomization => "Flux",
            Self::ArgoCd => "Argo CD",
            Self::Applier => "a tool that prunes",
        })
    }
}

/// Flux reads these from labels and from annotations, in any letter case.
fn has_flux_mark(object: &Object, name: &str, value: &str) -> bool {
    let key = format!("kustomize.toolkit.fluxcd.io/{name}");
    let written = [object.annotation(&key), object.labels()[&key].as_str()];
    written.into_iter().flatten().any(|written| written.eq_ignore_ascii_case(value))
}

fn is_ignored_by_flux(object: &Object) -> bool {
    has_flux_mark(object, "reconcile", "disabled") || has_flux_mark(object, "ssa", "Ignore")
}
