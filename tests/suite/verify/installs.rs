//! Charts that render and cannot be installed.

use serde_json::Value;

use super::fixture::{POD, Release};
use crate::support::control_plane::ControlPlane;
use crate::support::{Project, Run, tools, yaml_documents};

const OBJECTS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: kiln, labels: {version: '1.0'}}
spec:
  selector: {matchLabels: {app: kiln}}
  template:
    metadata: {labels: {app: kiln}}
    spec:
      containers: [{name: main, image: kiln, volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, emptyDir: {}}]
---
{apiVersion: v1, kind: Service, metadata: {name: kiln}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kiln}}
---
{apiVersion: v1, kind: Secret, metadata: {name: kiln}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: kiln}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: kiln}}
";

/// The kind, a pointer (`~` is the pod's spec), a faulty value, its severity, and a near miss.
const FAULTS: &[(&str, &str, &str, &str, &str)] = &[
    ("Deployment", "/metadata/name", "Kiln_1", "error", "kiln.1"),
    ("Service", "/metadata/name", "kiln.web", "error", "kiln-web"),
    ("Service", "/metadata/name", "1kiln", "error", "kiln1"),
    ("ConfigMap", "/metadata/name", "kiln-", "error", "kiln-a"),
    ("ConfigMap", "/metadata/name", "null", "error", "k"),
    ("Role", "/metadata/name", "kiln/reader", "error", "'Kiln:reader'"),
    ("Deployment", "/metadata/labels/version", "1.0+bb", "error", "1.0_bb"),
    ("Deployment", "/metadata/labels/version", "1", "error", "''"),
    ("Deployment", "/metadata/labels", "{a/b/c: x}", "error", "{a.b/C: x}"),
    ("Deployment", "/spec/template/metadata/annotations", "{scrape: true}", "error", "{scrape: 'true'}"),
    ("Deployment", "/spec/template/metadata/labels", "{app: other}", "error", "{app: kiln, tier: web}"),
    (
        "Deployment",
        "/spec/selector",
        "{matchExpressions: [{key: b, operator: Exists}]}",
        "error",
        "{matchExpressions: [{key: app, operator: Exists}]}",
    ),
    ("Deployment", "~/containers/0/volumeMounts/0/name", "cache", "error", "data"),
    ("Deployment", "~/containers/0/name", "Main", "error", "main-1"),
    ("Deployment", "~/containers/0/args", "[--port, 80]", "error", "[--port, '80']"),
    ("Deployment", "~/containers/0/env", "[{name: A, value: 1}]", "error", "[{name: A}]"),
    ("Deployment", "~/volumes", "[{name: data}, {name: data}]", "error", "[{name: data}, {name: more}]"),
    (
        "Deployment",
        "~/containers/0/volumeMounts",
        "[{name: data, mountPath: /a}, {name: data, mountPath: /a}]",
        "error",
        "[{name: data, mountPath: /a}, {name: data, mountPath: /b}]",
    ),
    (
        "Deployment",
        "~/containers/0/ports",
        "[{name: a, containerPort: 1}, {name: a, containerPort: 2}]",
        "error",
        "[{containerPort: 1}, {containerPort: 2}]",
    ),
    (
        "Deployment",
        "~/containers/0/env",
        "[{name: A, value: a}, {name: A, value: b}]",
        "warning",
        "[{name: A}, {name: a}]",
    ),
    (
        "Deployment",
        "~/containers/0/ports",
        "[{containerPort: 53}, {containerPort: 53, protocol: TCP}]",
        "warning",
        "[{containerPort: 53}, {containerPort: 53, protocol: UDP}]",
    ),
    ("Deployment", "~/imagePullSecrets", "[{name: a}, {name: a}]", "warning", "[{name: a}, {name: b}]"),
    (
        "Deployment",
        "~/hostAliases",
        "[{ip: 127.0.0.2, hostnames: [a]}, {ip: 127.0.0.2, hostnames: [b]}]",
        "warning",
        "[{ip: 127.0.0.2, hostnames: [a, b]}]",
    ),
    ("ServiceAccount", "/secrets", "[{name: a}, {name: a}]", "warning", "[{name: a}, {name: b}]"),
    (
        "Service",
        "/spec/ports",
        "[{port: 80}, {port: 81, name: b}]",
        "error",
        "[{port: 80, name: a}, {port: 81, name: b}]",
    ),
    (
        "Service",
        "/spec/ports",
        "[{port: 53, name: a}, {port: 53, name: b}]",
        "error",
        "[{port: 53, name: a}, {port: 53, name: b, protocol: UDP}]",
    ),
    ("ConfigMap", "/data", "{port: 80}", "error", "{port: '80'}"),
    ("ConfigMap", "/data", "{a/b: c}", "error", "{.a_B-c: d}"),
    ("Secret", "/data", "{password: hunter2}", "error", "{password: aHVudGVyMg==}"),
];

