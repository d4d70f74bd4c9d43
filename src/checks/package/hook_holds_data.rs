//! `upgrade-deletes` for a hook that holds data: every upgrade deletes it, and creates it empty.

use crate::checks::Release;
use crate::crd::Crd;
use crate::k8s::{Object, is_builtin};
use crate::release::model::{Before, Fate, Role, Step, loss_of, plan};
use crate::report::{CheckId, Finding, Severity};

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let is_at_stake = |object: &Object| release.installer.role_of(object) == Role::Hook && loss_of(object).is_some();
    // To plan large CRDs takes time, and few releases have such a hook.
    if !release.objects.iter().any(is_at_stake) {
        return Vec::new();
    }
    let steps = plan(release, Before::Release(release), release.installer);
    steps.iter().filter_map(|step| finding(release, step)).collect()
}

pub fn finding(release: &Release<'_>, step: &Step<'_>) -> Option<Finding> {
    let (Some((Role::Hook, hook)), Fate::Recreate | Fate::Delete) = (step.new, &step.fate) else { return None };
    // A hook's Secret comes back with the chart's data.
    if hook.is("", "Secret") {
        return None;
    }
    let loss = loss_of(hook)?;
    let is_certain = loss.is_certain && (is_builtin(hook.group()) || Crd::new(hook).is_some());
    let severity = if is_certain { Severity::Error } else { Severity::Warning };
    let (because, edit) = if release.installer.runs_helm() {
        (
            "it is an upgrade hook, and Helm deletes a hook's old object even with `keep`",
            "take `pre-upgrade` and `post-upgrade` out of its `helm.sh/hook`",
        )
    } else {
        ("it is a hook, and Argo CD deletes a hook's old object at every sync", "make it an ordinary object")
    };
    let message = format!("every upgrade deletes {}", loss.what);
    let finding = Finding::new(severity, CheckId::UpgradeDeletes, step.id.clone(), message).detail("because", because);
    Some(finding.at(release.locate(hook, &["metadata", "annotations"])).edit(edit))
}
