//! A `kptfile` and a lock of each format version, as they were released, still open whole.

use super::{project, sample_repository};
use crate::support::{Project, tools};

#[test]
fn format_1_opens_and_keeps_its_pins_and_history() {
    let project = need!(project());
    for file in ["kptfile", "kptfile.lock"] {
        project.write(
            file,
            std::fs::read(tools::repository().join("tests/formats/1").join(format!("{file}.yaml"))).unwrap(),
        );
    }
    project.exec("cp", &["-r", &sample_repository(), "../repository"]).ok();
    let released = project.yaml("kptfile.lock");
    project.run(&["sync"]).ok();
    let lock = project.yaml("kptfile.lock");
    assert_eq!([&lock["upstream"], &lock["crds"]], [&released["upstream"], &released["crds"]]);
    project.run(&["package"]).ok();
}

/// The package that the first release made of that `kptfile`, in `folder`.
pub fn write_first_format(project: &Project, folder: &str) {
    let released = tools::repository().join("tests/formats/1");
    let mut files = project.snapshot(released.join("synced").to_str().unwrap());
    files.insert("kptfile".to_owned(), std::fs::read(released.join("kptfile.yaml")).unwrap());
    for (path, bytes) in files {
        project.write(&format!("{folder}/{}", path.replace("lock.yaml", "lock")), bytes);
    }
    project.exec("cp", &["-r", &sample_repository(), &format!("{folder}/../repository")]).ok();
}

/// A package of the sample operator with the second keeper, in `folder`: a stripped wrapper, or an edited fork.
pub fn write_second_format(project: &Project, folder: &str, layout: &str) {
    let released = tools::repository().join("tests/formats/2").join(layout);
    for (path, bytes) in project.snapshot(released.to_str().unwrap()) {
        let path = if path.starts_with("kptfile") { path.trim_end_matches(".yaml") } else { &path };
        project.write(&format!("{folder}/{path}"), bytes);
    }
    project.exec("cp", &["-r", &sample_repository(), &format!("{folder}/../repository")]).ok();
}

#[test]
fn a_package_with_an_old_keeper_stops_until_one_sync_that_keeps_what_it_had() {
    for format in ["first", "wrap", "fork"] {
        let project = need!(project());
        match format {
            "first" => write_first_format(&project, "."),
            layout => write_second_format(&project, ".", layout),
        }
        let (released, old_lock) = (project.snapshot(""), project.yaml("kptfile.lock"));
        for command in [&["package"][..], &["sync", "--check"], &["sync", "--locked"]] {
            project.run(command).exits(1).says("older keeper").says("run `crdpack sync`");
            assert!(released == project.snapshot(""), "{command:?} changed it");
        }
        project.run(&["sync"]).ok();
        let lock = project.yaml("kptfile.lock");
        for key in ["layout", "upstream", "crds"] {
            assert_eq!(lock[key], old_lock[key], "{format}");
        }
        let is_generated = |path: &String| old_lock["files"].get(path).is_some() || path == "kptfile.lock";
        let files = project.snapshot("");
        for (path, bytes) in released.iter().filter(|(path, _)| !is_generated(path)) {
            // A template with CRDs is now behind a stand-in, and the CRDs' subchart may have a condition.
            let is_kept = files.values().any(|now| now == bytes) || path == "chart/Chart.yaml";
            assert!(is_kept, "{format}: {path} has changed");
        }
        project.run(&["sync", "--check"]).ok();
        project.run(&["package"]).ok();
    }
}

#[test]
fn an_old_package_with_no_keeper_builds_untouched() {
    let project = need!(super::with_upstream(&[]));
    project.run(&["init", "../upstream", "--layout=wrap"]).ok();
    project.replace("kptfile.lock", "version: 2\n", "version: 1\nfilesFormat: 2\n");
    let released = project.read("kptfile.lock");
    for command in [&["package"][..], &["sync", "--check"], &["sync", "--locked"]] {
        project.run(command).ok();
    }
    assert_eq!(project.read("kptfile.lock"), released);
}

#[test]
fn a_newer_format_asks_for_a_newer_crdpack() {
    let project = need!(super::sample("0.1.0", &[]));
    project.replace("kptfile.lock", "version: 2\n", "version: 3\n");
    project.run(&["sync"]).exits(2).says("upgrade crdpack");
}
