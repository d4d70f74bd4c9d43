//! The checks across packages.

use serde_json::{Value, json};

use super::fleet::{Fleet, WIDGET, crd, object, row, verdicts, widget_crd};

fn after(names: &[&str]) -> Value {
    json!({"dependsOn": names.iter().map(|name| json!({"name": name})).collect::<Vec<_>>()})
}

#[test]
fn a_crd_that_two_packages_install() {
    let mut fleet = need!(Fleet::new());
    let (integer, string) = (|kind| crd(kind, json!({"type": "integer"})), |kind| crd(kind, json!({"type": "string"})));
    let all = [integer("Bolt"), integer("Cog"), integer("Nut")].join("---\n");
    fleet.package("first", json!({}), &[("crds/all.yaml", &all)]);
    fleet.package("agrees", json!({}), &[("crds/a.yaml", &integer("Bolt"))]);
    fleet.package("differs", json!({}), &[("crds/a.yaml", &string("Cog"))]);
    fleet.package("templates", json!({}), &[("templates/a.yaml", &integer("Nut"))]);
    fleet.release_of("skips", "first", json!({"install": {"crds": "Skip"}, "upgrade": {"crds": "Skip"}}));
    fleet.release_of("elsewhere", "first", json!({"kubeConfig": {"secretRef": {"name": "edge"}}}));
    let run = fleet.verify(&[]).exits(1);
    assert_eq!(verdicts(&run, "crd-duplicate"), ["agrees warning", "differs error", "templates error"]);
    let locations = &run.findings("crd-duplicate")[0]["locations"];
    assert_eq!([&locations[0]["file"], &locations[1]["file"]], ["agrees/crds/a.yaml", "first/crds/all.yaml"]);
    assert_eq!(verdicts(&run, "package-duplicate"), [""; 0]);
}

#[test]
fn an_upgrade_applies_the_crds_that_the_install_skipped() {
    let mut fleet = need!(Fleet::new());
    fleet.package("first", json!({}), &[("crds/w.yaml", &widget_crd())]);
    fleet.release_of("later", "first", json!({"install": {"crds": "Skip"}}));
    assert_eq!(verdicts(&fleet.verify(&[]), "crd-duplicate"), ["later warning"]);
}

#[test]
fn a_resource_needs_the_package_that_has_its_crd() {
    let mut fleet = need!(Fleet::new());
    fleet.package("early", json!({}), &[("templates/w.yaml", WIDGET)]);
    fleet.package("operator", after(&["early"]), &[("crds/w.yaml", &widget_crd())]);
    fleet.release_of("direct", "early", after(&["operator"]));
    fleet.release_of("indirect", "early", after(&["direct"]));
    fleet.release_of("racing", "early", json!({}));
    fleet.object(object("example.com/v1", "Widget", "own", json!({})));
    let run = fleet.verify(&[]).exits(1).says("add `{name: operator, namespace: platform}`");
    assert_eq!(verdicts(&run, "package-order"), ["- error", "early error", "racing warning"]);

    fleet.project.write("cluster.yaml", widget_crd());
    assert_eq!(verdicts(&fleet.verify(&["--existing=cluster.yaml"]).ok(), "package-order"), [""; 0]);
}

#[test]
fn a_resource_whose_crd_no_package_installs() {
    let mut fleet = need!(Fleet::new());
    let switched = format!("{{{{ if .Values.crds }}}}\n{}{{{{ end }}}}", crd("Cog", json!({"type": "integer"})));
    let files = [("crds/w.yaml", &widget_crd()[..]), ("templates/cog.yaml", &switched)];
    fleet.package("operator", json!({"install": {"crds": "Skip"}}), &files);
    for kind in ["Widget", "Cog", "Bolt"] {
        fleet.package(
            &kind.to_lowercase(),
            after(&["operator"]),
            &[("templates/r.yaml", &WIDGET.replace("Widget", kind))],
        );
    }
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "p", json!({}));
    fleet.package("plain", json!({}), &[("templates/p.yaml", &format!("{policy:#}"))]);
    let run = fleet.verify(&[]).ok().says("the Cog CRD is in operator, which does not install it");
    assert_eq!(verdicts(&run, "package-order"), ["bolt note", "cog warning", "widget warning"]);

    fleet.project.write("cluster.yaml", widget_crd());
    assert_eq!(verdicts(&fleet.verify(&["--existing=cluster.yaml"]), "package-order"), ["bolt note", "cog warning"]);
    // A package that cannot be had may be the one that installs them.
    fleet.release("unseen", json!({"chartRef": {"kind": "OCIRepository", "name": "absent"}}));
    assert_eq!(verdicts(&fleet.verify(&[]), "package-order"), [""; 0]);
}

#[test]
fn two_charts_that_claim_one_object_or_one_release_name() {
    let mut fleet = need!(Fleet::new());
    let role = |name| format!("{:#}", object("rbac.authorization.k8s.io/v1", "ClusterRole", name, json!({})));
    fleet.package("first", json!({}), &[("templates/r.yaml", &role("reader"))]);
    fleet.package("apart", json!({}), &[("templates/r.yaml", &role("writer"))]);
    fleet.package("takes", json!({}), &[("templates/r.yaml", &role("reader"))]);
    fleet.package(
        "yields",
        json!({"install": {"disableTakeOwnership": true}}),
        &[("templates/r.yaml", &role("reader"))],
    );
    fleet.package("namesake", json!({"releaseName": "apart-apart"}), &[]);
    let run = fleet.verify(&[]).exits(1).says("and first would both own ClusterRole/reader");
    let run = run.says("another `releaseName`").never_says("enabled twice");
    assert_eq!(verdicts(&run, "package-duplicate"), ["namesake error", "takes warning", "yields error"]);
}

