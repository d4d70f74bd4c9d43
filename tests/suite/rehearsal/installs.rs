//! What only an API server can say about an install.

use serde_json::json;

use super::*;
use crate::support::corpus::{Corpus, set_flags};

const POTS: &str = "CustomResourceDefinition/pots.kiln.example.com";

#[test]
fn a_rule_over_the_cost_budget_fails() {
    let project = need!(project("helm3"));
    let rule = r#"x-kubernetes-validations: [{rule: "self.all(t, t.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$'))"}]"#;
    chart(&project, "new", &[]);
    project.write("new/crds/pots.yaml", crd("Pot", &format!("tags: {{type: array, items: {{type: string}}, {rule}}}")));
    let run = rehearse(&project, "new").exits(1).says("maxItems");
    assert_finds(&run, &[(FAILED, POTS, "cost exceeds budget")]);
    assert_eq!(run.findings(FAILED)[0]["locations"][0]["file"], "new/crds/pots.yaml");
    assert_eq!(run.json()["rehearsal"]["result"], "failed");

    project.replace("new/crds/pots.yaml", "items: {type: string}", "maxItems: 9, items: {type: string, maxLength: 63}");
    assert_finds(&rehearse(&project, "new").ok(), &[]);
}

#[test]
fn the_server_behaves_as_the_version_asked_for() {
    let project = need!(project("helm4"));
    let release = "release: {type: string, maxLength: 45, x-kubernetes-validations: [{rule: isSemver(self)}]}";
    chart(&project, "new", &[&crd("Pot", release)]);
    let run = rehearse(&project, "new --kube-version 1.31.0").exits(1).says("Kubernetes 1.31, emulated by");
    assert_finds(&run, &[(FAILED, POTS, "undeclared reference")]);
    assert_eq!(run.json()["rehearsal"]["kubeVersion"], "1.31");

    let run = rehearse(&project, "new --strict").ok();
    assert_eq!([&run.json()["rehearsal"]["result"], &run.json()["rehearsal"]["kubeVersion"]], ["passed", "1.34"]);
}

#[test]
fn each_refused_object_is_a_finding_and_no_secret_is_shown() {
    for helm in ["helm3", "helm4"] {
        let project = need!(project(helm));
        let labelled = object("v1", "ConfigMap", "name: kiln, labels: {a: '{{ .Values.password }}'}", "");
        chart(&project, "new", &[&labelled, &object("v1", "Service", "name: kiln", "spec: {ports: [{port: 0}]}")]);
        let run = rehearse(&project, "new --set password=hunter2?!").exits(1).never_says("hunter2");
        assert_finds(&run, &[(FAILED, "ConfigMap/kiln", "metadata.labels"), (FAILED, "Service/kiln", "between 1 and")]);
    }
}

#[test]
fn what_helm_3_calls_a_success_is_read_back() {
    let project = need!(project("helm3"));
    let named_alike = crd("Jar", "").replace("plural: jars}", "plural: jars, shortNames: [pots]}");
    let waiting = job(&hook("migrate", "pre-install"), "", "serviceAccountName: kiln");
    let account = object("v1", "ServiceAccount", "name: kiln", "automountToken: false");
    chart(&project, "new", &[&named_alike, &waiting, &account, &custom("Pot", "own", "{glaze: red, glase: blue}")]);
    project.write("new/crds/pots.yaml", crd("Pot", "glaze: {type: string}"));
    let mine = [("sound", "{glaze: red}"), ("refused", "{glaze: 1}"), ("pruned", "{size: 1}")];
    project.write("mine.yaml", mine.map(|(name, spec)| custom("Pot", name, spec)).join("\n---\n"));
    assert_finds(
        &rehearse(&project, "new --existing mine.yaml").exits(1),
        &[
            (FAILED, "CustomResourceDefinition/jars.kiln.example.com", "ShortNamesConflict"),
            (FAILED, "Job/migrate", "cannot start without ServiceAccount/kiln"),
            (LOST, "ServiceAccount/kiln", "dropped automountToken"),
            (LOST, "Pot/own", "dropped spec.glase"),
            (FAILED, "Pot/refused", "must be of type string"),
            (LOST, "Pot/pruned", "loses spec.size"),
        ],
    );
}

#[test]
fn real_charts_install_and_upgrade() {
    let corpus = need!(Corpus::with(&["charts/cert-manager", "charts/ingress-nginx", "charts/metrics-server"]));
    let project = need!(project("helm4"));
    for chart in corpus.charts().iter().filter(|chart| chart.version != "v1.18.2") {
        let from = (chart.name == "cert-manager").then(|| format!("--from={}", corpus.chart("cert-manager-v1.18.2")));
        let mut args = vec!["rehearse", chart.path.to_str().unwrap(), "--format=json", "--offline"];
        args.extend(from.as_deref().into_iter().chain(set_flags(&chart.set_all_crds)));
        let run = project.run(&args).ok();
        assert_finds(&run, &[]);
        assert_ne!(run.json()["rehearsal"]["skipped"], json!([]), "{run}");
    }
}
