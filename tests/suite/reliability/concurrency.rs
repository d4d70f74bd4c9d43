//! Runs that share a package or a cache, and a cache that has been damaged.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{CRDPACK, Files, assert_same, package, project, restore};
use crate::support::server::Server;
use crate::support::{Project, tools};

fn at_once(project: &Project, runs: &[&[&str]]) {
    std::thread::scope(|scope| {
        for args in runs {
            scope.spawn(|| project.run(args).ok());
        }
    });
}

fn sample_repository() -> Server {
    let server = Server::start();
    for name in ["index.yaml", "widget-operator-0.1.0.tgz"] {
        server.serve(
            &format!("/{name}"),
            std::fs::read(tools::repository().join("tests/repository").join(name)).unwrap(),
        );
    }
    server
}

#[test]
fn a_second_run_waits_and_then_sees_the_work_of_the_first() {
    let project = need!(package("wrap"));
    let held = std::fs::File::open(project.path("")).unwrap();
    held.lock().unwrap();
    let mut waiting = project.command(CRDPACK).arg("sync").stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(waiting.stderr.take().unwrap()).lines();
    assert!(progress.next().unwrap().unwrap().contains("Waiting for another crdpack"));
    project.replace("kptfile", "0.1.0", "0.2.0");
    held.unlock().unwrap();
    assert!(progress.any(|line| line.unwrap().contains("Synced widget-operator 0.2.0")));
    assert!(waiting.wait().unwrap().success());
}

#[test]
fn runs_at_once_on_one_package_give_what_one_gives() {
    let project = need!(package("wrap"));
    project.replace("kptfile", "0.1.0", "0.2.0");
    let before = project.snapshot("");
    at_once(&project, &[&["sync"][..]; 4]);
    at_once(&project, &[&["package"], &["sync"], &["package"], &["verify"]]);
    let together = project.snapshot("");
    restore(&project, "", &before);
    project.run(&["sync"]).ok();
    project.run(&["package"]).ok();
    assert_same(&together, &project.snapshot(""), "at once");
}

#[test]
fn packages_can_fill_one_cache_at_once() {
    let (project, server) = (need!(project()), sample_repository());
    let (url, folders) = (server.url(""), ["a", "b", "c", "d"]);
    folders.iter().for_each(|folder| std::fs::create_dir(project.path(folder)).unwrap());
    let runs = folders.map(|folder| ["-C", folder, "init", "widget-operator", "--repo", &url, "--version", "0.1.0"]);
    at_once(&project, &runs.each_ref().map(|args| &args[..]));
    folders.iter().for_each(|folder| assert_same(&project.snapshot(folder), &project.snapshot("a"), folder));
    restore(&project, "a/chart/charts", &Files::new());
    project.run(&["-C", "a", "sync", "--offline", "--locked"]).ok().never_says("damaged");
}

#[test]
fn a_damaged_cache_is_filled_again() {
    let (project, server) = (need!(project()), sample_repository());
    // A fork holds no copy of the archive that could mend the cache.
    project.run(&["init", "widget-operator", "--repo", &server.url(""), "--version", "0.1.0", "--layout", "fork"]).ok();
    project.run(&["package"]).ok();
    let (wanted, sound) = (project.snapshot(""), project.snapshot("../cache"));
    assert!(sound.keys().any(|path| path.starts_with("sha256/")));
    let damages: [fn(&mut Vec<u8>); 3] = [Vec::clear, |bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[20] ^= 1];
    for damage in damages {
        let mut cache = sound.clone();
        cache.values_mut().for_each(damage);
        restore(&project, "../cache", &cache);
        restore(&project, "dist", &Files::new());
        project.run(&["sync", "--check", "--offline"]).exits(2).says("is damaged");
        server.requests();
        project.run(&["sync", "--check"]).ok();
        project.run(&["package"]).ok();
        assert!(server.requests().iter().any(|request| request.path.ends_with(".tgz")));
        assert_same(&project.snapshot(""), &wanted, "from a damaged cache");
        project.run(&["sync", "--check", "--offline"]).ok().never_says("damaged");
    }
}
