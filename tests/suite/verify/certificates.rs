//! Each way of coming by a certificate. `api_server` has the cases that a real API server can judge.

use serde_json::json;

use super::fixture::{CLIENT, CRD, HOST, INJECT, POD, Release, WEBHOOKS, WIDGET_CRD, chart, verdict};
use super::pki::{Pair, authority, base64, changed, expired, server};
use crate::support::tools;

const FROM_SECRET: &str = "/metadata/annotations/cert-manager.io~1inject-ca-from-secret";

const CA_CHAIN: &str = "
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: ca}, spec: {isCA: true, secretName: widget-ca, issuerRef: {name: widget-issuer}}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: widget-ca}, spec: {ca: {secretName: widget-ca}}}
";

const MAKER: &str = "
apiVersion: batch/v1
kind: Job
metadata: {name: maker, annotations: {helm.sh/hook: post-install}}
spec:
  template:
    spec:
      serviceAccountName: maker
      containers:
        - name: maker
          args: ['--host=widget-webhook.$(NAMESPACE).svc', --secret-name=widget-tls, --webhook-name=widget-validation]
          env: [{name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: maker}
rules:
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [update]}
  - {apiGroups: [''], resources: [secrets], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: maker}
roleRef: {kind: ClusterRole, name: maker}
subjects: [{kind: ServiceAccount, name: maker, namespace: widgets}]
";

pub fn stored(served: &Pair, bundle: &str) -> Release {
    Release::without_cert_manager().with(&served.secret().to_string()).put(
        WEBHOOKS,
        &format!("{CLIENT}/caBundle"),
        json!(bundle),
    )
}

#[test]
fn cert_manager_must_issue_for_the_service() {
    let naming = |names| Release::sound().set("Certificate", "/spec/dnsNames", names);
    naming("[widget-webhook.default.svc]").gives("error cert-san").says(&format!("needs   {HOST}"));
    naming("[widget-webhook.widgets.svc.cluster.local]").gives("error cert-san");
    naming("null").set("Certificate", "/spec/commonName", HOST).gives("error cert-san").says("Common Name");
    naming("['*.widgets.svc']").passes();
    Release::sound().set("Certificate", "/spec/usages", "[client auth]").gives("error cert-invalid");
    Release::sound().set("Certificate", "/spec/usages", "[digital signature]").passes();
    Release::sound().set("Issuer", "/spec", "{acme: {}}").gives("warning cert-invalid");
}

#[test]
fn cert_managers_references_must_resolve() {
    for reference in ["widgets/widget-tls", "default/widget", "widget"] {
        Release::sound().set(WEBHOOKS, INJECT, reference).gives("error cert-ref");
    }
    Release::sound().remove("Certificate").gives("error cert-ref");
    Release::sound().remove("Issuer").gives("error cert-ref");
    Release::sound().set("Certificate", "/spec/issuerRef/kind", "ClusterIssuer").gives("error cert-ref");
    let issued_by = |issuer| Release::sound().remove("Issuer").set("Certificate", "/spec/issuerRef", issuer);
    issued_by("{name: company}").gives("warning cert-ref");
    issued_by("{name: selfsigned-issuer}").gives("error cert-ref");
    Release::sound()
        .set("Certificate", "/metadata/namespace", "other")
        .set("Issuer", "/metadata/namespace", "other")
        .set(WEBHOOKS, INJECT, "other/widget")
        .gives("error cert-ref")
        .says("in another namespace");
    issued_by("{name: company, kind: VaultIssuer, group: example.com}").passes();
    let company = "{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: company}, spec: {vault: {}}}";
    issued_by("{name: company, kind: ClusterIssuer}").gives("note cert-ref").beside(company).passes();
}

#[test]
fn the_injected_ca_must_be_the_root_of_the_served_certificate() {
    let unrelated = || Release::sound().with(CA_CHAIN).set(WEBHOOKS, INJECT, "widgets/ca");
    let chained = || unrelated().set("Certificate/widget", "/spec/issuerRef/name", "widget-ca");
    unrelated().gives("error webhook-ca-invalid");
    chained().passes();
    chained().set("Certificate/ca", "/spec/isCA", "false").gives("error cert-invalid");
    chained().set("Issuer/widget-ca", "/spec/ca/secretName", "other").says("error[cert-ref]");
    chained().set("Certificate/ca", "/spec/issuerRef/name", "widget-ca").says("must itself issue first");
    let old = base64(&Pair::self_signed(authority("old")).cert);
    let replaced =
        Release::sound().set(WEBHOOKS, &format!("{CLIENT}/caBundle"), &old).gives("warning webhook-ca-conflict");
    replaced.set(WEBHOOKS, INJECT, "null").gives("error webhook-ca-invalid");
}

