//! `crdpack apply` on plain charts.

use serde_json::{Value, json};

use super::scenario::{RELEASE, found, under_both_helms, under_helm4};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::kind;
use crate::support::Run;

fn actions(run: &Run) -> Vec<Value> {
    run.json()["crds"].as_array().unwrap().iter().map(|crd| crd["action"].clone()).collect()
}

#[test]
fn creates_updates_protects_and_never_deletes() {
    under_helm4("applies", |it| {
        let first = it.upstream(InFolder, &[kind("Gadget"), kind("Widget")]);
        assert_eq!(actions(&it.crdpack("apply", &first, &["--dry-run"]).ok()), ["would be created"; 2]);
        assert!(it.crd("widgets").is_null());

        assert_eq!(actions(&it.crdpack("apply", &first, &[]).ok()), ["created"; 2]);
        let live = it.crd("widgets");
        let conditions = live["status"]["conditions"].as_array().unwrap();
        assert!(conditions.iter().any(|it| it["type"] == "Established" && it["status"] == "True"), "{live}");
        let annotations = &live["metadata"]["annotations"];
        assert_eq!(annotations["helm.sh/resource-policy"], "keep");
        assert_eq!(annotations["argocd.argoproj.io/sync-options"], "Prune=false");
        assert!(annotations["meta.helm.sh/release-name"].is_null(), "Helm will not render it");
        assert_eq!(actions(&it.crdpack("apply", &first, &[]).ok()), ["unchanged"; 2]);

        let gadget = it.create("Gadget", "a");
        it.patch_crd(
            "widgets",
            &json!({"metadata": {"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}}}),
        );
        let second = it.upstream(InFolder, &[kind("Widget").field("colour")]);
        assert_eq!(actions(&it.crdpack("apply", &second, &["--dry-run"]).ok()), ["would be updated"]);
        assert!(!it.has_field("widgets", "colour"));
        assert_eq!(actions(&it.crdpack("apply", &second, &[]).ok()), ["updated"]);
        assert!(it.has_field("widgets", "colour"));
        let options = &it.crd("widgets")["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
        assert_eq!(options, "Delete=false,Prune=false");
        gadget.survives("apply");
    });
}

#[test]
fn applies_nothing_if_preflight_finds_an_error() {
    under_helm4("refuses", |it| {
        it.crdpack("apply", &it.upstream(InFolder, &[kind("Widget")]), &[]).ok();
        let next = it.upstream(InFolder, &[kind("Gadget"), kind("Widget").versions(&["v2"])]);
        let run = it.crdpack("apply", &next, &[]).exits(1).says("no CRD was applied");
        assert_eq!(found(&run, "crd-stored-version"), ["error widgets"]);
        assert!(it.crd("gadgets").is_null());
    });
}

#[test]
fn reports_a_crd_that_is_stored_but_not_served() {
    under_helm4("unserved", |it| {
        it.crdpack("apply", &it.upstream(InFolder, &[kind("Widget")]), &[]).ok();
        let clash = it.upstream(InFolder, &[kind("Gadget")]);
        it.project.replace(&format!("{clash}/crds/gadgets.yaml"), "kind: Gadget", "kind: Widget");
        let run = it.crdpack("apply", &clash, &[]).exits(1).says("is already in use");
        assert_eq!(found(&run, "crd-rejected"), ["error gadgets"]);
    });
}

#[test]
fn helm_upgrades_what_kubectl_installed_once_it_is_adopted() {
    under_both_helms("kubectl", |it| {
        let mut installed = kind("Widget").definition(&it.group);
        installed["spec"]["names"]["shortNames"] = json!(["wd"]);
        installed["metadata"]["labels"] = json!({"team": "platform"});
        it.plane.kubectl_with(&["apply"], &installed.to_string()).ok();
        let widget = it.create("Widget", "a");

        let chart = it.upstream(Templated, &[kind("Widget")]);
        assert_eq!(actions(&it.crdpack("apply", &chart, &[]).ok()), ["adopted"]);
        let live = it.crd("widgets");
        assert!(live["spec"]["names"]["shortNames"].is_null(), "what the package lacks is gone: {live}");
        assert_eq!(live["metadata"]["labels"]["team"], "platform");
        it.install(&chart, &[]).ok();
        it.upgrade(&it.upstream(Templated, &[kind("Widget").field("colour")]), &[]).ok();
        assert!(it.has_field("widgets", "colour"));
        widget.survives("adoption");
    });
}

#[test]
fn takes_another_releases_crd_only_when_told_to() {
    under_helm4("takes", |it| {
        let chart = it.upstream(Templated, &[kind("Widget")]);
        it.helm(&["install", "other", &chart]).ok();
        let owner = || it.crd("widgets")["metadata"]["annotations"]["meta.helm.sh/release-name"].take();
        let run = it.crdpack("apply", &chart, &[]).exits(1).says("--take-ownership");
        assert_eq!((found(&run, "crd-ownership"), owner()), (vec!["error widgets".to_owned()], "other".into()));

        it.crdpack("apply", &chart, &["--take-ownership"]).ok();
        assert_eq!(owner(), RELEASE);
    });
}

#[test]
fn keeps_an_injected_bundle_until_the_webhook_goes() {
    under_both_helms("bundle", |it| {
        let converted = || kind("Widget").converted_by(&it.namespace, "widget-webhook");
        it.install(&it.upstream(InFolder, &[converted()]), &[]).ok();
        let bundle = it.inject_ca_bundle("widgets");

        let newer = it.upstream(InFolder, &[converted().field("colour")]);
        it.project.replace(
            &format!("{newer}/crds/widgets.yaml"),
            "clientConfig:\n",
            "clientConfig:\n        caBundle: Cg==\n",
        );
        it.crdpack("apply", &newer, &[]).ok();
        assert!(it.has_field("widgets", "colour"));
        assert_eq!(it.conversion_client("widgets")["caBundle"], bundle);
        assert_eq!(actions(&it.crdpack("apply", &newer, &[]).ok()), ["unchanged"]);

        it.crdpack("apply", &it.upstream(InFolder, &[kind("Widget").field("colour")]), &[]).ok();
        assert_eq!(it.crd("widgets")["spec"]["conversion"], json!({"strategy": "None"}));
    });
}

#[test]
fn a_packages_archive_is_applied_for_the_release_that_it_was_built_for() {
    under_helm4("archive", |it| {
        let chart = it.package_of(&[kind("Widget")], &[]);
        it.project.exec("helm", &["package", &chart]).ok();
        it.project.run(&["apply", "widgets-1.0.0.tgz"]).ok();
        assert_eq!(it.crd("widgets")["metadata"]["annotations"]["meta.helm.sh/release-namespace"], it.namespace);

        // Once that release exists, its name on the CRD is more than a stamp.
        it.install(&chart, &[]).ok();
        it.crdpack("apply", &chart, &["--name=mine"]).exits(1).says("--take-ownership");
    });
}
