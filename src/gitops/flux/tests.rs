//! The rules are those of helm-controller (`GetReleaseName`, `ShortenName`) and of fluxcd/pkg (`chartutil`).

use serde_json::{Value, json};

use super::*;
use crate::gitops::declared::ChartSource;
use crate::k8s::{Origin, Place};

fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Object {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"] = json!({"name": name, "namespace": "flux"});
    Object::new(body, Origin { file: String::new(), line: None, place: Place::Template })
}

fn release(spec: Value) -> Object {
    object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", json!({"spec": spec}))
}

#[test]
fn names_a_release_as_helm_controller_does() {
    let longest = "n".repeat(53);
    for (spec, name, namespace, storage) in [
        (json!({}), "app", "flux", "flux"),
        (json!({"targetNamespace": "shop"}), "shop-app", "shop", "flux"),
        (json!({"targetNamespace": "shop", "releaseName": ""}), "shop-app", "shop", "flux"),
        (json!({"targetNamespace": "shop", "releaseName": "till", "storageNamespace": "s"}), "till", "shop", "s"),
        (json!({"releaseName": longest}), &longest, "flux", "flux"),
        (
            json!({"releaseName": "release-name-with-very-long-name-which-is-longer-than-53-characters"}),
            "release-name-with-very-long-name-which-i-788ca0d0d7b0",
            "flux",
            "flux",
        ),
    ] {
        let object = release(spec);
        let it = HelmRelease(&object);
        assert_eq!(
            (&*it.release_name(), it.release_namespace(), it.deployment().storage_namespace),
            (name, namespace, storage)
        );
    }
}

fn values(from: Value, inline: Value) -> Result<Value, Obstacle> {
    let texts = json!({
        "values.yaml": "a: {x: 1, w: 1}\nlist: [1, 2]", "flat": "a: 0", "empty": null, "broken": "words",
        "number": "7", "quoted": "'7'", "braces": "{p,q}", "commas": "h:1,hunter2:2",
    });
    let secret = json!({"data": {"values.yaml": "YToge3g6IDJ9", "both": "YTogMQ=="}, "stringData": {"both": "a: 2"}});
    let cluster = [object("v1", "ConfigMap", "v", json!({"data": texts})), object("v1", "Secret", "v", secret)];
    HelmRelease(&release(json!({"valuesFrom": from, "values": inline}))).values(&cluster).map(|values| values.merged)
}

fn from_map(mut more: Value) -> Value {
    more["kind"] = "ConfigMap".into();
    more["name"] = "v".into();
    more
}

#[test]
fn merges_references_in_order_and_then_values() {
    let (map, secret) = (from_map(json!({})), json!({"kind": "Secret", "name": "v"}));
    let key = |key: &str| from_map(json!({"valuesKey": key}));
    for (from, inline, expected) in [
        (json!([map, secret]), json!(null), json!({"a": {"x": 2, "w": 1}, "list": [1, 2]})),
        (json!([secret, map]), json!({"a": {"w": null}, "list": [3]}), json!({"a": {"x": 1, "w": null}, "list": [3]})),
        (json!([map, key("flat"), key("empty")]), json!({}), json!({"a": 0, "list": [1, 2]})),
        (json!([{"kind": "Secret", "name": "v", "valuesKey": "both"}]), json!({}), json!({"a": 2})),
        (json!([{"kind": "Secret", "name": "absent", "optional": true}]), json!({}), json!({})),
        (json!([from_map(json!({"valuesKey": "absent", "optional": true}))]), json!({}), json!({})),
    ] {
        assert_eq!(values(from, inline).unwrap(), expected);
    }
}

#[test]
fn reads_a_target_path_as_set() {
    for (key, path, literal, expected) in [
        ("number", "a.b", false, json!({"a": {"b": 7}})),
        ("quoted", r"a\.b", false, json!({"a.b": "7"})),
        ("braces", "a", false, json!({"a": ["p", "q"]})),
        ("braces", "a", true, json!({"a": "{p,q}"})),
        ("commas", "a", true, json!({"a": "h:1,hunter2:2"})),
    ] {
        let from = from_map(json!({"valuesKey": key, "targetPath": path, "literal": literal}));
        assert_eq!(values(json!([from]), json!({})).unwrap(), expected);
    }
}

