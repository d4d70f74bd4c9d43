//! Sequences that lose CRDs, objects or fields. In each, the data survives or crdpack says so first, with the reason.

use serde_json::{Value, json};

use super::scenario::{NOTHING, RELEASE, Scenario, found, under_both_helms, under_helm4};
use super::upstream::Crds::{InFolder, Templated};
use super::upstream::kind;
use crate::support::Run;

fn coloured(it: &Scenario, name: &str) -> Value {
    let api_version = format!("{}/v1", it.group);
    json!({"apiVersion": api_version, "kind": "Widget", "metadata": {"name": name}, "spec": {"colour": "red"}})
}

/// Runs the command that a finding's help has in backquotes.
fn follow_help(it: &Scenario, run: &Run, check: &str) {
    let help = run.findings(check)[0]["help"].as_str().unwrap().to_owned();
    it.project.exec("sh", &["-c", help.split('`').nth(1).unwrap()]).ok();
}

#[test]
fn a_crd_that_was_replaced_relabelled_or_taken_survives_the_move() {
    under_both_helms("disowned", |it| {
        let kinds = ["Widget", "Gadget", "Gizmo", "Relic"].map(kind);
        it.install(&it.upstream(Templated, &kinds), &[]).ok();
        let data = ["Widget", "Gadget", "Gizmo", "Relic"].map(|kind| it.create(kind, "mine"));
        it.plane.kubectl_with(&["replace"], &kind("Relic").yaml(&it.group)).ok();
        it.plane.kubectl_with(&["replace"], &kind("Widget").yaml(&it.group)).ok();
        it.patch_crd("gadgets", &json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "us"}}}));
        it.helm(&["install", "other", &it.crds_alone(&[kind("Gizmo")]), "--take-ownership"]).ok();

        let chart = it.package_of(&kinds[..3], &[]);
        let predicted = it.crdpack("preflight", &chart, &[]).exits(1).says("takes it from that one");
        assert_eq!(found(&predicted, "crd-deleted"), ["error relics"]);
        it.follow_advice(&it.upgrade(&chart, &[]).exits(1).says("would delete").never_says("widgets."));
        it.upgrade(&chart, it.force_conflicts()).ok();
        // Upstream's chart would take its template back too.
        assert_eq!(["widgets", "gadgets", "gizmos"].map(|plural| it.owner(plural)), [RELEASE; 3]);
        it.helm(&["uninstall", RELEASE]).ok();
        data.iter().for_each(|data| data.survives("the move and an uninstall"));
    });
}

/// Flux and `apply` mark the live CRDs as a package's while the last manifest is still upstream's.
#[test]
fn crds_that_are_written_before_the_move_do_not_hide_it() {
    for writer in ["flux", "apply"] {
        under_both_helms(&format!("written-by-{writer}"), |it| {
            let upstream = it.upstream(Templated, &["Widget", "Relic"].map(kind));
            it.install(&upstream, &[]).ok();
            let data = it.create("Relic", "mine");
            let chart = it.package_of(&[kind("Widget")], &[]);
            if writer == "flux" {
                let crds = it.project.path(&format!("{chart}/crds"));
                let flags = ["apply", "--server-side", "--force-conflicts", "--field-manager=helm", "-f"];
                it.plane.kubectl(&[&flags[..], &[crds.to_str().unwrap()]].concat()).ok();
            } else {
                it.crdpack("apply", &upstream, &["--name", RELEASE]).ok();
            }
            it.plane.kubectl_with(&["replace"], &kind("Relic").yaml(&it.group)).ok();

            it.follow_advice(&it.flux_upgrade(RELEASE, &chart, &[]).exits(1).says("would delete").says("relics."));
            it.flux_upgrade(RELEASE, &chart, &[]).ok();
            data.survives("the move");
        });
    }
}

