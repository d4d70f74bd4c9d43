//! `status` against a real API server. No controllers run, so the tests write the statuses.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{KPTFILE, conditions, conditions_schema, crd, entry, list};
use crate::support::control_plane::{ControlPlane, eventually};
use crate::support::corpus::Corpus;
use crate::support::{Project, tools, yaml_documents};

const RELEASE: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter2}}
";
const HOOK: &str =
    "{apiVersion: batch/v1, kind: Job, metadata: {name: once, annotations: {helm.sh/hook: pre-install}}}";
const DEPENDENCY: &str =
    "health:\n  dependencies: [{object: Deployment/web, dependsOn: [ConstraintTemplate/labels]}]\n";

fn package(project: Project) -> Project {
    project
        .file("kptfile", format!("{KPTFILE}{DEPENDENCY}"))
        .file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .file("chart/templates/all.yaml", format!("{RELEASE}---\n{HOOK}\n"))
}

fn set_status(plane: &ControlPlane, object: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    plane.kubectl(&["patch", "-n=shop", object, "--subresource=status", "--type=merge", "-p", &patch]).ok();
}

fn install_crd(plane: &ControlPlane, crd: &str) {
    plane.kubectl_with(&["create"], crd).ok();
    eventually("the CRD is served", || {
        plane.kubectl_with(&["wait", "--for=condition=Established"], crd).code == Some(0)
    });
}

#[test]
fn on_a_real_api_server() {
    need!(tools::program("helm"));
    let plane = need!(ControlPlane::start());
    plane.kubectl(&["create", "namespace", "shop"]).ok();
    a_patch_with_shared_scripts_applies(&plane);
    a_dependency_holds_a_deployment_until_it_recovers(&plane);
    a_missing_secret_or_namespace_is_named(&plane, &need!(Corpus::with(&["crds/secretsmanager"])));
}

fn a_patch_with_shared_scripts_applies(plane: &ControlPlane) {
    let crds = ["Widget", "Gadget"].map(|kind| crd(kind, json!({"conditions": conditions_schema()})));
    let project = plane.project().file("crds.json", list(&crds));
    project.write("patch.yaml", project.run(&["health", "crds.json", "--for=argocd"]).ok().says(": *text1").stdout);
    plane.kubectl(&["create", "configmap", "argocd-cm", "-n=shop"]).ok();
    let patch = format!("--patch-file={}", project.path("patch.yaml").display());
    let patched = plane.kubectl(&["patch", "configmap", "argocd-cm", "-n=shop", &patch, "-o=json"]).ok().json();
    assert_eq!(patched["data"], project.run(&["health", "crds.json", "--for=argocd", "--format=json"]).json()["data"]);
}

