//! A token in a repository's query, and repositories that Helm knows by an alias.

use std::io::Read;

use super::*;
use crate::support::server::Reply;

const TOKEN: &str = "s3cr3t-token";

/// A repository that answers only requests which have `query`.
fn guarded(query: &str, releases: &[Release]) -> Server {
    let server = Server::start();
    let archives = releases.iter().map(|release| (format!("/{}", release.file_name()), release.archive()));
    for (path, body) in archives.chain([("/index.yaml".to_owned(), index_of(releases, "").into())]) {
        let query = query.to_owned();
        server.handle(
            &path,
            move |it| if it.path.ends_with(&query) { Reply::ok(body.clone()) } else { Reply::status(403) },
        );
    }
    server
}

/// The files of the package and the cache that hold the token, packed or not.
fn holders(project: &Project) -> Vec<String> {
    let holds = |bytes: &Vec<u8>| {
        let mut unpacked = Vec::new();
        let _ = flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut unpacked);
        [bytes, &unpacked].iter().any(|bytes| String::from_utf8_lossy(bytes).contains(TOKEN))
    };
    let files = project.snapshot("").into_iter().chain(project.snapshot("../cache"));
    files.filter(|(_, bytes)| holds(bytes)).map(|(path, _)| path).collect()
}

fn add_dependency(project: &Project, repository: &str) {
    let chart = project.read("chart/Chart.yaml");
    let entry = json!({"name": "other", "version": "2.0.0", "repository": repository});
    project.write("chart/Chart.yaml", format!("{chart}dependencies: [{entry}]\n"));
}

fn fork() -> Option<Project> {
    let project = project()?.file("../upstream.tgz", demo("1.0.0").archive());
    project.run(&["init", "../upstream.tgz", "--layout=fork"]).ok();
    Some(project)
}

#[test]
fn a_token_in_a_query_stays_in_kptfile() {
    let query = format!("?ref=main&private_token={TOKEN}");
    let server = guarded(&query, &[demo("1.0.0"), demo("1.1.0")]);
    for layout in ["wrap", "fork"] {
        let project = need!(project());
        let init = ["init", "demo", "--repo", &server.url(&query), "--version=1.0.0", "--layout", layout];
        project.run(&init).ok().says("kptfile holds the repository's query").never_says(TOKEN);
        let compare = if layout == "fork" { &["diff"][..] } else { &["outdated"] };
        for command in [&["export", "../export"][..], compare, &["bump", "1.1.0"], &["sync", "--locked"], &["package"]]
        {
            forget_downloads(&project);
            if command[0] == "package" {
                project.run(&["sync"]).ok();
            }
            project.run(&[command, &["-v"]].concat()).ok().never_says(TOKEN);
        }
        assert_eq!(holders(&project), ["kptfile"]);
        assert_eq!(pin(&project)["source"]["repo"], server.url("?ref=main"));
    }
}

#[test]
fn a_token_that_helm_keeps_reaches_no_file() {
    let query = format!("?sig={TOKEN}");
    let (server, project) = (guarded(&query, &[Release { name: "other", ..demo("2.0.0") }]), need!(fork()));
    add_dependency(&project, &server.url(&format!("/{query}")));
    refused(&project, || project.run(&["sync"])).says("a token there would be published").never_says(TOKEN);

    project.exec("helm", &["repo", "add", "private", &server.url(&format!("/{query}"))]).ok();
    project.replace("chart/Chart.yaml", &query, "");
    forget_downloads(&project);
    project.run(&["sync"]).ok();
    project.replace("chart/Chart.yaml", &server.url("/"), "@private");
    project.run(&["sync"]).ok();
    project.run(&["package"]).ok();
    assert_eq!(holders(&project), [""; 0]);
}

#[test]
fn an_alias_gives_a_chart_lock_that_helm_accepts() {
    let (helms, other) = (need!(tools::helms()), Release { name: "other", ..demo("2.0.0") });
    let server = repository(std::slice::from_ref(&other));
    server.serve("/index.yaml", index_of(&[other], "") + "    name: other\n    apiVersion: v2\n");
    for (helm, repository) in helms.iter().zip(["@shared", "alias:shared"]) {
        let project = need!(fork());
        project.exec(helm, &["repo", "add", "shared", &server.url("/")]).ok();
        add_dependency(&project, repository);
        project.run(&["sync"]).ok();
        assert_eq!(project.yaml("chart/Chart.lock")["dependencies"][0]["repository"], server.url("/"));
        project.exec(helm, &["dependency", "build", "chart"]).ok();
        project.run(&["sync", "--check"]).ok();
    }
}
