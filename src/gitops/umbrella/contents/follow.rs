//! What an object applies in turn from the same repository, and how a Flux Kustomization does so.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::artifact::Artifact;
use super::build::Build;
use super::checkout::{shown, within};
use super::listed::Listing;
use super::{Contents, folder};
use crate::checks::umbrella::package_unverified;
use crate::gitops::argocd::{Application, ApplicationSet, ApplicationSource, FileRef};
use crate::gitops::declared::{GitPath, Obstacle};
use crate::gitops::flux::{self, FilesFrom, Kustomization};
use crate::gitops::umbrella::render::Renderer;
use crate::gitops::umbrella::surroundings;
use crate::k8s::{Lookup, Object, ObjectRef};
use crate::report::Finding;
use crate::util::error::problem;
use crate::util::text;

/// What a Kustomization, an ApplicationSet, or an Application or one of its sources, leads to.
#[derive(Default)]
pub struct Applied {
    pub objects: Vec<Object>,
    /// The places of the sources that are charts, and so packages of the umbrella.
    pub charts: Vec<usize>,
    pub listings: Vec<Listing>,
    /// The objects that hold a stand-in for a variable, each with the reason.
    pub stand_ins: BTreeMap<ObjectRef, String>,
    pub secrets: Vec<String>,
    pub findings: Vec<Finding>,
    /// Whether it applies more than `objects`.
    pub is_partial: bool,
}

impl Applied {
    /// For something in another repository, or that only the controller can build.
    pub fn elsewhere(object: &Object, why: &str) -> Self {
        Self { findings: vec![package_unverified::not_followed(object, why)], is_partial: true, ..Self::default() }
    }

    pub fn stopped(object: &Object, obstacle: &Obstacle) -> Self {
        Self { findings: vec![package_unverified::not_built(object, obstacle)], is_partial: true, ..Self::default() }
    }

    pub fn extend(&mut self, other: Self) {
        self.objects.extend(other.objects);
        self.charts.extend(other.charts);
        self.listings.extend(other.listings);
        self.stand_ins.extend(other.stand_ins);
        self.secrets.extend(other.secrets);
        self.findings.extend(other.findings);
        self.is_partial |= other.is_partial;
    }
}

pub const ANOTHER_REPOSITORY: &str = "its files are not those of this checkout";
pub const ANOTHER_CLUSTER: &str = "it is for another cluster";

/// The paths in git that a Kustomization or an Application asks for.
pub fn mentions(object: &Object, cluster: &[Object]) -> Vec<GitPath> {
    let of_source = |source: ApplicationSource<'_>| {
        let files = source.files().into_iter().filter_map(|file| match file {
            FileRef::In(source, path) => source.git_path(&path),
            FileRef::Url(_) => None,
        });
        files.chain(source.git_path(source.path())).collect::<Vec<_>>()
    };
    match Kustomization::new(object).and_then(|it| it.origin(cluster)) {
        Some(FilesFrom::Git(path)) => vec![path],
        Some(FilesFrom::Artifact(rules)) => rules.into_iter().map(|rule| rule.from).collect(),
        None => Application::new(object).iter().flat_map(|it| it.sources()).flat_map(of_source).collect(),
    }
}

/// The same, with the patterns of an ApplicationSet.
pub fn all_mentions(object: &Object, cluster: &[Object]) -> Vec<GitPath> {
    ApplicationSet::new(object).map_or_else(|| mentions(object, cluster), ApplicationSet::git_paths)
}

impl Contents {
    /// An obstacle to one source of an Application does not stop the others.
    pub(super) fn follow(&self, renderer: &Renderer<'_>, object: &Object) -> Applied {
        let sources = Application::new(object).map(Application::sources).unwrap_or_default();
        let set = ApplicationSet::new(object).filter(|set| !set.spec()["generators"].items().is_empty());
        let followed = if let Some(kustomization) = Kustomization::new(object) {
            vec![self.kustomization(renderer, kustomization)]
        } else if let Some(set) = set {
            vec![self.generate(renderer, set, self.cluster())]
        } else if let Some(objects) = flux::plain_resources(object) {
            let objects = surroundings::in_namespace(&objects, object.namespace().unwrap_or(&self.options.namespace));
            vec![Ok(Applied { objects, ..Applied::default() })]
        } else if sources.is_empty() {
            vec![Ok(Applied::elsewhere(object, "its controller generates the objects"))]
        } else {
            sources.into_iter().map(|source| self.source(renderer, source)).collect()
        };
        let mut all = Applied::default();
        for applied in followed {
            all.extend(applied.unwrap_or_else(|obstacle| Applied::stopped(object, &obstacle)));
        }
        all
    }

