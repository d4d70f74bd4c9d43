//! `name-too-long`, `duplicate-key` and `image-undeclared`.

use serde_json::json;

use super::{chart, verify, verify_chart};
use crate::support::control_plane::ControlPlane;
use crate::support::tools;

/// Objects in which `NAME` may be this long, and no longer.
fn limited_names() -> Vec<(usize, String)> {
    let object = |version: &str, kind: &str, metadata: &str, spec: &str| {
        format!("apiVersion: {version}\nkind: {kind}\nmetadata: {{{metadata}}}\n{spec}\n")
    };
    let pod = "spec: {restartPolicy: Never, containers: [{name: a, image: a}]}";
    let job = format!("spec: {{template: {{{pod}}}}}");
    let cron = format!("spec: {{schedule: '@daily', jobTemplate: {{{job}}}}}");
    let set = "spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, \
               spec: {containers: [{name: a, image: a}]}}}";
    vec![
        (253, object("v1", "ConfigMap", "name: NAME", "")),
        (63, object("v1", "ConfigMap", "name: a, labels: {a: NAME}", "")),
        (63, object("v1", "ConfigMap", "name: a, annotations: {example.com/NAME: a}", "")),
        (63, object("v1", "Namespace", "name: NAME", "")),
        (63, object("v1", "Service", "name: NAME", "spec: {ports: [{port: 80}]}")),
        (63, object("v1", "Service", "name: a", "spec: {ports: [{name: NAME, port: 80}]}")),
        (63, object("apps/v1", "StatefulSet", "name: NAME", set)),
        (63, object("batch/v1", "Job", "name: NAME", &job)),
        (63, object("batch/v1", "Job", "name: a", &job.replace("name: a", "name: NAME"))),
        (52, object("batch/v1", "CronJob", "name: NAME", &cron)),
        (
            15,
            object(
                "batch/v1",
                "CronJob",
                "name: a",
                &cron.replace("image: a", "image: a, ports: [{name: NAME, containerPort: 1}]"),
            ),
        ),
    ]
}

fn with_name(object: &str, length: usize) -> String {
    object.replace("NAME", &"a".repeat(length))
}

#[test]
fn a_name_may_reach_its_limit_but_not_pass_it() {
    for (limit, object) in limited_names() {
        let at_limit = verify(&[&with_name(&object, limit)], &[]).findings("name-too-long");
        assert!(at_limit.iter().all(|finding| finding["severity"] != "error"), "{object}");
        verify(&[&with_name(&object, limit + 1)], &[]).finds_one(
            "name-too-long",
            "error",
            &format!("limit is {limit}"),
        );
    }
}

#[test]
fn the_api_server_has_the_same_limits() {
    let plane = need!(ControlPlane::shared());
    let create = |extra: usize| {
        let objects: Vec<String> = limited_names().iter().map(|(limit, it)| with_name(it, limit + extra)).collect();
        plane.kubectl_with(&["create", "--dry-run=server", "-o=name"], &objects.join("---\n"))
    };
    create(0).ok();
    assert_eq!(create(1).stdout, "");
}

#[test]
fn a_stateful_set_needs_room_for_its_revision_and_a_role_has_no_limit() {
    let set = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: NAME}}";
    verify(&[&with_name(set, 53)], &[]).finds_one("name-too-long", "warning", "pods will be refused");
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: NAME}}";
    verify(&[&with_name(set, 52), &with_name(role, 300)], &[]).finds_no("name-too-long");
}

#[test]
fn a_repeated_key_is_named_with_its_line_and_without_its_value() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData:\n  a: hunter2\n  a: hunter3\n";
    let run = verify(&[secret], &[]).never_says("hunter");
    let finding =
        run.finds_one("duplicate-key", "warning", "stringData.a is written twice, and its first value is lost");
    assert_eq!(finding["locations"], json!([{"file": "release.yaml", "line": 6}]));
    verify(&[&secret.replace("hunter3", "hunter2")], &[]).finds_one("duplicate-key", "warning", "Kustomize");
    verify(&[&secret.replace("a: hunter3", "name: a")], &[]).finds_no("duplicate-key");
}

#[test]
fn the_image_list_answers_for_subcharts_too() {
    need!(tools::program("helm"));
    let check = "image-undeclared";
    let pod = |image: &str| {
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}, spec: {{containers: [{{image: '{image}'}}]}}}}")
    };
    let listing = |name: &str, images: &str| {
        format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\nannotations:\n  helm.sh/images: '{images}'\n")
    };
    let project = chart()
        .file("chart/templates/pod.yaml", pod("nginx:1"))
        .file("chart/charts/part/Chart.yaml", "apiVersion: v2\nname: part\nversion: 1.0.0\n")
        .file("chart/charts/part/templates/pod.yaml", pod("example.com/part:2"));
    verify_chart(&project, &[]).finds_no(check);

    project.write("chart/charts/part/Chart.yaml", listing("part", "[{image: example.com/part:1}]"));
    verify_chart(&project, &[]).says("example.com/part:1").finds_one(check, "warning", "example.com/part:2");

    project.write("chart/Chart.yaml", listing("widget", "[{image: example.com/part:2}]"));
    verify_chart(&project, &[]).finds_one(check, "warning", "nginx:1");

    project.replace("chart/Chart.yaml", "[{", "[{image: docker.io/library/nginx:1}, {");
    verify_chart(&project, &[]).finds_no(check);

    project.write("chart/charts/part/Chart.yaml", listing("part", "nginx"));
    verify_chart(&project, &[]).finds_one(check, "warning", "not a YAML list");
}
