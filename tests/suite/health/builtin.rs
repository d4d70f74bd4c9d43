//! Kubernetes's own kinds.

use serde_json::{Value, json};

use super::{assert_verdicts, conditions, object, objects_of, verdicts, with};
use crate::support::Project;

fn assert_all(cases: &[(Value, &str)]) {
    assert_verdicts(&verdicts(&Project::new(), &[], &objects_of(cases)), cases);
}

/// A workload that wants two pods, whose controller has seen its spec.
fn workload(kind: &str, status: Value) -> Value {
    with(object("apps/v1", kind, "x", with(status, "observedGeneration", 2.into())), "spec", json!({"replicas": 2}))
}

#[test]
fn workloads_are_healthy_once_rolled_out() {
    let counts =
        |all, updated, available| json!({"replicas": all, "updatedReplicas": updated, "availableReplicas": available});
    let rolled_out_but = |written| with(counts(2, 2, 2), "conditions", conditions(written)["conditions"].take());
    let revisions =
        |current| json!({"readyReplicas": 2, "updatedReplicas": 1, "currentRevision": current, "updateRevision": "b"});
    let partitioned = json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}});
    let daemons =
        |available| json!({"desiredNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": available});
    assert_all(&[
        (workload("Deployment", counts(2, 2, 2)), "Healthy"),
        (workload("Deployment", counts(2, 2, 1)), "Progressing: 1 of 2 pods are available"),
        (workload("Deployment", counts(2, 1, 2)), "Progressing: 1 of 2 pods are updated"),
        (workload("Deployment", counts(3, 2, 2)), "Progressing: waiting for 1 old pod"),
        (workload("Deployment", rolled_out_but("Progressing=False/ProgressDeadlineExceeded")), "Degraded"),
        (workload("Deployment", rolled_out_but("ReplicaFailure=True")), "Degraded"),
        (with(workload("Deployment", json!({})), "spec", json!({"replicas": 0})), "Healthy"),
        (with(workload("Deployment", json!({})), "spec", json!({"paused": true})), "Suspended"),
        (object("apps/v1", "Deployment", "x", with(counts(1, 1, 1), "observedGeneration", 1.into())), "Progressing"),
        (workload("StatefulSet", revisions("b")), "Healthy"),
        (workload("StatefulSet", revisions("a")), "Progressing"),
        (with(workload("StatefulSet", revisions("a")), "spec", partitioned), "Healthy"),
        (workload("DaemonSet", daemons(3)), "Healthy"),
        (workload("DaemonSet", daemons(2)), "Progressing"),
        (object("apps/v1", "DaemonSet", "x", json!({"desiredNumberScheduled": 0})), "Progressing"),
    ]);
}

#[test]
fn pods_and_jobs_show_their_failures() {
    let pod = |phase: &str, written, list: &str, container: Value| {
        object(
            "v1",
            "Pod",
            "x",
            with(
                with(conditions(written), "phase", phase.into()),
                list,
                json!([with(container, "name", "app".into())]),
            ),
        )
    };
    let waiting = |reason: &str| json!({"state": {"waiting": {"reason": reason}}});
    let restarted = json!({"lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    let cron = |succeeded: &str| json!({"lastScheduleTime": "2030-01-02T00:00:00Z", "lastSuccessfulTime": succeeded});
    assert_all(&[
        (pod("Running", "Ready=True", "containerStatuses", restarted.clone()), "Healthy"),
        (pod("Running", "Ready=False", "containerStatuses", restarted), "Degraded: container app: OOMKilled"),
        (pod("Running", "", "containerStatuses", waiting("CrashLoopBackOff")), "Degraded"),
        (pod("Pending", "", "initContainerStatuses", waiting("ErrImagePull")), "Degraded"),
        (pod("Pending", "", "containerStatuses", waiting("ContainerCreating")), "Progressing"),
        (object("batch/v1", "Job", "x", conditions("Complete=True")), "Healthy"),
        (object("batch/v1", "Job", "x", conditions("Failed=True")), "Degraded"),
        (object("batch/v1", "Job", "x", conditions("Suspended=False")), "Progressing"),
        (object("batch/v1", "CronJob", "x", cron("2030-01-02T00:01:00Z")), "Healthy"),
        (object("batch/v1", "CronJob", "x", cron("2030-01-01T00:01:00Z")), "Degraded"),
    ]);
}

#[test]
fn other_kinds_have_their_own_signs() {
    let crd = |written| object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "x", conditions(written));
    let balanced = |status| with(object("v1", "Service", "x", status), "spec", json!({"type": "LoadBalancer"}));
    let scaler = |written| object("autoscaling/v2", "HorizontalPodAutoscaler", "x", conditions(written));
    let budget = |healthy| json!({"observedGeneration": 2, "desiredHealthy": 1, "currentHealthy": healthy});
    assert_all(&[
        (crd("NamesAccepted=True Established=True"), "Healthy"),
        (crd("NamesAccepted=False Established=True"), "Degraded"),
        (crd("Established=False/InvalidCABundle"), "Degraded"),
        (crd("Established=False/Installing"), "Progressing"),
        (object("apiregistration.k8s.io/v1", "APIService", "x", conditions("Available=False")), "Degraded"),
        (balanced(json!({"loadBalancer": {}})), "Progressing"),
        (balanced(json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})), "Healthy"),
        (object("v1", "PersistentVolumeClaim", "x", json!({"phase": "Lost"})), "Degraded"),
        (object("v1", "PersistentVolumeClaim", "x", json!({"phase": "Bound"})), "Healthy"),
        (scaler("AbleToScale=True ScalingActive=False/FailedGetResourceMetric"), "Degraded"),
        (scaler("AbleToScale=True ScalingActive=False/ScalingDisabled"), "Healthy"),
        (object("policy/v1", "PodDisruptionBudget", "x", budget(1)), "Healthy"),
        (object("policy/v1", "PodDisruptionBudget", "x", budget(0)), "Progressing"),
        (object("v1", "ConfigMap", "x", Value::Null), "Healthy"),
        (object("serving.knative.dev/v1", "Service", "x", conditions("Ready=False")), "Degraded"),
    ]);
}
