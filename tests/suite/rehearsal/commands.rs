//! `package --rehearse` and `bump --rehearse`.

use super::*;

#[test]
fn a_failed_rehearsal_of_any_profile_stops_the_archive() {
    let project = need!(project("helm3"));
    let rule = "size: {type: integer, x-kubernetes-validations: [{rule: \"self != 'big'\"}]}";
    chart(&project, "old", &[&object("v1", "ConfigMap", "name: kiln", "")]);
    project.run(&["init", "old"]).ok();
    let kept = crd("Pot", rule).replace("example.com}", "example.com, annotations: {helm.sh/resource-policy: keep}}");
    project.write("chart/templates/pots.yaml", format!("{{{{ if .Values.pots }}}}\n{kept}\n{{{{ end }}}}"));
    project.write("kptfile", project.read("kptfile") + "profiles:\n  pots: {values: {pots: true}}\n");
    project.run(&["sync"]).ok();

    let run = project.run(&["package", "--rehearse", "--format=json"]).exits(1).says("no matching overload");
    assert_eq!(run.findings(FAILED)[0]["profiles"], serde_json::json!(["pots"]));
    assert!(!project.path("dist").exists());

    project.write("kptfile", project.read("kptfile") + "allow: [{check: rehearsal-failed, reason: not used yet}]\n");
    project.run(&["package", "--rehearse", "--strict", "--format=markdown"]).ok().says("install of kiln");
    assert!(project.path("dist/kiln-1.0.0.tgz").exists());
}

#[test]
fn a_failed_rehearsal_stops_a_bump() {
    let (project, repository) = (need!(project("helm3")), tools::repository().join("tests/repository"));
    project.run(&["init", "widget-operator", "--repo", repository.to_str().unwrap(), "--version", "0.1.0"]).ok();
    project.write("chart/templates/stop.yaml", r#"{{ if .Release.IsUpgrade }}{{ fail "migrate first" }}{{ end }}"#);
    let before = project.snapshot("");
    let run = project.run(&["bump", "0.2.0", "--rehearse", "--format=json"]).exits(1);
    assert!(run.findings(FAILED)[0].to_string().contains("migrate first"), "{run}");
    assert!(project.snapshot("") == before, "the bump was written");

    std::fs::remove_file(project.path("chart/templates/stop.yaml")).unwrap();
    let run = project.run(&["bump", "0.2.0", "--rehearse", "--format=json"]).ok();
    assert_eq!(run.json()["rehearsal"]["result"], "passed");
    assert_eq!(run.json()["bump"]["written"], true);
}

#[test]
fn either_chart_can_come_from_a_repository() {
    let (project, repository) = (need!(project("helm4")), tools::repository().join("tests/repository"));
    let (name, repo) = ("widget-operator", format!("--repo={}", repository.display()));
    let run = project.run(&["rehearse", name, "--from", name, &repo, "--version=0.1.0", "--version=0.2.0"]).ok();
    run.says("Installing widget-operator 0.1.0").says("0.2.0");
    project.run(&["init", name, &repo, "--version=0.2.0"]).ok();
    project.run(&["rehearse", "--from", name, &repo, "--version=0.1.0"]).ok().says("Installing widget-operator 0.1.0");
}
