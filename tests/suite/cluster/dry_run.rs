//! `preflight` on the objects other than CRDs, and on Helm's records. Each prediction and each remedy is put to Helm.

use std::process::Stdio;

use serde_json::json;

use super::scenario::{NOTHING, RELEASE, Scenario, found, under_both_helms, under_helm4};
use crate::support::Run;
use crate::support::control_plane::eventually;

pub fn chart(it: &Scenario, folder: &str, documents: &[&str]) {
    it.project.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {RELEASE}\nversion: 1.0.0\n"));
    it.project.write(&format!("{folder}/templates/all.yaml"), documents.join("\n---\n"));
}

pub fn deployment(spec: &str, container: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: a}}\nspec: {{selector: {{matchLabels: {{a: b}} }}, template: \
         {{metadata: {{labels: {{a: b}} }}, spec: {{containers: [{{name: a, {container} }}] }} }}, {spec} }}"
    )
}

fn hook(policy: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: prepare, annotations: {{helm.sh/hook: 'pre-install,pre-upgrade', \
         helm.sh/hook-delete-policy: {policy} }} }}\n\
         spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: 'a:{{{{ .Values.tag }}}}'}}] }} }} }}"
    )
}

pub fn kubectl(it: &Scenario, line: &str) -> Run {
    it.plane.kubectl(&line.split(' ').chain(["-n", &it.namespace]).collect::<Vec<_>>()).ok()
}

/// No controller makes the account that pods need.
pub fn with_default_account(it: &Scenario) {
    kubectl(it, "create serviceaccount default");
}

fn follow_help(it: &Scenario, run: &Run, check: &str) -> Run {
    let findings = run.findings(check);
    let command = findings[0]["help"].as_str().unwrap().split('`').nth(1).unwrap();
    it.project.exec("sh", &["-c", &format!("helm() {{ \"$HELM_BIN\" \"$@\"; }}; {command}")])
}

#[test]
fn another_managers_keys_are_a_conflict_or_are_emptied() {
    under_both_helms("managers", |it| {
        let secret = |data: &str| format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: tls}}\n{data}");
        chart(it, "empty", &[&secret("data: {tls.crt: '', tls.key: ''}")]);
        chart(it, "same", &[&secret("data: {tls.crt: ZmlsbGVk, tls.key: ZmlsbGVk}")]);
        it.install("empty", &[]).ok();
        assert_eq!(it.crdpack("preflight", "empty", &[]).ok().json()["findings"], json!([]));
        let fill = r#"patch secret tls --type=merge --field-manager=operator -p {"data":{"tls.crt":"ZmlsbGVk","tls.key":"ZmlsbGVk"}}"#;
        kubectl(it, fill);
        let live = || kubectl(it, "get secret tls -o=json").json();

        let before = live();
        let run =
            it.crdpack("preflight", "empty", &[]).exits(1).says("data.tls.crt, data.tls.key").never_says("ZmlsbGVk");
        assert_eq!(found(&run, "field-conflict"), ["error Secret/tls"]);
        assert_eq!(live(), before, "preflight changes nothing");
        it.crdpack("preflight", "same", &[]).ok();
        if it.is_helm4 {
            run.says("Helm will fail with a conflict over what operator");
            it.upgrade("empty", &[]).exits(1).says("2 conflicts");
        } else {
            run.says("will overwrite what operator");
        }
        it.upgrade("empty", it.force_conflicts()).ok();
        assert_eq!(live()["data"]["tls.crt"], "");
        kubectl(it, fill);
        it.upgrade("same", &[]).ok();
    });
}

#[test]
fn a_defaulted_field_clashes_only_where_helm_applies_server_side() {
    under_both_helms("strategy", |it| {
        with_default_account(it);
        // The patch has to remove the first handler, and the first port.
        let old = "image: a, ports: [{name: web, containerPort: 1}], livenessProbe: {tcpSocket: {port: 1}}";
        let new = "image: a, ports: [{name: web, containerPort: 2}], livenessProbe: {httpGet: {port: 2}}";
        chart(it, "old", &[&deployment("", old)]);
        chart(it, "new", &[&deployment("strategy: {type: Recreate}", new)]);
        it.install("old", &[]).ok();
        let run = it.crdpack("preflight", "new", &[]);
        if it.is_helm4 {
            assert_eq!(found(&run.exits(1).says("--server-side=false"), "object-rejected"), ["error Deployment/a"]);
            it.upgrade("new", &[]).exits(1).says("may not be specified when strategy");
            it.upgrade("new", &["--server-side=false"]).ok();
        } else {
            assert_eq!(run.ok().json()["findings"], json!([]));
            it.upgrade("new", &[]).ok();
        }
    });
}

