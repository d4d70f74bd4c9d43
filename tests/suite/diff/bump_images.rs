//! What `bump` does to images, and the list of them that `package` writes.

use super::repository::{Repository, latest_entry, pod};
use crate::support::git::GitRepo;
use crate::support::server::{Reply, Server};

/// `server` follows the application. The others have versions of their own, and `shell` has the same one by chance.
fn publish(repository: &Repository, version: &str, app_version: &str, tool: &str) {
    let values = format!(
        "server: {{repository: up/server, tag: ''}}\nproxy: {{repository: up/proxy, tag: {tool}}}\n\
         scanner: {{repository: up/scanner, tag: {tool}}}\nshell: {{repository: up/shell, tag: 0.1.0}}\n"
    );
    let template = pod("core", &["server", "proxy", "scanner", "shell"]);
    repository.publish("core", version, app_version, &[("values.yaml", &values), ("templates/pod.yaml", &template)]);
}

fn declared([server, proxy, scanner, shell]: [&str; 4]) -> String {
    let tags = [("server", server), ("proxy", proxy), ("scanner", scanner), ("shell", shell), ("agent", "0.5.0")];
    let entry = |(name, tag)| format!("    - name: our-{name}\n      image: r.example.com/hard/{name}:{tag}\n");
    format!("annotations:\n  helm.sh/images: |\n{}", tags.map(entry).concat())
}

fn values([server, proxy, scanner, shell]: [&str; 4]) -> String {
    let entry = |(name, tag): (&str, &str)| {
        let tag = if tag.is_empty() { String::new() } else { format!("    tag: {tag}\n") };
        format!("  {name}:\n    repository: r.example.com/hard/{name}\n{tag}")
    };
    let tags = [("server", server), ("proxy", proxy), ("scanner", scanner), ("shell", shell)];
    format!("upstream:\n{}", tags.map(entry).concat())
}

const FIRST: [&str; 4] = ["v5.0.0", "v2.0.0", "1.9.0", "5.0.0"];

fn package(values: &str) -> Option<Repository> {
    let repository = Repository::new()?;
    publish(&repository, "1.0.0", "5.0.0", "2.0.0");
    publish(&repository, "1.1.0", "5.1.0", "2.2.0");
    repository.wrap(&[], &declared(FIRST), values);
    Some(repository)
}

#[test]
fn each_image_follows_its_own_version_line() {
    let Repository { project } = need!(package(&values(FIRST)));
    let run = project.run(&["bump", "--format=json"]).ok();
    let left = [
        "r.example.com/hard/scanner has the tag 1.9.0, and upstream's default moves from 2.0.0 to 2.2.0",
        "r.example.com/hard/shell has the tag 5.0.0, but is not versioned with upstream's application",
    ];
    assert_eq!(run.json()["bump"]["left"], serde_json::json!(left));
    let tags = ["v5.1.0", "v2.2.0", "1.9.0", "5.0.0"];
    assert_eq!(project.read("chart/values.yaml"), values(tags));
    assert!(project.read("chart/Chart.yaml").ends_with(&declared(tags)));
    let images = ["server from v5.0.0 to v5.1.0", "proxy from v2.0.0 to v2.2.0"];
    assert_eq!(latest_entry(&project)[2..], images.map(|it| format!("Updated r.example.com/hard/{it}")));
}

#[test]
fn one_image_moves_by_any_of_its_names() {
    let Repository { project } = need!(package(&values(FIRST)));
    let before = project.snapshot("");
    project.run(&["bump", "--image", "proxy"]).exits(2).says("write NAME=TAG");
    project.run(&["bump", "--image", "proxy=a b"]).exits(2).says("write NAME=TAG");
    project.run(&["bump", "--image", "proxi=1"]).exits(2).says("did you mean `proxy`?");
    project.run(&["bump", "--image", "proxy=v2.0.0"]).ok().says("Unchanged");
    assert_eq!(project.snapshot(""), before);

    let names = ["--image=our-proxy=v2.0.1", "--image=hard/scanner=1.10", "--image=upstream.shell.tag=6.0.0"];
    project.run(&[&["bump"], &names[..]].concat()).ok().never_says("image-undeclared");
    assert_eq!(project.read("chart/values.yaml"), values(["v5.0.0", "v2.0.1", "\"1.10\"", "6.0.0"]));
    assert!(project.read("chart/Chart.yaml").ends_with(&declared(["v5.0.0", "v2.0.1", "1.10", "6.0.0"])));
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.0.0-bb.2");
    assert_eq!(latest_entry(&project).len(), 3);
    project.run(&["sync", "--check"]).ok();

    project.run(&["bump", "--image=agent=0.6.0"]).ok().says("agent has no tag in the values");
    let pinned = format!("v2.0.2@sha256:{}", "a".repeat(64));
    project.run(&["bump", "--image", &format!("proxy={pinned}")]).ok();
    assert_eq!(project.yaml("chart/values.yaml")["upstream"]["proxy"]["tag"], pinned);
    project.run(&["bump", "--image=proxy=v2.0.3"]).exits(2).says("pinned by digest");
}

