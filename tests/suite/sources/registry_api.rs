//! What hosted registries do and `docker-registry` does not: tokens, paged tags and blobs on another server.

use std::time::Instant;

use super::access::assert_no_secret;
use super::*;
use crate::support::server::{PASSWORD, Reply, USERNAME, encoded_login};

fn blob_path() -> String {
    format!("/v2/demo/blobs/sha256:{}", demo("1.0.0").digest())
}

fn layer(kind: &str, digest: &str) -> Value {
    json!({"mediaType": kind, "digest": format!("sha256:{digest}"), "size": 1})
}

/// Holds demo 1.0.0, with its provenance as the first layer.
fn registry() -> Server {
    let server = Server::start();
    let layers = [
        layer("application/vnd.cncf.helm.chart.provenance.v1.prov", &sha256("provenance")),
        layer("application/vnd.cncf.helm.chart.content.v1.tar+gzip", &demo("1.0.0").digest()),
    ];
    server.serve("/v2/demo/manifests/1.0.0", json!({"schemaVersion": 2, "layers": layers}).to_string());
    server.serve(&blob_path(), demo("1.0.0").archive());
    server
}

fn pull(project: &Project, registry: &Server) -> Run {
    project.run(&["init", &format!("oci://{}/demo:1.0.0", registry.host()), "--plain-http", "-v"])
}

fn with_login(registry: &Server, login: Value) -> Option<Project> {
    Some(project()?.env("DOCKER_AUTH_CONFIG", json!({"auths": {registry.host(): login}}).to_string()))
}

#[test]
fn plain_http_is_opt_in() {
    let (project, registry) = (need!(project()), registry());
    let source = format!("oci://{}/demo:1.0.0", registry.host());
    refused(&project, || project.run(&["init", &source])).says("--plain-http");
    assert!(registry.requests().is_empty());
    let project = project.file("../config.yaml", format!("hosts:\n  {}: {{plainHttp: true}}\n", registry.host()));
    project.env("CRDPACK_CONFIG", "../config.yaml").run(&["init", &source]).ok();
}

