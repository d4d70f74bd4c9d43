//! A sound release, and ways to break it one link at a time.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Project, Run, yaml_documents};

pub const WEBHOOKS: &str = "ValidatingWebhookConfiguration";
pub const CRD: &str = "CustomResourceDefinition";
pub const HOST: &str = "widget-webhook.widgets.svc";
pub const INJECT: &str = "/metadata/annotations/cert-manager.io~1inject-ca-from";
pub const CLIENT: &str = "/webhooks/0/clientConfig";
pub const POD: &str = "/spec/template/spec";

pub const SOUND: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: widget-validation
  annotations: {cert-manager.io/inject-ca-from: widgets/widget}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: widget-webhook, namespace: widgets}
    rules: [{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}]
---
apiVersion: v1
kind: Service
metadata: {name: widget-webhook}
spec:
  selector: {app: widget}
  ports: [{port: 443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: widget}
spec:
  selector: {matchLabels: {app: widget}}
  template:
    metadata: {labels: {app: widget}}
    spec:
      containers:
        - name: widget
          image: widget
          ports: [{name: webhook, containerPort: 9443}, {name: metrics, containerPort: 8080}]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: widget-tls}}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: widget}
spec:
  secretName: widget-tls
  dnsNames: [widget-webhook.widgets.svc]
  issuerRef: {name: widget-issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: widget-issuer}
spec: {selfSigned: {}}
"#;

pub const WIDGET_CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
  annotations: {cert-manager.io/inject-ca-from: widgets/widget}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {name: widget-webhook, namespace: widgets}}
";

/// Writes the CRDs of the sound release's custom resources, and gives the flag that shows them.
pub fn with_cert_manager(project: &Project) -> &'static str {
    let crd = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
        let names = json!({"kind": kind, "plural": plural});
        let spec = json!({"group": "cert-manager.io", "scope": "Namespaced", "names": names, "versions": versions});
        let metadata = json!({"name": format!("{plural}.cert-manager.io")});
        json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": CRD, "metadata": metadata, "spec": spec})
    };
    project.write("cert-manager.yaml", format!("{}\n---\n{}\n", crd("Certificate"), crd("Issuer")));
    "--existing=cert-manager.yaml"
}

/// Objects are picked by `Kind` or `Kind/name`, and their parts by JSON pointer.
#[derive(Clone)]
pub struct Release {
    pub objects: Vec<Value>,
    pub existing: Vec<Value>,
    pub namespace: String,
}

impl Release {
    pub fn new(namespace: &str, objects: Vec<Value>) -> Self {
        Self { objects, existing: Vec::new(), namespace: namespace.to_owned() }
    }

    pub fn sound() -> Self {
        Self::new("widgets", yaml_documents(SOUND))
    }

    pub fn without_cert_manager() -> Self {
        Self::sound().remove("Certificate").remove("Issuer").set(WEBHOOKS, INJECT, "null")
    }

    pub fn with(mut self, yaml: &str) -> Self {
        self.objects.extend(yaml_documents(yaml));
        self
    }

    pub fn beside(mut self, yaml: &str) -> Self {
        self.existing.extend(yaml_documents(yaml));
        self
    }

    pub fn remove(mut self, which: &str) -> Self {
        self.objects.retain(|object| !is(object, which));
        self
    }

    /// Setting `null` removes the key.
    #[track_caller]
    pub fn set(self, which: &str, pointer: &str, yaml: &str) -> Self {
        self.put(which, pointer, yaml_documents(yaml).pop().unwrap_or_default())
    }

    #[track_caller]
    pub fn put(mut self, which: &str, pointer: &str, value: Value) -> Self {
        assert!(self.objects.iter().any(|object| is(object, which)), "there is no {which}");
        let steps: Vec<String> = pointer.split('/').skip(1).map(|step| step.replace("~1", "/")).collect();
        for object in self.objects.iter_mut().filter(|object| is(object, which)) {
            put(object, &steps, &value);
        }
        self
    }

    pub fn verify(&self, flags: &[&str]) -> Run {
        let list = |objects: &[Value]| json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        let project =
            Project::new().file("release.json", list(&self.objects)).file("cluster.json", list(&self.existing));
        project.run(
            &[&["verify", "--manifests=release.json", "--existing=cluster.json", "-n", &self.namespace], flags]
                .concat(),
        )
    }

    pub fn verdict(&self) -> Vec<String> {
        verdict(&self.verify(&["--format=json"]))
    }

    /// Asserts the whole verdict, written as `error cert-san, note cert-unverified`.
    #[track_caller]
    pub fn gives(self, expected: &str) -> Self {
        assert_eq!(self.verdict().join(", "), expected, "{}", self.verify(&["-v"]));
        self
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.gives("")
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        self.verify(&["-v"]).says(text);
        self
    }
}

/// The distinct severities and ids of the webhook and certificate findings, in order.
pub fn verdict(run: &Run) -> Vec<String> {
    let report = run.json();
    let findings = report["findings"].as_array().unwrap().iter();
    let pairs = findings.map(|it| (it["severity"].as_str().unwrap(), it["check"].as_str().unwrap()));
    let ours =
        pairs.filter(|(_, check)| ["webhook-", "cert-", "conversion-"].iter().any(|area| check.starts_with(area)));
    ours.map(|(severity, check)| format!("{severity} {check}")).collect::<BTreeSet<_>>().into_iter().collect()
}

fn is(object: &Value, which: &str) -> bool {
    match which.split_once('/') {
        Some((kind, name)) => object["kind"] == kind && object["metadata"]["name"] == name,
        None => object["kind"] == which,
    }
}

fn put(target: &mut Value, steps: &[String], value: &Value) {
    match (target, steps) {
        (target, []) => *target = value.clone(),
        (Value::Object(map), [last]) if value.is_null() => drop(map.remove(last)),
        (Value::Array(items), [index, rest @ ..]) => put(&mut items[index.parse::<usize>().unwrap()], rest, value),
        (target, [key, rest @ ..]) => put(&mut target[key], rest, value),
    }
}

/// A chart in `chart/` whose one template is the sound release.
pub fn chart() -> Project {
    Project::new()
        .file("chart/Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n")
        .file("chart/templates/all.yaml", SOUND.trim_start())
}
