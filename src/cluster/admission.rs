//! What an API server says of a release's objects and of their pods. `preflight` and `rehearse` report it alike.

use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Resource, Write};
use crate::helm::chart::Chart;
use crate::helm::render::Secrets;
use crate::k8s::{Lookup, Object, ObjectRef, pod};
use crate::report::{CheckId, Finding};
use crate::util::text::pattern;
use crate::util::value::remove_at;

const SHOWN_CHARACTERS: usize = 1000;
const SHOWN_STRUCTURE: usize = 300;

/// The server quotes a value that it refuses, which can be a whole pod template.
static STRUCTURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"Invalid value: [\w.&]*\{.*?\}: "));

/// What a pod names and the server looks up: the words with which it refuses, the kind, and the pod's field.
const LOOKED_UP: [(&str, &str, &str); 3] = [
    ("error looking up service account", "ServiceAccount", "serviceAccountName"),
    ("no PriorityClass with name", "PriorityClass", "priorityClassName"),
    ("pod rejected: RuntimeClass", "RuntimeClass", "runtimeClassName"),
];

pub enum PodVerdict {
    Admitted,
    /// Pod Security refuses it. Each of these holds the server's words.
    Insecure(String),
    Refused(String),
    Untried(String),
}

/// Whether a controller makes pods of it. The server accepts such an object even if it will refuse every pod.
pub fn makes_pods(object: &Object) -> bool {
    matches!(object.group(), "" | "apps" | "batch")
        && !matches!(object.kind(), "Pod" | "PodTemplate")
        && object.pod_template().is_some()
}

/// Creates one of the workload's pods in a dry run. `may_come` says whether an absent kind and name will be there.
pub fn try_pod(
    cluster: &Cluster,
    workload: &Object,
    namespace: &str,
    may_come: &dyn Fn(&str, &str) -> bool,
) -> Result<PodVerdict> {
    let mut pod = pod_of(workload, namespace);
    let mut absent = None;
    loop {
        let answer = cluster.dry_run(&Resource::new("v1", "Pod", "pods", true), &pod, Write::Create, "crdpack")?;
        let Err(refusal) = answer.result else { return Ok(PodVerdict::Admitted) };
        let said = refusal.message.clone();
        if said.contains("violates PodSecurity") {
            return Ok(PodVerdict::Insecure(said));
        }
        if refusal.lacks_rights() || said.contains("does not support dry run") {
            return Ok(PodVerdict::Untried(said));
        }
        let Some((_, kind, field)) = LOOKED_UP.iter().find(|(words, ..)| said.contains(words)) else {
            // A policy may object to the very change that we made.
            return Ok(match absent {
                Some(absent) if !refusal.is_invalid() || said.contains("denied") => PodVerdict::Untried(absent),
                _ => PodVerdict::Refused(said),
            });
        };
        match remove_at(&mut pod, &["spec", field]) {
            Some(name) if name == "default" || may_come(kind, name.text()) => absent = Some(said),
            Some(_) => return Ok(PodVerdict::Refused(said)),
            None => return Ok(PodVerdict::Untried(said)),
        }
    }
}

fn pod_of(workload: &Object, namespace: &str) -> Value {
    let template = workload.pod_template().unwrap_or(&Value::Null);
    let mut spec = pod::spec(workload).as_object().cloned().unwrap_or_default();
    spec.remove("serviceAccount");
    spec.insert("serviceAccountName".to_owned(), pod::service_account(workload).into());
    let mut volumes = pod::spec(workload)["volumes"].items().to_vec();
    for claim in workload.spec()["volumeClaimTemplates"].items() {
        let name = &claim["metadata"]["name"];
        volumes.retain(|volume| volume["name"] != *name);
        volumes.push(json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    }
    spec.insert("volumes".to_owned(), volumes.into());
    let name = if workload.name().is_empty() { "hook" } else { workload.name() };
    let metadata = json!({
        "generateName": format!("{name}-"), "namespace": namespace,
        "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
}

pub fn insecure(id: ObjectRef, said: &str) -> Finding {
    let message = format!("the namespace {} refuses this workload's pods", id.namespace.as_deref().unwrap_or_default());
    // What comes before has the random name of our pod.
    let reason = said.find("violates PodSecurity").map_or(said, |start| &said[start..]);
    Finding::error(CheckId::PodSecurity, id, message).detail("server", reason).help(
        "set what the message names with the chart's values, or lower the namespace's label \
         pod-security.kubernetes.io/enforce",
    )
}

/// One finding for an object's warnings, less those that `said` has as a refusal.
pub fn warned(id: ObjectRef, warnings: &[String], said: &[Finding]) -> Option<Finding> {
    let is_insecure = said.iter().any(|it| it.check == CheckId::PodSecurity && it.object == id);
    let warnings: Vec<&String> = warnings.iter().filter(|it| !(is_insecure && it.contains("PodSecurity"))).collect();
    if warnings.is_empty() {
        return None;
    }
    let help = match warnings.iter().any(|warning| warning.contains("unknown field")) {
        true => "correct the field, which is misspelt or misplaced: the server drops it",
        false => "correct what the warning names, in the values or in the template",
    };
    let finding = Finding::warning(CheckId::ServerWarning, id, "the API server accepts this object with a warning");
    Some(warnings.into_iter().fold(finding, |finding, warning| finding.detail("server", warning)).help(help))
}

/// What Helm or the server said, without secrets and without the middle of a long quotation.
pub fn shown(said: &str, secrets: &Secrets, chart: &Chart) -> String {
    let masked = secrets.mask(said.trim(), chart);
    let shortened = |found: &Captures<'_>| match found[0].len() {
        ..=SHOWN_STRUCTURE => found[0].to_owned(),
        _ => "Invalid value: {…}: ".to_owned(),
    };
    let masked = STRUCTURE.replace_all(&masked, shortened).into_owned();
    let characters: Vec<char> = masked.chars().collect();
    if characters.len() <= SHOWN_CHARACTERS {
        return masked;
    }
    let (start, end) = (&characters[..SHOWN_CHARACTERS / 2], &characters[characters.len() - SHOWN_CHARACTERS / 2..]);
    format!("{} … {}", String::from_iter(start), String::from_iter(end))
}
