//! The keeper's one rule about data: it stops if a stored object would lose a field. The API server says what is lost.

use serde_json::{Value, json};

use super::scenario::{RELEASE, Scenario, found, under_both_helms, under_helm4};
use super::upstream::Crds::InFolder;
use super::upstream::kind;
use crate::support::control_plane::eventually;

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

/// A package whose one CRD has this root schema.
fn package(it: &Scenario, name: &'static str, root: &Value) -> String {
    let mut crd = kind(name).definition(&it.group);
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = root.clone();
    let upstream = it.upstream(InFolder, &[]);
    it.project.write(&format!("{upstream}/crds/crd.json"), crd.to_string());
    it.project.write(&format!("{upstream}/templates/objects.yaml"), "");
    it.package(&upstream, &[])
}

#[test]
fn it_stops_for_each_way_to_lose_a_field_and_for_no_near_miss() {
    let text = json!({"type": "string"});
    let spec = |schema: Value| object(json!({"spec": schema}));
    let (both, one) = (object(json!({"a": text, "b": text})), object(json!({"a": text})));
    let list = |items: &Value| spec(object(json!({"list": {"type": "array", "items": items}})));
    let map = |values: &Value| spec(json!({"type": "object", "additionalProperties": values}));
    let open = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let defaulted = object(json!({"a": text, "b": {"type": "string", "default": "x"}}));
    let filled = json!({"type": "object", "default": {}, "properties": {"c": {"type": "string", "default": "x"}}});
    let filled = spec(object(json!({"a": text, "b": filled})));
    let with_status = object(json!({"spec": one, "status": both}));
    // The old schema, the new one, a stored object, and the field that it would lose.
    let cases = [
        ("Aa", list(&both), list(&one), json!({"spec": {"list": [{"a": "1"}, {"b": "1"}]}}), Some("spec.list.*.b")),
        ("Bb", list(&both), list(&one), json!({"spec": {"list": [{"a": "1"}]}}), None),
        ("Cc", map(&both), map(&one), json!({"spec": {"key": {"b": "1"}}}), Some("spec.*.b")),
        ("Dd", spec(open.clone()), spec(one.clone()), json!({"spec": {"a": "1", "c": "1"}}), Some("spec.c")),
        ("Ee", spec(both.clone()), spec(open), json!({"spec": {"b": "1"}}), None),
        ("Ff", map(&text), spec(one.clone()), json!({"spec": {"c": "1"}}), Some("spec.c")),
        ("Gg", spec(both.clone()), map(&text), json!({"spec": {"b": "1"}}), None),
        ("Hh", spec(defaulted.clone()), spec(one.clone()), json!({"spec": {"a": "1"}}), None),
        ("Ii", spec(defaulted), spec(one.clone()), json!({"spec": {"b": "y"}}), Some("spec.b")),
        ("Jj", filled.clone(), spec(one.clone()), json!({"spec": {"a": "1"}}), None),
        ("Kk", filled, spec(one.clone()), json!({"spec": {"b": {"c": "y"}}}), Some("spec.b.c")),
        ("Ll", with_status, spec(one.clone()), json!({"spec": {"a": "1"}, "status": {"b": "1"}}), None),
    ];
    under_helm4("stored-fields", |it| {
        for (name, old, new, mut stored, lost) in cases.clone() {
            let release = name.to_lowercase();
            it.helm(&["install", &release, &package(it, name, &old)]).ok();
            (stored["apiVersion"], stored["kind"]) = (format!("{}/v1", it.group).into(), name.into());
            stored["metadata"] = json!({"name": "mine"});
            let path = format!("/apis/{}/v1/namespaces/{}/{release}s/mine", it.group, it.namespace);
            eventually("it is stored", || {
                it.plane.kubectl_with(&["apply", "--server-side", "-n", &it.namespace], &stored.to_string()).code
                    == Some(0)
            });
            let (chart, before) = (package(it, name, &new), it.plane.kubectl(&["get", "--raw", &path]).ok().json());
            let predicted = it.crdpack("preflight", &chart, &["--name", &release]).findings("crd-data-loss");
            assert_eq!(predicted.is_empty(), lost.is_none(), "{name}: {predicted:?}");
            let upgrade = it.helm(&["upgrade", &release, &chart, "--take-ownership"]);
            let Some(field) = lost else {
                upgrade.ok();
                continue;
            };
            upgrade.exits(1).says(&format!("{name} {}/mine would lose {field} ", it.namespace)).says("allowDataLoss");
            it.helm(&["upgrade", &release, &chart, "--take-ownership", "--set=crdpack.allowDataLoss=true"]).ok();
            eventually("the field is pruned", || {
                it.plane.kubectl(&["get", "--raw", &path]).json()["spec"] != before["spec"]
            });
        }
    });
}

