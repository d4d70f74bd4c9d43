//! `bump` to a release that has moved, or has rearranged its CRDs, dependencies or images.

use super::repository::{Repository, URL, archives, latest_entry, pod};
use super::upstream::crd;
use crate::support::yaml_documents;

#[test]
fn it_follows_chart_yaml_to_a_new_repository() {
    let repository = need!(Repository::new());
    repository.publish("core", "2.0.0", "5.0.0", &[]);
    let [old, new] = ["../repo", "../moved"].map(|folder| repository.project.path(folder));
    std::fs::rename(&old, &new).unwrap();
    repository.publish("core", "1.0.0", "5.0.0", &[]);
    repository.wrap(&[], "", "");
    let mirrors = format!("{URL}={},https://moved.example.com={}", old.display(), new.display());
    let project = repository.project.env("CRDPACK_MIRRORS", mirrors);

    project.replace("chart/Chart.yaml", "core, version: 1.0.0", "core, version: 2.0.0");
    project.replace("chart/Chart.yaml", URL, "https://moved.example.com");
    project.run(&["bump", "--follow"]).ok();
    assert_eq!(archives(&project), ["core-2.0.0.tgz"]);
    assert_eq!(project.yaml("kptfile")["upstream"]["repo"], "https://moved.example.com");
    assert_eq!(latest_entry(&project)[1], "The core chart now comes from https://moved.example.com");
    project.run(&["sync", "--check"]).ok();
}

#[test]
fn a_wrapper_may_list_upstream_in_requirements_yaml() {
    let repository = need!(Repository::new());
    for version in ["1.0.0", "2.0.0"] {
        repository.publish("core", version, "5.0.0", &[]);
    }
    let project = &repository.project;
    let requirements = |version: &str| {
        format!("dependencies:\n- {{name: core, version: {version}, repository: \"{URL}\", alias: upstream}}\n")
    };
    project.write("chart/Chart.yaml", "apiVersion: v1\nname: ours\nversion: 1.0.0-bb.1\n");
    project.write("chart/requirements.yaml", requirements("1.0.0"));
    project.write("chart/values.yaml", "upstream: {}\n");
    repository.vendor("core", "1.0.0");
    project.run(&["init"]).ok();
    project.run(&["sync"]).ok();

    project.write("chart/requirements.yaml", requirements("2.0.0"));
    project.run(&["sync", "--check"]).exits(1).says("requirements.yaml has moved core from 1.0.0 to 2.0.0");
    project.write("chart/requirements.yaml", requirements("1.0.0"));
    project.run(&["bump", "2.0.0"]).ok();
    assert_eq!(archives(project), ["core-2.0.0.tgz"]);
    assert_eq!(project.read("chart/requirements.yaml"), requirements("2.0.0"));
    assert!(project.yaml("chart/Chart.yaml")["dependencies"].is_null());
}

#[test]
fn crds_behind_a_new_switch_stay_in_the_package() {
    for layout in ["--location=chart", "--layout=wrap"] {
        let repository = need!(Repository::new());
        let behind =
            |value: &str, more: &str| format!("{{{{ if .Values.{value} }}}}\n{}{more}{{{{ end }}}}\n", crd("small"));
        let map = "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: more}\n";
        repository.publish("core", "1.0.0", "5.0.0", &[("crds/crd.yaml", &crd("small"))]);
        for (version, value, more) in [("2.0.0", "crds.enabled", ""), ("3.0.0", "installCRDs", map)] {
            let values = "crds: {enabled: false}\ninstallCRDs: false\n";
            repository.publish(
                "core",
                version,
                "5.0.0",
                &[("templates/crd.yaml", &behind(value, more)), ("values.yaml", values)],
            );
        }
        let project = &repository.project;
        project.run(&["init", "core", "--repo", URL, "--version=1.0.0", layout]).ok();

        // This switch makes another object too, which is for the maintainer to accept.
        let before = project.snapshot("");
        project.run(&["bump", "3.0.0", "--allow-breaking"]).exits(2).says("only with installCRDs=true");
        assert_eq!(project.snapshot(""), before);

        project.run(&["bump", "2.0.0"]).ok().says("crds.enabled=true").never_says("crd-removed");
        let rendered = yaml_documents(&project.exec("helm", &["template", "chart", "--include-crds"]).ok().stdout);
        assert!(rendered.iter().any(|it| it["spec"] == yaml_documents(&crd("small"))[0]["spec"]), "{layout}");
        project.run(&["sync", "--check"]).ok();
    }
}