#[test]
fn each_kind_of_injection_is_known() {
    let bare = || Release::sound().set(WEBHOOKS, INJECT, "null");
    bare().gives("error webhook-ca-missing").says("inject-ca-from: widgets/widget");
    bare()
        .set(WEBHOOKS, "/metadata/annotations/certmanager.k8s.io~1inject-ca-from", "widgets/widget")
        .says("no longer reads");
    bare()
        .set(WEBHOOKS, "/metadata/annotations/cert-manager.io~1inject-apiserver-ca", "'true'")
        .gives("note cert-unverified");
    bare().set(WEBHOOKS, FROM_SECRET, "widgets/nothing").gives("error cert-ref");
    let allowed = "{annotations: {cert-manager.io/allow-direct-injection: 'true'}}";
    let from_secret = bare().set(WEBHOOKS, FROM_SECRET, "widgets/widget-tls").gives("error cert-ref");
    from_secret.set("Certificate", "/spec/secretTemplate", allowed).passes();
    Release::without_cert_manager()
        .set(WEBHOOKS, "/metadata/annotations/service.beta.openshift.io~1inject-cabundle", "'true'")
        .set("Service", "/metadata/annotations/service.beta.openshift.io~1serving-cert-secret-name", "widget-tls")
        .gives("note cert-unverified");
}

#[test]
fn a_placeholder_bundle_conflicts_where_it_is_replaced_and_fails_elsewhere() {
    let placeholder =
        Release::sound().set(WEBHOOKS, &format!("{CLIENT}/caBundle"), "Cg==").gives("warning webhook-ca-conflict");
    placeholder.clone().set(WEBHOOKS, &format!("{CLIENT}/caBundle"), "''").gives("warning webhook-ca-conflict");
    placeholder.clone().set(WEBHOOKS, "/metadata/annotations/helm.sh~1hook", "post-install").passes();
    placeholder.set(WEBHOOKS, INJECT, "null").gives("error webhook-ca-invalid");
    Release::sound()
        .with(WIDGET_CRD)
        .set(CRD, "/spec/conversion/webhook/clientConfig/caBundle", "Cg==")
        .gives("warning webhook-ca-invalid");
}

#[test]
fn the_serving_pod_must_mount_the_secret() {
    let with_volume = |volume| Release::sound().set("Deployment", &format!("{POD}/volumes/0"), volume);
    with_volume("{name: tls, secret: {secretName: widget}}").gives("error cert-not-mounted");
    with_volume("{name: tls, projected: {sources: [{secret: {name: widget-tls}}]}}").passes();
    with_volume("{name: tls, secret: {secretName: widget-tls, items: [{key: cert}]}}").gives("error cert-not-mounted");
    with_volume("{name: tls, secret: {secretName: widget-tls, items: [{key: tls.crt}]}}").says("without its tls.key");
    with_volume("{name: tls, secret: {secretName: widget-tls, items: [{key: tls.crt}, {key: tls.key}]}}").passes();
    let reader = "
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: read}, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: read}, roleRef: {kind: Role, name: read}, subjects: [{kind: ServiceAccount, name: default}]}";
    Release::sound()
        .set("Deployment", &format!("{POD}/containers/0/volumeMounts"), "null")
        .says("add a volumeMount")
        .with(reader)
        .gives("error cert-not-mounted")
        .set("Deployment", &format!("{POD}/containers/0/args"), "[--tls-secret=widget-tls]")
        .passes();
}

#[test]
fn a_job_or_a_controller_needs_the_right_and_the_names() {
    let made = || Release::without_cert_manager().with(MAKER);
    let told = |index: usize, argument| made().set("Job", &format!("{POD}/containers/0/args/{index}"), argument);
    made().gives("note cert-unverified").says("written at run time by Job/maker");
    told(0, "--host=widget-webhook").gives("error cert-san");
    told(0, "--service-name=widget").gives("error cert-san");
    told(0, "--service-name=widget-webhook").gives("note cert-unverified");
    told(0, "--host=$(SET_LATER)").gives("note cert-unverified");
    told(1, "--secret-name=other").gives("error cert-not-mounted");
    told(2, "--webhook-name=other").gives("error webhook-ca-missing");
    told(2, "--disable-cert-rotation").gives("error webhook-ca-missing");
    made().set("Job", "/metadata/annotations/helm.sh~1hook", "pre-install").gives("error webhook-ca-missing");
    made().set("ClusterRole", "/rules/0/verbs", "[get]").gives("error webhook-ca-missing");
    made().set("ClusterRole", "/rules/0/resourceNames", "[other]").gives("error webhook-ca-missing");
    made().set("ClusterRole", "/rules/1/verbs", "[get]").gives("error cert-ref");
    made().set("ClusterRoleBinding", "/subjects/0/namespace", "default").says("error[webhook-ca-missing]");
}

