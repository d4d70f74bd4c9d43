//! Another copy of a pinned chart in `chart/charts`, which Helm would render.

use super::repository::{Repository, URL, archives};

#[test]
fn a_copy_beside_a_pinned_chart_is_refused() {
    let repository = need!(Repository::new());
    for (name, version) in [("core", "0.9.0"), ("core", "1.0.0"), ("db", "3.0.0")] {
        repository.publish(name, version, "5.0.0", &[]);
    }
    let project = repository.wrap(&[("db", "3.0.0")], "", "");
    let copies = [
        "tar -xzf core-1.0.0.tgz",
        "tar -xzf db-3.0.0.tgz",
        "cp core-1.0.0.tgz z.tgz",
        "cp ../../../repo/core-0.9.0.tgz .",
    ];
    for copy in copies {
        project.exec("sh", &["-c", &format!("cd chart/charts && {copy}")]).ok();
        project.run(&["package"]).exits(1).says("pin-mismatch");
        project.run(&["sync"]).exits(2).says("Helm would render it");
        project.run(&["sync", "--force"]).ok();
        assert_eq!(archives(project), ["core-1.0.0.tgz", "db-3.0.0.tgz"], "{copy}");
    }
    project.write("chart/charts/own/Chart.yaml", "apiVersion: v2\nname: own\nversion: 1.0.0\n");
    project.run(&["sync"]).ok();
}

#[test]
fn a_fork_refuses_a_copy_of_upstream_or_of_its_subchart() {
    let repository = need!(Repository::new());
    repository.publish("db", "2.0.0", "5.0.0", &[]);
    repository.publish("core", "0.9.0", "5.0.0", &[]);
    repository.publish(
        "core",
        "1.0.0",
        "5.0.0",
        &[("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 3.0.0\n")],
    );
    let project = &repository.project;
    project.run(&["init", "core", "--repo", URL]).ok();
    for (name, version) in [("core", "0.9.0"), ("db", "2.0.0")] {
        repository.vendor(name, version);
        project.run(&["sync", "--check"]).exits(1).says(&format!("{name}-{version}.tgz"));
        project.run(&["sync", "--force"]).ok();
        assert_eq!(archives(project), ["db/Chart.yaml"]);
    }
}
