//! `diff OLD NEW` on each kind of input.

use serde_json::json;

use super::upstream::{crd, write_chart};
use crate::support::{Project, tools};

#[test]
fn crd_files_need_no_helm_and_exit_by_the_verdict() {
    let project =
        Project::new().env("HELM_BIN", "absent").file("old.yaml", crd("small, large")).file("new.yaml", crd("small"));
    let run = project.run(&["diff", "old.yaml", "new.yaml", "--format=json"]).exits(1);
    let [finding] = &run.findings("field-enum")[..] else { panic!("{run}") };
    assert_eq!(finding["message"], "the enum no longer allows `large`: spec.size");
    assert_eq!(finding["object"], "CustomResourceDefinition/widgets.example.com");
    project.run(&["diff", "old.yaml", "new.yaml"]).exits(1).says("downgrade");
    project.run(&["diff", "new.yaml", "old.yaml", "--strict"]).ok().says("the enum also allows `large`");

    project.write("review.yaml", crd("small").replace("type: string", "type: string, default: small"));
    project.run(&["diff", "new.yaml", "review.yaml"]).ok().says("field-default");
    project.run(&["diff", "new.yaml", "review.yaml", "--strict"]).exits(1);
}

#[test]
fn descriptions_alone_give_no_finding() {
    let project =
        Project::new().file("old.yaml", crd("small")).file("new.yaml", crd("small").replace("What is", "All that is"));
    assert_eq!(project.run(&["diff", "old.yaml", "new.yaml", "--format=json"]).ok().json()["findings"], json!([]));
}

#[test]
fn folders_are_compared_as_sets_of_crds() {
    let project = Project::new()
        .file("old/bases/widget.yaml", crd("small"))
        .file("old/bases/gadget.yml", crd("small").replace("idget", "adget"))
        .file(
            "old/patches/widget.yaml",
            "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a}\n",
        )
        .file("old/notes.yaml", "{{ not: yaml")
        .file("new/bundle.yaml", format!("{}---\n{}", crd("small"), crd("small").replace("idget", "ocket")));
    let run = project.run(&["diff", "old", "new", "--format=json"]).exits(1);
    assert_eq!(run.json()["findings"].as_array().unwrap().len(), 2, "{run}");
    assert_eq!(run.findings("crd-removed")[0]["object"], "CustomResourceDefinition/wadgets.example.com");
    assert_eq!(run.findings("crd-added")[0]["object"], "CustomResourceDefinition/wockets.example.com");
}

#[test]
fn what_cannot_be_read_is_never_taken_for_no_crds() {
    let project = Project::new()
        .file("crd.yaml", crd("small"))
        .file("empty/README.md", "")
        .file("broken/crd.yaml", "kind: CustomResourceDefinition\nspec: [");
    project.run(&["diff", "crd.yaml", "absent.yaml"]).exits(2).says("absent.yaml");
    project.run(&["diff", "crd.yaml", "empty"]).exits(2).says("no chart and no CRD");
    project.run(&["diff", "crd.yaml", "broken"]).exits(2).says("crd.yaml");
    project.run(&["diff", "crd.yaml"]).exits(2).says("NEW");
}

fn access(verbs: &str, policy: &str) -> String {
    format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: widget}}\n\
         rules: [{{apiGroups: [''], resources: [secrets], verbs: [{verbs}]}}]\n---\n\
         apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {{name: widget}}\n\
         webhooks: [{{name: check.example.com, {policy} clientConfig: {{caBundle: '{{{{ randAlpha 8 }}}}'}}}}]\n"
    )
}

#[test]
fn charts_also_show_place_images_rbac_webhooks_and_lost_values() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    write_chart(&project, "old", "1.0.0", "small");
    project.write("old/templates/access.yaml", access("get, list", "failurePolicy: Ignore,"));
    write_chart(&project, "new", "2.0.0", "small");
    project.write("new/templates/access.yaml", access("list, delete, get", "timeoutSeconds: 10,"));
    project.write("new/templates/crd.yaml", "");
    project.write("new/crds/widget.yaml", crd("small"));
    project.replace("new/values.yaml", "replicas: 1\nlogLevel: info", "log: {logLevel: info}");
    project.replace("new/templates/deployment.yaml", ".logLevel", ".log.logLevel");

    let run = project.run(&["diff", "old", "new", "--set=logLevel=hunter2,replicas=2", "--format=json"]).exits(1);
    assert_eq!(run.findings("crd-moved")[0]["severity"], "error");
    // `replicas` lost its default too, but a template still reads it.
    let [lost] = &run.findings("value-removed")[..] else { panic!("{run}") };
    assert_eq!(lost["help"], "it may have moved to `log.logLevel`");
    let report = run.json();
    // An object's diff shows a value that is no secret, and a finding does not.
    assert!(!report["findings"].to_string().contains("hunter2"));
    assert_eq!(report["images"], json!([{"image": "example.com/widget", "old": "v1.0.0", "new": "v2.0.0"}]));
    assert_eq!(report["rbac"], json!([{"object": "ClusterRole/widget", "change": "gains", "what": "delete: secrets"}]));
    let [webhook] = &report["webhooks"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(webhook["change"], "failurePolicy: Ignore -> Fail");
}

#[test]
fn crds_that_are_off_by_default_are_compared_too() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    for (folder, sizes) in [("old", "small, large"), ("new", "small")] {
        write_chart(&project, folder, "1.0.0", sizes);
        project.replace(&format!("{folder}/values.yaml"), "installCRDs: true", "installCRDs: false");
    }
    project.run(&["diff", "old", "new"]).exits(1).says("field-enum");
}

#[test]
fn a_crd_that_becomes_a_hook_leaves_the_manifest() {
    let project = Project::new().helm(&need!(tools::program("helm")));
    let (keep, hook) = ("helm.sh/resource-policy: keep", "helm.sh/hook: pre-install");
    for (folder, annotations) in [("plain", ""), ("kept", keep), ("hook", hook), ("hook-too", hook)] {
        write_chart(&project, folder, "1.0.0", "small");
        let annotated = format!("metadata:\n  annotations: {{{annotations}}}\n");
        project.replace(&format!("{folder}/templates/crd.yaml"), "metadata:\n", &annotated);
    }
    project.run(&["diff", "plain", "hook"]).exits(1).says("becomes a hook").says("deletes it with all its objects");
    project.run(&["diff", "kept", "hook"]).ok().says("0 breaking changes, 1 to review").never_says("crd-unprotected");
    project.run(&["diff", "hook", "plain"]).exits(1).says("no longer a hook").says("--take-ownership");
    project.run(&["diff", "hook", "hook-too", "--strict"]).ok();
}
