//! verify's verdict beside a real API server's, which calls a TLS webhook on each Service's loopback address.

use std::net::SocketAddr;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, KeyUsagePurpose,
    NameConstraints, SanType,
};
use serde_json::json;

use super::certificates::stored;
use super::fixture::{CLIENT, HOST, Release, WEBHOOKS};
use super::pki::{Pair, authority, base64, changed, expired, server};
use crate::support::control_plane::{ControlPlane, eventually};
use crate::support::webhook::{ANSWER, Webhook};

struct Case {
    name: &'static str,
    served: Pair,
    release: Release,
    /// The check that should object; none if the call should work.
    fault: &'static str,
}

/// Each case has a namespace of its own, `tls-#`, where `#` is its number.
struct Cases {
    ca: Pair,
    all: Vec<Case>,
}

impl Cases {
    fn host(&self) -> String {
        HOST.replace("widgets", &format!("tls-{}", self.all.len()))
    }

    fn leaf(&self) -> CertificateParams {
        server(&[&self.host()])
    }

    fn add(&mut self, name: &'static str, fault: &'static str, served: Pair, bundle: &str) -> &mut Case {
        let mut release = stored(&served, bundle);
        release.namespace = format!("tls-{}", self.all.len());
        let release = release.clone().set(WEBHOOKS, &format!("{CLIENT}/service/namespace"), &release.namespace);
        self.all.push(Case { name, served, release, fault });
        self.all.last_mut().unwrap()
    }

    fn serving(&mut self, name: &'static str, fault: &'static str, leaf: CertificateParams) -> &mut Case {
        self.add(name, fault, self.ca.issue(leaf), &base64(&self.ca.cert))
    }

    fn named(&mut self, name: &'static str, fault: &'static str, names: &[&str]) {
        let names: Vec<String> = names.iter().map(|it| it.replace('#', &self.all.len().to_string())).collect();
        self.serving(name, fault, CertificateParams::new(names).unwrap());
    }

    fn trusting(&mut self, name: &'static str, fault: &'static str, bundle: &str) {
        self.add(name, fault, self.ca.issue(self.leaf()), bundle);
    }

    fn signed_by(&mut self, name: &'static str, fault: &'static str, ca: CertificateParams) {
        let ca = Pair::self_signed(ca);
        self.add(name, fault, ca.issue(self.leaf()), &base64(&ca.cert));
    }

    fn edited(&mut self, name: &'static str, fault: &'static str, which: &str, pointer: &str, value: &str) {
        let case = self.serving(name, fault, self.leaf());
        case.release = case.release.clone().set(which, pointer, value);
    }

    fn names(&mut self) {
        self.named("the Service's name", "", &["widget-webhook.tls-#.svc"]);
        self.named("one name of several", "", &["widget-webhook", "widget-webhook.tls-#.svc", "localhost"]);
        self.named("in capitals", "", &["Widget-Webhook.TLS-#.svc"]);
        self.named("a wildcard", "", &["*.tls-#.svc"]);
        self.named("a wildcard for two labels", "cert-san", &["*.svc"]);
        self.named("a wildcard for part of a label", "cert-san", &["widget-*.tls-#.svc"]);
        self.named("another namespace", "cert-san", &["widget-webhook.default.svc"]);
        self.named("only the short names", "cert-san", &["widget-webhook", "widget-webhook.tls-#"]);
        self.named("only the long name", "cert-san", &["widget-webhook.tls-#.svc.cluster.local"]);
        let host = self.host();
        self.serving(
            "only a Common Name",
            "cert-san",
            changed(server(&[]), |it| it.distinguished_name.push(DnType::CommonName, host)),
        );
        let uri = SanType::URI("spiffe://cluster.local/ns/widgets/sa/widget".try_into().unwrap());
        self.serving("only a URI", "cert-san", changed(server(&[]), |it| it.subject_alt_names = vec![uri]));
    }

    fn certificates(&mut self) {
        use ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
        self.serving("expired", "cert-invalid", expired(self.leaf()));
        self.serving(
            "not yet valid",
            "cert-invalid",
            changed(self.leaf(), |it| it.not_before = rcgen::date_time_ymd(3000, 1, 1)),
        );
        self.serving(
            "for clients",
            "cert-invalid",
            changed(self.leaf(), |it| it.extended_key_usages = vec![ClientAuth]),
        );
        self.serving(
            "for both ends",
            "",
            changed(self.leaf(), |it| it.extended_key_usages = vec![ClientAuth, ServerAuth]),
        );
        self.add(
            "another key",
            "cert-invalid",
            self.ca.issue(self.leaf()).with_key_of(&self.ca),
            &base64(&self.ca.cert),
        );
        for (name, is_ca) in
            [("self-signed", IsCa::NoCa), ("a CA as the leaf", IsCa::Ca(BasicConstraints::Unconstrained))]
        {
            let pair = Pair::self_signed(changed(self.leaf(), |it| it.is_ca = is_ca));
            self.add(name, "", pair.clone(), &base64(&pair.cert));
        }
    }

