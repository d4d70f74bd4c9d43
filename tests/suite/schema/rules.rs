//! Faults that only a render shows: each with its near misses.

use super::{chart, verify, verify_chart};
use crate::support::server::Server;
use crate::support::{Project, tools};

fn hook(policy: &str, spec: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: prepare\n  annotations: {{helm.sh/hook: 'pre-install,pre-upgrade', \
         helm.sh/hook-delete-policy: '{policy}'}}\nspec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}, {spec}}}"
    )
}

/// A Deployment whose container has these further keys, with a role of these rules.
fn operator(container: &str, rules: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: kiln}}\nspec:\n  selector: {{matchLabels: {{a: b}}}}\n  template:\n    \
         metadata: {{labels: {{a: b}}}}\n    spec: {{serviceAccountName: kiln, volumes: [{{name: tls, secret: {{secretName: tls}}}}], \
         containers: [{{name: a, {container}}}]}}\n---\n\
         apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {{name: kiln}}\nrules: [{rules}]\n---\n\
         apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {{name: kiln}}\n\
         roleRef: {{kind: Role, name: kiln}}\nsubjects: [{{kind: ServiceAccount, name: kiln, namespace: home}}]"
    )
}

fn rule(group: &str, resource: &str, verbs: &str) -> String {
    format!("{{apiGroups: ['{group}'], resources: [{resource}], verbs: [{verbs}]}}")
}

#[test]
fn a_delete_policy_that_leaves_a_hook_in_its_own_way() {
    verify(&[&hook("hook-succeeded", "")], &[]).finds_one("hook-stuck", "warning", "blocks every retry");
    verify(&[&hook("hook-failed", "")], &[]).finds_one("hook-stuck", "warning", "blocks the next upgrade");
    for (policy, spec) in [
        ("before-hook-creation,hook-succeeded", ""),
        ("hook-succeeded, hook-failed", ""),
        ("hook-succeeded", "ttlSecondsAfterFinished: 60"),
    ] {
        verify(&[&hook(policy, spec)], &[]).finds_no("hook-stuck");
    }
}

#[test]
fn a_hook_that_expires_at_once_matters_under_argo_cd() {
    let job = hook("before-hook-creation", "ttlSecondsAfterFinished: 0");
    verify(&[&job], &[]).finds_one("hook-stuck", "note", "Argo CD");
    let under = |tool: &str, job: &str| {
        let project = Project::new().file("job.yaml", job).file("team.yaml", format!("deployedBy: {tool}"));
        project.run(&["verify", "--manifests=job.yaml", "--settings=team.yaml", "--format=json"])
    };
    under("argocd", &job).finds_one("hook-stuck", "warning", "waits for ever");
    under("flux", &job).finds_no("hook-stuck");
    under("argocd", &hook("before-hook-creation", "")).finds_no("hook-stuck");
}

#[test]
fn leader_election_needs_a_lease() {
    let maps = rule("", "configmaps", "get, create, update");
    let run = |args: &str, rules: &str| verify(&[&operator(&format!("image: a, args: [{args}]"), rules)], &[]);
    run("--leader-elect", &maps).says("get, create, update on").finds_one("leader-rbac", "warning", "--leader-elect");
    run("--leader-elect=true", &rule("coordination.k8s.io", "leases", "get, update")).says("\"create on leases");
    run("--leader-elect", &rule("coordination.k8s.io", "leases", "get, create, update")).finds_no("leader-rbac");
    run("--leader-elect=false", &maps).finds_no("leader-rbac");
    run("--leader-elect, --leader-elect-resource-lock=configmaps", &maps).finds_no("leader-rbac");
}

#[test]
fn empty_keys_in_a_secret_that_a_workload_fills() {
    let run = |data: &str, verbs: &str| {
        let secret = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: tls}}\ndata: {{{data}}}");
        let mounts = "image: a, volumeMounts: [{name: tls, mountPath: /tls}]";
        verify(&[&secret, &operator(mounts, &rule("", "secrets", verbs))], &[])
    };
    run("tls.crt: '', tls.key: ''", "update").finds_one("secret-placeholder", "warning", "tls.crt, tls.key");
    run("", "update").finds_no("secret-placeholder");
    run("tls.crt: ''", "get").finds_no("secret-placeholder");
    run("password: ''", "update").finds_no("secret-placeholder");
}

#[test]
fn a_values_schema_that_needs_the_network() {
    need!(tools::program("helm"));
    let server = Server::start();
    server.serve("/types.json", r#"{"definitions": {"labels": {"type": "object"}}}"#);
    let schema = |target: &str| {
        format!(
            r#"{{"definitions": {{"labels": {{}}}}, "properties": {{"labels": {{"$ref": "{target}#/definitions/labels"}}}}}}"#
        )
    };
    let project = chart().file("chart/values.schema.json", schema(&server.url("/types.json")));
    verify_chart(&project, &["--offline"]).finds_one("schema-remote", "warning", "refers to a URL");
    assert!(server.requests().is_empty());
    verify_chart(&project, &[]).finds_one("schema-remote", "warning", "refers to a URL");
    assert!(!server.requests().is_empty(), "Helm does fetch it");
    verify_chart(&project.file("chart/values.schema.json", schema("")), &[]).finds_no("schema-remote");
}

#[test]
fn an_image_in_a_closed_registry() {
    let run =
        |host: &str| verify(&[&operator(&format!("image: '{host}/kubebuilder/kube-rbac-proxy:v0.15.0'"), "")], &[]);
    run("gcr.io").finds_one("image-missing", "warning", "has closed");
    run("registry.k8s.io").finds_no("image-missing");
}

#[test]
fn every_image_is_asked_for_on_request() {
    need!(tools::program("helm"));
    let registry = Server::start();
    let project = chart()
        .file("chart/crds/crd.yaml", super::CRD)
        .file("chart/templates/all.yaml", operator(&format!("image: '{}/kiln:1'", registry.host()), ""));
    std::fs::create_dir(project.path("package")).unwrap();
    project.run(&["-C", "package", "init", project.path("chart").to_str().unwrap()]).ok();
    let run = |command: &str, flags: &[&str]| {
        project.run(&[&["-C", "package", command, "--plain-http", "--format=json"], flags].concat())
    };
    run("verify", &[]).ok();
    assert!(registry.requests().is_empty());
    for command in ["verify", "package"] {
        run(command, &["--check-images"]).exits(1).finds_one("image-missing", "error", "does not have");
        run(command, &["--check-images", "--offline"]).exits(2).says("--offline");
    }
    assert!(!project.path("package/dist").exists());
    registry.serve("/v2/kiln/manifests/1", "");
    for command in ["verify", "package"] {
        run(command, &["--check-images"]).ok().finds_no("image-missing");
    }
}
