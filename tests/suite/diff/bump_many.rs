//! `bump`, `push` and `outdated` over many packages.

use super::repository::{Repository, URL};
use crate::support::Project;
use crate::support::server::{Reply, Server};

/// Wrappers of core 1.0.0, of which `a` and `b` have the library too.
pub fn packages() -> Option<Project> {
    let repository = Repository::new()?;
    for (name, version) in [("core", "1.0.0"), ("core", "2.0.0"), ("lib", "0.1.0"), ("lib", "0.2.0")] {
        repository.publish(name, version, "5.0.0", &[]);
    }
    let entry = |name: &str, version: &str| format!("- {{name: {name}, version: {version}, repository: \"{URL}\"}}\n");
    for name in ["a", "b", "c"] {
        let library = if name == "c" { String::new() } else { entry("lib", "0.1.0") };
        let metadata = format!(
            "apiVersion: v2\nname: {name}\nversion: 1.0.0-bb.0\ndependencies:\n{}{library}",
            entry("core", "1.0.0")
        );
        repository.project.write(&format!("{name}/chart/Chart.yaml"), metadata);
        repository.project.write(&format!("{name}/CHANGELOG.md"), "# Changelog\n");
        for archive in ["core-1.0.0.tgz", "lib-0.1.0.tgz"].iter().take(if name == "c" { 1 } else { 2 }) {
            let bytes = std::fs::read(repository.project.path(&format!("../repo/{archive}"))).unwrap();
            repository.project.write(&format!("{name}/chart/charts/{archive}"), bytes);
        }
        repository.project.run(&["-C", name, "init"]).ok();
    }
    repository.project.run(&["sync"]).ok();
    Some(repository.project)
}

pub fn versions(project: &Project) -> [serde_json::Value; 3] {
    ["a", "b", "c"].map(|name| project.yaml(&format!("{name}/chart/Chart.yaml"))["version"].take())
}

#[test]
fn a_library_moves_in_each_package_that_has_it_whatever_the_others_do() {
    let project = need!(packages());
    let table = project.run(&["outdated", "--format=markdown"]).ok().stdout;
    assert_eq!(table.matches("\n## ").count(), 1, "{table}");
    assert!(table.contains("| b | lib | 0.1.0 | 0.2.0 |") && table.contains("| c | core | 1.0.0 | 2.0.0 |"), "{table}");

    project.run(&["bump"]).exits(2);
    project.run(&["bump", "--all", "--dependency=lob"]).exits(2).says("no package has lob");
    project.write("a/chart/templates/broken.yaml", "{{ fail \"broken\" }}");
    let before = ["a", "c"].map(|name| project.snapshot(name));
    let run = project.run(&["bump", "--all", "--dependency=lib", "--format=json"]).exits(2);
    assert_eq!(run.findings("package-unverified")[0]["package"], "a");
    assert_eq!(["a", "c"].map(|name| project.snapshot(name)), before);
    assert_eq!(versions(&project), ["1.0.0-bb.0", "1.0.0-bb.1", "1.0.0-bb.0"]);
    assert!(project.path("b/chart/charts/lib-0.2.0.tgz").exists());
}

#[test]
fn every_archive_is_pushed_though_one_is_missing() {
    let (project, registry) = (need!(packages()), Server::start());
    project.run(&["package"]).ok();
    registry.reply("/upload", Reply::status(201));
    for name in ["a", "b", "c"] {
        let digest = project.exec("sha256sum", &[&format!("{name}/dist/{name}-1.0.0-bb.0.tgz")]).ok().stdout;
        registry.serve(&format!("/v2/{name}/blobs/sha256:{}", &digest[..64]), "");
        registry.reply(&format!("/v2/{name}/blobs/uploads/"), Reply::status(202).header("Location", "/upload"));
        let answer =
            |request: &crate::support::server::Request| Reply::status(if request.body.is_empty() { 404 } else { 201 });
        registry.handle(&format!("/v2/{name}/manifests/1.0.0-bb.0"), answer);
    }
    std::fs::remove_dir_all(project.path("a/dist")).unwrap();
    let run = project.run(&["push", "--all", "--plain-http", &format!("oci://{}", registry.host())]).exits(2);
    run.says("crdpack package").says("/b@sha256:").says("/c@sha256:");
    let written = registry.requests().into_iter().filter(|it| it.path.contains("manifests") && !it.body.is_empty());
    assert_eq!(written.count(), 2);
}
