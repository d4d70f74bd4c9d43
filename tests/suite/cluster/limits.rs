//! What no chart can prevent. docs/crd-lifecycle.md lists these, and the tests keep that list true.

use serde_json::json;

use super::scenario::{RELEASE, found, under_both_helms};
use super::upstream::Crds::Templated;
use super::upstream::kind;
use crate::support::control_plane::eventually;

#[test]
fn a_rollback_to_before_the_move_strips_the_protection() {
    under_both_helms("unprotected", |it| {
        let is_kept = || it.crd("widgets")["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep";
        it.install(&it.upstream(Templated, &[kind("Widget")]), &[]).ok();
        let data = it.create("Widget", "mine");
        let chart = it.package_of(&[kind("Widget")], &[]);

        let undo = if it.is_helm4 { "--rollback-on-failure" } else { "--atomic" };
        it.upgrade(&chart, &[undo, "--set=broken=true"]).exits(1).says("rolled back");
        data.survives("a failed move");
        assert!(!is_kept());
        it.upgrade(&chart, &[]).ok();
        assert!(is_kept(), "upgrading again restores it");

        it.helm(&["rollback", RELEASE, "1"]).ok();
        data.survives("the rollback itself");
        assert!(!is_kept());
        it.plane.kubectl(&["annotate", "crd", &it.crd_name("widgets"), "helm.sh/resource-policy=keep"]).ok();
        it.helm(&["uninstall", RELEASE]).ok();
        data.is_lost();
    });
}

#[test]
fn a_rollback_restores_the_old_schema() {
    under_both_helms("rollback", |it| {
        it.install(&it.package_of(&[kind("Widget")], &[]), &[]).ok();
        it.upgrade(&it.package_of(&[kind("Widget").field("colour")], &[]), &[]).ok();
        let data = it.create("Widget", "mine");
        let name = format!("widgets.v1.{}/mine", it.group);
        let colour_after = |patch: &str| {
            let flags = ["patch", &name, "-n", &it.namespace, "--type=merge", "-o=json", "-p", patch];
            it.plane.kubectl(&flags).ok().json()["spec"]["colour"].take()
        };
        assert_eq!(colour_after(r#"{"spec": {"colour": "red"}}"#), "red");
        it.helm(&["rollback", RELEASE, "1"]).ok();
        eventually("the field is pruned", || colour_after(r#"{"spec": {"size": "small"}}"#).is_null());

        it.upgrade(&it.package_of(&[kind("Widget").versions(&["v1", "v2"])], &[]), &[]).ok();
        it.helm(&["rollback", RELEASE, "1"]).exits(1).says("storedVersions");
        data.survives("a failed rollback");
    });
}

#[test]
fn helm_3_cannot_roll_back_to_a_revision_with_a_crd_that_was_dropped_and_kept() {
    under_both_helms("undropped", |it| {
        let first = it.package_of(&[kind("Widget"), kind("Gadget")], &[]);
        it.install(&first, &[]).ok();
        let data = it.create("Gadget", "mine");
        it.upgrade(&it.package_of(&[kind("Widget")], &[]), &[]).ok();
        let rollback = it.helm(&["rollback", RELEASE, "1"]);
        if it.is_helm4 {
            rollback.ok()
        } else {
            rollback.exits(1).says("no CustomResourceDefinition with the name")
        };
        it.upgrade(&first, &[]).ok();
        data.survives("the rollback");
    });
}

#[test]
fn cleanup_on_fail_deletes_only_a_crd_that_the_failed_upgrade_created() {
    under_both_helms("cleanup", |it| {
        it.install(&it.package_of(&[kind("Widget")], &[]), &[]).ok();
        // Gizmo was there before, but has never been in the release's manifest.
        it.crdpack("apply", &it.package_of(&[kind("Widget"), kind("Gizmo")], &[]), &[]).ok();
        let (widget, gizmo) = (it.create("Widget", "mine"), it.create("Gizmo", "mine"));

        let chart = it.package_of(&[kind("Widget"), kind("Gizmo"), kind("Gadget")], &[]);
        it.upgrade(&chart, &["--cleanup-on-fail", "--set=broken=true"]).exits(1).says("broken");
        widget.survives("the cleanup");
        gizmo.survives("the cleanup");
        eventually("the new CRD is gone", || it.crd("gadgets").is_null());
    });
}

#[test]
fn a_helm_4_install_overwrites_another_releases_crd() {
    under_both_helms("overwrites", |it| {
        it.helm(&["install", "other", &it.upstream(Templated, &[kind("Widget").field("colour")])]).ok();
        let chart = it.package_of(&[kind("Widget")], &[]);
        let predicted = it.crdpack("preflight", &chart, &[]).says("a Helm 4 install overwrites it");
        assert_eq!(found(&predicted, "crd-ownership"), ["error widgets"]);

        // The Service is the other release's too, so both installs fail; by then Helm 4 has applied crds/.
        it.install(&chart, &[]).exits(1);
        assert_eq!(it.has_field("widgets", "colour"), !it.is_helm4);
    });
}

#[test]
fn helm_4_cannot_drop_a_webhook_whose_bundle_was_injected() {
    under_both_helms("unhooked", |it| {
        it.install(&it.package_of(&[kind("Widget").converted_by(&it.namespace, "widget-webhook")], &[]), &[]).ok();
        it.inject_ca_bundle("widgets");
        let chart = it.package_of(&[kind("Widget")], &[]);
        let predicted = it.crdpack("preflight", &chart, &[]).says("--server-side=false");
        assert_eq!(found(&predicted, "crd-conflict"), ["warning widgets"]);
        if it.is_helm4 {
            it.upgrade(&chart, &[]).exits(1).says("conversion");
            it.crdpack("apply", &chart, &[]).ok();
        }
        it.upgrade(&chart, &[]).ok();
        assert_eq!(it.crd("widgets")["spec"]["conversion"], json!({"strategy": "None"}));
    });
}

#[test]
fn helm_3_removes_a_bundle_along_with_upstreams_placeholder() {
    under_both_helms("blank-bundle", |it| {
        let upstream = it.upstream(Templated, &[kind("Widget").converted_by(&it.namespace, "widget-webhook")]);
        let template = format!("{upstream}/templates/widgets.yaml");
        it.project.replace(&template, "clientConfig:\n", "clientConfig:\n        caBundle: Cg==\n");
        it.install(&upstream, &[]).ok();
        let chart = it.package(&upstream, &[]);
        for is_the_move in [true, false] {
            let bundle = it.inject_ca_bundle("widgets");
            it.upgrade(&chart, &[]).ok();
            assert_eq!(it.conversion_client("widgets")["caBundle"] == bundle, it.is_helm4 || !is_the_move);
        }
    });
}
