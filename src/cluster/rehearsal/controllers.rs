//! The little that a cluster's controllers must do for Helm to get through a release.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::server::{answer, namespaces};
use crate::cluster::{Cluster, Query, Resource};
use crate::k8s::{Lookup, Object};
use crate::util::threads::both;

const POLL: Duration = Duration::from_millis(50);
/// For a chart that seemed to have no pod to wait for.
const SLOW_POLL: Duration = Duration::from_secs(1);

/// A hook that was marked as done, though it never ran.
pub struct SkippedHook {
    pub object: Object,
    /// The ServiceAccount of its pods, if that did not exist when Helm began to wait.
    pub missing_account: Option<String>,
}

fn jobs() -> Resource {
    Resource::new("batch/v1", "Job", "jobs", true)
}

fn pods() -> Resource {
    Resource::new("v1", "Pod", "pods", true)
}

fn accounts() -> Resource {
    Resource::new("v1", "ServiceAccount", "serviceaccounts", true)
}

/// Does `work`, which deploys about these objects, and meanwhile finishes each hook that Helm waits for.
pub fn while_finishing_hooks<T>(
    cluster: &Cluster,
    objects: &[Object],
    work: impl FnOnce() -> Result<T>,
) -> Result<(T, Vec<SkippedHook>)> {
    let is_test = |object: &Object| object.is_hook() && object.hooks().all(|event| event.starts_with("test"));
    let has_pods = objects.iter().any(|it| it.is("", "Pod") && !is_test(it));
    let waits = has_pods || objects.iter().any(|it| it.is("batch", "Job") && it.is_hook() && !is_test(it));
    if has_pods {
        create_default_accounts(cluster)?;
    }
    let (running, ended) = channel::<()>();
    let control = move || -> Result<Vec<SkippedHook>> {
        let mut skipped = Vec::new();
        while ended.recv_timeout(if waits { POLL } else { SLOW_POLL }) == Err(RecvTimeoutError::Timeout) {
            if has_pods {
                create_default_accounts(cluster)?;
            }
            skipped.extend(finish_hooks(cluster)?);
        }
        Ok(skipped)
    };
    let work = move || {
        let _running = running;
        work()
    };
    let (done, skipped) = both(work, control);
    Ok((done?, skipped?))
}

/// The server refuses a pod in a namespace that has none.
pub fn create_default_accounts(cluster: &Cluster) -> Result<()> {
    let present = cluster.list_metadata(&accounts(), Query::default())?;
    for namespace in cluster.list_metadata(&namespaces(), Query::default())? {
        if !present.iter().any(|it| it.name() == "default" && it.namespace() == Some(namespace.name())) {
            let account = json!({"metadata": {"name": "default", "namespace": namespace.name()}});
            let _ = answer(cluster.create(&accounts(), &account))?;
        }
    }
    Ok(())
}

fn finish_hooks(cluster: &Cluster) -> Result<Vec<SkippedHook>> {
    let mut skipped = Vec::new();
    for job in cluster.list(&jobs(), Query::default())? {
        if job.is_hook() && job.at(&["status", "conditions"]).items().is_empty() {
            let account = job.at(&["spec", "template", "spec", "serviceAccountName"]).text();
            let is_missing =
                !matches!(account, "" | "default") && cluster.get(&accounts(), job.namespace(), account)?.is_none();
            let missing_account = is_missing.then(|| account.to_owned());
            if answer(cluster.merge_status(&jobs(), &job.value, completed(&job)))?.is_ok() {
                skipped.push(SkippedHook { object: job, missing_account });
            }
        }
    }
    for pod in cluster.list(&pods(), Query::default())? {
        if pod.is_hook()
            && pod.at(&["status", "phase"]) == "Pending"
            && answer(cluster.merge_status(&pods(), &pod.value, json!({"phase": "Succeeded"})))?.is_ok()
        {
            skipped.push(SkippedHook { object: pod, missing_account: None });
        }
    }
    Ok(skipped)
}

/// The server accepts `Complete` only with all the rest.
fn completed(job: &Object) -> Value {
    let time = job.at(&["metadata", "creationTimestamp"]);
    let condition = |name| json!({"type": name, "status": "True", "lastTransitionTime": time});
    json!({
        "startTime": time, "completionTime": time, "succeeded": job.spec()["completions"].as_u64().unwrap_or(1),
        "conditions": [condition("SuccessCriteriaMet"), condition("Complete")],
    })
}

/// What happens between an install and a later upgrade: claims get volumes, and Jobs with a time to live go.
pub fn let_time_pass(cluster: &Cluster) -> Result<()> {
    let claims = Resource::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
    for claim in cluster.list(&claims, Query::default())? {
        let bound = json!({"phase": "Bound", "capacity": claim.spec()["resources"]["requests"]});
        let _ = answer(cluster.merge_status(&claims, &claim.value, bound))?;
    }
    for job in cluster.list(&jobs(), Query::default())? {
        if !job.spec()["ttlSecondsAfterFinished"].is_null() {
            cluster.delete(&jobs(), &job.value)?;
        }
    }
    Ok(())
}
