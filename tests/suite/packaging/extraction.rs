//! Finding CRDs and their switches.

use serde_json::json;

use super::{behind, crd, crd_files, crd_names, package, project, rendered, sample, sample_repository, with_upstream};
use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;
use crate::support::server::Server;
use crate::support::tools;

const CONFIG_MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n";

#[test]
fn finds_crds_wherever_they_are() {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": crate::support::yaml_documents(&crd("Listed"))})
        .to_string();
    let project = need!(with_upstream(&[
        (
            "crds/bundle.yaml",
            &format!("# only a comment\n---\n{}---\n{CONFIG_MAP}---\n{}", crd("Plain"), crd("Bundled"))
        ),
        ("crds/deep/list.JSON", &list),
        ("files/crd.yaml", &crd("Filed")),
        ("templates/files.yaml", "{{ .Files.Get \"files/crd.yaml\" }}"),
        ("templates/off.yaml", &behind(".Values.installCRDs", &crd("Optional"))),
        ("charts/a/Chart.yaml", "apiVersion: v2\nname: a\nversion: 1.0.0\n"),
        ("charts/a/charts/b/Chart.yaml", "apiVersion: v2\nname: b\nversion: 1.0.0\n"),
        ("charts/a/charts/b/templates/crd.yaml", &crd("Nested")),
    ]));
    project
        .run(&["extract", "../upstream", "--out", "out"])
        .ok()
        .says("left out ConfigMap/settings")
        .says("installCRDs=true");
    let expected = ["bundleds", "fileds", "listeds", "nesteds", "optionals", "plains"]
        .map(|plural| format!("{plural}.example.com"));
    assert_eq!(crd_files(&project, "out"), expected);

    project.write("out/plains.example.com.yaml", "mine");
    project
        .run(&["extract", "../upstream", "--out", "out"])
        .exits(2)
        .says("crdpack did not write out/plains.example.com.yaml");
    assert_eq!(project.read("out/plains.example.com.yaml"), "mine");
}

fn with_odd_switches() -> Option<crate::support::Project> {
    with_upstream(&[
        ("values.yaml", "bootstrap: {apis: true}\nskipCRDs: false\nwithGadgets: true\n"),
        ("templates/a.yaml", &behind(".Values.bootstrap.apis", &crd("Widget"))),
        ("templates/b.yaml", &behind("and .Values.bootstrap.apis .Values.withGadgets", &crd("Gadget"))),
        ("templates/c.yaml", &behind("not .Values.skipCRDs", &crd("Gizmo"))),
    ])
}

#[test]
fn where_it_may_not_strip_it_finds_a_switch_whatever_it_is_called() {
    let project = need!(with_odd_switches());
    project.run(&["init", "../upstream", "--layout=wrap", "--no-strip"]).ok();
    assert_eq!(
        project.yaml("chart/values.yaml"),
        json!({"upstream": {"bootstrap": {"apis": false}, "skipCRDs": true}})
    );
    assert_eq!(crd_files(&project, "chart/crds").len(), 3);
}

#[test]
fn a_new_wrapper_leaves_a_features_switch_to_its_user() {
    let project = need!(with_odd_switches());
    project.run(&["init", "../upstream", "--layout=wrap"]).ok();
    assert_eq!(project.yaml("chart/values.yaml"), json!({"upstream": {}}));
    assert_eq!(crd_files(&project, "chart/crds").len(), 3);
    let off = ["template", "chart", "--set=upstream.bootstrap.apis=false", "--set=crdpack.templateCrds=true"];
    project.exec("helm", &off).ok().says("gizmos.example.com").never_says("widgets.example.com");
}