#[test]
fn a_target_path_wins_only_inside_what_values_alone_gave() {
    let at = |path: &str| from_map(json!({"valuesKey": "number", "targetPath": path}));
    let merged = values(json!([at("list[0]"), from_map(json!({}))]), json!({"list": ["p", "q"]})).unwrap();
    assert_eq!(merged, json!({"list": [7, "q"], "a": {"x": 1, "w": 1}}));
    assert_eq!(values(json!([at("a.b")]), json!({"a": {"b": 1}})).unwrap(), json!({"a": {"b": 7}}));
    assert_eq!(values(json!([at("b")]), json!({"b": 1})).unwrap(), json!({"b": 1}));
    let merged = values(json!([from_map(json!({})), at("a.x")]), json!({"a": {"x": 3}})).unwrap();
    assert_eq!(merged["a"]["x"], 3);
}

#[test]
fn tells_a_fault_from_what_only_the_cluster_knows() {
    let absent = values(json!([{"kind": "Secret", "name": "absent"}]), json!({}));
    assert!(matches!(absent, Err(Obstacle::Unknown(_))));
    for from in [
        from_map(json!({"valuesKey": "absent"})),
        from_map(json!({"valuesKey": "broken", "optional": true})),
        from_map(json!({"valuesKey": "commas", "targetPath": "a"})),
        json!({"kind": "Pod", "name": "v"}),
    ] {
        let Err(Obstacle::Fatal(error)) = values(json!([from]), json!({})) else { panic!("{from}") };
        assert!(!format!("{error:#}").contains("hunter2"));
    }
}

fn source(kind: &str, spec: Value) -> ChartSource {
    let reference = json!({"kind": kind, "name": "s"});
    let release = release(match kind {
        "OCIRepository" => json!({"chartRef": reference}),
        _ => json!({"chart": {"spec": {"chart": "c", "version": "1.x", "sourceRef": reference}}}),
    });
    HelmRelease(&release).source(&[object("source.toolkit.fluxcd.io/v1", kind, "s", json!({"spec": spec}))]).unwrap()
}

#[test]
fn takes_git_refs_in_order_of_precedence() {
    let mut refs = json!({"commit": "abc", "name": "refs/pull/1", "semver": "1.x", "tag": "t", "branch": "b"});
    for (key, expected) in [
        ("commit", "abc"),
        ("name", "refs/pull/1"),
        ("semver", "1.x"),
        ("tag", "t"),
        ("branch", "refs/heads/b"),
        ("", "refs/heads/master"),
    ] {
        let source = source("GitRepository", json!({"url": "u", "ref": refs}));
        assert_eq!(source.spec.git_ref.or(source.tags.map(|tags| tags.range)).unwrap(), expected);
        refs[key] = Value::Null;
    }
}

#[test]
fn addresses_charts_in_repositories_and_registries() {
    let registry = |reference: Value| ("OCIRepository", json!({"url": "oci://r/c", "ref": reference}));
    for ((kind, spec), expected) in [
        (("HelmRepository", json!({"url": "https://r"})), json!({"repo": "https://r", "chart": "c", "version": "1.x"})),
        (("HelmRepository", json!({"url": "oci://r/", "type": "oci"})), json!({"oci": "oci://r/c", "version": "1.x"})),
        (registry(json!({"digest": "sha256:0", "semver": "*"})), json!({"oci": "oci://r/c@sha256:0"})),
        (registry(json!({"semver": "2.x", "tag": "t"})), json!({"oci": "oci://r/c", "version": "2.x"})),
        (registry(json!(null)), json!({"oci": "oci://r/c:latest"})),
    ] {
        assert_eq!(json!(source(kind, spec).spec), expected);
    }
}
