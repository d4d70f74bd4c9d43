//! Which CRDs the keeper takes, which it leaves, and when it has no reason to stop.

use serde_json::json;

use super::scenario::{RELEASE, found, under_both_helms};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::kind;

#[test]
fn helms_own_flags_adopt_crds_from_anywhere_once() {
    under_both_helms("adopts", |it| {
        it.install(&it.upstream(InFolder, &[kind("Widget")]), &[]).ok();
        it.plane.kubectl_with(&["apply"], &kind("Gadget").yaml(&it.group)).ok();
        let kept = it.crds_alone(&[kind("Gizmo").annotated("helm.sh/resource-policy", "keep")]);
        it.helm(&["install", "gone", &kept]).ok();
        it.helm(&["uninstall", "gone", "--keep-history"]).ok();
        let data = ["Widget", "Gadget", "Gizmo"].map(|kind| it.create(kind, "mine"));
        let package = |field| it.package_of(&["Widget", "Gadget", "Gizmo"].map(|name| kind(name).field(field)), &[]);

        let chart = package("colour");
        let predicted = it.crdpack("preflight", &chart, &[]).says("--take-ownership to Helm once");
        assert_eq!(found(&predicted, "crd-ownership"), ["error gadgets", "error gizmos", "error widgets"]);
        it.upgrade(&chart, &[]).exits(1).says("invalid ownership metadata");
        it.flux_upgrade(RELEASE, &chart, &[]).ok();
        it.upgrade(&package("shape"), &[]).ok();
        assert!(["widgets", "gadgets", "gizmos"].iter().all(|plural| it.has_field(plural, "shape")));
        it.helm(&["uninstall", RELEASE]).ok();
        data.iter().for_each(|data| data.survives("adoption and an uninstall"));
    });
}

#[test]
fn a_second_release_never_takes_a_crd_that_upstream_has_in_its_folder() {
    under_both_helms("second", |it| {
        let package = |widget| it.package(&it.upstream(InFolder, &[widget]), &[]);
        let (chart, newer) = (package(kind("Widget")), package(kind("Widget").field("colour")));
        it.install(&chart, &[]).ok();
        it.helm(&["install", "second", &chart, "--skip-crds", "--take-ownership"]).ok();
        it.crdpack("preflight", &newer, &["--name=second"]).says("will not change it").says("leaves it as it is");
        it.flux_upgrade("second", &newer, &[]).ok();
        assert!(it.owner("widgets") == RELEASE && !it.has_field("widgets", "colour"));
        let record = it.plane.get(&["configmap/crdpack.second.widgets", "-n", &it.namespace]);
        assert_eq!(record["data"]["leftToAnotherRelease"], json!([it.crd_name("widgets")]).to_string());

        it.flux_upgrade(RELEASE, &newer, &[]).ok();
        it.flux_upgrade("second", &chart, &[]).ok();
        assert!(it.owner("widgets") == RELEASE && it.has_field("widgets", "colour"));
    });
}

#[test]
fn with_upstreams_crds_turned_off_it_touches_none() {
    under_both_helms("switched-off", |it| {
        it.plane.kubectl_with(&["create"], &kind("Widget").field("colour").yaml(&it.group)).ok();
        let (before, chart) = (it.crd("widgets"), it.package_of(&[kind("Widget").field("shape"), kind("Gadget")], &[]));
        it.install(&chart, &["--skip-crds", "--set=installCRDs=false"]).ok();
        it.flux_upgrade(RELEASE, &chart, &[]).ok();
        it.crdpack("preflight", &chart, &["--set=installCRDs=false", "--strict"]).ok();
        it.crdpack("apply", &chart, &["--set=installCRDs=false"]).ok();
        assert!(it.crd("widgets")["spec"] == before["spec"] && it.crd("gadgets").is_null());
    });
}

