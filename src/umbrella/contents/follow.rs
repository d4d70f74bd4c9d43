//! What a Flux Kustomization or an Argo CD Application applies from the same repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::artifact::Artifact;
use super::checkout::{shown, within};
use super::{Contents, folder};
use crate::argocd::{self, Application, FileRef, Source, Tool};
use crate::chart::Chart;
use crate::deployment::{GitPath, Obstacle};
use crate::error::problem;
use crate::flux::{Kustomization, Origin};
use crate::kube::{Object, ObjectRef};
use crate::umbrella::plan::{Declaration, Entry};
use crate::umbrella::render::Renderer;
use crate::umbrella::surroundings;

/// What one Kustomization, or one source of an Application, leads to.
pub enum Followed {
    Objects(Applied),
    /// A chart, which is a package of the umbrella.
    Package,
    /// Something in another repository, or that only the controller can build.
    Elsewhere(&'static str),
    Stopped(Obstacle),
}

#[derive(Default)]
pub struct Applied {
    pub objects: Vec<Object>,
    /// The objects with a variable that is still to be filled in, each with the reason.
    pub unfinished: BTreeMap<ObjectRef, String>,
    pub secrets: Vec<String>,
}

const ANOTHER_REPOSITORY: &str = "its files are not those of this checkout";
const ANOTHER_CLUSTER: &str = "it is for another cluster";

/// The paths in git that an object asks for.
pub fn mentions(object: &Object, cluster: &[Object]) -> Vec<GitPath> {
    let of_source = |source: Source<'_>| {
        let files = source.files().into_iter().filter_map(|file| match file {
            FileRef::In(source, path) => source.git_path(&path),
            FileRef::Url(_) => None,
        });
        files.chain(source.git_path(source.path())).collect::<Vec<_>>()
    };
    match Kustomization::new(object).and_then(|it| it.origin(cluster)) {
        Some(Origin::Git(path)) => vec![path],
        Some(Origin::Artifact(rules)) => rules.into_iter().map(|rule| rule.from).collect(),
        None => Application::new(object).iter().flat_map(|it| it.sources()).flat_map(of_source).collect(),
    }
}

impl Contents {
    /// One for a Kustomization, and one for each source of an Application.
    pub(super) fn follow(&self, renderer: &Renderer<'_>, object: &Object) -> Vec<Followed> {
        let stopped = |followed: Result<Followed, Obstacle>| followed.unwrap_or_else(Followed::Stopped);
        if let Some(kustomization) = Kustomization::new(object) {
            return vec![stopped(self.kustomization(renderer, kustomization))];
        }
        match Application::new(object).map(Application::sources).unwrap_or_default() {
            none if none.is_empty() => vec![Followed::Elsewhere("its controller generates the objects")],
            sources => sources.into_iter().map(|source| stopped(self.source(renderer, source))).collect(),
        }
    }

    fn kustomization(&self, renderer: &Renderer<'_>, kustomization: Kustomization<'_>) -> Result<Followed, Obstacle> {
        if kustomization.is_for_another_cluster() {
            return Ok(Followed::Elsewhere(ANOTHER_CLUSTER));
        }
        let mut artifact = None;
        // The Kustomizations of a chart are its packages, which have repositories of their own.
        let found = match kustomization.origin(self.cluster()).filter(|_| self.chart.is_none()) {
            Some(Origin::Git(path)) => self.checkout.find(&path),
            Some(Origin::Artifact(rules)) => Artifact::build(&self.checkout, &rules)
                .map(|built| within(&artifact.insert(built?).folder, kustomization.path())),
            None => None,
        };
        let Some(found) = found.transpose().map_err(Obstacle::Fatal)? else {
            return Ok(Followed::Elsewhere(ANOTHER_REPOSITORY));
        };
        let mut settings = kustomization.settings();
        if let Some(components) = settings.get_mut("components").and_then(|list| list.as_array_mut())
            && kustomization.spec()["ignoreMissingComponents"] == true
        {
            components.retain(|component| component.as_str().is_some_and(|path| found.join(path).exists()));
        }
        let mut objects = folder::build(renderer.context, &found, &folder::parts(&found), settings)?;
        let (variables, mut unfinished) = (kustomization.variables(self.cluster()), BTreeMap::new());
        for object in &mut objects {
            let file = PathBuf::from(&object.origin.file);
            object.origin.file = shown(artifact.as_ref().and_then(|it| it.originals.get(&file)).unwrap_or(&file));
            unfinished.extend(variables.apply(object).map(|why| (object.id(), why)));
        }
        Ok(Followed::Objects(Applied { objects, unfinished, secrets: variables.secrets }))
    }

