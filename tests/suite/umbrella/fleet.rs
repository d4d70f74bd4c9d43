//! An umbrella and its packages, written inline.

use serde_json::{Value, json};

use crate::support::{Project, Run, tools};

pub struct Fleet {
    pub project: Project,
    objects: Vec<Value>,
    flags: Vec<String>,
}

impl Fleet {
    pub fn new() -> Option<Self> {
        tools::program("helm")?;
        Some(Self { project: Project::new(), objects: Vec::new(), flags: Vec::new() })
    }

    /// An object of the umbrella's own.
    pub fn object(&mut self, object: Value) {
        self.objects.push(object);
    }

    pub fn release(&mut self, name: &str, spec: Value) {
        self.object(object("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, json!({"spec": spec})));
    }

    /// A HelmRelease, by default into a namespace of its own, and a local chart for it.
    pub fn package(&mut self, name: &str, spec: Value, files: &[(&str, &str)]) {
        write_chart(&self.project, name, name, files);
        self.release_of(name, name, spec);
    }

    /// A further HelmRelease of a local chart.
    pub fn release_of(&mut self, name: &str, chart: &str, mut spec: Value) {
        spec["chartRef"] = json!({"kind": "HelmChart", "name": "unused"});
        spec.as_object_mut().unwrap().entry("targetNamespace").or_insert(name.into());
        self.release(name, spec);
        self.flags.push(format!("--package={name}={chart}"));
    }

    pub fn verify(&self, flags: &[&str]) -> Run {
        let documents: Vec<String> = self.objects.iter().map(|object| format!("---\n{object:#}\n")).collect();
        write_chart(&self.project, "platform", "platform", &[("templates/all.yaml", &documents.concat())]);
        let own: Vec<&str> = self.flags.iter().map(String::as_str).collect();
        self.project.run(&[&["verify", "platform", "--umbrella", "--format=json"], &own[..], flags].concat())
    }
}

pub fn write_chart(project: &Project, folder: &str, name: &str, files: &[(&str, &str)]) {
    project.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n"));
    files.iter().for_each(|(path, text)| project.write(&format!("{folder}/{path}"), text));
}

pub fn object(api_version: &str, kind: &str, name: &str, mut body: Value) -> Value {
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = name.into();
    body
}

/// The CRD of a kind in example.com, whose `spec.size` has this schema.
pub fn crd(kind: &str, size: Value) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": {"size": size}}}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let names = json!({"kind": kind, "plural": plural});
    let spec = json!({"group": "example.com", "scope": "Namespaced", "names": names, "versions": [version]});
    let name = format!("{plural}.example.com");
    format!("{:#}\n", object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &name, json!({"spec": spec})))
}

pub fn widget_crd() -> String {
    crd("Widget", json!({"type": "integer", "maximum": 10}))
}

pub const WIDGET: &str = "apiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: w\nspec:\n  size: 1\n";

/// `package severity` for each finding of a check; `-` stands for the umbrella.
pub fn verdicts(run: &Run, check: &str) -> Vec<String> {
    let verdict =
        |it: &Value| format!("{} {}", it["package"].as_str().unwrap_or("-"), it["severity"].as_str().unwrap());
    run.findings(check).iter().map(verdict).collect()
}

/// A package's row of the summary.
pub fn row(run: &Run, name: &str) -> Value {
    let rows = run.json()["packages"].take();
    rows.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("{name}: {run}")).clone()
}