#[test]
fn policies_pod_security_warnings_and_missing_rights_are_passed_on() {
    under_helm4("admission", |it| {
        with_default_account(it);
        let map = |name: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}");
        let dated = deployment("", "image: a")
            .replace("spec: {containers", "spec: {nodeSelector: {beta.kubernetes.io/os: a}, containers");
        chart(it, "new", &[&map("banned"), &map("fine"), &hook("before-hook-creation"), &dated]);
        let run = it.crdpack("preflight", "new", &[]).ok();
        assert_eq!(found(&run, "server-warning"), ["warning Deployment/a"]);
        assert_eq!([found(&run, "pod-security"), found(&run, "object-rejected")].concat(), NOTHING);

        let policy = format!(
            "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicy\nmetadata: {{name: {0}}}\nspec:\n  \
             matchConstraints: {{resourceRules: [{{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}}]}}\n  \
             validations: [{{expression: \"object.metadata.name != 'banned'\"}}]\n---\n\
             apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingAdmissionPolicyBinding\nmetadata: {{name: {0}}}\n\
             spec: {{policyName: {0}, validationActions: [Deny], matchResources: {{namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {0}}}}}}}}}",
            it.namespace
        );
        it.plane.kubectl_with(&["create"], &policy).ok();
        let try_map = || it.plane.kubectl_with(&["create", "--dry-run=server", "-n", &it.namespace], &map("banned"));
        eventually("the policy holds", || try_map().code != Some(0));
        let enforce = |level| {
            kubectl(
                it,
                &format!("label namespace {} --overwrite pod-security.kubernetes.io/enforce={level}", it.namespace),
            )
        };
        enforce("restricted");
        let run = it.crdpack("preflight", "new", &[]).exits(1);
        assert_eq!(found(&run, "object-rejected"), ["error ConfigMap/banned"]);
        assert_eq!(found(&run, "pod-security").len(), 2, "{run}");
        it.install("new", &["--no-hooks"]).exits(1).says("would violate PodSecurity").says("denied request");
        enforce("baseline");
        assert_eq!(found(&it.crdpack("preflight", "new", &[]), "pod-security"), NOTHING);

        // Other tests give the user `limited` rights of their own, so this one is another.
        let reader = format!("reader-{}", it.namespace);
        kubectl(it, &format!("create clusterrole {reader} --verb=get,list --resource=*.*"));
        kubectl(it, &format!("create clusterrolebinding {reader} --clusterrole={reader} --user={reader}"));
        let mut command = it.project.command(env!("CARGO_BIN_EXE_crdpack"));
        command.args(["preflight", "new", "-n", &it.namespace, "--format=json"]).env("HELM_KUBEASUSER", &reader);
        Run::of(&mut command).ok().says("4 objects could not be tried in full in a dry run, for lack of rights");
    });
}

#[test]
fn a_killed_helm_leaves_a_pending_release_and_its_hook() {
    under_both_helms("pending", |it| {
        with_default_account(it);
        chart(it, "old", &["apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}"]);
        chart(it, "new", &[&hook("hook-succeeded")]);
        // No Job ever finishes here, so Helm waits until it is killed.
        let kill_during = |verb: &str| {
            let mut helm = it.project.command(&it.helm);
            helm.args([verb, RELEASE, "new", "-n", &it.namespace]).stdout(Stdio::null()).stderr(Stdio::null());
            let mut helm = helm.spawn().unwrap();
            eventually("the hook is there", || !it.plane.get(&["job", "prepare", "-n", &it.namespace]).is_null());
            helm.kill().unwrap();
            helm.wait().unwrap();
        };
        kill_during("install");
        let run = it.crdpack("preflight", "new", &[]).exits(1).says("revision 1 has been pending-install since 2");
        follow_help(it, &run, "release-stuck").ok();
        follow_help(it, &run, "hook-stuck").ok();
        it.install("old", &[]).ok();
        assert_eq!(it.crdpack("preflight", "new", &[]).ok().json()["findings"], json!([]));

        kill_during("upgrade");
        let run = it.crdpack("preflight", "new", &[]).exits(1).says("revision 2 has been pending-upgrade");
        it.upgrade("old", &[]).exits(1).says("another operation");
        // Helm 3 fails here, over the ConfigMap that the pending revision lacks.
        follow_help(it, &run, "release-stuck");
        it.upgrade("new", &["--set=tag=2"]).exits(1).says(if it.is_helm4 { "immutable" } else { "already exists" });
        follow_help(it, &run, "hook-stuck").ok();
        assert_eq!(it.crdpack("preflight", "new", &[]).ok().json()["findings"], json!([]));
        it.upgrade("old", &[]).ok();
    });
}

