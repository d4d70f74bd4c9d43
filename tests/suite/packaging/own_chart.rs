//! Adopting a chart that has no upstream, or whose dependencies are folders.

use serde_json::json;

use crate::diff::repository::{Repository, URL, archives};
use crate::diff::upstream::{crd, write_chart};
use crate::support::{Project, tools};

#[test]
fn a_chart_with_no_upstream_is_a_package() {
    let repository = need!(Repository::new());
    let project = &repository.project;
    for version in ["3.0.0", "3.1.0"] {
        repository.publish("db", version, "7.0.0", &[]);
    }
    write_chart(project, "chart", "1.0.0", "small");
    let dependency = format!("dependencies:\n- {{name: db, version: 3.0.0, repository: \"{URL}\"}}\n");
    project.write("chart/Chart.yaml", project.read("chart/Chart.yaml") + &dependency);
    repository.vendor("db", "3.0.0");
    let before = project.snapshot("chart");

    project.run(&["init", "widget.tgz", "--layout=own", "-C", "../home"]).exits(2).says("no upstream");
    let run = project.run(&["init", "--format=json"]).ok().says("a chart of your own");
    assert_eq!(run.json()["upstream"], json!(null));
    project.run(&["sync"]).ok();
    assert!(before.iter().all(|(path, bytes)| project.snapshot("chart")[path] == *bytes));
    assert_eq!(project.yaml("kptfile.lock")["crds"]["widgets.example.com"]["installedFrom"], "templates/crd.yaml");
    project.run(&["package"]).ok();
    assert_eq!(project.read("dist/widget-1.0.0.images.txt"), "example.com/widget:v1.0.0\n");
    assert_eq!(project.run(&["outdated", "--format=json"]).ok().json()["charts"][0]["latest"], "3.1.0");
    project.run(&["list"]).ok().says("own");

    project.run(&["bump"]).ok().says("nothing has moved");
    project.run(&["bump", "2.0.0"]).exits(2).says("no upstream");
    project.run(&["bump", "--dependency=db", "--app-version=1.2.0"]).ok();
    let metadata = project.yaml("chart/Chart.yaml");
    assert_eq!([&metadata["version"], &metadata["appVersion"]], ["1.0.1", "v1.2.0"]);
    assert_eq!(archives(project), ["db-3.1.0.tgz"]);
    project.run(&["sync", "--check"]).ok();

    project.replace("kptfile", "layout: own", "");
    project.run(&["sync"]).exits(2).says("either `upstream` or `layout: own`");
}

#[test]
fn its_crds_move_on_request() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    write_chart(&project, "chart", "1.0.0", "small");
    for command in [&["init", "--location=chart"][..], &["sync"], &["package", "--strict"]] {
        project.run(command).ok();
    }
    assert!(project.read("chart/crds/widgets.example.com.yaml").contains("small"));
    assert_eq!(project.yaml("chart/values.yaml")["installCRDs"], false);
}

#[test]
fn a_folder_that_helm_vendored_is_adopted_and_stays_editable() {
    for (alias, layout) in [("", "own"), (", alias: upstream", "wrap")] {
        let project = Project::new().helm(&need!(tools::program("helm")));
        let entry = format!("{{name: op-crds, version: 1.0.0, repository: \"file://op-crds\"{alias}}}");
        project.write(
            "chart/Chart.yaml",
            format!("apiVersion: v2\nname: op\nversion: 1.0.0-bb.0\ndependencies: [{entry}]\n"),
        );
        project.write(
            "chart/op-crds/Chart.yaml",
            "apiVersion: v2\nname: op-crds\nversion: 1.0.0\ndescription: \"quoted\"\n",
        );
        project.write("chart/op-crds/templates/crd.yaml", crd("small"));
        project.exec("helm", &["dependency", "update", "chart", "--skip-refresh"]).ok();
        for command in ["init", "sync", "package"] {
            project.run(&[command]).ok();
        }
        assert_eq!(project.yaml("kptfile")["layout"], layout);
        if layout == "own" {
            project.replace("chart/op-crds/templates/crd.yaml", "small", "small, large");
            project.run(&["package"]).exits(1).says("run `crdpack sync`");
            project.run(&["sync"]).ok();
            project.exec("helm", &["template", "chart"]).ok().says("small, large");
        }
    }
}
