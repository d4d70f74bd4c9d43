//! A small upstream chart, `widgets`, whose CRDs a test describes.

use serde_json::{Value, json};

use crate::support::Project;

/// A CRD, less its group.
#[derive(Clone)]
pub struct Kind {
    name: &'static str,
    fields: Vec<&'static str>,
    /// The last is the storage version.
    versions: Vec<&'static str>,
    conversion: Option<(String, &'static str)>,
    annotation: Option<(&'static str, &'static str)>,
}

pub fn kind(name: &'static str) -> Kind {
    Kind { name, fields: vec!["size"], versions: vec!["v1"], conversion: None, annotation: None }
}

impl Kind {
    pub fn field(mut self, field: &'static str) -> Self {
        self.fields.push(field);
        self
    }

    pub fn versions(self, versions: &[&'static str]) -> Self {
        Self { versions: versions.to_vec(), ..self }
    }

    pub fn converted_by(self, namespace: &str, service: &'static str) -> Self {
        Self { conversion: Some((namespace.to_owned(), service)), ..self }
    }

    pub fn annotated(self, key: &'static str, value: &'static str) -> Self {
        Self { annotation: Some((key, value)), ..self }
    }

    pub fn plural(&self) -> String {
        format!("{}s", self.name.to_lowercase())
    }

    pub fn definition(&self, group: &str) -> Value {
        let fields: Value = self.fields.iter().map(|field| (*field, json!({"type": "string"}))).collect();
        let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
        let version = |name: &&str| {
            let storage = Some(name) == self.versions.last();
            json!({"name": name, "served": true, "storage": storage, "schema": {"openAPIV3Schema": schema}})
        };
        let mut crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{group}", self.plural())},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": self.name, "plural": self.plural()},
                "versions": self.versions.iter().map(version).collect::<Value>(),
            },
        });
        if let Some((key, value)) = self.annotation {
            crd["metadata"]["annotations"] = json!({key: value});
        }
        if let Some((namespace, name)) = &self.conversion {
            let client = json!({"service": {"namespace": namespace, "name": name, "path": "/convert"}});
            let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
            crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
        }
        crd
    }

    pub fn yaml(&self, group: &str) -> String {
        serde_saphyr::to_string(&self.definition(group)).unwrap()
    }
}

#[derive(Clone, Copy)]
pub enum Crds {
    /// Behind `installCRDs`.
    Templated,
    InFolder,
}

/// `sample=Kind` renders a custom resource, and `broken=true` an object that the API server refuses.
/// With `webhook=false`, only the CRDs are outside the namespace.
pub fn write(project: &Project, folder: &str, version: &str, group: &str, place: Crds, kinds: &[Kind]) {
    let file = |path: &str, text: &str| project.write(&format!("{folder}/{path}"), text);
    file("Chart.yaml", &format!("apiVersion: v2\nname: widgets\nversion: {version}\n"));
    file("values.yaml", "installCRDs: true\ngreeting: hello\nsample: \"\"\nbroken: false\nwebhook: true\n");
    file("templates/objects.yaml", &OBJECTS.replace("GROUP", group));
    for kind in kinds {
        let (name, yaml) = (kind.plural(), kind.yaml(group));
        match place {
            Crds::InFolder => file(&format!("crds/{name}.yaml"), &yaml),
            Crds::Templated => {
                file(
                    &format!("templates/{name}.yaml"),
                    &format!("{{{{- if .Values.installCRDs }}}}\n{yaml}\n{{{{- end }}}}\n"),
                );
            }
        }
    }
}

const OBJECTS: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-settings}
data: {greeting: {{ .Values.greeting }} }
---
apiVersion: v1
kind: Service
metadata: {name: widget-webhook}
spec:
  selector: {app: widgets}
  ports: [{name: webhook, port: 443, targetPort: 9443}]
{{- if .Values.webhook }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}.GROUP}
webhooks:
  - name: validate.GROUP
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {name: widget-webhook, namespace: {{ .Release.Namespace }} } }
{{- end }}
{{- with .Values.sample }}
---
apiVersion: GROUP/v1
kind: {{ . }}
metadata: {name: sample}
spec: {size: small}
{{- end }}
{{- if .Values.broken }}
---
apiVersion: v1
kind: Service
metadata: {name: broken}
spec: {ports: [{port: 0}]}
{{- end }}
";
