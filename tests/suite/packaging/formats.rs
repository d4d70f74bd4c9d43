//! A `kptfile` and a lock of each format version, as they were released, still open whole.

use super::{project, sample_repository};
use crate::support::tools;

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

#[test]
fn a_newer_format_asks_for_a_newer_crdpack() {
    let project = need!(super::sample("0.1.0", &[]));
    project.replace("kptfile.lock", "version: 1\n", "version: 2\n");
    project.run(&["sync"]).exits(2).says("upgrade crdpack");
}
