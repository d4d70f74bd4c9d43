//! A GitOps repository, written inline.

use serde_json::{Value, json};

use super::fleet::object;
use crate::support::git::GitRepo;
use crate::support::{Project, Run, tools};

pub const URL: &str = "https://git.example.com/platform/gitops.git";

/// A checkout of [`URL`], under another of its addresses.
pub fn checkout() -> Option<Project> {
    tools::program("helm").and(tools::program("kubectl"))?;
    let project = Project::new();
    GitRepo::init(&project, "").git(&["remote", "add", "origin", "git@git.example.com:platform/gitops"]);
    Some(project)
}

pub fn write(project: &Project, path: &str, objects: &[Value]) {
    project.write(path, objects.iter().map(|object| format!("---\n{object:#}\n")).collect::<String>());
}

pub fn verify(project: &Project, path: &str, flags: &[&str]) -> Run {
    project.run(&[&["verify", path, "--umbrella", "--offline", "--format=json"], flags].concat())
}

/// Compares the work tree with its last commit.
pub fn diff(project: &Project, path: &str, flags: &[&str]) -> Run {
    project.run(&[&["diff", path, "--umbrella", "--base=HEAD", "--offline", "--format=json"], flags].concat())
}

pub fn commit(project: &Project) {
    GitRepo::init(project, "").release("last");
}

/// One field of each package's row, after its name.
pub fn rows(run: &Run, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    let all = run.json()["packages"].take();
    all.as_array().unwrap().iter().map(|row| format!("{} {}", text(&row["name"]), text(&row[field]))).collect()
}

/// A claim, which holds data, so that `diff` reports its loss.
pub const CLAIM: &str = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data}\n\
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";

pub fn namespaced(api_version: &str, kind: &str, namespace: &str, name: &str, spec: Value) -> Value {
    object(api_version, kind, name, json!({"metadata": {"namespace": namespace}, "spec": spec}))
}

pub fn kustomization(name: &str, path: &str, mut spec: Value) -> Value {
    spec["path"] = path.into();
    spec.as_object_mut().unwrap().entry("sourceRef").or_insert(json!({"kind": "GitRepository", "name": "flux-system"}));
    namespaced("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "flux-system", name, spec)
}

/// A HelmRelease of the chart in `charts/CHART`.
pub fn release(name: &str, chart: &str, mut spec: Value) -> Value {
    let source = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
    spec["chart"] = json!({"spec": {"chart": format!("./charts/{chart}"), "sourceRef": source}});
    namespaced("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, name, spec)
}

/// An Application into the namespace of its name. A source with no `repoURL` is this repository.
pub fn application(name: &str, mut sources: Value) -> Value {
    for source in sources.as_array_mut().unwrap() {
        source.as_object_mut().unwrap().entry("repoURL").or_insert(URL.into());
    }
    let spec =
        json!({"project": "default", "sources": sources, "destination": {"name": "in-cluster", "namespace": name}});
    namespaced("argoproj.io/v1alpha1", "Application", "argocd", name, spec)
}

/// A template that fails with what the render was given.
pub const TELLING: &str = r#"{{ fail (print "<" .Release.Name " " .Release.Namespace " " (toJson .Values) ">") }}"#;

/// Why a package, or with `-` the umbrella, is not verified.
pub fn cause(run: &Run, package: &str) -> String {
    let own =
        run.findings("package-unverified").into_iter().filter(|it| it["package"].as_str().unwrap_or("-") == package);
    own.map(|finding| format!("{}\n", finding["details"][0]["text"].as_str().unwrap_or_default())).collect()
}

/// Each finding's check, from a run with `--format json`.
pub fn checks(run: &Run) -> Vec<String> {
    run.json()["findings"].as_array().unwrap().iter().map(|it| it["check"].as_str().unwrap().to_owned()).collect()
}
