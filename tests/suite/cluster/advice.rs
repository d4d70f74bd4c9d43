//! What `verify` and `diff` advise about a chart's objects, followed on a release that has the fault.

use std::process::Stdio;

use serde_json::{Value, json};

use super::dry_run::{chart, deployment, kubectl, with_default_account};
use super::scenario::{RELEASE, Scenario, under_both_helms, under_helm4};
use crate::support::control_plane::eventually;
use crate::support::webhook::Webhook;
use crate::verify::pki::{Pair, authority, base64, server};

/// The help of each finding of this check.
fn advice(it: &Scenario, folder: &str, check: &str) -> Vec<String> {
    let findings = it.crdpack("verify", folder, &[]).findings(check);
    findings.iter().map(|finding| finding["help"].as_str().unwrap().to_owned()).collect()
}

/// A Deployment with an account of its own, which has this one rule.
fn operator(arguments: &str, rule: &str) -> String {
    let workload = deployment("", &format!("image: a, args: [{arguments}]"));
    format!(
        "{}\n---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {{name: a}}\n---\n\
         apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata: {{name: a}}\nrules: [{{ {rule} }}]\n---\n\
         apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {{name: a}}\n\
         roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}}\nsubjects: [{{kind: ServiceAccount, name: a}}]",
        workload.replace("spec: {containers", "spec: {serviceAccountName: a, containers")
    )
}

#[test]
fn the_advised_role_lets_a_workload_take_and_renew_its_lease() {
    under_helm4("lease", |it| {
        chart(it, "old", &[&operator("--leader-elect", "apiGroups: [''], resources: [pods], verbs: [get]")]);
        let leases = "apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]";
        chart(it, "new", &[&operator("--leader-elect", leases)]);
        assert!(advice(it, "old", "leader-rbac")[0].contains("get, create and update on leases with a Role"));
        assert_eq!(advice(it, "new", "leader-rbac"), [""; 0]);

        let account = format!("--as=system:serviceaccount:{}:a", it.namespace);
        let write = |verb: &str, holder: &str| {
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                "metadata": {"name": "leader"}, "spec": {"holderIdentity": holder},
            });
            it.plane.kubectl_with(&[verb, &account, "-n", &it.namespace], &lease.to_string())
        };
        it.install("old", &[]).ok();
        write("create", "first").exits(1).says("forbidden");
        it.upgrade("new", &[]).ok();
        eventually("the role holds", || write("create", "first").code == Some(0));
        write("replace", "second").ok();
    });
}

fn hook(policy: &str, spec: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: prepare, annotations: {{helm.sh/hook: pre-upgrade, \
         helm.sh/hook-delete-policy: '{policy}' }} }}\n\
         spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: 'a:{{{{ .Values.tag }}}}'}}] }} }}, {spec} }}"
    )
}

fn job(it: &Scenario) -> Value {
    it.plane.get(&["job", "prepare", "-n", &it.namespace])
}

