//! Istio in front of a webhook.

use super::fixture::{POD, Release};
use crate::support::corpus::Corpus;
use crate::support::{Project, tools, yaml_documents};

const LABELS: &str = "/spec/template/metadata/labels";
const ANNOTATIONS: &str = "/spec/template/metadata/annotations";
const BROKEN: &str = "error webhook-mesh-tls";

fn namespace(name: &str, labels: &str) -> String {
    format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}, labels: {{{labels}}}}}}}")
}

fn policy(namespace: &str, name: &str, spec: &str) -> String {
    let metadata = format!("{{name: {name}, namespace: {namespace}}}");
    format!("{{apiVersion: security.istio.io/v1, kind: PeerAuthentication, metadata: {metadata}, spec: {{{spec}}}}}")
}

fn strict_mesh() -> String {
    policy("istio-system", "default", "mtls: {mode: STRICT}")
}

fn in_namespace(labels: &str) -> Release {
    Release::sound().beside(&strict_mesh()).beside(&namespace("widgets", labels))
}

#[test]
fn injection_follows_the_labels_of_namespace_and_pod() {
    let inject = format!("{LABELS}/sidecar.istio.io~1inject");
    in_namespace("").passes().set("Deployment", &inject, "'true'").gives(BROKEN);
    in_namespace("istio.io/rev: stable").gives(BROKEN);
    in_namespace("istio-injection: disabled").set("Deployment", &inject, "'true'").passes();
    let injected = || in_namespace("istio-injection: enabled");
    injected().set("Deployment", ANNOTATIONS, "{sidecar.istio.io/inject: 'false'}").passes();
    injected().set("Deployment", &inject, "'false'").passes();
    for other in ["'False'", "'no'", "disabled"] {
        injected().set("Deployment", &inject, other).gives(BROKEN);
    }
    injected().set("Deployment", ANNOTATIONS, "{sidecar.istio.io/inject: 'FALSE'}").gives(BROKEN);
    injected().set("Deployment", ANNOTATIONS, "{traffic.sidecar.istio.io/includeInboundPorts: '8080'}").passes();
    injected().set("Deployment", ANNOTATIONS, "{traffic.sidecar.istio.io/excludeInboundPorts: '443'}").gives(BROKEN);
    injected().set("Deployment", &format!("{POD}/hostNetwork"), "true").passes();
    let by_default = "{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration,
        metadata: {name: injector}, webhooks: [{name: auto.sidecar-injector.istio.io}]}";
    in_namespace("").beside(by_default).gives(BROKEN);
    let ambient = in_namespace("istio.io/dataplane-mode: ambient").gives(BROKEN).says("ztunnel");
    ambient.set("Deployment", &format!("{LABELS}/istio.io~1dataplane-mode"), "none").passes();
}

#[test]
fn a_namespace_that_is_not_shown_is_not_taken_for_safe() {
    Release::sound().beside(&strict_mesh()).gives("note webhook-mesh-tls");
    Release::sound().with(&policy("widgets", "own", "mtls: {mode: STRICT}")).gives("warning webhook-mesh-tls");
}

#[test]
fn the_narrowest_policy_that_sets_a_mode_decides() {
    let own = |spec: &str| policy("widgets", "own", &format!("selector: {{matchLabels: {{app: widget}}}}, {spec}"));
    let permissive =
        || in_namespace("istio-injection: enabled").with(&policy("widgets", "all", "mtls: {mode: PERMISSIVE}"));
    permissive().passes();
    permissive().with(&own("mtls: {mode: STRICT}")).gives(BROKEN).says("for the workload");
    permissive().with(&own("mtls: {mode: UNSET}")).passes();
    permissive().with(&own("portLevelMtls: {'9443': {mode: STRICT}}")).gives(BROKEN).says("for the port");
    permissive().with(&own("mtls: {mode: STRICT}, portLevelMtls: {'443': {mode: PERMISSIVE}}")).gives(BROKEN);
    // Istio reads ports only in a policy that has a selector.
    let unselected = policy("widgets", "all", "portLevelMtls: {'9443': {mode: PERMISSIVE}}");
    in_namespace("istio-injection: enabled").with(&unselected).gives(BROKEN).says("for the mesh");

    let elsewhere = Release::sound().beside(&namespace("widgets", "istio-injection: enabled"));
    let root = "{apiVersion: v1, kind: ConfigMap, metadata: {name: istio, namespace: mesh}, data: {mesh: 'rootNamespace: mesh'}}";
    elsewhere.beside(&policy("mesh", "default", "mtls: {mode: STRICT}")).passes().beside(root).gives(BROKEN);
}

