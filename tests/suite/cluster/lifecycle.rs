//! A package's CRDs install first, upgrade with plain Helm, and outlive everything that Helm does.

use super::scenario::{Data, NOTHING, RELEASE, Scenario, found, under_both_helms, under_helm4};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::{Kind, kind};
use crate::support::{tools, yaml_documents};

fn widget(it: &Scenario) -> Kind {
    kind("Widget").converted_by(&it.namespace, "widget-webhook")
}

/// From a deployed revision of `current`: upgrade, failed upgrade, rollback, uninstall and reinstall.
fn nothing_is_lost(it: &Scenario, current: &str, location: &str, data: &Data<'_>) {
    let bundle = it.inject_ca_bundle("widgets");
    let holds = |what: &str| {
        data.survives(what);
        assert_eq!(it.conversion_client("widgets")["caBundle"], bundle, "after {what}");
    };
    let revision = it.helm(&["status", RELEASE, "-o=json"]).ok().json()["version"].to_string();
    let next = it.package_of(&[widget(it).field("colour").field("shape"), kind("Gadget")], &[location]);

    it.upgrade(&next, &[]).ok();
    holds("an upgrade");
    assert!(it.has_field("widgets", "shape"));
    let gadget = it.create("Gadget", "new");

    it.upgrade(&next, &["--cleanup-on-fail", "--set=broken=true"]).exits(1).says("broken");
    holds("a failed upgrade");
    gadget.survives("a failed upgrade");

    it.helm(&["rollback", RELEASE, &revision]).ok();
    holds("a rollback");
    gadget.survives("a rollback to before its CRD");
    assert!(!it.has_field("widgets", "shape"));

    it.upgrade(current, &[]).ok();
    it.helm(&["uninstall", RELEASE]).ok();
    holds("an uninstall");

    it.install(&next, &[]).ok();
    holds("a reinstall");
    gadget.survives("a reinstall");
    assert!(it.has_field("widgets", "shape"), "reinstalling a newer package upgrades the CRD");
}

fn moves_over(name: &str, location: &str) {
    under_both_helms(name, |it| {
        it.install(&it.upstream(Templated, &[widget(it)]), &[]).ok();
        let data = it.create("Widget", "mine");
        let package = it.package_of(&[widget(it).field("colour")], &[location]);
        it.crdpack("preflight", &package, &["--strict"]).ok();
        it.upgrade(&package, &[]).ok();
        data.survives("the move");
        assert!(it.has_field("widgets", "colour"));
        nothing_is_lost(it, &package, location, &data);
    });
}

#[test]
fn a_templated_release_moves_to_crds_in_the_chart() {
    moves_over("chart", "--location=chart");
}

#[test]
fn a_templated_release_moves_to_crds_in_a_subchart() {
    moves_over("subchart", "--location=subchart");
}

#[test]
fn crds_from_a_plain_folder_are_adopted_by_apply() {
    for location in ["chart", "subchart"] {
        under_both_helms(&format!("adopted-{location}"), |it| {
            let location = format!("--location={location}");
            it.install(&it.upstream(InFolder, &[widget(it)]), &[]).ok();
            let data = it.create("Widget", "mine");
            // Adopted for one package, then upgraded straight to the next.
            it.crdpack("apply", &it.package_of(&[widget(it)], &[&location]), &[]).ok().says("adopted");
            let package = it.package_of(&[widget(it).field("colour")], &[&location]);
            it.upgrade(&package, &[]).ok();
            assert!(it.has_field("widgets", "colour"));
            nothing_is_lost(it, &package, &location, &data);
        });
    }
}

#[test]
fn the_example_fails_to_install_and_its_package_installs() {
    under_both_helms("example", |it| {
        let upstream = tools::repository().join("tests/repository/widget-operator-0.1.0.tgz");
        let upstream = upstream.to_str().unwrap();
        it.install(upstream, &["--set=sample.enabled=true"]).exits(1).says("no matches for kind");

        let chart = it.package(upstream, &["--set=sample.enabled=true"]);
        it.install(&chart, &[]).ok();
        let manifest = yaml_documents(&it.helm(&["get", "manifest", RELEASE]).ok().stdout);
        let crds = manifest.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        let names: Vec<&str> = crds.map(|crd| crd["metadata"]["name"].as_str().unwrap()).collect();
        let listed = it.plane.get(&[&names.join(","), "-n", &it.namespace]);
        assert_eq!(listed["items"].as_array().unwrap().len(), 1, "{listed}");

        // The example's API group is fixed, so the other Helm needs it gone.
        it.helm(&["uninstall", RELEASE]).ok();
        it.plane.kubectl(&[&["delete", "crd"], &names[..]].concat()).ok();
    });
}

#[test]
fn a_wrapper_moves_over_too() {
    under_both_helms("wrapper", |it| {
        it.install(&it.upstream(Templated, &[kind("Widget")]), &["--set=greeting=hi"]).ok();
        let data = it.create("Widget", "mine");
        it.upgrade(&it.package_of(&[kind("Widget").field("colour")], &["--layout=wrap"]), &["--reset-values"]).ok();
        assert!(it.has_field("widgets", "colour"));
        it.helm(&["uninstall", RELEASE]).ok();
        data.survives("the move and an uninstall");
    });
}

