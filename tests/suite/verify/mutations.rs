//! Breaks each link of the chain in every corpus chart that has that link.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::corpus::{Rendered, rendered};
use super::fixture::{INJECT, POD, Release};
use super::pki::{Pair, authority, base64, expired, server};

/// One caller of a release, and the objects behind it, found without crdpack's help.
struct Link<'a> {
    release: &'a Release,
    caller: &'a Value,
    /// The pointer to its client configuration.
    client: String,
    service: &'a Value,
    workload: &'a Value,
}

fn id(object: &Value) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

fn items(list: Option<&Value>) -> &[Value] {
    list.and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

impl<'a> Link<'a> {
    fn all(release: &'a Release) -> Vec<Self> {
        let link = |caller: &'a Value| {
            let clients = ["/webhooks/0/clientConfig", "/spec/conversion/webhook/clientConfig", "/spec"];
            let (client, called) =
                clients.into_iter().find_map(|at| Some((at, caller.pointer(at)?.get("service")?)))?;
            let is_called = |it: &&Value| it["kind"] == "Service" && it["metadata"]["name"] == called["name"];
            let service =
                release.objects.iter().find(is_called).filter(|_| called["namespace"] == *release.namespace)?;
            let selector = service["spec"]["selector"].as_object()?;
            let is_selected = |it: &&Value| {
                it["kind"] != "Job"
                    && selector.iter().all(|(key, value)| it["spec"]["template"]["metadata"]["labels"][key] == *value)
            };
            Some(Self {
                release,
                caller,
                client: client.to_owned(),
                service,
                workload: release.objects.iter().find(is_selected)?,
            })
        };
        release.objects.iter().filter_map(link).collect()
    }

    fn put(&self, object: &Value, pointer: &str, value: Value) -> Option<Release> {
        Some(self.release.clone().put(&id(object), pointer, value))
    }

    fn put_in_client(&self, key: &str, value: Value) -> Option<Release> {
        self.put(self.caller, &format!("{}/{key}", self.client), value)
    }

    fn remove(&self, object: &Value) -> Option<Release> {
        Some(self.release.clone().remove(&id(object)))
    }

    fn has(&self, key: &str) -> bool {
        self.caller.pointer(&format!("{}/{key}", self.client)).is_some_and(|value| !value.is_null() && value != "")
    }

    fn mounts(&self, secret: &Value) -> bool {
        items(self.workload.pointer(&format!("{POD}/volumes"))).iter().any(|it| it["secret"]["secretName"] == *secret)
    }

    fn certificate(&self) -> Option<&'a Value> {
        self.release.objects.iter().find(|it| it["kind"] == "Certificate" && self.mounts(&it["spec"]["secretName"]))
    }

    fn issuer(&self) -> Option<&'a Value> {
        let name = &self.certificate()?["spec"]["issuerRef"]["name"];
        self.release.objects.iter().find(|it| it["kind"] == "Issuer" && it["metadata"]["name"] == *name)
    }

    fn secret(&self) -> Option<&'a Value> {
        self.release.objects.iter().find(|it| it["kind"] == "Secret" && self.mounts(&it["metadata"]["name"]))
    }

    fn stored_secret(&self) -> Option<&'a Value> {
        self.secret().filter(|secret| secret["data"]["tls.crt"].is_string())
    }

    fn is_injected(&self) -> bool {
        let annotations = self.caller["metadata"]["annotations"].as_object();
        annotations.is_some_and(|it| it.iter().any(|(key, value)| key.contains("inject-ca") && value != "none"))
    }

    fn is_patched(&self) -> bool {
        !self.is_injected() && !self.has("caBundle") && !self.has("insecureSkipTLSVerify")
    }

    fn serving(&self, pair: &Pair) -> Option<Release> {
        self.put(self.stored_secret()?, "/data", pair.secret()["data"].clone())
    }

    /// Rewrites the flags that tell the makers of a certificate this Service's name.
    fn misinformed(&self) -> Option<Release> {
        let (name, mut release, mut changed) =
            (self.service["metadata"]["name"].as_str()?, self.release.clone(), false);
        let arguments = release
            .objects
            .iter_mut()
            .filter_map(|it| it.pointer_mut(&format!("{POD}/containers/0/args"))?.as_array_mut());
        for argument in arguments.flatten() {
            let (flag, value) = argument.as_str()?.split_once('=').unwrap_or_default();
            if ["--host", "service-name", "dns-name", "dns-names"].iter().any(|end| flag.ends_with(end))
                && value.starts_with(name)
            {
                (*argument, changed) = (json!(format!("{flag}={}", value.replace(name, "elsewhere"))), true);
            }
        }
        (changed && self.certificate().is_none()).then_some(release)
    }

    fn is_told_its_secret(&self) -> bool {
        let told = |it: &&Value| {
            it.as_str().and_then(|it| it.split_once("secret-name=")).is_some_and(|(_, name)| self.mounts(&json!(name)))
        };
        self.release
            .objects
            .iter()
            .flat_map(|it| items(it.pointer(&format!("{POD}/containers/0/args"))))
            .any(|it| told(&it))
    }

    fn beside(&self, objects: &[Value]) -> Option<Release> {
        Some(Release { existing: objects.to_vec(), ..self.release.clone() })
    }
}