fn edited(kind: &str, pointer: &str, value: &str) -> Release {
    let mut objects = yaml_documents(OBJECTS);
    objects.retain(|object| object["kind"] == kind);
    Release::new("default", objects).set(kind, &pointer.replace('~', POD), value)
}

fn severities(run: &Run, check: &str) -> String {
    run.findings(check).iter().map(|it| it["severity"].as_str().unwrap()).collect::<Vec<_>>().join(", ")
}

#[test]
fn an_invalid_object_is_found_and_its_near_miss_is_not() {
    for (kind, pointer, fault, severity, near_miss) in FAULTS {
        let verdict = |value| {
            severities(&edited(kind, pointer, value).verify(&["--format=json"]).never_says("hunter2"), "object-invalid")
        };
        assert_eq!([verdict(fault), verdict(near_miss)], [*severity, ""], "{pointer}: {fault}");
    }
    let claimed = edited("Deployment", "~/volumes", "null").set(
        "Deployment",
        "/spec/volumeClaimTemplates",
        "[{metadata: {name: data}}]",
    );
    claimed.set("Deployment", "/kind", "StatefulSet").verify(&["--strict"]).ok();
}

#[test]
fn the_api_server_agrees_on_each_invalid_object() {
    let plane = need!(ControlPlane::shared());
    let accepts = |how: &[&str], objects: &[Value]| {
        let stream: String = objects.iter().map(|object| format!("{object}\n---\n")).collect();
        plane.kubectl_with(&[how, &["--dry-run=server", "--validate=false"]].concat(), &stream).code == Some(0)
    };
    let (create, apply) = (&["create"][..], &["apply", "--server-side"][..]);
    let near_misses: Vec<Value> =
        FAULTS.iter().flat_map(|(kind, pointer, .., near)| edited(kind, pointer, near).objects).collect();
    assert!(accepts(create, &near_misses) && accepts(apply, &near_misses));
    for (kind, pointer, fault, severity, _) in FAULTS {
        let objects = edited(kind, pointer, fault).objects;
        let verdict = if !accepts(create, &objects) {
            "error"
        } else if !accepts(apply, &objects) {
            "warning"
        } else {
            ""
        };
        assert_eq!(verdict, *severity, "{pointer}: {fault}");
    }
}

fn verify(template: &str, flags: &[&str]) -> Run {
    let project = Project::new()
        .file("chart/Chart.yaml", "apiVersion: v2\nname: kiln\nversion: 1.0.0\n")
        .file(
            "chart/templates/_helpers.tpl",
            r#"{{ define "old" }}{{ (lookup "v1" "Secret" "a" "b").data }}{{ end }}{{ define "plain" }}{{ end }}"#,
        )
        .file("chart/templates/all.yaml", template)
        .file("flux.yaml", "deployedBy: flux\n")
        .file("argocd.yaml", "deployedBy: argocd\n")
        .file("cluster.yaml", "{apiVersion: v1, kind: ServiceAccount, metadata: {name: kiln}}");
    project.run(&[&["verify", "--format=json"], flags].concat())
}

#[test]
fn two_names_that_are_cut_to_one_are_a_duplicate() {
    need!(tools::program("helm"));
    let map = |role: &str| {
        let name = format!(r#"{{{{ printf "%s-kiln-controller-manager-{role}" .Release.Name | trunc 63 }}}}"#);
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
    };
    let both = [map("reader"), map("writer")].join("---\n");
    let run = verify(&both, &["--name=kiln-platform-production-europe-west-two"]).exits(1).says("cut to 63");
    assert_eq!(severities(&run, "object-duplicate"), "error");
    verify(&both, &["--strict"]).ok();
    let with = |metadata: &str| verify(&format!("{0}---\n{0}  {metadata}\n", map("reader")), &["--strict"]);
    with("namespace: kiln").exits(1).says("object-duplicate");
    with("namespace: other").ok();
    with("annotations: {helm.sh/hook: pre-upgrade}").ok();
}

fn hook(event: &str, pod: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: kiln-migrate, annotations: {{helm.sh/hook: {event}}} }}\n\
         spec: {{template: {{spec: {{restartPolicy: Never, {pod}}} }} }}\n---\n"
    )
}

