//! A real registry, with TLS and a password, shared with the real Helm.

use std::path::Path;

use super::access::assert_no_secret;
use super::*;
use crate::support::control_plane::ControlPlane;
use crate::support::server::{PASSWORD, Registry, Tls, USERNAME, encoded_login};

/// A project whose user has run `docker login` and trusts the registry's CA.
pub fn logged_in(registry: &Registry) -> Option<Project> {
    Some(
        project()?
            .file("../home/.docker/config.json", registry.login_json())
            .env("CRDPACK_CA_FILE", registry.file("ca.pem")),
    )
}

pub fn helm_at(registry: &Registry, project: &Project, helm: &Path, args: &[&str]) -> Run {
    project.exec(helm, &[args, &["--ca-file", registry.file("ca.pem").to_str().unwrap()]].concat())
}

/// Gives the reference by digest that it prints.
pub fn push(project: &Project, registry: &Registry, release: &Release, flags: &[&str]) -> String {
    project.write("../release.tgz", release.archive());
    project.run(&[&["push", &registry.url("charts"), "../release.tgz"], flags].concat()).ok().stdout.trim().to_owned()
}

#[test]
fn what_helm_pushed_is_pulled_by_tag_range_and_digest() {
    let (registry, helms) = (need!(Registry::start(Tls::PrivateCa)), need!(tools::helms()));
    let publisher = need!(logged_in(&registry));
    for (helm, release) in helms.iter().zip(["1.0.0+build.1", "v1.1.0"].map(demo)) {
        publisher.write("../release.tgz", release.archive());
        helm_at(&registry, &publisher, helm, &["push", "../release.tgz", &registry.url("charts")]).ok();
    }
    let (project, chart) = (need!(logged_in(&registry)), registry.url("charts/demo"));
    refused(&project, || project.run(&["init", &chart, "--version", "1.0.5"]))
        .says("nearest are v1.1.0, 1.0.0+build.1");
    assert_no_secret(&project, project.run(&["init", &chart, "--version", "1.0.0+build.1", "-v"]).ok());
    let first = pin(&project);
    assert_eq!(first["sha256"], demo("1.0.0+build.1").digest());
    assert_eq!(first["url"], format!("{chart}:1.0.0_build.1"));
    assert_eq!(project.run(&["outdated", "--format", "json"]).ok().json()["charts"][0]["newer"], json!(["v1.1.0"]));

    let by_digest = format!("{chart}@sha256:{}", first["manifest"].as_str().unwrap());
    for (source, version) in
        [(&chart, "1.0.0+build.1"), (&format!("{chart}:1.1.0"), "v1.1.0"), (&by_digest, "1.0.0+build.1")]
    {
        let project = need!(logged_in(&registry));
        project.run(&["init", source]).ok();
        assert_eq!(pin(&project)["sha256"], demo(version).digest());
        forget_downloads(&project);
        project.run(&["sync", "--locked"]).ok();
    }

    let (listing, project) = (Server::start(), need!(logged_in(&registry)));
    listing
        .serve("/index.yaml", index_of(&[demo("v1.1.0")], "").replace("demo-v1.1.0.tgz", &format!("{chart}:v1.1.0")));
    project.run(&["init", "demo", "--repo", &listing.url("")]).ok();
    assert_eq!(pin(&project)["url"], format!("{chart}:v1.1.0"));
}