#[test]
fn a_server_that_makes_its_certificate_needs_no_mount() {
    let empty = "{apiVersion: v1, kind: Secret, metadata: {name: widget-tls}}";
    Release::without_cert_manager()
        .with(MAKER)
        .remove("Job")
        .with(empty)
        .set("ClusterRole", "/rules/1/verbs", "[get, update]")
        .set("Deployment", &format!("{POD}/serviceAccountName"), "maker")
        .set("Deployment", &format!("{POD}/containers/0/volumeMounts"), "null")
        .gives("warning cert-not-mounted")
        .set("Deployment", &format!("{POD}/volumes"), "null")
        .gives("note cert-unverified");
}

#[test]
fn an_issuer_that_no_value_names_is_the_charts_to_render() {
    let helm = need!(tools::program("helm"));
    let project = chart().helm(&helm);
    project.replace("chart/templates/all.yaml", "issuerRef: {name: widget-issuer}", "issuerRef: {name: company}");
    project.replace("chart/templates/all.yaml", "kind: Issuer", "kind: Unused");
    assert_eq!(verdict(&project.run(&["verify", "-n=widgets", "--format=json"])), ["error cert-ref"]);
    project.write("chart/values.yaml", "issuer: company");
    assert_eq!(verdict(&project.run(&["verify", "-n=widgets", "--format=json"])), ["warning cert-ref"]);
}

#[test]
fn a_secret_is_read_wherever_it_is_and_never_shown() {
    let ca = Pair::self_signed(authority("ca"));
    let (pair, bundle) = (ca.issue(server(&[HOST])), base64(&ca.cert));
    let sound = || stored(&pair, &bundle);
    sound().passes().remove("Secret").gives("warning cert-ref").beside(&pair.secret().to_string()).passes();
    let plain = json!({"ca.pem": ca.cert, "cert.pem": pair.cert, "key.pem": pair.key});
    sound().set("Secret", "/data", "null").put("Secret", "/stringData", plain).passes();
    sound().set("Secret", "/data/tls.key", "null").gives("error cert-invalid");
    sound().put("Secret", "/data/tls.crt", json!(base64(&base64(&pair.cert)))).gives("error cert-invalid");
    sound().set("Deployment", &format!("{POD}/volumes"), "null").gives("error cert-not-mounted");
    sound().set(WEBHOOKS, INJECT, "none").passes();

    let lapsed = ca.issue(expired(server(&["other"])));
    for format in ["text", "json", "sarif", "junit", "markdown"] {
        let run = stored(&lapsed, &bundle).verify(&["-v", "--format", format]).exits(1).says("expired on 2020-01-01");
        run.never_says(lapsed.key.lines().nth(1).unwrap()).never_says(&base64(&lapsed.key)[40..80]);
    }
}

#[test]
fn a_certificate_that_expires_soon_is_a_warning() {
    let lasting = |days: i64| {
        let end = jiff::Zoned::now().date() + jiff::Span::new().days(days);
        let end = rcgen::date_time_ymd(end.year().into(), end.month() as u8, end.day() as u8);
        let pair = Pair::self_signed(changed(server(&[HOST]), |params| params.not_after = end));
        stored(&pair, &base64(&pair.cert))
    };
    lasting(10).gives("warning cert-invalid");
    lasting(60).passes();
}

#[test]
fn a_generated_certificate_is_unstable_and_a_fixed_one_is_not() {
    let helm = need!(tools::program("helm"));
    let ca = Pair::self_signed(authority("ca"));
    let pair = ca.issue(server(&[HOST]));
    let documents: Vec<String> =
        stored(&pair, &base64(&ca.cert)).objects.iter().map(|object| format!("{object:#}\n")).collect();
    let (fixed, project) = (documents.join("---\n"), chart().helm(&helm));
    project.write("chart/templates/all.yaml", &fixed);
    assert!(verdict(&project.run(&["verify", "--format=json"])).is_empty());

    let generate = format!(
        r#"{{{{ $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}}}
        {{{{- $cert := genSignedCertWithKey "widget" nil (list "{HOST}") 365 $ca (genPrivateKey "ecdsa") -}}}}"#
    );
    let generated = fixed
        .replace(&base64(&ca.cert), "{{ $ca.Cert | b64enc }}")
        .replace(&base64(&pair.cert), "{{ $cert.Cert | b64enc }}")
        .replace(&base64(&pair.key), "{{ $cert.Key | b64enc }}");
    project.write("chart/templates/all.yaml", generate + &generated);
    let run = project.run(&["verify", "--format=json"]).ok();
    assert_eq!(verdict(&run), ["warning cert-unstable"]);
    assert_eq!(run.findings("cert-unstable")[0]["object"], "Secret/widget-tls");

    // The second render leaves crds/ out, and what is missing from it has not changed.
    let data = json!({"ca.crt": base64(&ca.cert), "password": base64("fixed")});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "fixed"}, "data": data});
    project.write("chart/crds/secret.yaml", format!("{secret:#}"));
    let run = project.run(&["verify", "--format=json"]);
    assert_eq!((run.findings("cert-unstable").len(), run.findings("secret-unstable").len()), (1, 0));
}
