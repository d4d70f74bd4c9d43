//! What an umbrella holds, be it a chart, a file or a folder: its objects, and all that they apply in turn.

mod application;
mod application_set;
mod artifact;
mod build;
pub mod checkout;
mod folder;
mod follow;
mod helm_charts;
mod helmfile;
pub mod listed;
mod shadow;
mod start;
mod unread;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

pub use self::application::is_application;
use self::checkout::Checkout;
use self::follow::Applied;
use self::listed::Listing;
use super::render::Renderer;
use super::surroundings;
use crate::checks::umbrella::{leads_further, nested, package_unverified};
use crate::gitops::argocd::{Application, ApplicationSet};
use crate::gitops::flux::Kustomization;
use crate::helm::chart::is_manifest;
use crate::helm::render::RenderOptions;
use crate::k8s::{Object, ObjectRef};
use crate::package::definitions::holds_chart;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::{Kptfile, PackageFile};
use crate::release::manifests::read_objects;
use crate::report::Finding;
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::threads::on_each_core;

pub struct Contents {
    /// The chart's name, or the path.
    pub name: String,
    /// Its folder, where the path that was given holds several clusters.
    pub cluster_folder: Option<String>,
    /// The chart and its render, if it is one.
    pub chart: Option<(Target, Vec<Object>)>,
    /// Its Kubernetes version and APIs are the packages' too.
    pub options: RenderOptions,
    pub checkout: Checkout,
    /// Its own objects, then those that the cluster already has.
    objects: Vec<Object>,
    pub batches: Vec<Batch>,
    /// The sources of Applications that are charts, by the places of the Application and of the source.
    pub charts: BTreeSet<(usize, usize)>,
    pub listings: Vec<Listing>,
    /// What names the releases that a helmfile marks `installed: false`.
    pub uninstalled: Vec<Object>,
    /// The objects that hold a stand-in for a variable, each with the reason.
    pub stand_ins: BTreeMap<ObjectRef, String>,
    /// The variables that came out of Secrets.
    pub secrets: Vec<String>,
    /// One for each thing that was not followed, or that its controller will refuse.
    pub not_followed: Vec<Finding>,
    /// What applies more than was read, and the paths that could not be read at all.
    partial: BTreeSet<ObjectRef>,
}

/// Objects that are applied together.
pub struct Batch {
    /// The place of the Kustomization or Application that applies them; none for the first batch.
    pub owner: Option<usize>,
    pub objects: Range<usize>,
}

/// Where to read an umbrella, and with what.
#[derive(Clone, Copy)]
pub struct Reading<'a> {
    /// None for the chart or folder here.
    pub path: Option<&'a Path>,
    /// The work tree's own path, where `path` is a copy of another revision.
    pub original: Option<&'a Path>,
    pub flags: &'a RenderFlags,
    pub existing: &'a [Object],
    /// Whether the user has said that the path is a helmfile, or a folder of them.
    pub is_helmfile: bool,
}

impl Contents {
    /// One umbrella, or one for each cluster of a repository.
    pub fn read(renderer: &Renderer<'_>, reading: &Reading<'_>) -> Result<Vec<Self>> {
        let context = renderer.context;
        let path = reading.path.map_or(context.dir.clone(), |path| context.path(path));
        let is_helmfile = reading.is_helmfile || (reading.path.is_some() && helmfile::is_named_so(&path));
        if !is_helmfile && path.is_file() && !helmfile::likely_in(&path).is_empty() {
            bail!(holds_no_package(&path.display().to_string()));
        }
        if reading.path != Some(Path::new("-")) && !is_helmfile && is_chart(&path)? {
            let target = renderer.with_dependencies(Target::load(context, reading.path, reading.flags)?)?;
            return Ok(vec![Self::of_chart(renderer, target, reading)?]);
        }
        let flags = reading.flags;
        if !flags.assignments(context).is_empty() || !flags.values_files.is_empty() {
            let cause = format!("{} is not a chart, so it takes no values", path.display());
            bail!(problem(cause, "leave out -f and --set; pass a Secret or a ConfigMap of values with --existing"));
        }
        if is_helmfile {
            return Self::of_helmfiles(renderer, &fs_err::canonicalize(&path)?, reading);
        }
        if !path.is_dir() {
            let objects = read_objects(context, &[reading.path.unwrap_or(&path)])?;
            let objects = Applied { objects, ..Applied::default() };
            let contents = Self::empty(renderer, if path.is_file() { &path } else { &context.dir }, reading)?;
            return Ok(vec![Self { name: path.display().to_string(), ..contents }.starting_with(renderer, objects)]);
        }
        let top = fs_err::canonicalize(&path)?;
        let of_folder = |folder: &PathBuf| {
            let mut contents = Self::empty(renderer, folder, reading)?;
            let within = folder.strip_prefix(&top)?.display().to_string();
            contents.cluster_folder = Some(within).filter(|within| !within.is_empty());
            let objects = contents.read_folder(renderer, folder)?;
            Ok(contents.starting_with(renderer, objects))
        };
        let clusters = folder::clusters(&top);
        let folders = if clusters.is_empty() { std::slice::from_ref(&top) } else { &clusters };
        folders.iter().map(of_folder).collect()
    }

