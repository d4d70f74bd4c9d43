//! What Helm's success hides: refused pods, warnings, emptied Secrets, skipped steps and reused values.

use super::{FAILED, INCONCLUSIVE, LOST, assert_finds, chart, hook, job, object, project, rehearse, stream};
use crate::support::processes::script;
use crate::support::tools;

const SECURE: &str = "securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}";

fn deployment(name: &str, pod: &str, container: &str) -> String {
    let container = format!(
        "{{name: a, securityContext: {{allowPrivilegeEscalation: false, capabilities: {{drop: [ALL]}}}}, {container} }}"
    );
    let spec = format!(
        "spec: {{selector: {{matchLabels: {{a: b}} }}, template: {{metadata: {{labels: {{a: b}} }}, \
         spec: {{containers: [{container}], {pod} }} }} }}"
    );
    object("apps/v1", "Deployment", &format!("name: {name}"), &spec)
}

#[test]
fn pods_are_tried_and_the_servers_warnings_are_passed_on() {
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        let restricted = "name: kiln, labels: {pod-security.kubernetes.io/enforce: restricted}";
        project.write("cluster.yaml", object("v1", "Namespace", restricted, ""));
        let absent = format!("{SECURE}, serviceAccountName: elsewhere, priorityClassName: elsewhere");
        let deprecated = format!("{SECURE}, nodeSelector: {{beta.kubernetes.io/os: linux}}");
        let objects = [
            job(&hook("prepare", "pre-install"), "", ""),
            deployment("complies", &absent, "image: a"),
            deployment("dated", &deprecated, "image: a"),
        ];
        chart(&project, "new", &objects.each_ref().map(String::as_str));
        let run = rehearse(&project, "new --existing cluster.yaml").exits(1);
        assert_finds(
            &run,
            &[("pod-security", "Job/prepare", "runAsNonRoot"), ("server-warning", "Deployment/dated", "deprecated")],
        );
        assert_eq!(run.json()["rehearsal"]["result"], "failed");
    }
}

#[test]
fn a_warning_of_helms_own_client_is_not_the_servers() {
    let helm = need!(tools::program("helm4"));
    let project = need!(project("helm4"));
    // On a busy machine, Helm 4 logs this as it stops waiting for a hook.
    let line = r#"I0529 12:50:21.818363 3012 reflector.go:578] "Warning: watch ended with error" type="batch/v1""#;
    script(&project, "../helm", &format!("echo '{line}' >&2\nexec '{}' \"$@\"", helm.display()));
    let noisy = project.path("../helm");
    let project = project.helm(&noisy);
    chart(&project, "new", &[&deployment("dated", "nodeSelector: {beta.kubernetes.io/os: linux}", "image: a")]);
    assert_finds(&rehearse(&project, "new").ok(), &[("server-warning", "Deployment/dated", "deprecated")]);
}

#[test]
fn an_emptied_secret_is_a_loss_and_reused_values_keep_the_old_image() {
    let project = need!(project("helm3"));
    let secret = |name: &str, data: &str| object("v1", "Secret", &format!("name: {name}"), data);
    let objects = [
        secret("emptied", "data: {tls.crt: ''}"),
        secret("spared", ""),
        deployment("a", "", "image: 'a:{{ .Values.tag }}'"),
    ];
    for (folder, tag) in [("old", "v1"), ("new", "v2")] {
        chart(&project, folder, &objects.each_ref().map(String::as_str));
        project.write(&format!("{folder}/values.yaml"), format!("tag: {tag}"));
    }
    let filled = ["emptied", "spared"].map(|name| secret(name, "data: {tls.crt: ZmlsbGVk}"));
    project.write("cluster.yaml", stream(&filled.each_ref().map(String::as_str)));
    let run =
        rehearse(&project, "new --from old --existing cluster.yaml --reuse-values").exits(1).never_says("ZmlsbGVk");
    assert_finds(&run, &[(LOST, "Secret/emptied", "emptied tls.crt"), ("values-reused", "Release/kiln", "a:v1")]);

    project.write("new/values.yaml", "tag: v2\nglaze: {enabled: false}");
    project.write("new/templates/glaze.yaml", "{{ if .Values.glaze.enabled }}{{ end }}");
    let run = rehearse(&project, "new --from old --reuse-values").exits(1).says("--reset-then-reuse-values");
    assert_finds(&run, &[(FAILED, "Release/kiln", "nil pointer")]);
}

#[test]
fn a_schema_that_was_skipped_leaves_the_result_open() {
    let project = need!(project("helm4"));
    chart(&project, "new", &[&deployment("a", "", "image: a")]);
    project.write("new/values.schema.json", r#"{"properties": {"a": {"$ref": "http://127.0.0.1:9/types.json"}}}"#);
    let run = rehearse(&project, "new --offline").ok();
    assert_finds(&run, &[(INCONCLUSIVE, "Release/kiln", "schema")]);
    assert_eq!(run.json()["rehearsal"]["result"], "inconclusive");

    chart(&project, "new", &[&deployment("a", "annotations: {a: b}", "image: a")]);
    rehearse(&project, "new --offline").exits(1).says("misspelt or misplaced").never_says("its CRD must be current");
}