type Mutation = (&'static str, &'static str, fn(&Link<'_>) -> Option<Release>);

/// What is broken, the finding that must follow, and how to break it where the link exists.
const MUTATIONS: &[Mutation] = &[
    ("the Service's name", "error webhook-service-missing", |it| it.put_in_client("service/name", json!("nowhere"))),
    ("the Service's namespace", "error webhook-service-missing", |it| {
        it.put_in_client("service/namespace", json!("nowhere"))
    }),
    ("the Service", "error webhook-service-missing", |it| it.remove(it.service)),
    ("the port that is called", "error webhook-port", |it| it.put_in_client("service/port", json!(4443))),
    ("the target port's name", "error webhook-port", |it| retarget(it, json!("nowhere"))),
    ("the target port's number", "error webhook-port", |it| retarget(it, json!(4321))),
    ("the selector", "error webhook-no-backend", |it| it.put(it.service, "/spec/selector/tier", json!("nowhere"))),
    ("the workload", "error webhook-no-backend", |it| it.remove(it.workload)),
    ("a NetworkPolicy", "error webhook-blocked", |it| {
        it.beside(&[json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": {}})])
    }),
    ("a mesh", "error webhook-mesh-tls", |it| {
        let namespace = json!({"name": it.release.namespace, "labels": {"istio-injection": "enabled"}});
        let strict = json!({"apiVersion": "security.istio.io/v1", "kind": "PeerAuthentication", "metadata": {"name": "default"}, "spec": {"mtls": {"mode": "STRICT"}}});
        let opts_out = it.workload["spec"]["template"]["metadata"].to_string().contains("sidecar.istio.io/inject");
        it.beside(&[json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace}), strict])
            .filter(|_| !opts_out)
    }),
    ("a rule for all pods", "warning webhook-deadlock", |it| {
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["pods"]});
        let client = it.caller.pointer("/webhooks/0/clientConfig")?;
        it.put(it.caller, "/webhooks/0", json!({"name": "all", "clientConfig": client, "rules": [rule]}))
    }),
    ("a rule's version", "warning webhook-rule-unmatched", |it| {
        let group = it.caller.pointer("/webhooks/0/rules/0/apiGroups/0")?;
        it.release
            .objects
            .iter()
            .find(|crd| crd["kind"] == "CustomResourceDefinition" && crd["spec"]["group"] == *group)?;
        it.put(it.caller, "/webhooks/0/rules/0/apiVersions", json!(["v0"]))
    }),
    ("the conversion target", " conversion-placeholder", |it| {
        it.caller["spec"].get("conversion")?;
        it.put_in_client("service", json!({"name": "kubernetes", "namespace": "default"}))
    }),
    ("the injection", " webhook-ca-missing", |it| {
        it.put(it.caller, "/metadata/annotations", Value::Null).filter(|_| it.is_injected())
    }),
    ("the caBundle", "error webhook-ca-missing", |it| {
        it.put_in_client("caBundle", Value::Null).filter(|_| it.has("caBundle"))
    }),
    ("the right to patch", " webhook-ca-missing", |it| {
        it.is_patched().then(|| it.release.clone().remove("ClusterRoleBinding"))
    }),
    ("the CA", "error webhook-ca-invalid", |it| {
        it.put_in_client("caBundle", json!(base64(&Pair::self_signed(authority("other")).cert)))
            .filter(|_| it.has("caBundle"))
    }),
    ("the Certificate's names", "error cert-san", |it| {
        it.put(it.certificate()?, "/spec/dnsNames", json!(["elsewhere.svc"]))
    }),
    ("the stored names", "error cert-san", |it| it.serving(&Pair::self_signed(server(&["elsewhere.svc"])))),
    ("the names that a maker is told", "error cert-san", |it| it.misinformed()),
    ("the injected Certificate", "error cert-ref", |it| {
        it.certificate().and(it.put(it.caller, INJECT, json!("nowhere/nothing")))
    }),
    ("the Certificate", " cert-ref", |it| it.remove(it.certificate()?)),
    ("the Issuer", "error cert-ref", |it| it.remove(it.issuer()?)),
    ("the Certificate's Secret", "error cert-not-mounted", |it| {
        it.put(it.certificate()?, "/spec/secretName", json!("elsewhere"))
    }),
    ("the mount", " cert-not-mounted", |it| {
        let has_secret = it.certificate().or(it.secret()).is_some() || it.is_told_its_secret();
        // A server that is told its Secret's name may read it through the API.
        let fetches = it.secret().is_some_and(|secret| {
            it.workload["spec"]["template"]["spec"]["containers"]
                .to_string()
                .contains(&secret["metadata"]["name"].to_string())
        });
        it.put(it.workload, &format!("{POD}/volumes"), Value::Null).filter(|_| has_secret && !fetches)
    }),
    ("the key", "error cert-invalid", |it| {
        it.put(it.stored_secret()?, "/data/tls.key", json!(base64(&Pair::self_signed(authority("ca")).key)))
    }),
    ("the dates", "error cert-invalid", |it| it.serving(&Pair::self_signed(expired(server(&["elsewhere.svc"]))))),
];