    /// For a command that is about one cluster.
    pub fn read_one(renderer: &Renderer<'_>, reading: &Reading<'_>) -> Result<Self> {
        let mut clusters = Self::read(renderer, reading)?;
        let names = crate::util::text::some_of(clusters.iter().map(|contents| &contents.name), 8);
        let only = clusters.pop().filter(|_| clusters.is_empty());
        only.ok_or_else(|| problem("the repository has several clusters", format!("name the folder of one: {names}")))
    }

    /// A `helmfile.d` is one cluster's, as helmfile takes it. In any other folder each helmfile is a cluster's.
    fn of_helmfiles(renderer: &Renderer<'_>, path: &Path, reading: &Reading<'_>) -> Result<Vec<Self>> {
        let mut files = vec![path.to_owned()];
        if path.is_dir() && !helmfile::is_named_so(path) {
            files = folder::walk(path).filter(|it| it.parent() == Some(path) && helmfile::is_named_so(it)).collect();
        }
        if files.is_empty() {
            files = helmfile::likely_in(path);
            files.retain(|file| file.parent() == Some(path));
        }
        if files.is_empty() {
            bail!(problem(format!("{} holds no helmfile", checkout::from_here(path).display()), "name the helmfile"));
        }
        let of_file = |file: &PathBuf| {
            let mut contents = Self::empty(renderer, file, reading)?;
            if files.len() > 1 {
                contents.cluster_folder = Some(file.strip_prefix(path)?.display().to_string());
            }
            let (listing, uninstalled) =
                helmfile::read(&renderer.helm, contents.checkout.top_above(file), file, &contents.options.namespace)?;
            if listing.releases.is_empty() && uninstalled.is_empty() {
                let none =
                    problem("helmfile finds no release in it", "choose its environment with HELMFILE_ENVIRONMENT");
                contents.not_followed.push(package_unverified::not_read(&checkout::shown(file), &none));
            }
            let start = Applied { listings: vec![listing], ..Applied::default() };
            Ok(Self { uninstalled, ..contents }.starting_with(renderer, start))
        };
        files.iter().map(of_file).collect()
    }

    pub fn of_chart(renderer: &Renderer<'_>, target: Target, reading: &Reading<'_>) -> Result<Self> {
        let rendered = target.render(renderer.context)?;
        let objects = Applied { objects: surroundings::as_installed(&rendered, &target), ..Applied::default() };
        let contents =
            Self::empty(renderer, if target.path.exists() { &target.path } else { &renderer.context.dir }, reading)?;
        let (name, options) = (target.chart.name().to_owned(), target.options.clone());
        Ok(Self { name, options, chart: Some((target, rendered)), ..contents }.starting_with(renderer, objects))
    }

    fn empty(renderer: &Renderer<'_>, path: &Path, reading: &Reading<'_>) -> Result<Self> {
        let RenderFlags { kube_version, api_versions, namespace, .. } = reading.flags.clone();
        let namespace = namespace.or_else(|| Some("default".to_owned()));
        let flags = RenderFlags { kube_version, api_versions, namespace, ..RenderFlags::default() };
        Ok(Self {
            name: checkout::from_here(path).display().to_string(),
            cluster_folder: None,
            chart: None,
            options: flags.options(renderer.context, "umbrella", None)?,
            checkout: Checkout::around(renderer.context, path, reading.original.unwrap_or(path))?,
            objects: reading.existing.to_vec(),
            batches: Vec::new(),
            charts: BTreeSet::new(),
            listings: Vec::new(),
            uninstalled: Vec::new(),
            stand_ins: BTreeMap::new(),
            partial: BTreeSet::new(),
            secrets: Vec::new(),
            not_followed: Vec::new(),
        })
    }

    /// Its name, and its version if it is a chart.
    pub fn title(&self) -> String {
        match &self.chart {
            Some((target, _)) => format!("{} {}", self.name, target.chart.version()),
            None => self.name.clone(),
        }
    }

    /// Those of the umbrella's own `kptfile`, and of `--settings`.
    pub fn settings(&self, context: &Context) -> Result<Settings> {
        Settings::of(context, self.chart.as_ref().and_then(|(target, _)| target.package.as_ref()))
    }

    /// Whether it asks for no release, and for nothing that could lead to one.
    pub fn is_empty(&self) -> bool {
        nested(self.own()).is_empty() && self.listings.is_empty() && self.partial.is_empty()
    }

    pub fn cluster(&self) -> &[Object] {
        &self.objects
    }

    pub fn own(&self) -> &[Object] {
        &self.objects[..self.batches.last().map_or(0, |batch| batch.objects.end)]
    }

    pub fn existing(&self) -> &[Object] {
        &self.objects[self.own().len()..]
    }

