//! A small operator's chart, and a git repository of its releases.

use crate::support::Project;
use crate::support::git::GitRepo;

pub fn crd(sizes: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              description: What is wanted
              type: object
              properties:
                size: {{type: string, enum: [{sizes}]}}
"
    )
}

const DEPLOYMENT: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: widget
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: widget}
  template:
    metadata:
      labels: {app: widget}
    spec:
      containers:
        - name: widget
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          args: [--log={{ .Values.logLevel }}]
";

/// Writes release `version` of the chart into `folder`.
pub fn write_chart(project: &Project, folder: &str, version: &str, sizes: &str) {
    let write = |path: &str, text: &str| project.write(&format!("{folder}/{path}"), text);
    write("Chart.yaml", &format!("apiVersion: v2\nname: widget\nversion: {version}\nappVersion: v{version}\n"));
    write("README.md", &format!("# widget {version}\n"));
    write(
        "values.yaml",
        "installCRDs: true\nreplicas: 1\nlogLevel: info\nimage:\n  repository: example.com/widget\n  tag: \"\"\n",
    );
    write("templates/deployment.yaml", DEPLOYMENT);
    write("templates/crd.yaml", &format!("{{{{- if .Values.installCRDs }}}}\n{}{{{{- end }}}}\n", crd(sizes)));
}

pub struct Upstream<'a> {
    project: &'a Project,
    repo: GitRepo<'a>,
}

impl<'a> Upstream<'a> {
    /// Releases 1.0.0, and makes the project a synced package of it.
    pub fn packaged(project: &'a Project, layout: &str) -> Self {
        let upstream = Self { project, repo: GitRepo::init(project, "../upstream") };
        upstream.release("1.0.0", "small, large", &[]);
        project.write(
            "kptfile",
            format!(
                "apiVersion: crdpack/v1\nkind: Package\nupstream:\n  git: {}\n  directory: chart\n  ref: v{{version}}\n  \
                 version: 1.0.0 # the one pin\nlayout: {layout}\nsuffix: bb\n\
                 crds:\n  enable: {{installCRDs: true}}\n  disable: {{installCRDs: false}}\n",
                upstream.repo.url()
            ),
        );
        project.write("CHANGELOG.md", "# Changelog\n\n## [1.0.0-bb.0] (2024-01-02)\n### Updated\n* First\n");
        project.run(&["sync"]).ok();
        upstream
    }

    /// Each edit is a file, a text in it, and what replaces that.
    pub fn release(&self, version: &str, sizes: &str, edits: &[(&str, &str, &str)]) {
        write_chart(self.project, "../upstream/chart", version, sizes);
        for (file, from, to) in edits {
            self.project.replace(&format!("../upstream/chart/{file}"), from, to);
        }
        self.repo.release(&format!("v{version}"));
    }
}
