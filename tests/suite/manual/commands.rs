//! What the README and the pages tell people to run.

use std::path::PathBuf;

use super::{blocks, read, shell, shell_project};
use crate::packaging::sample_repository;
use crate::support::corpus::Corpus;
use crate::support::server::Server;
use crate::support::{Project, Run, tools};

#[test]
fn the_tutorial_works() {
    let project = need!(shell_project()).env("REPO", sample_repository());
    shell(&project, &blocks(&read("docs/first-package.md"), "sh").concat()).ok();
    assert!(project.path("dist/widget-operator-0.2.0.tgz").exists());
}

#[test]
fn the_readmes_two_jobs_work_and_print_what_it_shows() {
    let (project, corpus, server) = (
        need!(shell_project()),
        need!(Corpus::with(&["index/external-secrets", "charts/external-secrets"])),
        Server::start(),
    );
    server.serve("/index.yaml", std::fs::read(corpus.path("index/external-secrets.index.yaml")).unwrap());
    for version in ["1.2.1", "1.3.1"] {
        let archive = std::fs::read(corpus.chart(&format!("external-secrets-{version}"))).unwrap();
        server.serve(&format!("/helm-chart-{version}/external-secrets-{version}.tgz"), archive);
    }
    let origins = [
        "https://charts.external-secrets.io",
        "https://github.com/external-secrets/external-secrets/releases/download",
    ];
    let project =
        project.env("CRDPACK_MIRRORS", origins.map(|origin| format!("{origin}={}", server.url(""))).join(","));
    let readme = read("README.md");
    for (commands, output) in blocks(&readme, "sh").into_iter().zip(blocks(&readme, "text")) {
        output.lines().fold(shell(&project, commands).ok().never_says("warning["), Run::says);
    }
    assert!(project.path("dist/external-secrets-1.3.1.tgz").exists());
}

#[test]
fn the_readmes_finding_is_real() {
    let (project, corpus) = (need!(shell_project()), need!(Corpus::with(&["trees/bigbang-external-secrets-1.3.1"])));
    corpus.unpack("trees/bigbang-external-secrets-1.3.1-bb.1", &project.path(""));
    project.run(&["verify", "chart", "--offline"]).exits(1).says(blocks(&read("README.md"), "text")[2]);
}

#[test]
fn this_repository_is_in_sync() {
    let project = need!(shell_project());
    project
        .run(&[
            "-C",
            tools::repository().to_str().unwrap(),
            "package",
            "--strict",
            "--out",
            project.path("dist").to_str().unwrap(),
        ])
        .ok();
}

#[test]
fn the_reference_has_a_kptfile_with_every_key() {
    let (project, reference) = (Project::new(), read("docs/reference.md"));
    let schema = project.run(&["schema"]).ok().json();
    let example = crate::support::yaml_documents(blocks(&reference, "yaml")[0]).remove(0);
    assert!(jsonschema::is_valid(&schema, &example));
    schema["properties"].as_object().unwrap().keys().for_each(|key| assert!(example.get(key).is_some(), "{key}"));
}

#[test]
fn every_link_leads_to_a_file() {
    let pages = ["docs", "docs/checks"]
        .into_iter()
        .flat_map(|folder| std::fs::read_dir(tools::repository().join(folder)).unwrap());
    let pages: Vec<PathBuf> =
        pages.map(|entry| entry.unwrap().path()).chain([tools::repository().join("README.md")]).collect();
    for page in pages.iter().filter(|page| page.is_file()) {
        let text = std::fs::read_to_string(page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(page.parent().unwrap().join(target).exists(), "{} links to {target}", page.display());
        }
    }
}