#[test]
fn a_switch_that_also_removes_something_needed_is_not_used() {
    let project = need!(with_upstream(&[
        ("values.yaml", "installCRDs: true\n"),
        ("templates/a.yaml", &behind(".Values.installCRDs", &format!("{}---\n{CONFIG_MAP}", crd("Widget")))),
    ]));
    project.run(&["init", "../upstream", "--no-strip", "--layout=wrap"]).ok().says("stay in place");
    assert!(!project.path("chart/crds").exists());
    assert_eq!(
        project.yaml("kptfile.lock")["crds"]["widgets.example.com"]["installedFrom"],
        "charts/upstream/templates/a.yaml"
    );
}

#[test]
fn a_crd_with_a_generated_ca_stays_with_upstream() {
    let project = need!(sample("0.2.0", &["--set", "certificates.source=generated"]));
    assert_eq!(crd_files(&project, "chart/crds"), ["gadgets.example.com"]);
    let chart = format!("{}/widget-operator-0.2.0.tgz", sample_repository());
    project
        .run(&["extract", &chart, "--out", "out", "--set", "certificates.source=generated"])
        .ok()
        .says("generates at each render");
    assert_eq!(crd_files(&project, "out"), ["gadgets.example.com"]);

    let moved = need!(sample("0.2.0", &[]));
    moved.replace("chart/values.yaml", "upstream:\n", "upstream:\n  certificates: {source: generated}\n");
    moved.run(&["sync"]).exits(2).says("cannot move widgets.example.com").says("crds.strip");
}

#[test]
fn an_alias_that_would_rename_resources_is_dropped() {
    let project = need!(with_upstream(&[("templates/a.yaml", &CONFIG_MAP.replace("settings", "{{ .Chart.Name }}"))]));
    project.run(&["init", "../upstream", "--set", "kept=1", "--layout=wrap"]).ok().says("go under `demo:`");
    assert_eq!(project.yaml("chart/Chart.yaml")["dependencies"][0].get("alias"), None);
    assert_eq!(project.yaml("chart/values.yaml"), json!({"demo": {"kept": 1}}));
}

#[test]
fn a_bundle_follows_the_version_and_its_placeholder_gets_the_real_service() {
    let (project, server) = (need!(sample("0.1.0", &[])), Server::start());
    let conversion = "  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      clientConfig:\n        \
                      caBundle: Cg==\n        service: {name: webhook-service, namespace: system, path: /convert}\n";
    server.serve("/v0.1.0/crds.yaml", format!("{}{conversion}---\n{CONFIG_MAP}---\n{}", crd("Extra"), crd("Unwanted")));
    let sources = format!(
        "crds:\n  exclude: ['unwanted*']\n  sources:\n    - url: {}\n  enable",
        server.url("/v{version}/crds.yaml")
    );
    project.replace("kptfile", "crds:\n  enable", &sources);
    project.run(&["sync"]).ok().says("left out ConfigMap/settings");
    assert_eq!(crd_files(&project, "chart/crds"), ["extras.example.com", "widgets.example.com"]);
    let client =
        || project.yaml("chart/crds/extras.example.com.yaml")["spec"]["conversion"]["webhook"]["clientConfig"].clone();
    assert_eq!(
        client(),
        json!({"service": {"name": "widget-operator-webhook", "namespace": "widget-operator", "path": "/convert", "port": 443}})
    );

    project.replace("kptfile", "  exclude:", "  conversion: {service: other, port: 8443}\n  exclude:");
    project.run(&["sync"]).ok();
    assert_eq!(
        client(),
        json!({"service": {"name": "other", "namespace": "widget-operator", "path": "/convert", "port": 8443}})
    );
}

