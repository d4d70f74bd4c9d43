//! What `push` refuses, and the rights that it asks for.

use super::*;
use crate::support::server::Reply;

/// Has every blob, and takes any manifest of demo 1.0.0.
fn registry(project: &Project, archive: &str) -> (Server, String) {
    let server = Server::start();
    let bytes = std::fs::read(project.path(archive)).unwrap();
    server.serve(&format!("/v2/demo/blobs/sha256:{}", sha256(bytes)), "");
    server.reply("/v2/demo/blobs/uploads/", Reply::status(202).header("Location", "/upload"));
    server.reply("/upload", Reply::status(201));
    server.handle("/v2/demo/manifests/1.0.0", |request| Reply::status(if request.body.is_empty() { 404 } else { 201 }));
    let destination = format!("oci://{}", server.host());
    (server, destination)
}

#[test]
fn an_archive_that_is_older_than_the_chart_is_refused() {
    let project = need!(project()).file("../upstream.tgz", demo("1.0.0").archive());
    project.run(&["init", "../upstream.tgz", "--layout=fork"]).ok();
    project.run(&["package"]).ok();
    let (server, destination) = registry(&project, "dist/demo-1.0.0.tgz");
    let push = |flags: &[&str]| project.run(&[&["push", &destination, "--plain-http"], flags].concat());

    // A later time, or a file that is not packed, is no change.
    let values = project.read("chart/values.yaml");
    project.write("chart/values.yaml", values.replace('\n', "\r\n"));
    project.write("README.md", "beside the chart");
    push(&[]).ok().says("Pushed");

    server.requests();
    project.write("chart/values.yaml", "greeting: goodbye\n");
    project.write("chart/templates/new.yaml", "# new\n");
    for flags in [&[][..], &["dist/demo-1.0.0.tgz"], &["--force"]] {
        push(flags)
            .exits(2)
            .says("older than the chart")
            .says("templates/new.yaml, values.yaml")
            .says("crdpack package");
    }
    assert!(server.requests().is_empty());

    // Helm, which signs a chart as it packs it, rewrites Chart.yaml.
    project.exec("helm", &["package", "chart", "--destination=dist"]).ok();
    let (_server, destination) = registry(&project, "dist/demo-1.0.0.tgz");
    project.run(&["push", &destination, "--plain-http"]).ok();
    project.write("chart/values.yaml", values);
    project.run(&["push", &destination, "--plain-http"]).exits(2).says("older than the chart");
}

#[test]
fn a_push_asks_for_its_rights_from_the_start() {
    let project = Project::new().file("demo.tgz", demo("1.0.0").archive());
    let ((registry, destination), tokens) = (registry(&project, "demo.tgz"), Server::start());
    let challenge = format!("Bearer realm=\"{}\",scope=\"repository:demo:pull\"", tokens.url("/token"));
    registry.require("Bearer for-a-push", &challenge);
    // A repository that does not exist yet grants nothing to one who only pulls.
    tokens.handle("/token", |request| match request.path.contains("scope=repository%3Ademo%3Apull%2Cpush") {
        true => Reply::ok(r#"{"token": "for-a-push"}"#),
        false => Reply::ok(r#"{"token": "for-nothing"}"#),
    });
    project.run(&["push", &destination, "demo.tgz", "--plain-http"]).ok().says("Pushed");
    assert_eq!(tokens.requests().len(), 1);
}
