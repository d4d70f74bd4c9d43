//! Folders and charts are built as the controllers build them.

use serde_json::{Value, json};

use super::fleet::{object, row, verdicts, write_chart};
use super::repository::{
    CLAIM, TELLING, application, cause, checkout, checks, commit, diff, kustomization, namespaced, release, rows,
    verify, write,
};
use crate::support::control_plane::ControlPlane;
use crate::support::git::GitRepo;

const DEPLOYMENT: &str = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  \
    selector: {matchLabels: {a: b}}\n  template:\n    metadata: {labels: {a: b}}\n    \
    spec: {containers: [{name: a, image: 'app:1'}]}\n";

#[test]
fn flux_edits_the_folders_own_kustomization() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", TELLING)]);
    let settings = object("v1", "ConfigMap", "settings", json!({"data": {"p": "base"}}));
    write(&project, "base/all.yaml", &[release("app", "app", json!({"values": {"p": "none"}})), settings]);
    project.write("base/web.yaml", DEPLOYMENT);
    project.write("base/kustomization.yaml", "resources: [all.yaml, web.yaml]");
    let source = json!({"kind": "ConfigMap", "fieldPath": "data.p"});
    let targets = json!([{"select": {"kind": "HelmRelease"}, "fieldPaths": ["spec.values.p"]}]);
    let own = json!({"resources": ["../base"], "namePrefix": "own-", "replacements": [{"source": source, "targets": targets}],
        "images": [{"name": "app", "newName": "mirror/app", "newTag": "2"}]});
    project.write("live/kustomization.yaml", own.to_string());
    let patch = json!({"target": {"kind": "ConfigMap"}, "patch": "- {op: replace, path: /data/p, value: patched}"});
    let spec = json!({"namePrefix": "live-", "patches": [patch], "images": [{"name": "app", "newTag": "3"}]});
    write(&project, "start.yaml", &[kustomization("apps", "live", spec)]);
    let before = project.snapshot("");
    let run = verify(&project, "start.yaml", &[]).exits(1);
    assert!(cause(&run, "live-app").contains(r#"{"p":"patched"}"#), "{run}");
    assert_eq!(run.json()["images"], json!(["mirror/app:3"]));
    assert_eq!(project.snapshot(""), before);
}

#[test]
fn argo_cd_edits_it_too() {
    let project = need!(checkout());
    project.write("web/all.yaml", format!("{DEPLOYMENT}---\n{CLAIM}"));
    project.write(
        "web/kustomization.yaml",
        "resources: [all.yaml]\nnamePrefix: live-\nimages: [{name: app, newName: mirror/app}]",
    );
    let root = |kustomize: Value| {
        write(&project, "root.yaml", &[application("web", json!([{"path": "web", "kustomize": kustomize}]))])
    };
    root(json!({}));
    commit(&project);
    root(json!({"namePrefix": "live-", "components": ["../absent"], "ignoreMissingComponents": true}));
    project.write("web/.argocd-source-web.yaml", "kustomize: {images: ['app=*:2']}");
    let run = diff(&project, "root.yaml", &["--strict"]).ok();
    assert_eq!(run.json()["images_to_mirror"], json!(["mirror/app:2"]));

    for (kustomize, said) in [
        (json!({"components": ["../absent"]}), "absent"),
        (json!({"replicas": [{"name": "wbe", "count": "2"}]}), "wbe does not match"),
    ] {
        root(kustomize);
        assert!(cause(&verify(&project, "root.yaml", &[]).exits(1), "-").contains(said), "{said}");
    }
    root(json!({"replicas": [{"name": "web", "count": "2"}]}));
    verify(&project, "root.yaml", &["--strict"]).ok();
}

#[test]
fn a_file_that_is_no_object_fails_flux_unless_it_is_left_out() {
    let project = need!(checkout());
    project.write("apps/claim.yaml", format!("# only a comment\n---\n{CLAIM}"));
    write(&project, "start.yaml", &[kustomization("apps", "apps", json!({}))]);
    verify(&project, "start.yaml", &["--strict"]).ok();
    project.write("apps/values.yaml", "replicas: 2");
    verify(&project, "start.yaml", &[]).exits(1).says("apps/values.yaml is not a Kubernetes object");
    project.write(".sourceignore", "values.yaml");
    verify(&project, "start.yaml", &["--strict"]).ok();
}

#[test]
fn helm_sees_fluxs_version_and_the_built_in_kinds() {
    let project = need!(checkout());
    let has = ["networking.k8s.io/v1/Ingress", "batch/v1beta1/CronJob", "policy/v1/PodSecurityPolicy"];
    let has = has.map(|api| format!(r#"(.Capabilities.APIVersions.Has "{api}")"#)).join(" ");
    let telling = format!(r#"{{{{ fail (printf "<%s %v %v %v>" .Chart.Version {has}) }}}}"#);
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", &telling), ("values.yaml", "{}")]);
    let mut revision = release("revision", "app", json!({}));
    revision["spec"]["chart"]["spec"]["reconcileStrategy"] = "Revision".into();
    let mut files = release("files", "app", json!({}));
    files["spec"]["chart"]["spec"]["valuesFiles"] = json!(["charts/app/values.yaml"]);
    let pulled = json!({"chartRef": {"kind": "OCIRepository", "name": "app"}});
    let objects = [
        release("plain", "app", json!({})),
        revision,
        files,
        namespaced("helm.toolkit.fluxcd.io/v2", "HelmRelease", "n", "pulled", pulled),
        application("argo", json!([{"path": "charts/app"}])),
        application("told", json!([{"path": "charts/app", "helm": {"apiVersions": ["batch/v1beta1/CronJob"]}}])),
    ];
    write(&project, "start.yaml", &objects);
    let run = verify(&project, "start.yaml", &["--package=pulled=charts/app"]).exits(1);
    for (name, expected) in [
        ("plain", "<1.0.0 true false false>"),
        ("revision", "<1.0.0+0123456789ab "),
        ("files", "<1.0.0+1 "),
        ("pulled", "<1.0.0+0123456789ab "),
        ("argo", "<1.0.0 true false false>"),
        ("told", "<1.0.0 false true false>"),
    ] {
        assert!(cause(&run, name).contains(expected), "{name}: {run}");
    }
    verify(&project, "start.yaml", &["--only=plain", "--kube-version=1.24.0"]).says("<1.0.0 true true false>");
}

#[test]
fn the_kubernetes_version_applies_to_the_repositorys_own_objects() {
    let project = need!(checkout());
    project.write(
        "apps/d.yaml",
        "{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: d}, spec: {podInfoOnMount: false}}",
    );
    write(&project, "start.yaml", &[kustomization("apps", "apps", json!({}))]);
    commit(&project);
    project.replace("apps/d.yaml", "false", "true");
    diff(&project, "start.yaml", &["--kube-version=1.28.0"]).exits(1).says("upgrade-immutable");
    diff(&project, "start.yaml", &[]).ok();
}

#[test]
fn an_oci_repository_with_this_checkouts_paths_is_read_from_it() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[]);
    let set = json!({"resources": [release("app", "app", json!({}))]});
    write(&project, "pushed/apps/app.yaml", &[namespaced("fluxcd.controlplane.io/v1", "ResourceSet", "n", "app", set)]);
    let start = |path: &str, pin: Value| {
        let spec = json!({"url": "oci://registry.example.com/manifests", "ref": pin});
        let source = namespaced("source.toolkit.fluxcd.io/v1", "OCIRepository", "flux-system", "own", spec);
        let apps = kustomization("apps", path, json!({"sourceRef": {"kind": "OCIRepository", "name": "own"}}));
        write(&project, "start.yaml", &[source, apps]);
        verify(&project, "start.yaml", &[]).ok()
    };
    let run =
        start("./apps", json!({"tag": "main"})).says("reading the OCIRepository flux-system/own from this checkout");
    assert_eq!(rows(&run, "result"), ["app passed"]);
    for (path, pin) in [("./apps", json!({"tag": "v1.2.0"})), ("./other", json!({"tag": "main"})), ("./", json!({}))] {
        assert_eq!(verdicts(&start(path, pin), "package-unverified"), ["- note"], "{path}");
    }
}

#[test]
fn argo_cd_chooses_files_and_tools_by_its_rules() {
    let project = need!(checkout());
    write_chart(&project, "charts/app", "app", &[]);
    project.write("plain/skipped.yaml", "# +argocd:skip-file-rendering\napiVersion: v1\nkind: {{ nope");
    project.write("plain/old.yml", "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: p}}");
    let helm = json!({"releaseName": "x"});
    let applications = [
        application("braces", json!([{"path": "plain", "directory": {"include": "*.{yaml,yml}"}}])),
        application("none", json!([{"path": "plain", "directory": {"include": "*.json"}}])),
        application("both", json!([{"path": "charts/app", "helm": helm, "directory": {"recurse": true}}])),
        application("empty", json!([{"path": "charts/app", "helm": helm, "directory": {"recurse": false}}])),
        application("branch", json!([{"path": "charts/app", "targetRevision": "release-1.x"}])),
        application("range", json!([{"path": "charts/app", "targetRevision": "1.x"}])),
    ];
    write(&project, "root.yaml", &applications);
    let run = verify(&project, "root.yaml", &[]).exits(1);
    assert_eq!(rows(&run, "result"), ["branch passed", "empty passed", "range not verified"]);
    assert_eq!(verdicts(&run, "api-removed"), ["- error"]);
    assert_eq!(cause(&run, "-").lines().count(), 2, "{run}");
    run.says("both `helm` and `directory`").says("`*.json` in `directory.include` matches nothing");
}

#[test]
fn a_tag_prefix_chooses_among_a_repositorys_tags() {
    let project = need!(checkout());
    let other = GitRepo::init(&project, "../other");
    for (version, tag) in [("1.0.0", "app/1.0.0"), ("1.1.0", "app/1.1.0"), ("1.2.0", "1.2.0")] {
        project.write("../other/chart/Chart.yaml", format!("apiVersion: v2\nname: app\nversion: {version}"));
        other.release(tag);
    }
    let at = |name, revision| {
        application(
            name,
            json!([{"repoURL": other.url(), "path": "chart", "targetRevision": revision, "tagPrefix": "app/"}]),
        )
    };
    write(&project, "root.yaml", &[at("exact", "1.0.0"), at("range", "1.*")]);
    assert_eq!(rows(&verify(&project, "root.yaml", &[]).ok(), "version"), ["exact 1.0.0", "range 1.1.0"]);
}

#[test]
fn client_side_apply_limits_an_object_of_any_kind() {
    let project = need!(checkout());
    let large = |name| object("v1", "ConfigMap", name, json!({"data": {"a": "x".repeat(270_000)}}));
    write_chart(&project, "charts/app", "app", &[("templates/c.yaml", &large("rendered").to_string())]);
    write(&project, "plain/c.yaml", &[large("plain")]);
    let mut app = application("app", json!([{"path": "charts/app"}, {"path": "plain"}]));
    write(&project, "root.yaml", std::slice::from_ref(&app));
    let run = verify(&project, "root.yaml", &[]).exits(1);
    assert_eq!((checks(&run), &row(&run, "app")["errors"]), (vec!["object-invalid".to_owned(); 2], &json!(1)));
    app["spec"]["syncPolicy"] = json!({"syncOptions": ["ServerSideApply=true"]});
    write(&project, "root.yaml", &[app]);
    verify(&project, "root.yaml", &["--strict"]).ok();
}

#[test]
fn the_built_in_kinds_are_those_that_an_api_server_lists() {
    let (project, plane) = (need!(checkout()), need!(ControlPlane::shared()));
    let listed = plane.kubectl(&["api-resources", "--no-headers"]).ok().stdout;
    let crds = plane.kubectl(&["get", "crds", "--output=jsonpath={.items[*].spec.group}"]).ok().stdout;
    let mut template = String::new();
    for line in listed.lines() {
        let [.., api, _, kind] = line.split_whitespace().collect::<Vec<_>>()[..] else { panic!("{line}") };
        // Other tests add CRDs to this server.
        if !api.contains('.')
            || (api.contains(".k8s.io/") && !crds.split(' ').any(|it| api.starts_with(&format!("{it}/"))))
        {
            template += &format!(
                r#"{{{{ if not (.Capabilities.APIVersions.Has "{api}/{kind}") }}}}{{{{ fail "{kind}" }}}}{{{{ end }}}}"#
            );
        }
    }
    assert!(template.contains("apps/v1/Deployment"), "{listed}");
    write_chart(&project, "charts/app", "app", &[("templates/t.yaml", &template)]);
    write(&project, "start.yaml", &[release("app", "app", json!({}))]);
    verify(&project, "start.yaml", &[]).ok();
}
