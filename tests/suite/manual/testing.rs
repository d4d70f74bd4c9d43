//! `make test` and `make corpus` do what docs/testing.md says.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::read;
use crate::support::git::GitRepo;
use crate::support::server::Server;
use crate::support::{Project, Run, tools};

/// Runs a test that needs only the corpus's `index/` files, as `make test` would.
fn run_a_corpus_test(project: &Project) -> Run {
    let suite = std::env::current_exe().unwrap();
    let test = [suite.to_str().unwrap(), "real_indexes_give_what_a_whole_parse_does"];
    project.exec(tools::repository().join(".ci/test"), &test)
}

#[test]
fn a_missing_corpus_is_counted_as_skipped_and_fails_ci() {
    let project = Project::new().env("CRDPACK_CORPUS", "corpus");
    let run = run_a_corpus_test(&project).ok().says("SKIPPED sources::index::real_indexes").says("Tests skipped: 1 ");
    assert!(run.stdout.ends_with("    1  the corpus of real charts is missing (run `make corpus`)\n"));

    project.write("corpus/index/eks-charts.index.yaml.gz", "");
    run_a_corpus_test(&project).ok().says("1  the corpus lacks index/external-secrets.index.yaml");
    run_a_corpus_test(&project.env("CI", "true")).exits(101).says("allows no skipped test").says("Tests skipped: 0\n");
}

#[test]
fn make_corpus_keeps_only_what_has_the_listed_checksum() {
    need!(tools::program("python3").and(tools::program("git")));
    let (project, server) = (Project::new(), Server::start());
    let repo = GitRepo::init(&project, "../upstream");
    for file in ["chart/a", "chart/omitted", "other"] {
        project.write(&format!("../upstream/{file}"), "a");
    }
    let commit = repo.release("v1");
    server.serve("/good", "a");
    server.serve("/changed", "b");
    let sha256 = |text: &str| hex::encode(Sha256::digest(text));
    let file = |name: &str| json!({"file": name, "url": server.url(&format!("/{name}")), "sha256": sha256("a")});
    let tree = |name: &str, omit: &[&str]| {
        let sha256 = sha256(&format!("{}  chart/a\n", sha256("a")));
        json!({"file": name, "git": repo.url(), "commit": commit, "paths": ["chart/"], "omit": omit, "sha256": sha256})
    };
    let list = [file("changed"), file("gone"), file("good"), tree("larger", &[]), tree("tree", &["chart/omitted"])];
    project.write("tests/corpus.json", json!(list).to_string());
    project.write(".ci/corpus", read(".ci/corpus"));

    let run = project.exec("python3", &[".ci/corpus"]).exits(1).says("has 2 of 5 files").says("cannot get gone");
    run.says(&format!("its SHA-256 is {}", sha256("b"))).says("cannot get larger");
    assert_eq!(Vec::from_iter(project.snapshot(".corpus").into_keys()), ["good", "tree"]);
    assert_eq!(project.exec("tar", &["-tzf", ".corpus/tree"]).ok().stdout, "chart/a\n");
    project.exec("python3", &[".ci/corpus", "good", "tree"]).ok().never_says("fetching");
}