#[test]
fn a_hook_must_not_need_what_comes_after_it() {
    need!(tools::program("helm"));
    let runs_as =
        |event, name: &str| hook(event, &format!("serviceAccountName: {name}, containers: [{{name: a, image: a}}]"));
    let account = |name: &str, annotations: &str| {
        format!(
            "apiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: {name}, annotations: {{{annotations}}} }}\n---\n"
        )
    };
    let verdict = |template: String, flags: &[&str]| severities(&verify(&template, flags), "hook-order");
    let early = "helm.sh/hook: pre-install";
    assert_eq!(verdict(runs_as("pre-install", "kiln") + &account("kiln", ""), &[]), "error");
    assert_eq!(verdict(runs_as("pre-install", "kiln") + &account("kiln", ""), &["--existing=cluster.yaml"]), "");
    assert_eq!(verdict(runs_as("post-install", "kiln") + &account("kiln", ""), &[]), "");
    assert_eq!(verdict(runs_as("post-delete", "kiln") + &account("kiln", ""), &[]), "warning");
    assert_eq!(verdict(runs_as("pre-install", "kiln") + &account("kiln", early), &[]), "");
    // At one weight, Helm goes by name and not by kind.
    assert_eq!(verdict(runs_as("pre-install", "runner") + &account("runner", early), &[]), "error");
    let lighter = format!("{early}, helm.sh/hook-weight: '-1'");
    assert_eq!(verdict(runs_as("pre-install", "runner") + &account("runner", &lighter), &[]), "");

    let binding = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: kiln}\n\
                   roleRef: {kind: ClusterRole, name: view}\nsubjects: [{kind: ServiceAccount, name: kiln}]\n";
    assert_eq!(verdict(runs_as("pre-install", "kiln") + &account("kiln", early) + binding, &[]), "warning");
    let reads = |optional| {
        let pod = format!(
            "containers: [{{name: a, image: a, envFrom: [{{secretRef: {{name: db, optional: {optional}}} }}]}}]"
        );
        hook("pre-install", &pod) + "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
    };
    assert_eq!([verdict(reads(false), &[]), verdict(reads(true), &[])], ["error", ""]);
}

#[test]
fn helm_runs_hooks_in_the_order_that_the_check_assumes() {
    let plane = need!(ControlPlane::shared());
    for (index, helm) in [need!(tools::program("helm3")), need!(tools::program("helm4"))].iter().enumerate() {
        for (weight, is_there) in [("0", false), ("-1", true)] {
            let account = format!(
                "apiVersion: v1\nkind: ServiceAccount\n\
                 metadata: {{name: runner, annotations: {{helm.sh/hook: pre-install, helm.sh/hook-weight: '{weight}'}} }}\n"
            );
            let job = hook("pre-install", "serviceAccountName: runner, containers: [{name: a, image: a}]");
            let project = plane.project().file("c/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n");
            project.write("c/templates/all.yaml", job + &account);
            let namespace = format!("-n=hook-order-{index}-{is_there}");
            // No pod runs here, so the wait for the Job always times out.
            project.exec(helm, &["install", "c", "c", &namespace, "--create-namespace", "--timeout=3s"]).exits(1);
            assert!(plane.get(&["job", "kiln-migrate", &namespace]).is_object());
            assert_eq!(plane.get(&["serviceaccount", "runner", &namespace]).is_object(), is_there);
        }
    }
}

