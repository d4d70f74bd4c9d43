//! A Helm repository in a folder, which stands in for `https://charts.example.com`, and wrappers of its charts.

use crate::support::{Project, tools};

pub const URL: &str = "https://charts.example.com";
pub const CHANGELOG: &str = "# Changelog\n\n## [1.0.0-bb.1] - 2024-01-02\n- First\n";

pub struct Repository {
    pub project: Project,
}

impl Repository {
    pub fn new() -> Option<Self> {
        let project = Project::new().helm(&tools::program("helm")?);
        let mirror = format!("{URL}={}", project.path("../repo").display());
        Some(Self { project: project.env("CRDPACK_MIRRORS", mirror) })
    }

    /// `files` go beside its Chart.yaml.
    pub fn publish(&self, name: &str, version: &str, app_version: &str, files: &[(&str, &str)]) {
        let folder = format!("../sources/{name}-{version}");
        let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\nappVersion: {app_version}\n");
        for (path, text) in [("Chart.yaml", metadata.as_str())].iter().chain(files) {
            self.project.write(&format!("{folder}/{path}"), text);
        }
        self.project.exec("helm", &["package", &folder, "-d", "../repo"]).ok();
        self.project.exec("helm", &["repo", "index", "../repo"]).ok();
    }

    /// Adopts and syncs a wrapper of `core` 1.0.0 that has the `others` too. `rest` ends its Chart.yaml.
    pub fn wrap(&self, others: &[(&str, &str)], rest: &str, values: &str) -> &Project {
        let mut metadata =
            "apiVersion: v2\nname: ours\nversion: 1.0.0-bb.1\nappVersion: 5.0.0\ndependencies:\n".to_owned();
        for (name, version) in [("core", "1.0.0")].iter().chain(others) {
            let alias = if *name == "core" { ", alias: upstream" } else { "" };
            metadata += &format!("- {{name: {name}, version: {version}, repository: \"{URL}\"{alias}}}\n");
            self.vendor(name, version);
        }
        self.project.write("chart/Chart.yaml", metadata + rest);
        self.project.write("chart/values.yaml", values);
        self.project.write("CHANGELOG.md", CHANGELOG);
        self.project.run(&["init"]).ok();
        self.project.run(&["sync"]).ok();
        &self.project
    }

    pub fn vendor(&self, name: &str, version: &str) {
        let archive = std::fs::read(self.project.path(&format!("../repo/{name}-{version}.tgz"))).unwrap();
        self.project.write(&format!("chart/charts/{name}-{version}.tgz"), archive);
    }
}

pub fn archives(project: &Project) -> Vec<String> {
    project.snapshot("chart/charts").into_keys().collect()
}

/// The bullets of the changelog's first entry.
pub fn latest_entry(project: &Project) -> Vec<String> {
    let changelog = project.read("CHANGELOG.md");
    let entry = changelog.split("## [").nth(1).unwrap();
    entry.lines().filter_map(|line| line.strip_prefix("- ")).map(str::to_owned).collect()
}

/// A pod that runs the image under each key of the values.
pub fn pod(name: &str, keys: &[&str]) -> String {
    let container = |key: &&str| {
        let tag = format!("{{{{ .Values.{key}.tag | default .Chart.AppVersion }}}}");
        format!("  - {{name: {key}, image: \"{{{{ .Values.{key}.repository }}}}:{tag}\"}}\n")
    };
    let containers: String = keys.iter().map(container).collect();
    format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: {name}}}\nspec:\n  containers:\n{containers}")
}