#[test]
fn two_packages_in_one_release_and_a_wrapped_package_work() {
    under_both_helms("nested", |it| {
        let deploy = |field: &'static str| {
            let widgets = it.package_of(&[kind("Widget").field(field)], &[]);
            let gadgets = it.package(&it.crds_alone(&[kind("Gadget").field(field)]), &[]);
            // A package as the source gives a wrapper, which has a keeper of its own.
            let parent = it.package(&widgets, &[]);
            let entry = "  - {name: gadgets, version: '>0.0.0-0'}\n";
            it.project.write(&format!("{parent}/Chart.yaml"), it.project.read(&format!("{parent}/Chart.yaml")) + entry);
            for (path, bytes) in it.project.snapshot(&gadgets) {
                it.project.write(&format!("{parent}/charts/gadgets/{path}"), bytes);
            }
            it.project.replace(&format!("{parent}/charts/gadgets/Chart.yaml"), "name: widgets", "name: gadgets");
            it.project.run(&["-C", parent.trim_end_matches("/chart"), "sync"]).ok();
            it.helm(&["upgrade", "--install", RELEASE, &parent]).ok();
        };
        it.install(&it.upstream(Templated, &[kind("Widget"), kind("Gadget")]), &[]).ok();
        let data = ["Widget", "Gadget"].map(|kind| it.create(kind, "mine"));
        deploy("colour");
        deploy("shape");
        assert!(it.has_field("widgets", "shape") && it.has_field("gadgets", "shape"));
        it.helm(&["uninstall", RELEASE]).ok();
        data.iter().for_each(|data| data.survives("two upgrades and an uninstall"));
    });
}

#[test]
fn a_crd_that_a_value_turns_on_stops_nothing() {
    under_both_helms("turned-on", |it| {
        let upstream = it.upstream(Templated, &[kind("Widget"), kind("Gadget")]);
        it.project.replace(
            &format!("{upstream}/templates/gadgets.yaml"),
            ".Values.installCRDs",
            "eq .Values.greeting \"hi\"",
        );
        it.install(&upstream, &["--set=greeting=hi"]).ok();
        let (data, chart) = (it.create("Gadget", "mine"), it.package(&upstream, &[]));
        for _ in 0..2 {
            it.upgrade(&chart, &["--set=greeting=hi"]).ok();
        }
        it.upgrade(&chart, &["--reset-values"]).ok();
        data.survives("turning it off");
    });
}

#[test]
fn nor_does_a_parent_charts_crd() {
    under_both_helms("parent", |it| {
        let parent = it.crds_alone(&[kind("Gadget")]);
        it.install(&parent, &[]).ok();
        for kind in [kind("Widget"), kind("Widget").field("colour")] {
            let dependencies = "dependencies: [{name: widgets, version: '>0.0.0-0'}]";
            it.project.write(
                &format!("{parent}/Chart.yaml"),
                format!("name: parent\nversion: 1.0.0\n{dependencies}\napiVersion: v2\n"),
            );
            for (path, bytes) in it.project.snapshot(&it.package_of(&[kind], &[])) {
                it.project.write(&format!("{parent}/charts/widgets/{path}"), bytes);
            }
            it.upgrade(&parent, &[]).ok();
            std::fs::remove_dir_all(it.project.path(&format!("{parent}/charts"))).unwrap();
        }
        assert!(it.has_field("widgets", "colour") && it.has_field("gadgets", "size"));
    });
}

#[test]
fn a_failed_upgrade_does_not_make_it_forget_a_crd() {
    under_both_helms("forgets", |it| {
        it.install(&it.package_of(&[kind("Widget"), kind("Gadget")], &[]), &[]).ok();
        let (data, chart) = (it.create("Gadget", "mine"), it.package_of(&[kind("Widget")], &[]));
        it.upgrade(&chart, &["--set=broken=true"]).exits(1).says("broken");
        it.plane.kubectl_with(&["replace"], &kind("Gadget").yaml(&it.group)).ok();
        it.upgrade(&chart, &["--reset-values"]).exits(1).says("would delete");
        data.survives("the upgrade after a failed one");
    });
}

#[test]
fn a_crd_passes_through_unchanged() {
    under_both_helms("verbatim", |it| {
        let text = "<no value>, <no <no value>value>, {{ .Values.x }} and `%s`";
        let upstream = it.upstream(InFolder, &[kind("Widget").annotated("example.com/text", text)]);
        let chart = it.package(&upstream, &["--layout=fork"]);
        it.install(&chart, &[]).ok();
        it.upgrade(&chart, &[]).ok();
        let annotations = &it.crd("widgets")["metadata"]["annotations"];
        assert_eq!([&annotations["example.com/text"], &annotations["crdpack.dev/chart"]], [text, "widgets"]);
    });
}
