//! From an upstream release to an archive.

mod adoption;
mod advice;
mod archive;
mod bad_input;
mod big_bang;
mod corpus;
mod crds_only;
mod extraction;
mod fleet;
pub mod formats;
mod fresh;
mod like_upstream;
mod own_chart;
mod render_values;
mod strip;
mod switches;
mod sync;

use std::path::Path;

use serde_json::Value;

use crate::support::{Project, tools, yaml_documents};

pub fn sample_repository() -> String {
    tools::repository().join("tests/repository").display().to_string()
}

/// An empty project, if there is a Helm to run.
fn project() -> Option<Project> {
    Some(Project::new().helm(&tools::program("helm")?))
}

/// A synced package of the sample operator: a wrapper, unless `flags` name another layout.
fn sample(version: &str, flags: &[&str]) -> Option<Project> {
    let project = project()?;
    let has_layout = flags.iter().any(|flag| flag.starts_with("--layout") || *flag == "--crds-only");
    let flags = &[flags, if has_layout { &[] } else { &["--layout=wrap"] }].concat()[..];
    project
        .run(&[&["init", "widget-operator", "--repo", &sample_repository(), "--version", version], flags].concat())
        .ok();
    Some(project)
}

/// A project with a chart of these files in `../upstream`.
fn with_upstream(files: &[(&str, &str)]) -> Option<Project> {
    let project = project()?.file("../upstream/Chart.yaml", "apiVersion: v2\nname: demo\nversion: 1.0.0\n");
    files.iter().for_each(|(path, text)| project.write(&format!("../upstream/{path}"), text));
    Some(project)
}

/// `<kind>s.example.com`.
fn crd(kind: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata:\n  name: {plural}.example.com\nspec:\n  \
         group: example.com\n  names: {{kind: {kind}, plural: {plural}}}\n  scope: Namespaced\n  versions:\n  - name: v1\n    \
         served: true\n    storage: true\n    schema:\n      openAPIV3Schema: {{type: object}}\n"
    )
}

fn behind(condition: &str, template: &str) -> String {
    format!("{{{{- if {condition} }}}}\n{template}{{{{- end }}}}\n")
}

fn crd_files(project: &Project, folder: &str) -> Vec<String> {
    project.snapshot(folder).into_keys().filter_map(|file| Some(file.strip_suffix(".yaml")?.to_owned())).collect()
}

fn rendered(project: &Project, helm: &Path, chart: &str, flags: &[&str]) -> Vec<Value> {
    let fixed = ["template", "demo", chart, "--namespace=demo", "--kube-version=1.34.0", "--include-crds"];
    yaml_documents(&project.exec(helm, &[&fixed, flags].concat()).ok().stdout)
}

fn crd_names(objects: &[Value]) -> Vec<&str> {
    let crds = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
    let mut names: Vec<&str> = crds.map(|crd| crd["metadata"]["name"].as_str().unwrap()).collect();
    names.sort_unstable();
    names
}

/// The archive that `package` wrote.
fn package(project: &Project) -> String {
    project.run(&["package", "--format=json", "--offline"]).ok().json()["archive"].as_str().unwrap().to_owned()
}
