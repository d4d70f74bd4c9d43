//! `bump` of a wrapper.

use super::upstream::{Upstream, crd};
use crate::support::{Project, tools};

fn project() -> Option<Project> {
    Some(Project::new().helm(&tools::program("helm")?))
}

#[test]
fn moves_the_pin_and_all_that_follows() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let annotations = "annotations:\n  bigbang.dev/applicationVersions: |\n    - Widget: 1.0.0\n  helm.sh/images: |\n    \
                       - name: widget\n      image: mirror.example.com/widget:v1.0.0\n";
    project.write("chart/Chart.yaml", project.read("chart/Chart.yaml") + annotations);
    let values = "  logLevel: debug\n  image:\n    repository: mirror.example.com/widget\n    tag: v1.0.0 # hardened\n";
    project.write("chart/values.yaml", project.read("chart/values.yaml") + values);
    let edits = [
        ("values.yaml", "logLevel", "verbosity"),
        ("templates/deployment.yaml", "logLevel", "verbosity"),
        ("Chart.yaml", "name:", "kubeVersion: '>=1.30.0-0'\nname:"),
    ];
    upstream.release("1.1.0", "small, large, huge", &edits);
    upstream.release("2.0.0-rc.1", "small", &[]);

    let run = project.run(&["bump", "--format=markdown"]).ok().says("upstream.logLevel").says("also allows");
    assert!(run.stdout.starts_with("# Update widget from 1.0.0 to 1.1.0\n"), "{run}");
    assert!(project.read("kptfile").contains("version: 1.1.0 # the one pin"));
    let metadata = project.yaml("chart/Chart.yaml");
    assert_eq!([&metadata["version"], &metadata["appVersion"]], ["1.1.0-bb.0", "v1.1.0"]);
    assert!(project.read("chart/Chart.yaml").contains(&annotations.replace("1.0.0", "1.1.0")));
    assert_eq!(metadata["kubeVersion"], ">=1.30.0-0");
    assert!(project.read("chart/values.yaml").ends_with(&values.replace("1.0.0", "1.1.0")));
    assert_eq!(Vec::from_iter(project.snapshot("chart/charts").into_keys()), ["widget-1.1.0.tgz"]);
    assert!(project.read("chart/crds/widgets.example.com.yaml").contains("huge"));
    let changelog = project.read("CHANGELOG.md");
    assert!(changelog.starts_with("# Changelog\n\n## [1.1.0-bb.0] (20"), "{changelog}");
    assert!(changelog.contains(")\n### Updated\n* Updated the widget chart from 1.0.0 to 1.1.0\n"), "{changelog}");
    project.run(&["sync", "--check"]).ok();

    let before = project.snapshot("");
    project.run(&["bump"]).ok().says("already at widget 1.1.0");
    assert_eq!(project.snapshot(""), before);
}

#[test]
fn a_dry_run_and_a_failed_bump_leave_every_byte() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    upstream.release("1.1.0", "small, large", &[]);
    upstream.release(
        "1.2.0",
        "small, large",
        &[("templates/deployment.yaml", "{{ .Values.replicas }}", "{{ fail \"no\" }}")],
    );
    upstream.release("2.0.0", "small", &[]);
    let before = project.snapshot("");

    project.run(&["bump", "1.1.x", "--dry-run"]).ok().says("chart/charts/widget-1.1.0.tgz: added");
    project.run(&["bump", "1.2.0"]).exits(2);
    project.run(&["bump", "9.9.9"]).exits(2).says("9.9.9");
    project.run(&["bump", "7.x"]).exits(2).says("no release matches");
    project.run(&["bump", "2.0.0"]).exits(1).says("no longer allows").says("--allow-breaking");
    project.run(&["bump", "2.0.0", "--dry-run"]).exits(1);
    assert_eq!(project.snapshot(""), before);

    let run = project.run(&["bump", "v2.0.0", "--allow-breaking", "--format=json"]).ok();
    assert_eq!(run.findings("field-enum")[0]["severity"], "error");
    assert_eq!(run.json()["bump"]["written"], true);
    assert!(project.read("CHANGELOG.md").contains("Breaking changes to CRDs: widgets.example.com"));
    run.never_says("is older than");
    project.run(&["bump", "--version=1.1.0", "--dry-run"]).ok().says("1.1.0 is older than 2.0.0");
}

#[test]
fn a_bare_bump_follows_what_renovate_or_a_person_moved() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    upstream.release("1.1.0", "small, large", &[]);
    upstream.release("1.2.0", "small, large", &[]);
    upstream.release("1.3.0", "small", &[]);

    project.replace("chart/Chart.yaml", "    version: 1.0.0", "    version: 1.1.0");
    project.run(&["bump"]).ok().says("following Chart.yaml").never_says("crd-");
    assert_eq!(project.yaml("kptfile")["upstream"]["version"], "1.1.0");
    project.replace("kptfile", "1.1.0", "1.2.0");
    project.run(&["bump"]).ok();
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.2.0-bb.0");
    project.run(&["sync", "--check"]).ok();

    // Renovate can also swap the archive, and the comparison is still with what was locked.
    project.replace("chart/Chart.yaml", "    version: 1.2.0", "    version: 1.3.0");
    std::fs::remove_file(project.path("chart/charts/widget-1.2.0.tgz")).unwrap();
    project.run(&["bump"]).exits(1).says("no longer allows");
}

#[test]
fn a_version_that_was_ever_stored_cannot_go() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let v2 = ("templates/crd.yaml", "- name: v1\n", "- name: v2\n");
    let unserved_v1 =
        "  versions:\n    - {name: v1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}\n";
    upstream.release("2.0.0", "small, large", &[v2, ("templates/crd.yaml", "  versions:\n", unserved_v1)]);
    upstream.release("3.0.0", "small, large", &[v2]);
    project.run(&["bump", "2.0.0", "--allow-breaking"]).ok().says("the storage version goes from v1 to v2");
    project.run(&["bump", "3.0.0"]).exits(1).says("has been a storage version");
}

#[test]
fn a_crd_that_stays_templated_and_becomes_a_hook_is_not_deleted() {
    let project = need!(project());
    let upstream = Upstream::packaged(&project, "wrap");
    let hook = ("templates/crd.yaml", "metadata:\n", "metadata:\n  annotations: {helm.sh/hook: pre-install}\n");
    let second = format!("{{{{- end }}}}\n---\n{}", crd("small").replace("idget", "adget"));
    let always = ("templates/crd.yaml", "{{- end }}\n", second.as_str());
    upstream.release("1.1.0", "small, large", &[always]);
    upstream.release("1.2.0", "small, large", &[always, hook]);
    project.run(&["bump", "1.1.0"]).ok();
    // Both CRDs become hooks upstream, but the package's keeper holds them in the manifest.
    let run = project.run(&["bump", "1.2.0", "--format=json"]).never_says("crd-moved");
    let plan = run.json()["plan"].take();
    let step =
        plan.as_array().unwrap().iter().find(|it| it["object"] == "CustomResourceDefinition/wadgets.example.com");
    assert_eq!(step.unwrap()["fate"], "update", "{run}");
}
