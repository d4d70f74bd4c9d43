//! `hook-order`: Helm waits for a hook whose pod needs something that Helm has yet to create, or has deleted.

use crate::checks::Release;
use crate::checks::install_order::InstallPhase;
use crate::k8s::references::{self, Usage};
use crate::k8s::{Index, Lookup, Object, Place, pod};
use crate::release::model::{Installer, Program};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::some_of;

/// The objects that give a pod what it needs, by that thing's namespace, kind and name.
type Providers<'a> = Index<(&'a str, &'a str, &'a str), &'a Object>;
/// What provides a ServiceAccount's rights.
const BINDING: &str = "binding";

pub fn check<'a>(release: &Release<'a>) -> Vec<Finding> {
    let is_awaited = |object: &&Object| object.is_hook() && (object.is("batch", "Job") || object.is("", "Pod"));
    let hooks: Vec<&Object> = release.objects.iter().filter(is_awaited).collect();
    if hooks.is_empty() {
        return Vec::new();
    }
    let index = |objects: &'a [Object]| objects.iter().flat_map(|object| provided_by(release, object)).collect();
    let (ours, existing): (Providers<'a>, Providers<'a>) = (index(release.objects), index(release.existing));
    // Of the needs whose providers are all absent: the first provider, and the names of one for each need.
    let lacking = |hook: &'a Object, needs: &[(&'a str, &'a str)], is_absent: &dyn Fn(&Object) -> bool| {
        let keys = needs.iter().map(|(kind, name)| (release.namespace_of(hook), *kind, *name));
        let providers = keys.filter(|key| existing.get(key).is_empty()).map(|key| ours.get(&key));
        let absent = providers.filter(|all| all.iter().all(|it| it.origin.place != Place::CrdsFolder && is_absent(it)));
        let absent: Vec<&Object> = absent.filter_map(|all| all.first().copied()).collect();
        Some((*absent.first()?, some_of(absent.iter().map(|object| object.id()), 3)))
    };
    let mut findings = Vec::new();
    for hook in hooks {
        let (needs, rights) = (pod::needs(hook), [(BINDING, pod::service_account(hook))]);
        let is_later = |object: &Object| InstallPhase::of(object) > InstallPhase::of(hook);
        let (missing, bindings) = (lacking(hook, &needs, &is_later), lacking(hook, &rights, &is_later));
        // The default account's bindings may be for other pods.
        let has_own_account = pod::service_account(hook) != "default";
        if let Some((first, needed)) = missing {
            let message =
                format!("the install will wait for ever: this hook needs {needed}, which Helm creates only after it");
            findings.push(finding(release, hook, Severity::Error, message, first));
        } else if has_own_account && let Some((first, needed)) = bindings {
            let message = format!("this hook runs with no rights: Helm creates {needed} only after it");
            findings.push(finding(release, hook, Severity::Warning, message, first));
        }
        let is_deleted = |object: &Object| !object.is_hook() && Installer::new(Program::Helm).spares(object).is_none();
        if hook.hooks().any(|event| event == "post-delete")
            && let Some((first, needed)) = lacking(hook, &needs, &is_deleted)
        {
            let message =
                format!("an uninstall will wait for ever: this hook needs {needed}, which Helm has deleted by then");
            findings.push(finding(release, hook, Severity::Warning, message, first));
        }
    }
    findings
}

fn provided_by<'a>(release: &Release<'a>, object: &'a Object) -> Vec<((&'a str, &'a str, &'a str), &'a Object)> {
    let namespace = release.namespace_of(object);
    let mut keys = Vec::from_iter(object.group().is_empty().then(|| (namespace, object.kind(), object.name())));
    let written = references::of(object).into_iter().filter(|reference| reference.access == Usage::Written);
    keys.extend(written.map(|secret| (secret.namespace.unwrap_or(namespace), "Secret", secret.name)));
    let accounts = object.value["subjects"].items().iter().filter(|subject| subject["kind"] == "ServiceAccount");
    keys.extend(accounts.map(|it| (it["namespace"].as_str().unwrap_or(namespace), BINDING, it["name"].text())));
    keys.into_iter().map(|key| (key, object)).collect()
}

fn finding(release: &Release<'_>, hook: &Object, severity: Severity, message: String, first: &Object) -> Finding {
    // Helm deletes an object of the manifest that becomes a hook, so the hook needs copies of its own.
    let help = match first.is_hook() {
        true => "give what it needs the same hook event and a lower `helm.sh/hook-weight`",
        false => "give it copies of its own, as hooks of the same event with a lower `helm.sh/hook-weight`",
    };
    Finding::new(severity, CheckId::HookOrder, hook.id(), message)
        .at(release.locate(hook, &["metadata", "annotations", "helm.sh/hook"]))
        .edit(help)
        .at(release.locate(first, &["metadata", "name"]))
}
