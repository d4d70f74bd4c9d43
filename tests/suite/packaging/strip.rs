//! `crds.strip`: CRDs that no value turns off.

use serde_json::{Value, json};

use super::{behind, crd, crd_files, crd_names, package, rendered, with_upstream};
use crate::support::{Project, tools, yaml_documents};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n";
const ARCHIVE: &str = "chart/charts/demo-1.0.0.tgz";

fn subchart(name: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
}

/// Upstream has a CRD in each place where one can be.
fn everywhere() -> Option<Project> {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": [yaml_documents(&crd("Nut"))[0], yaml_documents(&MAP.replace("settings", "listed"))[0]]});
    let mixed = format!(
        "{{{{- define \"demo.size\" }}}}large{{{{ end }}}}\n{}---\n{MAP}data: {{size: {{{{ include \"demo.size\" . }}}} }}\n",
        crd("Cog")
    );
    let dependencies =
        "dependencies:\n- {name: inner, version: 1.0.0}\n- {name: extra, version: 1.0.0, condition: extra.enabled}\n";
    let project = with_upstream(&[
        ("Chart.yaml", &(subchart("demo") + dependencies)),
        ("values.yaml", "extra: {enabled: false}\n"),
        ("crds/all.yaml", &[crd("Widget"), crd("Gadget")].join("---\n")),
        ("templates/bolt.yaml", &crd("Bolt")),
        ("templates/deep/mixed.yaml", &mixed),
        ("templates/list.yaml", &format!("{list:#}")),
        ("charts/extra/Chart.yaml", &subchart("extra")),
        ("charts/extra/crds/a.yaml", &crd("Extra")),
        ("charts/extra/templates/a.yaml", &MAP.replace("settings", "extra")),
        ("../inner/Chart.yaml", &subchart("inner")),
        ("../inner/crds/a.yaml", &crd("Inner")),
    ])?;
    project.exec(tools::program("helm")?, &["package", "../inner", "-d", "../upstream/charts"]).ok();
    Some(project)
}

fn moved(project: &Project) -> Vec<String> {
    crd_files(project, "chart/crds").iter().map(|name| name.replace("s.example.com", "")).collect()
}

fn other_names(objects: &[Value]) -> Vec<&Value> {
    objects.iter().filter(|it| it["kind"] == "ConfigMap").map(|it| &it["metadata"]["name"]).collect()
}

#[test]
fn every_crd_moves_and_nothing_else_changes() {
    for layout in ["wrap", "fork"] {
        let project = need!(everywhere());
        project.run(&["init", "../upstream", "--layout", layout]).ok().says("6 CRDs moved").never_says("stay in place");
        assert_eq!(moved(&project), ["bolt", "cog", "gadget", "inner", "nut", "widget"], "{layout}");
        project.run(&["sync", "--check"]).ok();
        project.run(&["sync"]).ok().says("Unchanged");
        project.run(&["package", "--strict"]).ok();
        for helm in need!(tools::helms()) {
            let objects = rendered(&project, &helm, &package(&project), &[]);
            assert_eq!(crd_names(&objects).len(), 6, "{layout}");
            assert_eq!(other_names(&objects), ["settings", "listed"], "{layout}");
            assert!(objects.iter().any(|it| it["data"]["size"] == "large"));
            project.exec(&helm, &["lint", "chart"]).ok();
        }
    }
}

#[test]
fn a_kptfile_without_the_line_means_what_it_meant_and_is_told() {
    let project = need!(everywhere());
    project.run(&["init", "../upstream", "--no-strip", "--layout=wrap"]).ok();
    assert!(moved(&project).is_empty() && !project.read("kptfile.lock").contains("stripped"));
    project.run(&["verify"]).ok().says("add `strip: true` under `crds:`");
    project.replace("kptfile", "crds:\n", "crds:\n  strip: true\n");
    project.run(&["sync"]).ok();
    project.run(&["verify", "--strict"]).ok();
}

#[test]
fn a_clean_switch_leaves_the_archive_untouched() {
    let project = need!(with_upstream(&[
        ("values.yaml", "installCRDs: true\n"),
        ("templates/a.yaml", &behind(".Values.installCRDs", &crd("Bolt")))
    ]));
    project.run(&["init", "../upstream", "--layout=wrap"]).ok();
    let lock = project.yaml("kptfile.lock");
    assert_eq!((moved(&project), &lock["files"][ARCHIVE]), (vec!["bolt".to_owned()], &lock["upstream"]["sha256"]));
}

