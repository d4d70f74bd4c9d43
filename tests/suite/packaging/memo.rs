//! A repeated `package` starts no Helm, and anything that could change its answer makes it start one.

use std::os::unix::fs::PermissionsExt;

use super::sample;
use crate::support::{Project, Run, tools};

/// A package whose Helm is a script that counts its renders.
fn counted() -> Option<Project> {
    let (project, helm) = (sample("0.2.0", &[])?, tools::program("helm")?);
    project.write(
        "../helm",
        format!(
            "#!/bin/sh\n[ \"$1\" = version ] || echo >> '{}'\nexec '{}' \"$@\"\n",
            project.path("../runs").display(),
            helm.display()
        ),
    );
    std::fs::set_permissions(project.path("../helm"), PermissionsExt::from_mode(0o755)).unwrap();
    project.write(
        "kptfile",
        project.read("kptfile") + "profiles:\n  p: {valuesFiles: [p.yaml], existing: [cluster.yaml]}\n",
    );
    let script = project.path("../helm");
    Some(
        project.file("p.yaml", "{}").file("f.yaml", "{}").file("cluster.yaml", "{kind: List, items: []}").helm(&script),
    )
}

fn starts_helm(project: &Project, run: impl Fn() -> Run) -> bool {
    project.write("../runs", "");
    run().ok();
    !project.read("../runs").is_empty()
}

#[test]
fn each_input_invalidates_it() {
    let project = need!(counted());
    let package =
        |flags: &[&str]| starts_helm(&project, || project.run(&[&["package", "-f", "f.yaml"], flags].concat()));
    assert!(package(&[]));
    let built = project.snapshot("dist");
    std::fs::remove_dir_all(project.path("dist")).unwrap();
    assert!(!package(&[]));
    assert!(project.snapshot("dist") == built);

    let edits = [
        ("chart/values.yaml", project.read("chart/values.yaml") + "  replicaCount: 2\n"),
        ("chart/templates/new.yaml", "# new".to_owned()),
        ("kptfile", project.read("kptfile").replace("1.34.0", "1.33.0")),
        ("p.yaml", "upstream: {replicaCount: 3}".to_owned()),
        ("f.yaml", "upstream: {replicaCount: 4}".to_owned()),
        ("cluster.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}".to_owned()),
        ("../helm", project.read("../helm") + "# another build\n"),
    ];
    for (path, text) in edits {
        project.write(path, text);
        assert!(package(&[]), "{path}");
        assert!(!package(&[]), "{path}");
    }
    for flags in [["--set", "upstream.replicaCount=5"], ["--kube-version", "1.32.0"], ["--api-versions", "a/v1"]] {
        assert!(package(&flags), "{flags:?}");
    }

    // Another process makes the copy, so that no thread of this one can leak it open for writing to a child.
    project.exec("cp", &[env!("CARGO_BIN_EXE_crdpack"), "../other-crdpack"]).ok();
    assert!(starts_helm(&project, || project.exec(project.path("../other-crdpack"), &["package", "-f", "f.yaml"])));
}

#[test]
fn a_new_day_invalidates_it() {
    let (project, faketime) = (need!(counted()), need!(tools::program("faketime")));
    let package_at = |time: &str| {
        starts_helm(&project, || project.exec(&faketime, &[time, env!("CARGO_BIN_EXE_crdpack"), "package"]))
    };
    assert_eq!(
        ["2031-05-01 08:00:00 UTC", "2031-05-01 20:00:00 UTC", "2031-05-02 08:00:00 UTC"].map(package_at),
        [true, false, true]
    );
}

#[test]
fn a_remembered_warning_still_fails_a_strict_run() {
    let project = need!(counted());
    project.write("p.yaml", "replicaCount: 2");
    project.run(&["package"]).ok().says("values-ignored");
    project.run(&["package", "--strict"]).exits(1).says("values-ignored");
}

#[test]
fn rendered_secrets_never_reach_the_cache() {
    let project = need!(sample("0.2.0", &["--layout", "fork"]));
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: {{ print \"rendered\" \"-secret\" }}, b: {{ .Values.given }} }\n";
    project.write("chart/templates/secret.yaml", secret);
    project.write("kptfile", project.read("kptfile") + "profiles:\n  p: {values: {given: in-profile}}\n");
    project.run(&["package", "--set", "given=given-secret"]).ok();
    let cache = project.snapshot("../cache");
    assert!(cache.keys().any(|path| path.contains("package-")));
    for (path, bytes) in cache {
        assert!(!String::from_utf8_lossy(&bytes).contains("-secret"), "{path}");
    }
}

#[test]
fn another_helm_behind_the_same_shim_invalidates_it() {
    let (project, [helm3, helm4]) = (need!(sample("0.2.0", &[])), need!(tools::helms()));
    project.write("../shim", "#!/bin/sh\nexec \"$(cat ../chosen)\" \"$@\"\n");
    std::fs::set_permissions(project.path("../shim"), PermissionsExt::from_mode(0o755)).unwrap();
    let reuses = |chosen: &std::path::Path| {
        project.write("../chosen", chosen.to_str().unwrap());
        project.run(&["package", "-v", "--helm=../shim"]).ok().stderr.contains("Reusing")
    };
    assert_eq!([&helm3, &helm3, &helm4].map(|helm| reuses(helm)), [false, true, false]);
}

#[test]
fn a_file_behind_a_schema_s_ref_is_read_again() {
    let project = need!(sample("0.2.0", &[])).file("../shared.json", "{}");
    let schema = |target: &str| serde_json::json!({"$defs": {"any": {}}, "allOf": [{"$ref": target}]}).to_string();
    project.write("chart/values.schema.json", schema("#/$defs/any"));
    project.run(&["package", "-v"]).ok();
    project.run(&["package", "-v"]).ok().says("Reusing");
    project.write("chart/values.schema.json", schema(&format!("file://{}", project.path("../shared.json").display())));
    project.run(&["package"]).ok();
    project.write("../shared.json", r#"{"required": ["owner"]}"#);
    project.run(&["package"]).exits(2).says("owner");
}