fn a_dependency_holds_a_deployment_until_it_recovers(plane: &ControlPlane) {
    let admin = package(plane.project());
    let report =
        admin.run(&["status", "--format=json"]).exits(1).says("does not serve the kind ConstraintTemplate").json();
    assert_eq!(entry(&report, "Deployment/web")["health"], "Missing");
    assert_eq!(entry(&report, "Secret/key")["health"], "Missing");

    let by_pod = json!({"type": "array", "items": {"type": "object", "properties": {"errors": conditions_schema()}}});
    let mut templates = crd("ConstraintTemplate", json!({"created": {"type": "boolean"}, "byPod": by_pod}));
    templates["spec"]["scope"] = "Cluster".into();
    install_crd(plane, &templates.to_string());
    plane
        .kubectl_with(&["create"], "apiVersion: example.com/v1\nkind: ConstraintTemplate\nmetadata: {name: labels}")
        .ok();
    plane.kubectl_with(&["create", "-n=shop"], RELEASE).ok();
    let rolled_out = json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    set_status(plane, "deployment/web", rolled_out);
    set_status(
        plane,
        "constrainttemplate/labels",
        json!({"created": true, "byPod": [{"errors": [{"message": "bad rego"}]}]}),
    );

    let limited = package(Project::new().env("KUBECONFIG", plane.kubeconfig("limited")));
    limited.run(&["status", "--wait"]).exits(2).says("permission denied").says("--print-role");
    let printed = admin.run(&["status", "--print-role", "--service-account=gate"]).ok().never_says("secrets").stdout;
    let mut rbac = yaml_documents(&printed);
    assert_eq!(rbac[2]["rules"], json!([{"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["list"]}]));
    for binding in rbac.iter_mut().filter(|object| object["subjects"].is_array()) {
        assert_eq!(binding["subjects"], json!([{"kind": "ServiceAccount", "name": "gate", "namespace": "shop"}]));
        binding["subjects"] = json!([{"kind": "User", "name": "limited"}]);
    }
    plane.kubectl_with(&["create"], &list(&rbac)).ok();
    eventually("the Role holds", || limited.run(&["status"]).code != Some(2));
    let held = "Deployment/web  Degraded: depends on ConstraintTemplate/labels, which is Degraded: bad rego";
    limited.run(&["status", "--wait", "--timeout=1s"]).exits(1).says(held).says("timed out").never_says("Job/once");

    let mut command = limited.command(env!("CARGO_BIN_EXE_crdpack"));
    let mut gate = command
        .args(["status", "--wait", "--timeout=2m"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut progress = BufReader::new(gate.stderr.take().unwrap()).lines();
    assert!(progress.any(|line| line.unwrap().contains("Waiting for ConstraintTemplate/labels (Degraded)")));
    set_status(plane, "constrainttemplate/labels", json!({"byPod": [{}]}));
    let output = gate.wait_with_output().unwrap();
    assert!(
        output.status.success() && String::from_utf8_lossy(&output.stdout).contains("2 objects: 2 Healthy"),
        "{output:?}"
    );
}

fn a_missing_secret_or_namespace_is_named(plane: &ControlPlane, corpus: &Corpus) {
    install_crd(
        plane,
        &std::fs::read_to_string(corpus.path("crds/secretsmanager.aws.crossplane.io_secrets.yaml")).unwrap(),
    );
    let secret = |name: &str, namespace: &str, source: &str| {
        let provider = json!({"region": "us-east-1", "stringSecretRef": {"namespace": namespace, "name": source}});
        json!({"apiVersion": "secretsmanager.aws.crossplane.io/v1beta1", "kind": "Secret", "metadata": {"name": name}, "spec": {"forProvider": provider}})
    };
    let release =
        list(&[secret("typo", "shop", "kye"), secret("astray", "shpo", "key"), secret("other", "shop", "key")]);
    plane.kubectl_with(&["create"], &release).ok();
    let mut failing = conditions("Ready=False/Creating Synced=False/ReconcileError");
    for condition in failing["conditions"].as_array_mut().unwrap() {
        condition["lastTransitionTime"] = "2030-01-01T00:00:00Z".into();
    }
    for name in ["typo", "astray", "other"] {
        set_status(plane, &format!("secrets.secretsmanager.aws.crossplane.io/{name}"), failing.clone());
    }

    let project = plane.project().file("release.json", &release);
    let report =
        project.run(&["status", "--manifests=release.json", "--format=json"]).exits(1).never_says("hunter2").json();
    let refers = "Synced says so; spec.forProvider.stringSecretRef refers to Secret";
    assert_eq!(entry(&report, "Secret/typo")["message"], format!("{refers} shop/kye, which does not exist"));
    assert_eq!(
        entry(&report, "Secret/astray")["message"],
        format!("{refers} shpo/key, but the namespace shpo does not exist")
    );
    assert_eq!(entry(&report, "Secret/other")["message"], "Synced says so");

    // Without the right to list Secrets the verdicts are the same, and nothing is said to be missing.
    let limited = format!("--kubeconfig={}", plane.kubeconfig("limited").display());
    for (name, flags, expected) in
        [("plain", &[][..], "was not checked"), ("wide", &["--with-secrets"], "shop/kye, which does not exist")]
    {
        let args =
            [&["status", "--manifests=release.json", "--print-role", "--service-account=x", "--name", name], flags]
                .concat();
        let mut rbac = yaml_documents(&project.run(&args).ok().stdout);
        rbac.retain(|object| object["metadata"]["namespace"] != "shpo");
        rbac.iter_mut()
            .filter_map(|object| object.get_mut("subjects"))
            .for_each(|subjects| *subjects = json!([{"kind": "User", "name": "limited"}]));
        plane.kubectl_with(&["create"], &list(&rbac)).ok();
        eventually(expected, || {
            project.run(&["status", "--manifests=release.json", &limited]).stdout.contains(expected)
        });
    }
}

#[test]
fn a_role_for_known_kinds_needs_no_cluster() {
    let project = Project::new().file("release.yaml", RELEASE);
    let args = ["status", "--manifests=release.yaml", "--print-role", "-n=shop"];
    let role = yaml_documents(&project.run(&args).ok().stdout);
    assert_eq!((role.len(), &role[0]["kind"], &role[0]["metadata"]["namespace"]), (1, &"Role".into(), &"shop".into()));
    project.write("kptfile", format!("{KPTFILE}{DEPENDENCY}"));
    project.run(&args).exits(2).says("only a cluster can say which resource the kind ConstraintTemplate is");
}

/// Runs the hook's command as its pod would, up to the point of needing a cluster.
#[test]
fn the_example_hook_s_command_and_kptfile_are_valid() {
    let example = |name: &str| std::fs::read_to_string(tools::repository().join("examples/health").join(name)).unwrap();
    let job = yaml_documents(&example("postsync-hook.yaml")).remove(1);
    let args = job["spec"]["template"]["spec"]["containers"][0]["args"].as_array().unwrap();
    let project = Project::new().file("kptfile", example("kptfile")).file("release.yaml", RELEASE);
    project.run(&args.iter().filter_map(Value::as_str).collect::<Vec<_>>()).exits(2).says("no kubeconfig was found");
    project.run(&["status", "--manifests=release.yaml", "--print-role"]).ok().says("namespace: gatekeeper-system");
}