#[test]
fn a_permissive_port_still_needs_an_authorization_policy_that_admits_anyone() {
    const BLOCKED: &str = "error webhook-blocked";
    let authorization =
        |namespace, spec| policy(namespace, "who", spec).replace("PeerAuthentication", "AuthorizationPolicy");
    let under = |spec| {
        Release::sound().beside(&namespace("widgets", "istio-injection: enabled")).with(&authorization("widgets", spec))
    };
    let open = "rules: [{to: [{operation: {ports: ['9443']}}]}]";
    for (spec, expected) in [
        ("", BLOCKED),
        ("rules: [{}]", ""),
        (open, ""),
        ("rules: [{to: [{operation: {ports: ['443']}}]}]", BLOCKED),
        ("rules: [{to: [{operation: {ports: ['9443']}}, {operation: {paths: [/validate]}}]}]", BLOCKED),
        ("rules: [{from: [{source: {principals: ['*']}}]}]", BLOCKED),
        ("rules: [{from: [{source: {namespaces: [kube-system]}}]}]", BLOCKED),
        ("rules: [{from: [{source: {ipBlocks: [0.0.0.0/0]}}]}]", ""),
        ("rules: [{from: [{source: {ipBlocks: [10.0.0.0/8]}}]}]", "note webhook-blocked"),
        ("rules: [{when: [{key: destination.port, values: ['9443']}]}]", ""),
        ("selector: {matchLabels: {app: other}}", ""),
        ("targetRefs: [{kind: Gateway, name: a}]", ""),
        ("action: AUDIT, rules: [{}]", ""),
        ("action: DENY, rules: [{from: [{source: {notPrincipals: ['*']}}]}]", BLOCKED),
        (
            "action: DENY, rules: [{from: [{source: {notPrincipals: ['*']}}], to: [{operation: {notPorts: ['9443']}}]}]",
            "",
        ),
        ("action: DENY, rules: [{from: [{source: {namespaces: [other]}}]}]", ""),
        ("action: DENY, rules: [{to: [{operation: {paths: [/admin]}}]}]", BLOCKED),
    ] {
        under(spec).gives(expected);
    }
    under("").with(&authorization("widgets", open).replace("who", "open")).passes();
    under("").set("Deployment", ANNOTATIONS, "{traffic.sidecar.istio.io/excludeInboundPorts: '9443'}").passes();
    under("")
        .beside(&strict_mesh())
        .gives("error webhook-blocked, error webhook-mesh-tls")
        .says("in the AuthorizationPolicies too");
    let in_root = Release::sound().beside(&authorization("istio-system", "")).gives("note webhook-blocked");
    in_root.clone().beside(&namespace("widgets", "")).passes();
    in_root.beside(&namespace("widgets", "istio.io/dataplane-mode: ambient")).gives(BLOCKED);
}

#[test]
fn big_bangs_external_secrets_fails_in_a_strict_mesh_and_each_remedy_clears_it() {
    const NAME: &str = "external-secrets";
    let (corpus, helm) =
        (need!(Corpus::with(&["trees/bigbang-external-secrets-0.9.15"])), need!(tools::program("helm")));
    let cluster = format!("{}\n---\n{}", namespace(NAME, "istio-injection: enabled"), strict_mesh());
    let project = Project::new().helm(&helm).file("cluster.yaml", &cluster);
    corpus.unpack("trees/bigbang-external-secrets-0.9.15-bb.2-crds-added", &project.path(""));
    let run = project.run(&["verify", "--existing=cluster.yaml", "--format=json"]).exits(1);
    let run = run.says(
        "certificate is not valid for any names, but wanted to match external-secrets-webhook.external-secrets.svc",
    );
    assert_eq!(run.findings("webhook-mesh-tls").len(), 2);

    let rendered = project.exec(&helm, &["template", NAME, "chart", "-n", NAME]).ok().stdout;
    let release = || Release::new(NAME, yaml_documents(&rendered)).remove("CustomResourceDefinition").beside(&cluster);
    let webhook = "Deployment/external-secrets-webhook";
    let permissive = "selector: {matchLabels: {app.kubernetes.io/name: external-secrets-webhook}}, portLevelMtls: {'10250': {mode: PERMISSIVE}}";
    release().gives("error webhook-mesh-tls, note cert-unverified");
    for remedied in [
        release().with(&policy(NAME, "webhook", permissive)),
        release().set(webhook, ANNOTATIONS, "{traffic.sidecar.istio.io/excludeInboundPorts: '10250'}"),
        release().set(webhook, &format!("{LABELS}/sidecar.istio.io~1inject"), "'false'"),
    ] {
        remedied.gives("note cert-unverified");
    }
}