#[test]
fn a_binding_needs_its_role() {
    let binding = |kind: &str, name: &str| {
        let objects = format!(
            "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: kiln-manager}}}}\n---\n\
             {{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {{name: kiln}}, roleRef: {{kind: {kind}, name: '{name}'}}}}"
        );
        Release::new("kiln", yaml_documents(&objects))
    };
    let verdict = |release: Release| severities(&release.verify(&["--format=json"]), "ref-missing");
    assert_eq!(
        verdict(binding("ClusterRole", "manager").says("ClusterRole/kiln-manager, which is bound to nobody")),
        "warning"
    );
    assert_eq!(verdict(binding("Role", "kiln-manager")), "warning");
    assert_eq!(verdict(binding("ClusterRole", "auditor")), "note");
    let auditor = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: auditor}}";
    assert_eq!(verdict(binding("ClusterRole", "auditor").beside(auditor)), "");
    for there in ["kiln-manager", "view", "system:auth-delegator"] {
        assert_eq!(verdict(binding("ClusterRole", there)), "");
    }
}

#[test]
fn bare_words_in_a_schema_are_read_as_booleans() {
    let verdict = |properties: &str| {
        let schema = format!("{{type: object, properties: {{spec: {{type: object, properties: {{{properties}}}}}}}}}");
        let project =
            Project::new().file("crd.yaml", super::fixture::WIDGET_CRD.replacen("{type: object}", &schema, 1));
        let findings = project.run(&["verify", "--manifests=crd.yaml", "--format=json"]).findings("crd-invalid");
        findings.iter().map(|it| format!("{} {}", it["severity"], it["message"])).collect::<String>()
    };
    assert!(
        verdict("mode: {type: string, enum: [on, off]}")
            .starts_with(r#""warning" "the string spec.mode has true, false"#)
    );
    assert!(verdict("x: {type: integer}, y: {type: integer}").contains("spec.true"));
    assert_eq!(verdict("mode: {type: string, enum: ['on', 'off', =]}, 'y': {type: boolean, enum: [yes]}"), "");
}

#[test]
fn a_random_password_changes_at_each_upgrade_unless_it_is_read_back() {
    need!(tools::program("helm"));
    let verdict = |password: &str, flags: &[&str]| {
        let template = format!(
            "apiVersion: v1\nkind: Secret\nmetadata: {{name: db}}\nstringData:\n  user: kiln\n  password: {password}\n"
        );
        severities(&verify(&template, flags).never_says("`user`").never_says("pw-"), "secret-unstable")
    };
    let (random, kept) =
        (r#"pw-{{ include "plain" . }}{{ randAlphaNum 16 }}"#, r#"pw-{{ include "old" . }}{{ randAlphaNum 16 }}"#);
    assert_eq!([verdict(random, &[]), verdict(random, &["--settings=flux.yaml"])], ["warning"; 2]);
    assert_eq!(verdict(r#"{{ .Values.password | default (randAlphaNum 16) }}"#, &["--set=password=pw-1"]), "");
    assert_eq!([verdict(kept, &[]), verdict(kept, &["--settings=argocd.yaml"])], ["note", "warning"]);
    assert_eq!(verdict(kept, &["--settings=flux.yaml"]), "");
}

#[test]
fn help_never_says_to_edit_an_archive() {
    let helm = need!(tools::program("helm"));
    let project = super::fixture::chart().helm(&helm);
    project.replace("chart/templates/all.yaml", ".widgets.svc", ".default.svc");
    project.run(&["verify"]).says("help: add that name to dnsNames");
    project.write("outer/Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n");
    project.exec(&helm, &["package", "chart", "--destination=outer/charts"]).ok();
    project
        .run(&["verify", "outer"])
        .says("help: set a value that corrects this; if the chart has none, ask upstream to add");
}

#[test]
fn a_subchart_that_is_off_costs_no_second_render() {
    need!(tools::program("helm"));
    let listed = "dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]";
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: x{{ randAlphaNum 20 }} }";
    let project = Project::new()
        .file("Chart.yaml", format!("apiVersion: v2\nname: shop\nversion: 1.0.0\n{listed}"))
        .file("values.yaml", "db: {enabled: false}")
        .file("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0")
        .file("charts/db/templates/secret.yaml", secret);
    let renders_and_findings = |flags: &[&str]| {
        let run = project.run(&[&["verify", "-v", "--format=json"], flags].concat()).ok();
        (run.stderr.matches("Rendering").count(), run.findings("secret-unstable").len())
    };
    assert_eq!(renders_and_findings(&[]), (1, 0));
    assert_eq!(renders_and_findings(&["--set=db.enabled=true"]), (2, 1));
}
