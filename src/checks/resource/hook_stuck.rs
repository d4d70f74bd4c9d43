//! `hook-stuck`: a hook that stays in the way of its next run, or that goes before anyone has seen it finish.

use crate::gitops::argocd;
use crate::k8s::Object;
use crate::release::model::{Program, Release};
use crate::report::{CheckId, Finding, Severity};

const POLICY: &str = "helm.sh/hook-delete-policy";
/// With a shorter time to live, in seconds, a Job can go between two looks at it.
const SAFE_TTL: u64 = 10;
/// A template with one of these may give its hook a new name each time.
const NEW_EACH_TIME: [&str; 5] = [".Release.Revision", "randAlpha", "randNumeric", "uuidv4", "now "];

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    let runs = release.objects.iter().filter(|object| object.is("batch", "Job") || object.is("", "Pod"));
    runs.flat_map(|hook| [left_over(release, hook), expires(release, hook)]).flatten().collect()
}

fn left_over(release: &Release<'_>, hook: &Object) -> Option<Finding> {
    let may_be_renamed =
        release.template_of(hook).is_some_and(|text| NEW_EACH_TIME.iter().any(|words| text.contains(words)));
    let goes_by_itself = !hook.spec()["ttlSecondsAfterFinished"].is_null();
    if !hook.is_hook() || !hook.is_installed() || hook.name().is_empty() || may_be_renamed || goes_by_itself {
        return None;
    }
    let installer = release.installer;
    let message = if installer.deletes_hook_first(hook) {
        return None;
    } else if !installer.deletes_failed_hook(hook) {
        "if this hook fails once, it stays and blocks every retry"
    } else if !installer.deletes_hook_afterwards(hook) && installer.runs_hook_at_upgrade(hook) {
        "once this hook has succeeded, it stays and blocks the next upgrade"
    } else {
        return None;
    };
    let finding = Finding::warning(CheckId::HookStuck, hook.id(), message)
        .at(release.locate(hook, &["metadata", "annotations", POLICY]))
        .edit(format!("add `before-hook-creation` to its `{POLICY}`"));
    Some(finding)
}

fn expires(release: &Release<'_>, hook: &Object) -> Option<Finding> {
    let seconds = hook.spec()["ttlSecondsAfterFinished"].as_u64().filter(|seconds| *seconds < SAFE_TTL)?;
    let is_awaited = (hook.is_hook() && hook.is_installed()) || argocd::has_hook_annotation(hook);
    // Helm watches the Job, and so sees it finish.
    if !is_awaited || release.is_installed_by_helm() {
        return None;
    }
    let severity = if release.installer.program == Program::ArgoCd { Severity::Warning } else { Severity::Note };
    let message = format!(
        "with `ttlSecondsAfterFinished: {seconds}`, this hook may be deleted before Argo CD sees it finish, and the \
         sync then waits for ever"
    );
    let finding = Finding::new(severity, CheckId::HookStuck, hook.id(), message)
        .detail("unless", "your Argo CD holds hooks with the finalizer argocd.argoproj.io/hook-finalizer")
        .at(release.locate(hook, &["spec", "ttlSecondsAfterFinished"]))
        .edit("remove that field or raise it to 60, and let `hook-succeeded` delete the hook");
    Some(finding)
}
