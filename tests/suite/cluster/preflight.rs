//! `crdpack preflight` on plain charts. Each prediction is then put to Helm.

use serde_json::json;

use super::scenario::{NOTHING, found, under_both_helms, under_helm4};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::kind;

#[test]
fn predicts_a_deletion_and_counts_what_is_at_stake() {
    under_both_helms("deletion", |it| {
        let old = it.upstream(Templated, &[kind("Widget"), kind("Gadget")]);
        let moved = it.upstream(InFolder, &[kind("Widget")]);
        it.install(&old, &[]).ok();
        let (widget, gadget) = (it.create("Widget", "a"), it.create("Gadget", "a"));
        it.create("Widget", "b");
        assert_eq!(it.crdpack("preflight", &old, &[]).ok().json()["findings"], json!([]));

        let before = it.crd("widgets");
        let run = it.crdpack("preflight", &moved, &[]).exits(1).says("its 2 objects").says("its 1 object\"");
        assert_eq!(found(&run, "crd-deleted"), ["error gadgets", "error widgets"]);
        assert_eq!(it.crd("widgets"), before, "preflight changes nothing");

        it.plane.kubectl(&["annotate", "crd", &it.crd_name("gadgets"), "helm.sh/resource-policy=keep"]).ok();
        assert_eq!(found(&it.crdpack("preflight", &moved, &[]), "crd-deleted"), ["error widgets"]);
        it.upgrade(&moved, &[]).ok();
        widget.is_lost();
        gadget.survives("the upgrade");
    });
}

#[test]
fn a_dropped_stored_version_is_an_error_whose_remedy_works() {
    under_helm4("stored", |it| {
        let chart = |versions| it.upstream(Templated, &[kind("Widget").versions(versions)]);
        let (first, both, last) = (chart(&["v1"]), chart(&["v1", "v2"]), chart(&["v2"]));
        it.install(&first, &[]).ok();
        it.create("Widget", "a");
        it.crdpack("preflight", &last, &[]).exits(1).says("first upgrade to a release");
        it.crdpack("preflight", &both, &[]).ok();
        it.upgrade(&both, &[]).ok();

        let run = it.crdpack("preflight", &last, &[]).exits(1);
        assert_eq!(found(&run, "crd-stored-version"), ["error widgets"]);
        it.upgrade(&last, &[]).exits(1).says("storedVersions");
        let help = run.findings("crd-stored-version")[0]["help"].as_str().unwrap().to_owned();
        for command in help.split('`').skip(1).step_by(2) {
            it.project.exec("sh", &["-c", command]).ok();
        }
        it.crdpack("preflight", &last, &[]).ok();
        it.upgrade(&last, &[]).ok();
    });
}

#[test]
fn a_kind_that_the_cluster_does_not_serve_stops_the_install() {
    under_helm4("unknown-kind", |it| {
        let (chart, sample) = (it.upstream(InFolder, &[kind("Widget")]), ["--set=sample=Gadget"]);
        assert_eq!(found(&it.crdpack("preflight", &chart, &sample).exits(1), "crd-race"), ["error Gadget/sample"]);
        it.install(&chart, &sample).exits(1).says("no matches for kind");

        it.plane.kubectl_with(&["create"], &kind("Gadget").yaml(&it.group)).ok();
        it.plane.kubectl(&["wait", "--for=condition=Established", &format!("crd/{}", it.crd_name("gadgets"))]).ok();
        it.crdpack("preflight", &chart, &sample).ok();
    });
}

#[test]
fn reports_crds_of_another_release_or_of_none() {
    under_helm4("owners", |it| {
        let (theirs, nobodys) = (it.upstream(Templated, &[kind("Widget")]), it.upstream(InFolder, &[kind("Gadget")]));
        it.helm(&["install", "other", &theirs]).ok();
        it.plane.kubectl_with(&["create"], &kind("Gadget").yaml(&it.group)).ok();

        let ours = it.upstream(Templated, &[kind("Widget"), kind("Gadget"), kind("Gizmo")]);
        let run =
            it.crdpack("preflight", &ours, &[]).exits(1).says("another release: other in").says("no Helm release");
        assert_eq!(found(&run, "crd-ownership"), ["error gadgets", "error widgets"]);
        it.install(&ours, &[]).exits(1).says("invalid ownership metadata");
        assert_eq!(found(&it.crdpack("preflight", &theirs, &["--name=other"]).ok(), "crd-ownership"), NOTHING);
        assert_eq!(found(&it.crdpack("preflight", &nobodys, &[]).ok(), "crd-ownership"), ["note gadgets"]);
    });
}

#[test]
fn says_whether_helm_will_upgrade_a_crd_that_differs() {
    under_both_helms("differs", |it| {
        it.install(&it.upstream(InFolder, &[kind("Widget")]), &[]).ok();
        let newer = it.upstream(InFolder, &[kind("Widget").field("colour"), kind("Gadget")]);
        let run = it.crdpack("preflight", &newer, &[]).ok().says("colour");
        assert_eq!(found(&run, "crd-differs"), ["warning gadgets", "warning widgets"]);
        assert_eq!(run.json()["crds"][1], json!({"name": it.crd_name("widgets"), "state": "differs", "owner": null}));
        it.upgrade(&newer, &[]).ok();
        assert!(!it.has_field("widgets", "colour") && it.crd("gadgets").is_null());

        it.upgrade(&it.upstream(Templated, &[kind("Gizmo")]), &[]).ok();
        let templated = it.upstream(Templated, &[kind("Gizmo").field("colour")]);
        assert_eq!(found(&it.crdpack("preflight", &templated, &[]).ok(), "crd-differs"), ["note gizmos"]);
    });
}

#[test]
fn reports_what_a_dry_run_rejects() {
    under_helm4("rejected", |it| {
        it.install(&it.upstream(Templated, &[kind("Widget")]), &[]).ok();
        let bad = it.upstream(Templated, &[kind("Widget"), kind("Gadget"), kind("Gizmo")]);
        it.project.replace(&format!("{bad}/templates/widgets.yaml"), "Namespaced", "Cluster");
        it.project.replace(&format!("{bad}/templates/gadgets.yaml"), "type: string", "type: array");
        let run = it.crdpack("preflight", &bad, &[]).exits(1).says("immutable");
        assert_eq!(found(&run, "crd-rejected"), ["error gadgets", "error widgets"]);
        assert!(it.crd("gizmos").is_null());
    });
}