    fn authorities(&mut self) {
        const INVALID: &str = "webhook-ca-invalid";
        let (root, other) = (self.ca.cert.clone(), Pair::self_signed(authority("other")).cert);
        self.trusting("no bundle", "webhook-ca-missing", "");
        self.trusting("a placeholder bundle", INVALID, "Cg==");
        self.trusting("a bundle that is not encoded", INVALID, &root);
        self.trusting("a bundle that is encoded twice", INVALID, &base64(&base64(&root)));
        self.trusting("another CA", INVALID, &base64(&other));
        self.trusting("another CA of the same name", INVALID, &base64(&Pair::self_signed(authority("ca")).cert));
        self.trusting("the second CA of two", "", &base64(&(other + &root)));
        self.signed_by("an expired CA", INVALID, expired(authority("ca")));
        self.signed_by("a signer that is no CA", INVALID, changed(authority("ca"), |it| it.is_ca = IsCa::ExplicitNoCa));
        self.signed_by(
            "a CA that may not sign",
            INVALID,
            changed(authority("ca"), |it| it.key_usages = vec![KeyUsagePurpose::DigitalSignature]),
        );
        for (name, fault, domain) in
            [("a CA for Services", "", "svc"), ("a CA for another domain", INVALID, "example.com")]
        {
            let constraints = NameConstraints {
                permitted_subtrees: vec![GeneralSubtree::DnsName(domain.into())],
                excluded_subtrees: Vec::new(),
            };
            self.signed_by(name, fault, changed(authority("ca"), |it| it.name_constraints = Some(constraints)));
        }
        let middle = self.ca.issue(authority("middle"));
        self.add("an intermediate that is sent", "", middle.issue(self.leaf()).followed_by(&middle), &base64(&root));
        self.add("an intermediate that is not sent", INVALID, middle.issue(self.leaf()), &base64(&root));
        self.add("an intermediate as the bundle", "", middle.issue(self.leaf()), &base64(&middle.cert));
        let lapsed = self.ca.issue(expired(authority("middle")));
        self.add("an expired intermediate", INVALID, lapsed.issue(self.leaf()).followed_by(&lapsed), &base64(&root));
        let short =
            Pair::self_signed(changed(authority("ca"), |it| it.is_ca = IsCa::Ca(BasicConstraints::Constrained(0))));
        let middle = short.issue(authority("middle"));
        self.add(
            "a chain that is too long",
            INVALID,
            middle.issue(self.leaf()).followed_by(&middle),
            &base64(&short.cert),
        );
    }

    fn routes(&mut self) {
        let service = |key: &str| format!("{CLIENT}/service/{key}");
        self.edited("another Service", "webhook-service-missing", WEBHOOKS, &service("name"), "webhook");
        self.edited("a Service elsewhere", "webhook-service-missing", WEBHOOKS, &service("namespace"), "default");
        self.edited("the pod's port", "webhook-port", WEBHOOKS, &service("port"), "9443");
        self.edited("the default port", "webhook-port", WEBHOOKS, &service("port"), "443");
        self.edited("a headless Service", "webhook-port", "Service", "/spec/clusterIP", "None");
    }
}

#[test]
fn the_verdict_on_names_authorities_and_ports_is_the_api_servers() {
    let plane = need!(ControlPlane::start());
    let mut cases = Cases { ca: Pair::self_signed(authority("ca")), all: Vec::new() };
    cases.names();
    cases.certificates();
    cases.authorities();
    cases.routes();
    assert!(cases.all.len() >= 40);

    let webhooks: Vec<Webhook> =
        cases.all.iter_mut().enumerate().map(|(index, case)| start_webhook(index, case)).collect();
    let apply = |kind: &str| {
        let objects = cases.all.iter().flat_map(|case| &case.release.objects).filter(|object| object["kind"] == kind);
        plane.kubectl_with(&["create"], &objects.map(|object| format!("{object}\n---\n")).collect::<String>())
    };
    apply("Namespace").ok();
    apply("Service").ok();
    let created = apply(WEBHOOKS).stdout;

    for case in &cases.all {
        let namespace = &case.release.namespace;
        let mut answer = "the configuration is refused".to_owned();
        if created.contains(&format!("/{namespace} created")) {
            // Until the API server has loaded the configuration, the request simply succeeds.
            eventually("the webhook is called", || {
                answer = plane.kubectl(&["create", "configmap", "probe", "--dry-run=server", "-n", namespace]).stderr;
                !answer.is_empty()
            });
        }
        let verdict = case.release.verdict();
        let checks: Vec<&str> = verdict.iter().filter_map(|it| Some(it.split_once(' ')?.1)).collect();
        assert_eq!(
            answer.contains(ANSWER),
            checks.is_empty(),
            "{}: verify says {verdict:?}, the API server {answer}",
            case.name
        );
        assert_eq!(checks.join(", "), case.fault, "{}: the API server says {answer}", case.name);
    }
    drop(webhooks);
}

/// Listens on a cluster IP of its own, and points the case's objects at it.
fn start_webhook(index: usize, case: &mut Case) -> Webhook {
    let webhook = Webhook::start(100 + index, case.served.server_config(), false);
    case.release = addressed(case.release.clone(), webhook.address);
    webhook
}

/// Fills in whatever the case has not set, and confines the webhook to the case's namespace.
fn addressed(mut release: Release, address: SocketAddr) -> Release {
    let namespace = release.namespace.clone();
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]});
    for (kind, pointer, value) in [
        ("Service", "/spec/clusterIP".to_owned(), json!(address.ip().to_string())),
        (WEBHOOKS, format!("{CLIENT}/service/port"), json!(address.port())),
    ] {
        if !release.objects.iter().any(|object| object["kind"] == kind && object.pointer(&pointer).is_some()) {
            release = release.put(kind, &pointer, value);
        }
    }
    release
        .with(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}).to_string())
        .set("Service", "/metadata/namespace", &namespace)
        .put("Service", "/spec/ports/0/port", json!(address.port()))
        .set(WEBHOOKS, "/metadata/name", &namespace)
        .put(WEBHOOKS, "/webhooks/0/rules/0", rule)
        .put(WEBHOOKS, "/webhooks/0/namespaceSelector/matchLabels", json!({"kubernetes.io/metadata.name": namespace}))
}