#[test]
fn an_older_package_goes_through_unless_an_object_would_lose_a_field() {
    under_both_helms("backward", |it| {
        let older = it.package_of(&[kind("Widget").field("shape")], &[]);
        let newer = it.package_of(&[kind("Widget").field("shape").field("colour")], &[]);
        it.install(&newer, &[]).ok();
        it.create("Widget", "plain");
        assert_eq!(found(&it.crdpack("preflight", &older, &[]).ok(), "crd-downgrade"), ["warning widgets"]);
        it.upgrade(&older, &[]).ok();
        assert!(!it.has_field("widgets", "colour"));

        it.upgrade(&newer, &[]).ok();
        let name = format!("widgets.v1.{}/plain", it.group);
        let paint =
            ["patch", &name, "-n", &it.namespace, "--type=merge", "-o=json", "-p", r#"{"spec":{"colour":"red"}}"#];
        eventually("it is painted", || it.plane.kubectl(&paint).ok().json()["spec"]["colour"] == "red");
        assert_eq!(found(&it.crdpack("preflight", &older, &[]).exits(1), "crd-data-loss"), ["error widgets"]);
        it.upgrade(&older, &[]).exits(1).says("plain would lose spec.colour");
        let allow = ["--set=crdpack.allowDataLoss=true"];
        assert_eq!(found(&it.crdpack("preflight", &older, &allow).ok(), "crd-data-loss"), ["warning widgets"]);
        it.upgrade(&older, &allow).ok();
        assert!(!it.has_field("widgets", "colour"));
    });
}

#[test]
fn a_stored_version_stops_it_before_anything_changes() {
    under_both_helms("stored-version", |it| {
        it.install(&it.package_of(&[kind("Widget")], &[]), &[]).ok();
        let chart = it.package_of(&[kind("Widget").versions(&["v2"])], &[]);
        it.upgrade(&chart, &[]).exits(1).says("drops v1 in which objects may be stored");
        assert_eq!(it.helm(&["status", RELEASE, "-o=json"]).ok().json()["version"], 1);
    });
}

#[test]
fn a_larger_crd_that_the_release_does_not_own_is_left_alone() {
    under_both_helms("larger", |it| {
        it.plane.kubectl_with(&["create"], &kind("Widget").field("colour").yaml(&it.group)).ok();
        let chart = it.package_of(&[kind("Widget")], &[]);
        it.install(&chart, &["--skip-crds"]).ok();
        it.upgrade(&chart, &[]).ok();
        it.flux_upgrade(RELEASE, &chart, &[]).ok();
        assert_eq!(found(&it.crdpack("preflight", &chart, &["--strict"]).ok(), "crd-downgrade"), ["note widgets"]);
        it.crdpack("apply", &chart, &[]).ok().says("unchanged");
        assert!(it.has_field("widgets", "colour") && it.owner("widgets").is_null());

        // Not so one that also lacks a field.
        let other = it.package_of(&[kind("Widget").field("shape")], &[]);
        assert_eq!(found(&it.crdpack("preflight", &other, &[]).exits(1), "crd-ownership"), ["error widgets"]);
        it.upgrade(&other, &[]).exits(1).says("invalid ownership metadata");
    });
}

#[test]
fn a_webhook_that_the_operator_sets_asks_for_no_flag_and_stays() {
    under_both_helms("operator-set", |it| {
        let upstream = it.upstream(InFolder, &[kind("Widget")]);
        it.project.replace(
            &format!("{upstream}/crds/widgets.yaml"),
            "\nspec:\n",
            "\nspec:\n  conversion: {strategy: None}\n",
        );
        let chart = it.package(&upstream, &[]);
        it.install(&chart, &[]).ok();
        let conversion =
            &kind("Widget").converted_by(&it.namespace, "hook").definition(&it.group)["spec"]["conversion"];
        it.patch_crd("widgets", &json!({"spec": {"conversion": conversion}}));
        it.upgrade(&chart, &[]).ok();
        assert_eq!(it.conversion_client("widgets")["service"]["name"], "hook");
    });
}
