//! `bump` of the dependencies beside upstream.

use super::repository::{Repository, archives, latest_entry, pod};
use super::upstream::crd;

fn publish_crds(repository: &Repository, version: &str, app_version: &str, sizes: &str) {
    repository.publish("crd", version, app_version, &[("templates/crd.yaml", &crd(sizes))]);
}

#[test]
fn charts_that_are_released_together_move_together() {
    let repository = need!(Repository::new());
    for (version, sizes) in [("1.0.0", "small, large"), ("2.0.0", "small")] {
        repository.publish("core", version, "5.0.0", &[]);
        publish_crds(&repository, version, "5.0.0", sizes);
    }
    for (name, version) in [("late", "1.0.0"), ("apart", "0.9.0"), ("apart", "2.0.0")] {
        repository.publish(name, version, "5.0.0", &[]);
    }
    let project = repository.wrap(&[("crd", "1.0.0"), ("late", "1.0.0"), ("apart", "0.9.0")], "", "");

    project.run(&["bump", "2.0.0"]).exits(1).says("no longer allows");
    project.run(&["bump", "2.0.0", "--dependency=crd=1.0.0", "--dry-run"]).ok().never_says("crd-2.0.0.tgz");
    // Renovate may begin with either of the two.
    project.replace("chart/Chart.yaml", "crd, version: 1.0.0", "crd, version: 2.0.0");
    project.run(&["bump"]).exits(1).says("core 1.0.0 -> 2.0.0 has 1 breaking change");
    project.replace("chart/Chart.yaml", "crd, version: 2.0.0", "crd, version: 1.0.0");

    let run = project.run(&["bump", "2.0.0", "--allow-breaking"]).ok();
    run.says("the late chart was released with upstream, and stays at 1.0.0").never_says("apart");
    assert_eq!(archives(project), ["apart-0.9.0.tgz", "core-2.0.0.tgz", "crd-2.0.0.tgz", "late-1.0.0.tgz"]);
    assert_eq!(latest_entry(project)[1], "Updated the crd chart from 1.0.0 to 2.0.0");
    project.run(&["sync", "--check"]).ok();
}

#[test]
fn a_crd_chart_with_versions_of_its_own_follows_the_application_or_is_listed() {
    let repository = need!(Repository::new());
    for (version, app_version) in [("1.0.0", "5.0.0"), ("1.1.0", "5.1.0"), ("1.2.0", "5.2.0")] {
        repository.publish("core", version, app_version, &[]);
    }
    for (version, app_version) in [("20.0.0", "5.0.0"), ("21.0.0", "5.1.0"), ("22.0.0", "5.3.0")] {
        publish_crds(&repository, version, app_version, "small");
    }
    let project = repository.wrap(&[("crd", "20.0.0")], "", "");
    project.run(&["bump", "1.1.0"]).ok();
    assert_eq!(archives(project), ["core-1.1.0.tgz", "crd-21.0.0.tgz"]);
    project.run(&["bump", "1.2.0"]).ok().says("stays at 21.0.0: `--dependency crd` moves it to 22.0.0");
    project.run(&["bump", "--dependency", "crd"]).ok();
    assert_eq!(archives(project), ["core-1.2.0.tgz", "crd-22.0.0.tgz"]);
}