#[test]
fn dependencies_that_can_never_be_met() {
    let mut fleet = need!(Fleet::new());
    fleet.package("a", after(&["b"]), &[]);
    for (name, needs) in [("b", "c"), ("c", "a"), ("behind", "a"), ("own", "own"), ("lost", "outside")] {
        fleet.release_of(name, "a", after(&[needs]));
    }
    fleet.release_of("astray", "a", json!({"dependsOn": [{"name": "behind", "namespace": "flux"}]}));
    let run = fleet.verify(&[]).exits(1).says("a -> b -> c -> a").says("own -> own");
    let run = run.says("did you mean `{name: behind, namespace: platform}`?");
    assert_eq!(verdicts(&run, "package-order"), ["a error", "astray error", "lost error", "own error"]);

    let outside =
        object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "outside", json!({"metadata": {"namespace": "platform"}}));
    fleet.project.write("cluster.json", outside.to_string());
    let run = fleet.verify(&["--only=c,lost", "--existing=cluster.json"]).exits(1);
    assert_eq!(verdicts(&run, "package-order"), ["c error"]);
    assert_eq!(run.json()["packages"].as_array().unwrap().len(), 2);
}

#[test]
fn a_chart_may_be_installed_twice_only_if_its_releases_share_nothing() {
    let mut fleet = need!(Fleet::new());
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name | default .Release.Name }}\n";
    let edge = |name: &str| json!({"targetNamespace": "edge", "values": {"name": name}});
    fleet.package("gateway", edge("public"), &[("templates/map.yaml", map)]);
    fleet.release_of("private", "gateway", edge("private"));
    fleet.release_of("apart", "gateway", json!({"values": {"name": "public"}}));
    fleet.release_of("clashing", "gateway", edge("public"));
    fleet.release_of("namesake", "gateway", json!({"releaseName": "edge-private"}));
    let run = fleet.verify(&[]).exits(1).says("would own ConfigMap/public").says("claim one release name");
    assert_eq!(verdicts(&run, "package-duplicate"), ["clashing error", "namesake error"]);
    assert_eq!(row(&run, "private")["result"], "passed");
}

#[test]
fn checks_see_the_umbrellas_objects_and_those_of_other_packages() {
    let mut fleet = need!(Fleet::new());
    let operator = crate::support::tools::repository().join("tests/charts/widget-operator");
    fleet.release_of("widgets", operator.to_str().unwrap(), json!({}));
    let namespace = json!({"metadata": {"labels": {"istio-injection": "enabled"}}});
    fleet.object(object("v1", "Namespace", "widgets", namespace));
    assert_eq!(verdicts(&fleet.verify(&[]).ok(), "webhook-mesh-tls"), [""; 0]);

    // It comes last and names no namespace, yet it rules the mesh.
    let strict =
        object("security.istio.io/v1", "PeerAuthentication", "all", json!({"spec": {"mtls": {"mode": "STRICT"}}}));
    fleet.package("mesh", json!({"targetNamespace": "istio-system"}), &[("templates/p.yaml", &format!("{strict:#}"))]);
    let run = fleet.verify(&[]).exits(1).says("\"mesh/templates/p.yaml\"");
    assert!(verdicts(&run, "webhook-mesh-tls").contains(&"widgets error".to_owned()), "{run}");
}

#[test]
fn a_secret_of_another_package_counts_in_its_own_namespace() {
    let mut fleet = need!(Fleet::new());
    let container = json!({"name": "c", "image": "i", "envFrom": [{"secretRef": {"name": "login"}}]});
    let pod = object("v1", "Pod", "p", json!({"spec": {"containers": [container]}}));
    let secret = object("v1", "Secret", "login", json!({"stringData": {"password": "hunter2"}}));
    fleet.package("near", json!({"targetNamespace": "vault"}), &[("templates/p.yaml", &format!("{pod:#}"))]);
    fleet.release_of("far", "near", json!({}));
    fleet.package("vault", json!({}), &[("templates/s.yaml", &format!("{secret:#}"))]);
    let run = fleet.verify(&[]).ok().never_says("hunter2");
    assert_eq!(verdicts(&run, "ref-missing"), ["far note"]);
    let cached = fleet.project.snapshot("../cache");
    assert!(cached.values().all(|bytes| !String::from_utf8_lossy(bytes).contains("hunter2")));
}

#[test]
fn scope_decides_whether_two_packages_share_an_object() {
    let mut fleet = need!(Fleet::new());
    let text = |api_version, kind, name| format!("{:#}", object(api_version, kind, name, json!({})));
    fleet.package("one", json!({}), &[("templates/a.yaml", &text("postgresql.cnpg.io/v1", "Cluster", "postgres"))]);
    fleet.release_of("two", "one", json!({}));
    assert_eq!(verdicts(&fleet.verify(&[]), "package-duplicate"), [""; 0]);

    fleet.package("three", json!({}), &[("templates/a.yaml", &text("v1", "PersistentVolume", "data"))]);
    fleet.release_of("four", "three", json!({}));
    assert_eq!(verdicts(&fleet.verify(&[]).says("PersistentVolume/data"), "package-duplicate"), ["four error"]);
}
