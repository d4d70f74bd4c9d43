//! Sends each object other than a CRD to the API server in a dry run, as the release's installer will send it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::conflicts::{self, Conflicts};
use super::managers::HELM;
use super::{Survey, patch, untried};
use crate::cluster::admission::{self, PodVerdict};
use crate::cluster::{Cluster, Refusal, Resource, Write, refusal};
use crate::crd::{self, Crd};
use crate::helm::render::{Helm, Secrets};
use crate::k8s::{Object, ObjectRef, Place, is_builtin};
use crate::release::model::{Program, Release};
use crate::report::{CheckId, Finding, Severity};
use crate::util::context::Context;
use crate::util::text::{count, word};
use crate::util::threads::on_threads;
use crate::util::value::set_at;

/// Few enough not to burden a cluster that is in use.
const REQUESTS_AT_ONCE: usize = 8;
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// How the release's objects reach the server.
struct Method {
    manager: &'static str,
    is_server_side: bool,
    forces_conflicts: bool,
}

/// What came of one object.
#[derive(Default)]
struct ObjectOutcome {
    findings: Vec<Finding>,
    /// What the server said, if this user may not try the object or its pods.
    forbidden: Option<String>,
    /// Why nobody can try it before the upgrade.
    premature: Option<String>,
}

struct ObjectDryRun<'a> {
    survey: &'a Survey<'a>,
    cluster: &'a Cluster,
    new: &'a Release<'a>,
    /// The last manifest.
    before: BTreeMap<ObjectRef, &'a Object>,
    method: Method,
    secrets: Secrets,
}

/// `before` is the last manifest. An object that has an error in `said` is not sent, since that error says more.
pub fn findings(
    context: &Context,
    survey: &Survey<'_>,
    before: &[Object],
    new: &Release<'_>,
    said: &[&Finding],
) -> Result<Vec<Finding>> {
    let subject = survey.subject;
    let event = if survey.is_upgrade { "-upgrade" } else { "-install" };
    let is_written = |object: &&Object| match object.origin.place {
        Place::CrdsFolder => false,
        _ => Crd::new(object).is_none() && (!object.is_hook() || object.hooks().any(|it| it.ends_with(event))),
    };
    let has_error = |id: ObjectRef| said.iter().any(|it| it.severity == Severity::Error && it.object == id);
    let objects: Vec<&Object> =
        new.objects.iter().filter(is_written).filter(|it| !has_error(new.id(it)) && !has_error(it.id())).collect();
    if objects.is_empty() {
        return Ok(Vec::new());
    }
    context.status("Trying", format!("{} in a dry run", count(objects.len(), "object")));
    let run = ObjectDryRun {
        survey,
        cluster: &subject.cluster,
        new,
        before: before.iter().map(|object| (new.id(object), object)).collect(),
        method: Method::of(context, survey)?,
        secrets: Secrets::by_key(&subject.values).and_those_in(new.objects.iter().chain(before)),
    };
    let mut resources = BTreeMap::new();
    for kind in objects.iter().map(|object| (object.api_version(), object.kind())).collect::<BTreeSet<_>>() {
        resources.insert(kind, unless_refused(run.cluster.discover(kind.0, kind.1))?);
    }
    let try_one = |object: &&Object| run.try_object(object, &resources[&(object.api_version(), object.kind())]);
    let mut findings = Vec::new();
    let mut forbidden = Vec::new();
    let mut premature = Vec::new();
    for (object, outcome) in objects.iter().zip(on_threads(REQUESTS_AT_ONCE, &objects, try_one)) {
        let outcome = outcome?;
        findings.extend(outcome.findings.into_iter().map(|finding| run.qualify(finding, object)));
        forbidden.extend(outcome.forbidden.map(|why| (new.id(object), why)));
        premature.extend(outcome.premature.map(|why| (new.id(object), why)));
    }
    let help = "a dry run needs the rights to get, create and patch each object, and to create pods";
    let unchecked = untried(CheckId::ObjectRejected, "be tried in full in a dry run, for lack of rights", &forbidden);
    findings.extend(unchecked.map(|finding| finding.help(help)));
    let help = "`crdpack rehearse` tries them in their order, on a server of its own";
    let unchecked = untried(CheckId::ObjectRejected, "be tried in full in a dry run, ahead of the release", &premature);
    findings.extend(unchecked.map(|finding| Finding { severity: Severity::Note, ..finding.help(help) }));
    Ok(findings)
}

fn unless_refused<T>(result: Result<T>) -> Result<Result<T, Refusal>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => refusal(&error).cloned().map(Err).ok_or(error),
    }
}