#[test]
fn a_field_that_stored_objects_use_is_not_dropped_in_silence() {
    under_both_helms("pruned", |it| {
        it.install(&it.package_of(&[kind("Widget").field("colour").field("shape")], &[]), &[]).ok();
        it.create("Widget", "plain");
        it.create_object("widgets", &coloured(it, "painted"));

        let unused = it.package_of(&[kind("Widget").field("colour")], &[]);
        assert_eq!(found(&it.crdpack("preflight", &unused, &[]).ok(), "crd-data-loss"), NOTHING);
        it.upgrade(&unused, &[]).ok();
        assert!(!it.has_field("widgets", "shape"));

        let used = it.package_of(&[kind("Widget")], &[]);
        for command in ["preflight", "apply"] {
            let run = it.crdpack(command, &used, &[]).exits(1).says("/painted loses spec.colour").never_says("plain");
            assert_eq!(found(&run, "crd-data-loss"), ["error widgets"]);
        }
        it.upgrade(&used, &[]).exits(1).says("painted would lose spec.colour");
        assert!(it.has_field("widgets", "colour"));
        it.crdpack("apply", &used, &["--allow-data-loss"]).ok().says("painted");
        assert!(!it.has_field("widgets", "colour"));
    });
}

#[test]
fn objects_that_would_stop_validating_are_found_on_every_page() {
    under_helm4("invalid", |it| {
        it.install(&it.upstream(Templated, &[kind("Widget").field("colour")]), &[]).ok();
        it.create("Widget", "first");
        let mut items: Vec<Value> = (0..260).map(|index| coloured(it, &format!("w{index:03}"))).collect();
        items[259]["spec"]["colour"] = "hunter2".into();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        it.plane.kubectl_with(&["create", "--validate=false", "-n", &it.namespace], &list.to_string()).ok();

        let stricter = it.upstream(Templated, &[kind("Widget").field("colour")]);
        it.project.replace(
            &format!("{stricter}/templates/widgets.yaml"),
            "colour:\n",
            "colour:\n                enum: [red]\n",
        );
        let run = it.crdpack("preflight", &stricter, &[]).exits(1).says("1 stored object would");
        run.says("w259 has an invalid spec.colour").never_says("hunter2");
    });
}

#[test]
fn taking_crds_from_a_release_says_how_to_retire_it() {
    under_both_helms("retired", |it| {
        it.helm(&["install", "crds", &it.crds_alone(&[kind("Widget")])]).ok();
        let (data, chart) = (it.create("Widget", "mine"), it.package_of(&[kind("Widget")], &[]));
        let taken = it.crdpack("apply", &chart, &["--take-ownership"]).ok().says("uninstalling release crds");
        follow_help(it, &taken, "crd-ownership");
        it.helm(&["uninstall", "crds"]).exits(1).says("not found");
        it.install(&chart, &[]).ok();
        data.survives("retiring the old release");

        // A package's manifest has `keep`, so its uninstall deletes nothing.
        it.crdpack("apply", &chart, &["--take-ownership", "--name=next"]).ok().never_says("uninstalling");
    });
}

#[test]
fn a_templated_crd_without_keep_is_reported_and_cannot_leave_the_manifest() {
    under_both_helms("leaving", |it| {
        let release = |gadget| {
            let upstream = it.upstream(Templated, &[kind("Widget"), gadget]);
            it.project.replace(
                &format!("{upstream}/templates/gadgets.yaml"),
                ".Values.installCRDs",
                "ne .Values.greeting \"bye\"",
            );
            it.package(&upstream, &["--location=in-place"])
        };
        let chart = release(kind("Gadget"));
        it.project
            .run(&["-C", chart.trim_end_matches("/chart"), "package", "--strict"])
            .exits(1)
            .says("crd-unprotected");
        it.install(&chart, &[]).ok();
        it.upgrade(&chart, &[]).ok();
        let data = it.create("Gadget", "mine");

        let hooked = release(kind("Gadget").annotated("helm.sh/hook", "pre-install"));
        it.crdpack("preflight", &hooked, &[]).exits(1).says("makes it a hook").says("stops the upgrade");
        it.upgrade(&hooked, &[]).exits(1).says("would delete");
        let off = ["--set=greeting=bye"];
        it.follow_advice(&it.upgrade(&chart, &off).exits(1).says(&it.crd_name("gadgets")));
        it.upgrade(&chart, &off).ok();
        data.survives("turning its CRD off");
    });
}

