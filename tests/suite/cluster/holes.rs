//! What rendering `crds/` from a template would still get wrong, and the answer to each.

use serde_json::json;

use super::scenario::{NOTHING, RELEASE, found, under_both_helms};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::kind;

#[test]
fn a_crd_that_the_package_no_longer_ships_stops_the_move() {
    under_both_helms("dropped", |it| {
        it.install(&it.upstream(Templated, &[kind("Widget"), kind("Gadget"), kind("Gizmo")]), &[]).ok();
        let (dropped, excluded) = (it.create("Gadget", "mine"), it.create("Gizmo", "mine"));
        let chart = it.package_of(&[kind("Widget"), kind("Gizmo")], &[]);
        it.edit_kptfile(&chart, "\ncrds:\n", "\ncrds:\n  exclude: ['gizmos.*']\n").ok();

        let predicted = it.crdpack("preflight", &chart, &[]).exits(1).says("stops the upgrade");
        assert_eq!(found(&predicted, "crd-deleted"), ["error gadgets", "error gizmos"]);
        it.follow_advice(&it.upgrade(&chart, &[]).exits(1).says("would delete"));
        it.upgrade(&chart, &[]).ok();
        dropped.survives("the move");
        excluded.survives("the move");
    });
}

#[test]
fn a_crd_that_stays_in_upstreams_own_folder_is_upgraded_from_there() {
    under_both_helms("in-folder", |it| {
        let (same, flags) = (it.upstream(InFolder, &[kind("Widget")]), ["--layout=wrap", "--no-strip"]);
        it.install(&same, &[]).ok();
        it.upgrade(&it.package(&same, &flags), &[]).ok();

        let newer = it.package(&it.upstream(InFolder, &[kind("Widget").field("colour")]), &flags);
        it.crdpack("preflight", &newer, &[]).exits(1).says("--take-ownership");
        it.upgrade(&newer, &[]).exits(1).says("invalid ownership metadata");
        it.flux_upgrade(RELEASE, &newer, &[]).ok();
        it.upgrade(&it.package(&it.upstream(InFolder, &[kind("Widget").field("shape"), kind("Gadget")]), &flags), &[])
            .ok();
        assert!(it.has_field("widgets", "shape") && it.has_field("gadgets", "size"));
    });
}

#[test]
fn a_crd_that_kubectl_has_changed_is_handed_back_to_helm() {
    under_both_helms("manager", |it| {
        it.install(&it.package_of(&[kind("Widget")], &[]), &[]).ok();
        let versions = &kind("Widget").field("colour").definition(&it.group)["spec"]["versions"];
        it.patch_crd("widgets", &json!({"spec": {"versions": versions}}));

        let newer = it.package_of(&[kind("Widget").field("shape")], &[]);
        assert_eq!(found(&it.crdpack("preflight", &newer, &[]), "crd-conflict"), ["warning widgets"]);
        if it.is_helm4 {
            it.upgrade(&newer, &[]).exits(1).says("conflict");
        }
        it.crdpack("apply", &it.package_of(&[kind("Widget").field("colour")], &[]), &[]).ok();
        assert_eq!(found(&it.crdpack("preflight", &newer, &[]), "crd-conflict"), NOTHING);
        it.upgrade(&newer, &[]).ok();
        assert!(it.has_field("widgets", "shape"));
    });
}

#[test]
fn a_user_with_rights_in_one_namespace_turns_the_keeper_off() {
    under_both_helms("limited", |it| {
        let chart = it.package_of(&[kind("Widget")], &[]);
        it.crdpack("apply", &chart, &[]).ok();
        let grant =
            ["create", "rolebinding", "admin", "--clusterrole=cluster-admin", "--user=limited", "-n", &it.namespace];
        it.plane.kubectl(&grant).ok();
        let user = format!("--kubeconfig={}", it.plane.kubeconfig("limited").display());
        let namespaced = "--set=webhook=false";

        it.install(&chart, &[&user, namespaced, "--skip-crds"]).exits(1).says("forbidden").says("crdpack-keeper");
        it.install(&chart, &[&user, namespaced, "--skip-crds", "--set=crdpack.keeper=false"]).ok();
        it.upgrade(&chart, &[&user, namespaced, "--set=crdpack.keeper=false"]).ok();
    });
}

#[test]
fn a_placeholder_conversion_service_is_the_real_one_from_the_start() {
    under_both_helms("placeholder", |it| {
        let scaffolded = || kind("Widget").converted_by("system", "webhook-service");
        let real = json!({"namespace": it.namespace, "name": "widget-webhook", "path": "/convert", "port": 443});
        let rewrite = json!({"spec": {"conversion": {"webhook": {"clientConfig": {"service": real}}}}});

        let upstream = it.upstream(Templated, &[scaffolded()]);
        it.install(&upstream, &[]).ok();
        it.patch_crd("widgets", &rewrite);
        assert_eq!(found(&it.crdpack("preflight", &upstream, &[]), "crd-conflict"), ["warning widgets"]);

        for kind in [scaffolded(), scaffolded().field("colour")] {
            let chart = it.package_of(&[kind], &[]);
            assert_eq!(found(&it.crdpack("preflight", &chart, &[]), "crd-conflict"), NOTHING);
            it.upgrade(&chart, &[]).ok();
            assert_eq!(it.conversion_client("widgets")["service"], real);
        }
    });
}

