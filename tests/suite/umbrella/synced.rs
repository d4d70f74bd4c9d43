//! Packages that crdpack made, and the advice on upgrading CRDs.

use serde_json::{Value, json};

use super::fleet::{Fleet, object, row, verdicts, widget_crd, write_chart};
use crate::support::tools;

/// With a package in `widgets`, which no HelmRelease names yet.
fn with_widgets() -> Option<Fleet> {
    let fleet = Fleet::new()?;
    let upstream = tools::repository().join("tests/charts/widget-operator");
    fleet.project.write("widgets/.keep", "");
    let init =
        ["-C", "widgets", "init", upstream.to_str().unwrap(), "--name=widgets", "--namespace=widgets", "--layout=wrap"];
    fleet.project.run(&init).ok();
    Some(fleet)
}

/// A HelmRelease of the chart into `widgets`, on a cluster of its own.
fn deploy(fleet: &mut Fleet, name: &str, chart: &str, mut spec: Value) {
    spec["targetNamespace"] = "widgets".into();
    spec["kubeConfig"] = json!({"secretRef": {"name": name}});
    fleet.release_of(name, chart, spec);
}

#[test]
fn the_keeper_upgrades_crds_under_the_name_that_flux_picks() {
    let mut fleet = need!(with_widgets());
    let strict = json!({"disableTakeOwnership": true});
    deploy(&mut fleet, "named", "widgets", json!({"releaseName": "widgets", "upgrade": strict}));
    deploy(&mut fleet, "prefixed", "widgets", json!({}));
    deploy(&mut fleet, "skipping", "widgets", json!({"upgrade": {"crds": "Skip"}}));
    deploy(&mut fleet, "strict", "widgets", json!({"upgrade": strict}));
    let run = fleet.verify(&[]).says("remove `spec.upgrade.disableTakeOwnership`").never_says("CreateReplace");
    let run = run.never_says("releaseName").never_says("targetNamespace");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["strict error"]);
    assert_eq!(row(&run, "named")["result"], "passed");

    let alone = fleet.project.run(&["verify", "widgets", "--name=other", "--format=json"]).says("--take-ownership");
    assert_eq!(verdicts(&alone, "crd-no-upgrade-path"), ["- note"]);

    let allow = "allow: [{check: crd-no-upgrade-path, reason: applied by hand}]\n";
    fleet.project.write("widgets/kptfile", fleet.project.read("widgets/kptfile") + allow);
    assert_eq!(verdicts(&fleet.verify(&["--only=strict"]), "crd-no-upgrade-path"), [""; 0]);
}

#[test]
fn an_entry_under_another_name_has_kptfile_follow() {
    let fleet = need!(with_widgets());
    let entry = |flags: &[&str]| fleet.project.run(&[&["entry", "widgets"], flags].concat()).ok();
    entry(&[]).says("Flux uninstalls a release to rename").never_says("kptfile").says("crds: Skip");
    entry(&["--name=other"]).says("set `release: {name: other, namespace: widgets}`").never_says("CreateReplace");
}

#[test]
fn crds_that_stay_in_place_are_left_old_unless_flux_applies_them() {
    let mut fleet = need!(Fleet::new());
    write_chart(&fleet.project, "upstream", "cogs", &[("crds/w.yaml", &widget_crd())]);
    fleet.project.write("cogs/.keep", "");
    fleet.project.run(&["-C", "cogs", "init", "../upstream", "--location=in-place"]).ok();
    for (name, spec) in [
        ("client-side", json!({"upgrade": {"serverSideApply": "disabled"}})),
        ("default", json!({})),
        ("replacing", json!({"upgrade": {"crds": "CreateReplace"}})),
        ("server-side", json!({"upgrade": {"serverSideApply": "enabled"}})),
        ("skipping", json!({"upgrade": {"crds": "Skip", "serverSideApply": "enabled"}})),
    ] {
        deploy(&mut fleet, name, "cogs", spec);
    }
    let run = fleet.verify(&[]).says("`spec.upgrade.crds: CreateReplace` in the HelmRelease platform/default");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["client-side warning", "default warning", "skipping warning"]);
    let depends_on_install = |finding: &Value| finding["details"].to_string().contains("server-side apply");
    assert_eq!(
        Vec::from_iter(run.findings("crd-no-upgrade-path").iter().map(depends_on_install)),
        [false, true, false]
    );
    fleet.project.run(&["entry", "cogs"]).ok().says("crds: CreateReplace");
}

#[test]
fn create_replace_is_not_advised_while_crds_holds_something_else() {
    let mut fleet = need!(Fleet::new());
    let other = object("v1", "ConfigMap", "stray", json!({})).to_string();
    fleet.package("mixed", json!({}), &[("crds/w.yaml", &widget_crd()), ("crds/other.yaml", &other)]);
    let run = fleet.verify(&[]).says("while it holds ConfigMap/stray").never_says("CreateReplace");
    assert_eq!(verdicts(&run, "crd-no-upgrade-path"), ["mixed warning"]);
    fleet.project.run(&["verify", "mixed"]).says("crd-no-upgrade-path").never_says("CreateReplace");
    fleet.project.run(&["entry", "mixed"]).ok().says("while it holds ConfigMap/stray").never_says("CreateReplace");
}

