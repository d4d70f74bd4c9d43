//! From the caller to the pod: Services, ports, NetworkPolicies, rules and conversion.

use super::fixture::{CLIENT, CRD, POD, Release, SOUND, WEBHOOKS, WIDGET_CRD, chart, verdict};

const CONVERSION: &str = "/spec/conversion/webhook/clientConfig/service";

fn calling(service: &str) -> Release {
    Release::sound().set(WEBHOOKS, &format!("{CLIENT}/service"), service)
}

fn targeting(port: &str) -> Release {
    Release::sound().set("Service", "/spec/ports/0/targetPort", port)
}

#[test]
fn a_service_must_exist() {
    Release::sound().passes();
    calling("{name: widget-webhok, namespace: widgets}")
        .gives("error webhook-service-missing")
        .says("did you mean `widget-webhook`");
    calling("{name: widget-webhook, namespace: default}")
        .gives("error webhook-service-missing")
        .says(".Release.Namespace");
    calling("{name: widget-webhook}").gives("error webhook-service-missing");
    calling("null").gives("error webhook-service-missing");
    calling("{name: widget-webhook, namespace: widgets, path: validate}").gives("error webhook-service-missing");
    calling("{name: widget-webhook, namespace: widgets, path: /validate}").passes();
    Release::sound().set(WEBHOOKS, &format!("{CLIENT}/url"), "https://example.com").says("both a Service and a URL");
    let fails_open = Release::sound().remove("Service").set(WEBHOOKS, "/webhooks/0/failurePolicy", "Ignore");
    fails_open.gives("error webhook-service-missing").says("skip the webhook in silence");
}

#[test]
fn another_release_may_provide_the_service() {
    let alone = || Release::without_cert_manager().remove("Service").remove("Deployment");
    alone().set(WEBHOOKS, "/webhooks/0/failurePolicy", "Ignore").gives("note webhook-service-missing");
    alone().gives("error webhook-service-missing");
    alone()
        .beside("{apiVersion: v1, kind: Service, metadata: {name: widget-webhook}, spec: {ports: [{port: 443}]}}")
        .gives("note cert-unverified");
    Release::new("widgets", Vec::new())
        .with(WIDGET_CRD)
        .gives("warning webhook-service-missing")
        .beside(SOUND)
        .passes();
}

#[test]
fn a_url_is_not_followed_or_shown_whole() {
    let at = |url| calling("null").set(WEBHOOKS, &format!("{CLIENT}/url"), url);
    at("https://hooks.example.com/t0ken").gives("note cert-unverified").verify(&[]).never_says("t0ken");
    at("http://hooks.example.com").gives("error webhook-service-missing");
}

#[test]
fn ports_must_line_up() {
    calling("{name: widget-webhook, namespace: widgets, port: 9443}").gives("error webhook-port");
    Release::sound().set("Service", "/spec/ports/0/port", "8443").gives("error webhook-port").says("calls 443");
    Release::sound().set("Service", "/spec/ports/0/protocol", "UDP").gives("error webhook-port");
    targeting("https").gives("error webhook-port");
    targeting("8443").gives("error webhook-port");
    targeting("null").gives("error webhook-port");
    targeting("metrics").gives("warning webhook-port");
    targeting("9443").passes();
    Release::sound()
        .set("Deployment", &format!("{POD}/containers/0/args"), "[--webhook-port=10250]")
        .gives("warning webhook-port");
}

#[test]
fn a_pod_may_listen_on_a_port_that_it_does_not_declare() {
    let ports = format!("{POD}/containers/0/ports");
    targeting("8443").set("Deployment", &ports, "null").passes();
    targeting("8443").set("Deployment", &format!("{POD}/containers/0/args"), "['--listen=:8443']").passes();
    targeting("8443").set("Deployment", &ports, "[{name: http, containerPort: 80}]").gives("warning webhook-port");
    targeting("7000").set("Deployment", &ports, "[{name: metrics, containerPort: 8080}]").gives("warning webhook-port");
}

#[test]
fn the_usual_port_need_not_be_declared_if_the_others_have_a_use() {
    let declaring = |ports| targeting("9443").set("Deployment", &format!("{POD}/containers/0/ports"), ports);
    let metrics = "{apiVersion: v1, kind: Service, metadata: {name: metrics},
        spec: {selector: {app: widget}, ports: [{port: 443, targetPort: https}]}}";
    declaring("[{name: https, containerPort: 8443}]").gives("error webhook-port").with(metrics).passes();
    declaring("[{name: metrics, containerPort: 8443}]").passes();
    declaring("[{containerPort: 8080}]")
        .gives("warning webhook-port")
        .set("Deployment", &format!("{POD}/containers/0/args"), "['--metrics-bind-address=:8080']")
        .passes();
}