impl Method {
    fn of(context: &Context, survey: &Survey<'_>) -> Result<Self> {
        // Helm 4 goes on as the release was last applied.
        let may_be_server_side = survey.history.revision().is_none_or(|last| last.is_server_side);
        let installer = survey.subject.installer;
        Ok(match installer.program {
            Program::ArgoCd => {
                let is_server_side = installer.is_client_side == Some(false);
                Self { manager: "argocd-controller", is_server_side, forces_conflicts: true }
            }
            Program::Flux => {
                Self { manager: "helm-controller", is_server_side: may_be_server_side, forces_conflicts: true }
            }
            Program::Kustomization | Program::Applier => {
                Self { manager: "kustomize-controller", is_server_side: true, forces_conflicts: true }
            }
            Program::Unknown | Program::Helm => {
                let is_server_side = may_be_server_side && !Helm::locate(context)?.version()?.starts_with("v3.");
                Self { manager: HELM, is_server_side, forces_conflicts: false }
            }
        })
    }
}

impl ObjectDryRun<'_> {
    fn try_object(&self, object: &Object, resource: &Result<Option<Resource>, Refusal>) -> Result<ObjectOutcome> {
        let mut outcome = ObjectOutcome::default();
        let waits = self.survey.shipped.iter().find(|it| it.crd.defines(object) && (it.differs || it.live().is_none()));
        if let Some(shipped) = waits {
            outcome.premature = Some(format!("the cluster does not have the release's {} yet", shipped.crd.id()));
            return Ok(outcome);
        }
        match resource {
            Ok(Some(resource)) => self.send(object, resource, &mut outcome)?,
            // Other checks report a kind that is not served.
            Ok(None) => {}
            Err(refusal) => self.note_refusal(object, refusal, &mut outcome),
        }
        Ok(outcome)
    }

    fn send(&self, object: &Object, resource: &Resource, outcome: &mut ObjectOutcome) -> Result<()> {
        let id = self.new.id(object);
        let namespace = resource.namespaced.then(|| self.new.namespace_of(object));
        let body = self.as_sent(object, namespace);
        let live = match object.name() {
            "" => Ok(None),
            name => unless_refused(self.cluster.get(resource, namespace, name))?,
        };
        let mut live = match live {
            Ok(live) => live,
            Err(refusal) => {
                self.note_refusal(object, &refusal, outcome);
                return Ok(());
            }
        };
        if object.is_hook() && live.is_some() {
            let is_replaced = self.new.installer.deletes_hook_first(object);
            let runs = object.pod_template().is_some();
            if !is_replaced && (runs || !self.method.is_server_side) {
                outcome.findings.push(self.left_over(&id, resource));
            }
            live.take_if(|_| is_replaced || runs || !self.method.is_server_side);
        }
        if let Some(live) = &live {
            outcome.findings.extend(self.conflicts(object, resource, &body, live)?);
        }
        let Some((write, body)) = self.request(object, body, live.as_ref()) else { return Ok(()) };
        let answer = self.cluster.dry_run(resource, &body, write, self.method.manager)?;
        match &answer.result {
            // The server validates a hook before it finds that the name is taken.
            Err(refusal) if !refusal.is_conflict() => self.note_refusal(object, refusal, outcome),
            _ if admission::makes_pods(object) => self.try_pods(object, outcome)?,
            _ => {}
        }
        let warnings: Vec<String> = answer.warnings.iter().map(|warning| self.shown(warning)).collect();
        outcome.findings.extend(admission::warned(id, &warnings, &outcome.findings));
        Ok(())
    }

    /// With its namespace, and with what Helm adds to mark it as the release's.
    fn as_sent(&self, object: &Object, namespace: Option<&str>) -> Value {
        let mut body = (*object.value).clone();
        if let Some(namespace) = namespace {
            set_at(&mut body, &["metadata", "namespace"], namespace.into());
        }
        if !object.is_hook() && self.survey.subject.installer.runs_helm() {
            set_at(&mut body, &["metadata", "labels", crd::MANAGED_BY], "Helm".into());
            set_at(&mut body, &["metadata", "annotations", crd::RELEASE_NAME], self.new.name.into());
            set_at(&mut body, &["metadata", "annotations", crd::RELEASE_NAMESPACE], self.new.namespace.into());
        }
        body
    }

    /// None if the installer would send nothing. Conflicts are asked about apart, so an apply is forced.
    fn request(&self, object: &Object, body: Value, live: Option<&Object>) -> Option<(Write, Value)> {
        let is_applied = self.method.is_server_side && !object.name().is_empty();
        let Some(live) = live else {
            // An apply would meet the hook's last copy, which will be gone.
            let write = if is_applied && !object.is_hook() { Write::Apply { force: true } } else { Write::Create };
            return Some((write, body));
        };
        if is_applied {
            return Some((Write::Apply { force: true }, body));
        }
        let old = match self.before.get(&self.new.id(object)) {
            Some(old) => self.as_sent(old, live.namespace()),
            None => live.annotation(LAST_APPLIED).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default(),
        };
        if !is_builtin(object.group()) {
            return (old != body).then(|| (Write::Merge, patch::merge(&old, &body)));
        }
        let is_unchanged = old == body && patch::is_met(&body, &live.value);
        (!is_unchanged).then(|| (Write::StrategicMerge, patch::strategic(&old, &body)))
    }

    fn conflicts(&self, object: &Object, resource: &Resource, body: &Value, live: &Object) -> Result<Option<Finding>> {
        let Method { manager, is_server_side, forces_conflicts } = self.method;
        // A controller is meant to undo edits, and a client-side upgrade leaves those to a custom resource alone.
        let matters = object.is("", "Secret") || (!forces_conflicts && (is_server_side || is_builtin(object.group())));
        if !matters || !conflicts::are_possible(live, manager) {
            return Ok(None);
        }
        let answer = self.cluster.dry_run(resource, body, Write::Apply { force: false }, manager)?;
        let found = answer.result.err().and_then(|refusal| Conflicts::read(&refusal.message, manager));
        Ok(found.map(|found| found.finding(self.new.id(object), is_server_side && !forces_conflicts)))
    }

    fn left_over(&self, id: &ObjectRef, resource: &Resource) -> Finding {
        let (severity, effect) = match self.method.is_server_side {
            true => (Severity::Warning, "so Helm will not run it again, and fails if it has failed or changed"),
            false => (Severity::Error, "so Helm will fail to create it"),
        };
        let namespace = id.namespace.as_deref().map(|name| format!(" -n {}", word(name))).unwrap_or_default();
        let command =
            format!("{} delete {resource} {}{namespace}", self.survey.subject.commands.kubectl, word(&id.name));
        let message = format!("this hook is left over from an earlier run, {effect}");
        Finding::new(severity, CheckId::HookStuck, id.clone(), message).help(format!("run `{command}`"))
    }

    fn try_pods(&self, workload: &Object, outcome: &mut ObjectOutcome) -> Result<()> {
        let id = self.new.id(workload);
        let may_come =
            |kind: &str, name: &str| self.new.objects.iter().any(|it| it.kind() == kind && it.name() == name);
        match admission::try_pod(self.cluster, workload, self.new.namespace_of(workload), &may_come)? {
            PodVerdict::Admitted => {}
            PodVerdict::Insecure(said) => outcome.findings.push(admission::insecure(id, &self.shown(&said))),
            // A policy may exempt the controller that makes the pods, and a quota may have room by then.
            PodVerdict::Refused(said) => outcome.findings.push(
                Finding::warning(CheckId::ObjectRejected, id, "the API server refuses one of this workload's pods")
                    .detail("server", self.shown(&said))
                    .help("correct what the message names, in the values or on the cluster"),
            ),
            PodVerdict::Untried(said) if said.contains("forbidden: User ") => {
                outcome.forbidden = Some(self.shown(&said))
            }
            PodVerdict::Untried(said) => outcome.premature = Some(self.shown(&said)),
        }
        Ok(())
    }

    fn note_refusal(&self, object: &Object, refusal: &Refusal, outcome: &mut ObjectOutcome) {
        let id = self.new.id(object);
        let said = self.shown(&refusal.message);
        let says = |words: &str| refusal.message.contains(words);
        // Such as its namespace, or the role of a binding.
        let lacks_another = refusal.is_not_found() || says("error looking up service account");
        if refusal.lacks_rights() {
            outcome.forbidden = Some(said);
        } else if lacks_another || says("does not support dry run") {
            outcome.premature = Some(said);
        } else if says("violates PodSecurity") {
            outcome.findings.push(admission::insecure(id, &said));
        } else {
            let (severity, help) = remedy(&refusal.message);
            let finding = Finding::new(severity, CheckId::ObjectRejected, id, "the API server refuses this object");
            outcome.findings.push(finding.detail("server", said).help(help));
        }
    }

    /// Our render had no cluster, so a template that reads it may give Helm another object.
    fn qualify(&self, mut finding: Finding, object: &Object) -> Finding {
        let is_about_content = matches!(finding.check, CheckId::FieldConflict | CheckId::ObjectRejected);
        if is_about_content && self.new.reads_cluster(object) {
            finding.severity = Severity::Note;
            finding = finding.detail("unless", "its template keeps the live values, which it reads with `lookup`");
        }
        finding.at(self.new.locate(object, &[]))
    }

    fn shown(&self, said: &str) -> String {
        admission::shown(said, &self.secrets, &self.survey.subject.chart)
    }
}

fn remedy(said: &str) -> (Severity, &'static str) {
    if said.contains("failed calling webhook") {
        (Severity::Warning, "get that webhook running first, unless this release repairs it before Helm needs it")
    } else if said.contains("may not be specified when strategy") {
        (Severity::Error, "the server has defaulted `rollingUpdate`: upgrade once with Helm's --server-side=false")
    } else if said.contains("field not declared in schema") {
        (Severity::Error, "correct the field, which is misspelt, misplaced, or newer than this cluster")
    } else if said.contains("denied") {
        (Severity::Error, "meet that policy with the chart's values, or have this release exempted from it")
    } else {
        (Severity::Error, "correct what the message names, in the values or in the template")
    }
}
