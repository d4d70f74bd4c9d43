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
fn a_second_release_never_takes_the_firsts_crds() {
    under_both_helms("second", |it| {
        let (chart, newer) =
            (it.package_of(&[kind("Widget")], &[]), it.package_of(&[kind("Widget").field("colour")], &[]));
        it.install(&chart, &[]).ok();
        it.helm(&["install", "second", &chart, "--skip-crds", "--take-ownership"]).ok();
        it.flux_upgrade("second", &chart, &[]).ok();
        it.flux_upgrade("second", &newer, &[]).exits(1).says("upgrade that first");
        it.flux_upgrade("second", &newer, &["--set=crdpack.allowStale=true"]).ok();
        assert!(it.owner("widgets") == RELEASE && !it.has_field("widgets", "colour"));

        it.flux_upgrade(RELEASE, &newer, &[]).ok();
        it.flux_upgrade("second", &chart, &["--reset-values"]).ok();
        assert!(it.owner("widgets") == RELEASE && it.has_field("widgets", "colour"));
    });
}

#[test]
fn nor_those_of_a_release_that_flux_records_in_another_namespace() {
    under_both_helms("flux-owner", |it| {
        let mut releases = kind("HelmRelease").versions(&["v2"]).definition("helm.toolkit.fluxcd.io");
        releases["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] =
            true.into();
        it.plane.kubectl_with(&["apply", "--server-side"], &releases.to_string()).ok();
        it.helm(&["install", "other", &it.crds_alone(&[kind("Widget")])]).ok();
        let history = json!([{"name": "other", "namespace": "target", "version": 1, "status": "deployed"}]);
        let status = json!({"storageNamespace": it.namespace, "history": history});
        let release = json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": "hr"}, "status": status});
        it.create_object("helmreleases", &release);
        let labels = json!({"helm.toolkit.fluxcd.io/name": "hr", "helm.toolkit.fluxcd.io/namespace": it.namespace});
        let annotations = json!({"meta.helm.sh/release-namespace": "target", "helm.sh/resource-policy": "keep"});
        it.patch_crd("widgets", &json!({"metadata": {"labels": labels, "annotations": annotations}}));

        let chart = it.package_of(&[kind("Widget")], &[]);
        it.install(&chart, &["--skip-crds"]).ok();
        it.crdpack("apply", &chart, &[]).exits(1).says("another release: other in target");
        it.flux_upgrade(RELEASE, &chart, &[]).ok();
        assert_eq!(it.owner("widgets"), "other");
        it.plane.kubectl(&["delete", "helmreleases.helm.toolkit.fluxcd.io", "hr", "-n", &it.namespace]).ok();
        it.flux_upgrade(RELEASE, &chart, &[]).ok();
        assert_eq!(it.owner("widgets"), RELEASE);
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
            it.upgrade(&chart, &["--set=upstream.greeting=hi"]).ok();
        }
        it.upgrade(&chart, &["--reset-values"]).exits(1).says("would delete");
        data.survives("the move");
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
        it.upgrade(&chart, &["--set=upstream.broken=true"]).exits(1).says("broken");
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
        assert_eq!([&annotations["example.com/text"], &annotations["crdpack.dev/chart"]], [text, "widgets-1.0.0"]);
    });
}