#[test]
fn a_clash_over_one_version_marks_one_line() {
    let repository = need!(Repository::new());
    let entry =
        |name: &str, version: &str| format!("  - name: {name}\n    version: {version}\n    repository: {URL}\n");
    for (name, version) in [("db", "1.0.0"), ("db", "1.1.0"), ("ours", "1.0.0"), ("theirs", "1.0.0")] {
        repository.publish(name, version, "1", &[]);
    }
    let head = |version: &str| format!("apiVersion: v2\nname: core\nversion: {version}\ndependencies:\n");
    let project = &repository.project;
    project.write("../upstream-1.0.0/Chart.yaml", head("1.0.0") + &entry("db", "1.0.0"));
    project.write("../upstream-2.0.0/Chart.yaml", head("2.0.0") + &entry("db", "1.2.0") + &entry("theirs", "1.0.0"));
    project.run(&["init", "../upstream-1.0.0", "--layout=fork"]).ok();
    project.write("chart/Chart.yaml", head("1.0.0") + &entry("db", "1.1.0") + &entry("ours", "1.0.0"));
    project.run(&["sync"]).ok();

    project.run(&["bump", "2.0.0"]).exits(1).says("merge-conflict");
    let marked = "<<<<<<< ours\n    version: 1.1.0\n||||||| original\n    version: 1.0.0\n=======\n    version: 1.2.0\n>>>>>>> theirs\n";
    let text = project.read("chart/Chart.yaml");
    let settled = yaml_documents(&text.replace(marked, "    version: 1.2.0\n")).remove(0);
    let names: Vec<_> = settled["dependencies"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["db", "ours", "theirs"], "{text}");
}

#[test]
fn a_tag_is_not_compared_with_the_default_of_another_image() {
    let repository = need!(Repository::new());
    for (version, tag) in [("1.0.0", "1.36.0"), ("2.0.0", "1.37.0")] {
        let values =
            format!("init: {{repository: up/busybox, tag: {tag}}}\nproxy: {{repository: up/nginx, tag: {tag}}}\n");
        repository.publish(
            "core",
            version,
            "5.0.0",
            &[("values.yaml", &values), ("templates/pod.yaml", &pod("core", &["init", "proxy"]))],
        );
    }
    let values = "upstream:\n  init: {repository: r.example.com/ubi9, tag: '9.5'}\n  proxy: {repository: r.example.com/nginx-fips, tag: 1.35.0}\n";
    let run = repository.wrap(&[], "", values).run(&["bump", "--format=json"]).ok();
    let left = "r.example.com/nginx-fips has the tag 1.35.0, and upstream's default moves from 1.36.0 to 1.37.0";
    assert_eq!(run.json()["bump"]["left"], serde_json::json!([left]));
}

#[test]
fn a_tag_beside_a_registry_is_that_of_the_images_declared_there() {
    let repository = need!(Repository::new());
    repository.publish("core", "1.0.0", "5.0.0", &[("values.yaml", "defaults: {image: pilot, tag: ''}\n")]);
    let declared = |tag: &str| {
        let entry =
            |name: &str, tag: &str| format!("    - name: {name}\n      image: r.example.com/mesh/{name}:{tag}\n");
        format!(
            "annotations:\n  helm.sh/images: |\n{}{}{}",
            entry("pilot", tag),
            entry("proxy", tag),
            entry("tool", "1.0")
        )
    };
    let values = "upstream:\n  global: {hub: r.example.com/mesh, tag: 5.0.0}\n";
    let project = repository.wrap(&[], &declared("5.0.0"), values);
    project.run(&["bump", "--image=pilot=5.0.1"]).ok();
    assert_eq!(project.read("chart/values.yaml"), values.replace("5.0.0", "5.0.1"));
    assert!(project.read("chart/Chart.yaml").ends_with(&declared("5.0.1")));
}
