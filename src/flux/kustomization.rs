//! A Flux Kustomization: which files it applies, what it changes in them, and what it waits for.

use std::ops::Deref;

use serde_json::{Value, json};

use super::source::{self, git_path};
use super::{Key, stated};
use crate::deployment::{GitPath, plain_path};
use crate::kube::{Lookup, Object};

const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const GENERATOR_GROUP: &str = "source.extensions.fluxcd.io";

#[derive(Debug, Clone, Copy)]
pub struct Kustomization<'a>(pub(super) &'a Object);

/// Where a Kustomization's files come from.
pub enum Origin {
    Git(GitPath),
    /// An ArtifactGenerator puts them together.
    Artifact(Vec<CopyRule>),
}

/// One of an ArtifactGenerator's `copy` operations.
pub struct CopyRule {
    /// A file, a folder or a pattern.
    pub from: GitPath,
    /// Within the artifact. A final slash makes it a folder.
    pub to: String,
    pub exclude: Vec<String>,
}

impl Deref for Kustomization<'_> {
    type Target = Object;

    fn deref(&self) -> &Object {
        self.0
    }
}

impl<'a> Kustomization<'a> {
    pub fn new(object: &'a Object) -> Option<Self> {
        object.is(GROUP, "Kustomization").then_some(Self(object))
    }

    pub fn key(self) -> Key<'a> {
        Key::of(self.0)
    }

    pub fn path(self) -> &'a str {
        plain_path(self.0.spec()["path"].text())
    }

    pub fn depends_on(self) -> impl Iterator<Item = Key<'a>> {
        self.0.spec()["dependsOn"].items().iter().map(move |entry| Key::referred(entry, self.key().namespace))
    }

    /// Whether it is ready only once this object of its own is.
    pub fn waits_for(self, object: &Object) -> bool {
        let names_it = |check: &Value| {
            check["kind"] == object.kind() && Key::referred(check, self.key().namespace) == Key::of(object)
        };
        self.spec()["wait"] == true || self.spec()["healthChecks"].items().iter().any(names_it)
    }

    pub fn is_for_another_cluster(self) -> bool {
        self.spec()["kubeConfig"].is_object()
    }

    /// Whether `cluster` has the source and the variables, which another Kustomization may bring.
    pub fn has_its_inputs(self, cluster: &[Object]) -> bool {
        let (namespace, reference) = (self.key().namespace, &self.spec()["sourceRef"]);
        let source = Key::referred(reference, namespace).find(cluster, source::GROUP, reference["kind"].text());
        let mut variables = self.spec()["postBuild"]["substituteFrom"].items().iter();
        (source.is_some() || self.artifact(cluster).is_some())
            && variables.all(|it| Key::referred(it, namespace).find(cluster, "", it["kind"].text()).is_some())
    }

    /// None unless every file comes, as it is, from the head of a git branch.
    pub fn origin(self, cluster: &[Object]) -> Option<Origin> {
        let Some((generator, artifact)) = self.artifact(cluster) else {
            return git_path(&self.spec()["sourceRef"], self.key().namespace, self.path(), cluster).map(Origin::Git);
        };
        let rule = |copy: &Value| {
            let (alias, path) = copy["from"].text().strip_prefix('@')?.split_once('/')?;
            let source = generator.spec()["sources"].items().iter().find(|source| source["alias"] == alias)?;
            let rule = CopyRule {
                from: git_path(source, Key::of(generator).namespace, path, cluster)?,
                to: copy["to"].text().strip_prefix("@artifact/")?.to_owned(),
                exclude: copy["exclude"].texts().map(str::to_owned).collect(),
            };
            matches!(stated(&copy["strategy"]), None | Some("Overwrite")).then_some(rule)
        };
        artifact["copy"].items().iter().map(rule).collect::<Option<_>>().map(Origin::Artifact)
    }

    /// The ArtifactGenerator that makes its source, and that generator's entry for it.
    fn artifact(self, cluster: &[Object]) -> Option<(&Object, &Value)> {
        let reference = &self.0.spec()["sourceRef"];
        let wanted = Key::referred(reference, self.key().namespace);
        let generators = cluster.iter().filter(|object| object.is(GENERATOR_GROUP, "ArtifactGenerator"));
        let mut artifacts = generators.flat_map(|it| it.spec()["artifacts"].items().iter().map(move |one| (it, one)));
        artifacts.find(|(generator, artifact)| {
            reference["kind"] == "ExternalArtifact"
                && Key::of(generator).namespace == wanted.namespace
                && artifact["name"] == wanted.name
        })
    }

    /// What it adds to the folder's kustomization, in kustomize's words.
    pub fn settings(self) -> Value {
        let mut settings = json!({});
        for key in ["targetNamespace", "namePrefix", "nameSuffix", "patches", "images", "components"] {
            if let Some(value) = self.spec().get(key).filter(|value| !value.is_null()) {
                settings[if key == "targetNamespace" { "namespace" } else { key }] = value.clone();
            }
        }
        settings
    }
}