#[test]
fn a_token_is_fetched_once_and_stays_with_the_registry() {
    let (registry, tokens, storage) = (registry(), Server::start(), repository(&[demo("1.0.0")]));
    registry.require("Bearer granted", &format!("Bearer realm=\"{}\",service=\"test\"", tokens.url("/token")));
    registry.reply(&blob_path(), Reply::redirect(&storage.url(ARCHIVE)));
    tokens.handle("/token", |request| {
        let by_password = request.authorization == Some(format!("Basic {}", encoded_login()));
        match by_password || request.body.contains(&format!("refresh_token={PASSWORD}")) {
            true => Reply::ok(r#"{"access_token": "granted"}"#),
            false => Reply::status(401),
        }
    });
    pull(&need!(project()), &registry).exits(2).says("401");
    for login in [json!({"auth": encoded_login()}), json!({"identitytoken": PASSWORD})] {
        tokens.requests();
        let project = need!(with_login(&registry, login));
        assert_no_secret(&project, pull(&project, &registry).ok().never_says("granted"));
        let [asked] = &tokens.requests()[..] else { panic!("one token serves the whole run") };
        assert!(format!("{}{}", asked.path, asked.body).contains("scope=repository%3Ademo%3Apull&service=test"));
    }
    assert!(storage.requests().iter().all(|request| request.authorization.is_none()));

    // Nor does a challenge from the second server draw the password out.
    storage.require("never", &format!("Bearer realm=\"{}\"", storage.url("/token")));
    pull(&need!(with_login(&registry, json!({"auth": encoded_login()}))), &registry).exits(2).says("401");
    assert!(matches!(&storage.requests()[..], [only] if only.authorization.is_none()));
}

#[test]
fn tags_come_in_pages() {
    let (project, registry) = (Project::new(), Server::start());
    registry.handle("/v2/demo/tags/list", |request| match request.path.contains("last=") {
        false => Reply::ok(r#"{"tags": ["1.0.0", "1.1.0_b", "latest", "20240101"]}"#)
            .header("Link", "</v2/demo/tags/list?last=latest&n=4>; rel=\"next\""),
        true => Reply::ok(r#"{"tags": ["sha256-00.sig", "v1.2.0"]}"#),
    });
    write_kptfile(
        &project,
        json!({"upstream": {"oci": format!("oci://{}/demo", registry.host()), "version": "1.0.0"}}),
    );
    let report = project.run(&["outdated", "--plain-http", "--format", "json"]).ok().json();
    assert_eq!(report["charts"][0]["newer"], json!(["v1.2.0", "1.1.0+b"]));
}

#[test]
fn a_registry_is_not_taken_at_its_word() {
    let (project, registry) = (need!(project()), registry());
    registry.serve(&blob_path(), Release { greeting: "goodbye", ..demo("1.0.0") }.archive());
    refused(&project, || pull(&project, &registry)).says("other bytes than were asked for");

    let image = json!({"layers": [layer("application/vnd.oci.image.layer.v1.tar+gzip", &sha256("image"))]}).to_string();
    registry.serve("/v2/demo/manifests/1.0.0", image.clone());
    refused(&project, || pull(&project, &registry)).says("not a Helm chart");

    let digest = format!("sha256:{}", sha256("another manifest"));
    registry.serve(&format!("/v2/demo/manifests/{digest}"), image);
    let source = format!("oci://{}/demo@{digest}", registry.host());
    refused(&project, || project.run(&["init", &source, "--plain-http"])).says("other bytes than were asked for");
}

#[test]
fn a_registry_can_be_mirrored() {
    let (origin, mirror) = (Server::start(), registry());
    let project = need!(project()).env("CRDPACK_MIRRORS", format!("oci://{}=oci://{}", origin.host(), mirror.host()));
    pull(&project, &origin).ok();
    assert!(origin.requests().is_empty());
    assert_eq!(pin(&project)["url"], format!("oci://{}/demo:1.0.0", origin.host()));
}

#[test]
fn a_repository_s_password_does_not_displace_a_registry_login() {
    let registry = registry();
    registry.require_password();
    let added = |project: Project, path: &str, password: &str| {
        let entry = json!({"name": "classic", "url": registry.url(path), "username": USERNAME, "password": password});
        let project = project.file("../repositories.yaml", json!({"repositories": [entry]}).to_string());
        project.env("HELM_REPOSITORY_CONFIG", "../repositories.yaml")
    };
    for path in ["/chartrepo/team", "/"] {
        pull(&added(need!(with_login(&registry, json!({"auth": encoded_login()}))), path, "another"), &registry).ok();
    }
    pull(&added(need!(project()), "/chartrepo/team", PASSWORD), &registry).exits(2).says("401");
    pull(&added(need!(project()), "/", PASSWORD), &registry).ok();
}

fn refusal(status: u16, code: &str, message: &str) -> Reply {
    let body = json!({"errors": [{"code": code, "message": message}]}).to_string().into();
    Reply::Whole { status, headers: vec![("Content-Type", "application/json".to_owned())], body }
}

#[test]
fn a_registrys_own_reason_is_shown() {
    let (project, registry) = (Project::new().file("demo.tgz", demo("1.0.0").archive()), Server::start());
    let push =
        || project.run(&["push", &format!("oci://{}/new", registry.host()), "demo.tgz", "--plain-http"]).exits(2);
    for (status, code, message) in [
        (400, "TAG_INVALID", "the repository is immutable"),
        (403, "DENIED", "your token has expired"),
        (404, "NAME_UNKNOWN", "create the repository first"),
        (429, "TOOMANYREQUESTS", "your pull limit is reached"),
    ] {
        registry.reply("/v2/new/demo/blobs/uploads/", refusal(status, code, message).header("Retry-After", "0"));
        push().says(&format!("{code}: {message}"));
    }
    let page = Reply::Whole { status: 403, headers: Vec::new(), body: "<html>Blocked</html>".into() };
    registry.reply("/v2/new/demo/blobs/uploads/", page);
    push().says("403 Forbidden").never_says("Blocked");
}

#[test]
fn a_busy_registry_is_waited_for() {
    let (project, registry) = (need!(project()), registry());
    // Helm outlasts this too. Three pauses of ours do not.
    let first_request = std::sync::OnceLock::new();
    registry.handle(&blob_path(), move |_| match first_request.get_or_init(Instant::now).elapsed().as_millis() {
        ..2500 => Reply::status(429),
        _ => Reply::ok(demo("1.0.0").archive()),
    });
    pull(&project, &registry).ok().says("429");
}