#[test]
fn the_archive_is_reproducible_recorded_and_builds_in_a_fresh_clone() {
    let (project, again) = (need!(everywhere()), need!(super::project()));
    let helm = need!(tools::program("helm"));
    project.exec(&helm, &["package", "../upstream", "-d", "../repository"]).ok();
    let source = project.path("../repository/demo-1.0.0.tgz");
    [&project, &again].iter().for_each(|it| drop(it.run(&["init", source.to_str().unwrap(), "--layout=wrap"]).ok()));
    assert!(project.snapshot("") == again.snapshot(""));

    let lock = project.yaml("kptfile.lock");
    let recorded = &lock["stripped"]["archives"]["charts/demo-1.0.0.tgz"];
    assert_eq!([&recorded["upstream"], &recorded["ours"]], [&lock["upstream"]["sha256"], &lock["files"][ARCHIVE]]);
    assert_ne!(recorded["upstream"], recorded["ours"]);
    assert_eq!(
        lock["stripped"]["files"]["charts/upstream/templates/bolt.yaml"]["removed"],
        json!(["bolts.example.com"])
    );

    std::fs::remove_file(source).unwrap();
    std::fs::remove_dir_all(again.path("../cache")).unwrap();
    again.run(&["sync", "--check", "--offline"]).ok();
    let sbom = again.read(&package(&again).replace(".tgz", ".cdx.json"));
    for fact in
        [recorded["upstream"].as_str().unwrap(), recorded["ours"].as_str().unwrap(), "charts/upstream/crds/all.yaml"]
    {
        assert!(sbom.contains(fact), "{fact}");
    }
}

#[test]
fn with_the_original_archive_back_the_chart_refuses_to_render_until_sync() {
    let (project, helms) = (need!(everywhere()), need!(tools::helms()));
    project.exec(&helms[0], &["package", "../upstream", "-d", "../repository"]).ok();
    project.run(&["init", "../repository/demo-1.0.0.tgz", "--layout=wrap"]).ok();
    let before = project.snapshot("");
    std::fs::copy(project.path("../repository/demo-1.0.0.tgz"), project.path(ARCHIVE)).unwrap();
    for helm in &helms {
        project.exec(helm, &["template", "chart"]).exits(1).says("Run `crdpack sync`");
    }
    project.run(&["package"]).exits(1);
    project.run(&["sync"]).ok().never_says("warning");
    assert!(project.snapshot("") == before);
}

#[test]
fn a_bump_follows_renovate_though_the_stripped_archive_is_gone() {
    let (project, helm) = (need!(everywhere()), need!(tools::program("helm")));
    for version in ["1.0.0", "1.1.0"] {
        project.exec(&helm, &["package", "../upstream", "--version", version, "-d", "../repository"]).ok();
    }
    project.exec(&helm, &["repo", "index", "../repository"]).ok();
    project.run(&["init", "demo", "--repo", "../repository", "--version=1.0.0", "--layout=wrap"]).ok();
    project.replace("chart/Chart.yaml", "    version: 1.0.0", "    version: 1.1.0");
    std::fs::remove_file(project.path(ARCHIVE)).unwrap();
    std::fs::copy(project.path("../repository/demo-1.1.0.tgz"), project.path("chart/charts/demo-1.1.0.tgz")).unwrap();
    project.run(&["bump"]).ok();
    project.run(&["package", "--strict"]).ok().says("demo-1.1.0.tgz");
}

#[test]
fn an_edit_that_changes_another_object_in_some_profile_is_refused() {
    let files = "{{ (get $ (print \"Fi\" \"les\")).Get (print \"crd\" \"s/a.yaml\") | len }}";
    let reader = behind(".Values.hook", &format!("{MAP}data: {{size: '{files}'}}\n"));
    let project = need!(with_upstream(&[("crds/a.yaml", &crd("Bolt")), ("templates/hook.yaml", &reader)]));
    project.run(&["init", "../upstream", "--layout=wrap"]).ok();
    assert_eq!(moved(&project), ["bolt"]);
    project.write("kptfile", project.read("kptfile") + "profiles: {hook: {values: {upstream: {hook: true}}}}\n");
    project.run(&["sync"]).exits(2).says("would change ConfigMap/settings").says("in-place");
    project.replace("kptfile", "location: chart", "location: in-place");
    project.run(&["sync"]).ok();
}

#[test]
fn without_a_keeper_a_template_gives_up_only_the_crds_that_have_a_copy() {
    let template = format!("{}---\n{}---\n{MAP}", crd("Bolt"), behind(".Values.cogs", &crd("Cog")));
    let project = need!(with_upstream(&[("templates/a.yaml", &template)]));
    project.run(&["init", "../upstream"]).ok();
    project.replace("kptfile", "keeper: true", "keeper: false");
    project.run(&["sync"]).ok();
    assert!(!project.path("chart/templates/crdpack-keeper.yaml").exists());
    let objects = rendered(&project, &need!(tools::program("helm")), "chart", &["--set=cogs=true"]);
    assert_eq!(crd_names(&objects), ["bolts.example.com", "cogs.example.com"]);
    assert_eq!(other_names(&objects), ["settings"]);
}

