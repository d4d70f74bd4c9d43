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

#[test]
fn a_package_with_the_first_keeper_builds_untouched_until_a_plain_sync() {
    let project = need!(project());
    write_first_format(&project, ".");
    let released = (project.snapshot("chart"), project.read("kptfile.lock"));
    for command in [&["package"][..], &["package"], &["sync", "--check", "--strict"], &["sync", "--locked"]] {
        project.run(command).ok().says("unsafe").says("crdpack sync");
        assert!(released == (project.snapshot("chart"), project.read("kptfile.lock")), "{command:?} changed it");
    }
    project.replace("chart/templates/crdpack-keeper.yaml", "until 5", "until 4");
    project.run(&["sync", "--check"]).exits(1).says("crd-drift");

    project.run(&["sync"]).ok().says("crdpack-keeper.yaml");
    assert!(project.yaml("kptfile.lock")["filesFormat"].as_u64() > Some(1));
    project.run(&["package"]).ok().never_says("unsafe");
}

#[test]
fn a_newer_format_asks_for_a_newer_crdpack() {
    let project = need!(super::sample("0.1.0", &[]));
    project.replace("kptfile.lock", "version: 1\n", "version: 2\n");
    project.run(&["sync"]).exits(2).says("upgrade crdpack");
    project.replace("kptfile.lock", "version: 2\nfilesFormat: ", "version: 1\nfilesFormat: 9");
    project.run(&["sync"]).exits(2).says("upgrade crdpack");
}
