//! What `diff` says of a whole release, from the renders alone.

use serde_json::{Value, json};

use super::upstream::{Upstream, crd};
use crate::support::{Project, Run, tools};

pub fn case(path: &str) -> String {
    tools::repository().join("tests/suite/diff/cases").join(path).display().to_string()
}

pub fn project() -> Option<Project> {
    Some(Project::new().helm(&tools::program("helm")?))
}

/// Writes the chart `kiln` with these files; a bare name is a template.
pub fn chart(project: &Project, folder: &str, files: &[(&str, &str)]) {
    let _ = std::fs::remove_dir_all(project.path(folder));
    project.write(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: kiln\nversion: 1.0.0\n");
    for (file, text) in files {
        project.write(&format!("{folder}/{}{file}", if file.contains('/') { "" } else { "templates/" }), text);
    }
}

pub fn object(kind: &str, name: &str, annotations: &str, rest: &str) -> String {
    let (api, kind) = kind.rsplit_once('/').unwrap();
    format!(
        "apiVersion: {api}\nkind: {kind}\nmetadata: {{name: '{name}', annotations: {{{annotations}}}}}\n{rest}\n---\n"
    )
}

/// `severity check object` for each finding that is not a safe change to a CRD.
pub fn verdicts(run: &Run) -> Vec<String> {
    let line = |it: &Value| ["severity", "check", "object"].map(|key| it[key].as_str().unwrap()).join(" ");
    let findings = run.json()["findings"].as_array().unwrap().clone();
    findings.iter().filter(|it| it["severity"] != "note" || it["check"] == "api-removed").map(line).collect()
}

fn upgrade(project: &Project, old: &str, new: &str) -> Run {
    chart(project, "old", &[("all.yaml", old)]);
    chart(project, "new", &[("all.yaml", new)]);
    project.run(&["diff", "old", "new", "--format=json"])
}

fn job(name: &str, ttl: &str, password: &str) -> String {
    let pod = format!(
        "{{restartPolicy: Never, containers: [{{name: a, image: a, env: [{{name: A, value: {password} }}]}}]}}"
    );
    object("batch/v1/Job", name, "", &format!("spec: {{{ttl} template: {{spec: {pod} }} }}"))
}

#[test]
fn each_case_names_its_one_cause() {
    let project = need!(project());
    for (name, expected, says) in [
        ("upgrade-claim-renamed", "upgrade-deletes PersistentVolumeClaim/kiln", "PersistentVolumeClaim/kiln-data"),
        ("upgrade-crd-to-hook", "crd-moved CustomResourceDefinition/pots.kiln.example.com", "deletes it with all"),
        ("upgrade-hook-to-object", "upgrade-ownership ConfigMap/kiln-settings", "--take-ownership"),
        ("upgrade-job-template", "upgrade-immutable Job/kiln-setup", "`spec.template`"),
        ("upgrade-object-to-hook", "upgrade-deletes Secret/kiln-permit", "becomes an upgrade hook"),
        ("upgrade-selector", "upgrade-immutable Deployment/kiln", "(1.0.0 -> 1.1.0)"),
        ("diff-crd-switch-renamed", "upgrade-deletes CustomResourceDefinition/pots.kiln.example.com", "these values"),
    ] {
        let (old, new) = (case(&format!("{name}/old")), case(&format!("{name}/new")));
        let run = project.run(&["diff", &old, &new, "--set=installCRDs=true", "--format=json"]).exits(1).says(says);
        let errors: Vec<String> = verdicts(&run).into_iter().filter(|it| it.starts_with("error")).collect();
        assert_eq!(errors, [format!("error {expected}")]);
        project.run(&["diff", &new, &new, "--strict"]).ok();
    }
    let [old, new] = ["old", "new"].map(|side| case(&format!("diff-crd-switch-renamed/{side}")));
    project.run(&["diff", &old, &new, "--set=installCRDs=true,crds.create=true"]).ok();
    project.run(&["diff", &old, &new, "--strict"]).ok();
}

#[test]
fn limits_that_no_stored_object_can_fail_are_safe() {
    let (old, new) = (case("diff-false-breaking/old.yaml"), case("diff-false-breaking/new.yaml"));
    let project = Project::new();
    project.run(&["diff", &old, &new, "--strict"]).ok().says("0 breaking changes, 0 to review");
    for (from, to, check) in [
        ("minLength: 1", "minLength: 7", "field-bounds"),
        ("(System|", "(Other|", "field-pattern"),
        ("has(self.a) ==", "has(self.a) !=", "field-rule"),
        ("has(self.b)", "has(self.ca)", "field-rule"),
        ("a: {type: string}", "a: {type: string, default: x}", "field-rule"),
    ] {
        project.write("new.yaml", std::fs::read_to_string(&new).unwrap().replace(from, to));
        let run = project.run(&["diff", &old, "new.yaml", "--strict", "--format=json"]).exits(1);
        assert!(matches!(&verdicts(&run)[..], [only] if only.contains(check)), "{to}: {run}");
    }
}

#[test]
fn an_api_is_judged_by_the_kubernetes_version() {
    let (project, removed) = (need!(project()), case("removed-api/chart"));
    let verify = |chart: &str, version: &str| project.run(&["verify", chart, "--strict", "--kube-version", version]);
    verify(&removed, "1.34.0").exits(1).says("error[api-removed]").says("1.25 removed it").says("templates/all.yaml");
    verify(&removed, "1.25.0").exits(1);
    verify(&removed, "1.24.0").ok().never_says("api-removed");
    project.run(&["verify", &removed, "--api-versions=policy/v1beta1"]).ok();
    project.run(&["verify", "--manifests", &format!("{removed}/templates/all.yaml")]).exits(1).says("api-removed");

    let budget = |api: &str| object(&format!("{api}/PodDisruptionBudget"), "a", "", "");
    chart(&project, "early", &[("a.yaml", &budget("policy/v1"))]);
    verify("early", "1.20.0").exits(1).says("1.21 added it");
    let asks = "{{ if .Capabilities.APIVersions.Has \"policy/v1beta1\" }}\n";
    chart(&project, "asks", &[("a.yaml", &format!("{asks}{}{{{{ end }}}}", budget("policy/v1beta1")))]);
    verify("asks", "1.34.0").ok().says("note[api-removed]");

    let (old, new) = (budget("policy/v1beta1"), budget("policy/v1"));
    assert_eq!(verdicts(&upgrade(&project, &new, &old)), ["error api-removed PodDisruptionBudget/a"]);
    assert_eq!(verdicts(&upgrade(&project, &old, &new)), ["warning api-removed PodDisruptionBudget/a"]);
}

#[test]
fn what_holds_data_may_leave_only_with_keep() {
    let project = need!(project());
    let claims = "spec: {volumeClaimTemplates: [{metadata: {name: data} }]}";
    let all = |annotations: &str| {
        let kinds = ["v1/ConfigMap", "v1/Namespace", "v1/PersistentVolumeClaim", "v1/Secret", "example.com/v1/Widget"];
        let plain: String = kinds.iter().map(|kind| object(kind, "a", annotations, "")).collect();
        plain + &object("apps/v1/StatefulSet", "a", annotations, claims)
    };
    let deleted = ["Namespace", "PersistentVolumeClaim", "Secret", "StatefulSet", "Widget"];
    let deleted = deleted.map(|kind| format!("error upgrade-deletes {kind}/a"));
    let (keep, hook) = ("helm.sh/resource-policy: keep", "helm.sh/hook: pre-install");
    assert_eq!(verdicts(&upgrade(&project, &all(""), "")), deleted);
    assert_eq!(verdicts(&upgrade(&project, &all(""), &all(hook))), deleted);
    assert_eq!(verdicts(&upgrade(&project, &all(keep), &all("helm.sh/hook: pre-upgrade"))), deleted);
    for (old, new) in [(all(keep), String::new()), (all(keep), all(hook)), (all(hook), String::new())] {
        assert_eq!(verdicts(&upgrade(&project, &old, &new)), [""; 0]);
    }
    let at_install = format!("{{{{ if .Release.IsInstall }}}}\n{}{{{{ end }}}}", all(""));
    assert_eq!(verdicts(&upgrade(&project, &all(""), &at_install)), deleted);
    // The old chart loses them at any upgrade, so this one is not to blame.
    let run = upgrade(&project, &at_install, &at_install).ok().says("as any upgrade of the old chart does too");
    assert_eq!(verdicts(&run), [""; 0]);

    let secret = |name| object("v1/Secret", name, "", "stringData: {password: hunter2}");
    let run = upgrade(&project, &secret("a"), &secret("b")).never_says("hunter2");
    assert_eq!(verdicts(&run), ["warning upgrade-deletes Secret/a"]);
    let in_own_namespace = secret("a").replace("{name:", "{namespace: kiln, name:");
    assert_eq!(verdicts(&upgrade(&project, &secret("a"), &in_own_namespace)), [""; 0]);
}

#[test]
fn a_job_may_change_if_it_is_gone_by_then() {
    let project = need!(project());
    let changed = |name, ttl| {
        let run = upgrade(&project, &job(name, ttl, "a"), &job(name, ttl, "hunter2"));
        assert!(!run.json()["findings"].to_string().contains("hunter2"));
        verdicts(&run)
    };
    assert_eq!(changed("migrate-1", ""), ["error upgrade-immutable Job/migrate-1"]);
    assert_eq!(changed("migrate", "ttlSecondsAfterFinished: 60,"), ["warning upgrade-immutable Job/migrate"]);
    assert_eq!(changed("migrate-{{ .Release.Revision }}", ""), [""; 0]);
}

#[test]
fn an_object_that_the_cluster_has_needs_an_owner() {
    let project = need!(project());
    let map = |annotations: &str| object("v1/ConfigMap", "a", annotations, "");
    let after = |old: &str| verdicts(&upgrade(&project, old, &map("")));
    assert_eq!(after(&map("helm.sh/hook: post-install")), ["error upgrade-ownership ConfigMap/a"]);
    assert_eq!(after(&map("helm.sh/hook: pre-upgrade")), ["warning upgrade-ownership ConfigMap/a"]);
    assert_eq!(after(&map("helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-succeeded")), [""; 0]);
    assert_eq!(after(""), [""; 0]);

    let owned = |release: &str| {
        let annotations = json!({"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "kiln"});
        let metadata =
            json!({"name": "a", "labels": {"app.kubernetes.io/managed-by": "Helm"}, "annotations": annotations});
        project
            .write("cluster.json", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string());
        project.run(&["diff", "old", "new", "--existing=cluster.json"])
    };
    owned("kiln").ok();
    owned("other").exits(1).says("belongs to the release other").never_says("--take-ownership");
    chart(&project, "old", &[("crds/a.yaml", &map(""))]);
    project.run(&["diff", "old", "new"]).exits(1).says("created it from crds/");
    let unless_there =
        format!("{{{{ if not (lookup \"v1\" \"ConfigMap\" \"kiln\" \"a\") }}}}\n{}{{{{ end }}}}", map(""));
    let run = upgrade(&project, &map("helm.sh/hook: post-install"), &unless_there).says("once `lookup` finds");
    assert_eq!(verdicts(&run), ["warning upgrade-ownership ConfigMap/a"]);
    let run = upgrade(&project, "", &object("v1/Namespace", "kiln", "", ""));
    assert_eq!(verdicts(&run), ["error upgrade-ownership Namespace/kiln"]);
}

/// A hook Job that may write CRDs.
fn installer() -> String {
    let rules =
        "rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create, patch]}]";
    let binding =
        "roleRef: {kind: ClusterRole, name: a}\nsubjects: [{kind: ServiceAccount, name: default, namespace: kiln}]";
    job("a", "", "a").replace("annotations: {}", "annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}")
        + &object("rbac.authorization.k8s.io/v1/ClusterRole", "a", "", rules)
        + &object("rbac.authorization.k8s.io/v1/ClusterRoleBinding", "a", "", binding)
}

#[test]
fn objects_may_not_need_more_than_the_crd_that_the_cluster_keeps() {
    let project = need!(project());
    let (old, new) = (crd("small"), crd("small, large"));
    let widget = |size: &str| object("example.com/v1/Widget", "a", "", &format!("spec: {{size: {size}}}"));
    let diff = |old: &[(&str, &str)], new: &[(&str, &str)]| {
        chart(&project, "old", old);
        chart(&project, "new", new);
        verdicts(&project.run(&["diff", "old", "new", "--format=json"]))
    };
    let (stale, none) = (["error upgrade-stale-crd Widget/a"], [""; 0]);
    let left_old = ["warning upgrade-stale-crd CustomResourceDefinition/widgets.example.com"];
    let in_folder = [("crds/a.yaml", old.as_str())];
    assert_eq!(diff(&in_folder, &[("crds/a.yaml", &new), ("a.yaml", &widget("large"))]), stale);
    assert_eq!(diff(&in_folder, &[("crds/a.yaml", &new), ("a.yaml", &widget("small"))]), left_old);
    assert_eq!(diff(&in_folder, &[("crds/a.yaml", &old), ("a.yaml", &widget("small"))]), none);
    assert_eq!(diff(&[], &[("crds/a.yaml", &new)]), left_old);
    assert_eq!(diff(&in_folder, &[("crds/a.yaml", &new), ("a.yaml", &(widget("large") + &installer()))]), none);
    // The upgrade works. Only a first install fails, which is what `verify` finds in the new chart.
    let at_install = ["error crd-race Widget/a"];
    assert_eq!(diff(&[("crd.yaml", &old)], &[("crd.yaml", &new), ("a.yaml", &widget("large"))]), at_install);
    assert_eq!(diff(&[], &[("crds/a.yaml", &new), ("a.yaml", &(widget("small") + &installer()))]), stale);
    let version = "{name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}";
    let v2 = new.replace("  versions:\n", &format!("  versions:\n    - {version}\n"));
    assert_eq!(diff(&in_folder, &[("crds/a.yaml", &v2), ("a.yaml", &widget("small").replace("/v1", "/v2"))]), stale);
}

#[test]
fn crds_that_a_hook_job_takes_over_are_not_removed() {
    let project = need!(project());
    chart(&project, "old", &[("crds/a.yaml", &crd("small, large"))]);
    let diff = |new: &str| {
        chart(&project, "new", &[("a.yaml", new)]);
        verdicts(&project.run(&["diff", "old", "new", "--format=json"]))
            .join(", ")
            .replace(" CustomResourceDefinition/widgets.example.com", "")
    };
    assert_eq!(diff(&installer()), "warning crd-moved");
    let copy = object("v1/ConfigMap", "crds", "", &format!("data: {}", json!({"a.yaml": crd("small")})));
    assert_eq!(diff(&(installer() + &copy)), "error field-enum, warning crd-moved");
    assert_eq!(diff(&installer().replace("[create, patch]", "[get]")), "error crd-removed");
    assert_eq!(diff(&installer().replace("ClusterRoleBinding", "RoleBinding")), "error crd-removed");
    chart(&project, "old", &[("a.yaml", &crd("small"))]);
    assert_eq!(diff(&installer()), "error crd-moved");
}

#[test]
fn every_profile_is_compared_in_bump_and_diff() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let release = |version, name| {
        let claim = object(
            "v1/PersistentVolumeClaim",
            name,
            "",
            "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi} } }",
        );
        let claim = format!("{{{{- if .Values.persistence }}}}\n{claim}{{{{- end }}}}\napiVersion: apps/v1");
        upstream.release(version, "small, large", &[("templates/deployment.yaml", "apiVersion: apps/v1", &claim)]);
    };
    release("1.1.0", "data");
    release("1.2.0", "store");
    project.write("kptfile", project.read("kptfile") + "profiles: {disk: {values: {upstream: {persistence: true}}}}\n");
    project.run(&["bump", "1.1.0"]).ok();
    project.exec("cp", &["-r", ".", "../before"]).ok();

    let run = project.run(&["bump", "1.2.0", "--format=json"]).exits(1);
    assert_eq!(run.findings("upgrade-deletes")[0]["profiles"], json!(["disk"]));
    project.run(&["bump", "1.2.0", "--allow-breaking"]).ok();
    assert!(project.read("CHANGELOG.md").contains("Other breaking changes: data"));
    project.run(&["diff", "../before", "."]).exits(1).says("PersistentVolumeClaim/data");
    project.run(&["diff", "../before", ".", "--profile=default"]).ok();
}

#[test]
fn a_move_is_breaking_where_helm_would_delete_or_refuse() {
    let project = need!(project());
    let plain = crd("small");
    let kept = plain.replacen("metadata:\n", "metadata:\n  annotations: {helm.sh/resource-policy: keep}\n", 1);
    for (old, new, expected) in [
        (("a.yaml", &plain), ("crds/a.yaml", &plain), "error crd-moved"),
        (("crds/a.yaml", &plain), ("a.yaml", &plain), "error crd-moved"),
        (("a.yaml", &kept), ("crds/a.yaml", &plain), "warning crd-moved"),
        (("a.yaml", &kept), ("a.yaml", &plain), "warning crd-unprotected"),
    ] {
        chart(&project, "old", &[(old.0, old.1)]);
        chart(&project, "new", &[(new.0, new.1)]);
        let found = verdicts(&project.run(&["diff", "old", "new", "--format=json"]));
        assert!(found.contains(&format!("{expected} CustomResourceDefinition/widgets.example.com")), "{found:?}");
    }
    project.write("plain.yaml", &plain);
    project.run(&["diff", "old", "plain.yaml", "--strict"]).ok();
}

#[test]
fn a_hook_that_holds_data_is_lost_at_every_upgrade() {
    let project = need!(project());
    let namespace = |annotations: &str| object("v1/Namespace", "plugins", annotations, "");
    let hook = namespace("helm.sh/hook: 'pre-install,pre-upgrade', helm.sh/resource-policy: keep");
    let lost = ["error upgrade-deletes Namespace/plugins"];
    assert_eq!(verdicts(&upgrade(&project, &hook, &hook).says("take `pre-upgrade`").never_says("annotate")), lost);
    assert_eq!(verdicts(&project.run(&["verify", "new", "--format=json"])), lost);
    let scratch = "helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'";
    for harmless in ["", "helm.sh/hook: pre-install", scratch].map(namespace) {
        assert_eq!(verdicts(&upgrade(&project, &harmless, &harmless)), [""; 0]);
        project.run(&["verify", "new", "--strict"]).ok();
    }
}

#[test]
fn a_renamed_policy_holds_no_data() {
    let project = need!(project());
    let renamed = |kind: &str| {
        let [old, new] = ["a", "b"].map(|name| object(kind, name, "", "spec: {mtls: {mode: STRICT} }"));
        verdicts(&upgrade(&project, &old, &new))
    };
    assert_eq!(renamed("security.istio.io/v1/PeerAuthentication"), [""; 0]);
    assert_eq!(renamed("monitoring.coreos.com/v1/ServiceMonitor"), [""; 0]);
    assert_eq!(renamed("example.com/v1/Database"), ["error upgrade-deletes Database/a"]);
}
