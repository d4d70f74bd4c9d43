//! What the folder that the command names starts with.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::build::Build;
use super::checkout::shown;
use super::follow::{Applied, all_mentions, mentions};
use super::listed::{ChartAt, Listed, Listing};
use super::{Contents, application, folder, helm_charts};
use crate::checks::umbrella::{nested, package_unverified};
use crate::gitops::argocd::{Application, ApplicationSet, ApplicationSource};
use crate::gitops::declared::Obstacle;
use crate::gitops::umbrella::plan::{Declaration, Entry};
use crate::gitops::umbrella::render::Renderer;
use crate::gitops::umbrella::surroundings;
use crate::helm::chart::Chart;
use crate::k8s::Object;
use crate::util::error::problem;
use crate::util::text;
use crate::util::threads::on_each_core;

impl Contents {
    /// The folder may hold more than is applied from it directly, so what something else applies or builds on is left
    /// to that.
    pub(super) fn read_folder(&mut self, renderer: &Renderer<'_>, top: &Path) -> Result<Applied> {
        let mut paths = folder::parts(top);
        let inputs = folder::KustomizeInputs::of(&paths);
        // A component is nothing by itself.
        let components = inputs.kustomizations.iter().filter(|it| it.settings["kind"] == "Component");
        let bases: BTreeSet<&PathBuf> = components.map(|it| &it.folder).chain(&inputs.paths).collect();
        paths.retain(|path| !bases.contains(path) || path == top);
        let parts = on_each_core(&paths, |path| self.read_part(renderer, path));
        let mut all: Vec<Object> = parts.iter().flat_map(|(objects, _)| objects.iter().flatten()).cloned().collect();
        all.extend_from_slice(self.cluster());
        self.checkout
            .recognise(renderer.context, &all.iter().flat_map(|it| all_mentions(it, &all)).collect::<Vec<_>>());
        let sets = all.iter().filter_map(ApplicationSet::new);
        let generated: Vec<Object> =
            sets.flat_map(|set| self.generate(renderer, set, &all)).flat_map(|it| it.objects).collect();
        let folders_of = |object: &Object| -> Vec<PathBuf> {
            let found = mentions(object, &all).into_iter().filter_map(|path| self.checkout.find(&path)?.ok());
            found.filter(|folder| folder.is_dir()).collect()
        };
        let appliers: Vec<_> = all.iter().chain(&generated).map(|object| (object, folders_of(object))).collect();
        let is_in = |folders: &[PathBuf], path: &Path| folders.iter().any(|folder| path.starts_with(folder));
        // Something has to start what applies itself, or the folder around it.
        let starts_itself = |object: &Object, path: &Path| match ApplicationSet::new(object) {
            Some(_) => generated.iter().any(|it| it.origin.file == object.origin.file && is_in(&folders_of(it), path)),
            None => is_in(&folders_of(object), path),
        };
        let mut start = Applied::default();
        for (path, (objects, listing)) in paths.iter().zip(parts) {
            let owners = appliers.iter().filter(|(_, folders)| is_in(folders, path));
            let owners: Vec<&Object> = owners.map(|(object, _)| *object).collect();
            match objects {
                Ok(own) if owners.is_empty() => start.objects.extend(own),
                Ok(own) => {
                    let is_left = |it: &Object| starts_itself(it, path) || !self.is_reached(it, &owners);
                    start.objects.extend(own.into_iter().filter(is_left));
                }
                Err(_) if !owners.is_empty() => {}
                Err(Obstacle::Unknown(error)) => {
                    start.findings.push(package_unverified::not_read(&shown(path), &error))
                }
                Err(Obstacle::Fatal(error)) if paths.len() == 1 || path.is_file() => {
                    return Err(error.context(format!("cannot read {}", shown(path))));
                }
                Err(Obstacle::Fatal(error)) => {
                    let finding = package_unverified::not_read(&shown(path), &error);
                    start.findings.push(crate::report::Finding { severity: crate::report::Severity::Error, ..finding });
                }
            }
            if owners.is_empty() {
                start.listings.extend(listing);
            }
        }
        start.objects.iter_mut().for_each(|object| object.origin.file = shown(Path::new(&object.origin.file)));
        if nested(&start.objects).is_empty() && start.listings.iter().all(|listing| listing.releases.is_empty()) {
            start.extend(self.read_charts(renderer, top));
        }
        Ok(start)
    }

    /// The objects and the `helmCharts` of one file, or of one folder with a kustomization.
    fn read_part(&self, renderer: &Renderer<'_>, path: &Path) -> (Result<Vec<Object>, Obstacle>, Option<Listing>) {
        if folder::is_skipped(path) {
            return (Ok(Vec::new()), None);
        }
        if !path.is_dir() {
            return (folder::read_file(path).map_err(|error| unreadable(path, error)), None);
        }
        match Build::new(self.checkout.top_above(path), path, &[], |_| Ok(())) {
            Ok(build) => {
                let listing = helm_charts::listing(build, None, &self.options.namespace);
                (renderer.build(self, &listing, None), Some(listing))
            }
            Err(error) => (Err(Obstacle::Fatal(error)), None),
        }
    }

    /// Whether one of the owners of its folder applies the object, as far as its source's filters tell.
    fn is_reached(&self, object: &Object, owners: &[&Object]) -> bool {
        let takes = |source: ApplicationSource<'_>| {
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

    /// For a folder with nothing but charts: the Applications that they render, or else each chart as a release.
    fn read_charts(&self, renderer: &Renderer<'_>, top: &Path) -> Applied {
        let mut listing = Listing { owner: None, releases: Vec::new(), build: None };
        let mut roots = Vec::new();
        for folder in folder::charts(top) {
            let chart = Chart::load(&folder).ok();
            if chart.as_ref().is_some_and(Chart::is_library) {
                continue;
            }
            if chart.as_ref().is_some_and(application::may_render_applications) {
                roots.push(listing.releases.len());
            }
            let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let file = folder.join("Chart.yaml");
            listing.releases.push(Listed::new(
                "Chart",
                &name,
                &self.options.namespace,
                &file,
                Ok(ChartAt::Folder(folder)),
            ));
        }
        let mut objects = Vec::new();
        for root in roots {
            let entry = Entry::new(self, Declaration::Listed(&listing, root));
            // If it fails, the chart is a release below, which has the finding.
            if let Ok(rendered) = renderer.render(&entry, Vec::new) {
                objects.extend(surroundings::as_installed(&rendered.objects, &rendered.target));
            }
        }
        objects.retain(application::is_application);
        if !objects.is_empty() || listing.releases.is_empty() {
            return Applied { objects, ..Applied::default() };
        }
        let namespace = &self.options.namespace;
        renderer.context.note(format!("found nothing that deploys these charts, so each is a release in {namespace}"));
        Applied { listings: vec![listing], ..Applied::default() }
    }
}

/// A repository may hold the templates of other tools too, such as Ansible's.
fn unreadable(file: &Path, error: anyhow::Error) -> Obstacle {
    let text = text::read(file).unwrap_or_default();
    let has_statement = text.lines().any(|line| ["{{", "{%"].iter().any(|mark| line.trim_start().starts_with(mark)));
    if has_statement || (text.contains("{{") && file.parent().is_some_and(|folder| folder.ends_with("templates"))) {
        let help = "if it is meant to be applied as it is, correct its YAML";
        return Obstacle::Unknown(problem("it is not YAML, and looks like a template", help));
    }
    Obstacle::Fatal(error)
}