#[test]
fn an_entry_passes_over_a_file_in_crds_that_is_not_yaml() {
    let fleet = need!(Fleet::new());
    write_chart(&fleet.project, "cogs", "cogs", &[("crds/w.yaml", &widget_crd()), ("crds/bad.yaml", "a: [")]);
    fleet.project.run(&["entry", "cogs"]).ok().says("left out crds/bad.yaml").says("crds: CreateReplace");
}

#[test]
fn post_renderers_see_the_crds_that_the_keeper_renders() {
    need!(tools::program("kubectl"));
    let mut fleet = need!(with_widgets());
    let strip = "- {op: remove, path: /metadata/annotations/helm.sh~1resource-policy}";
    let patches = json!([{"target": {"kind": "CustomResourceDefinition"}, "patch": strip}]);
    let renderers = json!([{"kustomize": {"patches": patches}}]);
    let annotate = |policy: &str| json!({"commonMetadata": {"annotations": {"helm.sh/resource-policy": policy}}});
    deploy(&mut fleet, "annotated", "widgets", annotate("delete"));
    deploy(&mut fleet, "patched", "widgets", json!({"postRenderers": renderers}));
    deploy(&mut fleet, "plain", "widgets", json!({}));
    deploy(
        &mut fleet,
        "unkept",
        "widgets",
        json!({"postRenderers": renderers, "values": {"crdpack": {"keeper": false}}}),
    );
    write_chart(&fleet.project, "cogs", "cogs", &[("templates/w.yaml", &widget_crd())]);
    deploy(&mut fleet, "templated", "cogs", json!({}));
    let add = "- {op: add, path: /metadata/annotations, value: {helm.sh/resource-policy: keep}}";
    let adding = json!([{"kustomize": {"patches": [{"target": {"kind": "CustomResourceDefinition"}, "patch": add}]}}]);
    deploy(&mut fleet, "templated-kept", "cogs", json!({"postRenderers": adding}));
    let skip = json!({"crds": "Skip"});
    deploy(&mut fleet, "skipping", "widgets", json!({"postRenderers": renderers, "install": skip, "upgrade": skip}));
    assert_eq!(
        verdicts(&fleet.verify(&[]), "crd-unprotected"),
        ["annotated warning", "patched warning", "skipping warning", "templated note"]
    );
}

#[test]
fn a_patch_without_a_target_needs_the_keeper_to_render_its_crd() {
    need!(tools::program("kubectl"));
    let mut fleet = need!(with_widgets());
    let patching = |crd: &str, target: Value, release: &str| {
        let labels = json!({"metadata": {"labels": {"team": "shop"}}});
        let patch = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", crd, labels).to_string();
        json!({"releaseName": release, "postRenderers": [{"kustomize": {"patches": [{"patch": patch, "target": target}]}}]})
    };
    let target = json!({"kind": "CustomResourceDefinition"});
    deploy(&mut fleet, "hits", "widgets", patching("widgets.example.com", Value::Null, "widgets"));
    deploy(&mut fleet, "misses", "widgets", patching("cogs.example.com", Value::Null, "other"));
    deploy(&mut fleet, "renamed", "widgets", patching("widgets.example.com", Value::Null, "other"));
    deploy(&mut fleet, "targeted", "widgets", patching("widgets.example.com", target, "other"));
    let run = fleet.verify(&[]).exits(1);
    assert_eq!(verdicts(&run, "package-unverified"), ["misses error", "renamed error"]);
    let blames_install = |finding: &Value| finding.to_string().contains("on a first install");
    assert_eq!(Vec::from_iter(run.findings("package-unverified").iter().map(blames_install)), [false, true]);
    assert_eq!(row(&run, "hits")["result"], "passed");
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
    let run = fleet.verify(&[]).exits(1).says("the CRD keeper stops the move");
    let expected = ["misplaced error", "repeated warning", "unguarded warning", "unknown warning"];
    assert_eq!(verdicts(&run, "values-ignored"), expected);

    fleet.project.run(&["verify", "widgets", "--set=replicaCount=7"]).ok().says("the CRD keeper stops the move");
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

#[test]
fn an_unknown_check_in_the_umbrellas_allow_is_refused() {
    let project = crate::support::Project::new().helm(&need!(crate::support::tools::program("helm")));
    project.run(&["init", "widget-operator", "--layout=wrap", "--repo", &crate::packaging::sample_repository()]).ok();
    project.run(&["verify", "--umbrella"]).never_says("there is no check");
    project.write("kptfile", project.read("kptfile") + "allow: [{check: package-ordr, reason: known}]\n");
    project.run(&["verify", "--umbrella"]).exits(2).says("did you mean `package-order`?");
}