#[test]
fn changing_the_location_loses_nothing() {
    under_both_helms("location", |it| {
        let chart = it.package_of(&[kind("Widget")], &["--location=chart"]);
        it.install(&chart, &[]).ok();
        let data = it.create("Widget", "mine");
        // Each of the six changes, once.
        let tour = ["chart", "subchart", "in-place", "chart", "in-place", "subchart", "chart"];
        for (from, to) in tour.iter().zip(&tour[1..]) {
            let synced = it.edit_kptfile(&chart, &format!("location: {from}"), &format!("location: {to}"));
            if *to == "in-place" {
                // Upstream's template has no `keep`.
                synced.exits(2).says("an uninstall would delete").says("sync --force");
                it.project.run(&["-C", chart.trim_end_matches("/chart"), "sync", "--force"]).ok();
            } else {
                synced.ok();
            }
            it.upgrade(&chart, &[]).ok();
            data.survives(&format!("moving from {from} to {to}"));
        }
        it.helm(&["uninstall", RELEASE]).ok();
        data.survives("an uninstall");
    });
}

#[test]
fn any_release_name_installs() {
    under_both_helms("renamed", |it| {
        let first = it.package_of(&[kind("Widget")], &[]);
        it.helm(&["install", "mine", &first, "--set=sample=Widget"]).ok();
        let data = it.create("Widget", "mine");

        let second = it.package_of(&[kind("Widget").field("colour")], &[]);
        it.helm(&["upgrade", "mine", &first]).ok();
        it.helm(&["upgrade", "mine", &second]).exits(1).says("invalid ownership metadata");
        it.helm(&["upgrade", "mine", &second, "--take-ownership"]).ok();
        let third = it.package_of(&[kind("Widget").field("shape"), kind("Gadget")], &[]);
        for _ in 0..2 {
            it.helm(&["upgrade", "mine", &third]).ok();
        }
        assert!(it.has_field("widgets", "shape"));
        for plural in ["widgets", "gadgets"] {
            assert_eq!(it.crd(plural)["metadata"]["annotations"]["meta.helm.sh/release-name"], "mine");
        }
        it.helm(&["uninstall", "mine"]).ok();
        data.survives("life under another name");
    });
}

#[test]
fn an_offline_render_has_each_crd_once_and_no_guard() {
    under_both_helms("offline", |it| {
        let chart = it.package_of(&[kind("Widget"), kind("Gadget")], &[]);
        it.install(&chart, &[]).ok();
        let rendered =
            it.helm(&["template", RELEASE, &chart, "--include-crds", "--is-upgrade", "--set=greeting=hi"]).ok();
        assert_eq!(rendered.stdout.matches("kind: CustomResourceDefinition").count(), 2, "{rendered}");
    });
}

#[test]
fn verify_knows_which_release_a_package_is_for() {
    under_helm4("frozen", |it| {
        let chart = it.package_of(&[widget(it)], &[]);
        let verify = |flags: &[&str]| it.project.run(&[&["verify", &chart, "--format=json"], flags].concat());
        let (own, elsewhere) = (verify(&[]), verify(&["-n", "elsewhere"]));
        assert_eq!(found(&own, "crd-no-upgrade-path"), NOTHING);
        assert_eq!(found(&own, "webhook-service-missing"), NOTHING);
        assert_eq!(found(&elsewhere, "crd-no-upgrade-path"), ["note widgets"], "the keeper adopts, once Helm may");
        assert_eq!(found(&elsewhere, "webhook-service-missing"), ["error widgets"]);
        assert_eq!(found(&verify(&["--set=crdpack.keeper=false"]), "crd-no-upgrade-path"), ["warning widgets"]);
    });
}

#[test]
fn a_release_may_use_a_field_that_is_new_in_upstreams_crds_folder() {
    under_both_helms("new-field", |it| {
        let upstream = |widget, field: &str| {
            let folder = it.upstream(InFolder, &[widget]);
            let own = format!(
                "apiVersion: {}/v1\nkind: Widget\nmetadata: {{name: own}}\nspec: {{{field}: large}}\n",
                it.group
            );
            it.project.write(&format!("{folder}/templates/objects.yaml"), own);
            folder
        };
        let (old, new) = (upstream(kind("Widget"), "size"), upstream(kind("Widget").field("colour"), "colour"));
        it.install(&old, &[]).ok();
        if it.is_helm4 {
            it.upgrade(&new, &[]).exits(1).says("colour");
        }
        it.helm(&["uninstall", RELEASE]).ok();
        it.plane.kubectl(&["delete", "crd", &it.crd_name("widgets")]).ok();

        it.install(&it.package(&old, &[]), &[]).ok();
        let package = it.package(&new, &[]);
        let preflight = it.crdpack("preflight", &package, &[]).ok().says("spec.colour");
        assert_eq!(found(&preflight, "crd-race"), ["note Widget/own"]);
        let unused = it.package(&upstream(kind("Widget").field("colour"), "size"), &[]);
        assert_eq!(found(&it.crdpack("preflight", &unused, &[]).ok(), "crd-race"), NOTHING);

        // A second between Helm's requests settles the race that `preflight` has just named.
        it.upgrade(&package, &["--qps=1", "--burst-limit=1"]).ok();
        assert_eq!(it.plane.get(&[&it.crd_name("widgets"), "own", "-n", &it.namespace])["spec"]["colour"], "large");
    });
}

#[test]
fn a_null_in_the_packages_values_lets_a_misplaced_value_through() {
    under_both_helms("accepted-value", |it| {
        let (upstream, misplaced) = (it.upstream(Templated, &[kind("Widget")]), ["--set=greeting.text=hi"]);
        it.install(&upstream, &[]).ok();
        let (data, chart) = (it.create("Widget", "mine"), it.package(&upstream, &["--layout=wrap"]));
        it.upgrade(&chart, &misplaced).exits(1).says("would be ignored");

        let values = format!("{chart}/values.yaml");
        it.project.write(&values, it.project.read(&values) + "greeting: null\n");
        it.project.run(&["-C", chart.trim_end_matches("/chart"), "sync"]).ok();
        it.upgrade(&chart, &misplaced).ok();
        data.survives("the upgrade");
    });
}
