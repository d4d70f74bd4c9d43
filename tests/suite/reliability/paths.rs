//! What a source's links and names can do to the disk.

use std::os::unix::fs::symlink;

use tar::EntryType;

use super::archives::Archive;
use super::{CHART_YAML, Files, assert_same, package, project};
use crate::support::git::GitRepo;
use crate::support::{Project, Run};

const PRIVATE: &str = "not for the chart";

fn fork(project: &Project, archive: Archive) -> Run {
    project.write("../demo.tgz", archive.finish());
    project.run(&["init", "../demo.tgz", "--layout", "fork"])
}

fn demo() -> Archive {
    Archive::chart("demo", "")
}

#[test]
fn links_in_an_archive_become_empty_files() {
    let project = need!(project()).file("../outside/private", PRIVATE);
    let private = project.path("../outside/private").display().to_string();
    let linked =
        demo().entry(EntryType::Symlink, "c/soft", &private, b"").entry(EntryType::Link, "c/hard", &private, b"");
    fork(&project, linked.entry(EntryType::Symlink, "c/again", &private, b"").file("c/again", "new")).ok();
    for (name, contents) in [("soft", ""), ("hard", ""), ("again", "new")] {
        assert!(!project.path("chart").join(name).is_symlink());
        assert_eq!(project.read(&format!("chart/{name}")), contents);
    }
    assert_eq!(project.read("../outside/private"), PRIVATE);
}

#[test]
fn names_that_cannot_be_written_are_refused_before_any_is() {
    let project = need!(project()).file("../outside/private", PRIVATE);
    let outside = project.snapshot("../outside");
    let through_link = demo().entry(EntryType::Symlink, "c/out", "../../outside", b"").file("c/out/private", "new");
    for (archive, cause) in [
        (through_link, "chart/out/private and another file collide"),
        (demo().file("c/a", "").file("c/a/b/c", ""), "chart/a/b/c and another file collide"),
        (demo().file(&format!("c/{}", "n".repeat(300)), ""), "a name that this disk cannot hold"),
        (demo().file("c/../../outside/private", "new"), "leaves the chart's folder"),
        (demo().file(project.path("../outside/private").to_str().unwrap(), "new"), "leaves the chart's folder"),
    ] {
        fork(&project, archive).exits(2).says(cause);
        assert_eq!(std::fs::read_dir(project.path("")).unwrap().count(), 0, "{cause}");
        assert_same(&project.snapshot("../outside"), &outside, cause);
    }
}

#[test]
fn an_archive_cannot_plant_a_git_repository() {
    let project = need!(project());
    fork(&project, demo().file("c/.git/config", "[core]\n").file("c/.gitignore", "a\n")).ok();
    assert!(!project.path("chart/.git").exists() && project.path("chart/.gitignore").exists());
    project.run(&["sync", "--check"]).ok();
}

#[test]
fn links_in_git_reach_only_the_repository() {
    let project = need!(project()).file("../outside/private", PRIVATE);
    let project = project.file("../demo.git/c/Chart.yaml", CHART_YAML).file("../demo.git/LICENSE", "terms");
    let (repo, link) = (GitRepo::init(&project, "../demo.git"), project.path("../demo.git/c/link"));
    let fork_with_link = |target: &str| {
        let _ = std::fs::remove_file(&link);
        symlink(target, &link).unwrap();
        project.run(&["init", &format!("{}/c@{}", repo.url(), repo.release("v1")), "--layout", "fork"])
    };
    for target in ["../../outside/private", "../../outside", project.path("../outside/private").to_str().unwrap()] {
        fork_with_link(target).exits(2).says("leads outside the repository");
        assert_same(&project.snapshot(""), &Files::new(), target);
    }
    fork_with_link("../LICENSE").ok();
    assert_eq!(project.read("chart/link"), "terms");
    assert!(!project.path("chart/link").is_symlink());
}

#[test]
fn a_file_of_the_users_where_a_folder_must_go_stops_the_commit() {
    let project = need!(package("wrap"));
    std::fs::remove_dir_all(project.path("chart/crds")).unwrap();
    project.write("chart/crds", "mine");
    let before = project.snapshot("");
    project.run(&["sync"]).exits(2).says("chart/crds is in the way");
    assert_same(&project.snapshot(""), &before, "after the refusal");
}

#[test]
fn a_linked_file_stays_linked_even_across_disks() {
    let project = need!(package("wrap"));
    let other_disk = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let (link, real) = (project.path("chart/Chart.yaml"), other_disk.path().join("Chart.yaml"));
    std::fs::copy(&link, &real).unwrap();
    std::fs::remove_file(&link).unwrap();
    symlink(&real, &link).unwrap();
    project.replace("kptfile", "0.1.0", "0.2.0");
    project.run(&["sync"]).ok();
    assert!(link.is_symlink() && std::fs::read_to_string(real).unwrap().contains("0.2.0"));
}
