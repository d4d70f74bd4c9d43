//! Checks of CRDs and custom resources.

mod api_server;
mod builtin;
mod corpus;
mod crds;
mod references;
mod release;
mod resources;
mod rules;
mod status;

use serde_json::Value;

use crate::support::{Project, Run};

const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size]
            properties:
              size: {type: integer}
              token: {type: string, pattern: '^t-'}
              source: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              ready: {type: boolean}
";

fn widget(spec: &str) -> String {
    format!("apiVersion: example.com/v1\nkind: Widget\nmetadata: {{name: one}}\nspec: {spec}\n")
}

/// Verifies the `release` documents in the namespace `home` of a cluster that has the `existing` ones.
fn verify(release: &[&str], existing: &[&str]) -> Run {
    let project = Project::new().file("release.yaml", release.join("\n---\n"));
    let mut args = vec!["verify", "--manifests=release.yaml", "-n=home", "--format=json"];
    if !existing.is_empty() {
        project.write("existing.yaml", existing.join("\n---\n"));
        args.push("--existing=existing.yaml");
    }
    project.run(&args)
}

/// A project with an empty chart in `chart/`.
fn chart() -> Project {
    Project::new().file("chart/Chart.yaml", "apiVersion: v2\nname: widget\nversion: 1.0.0\n")
}

fn verify_chart(project: &Project, flags: &[&str]) -> Run {
    project.run(&[&["verify", "chart", "--format=json"], flags].concat())
}

impl Run {
    /// Asserts that `check` has exactly one finding, of that severity and with `words` in its message.
    #[track_caller]
    fn finds_one(&self, check: &str, severity: &str, words: &str) -> Value {
        let [finding] = &self.findings(check)[..] else { panic!("expected one {check}: {self}") };
        assert_eq!(finding["severity"], severity, "{finding:#}");
        assert!(finding["message"].as_str().unwrap().contains(words), "expected {words:?}: {finding:#}");
        finding.clone()
    }

    #[track_caller]
    fn finds_no(&self, check: &str) {
        assert_eq!(self.findings(check), [] as [Value; 0]);
    }
}
