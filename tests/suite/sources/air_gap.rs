//! Mirrors and exports give the same lock and the same archive.

use super::*;
use crate::support::corpus::Corpus;
use crate::support::git::GitRepo;

/// A fresh clone that holds only these files of `project`.
fn checkout(project: &Project, keep: impl Fn(&str) -> bool) -> Option<Project> {
    let clone = super::project()?;
    for (path, bytes) in project.snapshot("").into_iter().filter(|(path, _)| keep(path)) {
        clone.write(&path, bytes);
    }
    Some(clone)
}

fn is_committed(path: &str) -> bool {
    !["dist/", "chart/charts/", "chart/crds/"].iter().any(|folder| path.starts_with(folder))
}

/// Builds from the export on a machine with no cache, and expects the same archive.
fn rebuild_from_export(project: &Project) {
    project.run(&["export", "../export"]).ok();
    let exported = project.snapshot("../export/sha256");
    let isolated = checkout(project, is_committed).unwrap();
    refused(&isolated, || isolated.run(&["sync", "--offline"])).says("crdpack export");
    let isolated = isolated.env("CRDPACK_CACHE_DIR", project.path("../export"));
    isolated.run(&["sync", "--offline", "--locked"]).ok();
    isolated.run(&["package", "--offline"]).ok();
    assert!(isolated.snapshot("dist") == project.snapshot("dist"));
    assert!(project.snapshot("../export/sha256") == exported);
}

#[test]
fn a_mirror_never_shows_in_the_lock() {
    let (origin, mirror) = (repository(&[demo("1.0.0")]), Server::start());
    let direct = need!(project());
    init(&direct, &origin, &[]).ok();
    origin.requests();
    mirror.serve(&format!("/proxy{ARCHIVE}"), demo("1.0.0").archive());
    mirror.serve(&format!("/files{ARCHIVE}"), demo("1.0.0").archive());
    for links in [String::new(), origin.url("/"), mirror.url("/proxy/"), mirror.url("/files/")] {
        mirror.serve("/proxy/index.yaml", index_of(&[demo("1.0.0")], &links));
        let config = format!("mirrors:\n  {}: {}\n", origin.url(""), mirror.url("/proxy"));
        let project = need!(project()).file("../config.yaml", config).env("CRDPACK_CONFIG", "../config.yaml");
        init(&project, &origin, &[]).ok();
        assert_eq!(project.read("kptfile.lock"), direct.read("kptfile.lock"), "{links}");
    }
    assert!(origin.requests().is_empty());

    // A mirror is trusted no more than the origin.
    let edited = Release { greeting: "goodbye", ..demo("1.0.0") };
    publish(&mirror, &[edited]);
    let direct = direct.env("CRDPACK_MIRRORS", format!("{}={}", origin.url(""), mirror.url("")));
    refused(&direct, || direct.run(&["sync"])).says("does not match kptfile.lock");
}

#[test]
fn an_export_holds_the_chart_its_dependencies_and_its_crd_sources() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    let library = Release { name: "library", ..demo("0.3.0") };
    let libraries = repository(std::slice::from_ref(&library));
    let repo = GitRepo::init(&project, "../crds");
    project.write("../crds/config/gadgets.yaml", CRD);
    repo.release("v1.0.0");
    server.serve("/bundle.yaml", CRD.replace("adget", "izmo"));
    let sources =
        json!([{"git": repo.url(), "directory": "config", "ref": "v{version}"}, {"url": server.url("/bundle.yaml")}]);
    let upstream = json!({"repo": server.url(""), "chart": "demo", "version": "1.0.0"});
    write_kptfile(&project, json!({"upstream": upstream, "crds": {"sources": sources}}));
    project.run(&["sync"]).ok();
    let dependency = format!(
        "dependencies:\n  - {}\n",
        json!({"name": "library", "version": "0.3.x", "repository": libraries.url("")})
    );
    project.replace("chart/Chart.yaml", "dependencies:\n", &dependency);
    project.run(&["sync"]).ok();
    assert_eq!(project.yaml("kptfile.lock")["dependencies"][0]["sha256"], library.digest());
    assert_eq!(std::fs::read(project.path("chart/charts/library-0.3.0.tgz")).unwrap(), library.archive());
    project.run(&["package"]).ok();

    publish(&libraries, &[library.clone(), Release { version: "0.4.0", ..library }]);
    assert_eq!(project.run(&["outdated", "--format", "json"]).ok().json()["charts"][1]["newer"], json!(["0.4.0"]));

    std::fs::remove_dir_all(project.path("../cache")).unwrap();
    project.run(&["export", "../export"]).ok().says("Exported 4 sources");
    std::fs::remove_dir_all(&repo.path).unwrap();
    server.requests();
    rebuild_from_export(&project);
    assert!(server.requests().is_empty());
}

#[test]
fn the_example_builds_through_a_mirror_and_again_from_its_export() {
    let (corpus, mirror) =
        (need!(Corpus::with(&["index/external-secrets", "charts/external-secrets"])), Server::start());
    // Whatever the mirrors miss ends at this server too.
    let project = need!(project()).env("HTTPS_PROXY", mirror.url("")).env(
        "CRDPACK_MIRRORS",
        format!(
            "https://charts.external-secrets.io={},https://github.com={}",
            mirror.url("/charts"),
            mirror.url("/github")
        ),
    );
    let example = tools::repository().join("examples/external-secrets");
    for (path, bytes) in project.snapshot(example.to_str().unwrap()).into_iter().filter(|(path, _)| is_committed(path))
    {
        project.write(&path, bytes);
    }
    let (lock, url) = (project.read("kptfile.lock"), pin(&project)["url"].as_str().unwrap().to_owned());
    mirror.serve("/charts/index.yaml", std::fs::read(corpus.path("index/external-secrets.index.yaml")).unwrap());
    mirror.serve(
        &url.replace("https://github.com", "/github"),
        std::fs::read(corpus.chart("external-secrets-1.3.1")).unwrap(),
    );
    project.run(&["sync", "--locked"]).ok();
    project.run(&["package"]).ok();
    assert_eq!(project.read("kptfile.lock"), lock);
    rebuild_from_export(&project);
}