#[test]
fn a_dependency_moves_with_its_images_and_raises_the_suffix() {
    let repository = need!(Repository::new());
    for version in ["1.0.0", "2.0.0"] {
        repository.publish("core", version, "5.0.0", &[]);
    }
    let (values, template) = ("db: {repository: up/db, tag: ''}\n", pod("db", &["db"]));
    for (version, app_version) in [("0.1.0", "5.0.0"), ("0.2.0", "7.2.0"), ("0.3.0", "7.3.0"), ("0.4.0", "7.4.0")] {
        repository.publish("db", version, app_version, &[("values.yaml", values), ("templates/pod.yaml", &template)]);
    }
    let annotations = |db: &str| {
        format!(
            "annotations:\n  bigbang.dev/applicationVersions: |\n    - Core: 5.0.0\n    - DB: {db}\n  \
             helm.sh/images: |\n    - name: db\n      image: r.example.com/db:{db}\n"
        )
    };
    let values = "db:\n  db: {repository: r.example.com/db, tag: 5.0.0}\n";
    let project = repository.wrap(&[("db", "0.1.0")], &annotations("5.0.0"), values);

    project.run(&["bump", "--dependency", "bd"]).exits(2).says("Chart.yaml has no dependency bd");
    project.run(&["bump", "--dependency", "db=9.0.0"]).exits(2).says("9.0.0");
    project.run(&["bump", "2.0.0", "--dependency", "core"]).exits(2).says("given twice");
    project.run(&["bump", "--dependency", "db=0.1.0"]).ok().says("Unchanged");
    project
        .run(&["bump", "--dependency=db=0.2.x", "--format=markdown"])
        .ok()
        .says("ours from 1.0.0-bb.1 to 1.0.0-bb.2");
    assert!(project.read("chart/Chart.yaml").ends_with(&annotations("7.2.0")));
    assert_eq!(project.yaml("chart/Chart.yaml")["appVersion"], "5.0.0");
    assert_eq!(project.read("chart/values.yaml"), values.replace("5.0.0", "7.2.0"));
    let entry = ["Updated the db chart from 0.1.0 to 0.2.0", "Updated r.example.com/db from 5.0.0 to 7.2.0"];
    assert_eq!(latest_entry(project), entry);

    // Renovate moves the entry, and may swap the archive too.
    project.replace("chart/Chart.yaml", "version: 0.2.0", "version: 0.3.0");
    project.run(&["bump"]).ok().says("following Chart.yaml");
    project.replace("chart/Chart.yaml", "version: 0.3.0", "version: 0.4.0");
    std::fs::remove_file(project.path("chart/charts/db-0.3.0.tgz")).unwrap();
    repository.vendor("db", "0.4.0");
    project.run(&["bump"]).ok();
    assert_eq!(archives(project), ["core-1.0.0.tgz", "db-0.4.0.tgz"]);
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "1.0.0-bb.4");
    assert_eq!(latest_entry(project)[0], "Updated the db chart from 0.3.0 to 0.4.0");
    project.run(&["sync", "--check"]).ok();

    project.run(&["bump", "--dependency", "upstream"]).ok();
    assert_eq!(project.yaml("chart/Chart.yaml")["version"], "2.0.0-bb.0");
}

#[test]
fn a_dependency_that_a_fork_removed_stays_removed() {
    let repository = need!(Repository::new());
    let project = &repository.project;
    for (version, condition) in [("1.0.0", "on"), ("2.0.0", "on"), ("3.0.0", "enabled")] {
        let metadata = format!(
            "apiVersion: v2\nname: core\nversion: {version}\ndependencies:\n- name: db\n  version: {version}\n  \
             condition: db.{condition}\n"
        );
        let subchart = format!("apiVersion: v2\nname: db\nversion: {version}\n");
        let new_file = format!("charts/db/notes-{version}.txt");
        let files = [("Chart.yaml", &*metadata), ("charts/db/Chart.yaml", &subchart), (&new_file, version)];
        repository.publish("core", version, "5.0.0", &files);
    }
    project.run(&["init", "core", "--repo", super::repository::URL, "--version=1.0.0", "--layout=fork"]).ok();
    project.write("chart/Chart.yaml", "apiVersion: v2\nname: core\nversion: 1.0.0\n");
    std::fs::remove_dir_all(project.path("chart/charts")).unwrap();
    project.run(&["sync"]).ok();

    project.run(&["bump", "2.0.0"]).ok().says("the dependency db stays removed");
    assert_eq!(project.read("chart/Chart.yaml"), "apiVersion: v2\nname: core\nversion: 2.0.0\n");
    assert_eq!(archives(project), [""; 0]);
    project.run(&["bump", "3.0.0"]).exits(1).says("we removed `dependencies`, and upstream changed it");
}
