//! Charts that `diff` and `verify` fetch.

use super::upgrades::project;
use super::upstream::Upstream;
use crate::support::server::{Registry, Server, Tls};
use crate::support::tools;

#[test]
fn charts_come_from_a_url_or_a_repository() {
    let (project, folder) = (need!(project()), tools::repository().join("tests/repository"));
    let server = Server::start();
    for file in std::fs::read_dir(&folder).unwrap().map(Result::unwrap) {
        server.serve(&format!("/charts/{}", file.file_name().display()), std::fs::read(file.path()).unwrap());
    }
    let url = server.url("/charts");
    let archive = |base: &str, version: &str| format!("{base}/widget-operator-{version}.tgz");
    let local = |version| archive(folder.to_str().unwrap(), version);
    let diff = |args: &[&str]| project.run(&[&["diff"], args].concat());
    let expected = diff(&[&local("0.1.0"), &local("1.0.0")]).exits(1).stdout;
    for args in [
        &[archive(&url, "0.1.0").as_str(), &archive(&url, "1.0.0")][..],
        &["widget-operator", "--repo", &url, "--version=0.1.0", "--version=1.x"],
        &[&local("0.1.0"), "widget-operator", "--repo", &url],
    ] {
        assert_eq!(diff(args).exits(1).stdout, expected);
    }
    diff(&["widget-operator", "widget-operator", "--repo", &url, "--version=1.0.0"])
        .exits(2)
        .says("once for each chart");
    diff(&[&local("0.1.0"), &local("1.0.0"), "--repo", &url]).exits(2).says("no chart's name");

    let verify = |args: &[&str]| project.run(&[&["verify"], args].concat()).stdout;
    let expected = verify(&[&local("0.2.0")]).replace(&format!("{}/", folder.display()), "");
    assert!(expected.contains(" errors, ") || expected.contains(" error, "), "{expected}");
    assert_eq!(verify(&[&archive(&url, "0.2.0")]), expected);
    assert_eq!(verify(&["widget-operator", "--repo", &url, "--version=0.2.0"]), expected);
    project.run(&["verify", &archive(&url, "9.9.9")]).exits(2).says("cannot fetch");
}

#[test]
fn charts_come_from_git() {
    let project = need!(project());
    Upstream::packaged(&project, "wrap").release("2.0.0", "small", &[]);
    let at = |tag| format!("{}.git/chart@{tag}", project.path("../upstream").display());
    project.run(&["diff", &at("v1.0.0"), &at("v2.0.0")]).exits(1).says("no longer allows `large`");
}

#[test]
fn charts_come_from_a_registry() {
    let registry = need!(Registry::start(Tls::PrivateCa));
    let project = need!(project()).file("../home/.docker/config.json", registry.login_json());
    let project = project.env("CRDPACK_CA_FILE", registry.file("ca.pem"));
    let archives =
        ["0.1.0", "1.0.0"].map(|it| tools::repository().join(format!("tests/repository/widget-operator-{it}.tgz")));
    let [old, new] = archives.each_ref().map(|path| path.to_str().unwrap());
    for archive in [old, new] {
        project.run(&["push", &registry.url("charts"), archive]).ok();
    }
    let (chart, expected) = (registry.url("charts/widget-operator"), project.run(&["diff", old, new]).stdout);
    assert_eq!(project.run(&["diff", &format!("{chart}:0.1.0"), &chart, "--version=1.0.0"]).exits(1).stdout, expected);
    project.run(&["verify", &chart, "--version=0.1.0"]).says("widget-operator-0.1.0.tgz!/");
}
