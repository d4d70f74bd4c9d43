//! What a sync writes, spares and reports.

use super::{crd, crd_files, package, project, sample, sample_repository, with_upstream};
use crate::support::server::Server;
use crate::support::tools;

const WIDGETS: &str = "chart/crds/widgets.example.com.yaml";
const GADGETS: &str = "chart/crds/gadgets.example.com.yaml";

#[test]
fn a_second_sync_changes_nothing() {
    for layout in ["wrap", "fork"] {
        let project = need!(sample("0.2.0", &["--layout", layout]));
        let before = project.snapshot("");
        std::fs::remove_dir_all(project.path("../cache")).unwrap();
        project.run(&["sync", "--locked"]).ok().says("Unchanged");
        project.run(&["sync", "--check"]).ok();
        assert_eq!(project.snapshot(""), before);
    }
}

#[test]
fn check_names_an_edited_or_deleted_crd_and_writes_nothing() {
    let project = need!(sample("0.2.0", &[]));
    let synced = project.snapshot("");
    project.replace(WIDGETS, "minimum: 1", "minimum: 2");
    std::fs::remove_file(project.path(GADGETS)).unwrap();
    let broken = project.snapshot("");
    for command in [&["sync", "--check"][..], &["verify"], &["package"]] {
        let run = project.run(&[command, &["--format=json"]].concat()).exits(1).says(WIDGETS).says(GADGETS);
        assert_eq!(run.findings("crd-drift").len(), 2);
        assert_eq!(project.snapshot(""), broken);
    }
    project.run(&["sync"]).ok().says("edits to it are undone");
    assert_eq!(project.snapshot(""), synced);
}

#[test]
fn a_new_version_moves_all_that_follows_and_spares_what_is_not_ours() {
    let project = need!(sample("0.2.0", &["--suffix", "bb"]));
    project.write("chart/crds/mine.yaml", crd("Mine"));
    project.replace("chart/Chart.yaml", "dependencies:", "# why we wrap it\ndependencies:");
    project.replace("kptfile", "version: 0.2.0", "version: 0.1.0");
    project.run(&["sync", "--locked"]).exits(2).says("kptfile.lock is out of date");
    project.run(&["sync"]).ok().says(GADGETS);

    assert_eq!(crd_files(&project, "chart/crds"), ["mine", "widgets.example.com"]);
    assert_eq!(project.snapshot("chart/charts").into_keys().collect::<Vec<_>>(), ["widget-operator-0.1.0.tgz"]);
    let chart = project.yaml("chart/Chart.yaml");
    assert_eq!(
        [&chart["version"], &chart["appVersion"], &chart["dependencies"][0]["version"]],
        ["0.1.0-bb.0", "0.1.0", "0.1.0"]
    );
    assert!(project.read("chart/Chart.yaml").contains("# why we wrap it"));

    project.replace("chart/Chart.yaml", "0.1.0-bb.0", "0.1.0-bb.4");
    assert_eq!(package(&project), "dist/widget-operator-0.1.0-bb.4.tgz");
}

#[test]
fn a_file_of_the_users_is_replaced_only_when_asked() {
    let project = need!(sample("0.1.0", &[]));
    project.write(GADGETS, crd("Gadget"));
    project.replace("kptfile", "version: 0.1.0", "version: 0.2.0");
    let before = project.snapshot("");
    project.run(&["sync"]).exits(2).says(GADGETS).says("--force");
    assert_eq!(project.snapshot(""), before);
    project.run(&["sync", "--force"]).ok();
    assert!(project.read(GADGETS).contains("crdpack.dev/digest"));

    project.replace(GADGETS, "scope: Namespaced", "scope: Cluster");
    project.replace("kptfile", "version: 0.2.0", "version: 0.1.0");
    project.run(&["sync"]).exits(2).says("has edits that removing it would lose");
}

#[test]
fn a_kptfile_alone_gives_the_same_package_as_init() {
    let (initialised, bare) = (need!(sample("0.2.0", &[])), need!(project()));
    ["kptfile", ".gitignore"].iter().for_each(|file| bare.write(file, initialised.read(file)));
    bare.run(&["package"]).exits(1).says("crdpack sync");
    bare.run(&["sync"]).ok();
    assert_eq!(bare.snapshot(""), initialised.snapshot(""));

    std::fs::remove_file(bare.path("kptfile.lock")).unwrap();
    bare.run(&["sync"]).ok();
    assert_eq!(bare.snapshot(""), initialised.snapshot(""));
}