#[test]
fn reused_values_lack_a_new_block_and_keep_the_old_image() {
    under_both_helms("reuse", |it| {
        with_default_account(it);
        let workload = deployment("", "image: 'a:{{ .Values.tag }}', args: ['{{ required \"log\" .Values.log }}']");
        for (folder, values, glaze) in [
            ("old", "tag: v1", ""),
            ("new", "tag: v2\nglaze: {enabled: false}", "{{ if .Values.glaze.enabled }}{{ end }}"),
            ("guarded", "tag: v2\nglaze: {enabled: false}", "{{ if (.Values.glaze).enabled }}{{ end }}"),
        ] {
            chart(it, folder, &[&workload, glaze]);
            it.project.write(&format!("{folder}/values.yaml"), values);
        }
        let image = || kubectl(it, "get deployment a -o=jsonpath={..image}").stdout;
        it.install("old", &["--set=log=debug"]).ok();
        let preflight = |chart| it.crdpack("preflight", chart, &["--reuse-values"]);
        assert_eq!(preflight("old").ok().json()["findings"], json!([]));

        preflight("new").exits(1).says(".Values.glaze.enabled").says("--reset-then-reuse-values");
        it.upgrade("new", &["--reuse-values"]).exits(1).says("nil pointer");
        assert_eq!(found(&preflight("guarded").ok().says("a:v1"), "values-reused"), ["warning Release/widgets"]);
        it.upgrade("guarded", &["--reuse-values"]).ok();
        assert_eq!(image(), "a:v1");
        it.upgrade("new", &["--reset-then-reuse-values"]).ok();
        assert_eq!(image(), "a:v2");
    });
}

/// Nothing answers the webhook, so what matters is whether the call gets as far as the Service's port.
#[test]
fn a_port_goes_while_the_live_webhook_still_calls_it() {
    const NO_PORT: &str = "no service port 443 found";
    under_both_helms("port", |it| {
        let write = |folder: &str, ports: &str, called: u16, resource: &str| {
            let service =
                format!("apiVersion: v1\nkind: Service\nmetadata: {{name: hook}}\nspec: {{ports: [{ports}]}}");
            let webhook = format!(
                "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {{name: {0}}}\n\
                 webhooks: [{{name: a.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1, \
                 clientConfig: {{service: {{name: hook, namespace: {0}, port: {called} }} }}, \
                 rules: [{{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE]}}], \
                 namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {0} }} }} }}]",
                it.namespace
            );
            chart(it, folder, &[&service, &webhook, resource]);
        };
        let workload = deployment("", "image: a");
        write("old", "{name: a, port: 443}", 443, "");
        write("new", "{name: a, port: 9443}", 9443, &workload);
        write("both", "{name: a, port: 9443}, {name: b, port: 443}", 9443, &workload);
        write("idle", "{name: a, port: 9443}", 9443, "");
        let diff = |new| {
            found(&it.project.run(&["diff", "old", new, "-n", &it.namespace, "--format=json"]), "upgrade-webhook-port")
        };
        assert_eq!(diff("new"), ["warning Service/hook"]);
        assert_eq!([diff("both"), diff("idle")].concat(), NOTHING);

        it.install("old", &[]).ok();
        let create = || it.plane.kubectl_with(&["create", "--dry-run=server", "-n", &it.namespace], &workload);
        eventually("the webhook is called", || create().code != Some(0));
        // The server learns of the Service a moment after Helm has changed it, so the upgrade itself may be quicker.
        kubectl(
            it,
            r#"patch service hook --type=json -p [{"op":"replace","path":"/spec/ports/0/port","value":9443}] --field-manager=helm"#,
        );
        eventually("the port is missed", || create().stderr.contains(NO_PORT));
        for _ in 0..2 {
            it.upgrade("new", it.force_conflicts()).exits(1).says(NO_PORT);
        }
        eventually("the old port is back", || !it.upgrade("both", it.force_conflicts()).stderr.contains(NO_PORT));
    });
}