#[test]
fn what_crdpack_pushed_both_helms_pull_and_install() {
    let (registry, helms) = (need!(Registry::start(Tls::PrivateCa)), need!(tools::helms()));
    let project = need!(logged_in(&registry));
    demo("1.0.0+a").write(&project, "../upstream");
    project.run(&["init", "../upstream"]).ok();
    project.run(&["push", &registry.url("charts")]).exits(2).says("crdpack package");
    project.run(&["package"]).ok();
    let printed = project.run(&["push", &registry.url("charts")]).ok().stdout;
    assert!(printed.starts_with(&format!("{}/charts/demo@sha256:", registry.host)), "{printed}");
    let version = project.yaml("chart/Chart.yaml")["version"].as_str().unwrap().to_owned();
    let (chart, file) = (registry.url("charts/demo"), format!("demo-{version}.tgz"));
    for helm in &helms {
        let pulled = helm_at(&registry, &project, helm, &["pull", &chart, "--version", &version]).ok();
        pulled.says(printed.trim().split_once('@').unwrap().1);
        assert!(project.snapshot("")[&file] == project.snapshot("dist")[&file]);
        std::fs::remove_file(project.path(&file)).unwrap();
    }

    let cluster = need!(ControlPlane::shared());
    let project = project.env("KUBECONFIG", cluster.kubeconfig("admin"));
    for (helm, name) in helms.iter().zip(["pushed-3", "pushed-4"]) {
        let install = ["install", "demo", &chart, "--version", &version, "-n", name, "--create-namespace"];
        helm_at(&registry, &project, helm, &install).ok().says("STATUS: deployed");
    }
}

#[test]
fn a_push_is_reproducible_and_replaces_nothing_unasked() {
    let registry = need!(Registry::start(Tls::PrivateCa));
    let project = need!(logged_in(&registry));
    let first = push(&project, &registry, &demo("1.0.0"), &[]);
    let again = project.run(&["push", &registry.url("charts"), "../release.tgz", "-v"]).ok();
    again.says(&first).says("Unchanged").never_says("PUT");
    let elsewhere = project.run(&["push", &registry.url("other"), "../release.tgz", "--format", "json"]).ok().json();
    assert_eq!(elsewhere["push"]["reference"], first.replace("/charts/", "/other/"));
    project.run(&["init", &registry.url("charts/demo:1.0.0")]).ok();

    let edited = Release { greeting: "goodbye", ..demo("1.0.0") };
    project.write("../release.tgz", edited.archive());
    project.run(&["push", &registry.url("charts"), "../release.tgz"]).exits(2).says(&edited.digest()).says("--force");
    project.run(&["push", &registry.url("charts:1.0.0"), "../release.tgz"]).exits(2).says("has a tag");
    project.run(&["sync", "--locked"]).ok();
    assert_ne!(push(&project, &registry, &edited, &["--force"]), first);
    refused(&project, || project.run(&["sync"])).says("files changed: values.yaml");

    // Helm's manifest of the same archive has a date in it.
    project.write("../release.tgz", demo("1.0.0").archive());
    helm_at(&registry, &project, Path::new("helm"), &["push", "../release.tgz", &registry.url("charts")]).ok();
    refused(&project, || project.run(&["sync"])).says("OCI manifest does not match").says("the files are the same");
}

#[cfg(unix)]
#[test]
fn logins_are_found_where_users_keep_them() {
    let registry = need!(Registry::start(Tls::SelfSigned));
    push(&need!(logged_in(&registry)), &registry, &demo("1.0.0"), &[]);
    let outdated = |project: &Project| {
        write_kptfile(project, json!({"upstream": {"oci": registry.url("charts/demo"), "version": "0.1.0"}}));
        project.run(&["outdated", "-v"])
    };
    let trusting = || Project::new().env("CRDPACK_CA_FILE", registry.file("ca.pem"));
    let lookalike = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap().cert.pem();
    for distrustful in [Project::new(), Project::new().file("ca.pem", lookalike).env("CRDPACK_CA_FILE", "ca.pem")] {
        outdated(&distrustful).exits(2).says("CRDPACK_CA_FILE");
    }
    outdated(&trusting()).exits(2).says("401").says("docker login");

    let by_helm = trusting();
    let login = ["registry", "login", &registry.host, "--username", USERNAME, "--password", PASSWORD];
    helm_at(&registry, &by_helm, &need!(tools::program("helm")), &login).ok();

    let answer = json!({"Username": USERNAME, "Secret": PASSWORD});
    let with_helper = |exit: u8| {
        let project = trusting()
            .file("../home/.docker/config.json", json!({"credHelpers": {&registry.host: "test"}}).to_string())
            .file("../bin/docker-credential-test", format!("#!/bin/sh\nread -r host\necho '{answer}'\nexit {exit}\n"));
        project.exec("chmod", &["+x", "../bin/docker-credential-test"]).ok();
        let path = project.path("../bin");
        project.env("PATH", path)
    };
    let by_variables = trusting().env("CRDPACK_AUTH_HOST", &registry.host).env("CRDPACK_AUTH_USERNAME", USERNAME);
    for project in [
        by_helm,
        with_helper(0),
        trusting().env("DOCKER_AUTH_CONFIG", registry.login_json()),
        by_variables.env("CRDPACK_AUTH_PASSWORD", PASSWORD),
    ] {
        assert_no_secret(&project, outdated(&project).ok().says("1.0.0"));
    }
    let broken = with_helper(1);
    assert_no_secret(&broken, outdated(&broken).exits(2).says("docker-credential-test"));
}

