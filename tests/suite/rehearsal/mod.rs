//! `rehearse`. Each run starts a control plane, so one run tries as much as it can.

mod admission;
mod commands;
mod gaps;
mod installs;
mod isolation;
mod umbrella;
mod upgrades;

use serde_json::Value;

use crate::support::{Project, Run, tools};

const FAILED: &str = "rehearsal-failed";
const LOST: &str = "rehearsal-data-loss";
const INCONCLUSIVE: &str = "rehearsal-inconclusive";

fn project(helm: &str) -> Option<Project> {
    tools::program("etcd").and(tools::program("kube-apiserver"))?;
    Some(Project::new().helm(&tools::program(helm)?))
}

/// Writes the chart `kiln` into `folder`, with these documents as its one template.
fn chart(project: &Project, folder: &str, documents: &[&str]) {
    let version = if folder == "old" { "1.0.0" } else { "1.1.0" };
    project.write(&format!("{folder}/Chart.yaml"), format!("apiVersion: v2\nname: kiln\nversion: {version}\n"));
    project.write(&format!("{folder}/templates/all.yaml"), stream(documents));
}

fn stream(documents: &[&str]) -> String {
    documents.iter().map(|document| format!("---\n{document}\n")).collect()
}

fn rehearse(project: &Project, args: &str) -> Run {
    let run = project.run(&["rehearse", "--format=json"].into_iter().chain(args.split(' ')).collect::<Vec<_>>());
    assert_eq!(std::fs::read_dir(project.path("../tmp")).unwrap().count(), 0, "a folder was left: {run}");
    run
}

/// `rest` is more keys, in YAML's flow style.
fn object(api_version: &str, kind: &str, metadata: &str, rest: &str) -> String {
    format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}")
}

fn hook(name: &str, events: &str) -> String {
    format!("name: {name}, annotations: {{helm.sh/hook: '{events}'}}")
}

/// The CRD of `kind` in kiln.example.com, whose `spec` has these properties.
fn crd(kind: &str, properties: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    let spec = format!(
        "spec:\n  group: kiln.example.com\n  scope: Namespaced\n  names: {{kind: {kind}, plural: {plural}}}\n  versions:\n  \
         - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, properties: \
         {{spec: {{type: object, properties: {{ {properties} }} }} }} }} }} }}"
    );
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("name: {plural}.kiln.example.com"), &spec)
}

fn custom(kind: &str, name: &str, spec: &str) -> String {
    object("kiln.example.com/v1", kind, &format!("name: {name}"), &format!("spec: {spec}"))
}

fn job(metadata: &str, spec: &str, pod: &str) -> String {
    let pod =
        format!("{{restartPolicy: Never, containers: [{{name: a, image: 'a:{{{{ .Chart.Version }}}}'}}], {pod} }}");
    object("batch/v1", "Job", metadata, &format!("spec: {{template: {{spec: {pod} }}, {spec} }}"))
}

fn claim(name: &str, size: &str) -> String {
    let spec = format!("spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}}}");
    object("v1", "PersistentVolumeClaim", &format!("name: {name}"), &spec)
}

/// Asserts that the findings are these and no others: a check, an object, and words in the finding.
#[track_caller]
fn assert_finds(run: &Run, expected: &[(&str, &str, &str)]) {
    let findings = run.json()["findings"].as_array().unwrap().clone();
    for (check, object, words) in expected {
        let is_it = |it: &Value| it["check"] == *check && it["object"] == *object && it.to_string().contains(words);
        assert!(findings.iter().any(is_it), "expected {check} on {object} with {words:?}: {run}");
    }
    assert_eq!(findings.len(), expected.len(), "{run}");
}