#[test]
fn old_values_stop_the_move_to_a_wrapper_until_they_are_under_upstream() {
    under_both_helms("values", |it| {
        let upstream = it.upstream(Templated, &[kind("Widget")]);
        let file = |path: &str, text: &str| it.project.write(&format!("{upstream}/{path}"), text);
        let tagged = "dependencies: [{name: db, version: 1.0.0, tags: [db]}]\n";
        file("Chart.yaml", &(it.project.read(&format!("{upstream}/Chart.yaml")) + tagged));
        file("values.yaml", &(it.project.read(&format!("{upstream}/values.yaml")) + "tags: {db: false}\n"));
        file("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0\n");
        it.install(&upstream, &["--set=greeting=hi"]).ok();
        let data = it.create("Widget", "mine");
        let chart = it.package(&upstream, &["--layout=wrap"]);

        let run = it.crdpack("preflight", &chart, &[]).exits(1).says("move `greeting` to `upstream.greeting`");
        let help = run.findings("values-ignored")[0]["help"].as_str().unwrap().to_owned();
        let save = help.split('`').nth(1).unwrap().replacen("helm", it.helm.to_str().unwrap(), 1);
        it.project.exec("sh", &["-c", &save]).ok();
        assert_eq!(it.project.yaml("values.yaml")["greeting"], "hi");
        it.upgrade(&chart, &[]).exits(1).says("upstream.greeting");
        it.upgrade(&chart, &["--reuse-values"]).exits(1).says("--reset-values");
        it.upgrade(&chart, &["--set=undocumented=1"]).exits(1).says("upstream.undocumented");
        it.crdpack("preflight", &chart, &["--set=upstream.tags.db=true"]).exits(1).says("to `tags.db`");
        it.upgrade(&chart, &["--set=upstream.tags.db=true"]).exits(1).says("reads it as `tags.db`");

        it.crdpack("preflight", &chart, &["--set=upstream.greeting=hi"]).ok();
        it.upgrade(&chart, &["--set=upstream.greeting=hi,tags.db=true"]).ok();
        it.upgrade(&chart, &["--reuse-values"]).ok();
        assert_eq!(it.plane.get(&["configmap/widgets-settings", "-n", &it.namespace])["data"]["greeting"], "hi");
        // Only the move is stopped.
        it.crdpack("preflight", &chart, &["--set=greeting=hi"]).ok();
        it.upgrade(&chart, &["--set=greeting=hi"]).ok();
        data.survives("the move");
    });
}

#[test]
fn a_value_outside_upstream_never_stops_an_adopted_wrapper() {
    under_both_helms("adopted-values", |it| {
        let entry = "{name: widgets, version: 1.0.0, alias: upstream, repository: 'https://charts.example.com'}";
        it.project.write(
            "ours/chart/Chart.yaml",
            format!("apiVersion: v2\nname: ours\nversion: 1.0.0\ndependencies: [{entry}]\n"),
        );
        it.project
            .exec(&it.helm, &["package", &it.upstream(Templated, &[kind("Widget")]), "-d=ours/chart/charts"])
            .ok();
        it.install("ours/chart", &["--set=greeting=hi"]).ok();
        let data = it.create("Widget", "mine");
        for command in ["init", "sync"] {
            it.project.run(&["-C", "ours", "--offline", command]).ok();
        }
        it.upgrade("ours/chart", &[]).ok();
        it.helm(&["uninstall", RELEASE]).ok();
        data.survives("the adoption and an uninstall");
    });
}

#[test]
fn a_new_crd_with_its_resource_needs_apply_first() {
    under_both_helms("together", |it| {
        let first = it.package_of(&[kind("Widget")], &[]);
        it.crdpack("preflight", &first, &["--set=sample=Widget", "--strict"]).ok();
        it.install(&first, &["--set=sample=Widget"]).ok();

        let (chart, sample) = (it.package_of(&[kind("Widget"), kind("Gadget")], &[]), "--set=sample=Gadget");
        let predicted = it.crdpack("preflight", &chart, &[sample]).exits(1).says("crdpack apply");
        assert_eq!(found(&predicted, "crd-race"), ["error Gadget/sample"]);
        it.upgrade(&chart, &[sample]).exits(1).says("no matches for kind");
        it.crdpack("apply", &chart, &[sample]).ok();
        // The Gadget replaces the sample Widget, which is all that is left to say.
        let predicted = it.crdpack("preflight", &chart, &[sample]);
        assert_eq!(predicted.json()["findings"].as_array().map(Vec::len), Some(1), "{predicted}");
        assert_eq!(found(&predicted, "upgrade-deletes"), ["error Widget/sample"]);
        it.upgrade(&chart, &[sample]).ok();
        assert!(it.helm(&["get", "manifest", RELEASE]).ok().stdout.contains(&it.crd_name("gadgets")));
    });
}
