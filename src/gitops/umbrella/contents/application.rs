//! What one source of an Argo CD Application applies.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::Value;

use super::build::Build;
use super::checkout::shown;
use super::follow::{ANOTHER_CLUSTER, ANOTHER_REPOSITORY, Applied};
use super::{Contents, folder, helm_charts};
use crate::checks::umbrella::package_unverified;
use crate::gitops::argocd::{self, Application, ApplicationSet, ApplicationSource, SourceType};
use crate::gitops::declared::{Obstacle, merge_patch, stated};
use crate::gitops::umbrella::plan::{Declaration, Entry};
use crate::gitops::umbrella::render::Renderer;
use crate::gitops::umbrella::{surroundings, value_files};
use crate::helm::chart::{Chart, values};
use crate::k8s::Object;
use crate::util::error::{Help, problem};
use crate::util::text;

/// Every Application has this key, so whatever renders one has it in a template or in its values.
const SIGN_OF_APPLICATIONS: &str = "repoURL";

impl Contents {
    pub(super) fn source(&self, renderer: &Renderer<'_>, written: ApplicationSource<'_>) -> Result<Applied, Obstacle> {
        let application = written.application;
        let found = written.git_path(written.path()).and_then(|path| self.checkout.find(&path));
        let local = found.as_ref().and_then(|found| found.as_deref().ok());
        let spec = with_overrides(written, local).map_err(Obstacle::Fatal)?;
        let source = ApplicationSource { spec: &spec, ..written };
        let tool = source.tool().map_err(Obstacle::Fatal)?;
        match (tool.unwrap_or_else(|| local.map_or(source.likely_tool(), tool_for)), local) {
            (SourceType::Nothing, _) => Ok(Applied::default()),
            (SourceType::Helm, _) => self.chart_source(renderer, written, local),
            (SourceType::Plugin, Some(folder)) if folder::kustomization_in(folder).is_some() => {
                // What else the plugin does may be what makes the folder build.
                let unknown = |obstacle: Obstacle| Obstacle::Unknown(obstacle.into());
                let mut applied = self.kustomize_source(renderer, source, folder, unknown).map_err(unknown)?;
                applied.findings.push(package_unverified::without_plugin(&application));
                Ok(applied)
            }
            (SourceType::Plugin, _) => Ok(Applied::elsewhere(&application, "a plugin builds it")),
            (SourceType::Kustomize, Some(folder)) => {
                self.kustomize_source(renderer, source, folder, |obstacle| obstacle)
            }
            _ if application.remote_cluster().is_some() => Ok(Applied::elsewhere(&application, ANOTHER_CLUSTER)),
            (SourceType::Directory, Some(folder)) => directory_source(source, folder),
            (_, None) => {
                found.transpose().map_err(Obstacle::Fatal)?;
                Ok(Applied::elsewhere(&application, ANOTHER_REPOSITORY))
            }
        }
    }

    fn chart_source(
        &self,
        renderer: &Renderer<'_>,
        source: ApplicationSource<'_>,
        local: Option<&Path>,
    ) -> Result<Applied, Obstacle> {
        let package = Applied { charts: vec![source.index], ..Applied::default() };
        let chart = local.and_then(|folder| Chart::load(folder).ok());
        let is_app_of_apps =
            chart.as_ref().is_some_and(|it| it.metadata.dependencies.is_empty() && has_applications(it));
        let may_be_one =
            is_app_of_apps || chart.as_ref().is_some_and(may_render_applications) || self.has_the_sign(source);
        if source.application.remote_cluster().is_some() || !may_be_one {
            return Ok(package);
        }
        let rendered = renderer.render(&Entry::new(self, Declaration::ArgoCd(source)), Vec::new);
        let objects = rendered.map(|rendered| surroundings::as_installed(&rendered.objects, &rendered.target));
        match objects {
            _ if is_app_of_apps => Ok(Applied { objects: objects?, ..Applied::default() }),
            // A chart with more in it stays a package, as Argo CD's own does.
            Ok(objects) => Ok(Applied { objects: objects.into_iter().filter(is_application).collect(), ..package }),
            // The package has the finding.
            Err(_) => Ok(Applied { is_partial: true, ..package }),
        }
    }

    fn has_the_sign(&self, source: ApplicationSource<'_>) -> bool {
        let files = source.files();
        let mut files = files.iter().filter_map(|file| value_files::in_checkout(self, file)?.ok()).flatten();
        source.spec["helm"].to_string().contains(SIGN_OF_APPLICATIONS)
            || files.any(|(_, bytes)| String::from_utf8_lossy(&bytes).contains(SIGN_OF_APPLICATIONS))
    }

