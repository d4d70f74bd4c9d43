//! The Applications that an ApplicationSet generates, by the rules of its controller.

mod clusters;
mod generators;
mod git;
mod template;

use std::collections::BTreeSet;
use std::ops::Deref;

use serde_json::{Value, json};

use self::generators::Generators;
use self::template::Templates;
use super::{GROUP, TargetRevision};
use crate::gitops::declared::{GitPath, Obstacle, merge_patch, stated};
use crate::helm::chart::{Bytes, values};
use crate::k8s::{Lookup, Object, Origin};
use crate::util::error::problem;
use crate::util::limits;
use crate::util::value::set_at;
use crate::yaml;

const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

/// What the generators read, and what runs Go templates.
pub trait Environment {
    /// Each template's text for its parameters. If `is_strict`, a parameter that is not there is an error.
    fn evaluate(&self, templates: &[(&str, &Value)], is_strict: bool) -> Result<Vec<String>, Obstacle>;
    /// The paths of at least all the files that a pattern may match or lead to, from the repository's top.
    fn paths(&self, revision: TargetRevision<'_>, pattern: &str) -> Result<Vec<String>, Obstacle>;
    fn read(&self, revision: TargetRevision<'_>, path: &str) -> Result<Bytes, Obstacle>;
    fn cluster(&self) -> &[Object];
}

#[derive(Debug, Clone, Copy)]
pub struct ApplicationSet<'a>(&'a Object);

#[derive(Default)]
pub struct GeneratedApplications {
    pub applications: Vec<Object>,
    /// The kinds of its generators that ask a service.
    pub services: BTreeSet<String>,
    /// Its patterns and selectors that match nothing, each with what to do about it.
    pub unmatched: BTreeSet<(String, &'static str)>,
}

impl Deref for ApplicationSet<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0
    }
}

impl<'a> ApplicationSet<'a> {
    pub fn new(object: &'a Object) -> Option<Self> {
        object.is(GROUP, "ApplicationSet").then_some(Self(object))
    }

    /// The patterns of its git generators, as far as they are not templates.
    pub fn git_paths(self) -> Vec<GitPath> {
        let mut paths = Vec::new();
        for generator in self.all_generators().into_iter().map(|generator| &generator["git"]) {
            let entries = generator["directories"].items().iter().chain(generator["files"].items());
            let patterns = entries.map(|entry| entry["path"].text().split("{{").next().unwrap_or_default());
            paths.extend(patterns.filter_map(|pattern| git::revision(generator).git_path(pattern)));
        }
        paths
    }

    pub fn lists_clusters(self) -> bool {
        self.all_generators().iter().any(|generator| generator["clusters"].is_object())
    }

    fn all_generators(self) -> Vec<&'a Value> {
        self.0.spec()["generators"].items().iter().flat_map(generators::with_nested).collect()
    }

    pub fn generate(self, environment: &dyn Environment) -> Result<GeneratedApplications, Obstacle> {
        let spec = self.0.spec();
        let templates = Templates::of(spec, environment);
        let mut generators = Generators::new(&templates, environment);
        let mut generated = GeneratedApplications::default();
        let mut rows = Vec::new();
        for generator in spec["generators"].items() {
            if let Some(kind) = generators::service_in(generator) {
                generated.services.insert(kind.to_owned());
                continue;
            }
            for (kind, own) in generator.entries().filter(|(kind, _)| *kind != "selector") {
                let parameters = generators.run(&json!({kind: own, "selector": generator["selector"]}))?;
                if parameters.is_empty() && generators.unmatched.is_empty() {
                    generators.unmatched.insert((format!("its `{kind}` generator gives nothing"), generators::CORRECT));
                }
                rows.push((with_defaults(&own["template"], &spec["template"]), parameters));
                within_limit(rows.iter().map(|(_, parameters)| parameters.len()).sum())?;
            }
        }
        let jobs: Vec<(&Value, &Value)> =
            rows.iter().flat_map(|(template, all)| all.iter().map(move |parameters| (template, parameters))).collect();
        let patch_jobs: Vec<_> = jobs.iter().map(|(_, parameters)| (&spec["templatePatch"], *parameters)).collect();
        let mut names = BTreeSet::new();
        for (filled, patch) in templates.fill(&jobs)?.iter().zip(templates.fill(&patch_jobs)?) {
            let application = self.application(filled, patch.text())?;
            if !names.insert(application.name().to_owned()) {
                let cause = format!("it generates two Applications named `{}`", application.name());
                return Err(fatal(cause, "put a parameter that tells them apart into `template.metadata.name`"));
            }
            generated.applications.push(application);
        }
        Ok(GeneratedApplications { unmatched: generators.unmatched, ..generated })
    }

    fn application(self, filled: &Value, patch: &str) -> Result<Object, Obstacle> {
        let mut value = json!({"apiVersion": self.api_version(), "kind": "Application"});
        value["metadata"] = values::merged([&filled["metadata"]]);
        value["spec"] = values::merged([&filled["spec"]]);
        let mut finalizers = value["metadata"]["finalizers"].items().to_vec();
        if finalizers.is_empty() && self.spec()["syncPolicy"]["preserveResourcesOnDeletion"] != true {
            finalizers.push(FINALIZER.into());
        }
        match yaml::parse(patch) {
            Ok(Value::Null) => {}
            Ok(patch @ Value::Object(_)) => {
                // Finalizers are the only list that the patch adds to.
                finalizers.extend(patch["metadata"]["finalizers"].items().iter().cloned());
                finalizers.dedup();
                merge_patch(&mut value, &patch);
                set_at(&mut value, &["spec", "project"], filled["spec"]["project"].clone());
            }
            _ => {
                let cause = format!("its `templatePatch` gives no YAML map for {}", value["metadata"]["name"]);
                return Err(fatal(cause, "correct the patch's indentation and quotes"));
            }
        }
        if !finalizers.is_empty() {
            set_at(&mut value, &["metadata", "finalizers"], finalizers.into());
        }
        set_at(&mut value, &["metadata", "namespace"], self.namespace().into());
        if stated(&value["metadata"]["name"]).is_none() {
            return Err(fatal("it generates an Application with no name", "set `template.metadata.name`"));
        }
        let application = Object::new(value, Origin { line: None, ..self.origin.clone() });
        if application.name().contains("{{") || application.name().contains("<no value>") {
            let cause = format!("it generates the name `{}`, for which a parameter is missing", application.name());
            return Err(fatal(cause, "correct `template.metadata.name`; `{{ .name }}` needs `goTemplate: true`"));
        }
        Ok(application)
    }
}

/// A generator's own template, with the set's in what it leaves empty.
fn with_defaults(own: &Value, defaults: &Value) -> Value {
    let mut template = values::merged([defaults]);
    for (path, leaf) in own.leaves().into_iter().filter(|(_, leaf)| !super::is_zero(leaf)) {
        set_at(&mut template, &path, leaf.clone());
    }
    template
}

fn within_limit(count: usize) -> Result<(), Obstacle> {
    if count <= limits::APPLICATIONS {
        return Ok(());
    }
    let cause = format!("its generators give more than the limit of {} Applications", limits::APPLICATIONS);
    Err(fatal(cause, "narrow its patterns, or split it into several ApplicationSets"))
}

fn fatal(cause: impl Into<String>, help: &str) -> Obstacle {
    Obstacle::Fatal(problem(cause, help))
}