    fn source(&self, renderer: &Renderer<'_>, source: Source<'_>) -> Result<Followed, Obstacle> {
        let found = source.git_path(source.path()).and_then(|path| self.checkout.find(&path));
        let local = found.as_ref().and_then(|found| found.as_deref().ok());
        let is_remote_cluster = source.application.remote_cluster().is_some();
        let tool = source.tool().unwrap_or_else(|| local.map_or(Tool::Helm, tool_for));
        let (folder, parts) = match (tool, local) {
            (Tool::Nothing, _) => return Ok(Followed::Objects(Applied::default())),
            (Tool::Helm, Some(chart)) if !is_remote_cluster && lists_applications(chart) => {
                let entry = Entry::new(self, Declaration::ArgoCd(source), None);
                let rendered = renderer.render(self, &entry, Vec::new)?;
                let objects = surroundings::as_installed(&rendered.objects, &rendered.target);
                return Ok(Followed::Objects(Applied { objects, ..Applied::default() }));
            }
            (Tool::Helm, _) => return Ok(Followed::Package),
            (Tool::Plugin, _) => return Ok(Followed::Elsewhere("a plugin builds it")),
            _ if is_remote_cluster => return Ok(Followed::Elsewhere(ANOTHER_CLUSTER)),
            (_, None) => {
                found.transpose().map_err(Obstacle::Fatal)?;
                return Ok(Followed::Elsewhere(ANOTHER_REPOSITORY));
            }
            (Tool::Kustomize, Some(folder)) => (folder, vec![folder.to_owned()]),
            (Tool::Directory, Some(folder)) => (folder, plain_files(source, folder)?),
        };
        let mut objects = folder::build(renderer.context, folder, &parts, source.kustomize_settings())?;
        objects.retain(argocd::applies);
        objects.iter_mut().for_each(|object| object.origin.file = shown(Path::new(&object.origin.file)));
        let objects = surroundings::in_namespace(&objects, source.application.destination_namespace());
        Ok(Followed::Objects(Applied { objects, ..Applied::default() }))
    }

    /// The objects of the folder that the command names. It may hold more than is applied from it directly, so what
    /// something else applies or builds on is left to that.
    pub(super) fn read_folder(&mut self, renderer: &Renderer<'_>, top: &Path) -> anyhow::Result<Vec<Object>> {
        let mut parts = folder::parts(top);
        let bases = folder::Inputs::of(&parts).paths;
        parts.retain(|part| !bases.contains(part) || part == top);
        let read = |part: &PathBuf| folder::build(renderer.context, top, std::slice::from_ref(part), json!({}));
        let built = crate::threads::on_each_core(&parts, read);
        let mut all: Vec<Object> = built.iter().flatten().flatten().cloned().collect();
        all.extend_from_slice(self.cluster());
        self.checkout.recognise(renderer.context, &all.iter().flat_map(|it| mentions(it, &all)).collect::<Vec<_>>());
        let applies = |object: &Object, part: &Path| {
            let mut folders = mentions(object, &all).into_iter().filter_map(|path| self.checkout.find(&path)?.ok());
            folders.any(|folder| folder.is_dir() && part.starts_with(folder))
        };
        let mut objects = Vec::new();
        for (part, built) in parts.iter().zip(built) {
            let owners: Vec<&Object> = all.iter().filter(|object| applies(object, part)).collect();
            match built {
                Ok(own) if owners.is_empty() => objects.extend(own),
                // Something has to start what applies itself, or the folder around it.
                Ok(own) => {
                    objects.extend(own.into_iter().filter(|it| applies(it, part) || !self.is_reached(it, &owners)))
                }
                Err(_) if !owners.is_empty() => {}
                Err(obstacle) => {
                    return Err(anyhow::Error::from(obstacle).context(format!("cannot read {}", shown(part))));
                }
            }
        }
        objects.iter_mut().for_each(|object| object.origin.file = shown(Path::new(&object.origin.file)));
        Ok(objects)
    }

    /// Whether one of the owners of its folder applies the object, as far as its source's filters tell.
    fn is_reached(&self, object: &Object, owners: &[&Object]) -> bool {
        let takes = |source: Source<'_>| {
            let folder = source.git_path(source.path()).and_then(|path| self.checkout.find(&path)?.ok());
            folder.is_some_and(|folder| {
                let within = Path::new(&object.origin.file).strip_prefix(&folder).map(Path::to_string_lossy);
                within.is_ok_and(|path| folder::kustomization_in(&folder).is_some() || source.includes(&path))
            })
        };
        // The source object that says which repository this is has to stay.
        object.kind() != "GitRepository"
            && owners.iter().any(|owner| Application::new(owner).is_none_or(|it| it.sources().into_iter().any(takes)))
    }
}

fn tool_for(folder: &Path) -> Tool {
    if folder::kustomization_in(folder).is_some() {
        Tool::Kustomize
    } else if folder.join("Chart.yaml").is_file() {
        Tool::Helm
    } else {
        Tool::Directory
    }
}

/// Whether it is the chart of an "app of apps".
fn lists_applications(folder: &Path) -> bool {
    let is_listed =
        |text: &str| text.contains(argocd::GROUP) && text.lines().any(|it| it.trim() == "kind: Application");
    Chart::load(folder)
        .is_ok_and(|chart| chart.metadata.dependencies.is_empty() && chart.templates().any(|(_, text)| is_listed(text)))
}

fn plain_files(source: Source<'_>, folder: &Path) -> Result<Vec<PathBuf>, Obstacle> {
    let is_included = |file: &PathBuf| file.strip_prefix(folder).is_ok_and(|it| source.includes(&it.to_string_lossy()));
    let mut files: Vec<PathBuf> = folder::walk(folder).filter(|file| file.is_file() && is_included(file)).collect();
    if let Some(file) = files.iter().find(|file| file.extension().is_some_and(|it| it == "jsonnet")) {
        let help = "build it, and pipe the result to `crdpack verify --manifests -`";
        return Err(Obstacle::Unknown(problem(format!("{} is Jsonnet", shown(file)), help)));
    }
    files.retain(|file| crate::chart::is_manifest(&file.to_string_lossy()));
    Ok(files)
}