    /// The Kustomization or Application that applies one of its objects, then the one that applies that, and so on.
    pub fn appliers_of(&self, object: &Object) -> Vec<&Object> {
        let applier = |place: &usize| self.batches.iter().find(|batch| batch.objects.contains(place))?.owner;
        let first = self.own().iter().position(|own| std::ptr::eq(own, object));
        std::iter::successors(first, applier).skip(1).map(|place| &self.objects[place]).collect()
    }

    /// Whether it could not build what applies this object in the other umbrella.
    pub fn lacks(&self, other: &Self, object: &Object) -> bool {
        let unread: Vec<&ObjectRef> = self.partial.difference(&other.partial).collect();
        // Any object may have come from a kustomization that nothing applies.
        !unread.is_empty()
            && (unread.iter().any(|id| id.kind == package_unverified::PATH)
                || other.appliers_of(object).into_iter().chain([object]).any(|it| unread.contains(&&it.id())))
    }

    /// Follows in rounds, since one Kustomization may bring the source or the variables of another.
    fn starting_with(mut self, renderer: &Renderer<'_>, mut start: Applied) -> Self {
        start.objects = surroundings::in_namespace(&start.objects, &self.options.namespace);
        let mut pending = self.add(None, start);
        while !pending.is_empty() {
            let mentions: Vec<_> =
                pending.iter().flat_map(|at| follow::all_mentions(&self.objects[*at], &self.objects)).collect();
            if self.chart.is_none() || pending.iter().any(|at| is_application(&self.objects[*at])) {
                self.checkout.recognise(renderer.context, &mentions);
            }
            let mut round: Vec<usize> = pending.extract_if(.., |at| self.has_its_inputs(&self.objects[*at])).collect();
            if round.is_empty() {
                // One that has its files, and that others wait for, is likelier to bring what they lack.
                let rank = |at: usize| match Kustomization::new(&self.objects[at]) {
                    Some(it) => (it.origin(&self.objects).is_none(), it.depends_on().count()),
                    None => (true, usize::MAX),
                };
                let first = (0..pending.len()).min_by_key(|place| rank(pending[*place]));
                round.extend(first.map(|place| pending.remove(place)));
            }
            let followed = on_each_core(&round, |at| self.follow(renderer, &self.objects[*at]));
            for (owner, followed) in round.into_iter().zip(followed) {
                pending.extend(self.add(Some(owner), followed));
            }
        }
        let created = self.own().iter().filter_map(Application::new).filter_map(Application::created_namespace);
        let created: Vec<Object> = created.filter(|it| !self.objects.iter().any(|own| own.id() == it.id())).collect();
        self.objects.extend(created);
        self
    }

    /// Whatever is followed next may bring another cluster's Secret.
    fn has_its_inputs(&self, object: &Object) -> bool {
        Kustomization::new(object).is_none_or(|it| it.has_its_inputs(&self.objects))
            && !ApplicationSet::new(object).is_some_and(ApplicationSet::lists_clusters)
    }

    /// Gives the places of the objects that lead further.
    fn add(&mut self, owner: Option<usize>, mut applied: Applied) -> Vec<usize> {
        // This also ends the round of one that applies itself.
        let known: BTreeSet<_> = self.own().iter().map(|object| (object.id(), &object.origin.file)).collect();
        applied.objects.retain(|object| !known.contains(&(object.id(), &object.origin.file)));
        match owner {
            Some(owner) if applied.is_partial => drop(self.partial.insert(self.objects[owner].id())),
            Some(_) => {}
            None => self.partial.extend(applied.findings.iter().map(|finding| finding.object.clone())),
        }
        self.charts.extend(applied.charts.into_iter().filter_map(|source| Some((owner?, source))));
        applied.listings.retain(|listing| !listing.releases.is_empty() || listing.build.is_none());
        self.listings.extend(applied.listings.into_iter().map(|listing| Listing { owner, ..listing }));
        self.not_followed.extend(applied.findings);
        let start = self.own().len();
        let objects = start..start + applied.objects.len();
        self.objects.splice(start..start, applied.objects);
        self.batches.push(Batch { owner, objects: objects.clone() });
        self.stand_ins.extend(applied.stand_ins);
        self.secrets.extend(applied.secrets);
        objects.filter(|at| leads_further(&self.objects[*at])).collect()
    }
}

/// Whether the path is meant as a chart, and not as a file or a folder of objects.
pub fn is_chart(path: &Path) -> Result<bool> {
    Ok(if path.is_dir() {
        holds_chart(path) || Kptfile::find(path)?.is_some()
    } else {
        !is_manifest(&path.to_string_lossy())
    })
}

pub fn holds_no_package(name: &str) -> anyhow::Error {
    let help = match helmfile::likely_in(Path::new(name)).first() {
        Some(file) => {
            format!("{} looks like a helmfile, which can run commands: to allow that, add --helmfile", file.display())
        }
        None => "name an umbrella chart, a helmfile, or the file or folder that your controller starts from".to_owned(),
    };
    problem(format!("{name} holds no Flux HelmRelease and no Argo CD Application"), help)
}
