//! What `init` keeps of the values that it is given, and of those that an adopted chart has.

use serde_json::json;

use super::{behind, crd, crd_files, package, with_upstream};
use crate::support::{Project, tools};

const NEEDS_KEY: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {key: {{ required \"give a key\" .Values.privateKey | quote }} }\n";

fn holds(project: &Project, text: &str) -> Vec<String> {
    let files = project.snapshot("").into_iter();
    files.filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains(text)).map(|(path, _)| path).collect()
}

/// `../upstream`, wrapped by hand as Big Bang does it.
fn wrap_by_hand(project: &Project, values: &str) -> Option<()> {
    let entry = "{name: demo, version: 1.0.0, alias: upstream, repository: 'https://charts.example.com'}";
    project.write(
        "chart/Chart.yaml",
        format!("apiVersion: v2\nname: demo\nversion: 1.0.0-bb.0\ndependencies: [{entry}]\n"),
    );
    project.write("chart/values.yaml", values);
    project.exec(tools::program("helm")?, &["package", "../upstream", "-d", "chart/charts"]).ok();
    Some(())
}

#[test]
fn a_value_for_rendering_reaches_no_file_of_the_package() {
    let project = need!(with_upstream(&[("templates/key.yaml", NEEDS_KEY), ("crds/a.yaml", &crd("Bolt"))]));
    project.write("../key.yaml", "privateKey: hunter2\n");
    project.run(&["init", "../upstream", "--render-values=../key.yaml"]).ok().never_says("looks like a secret");
    project.run(&["sync", "--check"]).ok();
    project.run(&["entry"]).ok().never_says("hunter2");
    project.exec(need!(tools::program("helm")), &["template", &package(&project)]).exits(1).says("give a key");
    assert_eq!(holds(&project, "hunter2"), [""; 0]);
}

#[test]
fn init_warns_of_a_secret_that_it_writes() {
    for (flag, file) in [("--set", "chart/values.yaml"), ("--render-set", "kptfile")] {
        let project = need!(with_upstream(&[("templates/key.yaml", NEEDS_KEY)]));
        let run = project.run(&["init", "../upstream", flag, "privateKey=hunter2,existingSecret=mine"]).ok();
        run.says(&format!("privateKey looks like a secret, and will be written to {file}"))
            .never_says("hunter2")
            .never_says("existingSecret");
        assert_eq!(holds(&project, "hunter2"), [file]);
    }
}

#[test]
fn set_json_and_set_file_are_helms() {
    let project = need!(with_upstream(&[(
        "templates/a.yaml",
        "{{ if ne .Values.text \"a,b\\n\" }}{{ fail \"wrong\" }}{{ end }}"
    )]));
    project.write("../text", "a,b\n");
    let flags = ["--set-file=text=../text", "--set=text=lost,n=2", r#"--set-json=list=[1,{"k":"é"}],n=1"#];
    project.run(&[&["verify", "../upstream"], &flags[..]].concat()).ok();
    project.run(&[&["init", "../upstream"], &flags[..]].concat()).ok();
    assert_eq!(project.yaml("chart/values.yaml"), json!({"list": [1, {"k": "é"}], "n": 2, "text": "a,b\n"}));
    project.run(&["verify", "--set-file=a=absent"]).exits(2).says("key=FILE");
    project.run(&["verify", "--set-json=a={"]).exits(2).says("key=JSON");
}

#[test]
fn adoption_keeps_the_values_that_it_needed() {
    let project = need!(with_upstream(&[("templates/key.yaml", NEEDS_KEY), ("crds/a.yaml", &crd("Bolt"))]));
    need!(wrap_by_hand(&project, "{}\n"));
    project.run(&["init", "--offline", "--set=upstream.privateKey=hunter2"]).ok();
    project.run(&["sync", "--offline"]).ok();
    package(&project);
    assert_eq!(holds(&project, "hunter2"), ["kptfile"]);
}

#[test]
fn adoption_adds_no_crd_that_the_values_turn_off_unless_it_was_copied() {
    for is_copied in [false, true] {
        let template = behind(".Values.installCRDs", &crd("Bolt"));
        let project = need!(with_upstream(&[("values.yaml", "installCRDs: true\n"), ("templates/a.yaml", &template)]));
        need!(wrap_by_hand(&project, "upstream: {installCRDs: false}\n"));
        if is_copied {
            project.write("chart/crds/copy.yaml", crd("Bolt"));
        }
        project.run(&["init", "--offline"]).ok();
        project.run(&["sync", "--offline"]).ok();
        assert_eq!(crd_files(&project, "chart/crds") == ["bolts.example.com"], is_copied);
        assert_eq!(project.yaml("kptfile.lock")["crds"] == json!({}), !is_copied);
    }
}

#[test]
fn a_chart_that_installs_its_crds_by_a_job_is_told_the_value_that_renders_them() {
    let job = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: installer}\nspec: {template: {spec: {serviceAccountName: a, containers: [{name: a, image: a}]}}}\n---\n\
        apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: a}\n\
        rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [create]}]\n---\n\
        apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRoleBinding\nmetadata: {name: a}\nroleRef: {kind: ClusterRole, name: a}\n\
        subjects: [{kind: ServiceAccount, name: a, namespace: demo}]\n";
    let template =
        format!("{{{{- if eq .Values.mode \"template\" }}}}\n{}{{{{- else }}}}\n{job}{{{{- end }}}}\n", crd("Bolt"));
    let upstream = || with_upstream(&[("values.yaml", "mode: job\n"), ("templates/a.yaml", &template)]);
    need!(upstream())
        .run(&["init", "../upstream"])
        .ok()
        .says("installs its CRDs by Job/installer")
        .says("`--set mode=template`");
    need!(upstream()).run(&["init", "../upstream", "--set", "mode=template"]).ok().says("1 CRD moved");
}

#[test]
fn adoption_changes_the_archive_only_for_a_templated_crd_with_no_switch() {
    let switched = behind(".Values.installCRDs", &crd("Bolt"));
    for (file, text, is_stripped) in [
        ("crds/a.yaml", &crd("Bolt"), false),
        ("templates/a.yaml", &switched, false),
        ("templates/a.yaml", &crd("Bolt"), true),
    ] {
        let project = need!(with_upstream(&[("values.yaml", "installCRDs: true\n"), (file, text)]));
        need!(wrap_by_hand(&project, "{}\n"));
        let vendored = project.snapshot("chart/charts");
        project.run(&["init", "--offline"]).ok();
        project.run(&["sync", "--offline"]).ok();
        assert_eq!(project.snapshot("chart/charts") != vendored, is_stripped, "{text}");
        project.run(&["package", "--offline", "--strict"]).ok();
    }
}

#[test]
fn adoption_keeps_the_copies_from_a_wrappers_template_that_reads_crds() {
    let project = need!(with_upstream(&[("templates/a.yaml", &crd("Bolt"))]));
    need!(wrap_by_hand(&project, "{}\n"));
    let reader =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {files: '{{ len (.Files.Glob \"crds/*\") }}'}\n";
    project.write("chart/templates/schemas.yaml", reader);
    project.run(&["init", "--offline"]).ok().says("a template reads chart/crds");
    project.run(&["sync", "--offline"]).ok();
    project.exec(need!(tools::program("helm")), &["template", "chart"]).ok().says("files: '0'");
}