fn retarget(link: &Link<'_>, target: Value) -> Option<Release> {
    let index = items(link.service.pointer("/spec/ports")).iter().position(|port| port["port"] == 443)?;
    link.put(link.service, &format!("/spec/ports/{index}/targetPort"), target)
}

#[test]
fn the_right_check_fires_for_every_broken_link() {
    let rendered = need!(rendered());
    let outcomes: Vec<(&str, Option<String>)> = rendered.par_iter().flat_map_iter(mutate).collect();
    let misses: Vec<&str> = outcomes.iter().filter_map(|(_, miss)| miss.as_deref()).collect();
    assert!(misses.is_empty(), "{} of {} were missed:\n{}", misses.len(), outcomes.len(), misses.join("\n"));
    for (name, ..) in MUTATIONS {
        assert!(outcomes.iter().any(|(tried, _)| tried == name), "no chart has the link: {name}");
    }
}

fn mutate(rendered: &Rendered) -> Vec<(&'static str, Option<String>)> {
    let Some(release) = &rendered.release else { return Vec::new() };
    let before = release.verdict();
    // Callers of one kind that share a Service have one chain, so one of them stands for the rest.
    let links: BTreeMap<_, _> =
        Link::all(release).into_iter().map(|link| ((id(link.service), link.client.clone()), link)).collect();
    let mut outcomes = Vec::new();
    for link in links.values() {
        for (name, expected, mutation) in MUTATIONS
            .iter()
            .filter(|(_, expected, _)| !before.iter().any(|it| it.ends_with(expected) && !it.starts_with("note")))
        {
            let Some(verdict) = mutation(link).map(|broken| broken.verdict()) else { continue };
            let fires = verdict.iter().any(|it| it.ends_with(expected) && !it.starts_with("note"));
            outcomes.push((
                *name,
                (!fires).then(|| format!("{}, {}: {name}: {verdict:?}", rendered.label, id(link.caller))),
            ));
        }
    }
    outcomes
}