#[test]
fn a_client_certificate_is_presented() {
    let registry = need!(Registry::start(Tls::Mutual));
    let project = need!(logged_in(&registry)).file("../release.tgz", demo("1.0.0").archive());
    project.run(&["push", &registry.url("charts"), "../release.tgz"]).exits(2).says("help:");
    let files = json!({"certFile": registry.file("client.pem"), "keyFile": registry.file("client.key")});
    let project = project.file("../config.yaml", json!({"hosts": {&registry.host: files}}).to_string());
    push(&project.env("CRDPACK_CONFIG", "../config.yaml"), &registry, &demo("1.0.0"), &[]);
}

#[test]
fn a_range_takes_the_chart_that_helm_takes() {
    let (registry, helms) = (need!(Registry::start(Tls::PrivateCa)), need!(tools::helms()));
    let (publisher, chart) = (need!(logged_in(&registry)), registry.url("charts/demo"));
    for version in ["1.0.0", "v1.1.0", "1.2", "1.03.0", "v2.0.0"] {
        push(&publisher, &registry, &demo(version), &[]);
    }
    // Where Helm finds nothing, the other tags count.
    for (range, helms_choice, ours) in
        [("^1", Some("1.0.0"), "1.0.0"), ("1.2", Some("1.2"), "1.2"), ("^2", None, "v2.0.0")]
    {
        for helm in &helms {
            let shown = helm_at(&registry, &publisher, helm, &["show", "chart", &chart, "--version", range]);
            let version = shown.stdout.lines().find_map(|line| line.strip_prefix("version: "));
            assert_eq!(version.map(|version| version.trim_matches('"')), helms_choice, "{shown}");
        }
        let project = need!(logged_in(&registry));
        project.run(&["init", &chart, "--version", range]).ok();
        assert_eq!(pin(&project)["url"], format!("{chart}:{ours}"));
    }
}

#[test]
fn a_credential_store_wins_over_a_saved_login_as_in_helm() {
    let (registry, helm) = (need!(Registry::start(Tls::PrivateCa)), need!(tools::program("helm")));
    let (good, stale) = (encoded_login(), "bWU6c3RhbGU=");
    for (store, stored, saved, is_accepted) in [
        ("test", PASSWORD, stale, true),
        ("test", PASSWORD, "", true),
        ("test", "stale", &good, false),
        ("", "stale", &good, true),
    ] {
        let config = json!({"credsStore": store, "auths": {&registry.host: {"auth": saved}}});
        let answer = json!({"Username": USERNAME, "Secret": stored});
        let project = need!(logged_in(&registry))
            .file("../home/.docker/config.json", config.to_string())
            .file("../bin/docker-credential-test", format!("#!/bin/sh\nread -r host\necho '{answer}'\n"))
            .file("demo.tgz", demo("1.0.0").archive());
        project.exec("chmod", &["+x", "../bin/docker-credential-test"]).ok();
        let path = project.path("../bin");
        let project = project.env("PATH", path);
        let by_helm = helm_at(&registry, &project, &helm, &["push", "demo.tgz", &registry.url("charts")]);
        for run in [by_helm, project.run(&["push", &registry.url("charts"), "demo.tgz"])] {
            assert_eq!(run.code == Some(0), is_accepted, "{config}: {run}");
        }
    }
}
