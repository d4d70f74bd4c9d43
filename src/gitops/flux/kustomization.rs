//! A Flux Kustomization: which files it applies, what it changes in them, and what it waits for.

use std::ops::Deref;

use serde_json::Value;

use super::source::{self, moving_path};
use super::{Key, stated};
use crate::gitops::declared::{GitPath, append, plain_path};
use crate::k8s::{Lookup, Object};

const GROUP: &str = "kustomize.toolkit.fluxcd.io";
const GENERATOR_GROUP: &str = "source.extensions.fluxcd.io";

#[derive(Debug, Clone, Copy)]
pub struct Kustomization<'a>(pub(super) &'a Object);

/// Where a Kustomization's files come from.
pub enum FilesFrom {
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

    /// None unless every file comes, as it is, from the head of a git branch or from a tag that moves.
    pub fn origin(self, cluster: &[Object]) -> Option<FilesFrom> {
        let Some((generator, artifact)) = self.artifact(cluster) else {
            return moving_path(&self.spec()["sourceRef"], self.key().namespace, self.path(), cluster)
                .map(FilesFrom::Git);
        };
        let rule = |copy: &Value| {
            let (alias, path) = copy["from"].text().strip_prefix('@')?.split_once('/')?;
            let source = generator.spec()["sources"].items().iter().find(|source| source["alias"] == alias)?;
            let rule = CopyRule {
                from: moving_path(source, Key::of(generator).namespace, path, cluster)?,
                to: copy["to"].text().strip_prefix("@artifact/")?.to_owned(),
                exclude: copy["exclude"].texts().map(str::to_owned).collect(),
            };
            matches!(stated(&copy["strategy"]), None | Some("Overwrite")).then_some(rule)
        };
        artifact["copy"].items().iter().map(rule).collect::<Option<_>>().map(FilesFrom::Artifact)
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

    /// Whether its source leaves out files by rules of its own.
    pub fn source_ignores_files(self, cluster: &[Object]) -> bool {
        let reference = &self.spec()["sourceRef"];
        let source = Key::referred(reference, self.key().namespace).find(cluster, source::GROUP, "GitRepository");
        reference["kind"] != "GitRepository" || source.is_some_and(|source| source.spec()["ignore"].is_string())
    }

    /// Writes its settings into the folder's kustomization. `exists` says whether the folder has a path.
    pub fn edit(self, kustomization: &mut Value, exists: &dyn Fn(&str) -> bool) {
        let spec = self.spec();
        for (given, key) in
            [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")]
        {
            if let Some(value) = stated(&spec[given]) {
                kustomization[key] = value.into();
            }
        }
        append(kustomization, "patches", spec["patches"].items().iter().cloned());
        let components =
            spec["components"].texts().filter(|path| spec["ignoreMissingComponents"] != true || exists(path));
        append(kustomization, "components", components.map(Value::from));
        for image in spec["images"].items() {
            let own = kustomization.get_mut("images").and_then(Value::as_array_mut).into_iter().flatten();
            match own.into_iter().find(|own| own.is_object() && own["name"] == image["name"]) {
                Some(own) => override_image(own, image),
                None => append(kustomization, "images", [image.clone()]),
            }
        }
    }
}

/// A tag and a digest are replaced together.
fn override_image(own: &mut Value, image: &Value) {
    if let Some(name) = stated(&image["newName"]) {
        own["newName"] = name.into();
    }
    if stated(&image["newTag"]).or(stated(&image["digest"])).is_some() {
        own["newTag"] = image["newTag"].text().into();
        own["digest"] = image["digest"].text().into();
    }
}