#[test]
fn a_crd_with_a_generated_ca_stays_templated_and_is_protected() {
    let conversion = "  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      clientConfig:\n        \
        url: https://converter.example.com\n        caBundle: {{ (genCA \"ca\" 1).Cert | b64enc }}\n";
    let project =
        need!(with_upstream(&[("templates/a.yaml", &format!("{}{conversion}---\n{}", crd("Bolt"), crd("Cog")))]));
    project.run(&["init", "../upstream"]).ok().says("each render generates their CA");
    assert_eq!(moved(&project), ["cog"]);
    let objects = rendered(&project, &need!(tools::program("helm")), "chart", &[]);
    let bolt = objects.iter().find(|it| it["metadata"]["name"] == "bolts.example.com").unwrap();
    let annotations = &bolt["metadata"]["annotations"];
    assert_eq!(
        [&annotations["argocd.argoproj.io/sync-options"], &annotations["helm.sh/resource-policy"]],
        ["Prune=false", "keep"]
    );
}

#[test]
fn a_shared_api_stays_unless_it_is_asked_for() {
    let route = crd("HTTPRoute")
        .replace("example.com", "gateway.networking.k8s.io")
        .replace("metadata:\n", "metadata:\n  annotations: {api-approved.kubernetes.io: 'https://example.com/1'}\n");
    let project = need!(with_upstream(&[("crds/all.yaml", &format!("{route}---\n{}", crd("Bolt")))]));
    project.run(&["init", "../upstream"]).ok().says("clusters share their API");
    let annotations =
        || project.yaml("chart/crds/httproutes.gateway.networking.k8s.io.yaml")["metadata"]["annotations"].take();
    assert_eq!(annotations(), serde_json::json!({"api-approved.kubernetes.io": "https://example.com/1"}));
    assert_eq!(crd_names(&rendered(&project, &need!(tools::program("helm")), "chart", &[])).len(), 2);
    project.run(&["verify", "--strict"]).ok();
    project.replace("kptfile", "crds:\n", "crds:\n  include: ['*.gateway.networking.k8s.io']\n");
    project.run(&["sync"]).ok();
    assert_eq!(annotations()["helm.sh/resource-policy"], "keep");
}

#[test]
fn a_forks_edit_to_a_stripped_template_survives_a_bump() {
    let template = |field: &str| {
        format!("{MAP}data:\n  ours: old\n  a: a\n  b: b\n  c: c\n  theirs: {field}\n---\n{}", crd("Bolt"))
    };
    let project = need!(super::project());
    for (version, field) in [("1.0.0", "old"), ("1.1.0", "new")] {
        project.write(
            &format!("../demo-{version}/Chart.yaml"),
            format!("apiVersion: v2\nname: demo\nversion: {version}\n"),
        );
        project.write(&format!("../demo-{version}/templates/a.yaml"), template(field));
    }
    project.run(&["init", "../demo-1.0.0", "--layout=fork"]).ok();
    project.run(&["diff"]).ok().says("0 files edited");
    project.replace("chart/templates/_crdpack_a.yaml", "ours: old", "ours: new");
    project.run(&["bump", "1.1.0"]).ok();
    let objects = rendered(&project, &need!(tools::program("helm")), "chart", &[]);
    let data = &objects.iter().find(|it| it["kind"] == "ConfigMap").unwrap()["data"];
    assert_eq!(([&data["ours"], &data["theirs"]], crd_names(&objects).len()), ([&json!("new"); 2], 1));

    project.write("chart/templates/a.yaml", MAP);
    project.run(&["sync"]).exits(2).says("has replaced the file that crdpack wrote");
}

#[test]
fn joined_files_stay_apart_and_hold_no_default_that_the_server_drops() {
    let both = format!("{}  preserveUnknownFields: false\n---\n{}", crd("Bolt"), crd("Cog"));
    let project = need!(with_upstream(&[("templates/a.yaml", &both)]));
    project.run(&["init", "../upstream"]).ok();
    project.run(&["extract", "../upstream", "--out=out"]).ok();
    for folder in ["chart/crds", "out"] {
        let joined = String::from_utf8(project.snapshot(folder).into_values().flatten().collect()).unwrap();
        assert_eq!(crd_names(&yaml_documents(&joined)), ["bolts.example.com", "cogs.example.com"]);
        assert!(!joined.contains("preserveUnknownFields"));
    }
}

#[test]
fn another_object_in_crds_is_a_warning() {
    let project = need!(with_upstream(&[("crds/a.yaml", &crd("Bolt"))]));
    assert!(
        project
            .run(&["verify", "../upstream", "--format=json"])
            .says("CreateReplace")
            .findings("crd-invalid")
            .is_empty()
    );
    project.write("../upstream/crds/a.yaml", format!("{}---\n{MAP}", crd("Bolt")));
    project.run(&["verify", "../upstream"]).ok().says("an object that is not a CRD").never_says("CreateReplace");
    project.run(&["init", "../upstream"]).ok();
    assert_eq!(other_names(&rendered(&project, &need!(tools::program("helm")), "chart", &[])), ["settings"]);
    project.run(&["package"]).ok().says("an object that is not a CRD");
}
