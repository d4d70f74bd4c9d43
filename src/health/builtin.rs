//! The health of Kubernetes's own kinds.

use serde_json::Value;

use super::Assessment;
use super::Health::{Degraded, Healthy, Progressing, Suspended, Unknown};
use super::fields::STALE;
use super::rule::describe_condition;
use crate::k8s::{Lookup, Object};

pub fn judge(object: &Object) -> Assessment {
    let (spec, status) = (object.spec(), &object.value["status"]);
    let generation = object.at(&["metadata", "generation"]).as_i64();
    let is_stale = status["observedGeneration"].as_i64().zip(generation).is_some_and(|(seen, wanted)| seen < wanted);
    match object.kind() {
        _ if !object.at(&["metadata", "deletionTimestamp"]).is_null() => Progressing.because(super::DELETING),
        "Pod" => pod(spec, status),
        _ if is_stale => Progressing.because(STALE),
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ReplicationController"
            if status["observedGeneration"].is_null() && status.entries().all(|(_, count)| count == 0) =>
        {
            Progressing.because(STALE)
        }
        "Deployment" => deployment(spec, status),
        "StatefulSet" => stateful_set(spec, status),
        "DaemonSet" => daemon_set(spec, status),
        "ReplicaSet" | "ReplicationController" => when(status, "ReplicaFailure", "True", Degraded)
            .unwrap_or_else(|| counted(status, replicas(spec), &[AVAILABLE])),
        "Job" => job(spec, status),
        "CronJob" if spec["suspend"] == true => Suspended.because("spec.suspend is true"),
        "CronJob" => cron_job(status),
        "Service" if spec["type"] == "LoadBalancer" => load_balancer(status),
        "Ingress" => load_balancer(status),
        "PersistentVolumeClaim" => phase(status, &["Bound"], "Lost"),
        "PersistentVolume" => phase(status, &["Bound", "Available", "Released"], "Failed"),
        "Namespace" if status["phase"] == "Terminating" => Progressing.because(super::DELETING),
        "Node" => awaiting(status, "Ready", &[("Ready", "False"), ("Ready", "Unknown")]),
        "APIService" => awaiting(status, "Available", &[("Available", "False")]),
        "HorizontalPodAutoscaler" => autoscaler(status),
        "PodDisruptionBudget" => disruption_budget(status),
        "CustomResourceDefinition" => {
            awaiting(status, "Established", &[("NamesAccepted", "False"), ("NonStructuralSchema", "True")])
        }
        _ => Healthy.because("it exists"),
    }
}

fn condition<'a>(status: &'a Value, of_type: &str, is: &str) -> Option<&'a Value> {
    status["conditions"].items().iter().find(|condition| condition["type"] == of_type && condition["status"] == is)
}

fn when(status: &Value, of_type: &str, is: &str, health: super::Health) -> Option<Assessment> {
    condition(status, of_type, is).map(|condition| health.because(describe_condition(condition)))
}

fn awaiting(status: &Value, ready: &str, failures: &[(&str, &str)]) -> Assessment {
    let failure = failures.iter().find_map(|(of_type, is)| when(status, of_type, is, Degraded));
    let invalid_ca = || condition(status, ready, "False").filter(|condition| condition["reason"] == "InvalidCABundle");
    failure
        .or_else(|| invalid_ca().map(|condition| Degraded.because(describe_condition(condition))))
        .or_else(|| when(status, ready, "True", Healthy))
        .unwrap_or_else(|| Progressing.because(super::conditions::waiting_for(ready)))
}

/// A count in the status, and what it counts.
type Count = (&'static str, &'static str);
const UPDATED: Count = ("updatedReplicas", "updated");
const AVAILABLE: Count = ("availableReplicas", "available");
const READY: Count = ("readyReplicas", "ready");

