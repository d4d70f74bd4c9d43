//! Upgrades that fail, and upgrades that succeed and lose something.

use serde_json::json;

use super::*;

fn deployment() -> String {
    let spec = "spec: {selector: {matchLabels: &l {v: '{{ .Chart.Version }}'}}, \
                template: {metadata: {labels: *l}, spec: {containers: [{name: a, image: a}]}}}";
    object("apps/v1", "Deployment", "name: kiln", spec)
}

#[test]
fn an_immutable_field_fails_unless_its_job_has_expired() {
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        let (stays, expires) = (job("name: stays", "", ""), job("name: expires", "ttlSecondsAfterFinished: 60", ""));
        ["old", "new"].iter().for_each(|folder| chart(&project, folder, &[&deployment(), &stays, &expires]));
        let run = rehearse(&project, "new --from old").exits(1);
        assert_finds(&run, &[(FAILED, "Deployment/kiln", "is immutable"), (FAILED, "Job/stays", "is immutable")]);
    }
}

#[test]
fn an_object_that_a_hook_left_needs_the_remedy_that_is_named() {
    let project = need!(project("helm4"));
    chart(&project, "old", &[&object("v1", "ConfigMap", &hook("settings", "pre-install"), "data: {heat: low}")]);
    chart(&project, "new", &[&object("v1", "ConfigMap", "name: settings", "data: {heat: high}")]);
    assert_finds(&rehearse(&project, "new --from old").exits(1), &[(FAILED, "ConfigMap/settings", "--take-ownership")]);
    assert_finds(&rehearse(&project, "new --from old --take-ownership").ok(), &[]);
}

#[test]
fn deleted_data_is_an_error_and_other_deletions_are_listed() {
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        let secret = |metadata: &str| object("v1", "Secret", metadata, "stringData: {seats: '5'}");
        let pots = crd("Pot", "glaze: {type: string}");
        let anew = secret(&hook("anew", "pre-install,pre-upgrade"));
        let old = [
            claim("kiln", "1Gi"),
            secret("name: permit"),
            secret("name: kept, annotations: {helm.sh/resource-policy: keep}"),
            secret("name: replaced"),
            anew.clone(),
            object("v1", "ConfigMap", "name: settings", ""),
            object("v1", "Namespace", "name: shelf", ""),
            pots.clone(),
        ];
        let new = [
            claim("kiln-data", "1Gi"),
            secret(&hook("permit", "pre-upgrade")),
            secret(&hook("replaced", "post-upgrade")),
            anew,
            pots.replace("name: pots.kiln.example.com", &hook("pots.kiln.example.com", "pre-install")),
        ];
        chart(&project, "old", &old.each_ref().map(String::as_str));
        chart(&project, "new", &new.each_ref().map(String::as_str));
        let shelved = object("v1", "ConfigMap", "name: notes, namespace: shelf", "");
        project.write("mine.yaml", stream(&[&custom("Pot", "mine", "{glaze: red}"), &shelved]));
        let run = rehearse(&project, "new --from old --existing mine.yaml").exits(1);
        assert_finds(
            &run,
            &[
                (LOST, "PersistentVolumeClaim/kiln", "old/templates/all.yaml"),
                (LOST, "Secret/permit", "deleted this object"),
                (LOST, "Secret/replaced", "a new one in its place"),
                (LOST, "Namespace/shelf", "ConfigMap/notes in shelf"),
                (LOST, "CustomResourceDefinition/pots.kiln.example.com", "Pot/mine in kiln"),
            ],
        );
        assert_eq!(run.json()["rehearsal"]["deleted"], json!(["ConfigMap/settings in kiln"]));
    }
}

#[test]
fn stored_objects_are_tried_under_the_new_crd() {
    let project = need!(project("helm3"));
    let old = "glaze: {type: string}, size: {type: integer}, tone: {type: string, default: matt}";
    chart(&project, "old", &[&crd("Pot", old), &crd("Jar", "")]);
    let beta = "  - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object} } } } }";
    let jars = crd("Jar", "").replace("served: true, storage: true", "served: false, storage: false") + "\n" + beta;
    chart(&project, "new", &[&crd("Pot", "size: {type: integer, maximum: 5}"), &jars]);
    let dumped = "name: sound, uid: 0a, resourceVersion: '7', finalizers: [example.com/a]";
    let mine = [
        custom("Pot", "a", "{glaze: secret-red}"),
        custom("Pot", "b", "{glaze: secret-red, size: 1}"),
        custom("Pot", "big", "{size: 9}"),
        object("kiln.example.com/v1", "Pot", dumped, "spec: {size: 2, neverStored: 1}"),
        custom("Jar", "jar", "{}"),
        object(
            "v1",
            "Secret",
            "name: sh.helm.release.v1.kiln.v1, labels: {owner: helm, name: kiln}",
            "type: helm.sh/release.v1",
        ),
    ];
    project.write("mine.yaml", stream(&mine.each_ref().map(String::as_str)));
    let run = rehearse(&project, "new --from old --existing mine.yaml").exits(1).never_says("secret-red");
    assert_finds(
        &run,
        &[
            (LOST, "Pot/a", "loses spec.glaze\""),
            (FAILED, "Pot/big", "less than or equal to 5"),
            (FAILED, "Jar/jar", "no longer serves v1"),
        ],
    );
    assert!(run.findings(LOST)[0]["details"].to_string().contains("Pot/b in kiln"), "{run}");
    assert_eq!(run.findings(LOST)[0]["locations"], json!([{"file": "mine.yaml", "line": 5}]));
}

#[test]
fn a_crd_that_helm_leaves_stale_fails_or_loses_a_field() {
    for (helm, check) in [("helm3", LOST), ("helm4", FAILED)] {
        let project = need!(project(helm));
        chart(&project, "old", &[&custom("Pot", "own", "{}")]);
        chart(&project, "new", &[&custom("Pot", "own", "{glaze: red}")]);
        project.write("old/crds/pots.yaml", crd("Pot", "size: {type: integer}"));
        project.write("new/crds/pots.yaml", crd("Pot", "size: {type: integer}, glaze: {type: string}"));
        assert_finds(&rehearse(&project, "new --from old").exits(1), &[(check, "Pot/own", "spec.glaze")]);
    }
}

#[test]
fn a_change_of_values_is_rehearsed_and_an_old_release_that_fails_is_named() {
    let project = need!(project("helm3"));
    chart(&project, "new", &[&claim("'{{ .Values.claim }}'", "1Gi")]);
    project.write("before.yaml", "claim: before");
    let args = "new --from new --from-values before.yaml --set claim=after";
    assert_finds(&rehearse(&project, args).exits(1), &[(LOST, "PersistentVolumeClaim/before", "deleted")]);
    project.write("before.yaml", "claim: No_Name");
    assert_finds(&rehearse(&project, args).exits(1), &[(FAILED, "PersistentVolumeClaim/No_Name", "was not tried")]);
}
