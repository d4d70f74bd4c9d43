//! Bad input exits 2 with its cause and a remedy, and leaves the tree as it was.

use super::{crd, project, sample, sample_repository, with_upstream};
use crate::support::server::{Reply, Server};
use crate::support::{Project, Run};

#[track_caller]
fn refused(project: &Project, args: &[&str]) -> Run {
    let before = project.snapshot("");
    let run = project.run(args).exits(2).says("help:").never_says("panicked");
    assert!(project.snapshot("") == before, "the tree changed: {run}");
    run
}

#[test]
fn a_missing_helm() {
    let project = Project::new().env("PATH", "/nonexistent");
    refused(&project, &["init", "widget-operator", "--repo", &sample_repository()])
        .says("cannot find Helm")
        .says("HELM_BIN");
}

#[test]
fn an_unknown_version_lists_the_nearest() {
    refused(&need!(project()), &["init", "widget-operator", "--repo", &sample_repository(), "--version", "0.3.0"])
        .says("0.2.0")
        .says("1.0.0");
}

#[test]
fn a_download_that_is_no_archive() {
    let (project, server) = (need!(project()), Server::start());
    let whole = std::fs::read(format!("{}/widget-operator-0.1.0.tgz", sample_repository())).unwrap();
    server.reply("/gone.tgz", Reply::status(404));
    server.serve("/page.tgz", "<!DOCTYPE html><title>Sign in</title>");
    server.serve("/short.tgz", &whole[..whole.len() / 2]);
    for (path, cause) in [("/gone.tgz", "404"), ("/page.tgz", "HTML"), ("/short.tgz", "cut short")] {
        refused(&project, &["init", &server.url(path)]).says(cause).says(path);
    }
}

#[test]
fn a_misspelt_key_gets_its_line_and_a_suggestion() {
    let project = need!(sample("0.1.0", &[]));
    let line = project.read("kptfile").lines().position(|line| line.contains("location:")).unwrap() + 1;
    project.replace("kptfile", "location:", "locaton:");
    for command in ["sync", "package", "verify"] {
        refused(&project, &[command]).says("kptfile").says(&format!("line {line}")).says("did you mean `location`?");
    }
}

#[test]
fn a_failing_template() {
    let project =
        need!(with_upstream(&[("templates/a.yaml", "# {{ required \"region is required\" .Values.region }}")]));
    refused(&project, &["init", "../upstream"]).says("templates/a.yaml").says("region is required").says("--set");
    project.run(&["init", "../upstream", "--set", "region=north"]).ok();
    project.run(&["package"]).ok();
}

#[test]
fn an_archive_entry_that_leaves_its_folder() {
    let project = need!(project());
    let mut tar = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in [("demo/Chart.yaml", "name: demo\nversion: 1.0.0\n"), ("demo/../../escaped", "")] {
        let mut header = tar::Header::new_old();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_size(text.len() as u64);
        header.set_cksum();
        tar.append(&header, text.as_bytes()).unwrap();
    }
    project.write("../bad.tgz", tar.into_inner().unwrap().finish().unwrap());
    refused(&project, &["init", "../bad.tgz", "--layout", "fork"])
        .says("demo/../../escaped")
        .says("leaves the chart's folder");
    assert!(!project.path("../escaped").exists());
}

#[test]
fn a_crd_name_that_is_a_path() {
    let project = need!(with_upstream(&[(
        "crds/a.yaml",
        &crd("Widget").replace("name: widgets.example.com", "name: ../../escaped")
    )]));
    refused(&project, &["extract", "../upstream", "--out", "out"]).says("../../escaped").says("crds/a.yaml");
    refused(&project, &["init", "../upstream", "--layout", "fork"]).says("../../escaped");
}

#[test]
fn adopting_a_chart_whose_kptfile_is_empty() {
    let project = need!(project()).file("chart/Chart.yaml", "name: demo\nversion: 1.0.0\n").file("chart/Kptfile", "");
    refused(&project, &["init"]).says("no Kptfile names an upstream");
}

#[test]
fn init_over_a_package() {
    refused(&need!(sample("0.1.0", &[])), &["init", "widget-operator", "--repo", &sample_repository()])
        .says("already exists");
}