/// Counts of zero are left out of a status.
fn number(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

fn replicas(spec: &Value) -> i64 {
    spec["replicas"].as_i64().unwrap_or(1)
}

/// Healthy once every count has reached `wanted`.
fn counted(status: &Value, wanted: i64, counts: &[Count]) -> Assessment {
    let short = counts.iter().find(|(field, _)| number(&status[field]) < wanted);
    let health = if short.is_some() { Progressing } else { Healthy };
    let (field, what) = short.or(counts.last()).unwrap_or(&READY);
    health.because(format!("{} of {wanted} pods are {what}", number(&status[field])))
}

fn deployment(spec: &Value, status: &Value) -> Assessment {
    let old = number(&status["replicas"]).saturating_sub(number(&status["updatedReplicas"]));
    let failure =
        when(status, "ReplicaFailure", "True", Degraded).or_else(|| when(status, "Progressing", "False", Degraded));
    failure.unwrap_or_else(|| match counted(status, replicas(spec), &[UPDATED, AVAILABLE]) {
        _ if spec["paused"] == true => Suspended.because("spec.paused is true"),
        short if short.health != Healthy => short,
        _ if old > 0 => Progressing.because(format!(
            "waiting for {} to stop",
            crate::util::text::count(old.unsigned_abs() as usize, "old pod")
        )),
        enough => when(status, "Available", "False", Progressing).unwrap_or(enough),
    })
}

fn stateful_set(spec: &Value, status: &Value) -> Assessment {
    let ready = counted(status, replicas(spec), &[READY]);
    if ready.health != Healthy || spec["updateStrategy"]["type"] == "OnDelete" {
        return ready;
    }
    match number(spec.at(&["updateStrategy", "rollingUpdate", "partition"])) {
        0 if status["updateRevision"] == status["currentRevision"] => ready,
        0 => Progressing.because(format!("rolling out revision {}", status["updateRevision"].text())),
        partition => counted(status, replicas(spec).saturating_sub(partition).max(0), &[UPDATED]),
    }
}

fn daemon_set(spec: &Value, status: &Value) -> Assessment {
    let counts = [("updatedNumberScheduled", "updated"), ("numberAvailable", "available")];
    let waits_for_deletes = spec["updateStrategy"]["type"] == "OnDelete";
    counted(status, number(&status["desiredNumberScheduled"]), &counts[usize::from(waits_for_deletes)..])
}

fn job(spec: &Value, status: &Value) -> Assessment {
    let outcomes = [("Failed", Degraded), ("FailureTarget", Degraded), ("Complete", Healthy), ("Suspended", Suspended)];
    outcomes.into_iter().find_map(|(of_type, health)| when(status, of_type, "True", health)).unwrap_or_else(|| {
        if spec["suspend"] == true {
            Suspended.because("spec.suspend is true")
        } else {
            Progressing.because("it has not finished")
        }
    })
}

fn cron_job(status: &Value) -> Assessment {
    // Both are RFC 3339 in UTC, which sorts as text.
    let (scheduled, succeeded) = (status["lastScheduleTime"].text(), status["lastSuccessfulTime"].text());
    if succeeded < scheduled && status["active"].items().is_empty() {
        Degraded.because(format!("its run at {scheduled} did not succeed"))
    } else {
        Healthy.because("it is scheduled")
    }
}

fn pod(spec: &Value, status: &Value) -> Assessment {
    let containers = || status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    let about = |container: &Value, state: &Value| {
        let detail = [&state["reason"], &state["message"]].into_iter().filter_map(Value::as_str).collect::<Vec<_>>();
        format!("container {}: {}", container["name"].text(), detail.join(": "))
    };
    let stuck = containers().find_map(|container| {
        let waiting = &container["state"]["waiting"];
        let reason = waiting["reason"].text();
        (super::words::is_failure(reason) || reason.ends_with("BackOff")).then(|| about(container, waiting))
    });
    let crashed = |state: &str| {
        let failed =
            |container: &&Value| container["ready"] != true && number(&container[state]["terminated"]["exitCode"]) != 0;
        containers().find(failed).map(|container| about(container, &container[state]["terminated"]))
    };
    let message = status["message"].as_str().map(str::to_owned);
    let runs_once = matches!(spec["restartPolicy"].text(), "Never" | "OnFailure");
    match (status["phase"].text(), stuck) {
        ("Succeeded", _) => Healthy.because("it has finished"),
        ("Failed", _) => Degraded.because(message.or_else(|| crashed("state")).unwrap_or("it has failed".into())),
        ("Unknown", _) => Unknown.because(message.unwrap_or("its node does not answer".into())),
        (_, Some(stuck)) => Degraded.because(stuck),
        ("Running", _) if !runs_once && condition(status, "Ready", "True").is_some() => Healthy.because("it is ready"),
        _ => (crashed("state").or_else(|| crashed("lastState")).map(|crash| Degraded.because(crash)))
            .or_else(|| when(status, "PodScheduled", "False", Progressing))
            .unwrap_or_else(|| Progressing.because(if runs_once { "it has not finished" } else { "it is not ready" })),
    }
}

fn load_balancer(status: &Value) -> Assessment {
    match status["loadBalancer"]["ingress"].items() {
        [] => Progressing.because("waiting for a load balancer's address"),
        _ => Healthy.because("it has an address"),
    }
}

fn phase(status: &Value, good: &[&str], bad: &str) -> Assessment {
    let phase = status["phase"].as_str().unwrap_or("Pending");
    let health = match phase {
        _ if good.contains(&phase) => Healthy,
        _ if phase == bad => Degraded,
        _ => Progressing,
    };
    health.because(format!("phase is {phase}"))
}

fn autoscaler(status: &Value) -> Assessment {
    let is_failure = |condition: &&Value| super::words::is_failure(condition["reason"].text());
    match status["conditions"].items().iter().find(is_failure) {
        Some(failure) => Degraded.because(describe_condition(failure)),
        None => awaiting(status, "AbleToScale", &[]),
    }
}

/// A budget that allows no disruption just now is doing its job.
fn disruption_budget(status: &Value) -> Assessment {
    match condition(status, "DisruptionAllowed", "False").filter(|condition| condition["reason"] == "SyncFailed") {
        Some(failure) => Degraded.because(describe_condition(failure)),
        None if status["observedGeneration"].is_null() => Progressing.because(STALE),
        None => counted(status, number(&status["desiredHealthy"]), &[("currentHealthy", "healthy")]),
    }
}