#[test]
fn a_git_chart_gets_the_dependency_beside_it() {
    let (project, helm) = (need!(project()), need!(tools::program("helm")));
    let repo = GitRepo::init(&project, "../upstream.git");
    let dependency =
        "dependencies:\n- {name: apis, version: 2.0.0, repository: 'file://../apis', condition: crds.enabled}\n";
    project.write(
        "../upstream.git/charts/demo/Chart.yaml",
        format!("apiVersion: v2\nname: demo\nversion: 1.0.0\n{dependency}"),
    );
    project.write("../upstream.git/charts/apis/Chart.yaml", "apiVersion: v2\nname: apis\nversion: 2.0.0\n");
    project.write("../upstream.git/charts/apis/templates/crd.yaml", crd("Widget"));
    repo.release("v1.0.0");
    for layout in ["wrap", "fork"] {
        project.write(&format!("{layout}/.keep"), "");
        project.run(&["-C", layout, "init", &format!("{}/charts/demo@v1.0.0", repo.url()), "--layout", layout]).ok();
        project.run(&["-C", layout, "package"]).ok();
        assert_eq!(crd_files(&project, &format!("{layout}/chart/crds")), ["widgets.example.com"]);
        assert_eq!(
            crd_names(&rendered(&project, &helm, &format!("{layout}/dist/demo-1.0.0.tgz"), &[])),
            ["widgets.example.com"]
        );
    }
}

#[test]
fn a_chart_folder_without_crds_is_forked_with_a_second_source() {
    let (project, corpus) = (need!(project()), need!(Corpus::with(&["trees/external-secrets-upstream-"])));
    let repo = GitRepo::init(&project, "../upstream.git");
    corpus.unpack("trees/external-secrets-upstream-helm-chart-0.9.18", &repo.path);
    repo.release("helm-chart-0.9.18");
    let source = format!("{}/deploy/charts/external-secrets@helm-chart-0.9.18", repo.url());
    let run =
        project.run(&["init", &source, "--layout", "fork"]).ok().says("but no CRDs").says("CRD files in deploy/crds");

    let advice: String =
        run.stderr.lines().skip_while(|line| *line != "  sources:").take(2).map(|line| format!("{line}\n")).collect();
    project.write("kptfile", project.read("kptfile") + &advice);
    project.run(&["sync"]).ok();
    assert_eq!(crd_files(&project, "chart/crds").len(), 13);
    let service = &project.yaml("chart/crds/secretstores.external-secrets.io.yaml")["spec"]["conversion"]["webhook"]["clientConfig"]
        ["service"];
    assert_eq!(service["name"], "external-secrets-webhook");
    package(&project);
}

#[test]
fn a_chart_that_cannot_be_a_subchart_is_forked() {
    for (properties, layout) in [(json!({}), "fork"), (json!({"global": {}}), "wrap")] {
        let schema = json!({"type": "object", "additionalProperties": false, "properties": properties}).to_string();
        let project = need!(with_upstream(&[("values.schema.json", &schema), ("crds/a.yaml", &crd("Widget"))]));
        let created = project.run(&["init", "../upstream", "--suffix=bb", "--format=json"]).ok().json();
        assert_eq!(created["crds"], json!(["widgets.example.com"]));
        assert_eq!(project.yaml("kptfile")["layout"], layout);
        package(&project);
    }
}

#[test]
fn extract_names_a_file_of_its_own_that_the_chart_has_dropped() {
    let project = need!(with_upstream(&[("crds/a.yaml", &crd("Widget"))])).file("out/mine.yaml", CONFIG_MAP);
    project.run(&["extract", "../upstream", "--out", "out"]).ok().never_says("earlier");
    project.write("../upstream/crds/a.yaml", crd("Gadget"));
    project.run(&["extract", "../upstream", "--out", "out"]).ok().says("no CRD for out/widgets.example.com.yaml,");
}

#[test]
fn force_does_not_remove_a_file_that_also_holds_the_maintainers_own_crd() {
    let project = need!(sample("0.1.0", &[]));
    project.write("chart/crds/mine.yaml", format!("{}---\n{}", crd("Widget"), crd("Own")));
    project.run(&["sync", "--force"]).exits(2).says("beside CustomResourceDefinition/owns.example.com");
    assert!(project.path("chart/crds/mine.yaml").exists());
}