    fn kustomization(&self, renderer: &Renderer<'_>, kustomization: Kustomization<'_>) -> Result<Applied, Obstacle> {
        if kustomization.is_for_another_cluster() {
            return Ok(Applied::elsewhere(&kustomization, ANOTHER_CLUSTER));
        }
        let mut artifact = None;
        // The Kustomizations of a chart are its packages, which have repositories of their own.
        let found = match kustomization.origin(self.cluster()).filter(|_| self.chart.is_none()) {
            Some(FilesFrom::Git(path)) => self.checkout.find(&path),
            Some(FilesFrom::Artifact(rules)) => Artifact::build(&self.checkout, &rules)
                .map(|built| within(&artifact.insert(built?).folder, kustomization.path())),
            None => None,
        };
        let Some(found) = found.transpose().map_err(Obstacle::Fatal)? else {
            return Ok(Applied::elsewhere(&kustomization, ANOTHER_REPOSITORY));
        };
        let top = artifact.as_ref().map_or_else(|| self.checkout.top_above(&found), |it| &it.folder);
        let mut applied = Applied { objects: build(renderer, kustomization, top, &found)?, ..Applied::default() };
        let mut fails = |cause: String, help: &str| {
            let obstacle = Obstacle::Fatal(problem(cause, help));
            applied.findings.push(package_unverified::not_built(&kustomization, &obstacle));
        };
        if !kustomization.source_ignores_files(self.cluster())
            && let Some(file) = folder::stray_file(top, &found)
        {
            let help = "move the file, or list the others in a kustomization.yaml";
            fails(format!("{} is not a Kubernetes object, and Flux applies every YAML file there", shown(&file)), help);
        }
        let variables = kustomization.variables(self.cluster());
        let mut unset = Vec::new();
        for object in &mut applied.objects {
            let file = PathBuf::from(&object.origin.file);
            object.origin.file = shown(artifact.as_ref().and_then(|it| it.originals.get(&file)).unwrap_or(&file));
            let gaps = variables.apply(object);
            applied.stand_ins.extend(gaps.stand_in.map(|why| (object.id(), why)));
            unset.extend(gaps.unset.iter().map(|name| format!("`{name}` in {}", object.origin.file)));
        }
        if !unset.is_empty() {
            let help = "set it, give it a default as in `${name:=}`, or write `$${name}` if it is not for Flux";
            fails(format!("nothing sets {}, which fails from kustomize-controller 1.9", text::some_of(unset, 4)), help);
        }
        Ok(Applied { secrets: variables.secrets, ..applied })
    }
}

fn build(
    renderer: &Renderer<'_>,
    kustomization: Kustomization<'_>,
    top: &Path,
    folder: &Path,
) -> Result<Vec<Object>, Obstacle> {
    let (mut objects, mut parts) = (Vec::new(), Vec::new());
    for part in folder::parts(folder) {
        let own = if part.is_dir() { Vec::new() } else { folder::read_file(&part).map_err(Obstacle::Fatal)? };
        if part.is_dir() || !own.is_empty() {
            parts.push(part);
        }
        objects.extend(own);
    }
    let mut is_changed = false;
    let edit = |settings: &mut serde_json::Value| {
        let before = settings.clone();
        kustomization.edit(settings, &|path| folder.join(path).exists());
        is_changed = before != *settings;
        Ok(())
    };
    let build = Build::new(top, folder, &parts, edit).map_err(Obstacle::Fatal)?;
    // Without kustomize, the objects keep their lines.
    if folder.is_file() || !(is_changed || parts.iter().any(|part| part.is_dir())) {
        return Ok(objects);
    }
    if !build.charts().is_empty() {
        let cause = "a kustomization has `helmCharts`, which Flux does not render";
        return Err(Obstacle::Fatal(problem(cause, "deploy the chart with a HelmRelease")));
    }
    Ok(build.run(renderer.context, &BTreeMap::new())?.plain)
}