/// Upgrades, and does the Job controller's part: marks the hook's new Job as complete.
fn upgrade_and_finish_hook(it: &Scenario, folder: &str) {
    let left_over = job(it)["metadata"]["uid"].take();
    let mut helm = it.project.command(&it.helm);
    helm.args(["upgrade", RELEASE, folder, "--set=tag=3", "-n", &it.namespace]).stdout(Stdio::null());
    let mut helm = helm.spawn().unwrap();
    eventually("the hook runs anew", || ![&left_over, &Value::Null].contains(&&job(it)["metadata"]["uid"]));
    let time = &job(it)["metadata"]["creationTimestamp"];
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|name| json!({"type": name, "status": "True"}));
    let status =
        json!({"status": {"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions}});
    kubectl(it, &format!("patch job prepare --subresource=status --type=merge -p {status}"));
    assert!(helm.wait().unwrap().success());
}

#[test]
fn the_advised_delete_policy_frees_a_retry_and_replaces_a_time_to_live() {
    under_both_helms("policy-edit", |it| {
        with_default_account(it);
        chart(it, "stuck", &[&hook("hook-succeeded", "")]);
        chart(it, "expiring", &[&hook("before-hook-creation", "ttlSecondsAfterFinished: 0")]);
        chart(it, "mended", &[&hook("hook-succeeded,before-hook-creation", "")]);
        assert!(advice(it, "stuck", "hook-stuck")[0].contains("add `before-hook-creation`"));
        assert!(advice(it, "expiring", "hook-stuck")[0].contains("let `hook-succeeded` delete the hook"));
        assert_eq!(advice(it, "mended", "hook-stuck"), [""; 0]);

        it.install("stuck", &[]).ok();
        it.upgrade("stuck", &["--set=tag=1", "--timeout=1s"]).exits(1);
        it.upgrade("stuck", &["--set=tag=2"]).exits(1).says(if it.is_helm4 { "immutable" } else { "already exists" });
        upgrade_and_finish_hook(it, "mended");
        eventually("Helm has deleted the hook", || job(it).is_null());
    });
}

#[test]
fn the_advised_lookup_keeps_the_keys_that_a_workload_has_filled() {
    under_both_helms("filled-keys", |it| {
        let filler = operator("", "apiGroups: [''], resources: [secrets], resourceNames: [tls], verbs: [update]");
        let secret = |data: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: tls}}\ndata: {{ {data} }}");
        let live = r#"tls.crt: {{ dig "data" "tls.crt" "" (lookup "v1" "Secret" .Release.Namespace "tls") | quote }}"#;
        chart(it, "empty", &[&filler, &secret("tls.crt: ''")]);
        chart(it, "lookup", &[&filler, &secret(live)]);
        chart(it, "without", &[&filler, &secret("")]);
        let help = &advice(it, "empty", "secret-placeholder")[0];
        assert!(help.contains("live values with `lookup`") && help.contains("from the first install on"), "{help}");
        for folder in ["lookup", "without"] {
            assert_eq!(advice(it, folder, "secret-placeholder"), [""; 0]);
        }

        let fill = r#"patch secret tls --type=merge --field-manager=operator -p {"data":{"tls.crt":"ZmlsbGVk"}}"#;
        let is_filled = || kubectl(it, "get secret tls -o=json").json()["data"]["tls.crt"] == "ZmlsbGVk";
        it.install("empty", &[]).ok();
        kubectl(it, fill);
        it.upgrade("lookup", &[]).ok();
        assert!(is_filled());

        // This is why the keys may be left out only from the first install on.
        it.upgrade("without", &[]).ok();
        assert_eq!(is_filled(), it.is_helm4);
        kubectl(it, fill);
        it.upgrade("without", &[]).ok();
        assert!(is_filled());
    });
}

#[test]
fn a_second_upgrade_gets_past_a_webhook_whose_port_has_moved() {
    under_both_helms("twice", |it| {
        let ca = Pair::self_signed(authority("ca"));
        let served = ca.issue(server(&[&format!("hook.{}.svc", it.namespace)]));
        // The server gives out the lowest cluster IPs only on request.
        let webhook = Webhook::start(10 + usize::from(it.is_helm4), served.server_config(), true);
        let write = |folder: &str, port: u16| {
            let service = json!({
                "apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"},
                "spec": {"clusterIP": webhook.address.ip(), "ports": [{"name": "https", "port": port}]},
            });
            let client = json!({"name": "hook", "namespace": it.namespace, "port": port});
            let configuration = json!({
                "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
                "metadata": {"name": it.namespace},
                "webhooks": [{
                    "name": "a.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
                    "clientConfig": {"service": client, "caBundle": base64(&ca.cert)},
                    "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["UPDATE"]}],
                    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": it.namespace}},
                }],
            });
            let workload = deployment("", &format!("image: '{folder}'"));
            chart(it, folder, &[&format!("{service:#}"), &format!("{configuration:#}"), &workload]);
        };
        write("old", 1);
        write("new", webhook.address.port());
        it.project.run(&["diff", "old", "new", "-n", &it.namespace]).says("or run the upgrade twice");

        it.install("old", &[]).ok();
        let update = || it.plane.kubectl(&["label", "deployment", "a", "b=c", "--dry-run=server", "-n", &it.namespace]);
        eventually("the webhook is called", || update().code != Some(0));
        it.upgrade("new", &[]).exits(1).says("failed calling webhook");
        eventually("the server knows the new port", || update().code == Some(0));
        it.upgrade("new", &[]).ok();
        assert_eq!(kubectl(it, "get deployment a -o=jsonpath={..image}").stdout, "new");
    });
}