#[test]
fn leaving_for_upstreams_chart_gets_a_warning() {
    under_both_helms("leaves", |it| {
        let upstream = it.upstream(Templated, &[kind("Widget")]);
        it.install(&it.package(&upstream, &[]), &[]).ok();
        let data = it.create("Widget", "mine");
        let run = it.crdpack("preflight", &upstream, &[]).says("an uninstall will then delete it");
        assert_eq!(found(&run, "crd-unprotected"), ["warning widgets"]);

        it.crdpack("preflight", &upstream, &["--set=installCRDs=false", "--strict"]).ok();
        it.upgrade(&upstream, &["--set=installCRDs=false"]).ok();
        it.helm(&["uninstall", RELEASE]).ok();
        data.survives("leaving with upstream's CRDs turned off");
    });
}

/// Flux uninstalls a release whose name changes, so the name stays and the package follows it.
#[test]
fn a_flux_release_of_another_name_moves_over_under_that_name() {
    under_both_helms("flux-name", |it| {
        it.helm(&["install", "ns-widgets", &it.upstream(Templated, &[kind("Widget")])]).ok();
        let data = it.create("Widget", "mine");
        it.flux_upgrade("ns-widgets", &it.package_of(&[kind("Widget").field("colour")], &[]), &[]).ok();
        assert!(it.has_field("widgets", "colour"));
        it.helm(&["uninstall", "ns-widgets"]).ok();
        data.survives("the uninstall with which Flux begins a rename");
    });
}

#[test]
fn a_user_who_cannot_read_the_release_is_told_the_worst() {
    under_helm4("unread", |it| {
        it.install(&it.upstream(Templated, &[kind("Widget"), kind("Gadget").field("colour")]), &[]).ok();
        it.plane.kubectl_with(&["replace"], &kind("Widget").yaml(&it.group)).ok();
        let role = ["create", "clusterrole", &it.namespace, "--verb=get,list", "--resource=customresourcedefinitions"];
        it.plane.kubectl(&role).ok();
        it.plane
            .kubectl(&["create", "clusterrolebinding", &it.namespace, "--clusterrole", &it.namespace, "--user=reader"])
            .ok();
        let mut config: Value = serde_json::from_slice(&std::fs::read(it.plane.kubeconfig("admin")).unwrap()).unwrap();
        config["users"][0]["user"]["as"] = "reader".into();
        it.project.write("reader.kubeconfig", config.to_string());

        let moved = it.upstream(InFolder, &[kind("Widget"), kind("Gadget")]);
        let run = it.crdpack("preflight", &moved, &["--kubeconfig=reader.kubeconfig"]).exits(1).says("cannot be read");
        assert_eq!(found(&run, "crd-deleted"), ["error gadgets", "error widgets", "warning Release/widgets"]);

        // No record in the cluster does not mean no release, if Helm keeps them in a database.
        let mut command = it.project.command(env!("CARGO_BIN_EXE_crdpack"));
        command.args(["preflight", &moved, "--name=elsewhere", "-n", &it.namespace]).env("HELM_DRIVER", "sql");
        crate::support::Run::of(&mut command).says("cannot be read").says("HELM_DRIVER is sql");
    });
}

#[test]
fn a_printed_command_goes_to_the_same_cluster_with_the_same_chart_and_values() {
    under_helm4("printed", |it| {
        it.install(&it.upstream(InFolder, &[kind("Widget")]), &[]).ok();
        let chart = it.upstream(Templated, &[kind("Gadget")]);
        it.project.replace(&format!("{chart}/values.yaml"), "installCRDs: true", "installCRDs: false");
        it.project.write("my values.yaml", "installCRDs: true\n");
        it.project.write("it's.kubeconfig", std::fs::read(it.plane.kubeconfig("admin")).unwrap());
        let flags = [
            "--kubeconfig=it's.kubeconfig",
            "--kube-context=test",
            "-f",
            "my values.yaml",
            "--set=sample=Gadget,password=hunter2",
        ];
        let run = it.crdpack("preflight", &chart, &flags).exits(1).says("--kube-context test").never_says("hunter2");

        let help = run.findings("crd-race")[0]["help"].as_str().unwrap().to_owned();
        let command = help.split('`').nth(1).unwrap().replacen("crdpack", env!("CARGO_BIN_EXE_crdpack"), 1);
        it.project.exec("sh", &["-c", &format!("KUBECONFIG=nowhere {command}")]).ok();
        assert!(it.has_field("gadgets", "size"));
    });
}
