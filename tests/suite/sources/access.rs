//! Credentials come from where users keep them, go only to their own origin, and are never shown.

use super::*;
use crate::support::server::{PASSWORD, Reply, USERNAME, encoded_login};

fn known_to_helm(server: &Server) -> Option<Project> {
    let entry = json!({"name": "private", "url": server.url("/"), "username": USERNAME, "password": PASSWORD});
    let project = project()?.file("../helm/repositories.yaml", json!({"repositories": [entry]}).to_string());
    let home = project.path("../helm");
    Some(project.env("HELM_CONFIG_HOME", home))
}

#[track_caller]
pub fn assert_no_secret(project: &Project, run: Run) {
    let run = run.never_says(PASSWORD).never_says(&encoded_login());
    for (path, bytes) in project.snapshot("").into_iter().chain(project.snapshot("../cache")) {
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains(PASSWORD) && !text.contains(&encoded_login()), "{path} holds a secret: {run}");
    }
}

#[test]
fn what_helm_repo_add_saved_opens_the_repository() {
    let (project, server) = (need!(project()), repository(&[demo("1.0.0")]));
    server.require_password();
    refused(&project, || init(&project, &server, &[])).says("401");
    let add = ["repo", "add", "private", &server.url(""), "--username", USERNAME, "--password", PASSWORD];
    project.exec("helm", &add).ok();
    assert_no_secret(&project, init(&project, &server, &["-v"]).ok());
}

#[test]
fn no_credential_follows_a_redirect_or_a_link_to_another_server() {
    let (first, second) = (repository(&[demo("1.0.0")]), repository(&[demo("1.0.0")]));
    first.require_password();
    first.reply(ARCHIVE, Reply::redirect(&second.url(&format!("{ARCHIVE}?signature={PASSWORD}"))));
    let project = need!(known_to_helm(&first));
    assert_no_secret(&project, init(&project, &first, &["-v"]).ok());

    first.serve("/index.yaml", index_of(&[demo("1.0.0")], &second.url("/")));
    init(&need!(known_to_helm(&first)), &first, &[]).ok();
    let crossed: Vec<_> = second.requests().into_iter().map(|request| request.authorization).collect();
    assert_eq!(crossed, [None, None]);

    // Within one origin it is kept.
    publish(&first, &[demo("1.0.0")]);
    first.serve("/moved.tgz", demo("1.0.0").archive());
    first.reply(ARCHIVE, Reply::redirect("/moved.tgz"));
    init(&need!(known_to_helm(&first)), &first, &[]).ok();
}

#[test]
fn the_environment_gives_a_token_or_a_password_to_one_origin() {
    let server = repository(&[demo("1.0.0")]);
    server.require(&format!("Bearer {PASSWORD}"), "Bearer");
    let project = need!(project()).env("CRDPACK_AUTH_CI_TOKEN", PASSWORD);
    assert_no_secret(&project, init(&project, &server, &[]).exits(2).says("set CRDPACK_AUTH_CI_HOST"));
    // A bare host means HTTPS, so the token stays out of plain text.
    let project = project.env("CRDPACK_AUTH_CI_HOST", server.host());
    init(&project, &server, &[]).exits(2).says("401");
    let project = project.env("CRDPACK_AUTH_CI_HOST", server.url(""));
    assert_no_secret(&project, init(&project, &server, &["-v"]).ok());

    server.require_password();
    let project = need!(super::project()).env("CRDPACK_AUTH_HOST", server.url(""));
    init(&project.env("CRDPACK_AUTH_USERNAME", USERNAME).env("CRDPACK_AUTH_PASSWORD", PASSWORD), &server, &[]).ok();
}

#[test]
fn a_password_in_a_url_is_refused_and_not_repeated() {
    let (project, server) = (need!(project()), Server::start());
    let url = format!("http://{USERNAME}:{PASSWORD}@{}", server.host());
    for source in [&["demo", "--repo", &url][..], &[&format!("{url}/demo.tgz")], &[&format!("{url}/demo.git@v1")]] {
        assert_no_secret(&project, project.run(&[&["init"], source].concat()).exits(2).says("holds a credential"));
    }
    assert!(server.requests().is_empty());
}

#[test]
fn proxy_variables_are_honoured() {
    let (origin, proxy) = (repository(&[demo("1.0.0")]), Server::start());
    proxy.serve(&origin.url(ARCHIVE), demo("1.0.0").archive());
    let project = need!(project()).env("HTTP_PROXY", proxy.url(""));
    project.run(&["init", &origin.url(ARCHIVE)]).ok();
    assert!(origin.requests().is_empty() && !proxy.requests().is_empty());
    project.env("NO_PROXY", "127.0.0.1").run(&["sync"]).ok();
    assert!(!origin.requests().is_empty() && proxy.requests().is_empty());
}

#[test]
fn a_password_that_holds_a_slash_is_refused_and_not_repeated() {
    let (project, server) = (need!(project()).file("../a.tgz", demo("1.0.0").archive()), Server::start());
    for password in ["left/right", "/right", "left@mid/right", "left?mid/right", "left mid/right"] {
        let login = format!("{USERNAME}:{password}@{}", server.host());
        let (url, registry) = (format!("http://{login}"), format!("oci://{login}/charts"));
        for args in [
            &["init", "demo", "--repo", &url][..],
            &["init", &format!("{url}/demo.tgz")],
            &["init", &format!("{url}/demo.git@v1")],
            &["init", &registry],
            &["push", &registry, "../a.tgz"],
        ] {
            project.run(args).exits(2).says("holds a credential").never_says("left").never_says("right");
        }
    }
    assert!(server.requests().is_empty());
    server.serve("/gh/demo@main/a.tgz", demo("1.0.0").archive());
    project.run(&["init", &server.url("/gh/demo@main/a.tgz")]).ok().says("/gh/demo@main/a.tgz");
}

#[test]
fn a_repository_s_password_stays_below_its_url() {
    let (server, archive) = (Server::start(), demo("1.0.0").archive());
    let entry = json!({"name": "team", "url": server.url("/team"), "username": USERNAME, "password": PASSWORD});
    let with_password = |folder: &str, link: &str| {
        server.serve(&format!("{folder}/index.yaml"), index_of(&[demo("1.0.0")], link));
        let project = project()?.file("../repositories.yaml", json!({"repositories": [entry]}).to_string());
        let project = project.env("HELM_REPOSITORY_CONFIG", "../repositories.yaml");
        project.run(&["init", "demo", "--repo", &server.url(folder)]).ok();
        let sent = server.requests().into_iter().filter(|request| request.authorization.is_some());
        Some(sent.map(|request| request.path).collect::<Vec<_>>())
    };
    for folder in ["/team", "/team-b", "/files"] {
        server.serve(&format!("{folder}{ARCHIVE}"), archive.clone());
    }
    assert_eq!(need!(with_password("/team", "")), ["/team/index.yaml", "/team/demo-1.0.0.tgz"]);
    assert_eq!(need!(with_password("/team-b", "")), [""; 0]);
    assert_eq!(need!(with_password("/team", "/files/")), ["/team/index.yaml"]);
    // The repository's own link gets it once the server has asked, as it would from Helm.
    server.require_password();
    assert_eq!(need!(with_password("/team", "/files/")), ["/team/index.yaml", "/files/demo-1.0.0.tgz"]);
}
