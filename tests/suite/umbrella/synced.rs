//! Packages that crdpack made, and the advice on upgrading CRDs.

use serde_json::{Value, json};

use super::fleet::{Fleet, row, verdicts, widget_crd, write_chart};
use crate::support::tools;

/// With a package in `widgets`, which no HelmRelease names yet.
fn with_widgets() -> Option<Fleet> {
    let fleet = Fleet::new()?;
    let upstream = tools::repository().join("tests/charts/widget-operator");
    fleet.project.write("widgets/.keep", "");
    let init = ["-C", "widgets", "init", upstream.to_str().unwrap(), "--name=widgets", "--namespace=widgets"];
    fleet.project.run(&init).ok();
    Some(fleet)
}

#[test]
fn a_keeper_upgrades_crds_only_for_the_release_that_it_was_synced_for() {
    let mut fleet = need!(with_widgets());
    let in_cluster = |name: &str| json!({"targetNamespace": "widgets", "kubeConfig": {"secretRef": {"name": name}}});
    let (mut named, mut replacing) = (in_cluster("a"), in_cluster("b"));
    named["releaseName"] = "widgets".into();
    replacing["upgrade"] = json!({"crds": "CreateReplace"});
    fleet.release_of("named", "widgets", named);
    fleet.release_of("replacing", "widgets", replacing);
    fleet.release_of("prefixed", "widgets", in_cluster("c"));
    let run = fleet.verify(&[]).says("set `spec.upgrade.crds: CreateReplace` in the HelmRelease platform/prefixed");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["prefixed warning"]);
    assert_eq!(row(&run, "named")["result"], "passed");

    let entry =
        |flags: &[&str]| fleet.project.run(&[&["entry", "widgets", "--format=json"], flags].concat()).ok().json();
    assert_eq!(entry(&[])["packages"]["widgets"]["flux"], Value::Null);
    assert_eq!(entry(&["--name=other"])["packages"]["other"]["flux"]["upgrade"]["crds"], "CreateReplace");

    let allow = "allow: [{check: crd-no-upgrade-path, reason: applied by hand}]\n";
    fleet.project.write("widgets/kptfile", fleet.project.read("widgets/kptfile") + allow);
    assert_eq!(verdicts(&fleet.verify(&["--only=prefixed"]), "crd-no-upgrade-path"), [""; 0]);
}

#[test]
fn a_value_that_the_keeper_refuses_is_an_error() {
    let mut fleet = need!(with_widgets());
    for (name, values) in [
        ("misplaced", json!({"replicaCount": 7})),
        ("repeated", json!({"replicaCount": 7, "upstream": {"replicaCount": 7}})),
        ("unguarded", json!({"replicaCount": 7, "crdpack": {"keeper": false}})),
        ("unknown", json!({"colour": "red"})),
    ] {
        let cluster = json!({"secretRef": {"name": name}});
        let spec =
            json!({"releaseName": "widgets", "targetNamespace": "widgets", "kubeConfig": cluster, "values": values});
        fleet.release_of(name, "widgets", spec);
    }
    let run = fleet.verify(&[]).exits(1).says("the CRD keeper stops an install");
    let expected = ["misplaced error", "repeated warning", "unguarded warning", "unknown warning"];
    assert_eq!(verdicts(&run, "values-ignored"), expected);

    fleet.project.run(&["verify", "widgets", "--set=replicaCount=7"]).ok().says("the CRD keeper stops an install");
    fleet.project.run(&["entry", "widgets", "--set=replicaCount=7"]).ok().says("write `upstream.replicaCount`");
    fleet.project.run(&["entry", "widgets", "--set=upstream.replicaCount=7"]).ok().never_says("nothing reads");
}

#[test]
fn an_upstream_out_of_reach_leaves_a_package_not_verified() {
    let mut fleet = need!(with_widgets());
    fleet.project.replace("widgets/kptfile", "charts/widget-operator", "charts/absent");
    fleet.release_of("widgets", "widgets", json!({"releaseName": "widgets"}));
    let run = fleet.verify(&[]).ok().says("not verified against its upstream");
    assert_eq!(row(&run, "widgets")["result"], "not verified");
}

#[test]
fn the_value_that_upgrades_crds_is_found_under_a_bare_enabled() {
    let fleet = need!(Fleet::new());
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: cogs}\nspec:\n  \
        chartRef: {kind: OCIRepository, name: unused}\n  {{ with .Values.apps.cogs.flux }}{{ toYaml . | nindent 2 }}{{ end }}";
    let files = [("values.yaml", "apps: {cogs: {enabled: true}}"), ("templates/r.yaml", release)];
    write_chart(&fleet.project, "top", "top", &files);
    write_chart(&fleet.project, "cogs", "cogs", &[("crds/w.yaml", &widget_crd())]);
    let verify = ["verify", "top", "--umbrella", "--package=cogs=cogs", "--strict"];
    let setting = "apps.cogs.flux.upgrade.crds=CreateReplace";
    fleet.project.run(&verify).exits(1).says(&format!("--set {setting}"));
    fleet.project.run(&[&verify[..], &["--set", setting]].concat()).ok();
}