#[test]
fn a_default_package_is_made_again_from_its_lock_unless_init_gave_it_values() {
    for (flags, is_rebuilt) in [(&[][..], true), (&["--location=subchart"], true), (&["--set=replicaCount=2"], false)] {
        let project = need!(project());
        project.run(&[&["init", "widget-operator", "--repo", &super::sample_repository()], flags].concat()).ok();
        let whole = project.snapshot("");
        std::fs::remove_dir_all(project.path("chart")).unwrap();
        project.run(&["sync", "--locked"]).exits(i32::from(!is_rebuilt));
        assert_eq!(project.snapshot("") == whole, is_rebuilt);
    }
}

#[test]
fn the_location_can_change_unless_that_drops_protection() {
    let project = need!(sample("0.2.0", &[]));
    let in_chart = project.snapshot("");
    project.replace("kptfile", "location: chart", "location: subchart");
    project.run(&["sync"]).ok();
    assert!(!project.path("chart/crds").exists());
    assert_eq!(crd_files(&project, "chart/charts/crdpack-crds/crds").len(), 2);
    project.replace("kptfile", "location: subchart", "location: chart");
    project.run(&["sync"]).ok();
    assert_eq!(project.snapshot(""), in_chart);

    project.replace("kptfile", "location: chart", "location: in-place");
    project.run(&["sync"]).exits(2).says("an uninstall would delete").says("crdpack preflight");
    project.replace("chart/values.yaml", "  crds:\n", "  crds:\n    annotations: {helm.sh/resource-policy: keep}\n");
    project.run(&["sync"]).ok();
    assert_eq!(project.yaml("chart/values.yaml")["upstream"]["crds"]["install"], true);
    assert!(!project.path("chart/crds").exists());
}

#[test]
fn a_fork_keeps_its_edits_and_moves_only_by_a_merge() {
    let project = need!(sample("0.1.0", &["--layout", "fork"]));
    assert!(project.read("chart/values.yaml").contains("  install: true\n  annotations: {}\n"));
    project.replace("chart/values.yaml", "replicaCount: 1", "replicaCount: 3");
    let edited = project.snapshot("chart");
    project.run(&["sync"]).ok();
    assert!(project.snapshot("chart") == edited);
    project.replace("kptfile", "version: 0.1.0", "version: 0.2.0");
    project.run(&["sync"]).exits(2).says("crdpack bump 0.2.0");
}

#[test]
fn a_forks_static_crds_get_the_keeper_and_an_unstripped_wrappers_stay() {
    let project = need!(with_upstream(&[("crds/all.yaml", &format!("{}---\n{}", crd("Widget"), crd("Gadget")))]));
    for (layout, files) in [("fork", &["gadgets.example.com", "widgets.example.com"][..]), ("wrap", &[])] {
        project.write(&format!("{layout}/.keep"), "");
        project.run(&["-C", layout, "init", "../../upstream", "--no-strip", "--layout", layout]).ok();
        assert_eq!(crd_files(&project, &format!("{layout}/chart/crds")), files);
        assert_eq!(project.yaml(&format!("{layout}/kptfile.lock"))["crds"].as_object().unwrap().len(), 2);
    }
}

#[test]
fn both_helms_accept_chart_lock() {
    let (helms, server) = (need!(tools::helms()), Server::start());
    for file in ["index.yaml", "widget-operator-0.2.0.tgz"] {
        server.serve(&format!("/{file}"), std::fs::read(format!("{}/{file}", sample_repository())).unwrap());
    }
    for helm in helms {
        let project = need!(project());
        project
            .run(&[
                "init",
                "widget-operator",
                "--repo",
                &server.url(""),
                "--version",
                "0.2.0",
                "--layout=wrap",
                "--location",
                "subchart",
            ])
            .ok();
        project.exec(&helm, &["repo", "add", "sample", &server.url("")]).ok();
        project.exec(&helm, &["dependency", "build", "chart"]).ok();
        project.run(&["sync", "--check"]).ok();
        project.replace("chart/Chart.yaml", "alias: upstream", "alias: other");
        project.exec(&helm, &["dependency", "build", "chart"]).exits(1).says("out of sync");
    }
}
