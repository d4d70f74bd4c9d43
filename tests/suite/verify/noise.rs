//! What a report folds, hides and advises.

use serde_json::json;

use super::fixture::{SOUND, WEBHOOKS, chart, with_cert_manager};
use crate::packaging::sample_repository;
use crate::support::{Project, tools};

const PULLS: &str = "{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, imagePullSecrets: [{name: registry}]}";
const WRITER: &str = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: writer},
    rules: [{apiGroups: [example.org], resources: ['*'], verbs: [update]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: writer},
    roleRef: {kind: ClusterRole, name: writer}, subjects: [{kind: User, name: someone}]}";

/// It has a status and no status subresource.
fn crd(name: &str, description: &str) -> String {
    let status = json!({"type": "object", "properties": {"ready": {"type": "boolean"}}});
    let schema = json!({"type": "object", "description": description, "properties": {"status": status}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": name.to_uppercase(), "plural": name});
    let spec = json!({"group": "example.org", "scope": "Cluster", "names": names, "versions": [version]});
    let metadata = json!({"name": format!("{name}.example.org"), "annotations": {"helm.sh/resource-policy": "keep"}});
    let kind = "CustomResourceDefinition";
    format!(
        "{}\n---\n",
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    )
}

fn five_crds() -> String {
    ["aa", "bb", "cc", "dd", "ee"].map(|name| crd(name, "")).concat()
}

fn wrong_name() -> String {
    SOUND.replace(".widgets.svc", ".default.svc")
}

/// An error, five warnings with one cause, and a note.
fn mixed() -> Project {
    Project::new().file("release.yaml", format!("{}{PULLS}\n---{}", five_crds(), wrong_name()))
}

fn verify(project: &Project, flags: &[&str]) -> crate::support::Run {
    project.run(&[&["verify", "--manifests=release.yaml", "-n=widgets", with_cert_manager(project)], flags].concat())
}

fn headlines(text: &str) -> Vec<&str> {
    text.lines().filter_map(|line| Some(line.split_once("]: ")?.0)).collect()
}

#[test]
fn one_cause_is_one_finding_and_errors_come_last() {
    let project = mixed();
    let run = verify(&project, &[]).exits(1).says("bb.example.org, cc.example.org, dd.example.org and 1 more");
    assert_eq!(headlines(&run.stdout), ["note[ref-missing", "warning[crd-status-subresource", "error[cert-san"]);
    assert!(run.stdout.ends_with(".Release.Namespace\n\n1 error, 5 warnings, 1 note\n"), "{run}");
    let verbose = verify(&project, &["-v"]).says("CustomResourceDefinition/ee.example.org   release.yaml");
    assert!(verbose.stdout.ends_with(".Release.Namespace\n\n1 error, 5 warnings, 1 note\n"), "{verbose}");
    assert_eq!(verify(&project, &["--format=markdown"]).stdout.matches("### warning").count(), 1);
    assert_eq!(verify(&project, &["--format=json"]).findings("crd-status-subresource").len(), 5);
}

#[test]
fn one_message_with_other_evidence_is_another_finding() {
    let other =
        SOUND.replace(".widgets.svc", ".other.svc").replace("widget-", "gadget-").replace(": widget}", ": gadget}");
    let project =
        Project::new().file("release.yaml", format!("{}---{}", wrong_name(), other.replace("/widget}", "/gadget}")));
    assert_eq!(headlines(&verify(&project, &[]).stdout), ["error[cert-san"; 2]);
}

#[test]
fn notes_about_upstreams_design_are_one_line() {
    let project = Project::new().file("release.yaml", five_crds() + WRITER);
    let expected =
        "5 notes about upstream's design, which -v shows: 5 crd-status-subresource\n\n0 errors, 0 warnings, 5 notes\n";
    assert_eq!(verify(&project, &[]).ok().stdout, expected);
    assert_eq!(headlines(&verify(&project, &["-v"]).never_says("which -v").stdout), ["note[crd-status-subresource"]);
    assert_eq!(verify(&project, &["--format=json"]).findings("crd-status-subresource").len(), 5);
}

#[test]
fn a_note_on_a_webhook_is_counted_and_allowed_for_each_object() {
    let calling = |name: &str| {
        let client = json!({"url": "https://hooks.example.com"});
        let webhook = json!({"name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": client});
        let api = "admissionregistration.k8s.io/v1";
        json!({"apiVersion": api, "kind": WEBHOOKS, "metadata": {"name": name}, "webhooks": [webhook]})
    };
    let project = Project::new().file("release.yaml", format!("{}\n---\n{}\n", calling("one"), calling("two")));
    assert_eq!(verify(&project, &["--format=json"]).findings("cert-unverified").len(), 2);
    assert_eq!(verify(&project, &["-v"]).stdout.matches("note[cert-unverified]").count(), 1);
    project.write("team.yaml", "allow: [{check: cert-unverified, object: '*/one', reason: known}]\n");
    let left = verify(&project, &["--settings=team.yaml", "--format=json"]).findings("cert-unverified");
    assert_eq!(left.iter().map(|it| &it["object"]).collect::<Vec<_>>(), ["ValidatingWebhookConfiguration/two"]);
}

#[test]
fn min_severity_hides_what_is_below_it_and_says_so() {
    let project = mixed();
    verify(&project, &["--min-severity=note"]).says("1 error, 5 warnings, 1 note\n");
    verify(&project, &["--min-severity=warning"]).says("1 error, 5 warnings, 0 notes; 1 hidden").never_says("registry");
    assert_eq!(verify(&project, &["--min-severity=error", "--format=json"]).exits(1).json()["hidden"], 6);
    project.write("release.yaml", five_crds());
    verify(&project, &["--strict"]).exits(1);
    verify(&project, &["--strict", "--min-severity=error"]).ok();
}

#[test]
fn a_baseline_hides_old_findings_wherever_they_move_and_no_new_one() {
    let project = mixed();
    project.write("old.json", verify(&project, &["--format=json"]).stdout);
    project.write("release.yaml", format!("# Moved\n\n{}", project.read("release.yaml")));
    verify(&project, &["--baseline=old.json", "--strict"]).ok().says("0 errors, 0 warnings, 0 notes; 7 hidden");
    project.write("release.yaml", crd("ff", "") + &project.read("release.yaml").replace(".default.svc", ".other.svc"));
    verify(&project, &["--baseline=old.json"])
        .exits(1)
        .says("ff.example.org")
        .says("1 error, 1 warning, 0 notes; 6 hidden");

    for bad in ["", "[]", "{\"findings\": []}", "password: hunter2", "{\"version\": 2, \"findings\": []}"] {
        project.write("old.json", bad);
        verify(&project, &["--baseline=old.json"])
            .exits(2)
            .says("old.json")
            .says("--format json")
            .never_says("hunter2");
    }
    verify(&project, &["--baseline=absent.json"]).exits(2).says("absent.json");
}

#[test]
fn codequality_has_what_gitlab_requires() {
    let project = mixed();
    let report = verify(&project, &["--format=codequality"]).exits(1).json();
    let issues = report.as_array().unwrap();
    assert_eq!(
        issues.iter().map(|it| it["severity"].as_str().unwrap()).collect::<Vec<_>>(),
        ["critical", "major", "major", "major", "major", "major", "info"]
    );
    assert_eq!(issues[0]["check_name"], "cert-san");
    assert_eq!(issues[0]["location"], json!({"path": "release.yaml", "lines": {"begin": 23}}));
    assert!(
        issues[0]["description"].as_str().unwrap().starts_with("ValidatingWebhookConfiguration/widget-validation: ")
    );
    let fingerprints: std::collections::BTreeSet<_> =
        issues.iter().map(|it| it["fingerprint"].as_str().unwrap()).collect();
    assert_eq!(fingerprints.len(), 7);
    project.write("release.yaml", format!("\n\n{}", project.read("release.yaml")));
    assert_eq!(verify(&project, &["--format=codequality"]).json()[0]["fingerprint"], issues[0]["fingerprint"]);
    project.write("release.yaml", SOUND);
    assert_eq!(verify(&project, &["--format=codequality"]).ok().json(), json!([]));
}

#[test]
fn help_fits_the_archive_and_the_installer() {
    let helm = need!(tools::program("helm"));
    let large = crd("aa", &"x".repeat(270_000)).replace("\"status\"", "\"spec\"");
    let project = chart().helm(&helm).file("chart/templates/crd.yaml", large);
    project.run(&["verify"]).says("annotate it `argocd.argoproj.io");
    project.exec(&helm, &["package", "chart"]).ok();
    project.run(&["verify", "widgets-1.0.0.tgz"]).says("on the Application").never_says("annotate");
    let issue = &project.run(&["verify", "widgets-1.0.0.tgz", "--format=codequality"]).json()[0];
    assert_eq!(issue["location"], json!({"path": "widgets-1.0.0.tgz", "lines": {"begin": 1}}));
    project.write("team.yaml", "deployedBy: flux\n");
    project.run(&["verify", "--settings=team.yaml", "--strict"]).ok().never_says("Argo");
    project.write("team.yaml", "deployedBy: argocd\n");
    project.run(&["verify", "--settings=team.yaml", "--strict"]).exits(1).says("Argo");
}

#[test]
fn shared_settings_name_secrets_and_allow_findings() {
    let project = mixed();
    let with = |settings: &str| {
        project.write("team.yaml", settings);
        verify(&project, &["--settings=team.yaml"])
    };
    with("existingSecrets: [registry]").says("0 notes");
    with("existingSecrets: [widgets/registry]").says("0 notes");
    with("existingSecrets: [other/registry]").says("nothing provides the Secret `registry`");
    with("allow: [{check: cert-san, reason: known}, {check: crd-race, reason: elsewhere}]")
        .ok()
        .never_says("allow-unused");
    with("allow: [{check: cert-san, reason: ''}]").exits(2).says("team.yaml:1 has no reason");
    with("existingSecrets: [a/b/c]").exits(2).says("team.yaml").says("NAMESPACE/NAME");
    with("deployedby: flux").exits(2).says("team.yaml").says("`deployedBy`");
    with("deployedBy: tiller").exits(2).says("argocd");
}

#[test]
fn packages_share_settings_and_a_baseline() {
    let project = Project::new().helm(&need!(tools::program("helm"))).file("team.yaml", "deployedBy: flux\n");
    for name in ["one", "two"] {
        project.write(&format!("{name}/.keep"), "");
        let repository = sample_repository();
        project.run(&["-C", name, "init", "widget-operator", "--repo", &repository, "--version=0.2.0"]).ok();
        let kptfile = format!("{name}/kptfile");
        project.write(&kptfile, project.read(&kptfile) + "settings: ../team.yaml\n");
    }
    let twice = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: twice}\ndata: {a: x, a: z}\n";
    project.write("one/chart/templates/twice.yaml", twice);
    project.write("old.json", project.run(&["verify", "--all", "--strict", "--format=json"]).exits(1).stdout);
    project.run(&["package", "-C=one", "--strict"]).exits(1);
    project.run(&["package", "-C=one", "--strict", "--baseline=../old.json"]).ok();
    assert!(project.path("one/dist/widget-operator-0.2.0.tgz").exists());

    project.write("two/chart/templates/twice.yaml", twice);
    let run = project.run(&["package", "--all", "--strict", "--baseline=old.json", "--format=json"]).exits(1);
    assert_eq!(run.findings("duplicate-key").iter().map(|it| &it["package"]).collect::<Vec<_>>(), ["two"]);
    // The verdict that `package` keeps must follow the shared file.
    project.write("team.yaml", "allow: [{check: duplicate-key, reason: known}]\n");
    project.run(&["package", "--all", "--strict"]).ok();
}