    /// `judge` has the last word on why the folder's own objects could not be built.
    fn kustomize_source(
        &self,
        renderer: &Renderer<'_>,
        source: ApplicationSource<'_>,
        folder: &Path,
        judge: fn(Obstacle) -> Obstacle,
    ) -> Result<Applied, Obstacle> {
        let application = source.application;
        if folder::kustomization_in(folder).is_none() {
            let cause = format!("{} has no kustomization", shown(folder));
            return Err(Obstacle::Fatal(problem(cause, "add one, or remove `kustomize` from the source")));
        }
        let edit = |settings: &mut Value| source.edit_kustomization(settings, &|path| folder.join(path).exists());
        let build = Build::new(self.checkout.top_above(folder), folder, &[], edit).map_err(Obstacle::Fatal)?;
        let listing = helm_charts::listing(build, Some(source), application.destination_namespace());
        let mut applied = match application.remote_cluster() {
            Some(_) => Applied::elsewhere(&application, ANOTHER_CLUSTER),
            None => match renderer.build(self, &listing, None) {
                Ok(objects) => as_applied(source, objects),
                Err(obstacle) => Applied::stopped(&application, &judge(obstacle)),
            },
        };
        applied.listings.push(listing);
        Ok(applied)
    }
}

/// The source's settings, under those of the `.argocd-source` files in its folder.
fn with_overrides(source: ApplicationSource<'_>, folder: Option<&Path>) -> Result<Value> {
    let mut spec = source.spec.clone();
    let files = folder.iter().flat_map(|folder| source.override_files().map(|name| folder.join(name)));
    for file in files.filter(|file| file.is_file()).collect::<Vec<_>>() {
        let patch = values::read(&file).with_context(|| format!("cannot read {}", shown(&file)));
        merge_patch(&mut spec, &patch.help("correct its YAML")?);
    }
    Ok(spec)
}

fn tool_for(folder: &Path) -> SourceType {
    if folder::kustomization_in(folder).is_some() {
        SourceType::Kustomize
    } else if folder.join("Chart.yaml").is_file() {
        SourceType::Helm
    } else {
        SourceType::Directory
    }
}

pub fn is_application(object: &Object) -> bool {
    Application::new(object).is_some() || ApplicationSet::new(object).is_some()
}

fn has_applications(chart: &Chart) -> bool {
    let is_kind = |line: &str| matches!(line.trim(), "kind: Application" | "kind: ApplicationSet");
    chart.templates().any(|(_, text)| text.contains(argocd::GROUP) && text.lines().any(is_kind))
}

/// As far as can be told without its dependencies.
pub fn may_render_applications(chart: &Chart) -> bool {
    has_applications(chart) || chart.text("values.yaml").is_some_and(|text| text.contains(SIGN_OF_APPLICATIONS))
}

fn directory_source(source: ApplicationSource<'_>, folder: &Path) -> Result<Applied, Obstacle> {
    let is_included = |file: &PathBuf| file.strip_prefix(folder).is_ok_and(|it| source.includes(&it.to_string_lossy()));
    let mut files: Vec<PathBuf> = folder::walk(folder).filter(|file| file.is_file() && is_included(file)).collect();
    if let Some(file) = files.iter().find(|file| file.extension().is_some_and(|it| it == "jsonnet")) {
        let help = "build it, and pipe the result to `crdpack verify --manifests -`";
        return Err(Obstacle::Unknown(problem(format!("{} is Jsonnet", shown(file)), help)));
    }
    files.retain(|file| crate::helm::chart::is_manifest(&file.to_string_lossy()));
    let mut objects = Vec::new();
    for file in files.iter().filter(|file| !folder::is_skipped(file)) {
        objects.extend(folder::read_file(file).map_err(Obstacle::Fatal)?);
    }
    let mut applied = as_applied(source, objects);
    if let Some(pattern) = stated(&source.spec["directory"]["include"]).filter(|_| files.is_empty()) {
        let cause = format!("`{pattern}` in `directory.include` matches nothing in {}", text::word(&shown(folder)));
        let help = "correct it; a file in a subfolder also needs `recurse: true`";
        applied.findings.push(package_unverified::unmatched(&source.application, &cause, help));
    }
    Ok(applied)
}

fn as_applied(source: ApplicationSource<'_>, mut objects: Vec<Object>) -> Applied {
    objects.retain(argocd::applies);
    objects.iter_mut().for_each(|object| object.origin.file = shown(Path::new(&object.origin.file)));
    let objects = surroundings::in_namespace(&objects, source.application.destination_namespace());
    Applied { objects, ..Applied::default() }
}