#[test]
fn an_api_may_be_served_beside_a_webhook() {
    let api = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService,
        metadata: {name: v1.example.com, annotations: {cert-manager.io/inject-ca-from: widgets/widget}},
        spec: {service: {name: widget-webhook, namespace: widgets}}}";
    targeting("metrics").remove(WEBHOOKS).with(api).passes();
}

#[test]
fn every_selected_workload_counts() {
    let other = |kind: &str| {
        format!(
            "{{{kind}, metadata: {{name: worker}}, spec: {{template: {{metadata: {{labels: {{app: widget}}}}, spec: {{containers: [{{name: worker}}]}}}}}}}}"
        )
    };
    let deployment = other("apiVersion: apps/v1, kind: Deployment");
    targeting("9443").with(&deployment).gives("error webhook-port").says("also selects Deployment/worker");
    targeting("webhook").with(&deployment).passes();
    targeting("9443").with(&other("apiVersion: batch/v1, kind: Job")).passes();
}

#[test]
fn a_service_needs_pods() {
    Release::sound()
        .set("Service", "/spec/selector/tier", "hook")
        .gives("error webhook-no-backend, note cert-unverified")
        .says("lack tier=hook");
    Release::sound()
        .set("Deployment", "/metadata/namespace", "other")
        .says("put the Service and its pods in one namespace");
    Release::sound().set("Deployment", "/spec/replicas", "0").gives("error webhook-no-backend");
    let bare = Release::sound()
        .set("Service", "/spec/selector", "null")
        .gives("error webhook-no-backend, note cert-unverified");
    bare.with("{apiVersion: v1, kind: Endpoints, metadata: {name: widget-webhook}}").gives("note cert-unverified");
}

#[test]
fn a_live_copy_of_the_release_does_not_hide_a_fault() {
    Release::sound()
        .set("Deployment", "/spec/template/metadata/labels/app", "new")
        .beside(SOUND)
        .says("error[webhook-no-backend]");
}

#[test]
fn network_policies_are_judged_on_the_pods_port() {
    let policy = |name: &str, spec: &str| {
        format!("{{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {{name: {name}}}, spec: {spec}}}")
    };
    let denied = || Release::sound().with(&policy("deny", "{podSelector: {}, policyTypes: [Ingress]}"));
    let allowing = |rule: &str| denied().with(&policy("allow", &format!("{{podSelector: {{}}, ingress: [{rule}]}}")));
    denied().gives("error webhook-blocked").set("Deployment", &format!("{POD}/hostNetwork"), "true").passes();
    allowing("{ports: [{port: 443}]}").gives("error webhook-blocked");
    allowing("{ports: [{port: 9443, protocol: UDP}]}").gives("error webhook-blocked");
    allowing("{from: [{podSelector: {}}]}").gives("error webhook-blocked").says("the API server is not a pod");
    allowing("{from: [{namespaceSelector: {}}]}").gives("warning webhook-blocked");
    allowing("{from: [{ipBlock: {cidr: 10.0.0.0/24}}]}").gives("note webhook-blocked");
    for rule in [
        "{}",
        "{ports: [{port: webhook}]}",
        "{ports: [{port: 9000, endPort: 9500}]}",
        "{from: [{ipBlock: {cidr: 0.0.0.0/0}}]}",
    ] {
        allowing(rule).passes();
    }
    let cilium = "{apiVersion: cilium.io/v2, kind: CiliumNetworkPolicy, metadata: {name: api}, spec: {ingress: [{fromEntities: [kube-apiserver]}]}}";
    denied().with(cilium).passes();
    Release::sound().with(&policy("other", "{podSelector: {matchLabels: {app: other}}}")).passes();
    Release::sound().with(&policy("egress", "{podSelector: {}, policyTypes: [Egress]}")).passes();
    Release::sound().beside(&policy("deny", "{podSelector: {}}")).gives("error webhook-blocked");
}

#[test]
fn a_webhook_that_fails_closed_must_not_intercept_its_own_pods() {
    let rule = "[{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]";
    let on_pods = |key: &str, value| {
        Release::sound().set(WEBHOOKS, "/webhooks/0/rules", rule).set(WEBHOOKS, &format!("/webhooks/0/{key}"), value)
    };
    let hook = "/metadata/annotations/helm.sh~1hook";
    on_pods("failurePolicy", "Fail")
        .gives("warning webhook-deadlock")
        .set(WEBHOOKS, hook, "pre-install")
        .gives("error webhook-deadlock");
    on_pods("failurePolicy", "Ignore").passes();
    on_pods("rules/0/operations", "[UPDATE]").passes();
    on_pods("matchConditions", "[{name: other, expression: 'false'}]").gives("note webhook-deadlock");
    on_pods("objectSelector", "{matchExpressions: [{key: app, operator: NotIn, values: [widget]}]}").passes();
    on_pods(
        "namespaceSelector",
        "{matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [widgets]}]}",
    )
    .passes();
    let opted_in = "{apiVersion: v1, kind: Namespace, metadata: {name: widgets, labels: {checked: all}}}";
    on_pods("namespaceSelector", "{matchLabels: {checked: all}}")
        .passes()
        .beside(opted_in)
        .gives("warning webhook-deadlock");
}

