//! Many packages in one call.

use serde_json::json;

use super::{project, sample_repository};
use crate::support::Project;

fn fleet() -> Option<Project> {
    let project = project()?.file("other/Kptfile", "apiVersion: kpt.dev/v1\n");
    for (folder, version) in [("apps/a", "0.1.0"), ("apps/b", "0.2.0"), ("c", "1.0.0")] {
        project.write(&format!("{folder}/.keep"), "");
        project
            .run(&["-C", folder, "init", "widget-operator", "--repo", &sample_repository(), "--version", version])
            .ok();
    }
    Some(project)
}

#[test]
fn list_feeds_a_matrix() {
    let listed = need!(fleet()).run(&["list", "--format=json"]).ok().json();
    assert_eq!(listed["packages"].as_array().unwrap().len(), 3);
    assert_eq!(
        listed["packages"][1],
        json!({"path": "apps/b", "name": "widget-operator", "version": "0.2.0", "upstream": "0.2.0", "layout": "fork"})
    );
}

#[test]
fn list_names_every_package_that_it_cannot_read_and_still_lists_all() {
    let project = need!(fleet());
    project.replace("apps/a/kptfile", "layout:", "layuot:");
    project.write("c/kptfile.lock", "a: [");
    let run = project.run(&["list", "--format=json"]).exits(2).says("could not read 2 of 3 packages");
    let unread = run.findings("package-unverified");
    assert_eq!(unread.iter().map(|finding| &finding["package"]).collect::<Vec<_>>(), ["apps/a", "c"]);
    let listed = &run.json()["packages"];
    assert_eq!([&listed[0]["path"], &listed[1]["name"], &listed[2]["path"]], ["apps/a", "widget-operator", "c"]);
}

#[test]
fn one_report_covers_all_and_one_failure_stops_no_other() {
    let project = need!(fleet());
    std::fs::remove_file(project.path("apps/b/chart/crds/gadgets.example.com.yaml")).unwrap();
    let drift = project.run(&["sync", "--check", "--format=json"]).exits(1).findings("crd-drift");
    assert_eq!(drift.iter().map(|finding| &finding["package"]).collect::<Vec<_>>(), ["apps/b"]);
    project.run(&["sync", "--all"]).ok();

    project.replace("apps/a/kptfile", "layout:", "layuot:");
    let run = project.run(&["package", "--format=json"]).exits(2);
    assert_eq!(run.findings("package-unverified")[0]["package"], "apps/a");
    assert!(
        project.path("apps/b/dist/widget-operator-0.2.0.tgz").exists()
            && project.path("c/dist/widget-operator-1.0.0.tgz").exists()
    );
}

#[test]
fn verify_and_outdated_cover_all_too() {
    let project = need!(fleet());
    let outdated = project.run(&["outdated", "--format=json"]).ok().json();
    let newer = |package: &serde_json::Value| package["charts"][0]["newer"].as_array().unwrap().len();
    assert_eq!(outdated["packages"].as_array().unwrap().iter().map(newer).collect::<Vec<_>>(), [2, 1, 0]);

    project.run(&["verify"]).ok().says("apps/a").says("apps/b");
    std::fs::remove_file(project.path("c/chart/crds/gadgets.example.com.yaml")).unwrap();
    assert_eq!(project.run(&["verify", "--all", "--format=json"]).exits(1).findings("crd-drift")[0]["package"], "c");
    project.run(&["verify", "apps/a"]).ok().never_says("apps/b");
}