#[test]
fn the_application_moves_ahead_of_its_chart() {
    // The server's tag is left to upstream's appVersion, which a wrapper's does not change.
    let Repository { project } = need!(package(&values(["", "v2.0.0", "1.9.0", "5.0.0"])));
    project.run(&["bump", "--app-version", "v5.0.1"]).ok().never_says("image-undeclared");
    let metadata = project.yaml("chart/Chart.yaml");
    assert_eq!([&metadata["version"], &metadata["appVersion"]], ["1.0.0-bb.2", "5.0.1"]);
    assert_eq!(project.read("chart/values.yaml"), values(["v5.0.1", "v2.0.0", "1.9.0", "5.0.0"]));
    assert_eq!(latest_entry(&project)[0], "Updated the application from 5.0.0 to 5.0.1");
    project.run(&["bump", "--app-version", "5.0.1"]).ok().says("Unchanged");

    project.run(&["bump", "1.1.0", "--image=scanner=2.2.0"]).ok().never_says("upstream's default moves");
    assert_eq!(project.read("chart/values.yaml"), values(["v5.1.0", "v2.2.0", "2.2.0", "5.0.0"]));
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.1.0-bb.0");
}

#[test]
fn the_registry_is_asked_for_new_tags() {
    let (Repository { project }, registry) = (need!(package(&values(FIRST))), Server::start());
    let mirrors = format!("mirrors:\n  oci://r.example.com: oci://{}\n", registry.host());
    let project = project.file("../config.yaml", mirrors).env("CRDPACK_CONFIG", "../config.yaml");
    let bump = |flags: &[&str]| project.run(&[&["bump", "--dry-run", "--plain-http", "--format=json"], flags].concat());
    bump(&["--offline"]).ok();
    bump(&["--check-images", "--offline"]).exits(2).says("--offline forbids");
    assert!(registry.requests().is_empty());

    registry.serve("/v2/hard/server/manifests/v5.1.0", "");
    let [missing] = &bump(&["--check-images"]).exits(1).findings("image-missing")[..] else { panic!() };
    assert_eq!([&missing["object"], &missing["severity"]], ["Image/r.example.com/hard/proxy:v2.2.0", "error"]);
    // One for each image, and one for the tags of the image that is missing.
    assert_eq!(registry.requests().len(), 3);
    registry.serve("/v2/hard/proxy/tags/list", r#"{"tags": ["v2.0.0", "v2.1.3", "2.2.0", "v2.1.4-ubi", "latest"]}"#);
    let unasked =
        bump(&[]).ok().says("newest tag of this flavour is v2.1.3").says("--image r.example.com/hard/proxy=v2.1.3");
    assert_eq!(unasked.findings("image-missing").len(), 1);
    registry.serve("/v2/hard/proxy/manifests/v2.1.3", "");
    bump(&["1.1.0", "--image", "r.example.com/hard/proxy=v2.1.3"]).ok().never_says("image-missing");

    let outdated = project.run(&["outdated", "--images", "--plain-http", "--format=json"]).ok().json();
    let proxy = outdated["images"].as_array().unwrap().iter().find(|it| it["repository"] == "r.example.com/hard/proxy");
    assert_eq!(proxy.unwrap()["newer"], serde_json::json!(["v2.1.3"]));
    assert_eq!(outdated["images"][0]["unknown"], "the registry did not list its tags");
    registry.reply("/v2/hard/proxy/manifests/v2.2.0", Reply::status(403));
    assert_eq!(bump(&["--check-images"]).ok().findings("image-missing")[0]["severity"], "warning");
    registry.serve("/v2/hard/proxy/manifests/v2.2.0", "");
    bump(&["--check-images"]).ok().never_says("image-missing");
}

#[test]
fn an_image_that_is_only_declared_is_in_the_list_and_the_sbom() {
    let Repository { project } = need!(package(&values(FIRST)));
    project.run(&["package"]).ok();
    let list = project.read("dist/ours-1.0.0-bb.1.images.txt");
    assert!(list.starts_with("r.example.com/hard/agent:0.5.0\n") && list.lines().count() == 5, "{list}");
    assert!(project.read("dist/ours-1.0.0-bb.1.cdx.json").contains("image:r.example.com/hard/agent:0.5.0"));
}

#[test]
fn a_bare_bump_completes_what_renovate_did_to_a_tag() {
    let Repository { project } = need!(package(&values(FIRST)));
    let repo = GitRepo::init(&project, "");
    repo.release("first");
    project.replace("chart/values.yaml", "tag: 1.9.0", "tag: 1.9.1");
    project.run(&["bump"]).ok().says("following the edit").never_says("core 1.0.0 -> 1.1.0");
    assert!(project.read("chart/Chart.yaml").ends_with(&declared(["v5.0.0", "v2.0.0", "1.9.1", "5.0.0"])));
    assert_eq!(latest_entry(&project), ["Updated r.example.com/hard/scanner from 1.9.0 to 1.9.1"]);
    repo.release("second");

    // On a branch, the edits are committed already.
    project.replace("chart/Chart.yaml", "proxy:v2.0.0", "proxy:v2.0.1");
    project.replace("chart/Chart.yaml", "appVersion: 5.0.0", "appVersion: 5.0.1");
    repo.release("renovated");
    project.run(&["package", "--base=second"]).exits(1).says("version-unraised");
    project.run(&["bump", "--base=absent"]).exits(2).says("no revision `absent`");
    project.run(&["bump", "--base=second"]).ok();
    assert_eq!(project.read("chart/values.yaml"), values(["v5.0.1", "v2.0.1", "1.9.1", "5.0.0"]));
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.0.0-bb.3");
    assert_eq!(latest_entry(&project).len(), 3);
    project.run(&["package", "--base=second"]).ok();
}