#[test]
fn rules_must_name_what_the_crds_serve() {
    let naming = |key: &str, value| {
        Release::sound().with(WIDGET_CRD).set(WEBHOOKS, &format!("/webhooks/0/rules/0/{key}"), value)
    };
    naming("resources", "[widget]").gives("warning webhook-rule-unmatched").says("did you mean `widgets`");
    naming("apiVersions", "[v1alpha1]").gives("warning webhook-rule-unmatched").says("v1, v2");
    naming("apiVersions", "[v1alpha1, v1]").passes();
    naming("resources", "[widgets/status, '*']").passes();
    naming("apiGroups", "[other.example.com]").passes();
    naming("apiGroups", "[exmaple.com]").gives("warning webhook-rule-unmatched").says("did you mean `example.com`");
    naming("apiGroups", "[exmaple.com]").set(WEBHOOKS, "/webhooks/0/rules/0/resources", "[gadgets]").passes();
}

#[test]
fn a_placeholder_is_an_error_only_where_it_will_be_called() {
    let placeholder =
        || Release::sound().with(WIDGET_CRD).set(CRD, CONVERSION, "{name: kubernetes, namespace: default}");
    placeholder().gives("error conversion-placeholder");
    let stored = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, status: {storedVersions: [v2]}}";
    placeholder()
        .set(CRD, "/spec/versions/1/served", "false")
        .gives("warning conversion-placeholder")
        .beside(stored)
        .gives("error conversion-placeholder");
    let admin = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: widget},
        roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: default, namespace: widgets}]}";
    let may_patch =
        placeholder().with(admin).set(CRD, "/metadata/annotations", "null").gives("warning conversion-placeholder");
    let unfilled = "{name: widget-webhook, namespace: replace-me}";
    placeholder().set(CRD, CONVERSION, unfilled).gives("error conversion-placeholder");
    may_patch.clone().set(CRD, CONVERSION, unfilled).gives("note conversion-placeholder");
    may_patch
        .set("Deployment", &format!("{POD}/containers/0/args"), "[--service-name, widget-webhook]")
        .gives("note conversion-placeholder");
}

#[test]
fn conversion_webhooks_and_api_services_have_the_same_chain() {
    let converting = || Release::sound().remove(WEBHOOKS).with(WIDGET_CRD);
    converting().passes().set("Certificate", "/spec/dnsNames", "[widget]").gives("error cert-san");
    converting().set(CRD, &format!("{CONVERSION}/port"), "1").gives("error webhook-port");
    let api = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.example.com},
        spec: {service: {name: widget-webhook, namespace: widgets}}}";
    let aggregated = Release::sound().remove(WEBHOOKS).with(api).gives("error webhook-ca-missing");
    let insecure = aggregated.set("APIService", "/spec/insecureSkipTLSVerify", "true").gives("note cert-unverified");
    insecure.clone().set("APIService", "/spec/caBundle", "Cg==").gives("error webhook-ca-invalid");
    insecure.clone().remove("Service").gives("error webhook-service-missing");
    insecure.set("APIService", "/spec/service", "null").passes();
}

#[test]
fn a_crd_that_is_frozen_for_another_release_is_an_error() {
    let helm = need!(crate::support::tools::program("helm"));
    let project = chart().helm(&helm).file("chart/crds/widgets.yaml", WIDGET_CRD);
    let templated = SOUND
        .replace("widget-webhook", "{{ .Release.Name }}-webhook")
        .replace("namespace: widgets", "namespace: {{ .Release.Namespace }}")
        .replace(".widgets.svc", ".{{ .Release.Namespace }}.svc")
        .replace("widgets/widget", "{{ .Release.Namespace }}/widget");
    project.write("chart/templates/all.yaml", templated);
    let verify = |name, namespace| project.run(&["verify", "--format=json", "--name", name, "-n", namespace]);
    assert!(verdict(&verify("widget", "widgets")).is_empty());
    assert_eq!(
        verdict(&verify("widget", "other").exits(1).says("frozen for another namespace")),
        ["error webhook-service-missing"]
    );
    assert_eq!(
        verdict(&verify("gadget", "widgets").exits(1).says("frozen for another release name")),
        ["error webhook-service-missing"]
    );
    project.replace("chart/crds/widgets.yaml", "widgets/widget", "old/widget");
    assert_eq!(verdict(&verify("widget", "widgets").says("CA injection is frozen")), ["error webhook-service-missing"]);
}
