//! Each kind of Flux source, on local repositories and servers.

use serde_json::{Value, json};

use super::fleet::{Fleet, object, row, verdicts, write_chart};
use crate::support::git::GitRepo;
use crate::support::server::{Registry, Server, Tls};
use crate::support::{Project, tools};

fn add(fleet: &mut Fleet, name: &str, kind: &str, source: Value, mut chart: Value) {
    fleet.object(object("source.toolkit.fluxcd.io/v1", kind, name, json!({"spec": source})));
    let reference = json!({"kind": kind, "name": name});
    if chart.is_null() {
        return fleet.release(name, json!({"targetNamespace": name, "chartRef": reference}));
    }
    chart["sourceRef"] = reference;
    fleet.release(name, json!({"targetNamespace": name, "chart": {"spec": chart}}));
}

#[test]
fn git_refs_resolve_as_in_flux() {
    let mut fleet = need!(Fleet::new());
    let repo = GitRepo::init(&fleet.project, "../app");
    let release = |version: &str, tag: &str| {
        fleet.project.write("../app/chart/Chart.yaml", format!("apiVersion: v2\nname: app\nversion: {version}\n"));
        repo.release(tag)
    };
    let first = release("1.0.0", "v1.0.0");
    release("1.2.0", "v1.2.0");
    // Flux does not mind a tag that disagrees with its chart.
    release("2.0.0-bb.0", "2.0.1");
    release("3.0.0", "work");
    let url = repo.url();
    let cases = [
        ("commit", json!({"commit": first, "branch": "main"}), json!("1.0.0")),
        ("semver", json!({"semver": "1.x", "tag": "2.0.1"}), json!("1.2.0")),
        ("tag", json!({"tag": "2.0.1"}), json!("2.0.0-bb.0")),
        ("branch", json!({"branch": "main"}), json!("3.0.0")),
        ("no-master", json!(null), json!(null)),
        ("no-range", json!({"semver": "9.x"}), json!(null)),
    ];
    for (name, reference, _) in &cases {
        add(&mut fleet, name, "GitRepository", json!({"url": url, "ref": reference}), json!({"chart": "./chart"}));
    }
    let run = fleet.verify(&["--offline"]).ok();
    for (name, _, version) in cases {
        assert_eq!(row(&run, name)["version"], version, "{name}: {run}");
    }
    assert_eq!(verdicts(&run, "package-unverified"), ["no-master warning", "no-range warning"]);
}

#[test]
fn a_chart_from_git_gets_its_dependencies_and_values_files() {
    let mut fleet = need!(Fleet::new());
    let chart = "apiVersion: v2\nname: app\nversion: 1.0.0\n\
        dependencies: [{name: part, version: 1.0.0, repository: file://../part}]\n";
    let files = [("Chart.yaml", chart), ("values.yaml", "part: {a: default}"), ("site.yaml", "part: {b: site}")];
    write_chart(&fleet.project, "../app/chart", "app", &files);
    let template = r#"{{ fail (print "<" .Values.a "," .Values.b ">") }}"#;
    write_chart(&fleet.project, "../app/part", "part", &[("values.yaml", "a: own"), ("templates/t.yaml", template)]);
    let repo = GitRepo::init(&fleet.project, "../app");
    repo.release("v1");
    let source = json!({"url": repo.url(), "ref": {"tag": "v1"}});
    add(&mut fleet, "app", "GitRepository", source, json!({"chart": "chart", "valuesFiles": ["./chart/site.yaml"]}));
    fleet.verify(&["--offline"]).exits(1).says("<own,site>");
}

#[test]
fn a_helm_repository_is_cached_and_one_that_fails_stops_no_other() {
    let mut fleet = need!(Fleet::new());
    let server = Server::start();
    for file in ["index.yaml", "widget-operator-0.2.0.tgz"] {
        server.serve(
            &format!("/{file}"),
            std::fs::read(tools::repository().join("tests/repository").join(file)).unwrap(),
        );
    }
    let chart = json!({"chart": "widget-operator", "version": "0.x"});
    add(&mut fleet, "found", "HelmRepository", json!({"url": server.url("/")}), chart.clone());
    add(&mut fleet, "gone", "HelmRepository", json!({"url": server.url("/gone")}), chart.clone());
    add(&mut fleet, "bucket", "Bucket", json!({}), chart);
    fleet.object(object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "plain", json!({})));
    for flags in [&[][..], &["--offline"]] {
        let run = fleet.verify(flags).ok().says("--package gone=DIR");
        assert_eq!([&row(&run, "found")["version"], &row(&run, "found")["result"]], ["0.2.0", "passed"]);
        assert_eq!(verdicts(&run, "package-unverified"), ["- note", "bucket warning", "gone warning"]);
    }
    assert_eq!(server.requests().iter().filter(|request| request.path.ends_with(".tgz")).count(), 1);
}

#[test]
fn charts_come_from_a_registry_by_tag_and_by_range() {
    let (mut fleet, registry) = (need!(Fleet::new()), need!(Registry::start(Tls::PrivateCa)));
    let url = registry.url("charts");
    fleet.project = fleet
        .project
        .env("CRDPACK_CA_FILE", registry.file("ca.pem"))
        .file("../home/.docker/config.json", registry.login_json());
    for version in ["1.0.0", "1.1.0"] {
        fleet.project.write("app/Chart.yaml", format!("apiVersion: v2\nname: app\nversion: {version}\n"));
        fleet.project.exec("helm", &["package", "app"]).ok();
        fleet.project.run(&["push", &url, &format!("app-{version}.tgz")]).ok();
    }
    let at = |reference: Value| json!({"url": format!("{url}/app"), "ref": reference});
    add(&mut fleet, "tag", "OCIRepository", at(json!({"tag": "1.0.0"})), Value::Null);
    add(&mut fleet, "range", "OCIRepository", at(json!({"semver": "1.x"})), Value::Null);
    add(&mut fleet, "filter", "OCIRepository", at(json!({"semver": "1.x", "semverFilter": "^1\\.0"})), Value::Null);
    add(&mut fleet, "repository", "HelmRepository", json!({"url": url, "type": "oci"}), json!({"chart": "app"}));
    let run = fleet.verify(&["--strict"]).ok();
    let versions = ["tag", "range", "filter", "repository"].map(|name| row(&run, name)["version"].take());
    assert_eq!(versions, ["1.0.0", "1.1.0", "1.0.0", "1.1.0"]);
}

#[test]
fn an_entry_names_the_checkouts_origin_without_its_token() {
    let project = Project::new();
    write_chart(&project, "apps/shop/chart", "shop", &[]);
    let repo = GitRepo::init(&project, "");
    for (origin, expected) in [
        ("https://ci:hunter2@git.example.com/shop.git", "https://git.example.com/shop.git"),
        ("git@git.example.com:team/shop.git", "ssh://git@git.example.com/team/shop.git"),
    ] {
        repo.git(&["config", "remote.origin.url", origin]);
        let run =
            project.run(&["-C", "apps/shop", "entry", "--format=json", "--set=size=2"]).ok().never_says("hunter2");
        let entry = run.json()["packages"]["shop"].take();
        assert_eq!(entry["git"], json!({"repo": expected, "path": "./apps/shop/chart", "tag": "1.0.0"}));
        assert_eq!(entry["values"], json!({"size": 2}));
    }
}
