//! The mistakes that come naturally, each answered with what to do instead.

use super::{crd, project, sample, sample_repository};

#[test]
fn a_version_that_was_moved_by_hand_leads_to_bump() {
    let project = need!(sample("0.1.0", &[]));
    project.replace("chart/Chart.yaml", "    version: 0.1.0", "    version: 0.2.0");
    project.run(&["sync", "--check"]).exits(1).says("Chart.yaml has moved widget-operator from 0.1.0 to 0.2.0");

    project.replace("kptfile", "version: 0.1.0", "version: 0.2.0");
    project.run(&["sync", "--check"]).exits(1).says("kptfile has moved").says("run `crdpack bump`");
    project.run(&["sync"]).ok().never_says("breaking");
    project.replace("kptfile", "version: 0.2.0", "version: 1.0.0");
    project.run(&["sync"]).ok().says("breaking change").says("`crdpack bump 1.0.0`");
}

#[test]
fn inside_the_chart_the_package_is_found() {
    let project = need!(sample("0.1.0", &[]));
    let inside = |args: &[&str]| {
        let mut command = project.command(env!("CARGO_BIN_EXE_crdpack"));
        crate::support::Run::of(command.args(args).current_dir(project.path("chart")))
    };
    inside(&["sync"]).exits(2).says("run it in the package's folder");
    inside(&["verify"]).ok();
    project.replace("chart/crds/widgets.example.com.yaml", "Namespaced", "Cluster");
    inside(&["verify"]).exits(1).says("crd-drift");
}

#[test]
fn init_says_what_it_wanted() {
    let (project, repository) = (need!(project()), sample_repository());
    let init = |flags: &[&str]| project.run(&[&["init", "widget-operator", "--repo", &repository], flags].concat());
    project.run(&["init", &repository]).exits(2).says("is a repository, not a chart");
    project.run(&["init", "widget-operator", "--repo=charts.example.com"]).exits(2).says("starts with https://");
    let index = format!("--repo={repository}/index.yaml");
    project.run(&["init", "widget-operator", &index]).exits(2).says("leave out /index.yaml");
    init(&["--suffix=bb.0"]).exits(2).says("only letters, digits and dashes");
    init(&["--set=upstream.replicaCount=3", "--layout=wrap"]).ok().says("its values go under `upstream:`");
    project.run(&["-C", "chart", "init"]).exits(2).says("this folder is a chart itself");
    assert_eq!(project.yaml("chart/values.yaml")["upstream"]["replicaCount"], 3);
}

#[test]
fn a_file_of_objects_is_not_a_chart() {
    let project = need!(project()).file("crd.yaml", crd("Widget"));
    project.run(&["verify", "crd.yaml"]).exits(2).says("verify --manifests");
}

#[test]
fn extract_leaves_the_files_of_sync_alone() {
    let project = need!(sample("0.1.0", &[]));
    let upstream = format!("{}/widget-operator-0.1.0.tgz", sample_repository());
    project.run(&["extract", &upstream, "--out=chart/crds"]).exits(2).says("--force");
    project.run(&["sync", "--check"]).ok();
    project.run(&["extract", "chart", "--out=../out"]).ok();
    assert_eq!(project.read("../out/widgets.example.com.yaml").matches("Extracted by crdpack").count(), 1);
}

#[test]
fn verify_names_conflict_markers_before_helm_meets_them() {
    let project = need!(sample("0.1.0", &["--layout=fork"]));
    project.write("chart/templates/a.yaml", "<<<<<<< ours\na: 1\n=======\na: 2\n>>>>>>> upstream\n");
    project.run(&["verify"]).exits(1).says("merge-conflict");
}

#[test]
fn outdated_lists_upstream_although_a_dependency_is_out_of_reach() {
    let project = need!(sample("0.1.0", &[]));
    let mut lock = project.yaml("kptfile.lock");
    let mut dependency = lock["upstream"].clone();
    dependency["source"]["repo"] = "../gone".into();
    lock["dependencies"] = vec![dependency].into();
    project.write("kptfile.lock", serde_saphyr::to_string(&lock).unwrap());
    project.run(&["outdated"]).ok().says("warning: cannot list the versions").says("1.0.0, 0.2.0");
    project.run(&["outdated", "--range=~9"]).ok().says("none in that range");
}

#[test]
fn an_umbrella_that_is_verified_as_a_chart_is_pointed_out() {
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: a}\nspec: {}\n";
    let project = need!(super::with_upstream(&[("templates/a.yaml", release)]));
    project
        .run(&["verify", "../upstream"])
        .ok()
        .says("renders 1 HelmRelease, whose charts were not looked at; --umbrella");
}

#[test]
fn a_crd_of_your_own_goes_to_the_keeper_as_a_source() {
    let project = need!(sample("0.1.0", &[])).file("chart/crds/mine.yaml", crd("Mine"));
    project.run(&["sync"]).ok();
    project.run(&["verify"]).ok().says("changes one of 1 CRD in crds/ needs --take-ownership");

    std::fs::remove_file(project.path("chart/crds/mine.yaml")).unwrap();
    project.write("mine/mine.yaml", crd("Mine"));
    project.replace("kptfile", "\ncrds:\n", "\ncrds:\n  sources: [{path: mine}]\n");
    project.run(&["sync"]).ok();
    project.run(&["verify"]).ok().never_says("crd-no-upgrade-path");
}

#[test]
fn values_given_to_package_are_said_not_to_reach_the_archive() {
    let project = need!(sample("0.1.0", &[]));
    let plain = project.run(&["package", "--format=json"]).ok().never_says("the archive keeps");
    let given = project.run(&["package", "--format=json", "--set=upstream.image.tag=9"]).ok().says("the archive keeps");
    assert_eq!(given.json()["sha256"], plain.json()["sha256"]);
}

#[test]
fn a_mistake_in_a_key_is_named_as_one() {
    let project = need!(sample("0.1.0", &[]));
    project.write("chart/values.schema.json", r#"{"properties": {"upstream": {}}, "additionalProperties": false}"#);
    project.run(&["verify", "--set=upstram.a=1"]).exits(2).says("correct its spelling");
    project.write("kptfile", project.read("kptfile") + "allow: []\nallow: []\n");
    project.run(&["sync"]).exits(2).says("write the key once").never_says("DuplicateKeyPolicy");
}

#[test]
fn a_misspelt_switch_is_named_when_sync_writes_it() {
    let project = need!(sample("0.1.0", &[]));
    project.replace("kptfile", "itself\n", "itself\n    replicaCount: 1\n");
    project.run(&["sync"]).ok().never_says("crds.disable");
    project.replace("kptfile", "replicaCount", "replicaCont");
    project
        .run(&["sync"])
        .ok()
        .says("in `crds.disable`, nothing reads the value `replicaCont`")
        .says("`replicaCount`?");
}

#[test]
fn offline_there_is_no_list_of_versions_to_wait_for() {
    let project = need!(sample("0.1.0", &[]));
    project.replace("kptfile", &sample_repository(), "http://127.0.0.1:1");
    project.run(&["bump", "--offline"]).exits(2).says("leave out --offline").never_says("export");
}
