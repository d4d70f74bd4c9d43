//! No pod runs: what is stood in for, what is skipped, and what cannot be known.

use serde_json::json;

use super::*;

#[test]
fn hooks_webhooks_and_other_charts_crds_do_not_stop_a_rehearsal() {
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        let events = "pre-install,pre-upgrade";
        let webhook = "webhooks: [{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, \
            clientConfig: {service: {name: kiln, namespace: kiln}}, \
            rules: [{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: ['*']}]}]";
        let if_served = |api: &str, then: String| {
            format!("{{{{ if .Capabilities.APIVersions.Has \"{api}\" }}}}\n{then}\n{{{{ end }}}}")
        };
        let documents = [
            object("v1", "ServiceAccount", &hook("setup", events).replace("'}", "', helm.sh/hook-weight: '-1'}"), ""),
            job(&hook("setup", events), "", "serviceAccountName: setup"),
            object("v1", "Pod", &hook("check", "post-install"), "spec: {containers: [{name: a, image: a}]}"),
            object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "name: kiln", webhook),
            object("gateway.networking.k8s.io/v1", "Gateway", "name: kiln, namespace: edge", "spec: {a: 1}"),
            if_served("gateway.networking.k8s.io/v1/Gateway", object("routes.example.com/v1", "Policy", "name: a", "")),
            if_served("apps/v1/Deployment", custom("Pot", "own", "{glaze: red}")),
        ];
        ["old", "new"].iter().for_each(|it| chart(&project, it, &documents.each_ref().map(String::as_str)));
        project.write("cluster.yaml", crd("Pot", "glaze: {type: string}"));
        let run = rehearse(&project, "new --from old --existing cluster.yaml -a metrics.example.com/v2 --strict").ok();
        assert_finds(&run, &[]);
        let stand_ins = [
            "API metrics.example.com/v2",
            "Gateway gateway.networking.k8s.io/v1",
            "Namespace edge",
            "Policy routes.example.com/v1",
        ];
        assert_eq!(run.json()["rehearsal"]["standIns"], json!(stand_ins));
        let skipped = [
            "Job/setup: a hook, counted as done",
            "Pod/check: a hook, counted as done",
            "ValidatingWebhookConfiguration/kiln: 1 webhook, not called",
        ];
        assert_eq!(run.json()["rehearsal"]["skipped"], json!(skipped));
    }
}

#[track_caller]
fn assert_inconclusive(run: Run, object: &str, words: &str) {
    let run = run.ok();
    assert_finds(&run, &[(INCONCLUSIVE, object, words)]);
    assert_eq!(run.json()["rehearsal"]["result"], "inconclusive");
}

#[test]
fn a_secret_that_no_controller_filled_is_inconclusive_until_it_is_given() {
    let project = need!(project("helm3"));
    let secret = object("v1", "Secret", "name: tls", "");
    let reader = r#"{{ $tls := lookup "v1" "Secret" .Release.Namespace "tls" }}
        {{- if $tls }}# {{ index $tls.data "ca.crt" }}{{ end }}"#;
    ["old", "new"].iter().for_each(|folder| chart(&project, folder, &[&secret, reader]));
    assert_inconclusive(rehearse(&project, "new --from old"), "Release/kiln", "nothing has filled Secret/tls");
    project.write("filled.yaml", secret + "stringData: {ca.crt: text}");
    assert_finds(&rehearse(&project, "new --from old --existing filled.yaml").ok(), &[]);
}

#[test]
fn a_charts_own_stop_is_an_error() {
    let project = need!(project("helm3"));
    chart(&project, "old", &[&object("v1", "ConfigMap", "name: legacy", "")]);
    chart(&project, "new", &[r#"{{ if lookup "v1" "ConfigMap" "kiln" "legacy" }}{{ fail "migrate first" }}{{ end }}"#]);
    assert_finds(&rehearse(&project, "new --from old").exits(1), &[(FAILED, "Release/kiln", "migrate first")]);
}

#[test]
fn a_claim_that_grows_depends_on_its_class() {
    let project = need!(project("helm3"));
    chart(&project, "old", &[&claim("kiln", "1Gi")]);
    chart(&project, "new", &[&claim("kiln", "2Gi")]);
    assert_inconclusive(rehearse(&project, "new --from old"), "PersistentVolumeClaim/kiln", "StorageClass");
    let default = "name: fast, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}";
    let class = object("storage.k8s.io/v1", "StorageClass", default, "provisioner: a\nallowVolumeExpansion: true");
    project.write("class.yaml", class);
    assert_finds(&rehearse(&project, "new --from old --existing class.yaml").ok(), &[]);
}

#[test]
fn a_hook_that_may_write_crds_makes_a_stale_one_inconclusive() {
    let project = need!(project("helm4"));
    let rbac = "rbac.authorization.k8s.io";
    let rules = "rules: [{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [patch]}]";
    let binding =
        "roleRef: {kind: ClusterRole, name: crds}\nsubjects: [{kind: ServiceAccount, name: crds, namespace: kiln}]";
    let updater = stream(&[
        &object("v1", "ServiceAccount", "name: crds", ""),
        &object(&format!("{rbac}/v1"), "ClusterRole", "name: crds", rules),
        &object(&format!("{rbac}/v1"), "ClusterRoleBinding", "name: crds", binding),
        &job(&hook("crds", "pre-upgrade"), "", "serviceAccountName: crds"),
    ]);
    chart(&project, "old", &[&updater]);
    chart(&project, "new", &[&updater, &custom("Pot", "own", "{size: 1}")]);
    project.write("old/crds/pots.yaml", crd("Pot", ""));
    project.write("new/crds/pots.yaml", crd("Pot", "size: {type: integer}"));
    assert_inconclusive(rehearse(&project, "new --from old"), "Pot/own", "Job/crds may write CRDs");

    project.write("old/crds/pots.yaml", project.read("new/crds/pots.yaml"));
    project.replace("new/templates/all.yaml", "size: 1", "size: big");
    assert_finds(&rehearse(&project, "new --from old").exits(1), &[(FAILED, "Pot/own", "spec")]);
}

#[test]
fn an_api_that_only_the_wanted_version_serves_is_inconclusive() {
    let project = need!(project("helm3"));
    chart(
        &project,
        "new",
        &[&object("policy/v1beta1", "PodDisruptionBudget", "name: kiln", "spec: {minAvailable: 1}")],
    );
    let budget = "PodDisruptionBudget/kiln";
    assert_finds(&rehearse(&project, "new").exits(1), &[(FAILED, budget, "no matches for kind")]);
    let run = rehearse(&project, "new --kube-version 1.24.0 --strict").exits(1);
    let server = format!("Server/{}", run.json()["rehearsal"]["server"].as_str().unwrap());
    assert_finds(
        &run,
        &[(INCONCLUSIVE, budget, "1.31 answered, and not 1.24"), (INCONCLUSIVE, &server, "cannot behave as")],
    );
}
