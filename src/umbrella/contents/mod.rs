//! What an umbrella holds, be it a chart, a file or a folder: its objects, and all that they apply in turn.

mod artifact;
pub mod checkout;
mod folder;
mod follow;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use self::checkout::Checkout;
use self::follow::{Applied, Followed};
use super::render::Renderer;
use super::surroundings;
use crate::argocd::Application;
use crate::chart::is_manifest;
use crate::checks::umbrella::{leads_further, package_unverified};
use crate::context::Context;
use crate::error::problem;
use crate::flux::Kustomization;
use crate::kube::{Object, ObjectRef};
use crate::package::definitions::holds_chart;
use crate::package::settings::Settings;
use crate::package::target::{RenderFlags, Target};
use crate::package::{Kptfile, PackageFile};
use crate::release::manifests::read_objects;
use crate::render::RenderOptions;
use crate::report::Finding;
use crate::threads::on_each_core;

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
    /// The objects with a variable that is still to be filled in, each with the reason.
    pub unfinished: BTreeMap<ObjectRef, String>,
    /// The variables that came out of Secrets.
    pub secrets: Vec<String>,
    /// One for each thing that was not followed.
    pub not_followed: Vec<Finding>,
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
}

impl Contents {
    /// One umbrella, or one for each cluster of a repository.
    pub fn read(renderer: &Renderer<'_>, reading: &Reading<'_>) -> Result<Vec<Self>> {
        let context = renderer.context;
        let path = reading.path.map_or(context.dir.clone(), |path| context.path(path));
        if reading.path != Some(Path::new("-")) && is_chart(&path)? {
            return Ok(vec![Self::of_chart(renderer, Target::load(context, reading.path, reading.flags)?, reading)?]);
        }
        let flags = reading.flags;
        if !(flags.set.is_empty() && flags.set_string.is_empty() && flags.values_files.is_empty()) {
            let cause = format!("{} is not a chart, so it takes no values", path.display());
            bail!(problem(cause, "leave out -f and --set; pass a Secret or a ConfigMap of values with --existing"));
        }
        if !path.is_dir() {
            let objects = read_objects(context, &[reading.path.unwrap_or(&path)])?;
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

    pub fn of_chart(renderer: &Renderer<'_>, target: Target, reading: &Reading<'_>) -> Result<Self> {
        let rendered = target.render(renderer.context)?;
        let objects = surroundings::as_installed(&rendered, &target);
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
            unfinished: BTreeMap::new(),
            secrets: Vec::new(),
            not_followed: Vec::new(),
        })
    }

    /// Those of the umbrella's own `kptfile`, and of `--settings`.
    pub fn settings(&self, context: &Context) -> Result<Settings> {
        Settings::of(context, self.chart.as_ref().and_then(|(target, _)| target.package.as_ref()))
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
        let is_unbuilt = |applier: &&Object| {
            let id = applier.id();
            self.not_followed.iter().any(|finding| finding.object == id)
                && !other.not_followed.iter().any(|finding| finding.object == id)
        };
        !self.not_followed.is_empty() && other.appliers_of(object).iter().any(is_unbuilt)
    }

    fn add_existing(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.objects.extend(objects);
    }

    /// Follows in rounds, since one Kustomization may bring the source or the variables of another.
    fn starting_with(mut self, renderer: &Renderer<'_>, objects: Vec<Object>) -> Self {
        let objects = surroundings::in_namespace(&objects, &self.options.namespace);
        let mut pending = self.add(None, Applied { objects, ..Applied::default() });
        while !pending.is_empty() {
            let mentions: Vec<_> =
                pending.iter().flat_map(|at| follow::mentions(&self.objects[*at], &self.objects)).collect();
            if self.chart.is_none() || pending.iter().any(|at| Application::new(&self.objects[*at]).is_some()) {
                self.checkout.recognise(renderer.context, &mentions);
            }
            let is_ready =
                |at: &usize| Kustomization::new(&self.objects[*at]).is_none_or(|it| it.has_its_inputs(&self.objects));
            let mut round: Vec<usize> = pending.extract_if(.., |at| is_ready(at)).collect();
            if round.is_empty() {
                // One that others wait for is likelier to bring what they lack.
                let waits = |at: usize| Kustomization::new(&self.objects[at]).map(|it| it.depends_on().count());
                let first = (0..pending.len()).min_by_key(|place| waits(pending[*place]));
                round.extend(first.map(|place| pending.remove(place)));
            }
            let followed = on_each_core(&round, |at| self.follow(renderer, &self.objects[*at]));
            for (owner, followed) in round.into_iter().zip(followed) {
                pending.extend(self.record(owner, followed));
            }
        }
        let created = self.own().iter().filter_map(Application::new).filter_map(Application::created_namespace);
        let created: Vec<Object> = created.filter(|it| !self.objects.iter().any(|own| own.id() == it.id())).collect();
        self.add_existing(created);
        self
    }

    fn record(&mut self, owner: usize, followed: Vec<Followed>) -> Vec<usize> {
        let mut all = Applied::default();
        for (source, followed) in followed.into_iter().enumerate() {
            let object = &self.objects[owner];
            match followed {
                Followed::Package => drop(self.charts.insert((owner, source))),
                Followed::Elsewhere(why) => self.not_followed.push(package_unverified::not_followed(object, why)),
                Followed::Stopped(obstacle) => self.not_followed.push(package_unverified::not_built(object, &obstacle)),
                Followed::Objects(applied) => {
                    all.objects.extend(applied.objects);
                    all.unfinished.extend(applied.unfinished);
                    all.secrets.extend(applied.secrets);
                }
            }
        }
        self.add(Some(owner), all)
    }

    /// Gives the places of the objects that lead further.
    fn add(&mut self, owner: Option<usize>, mut applied: Applied) -> Vec<usize> {
        // This also ends the round of one that applies itself.
        let known: BTreeSet<_> = self.own().iter().map(|object| (object.id(), &object.origin.file)).collect();
        applied.objects.retain(|object| !known.contains(&(object.id(), &object.origin.file)));
        let start = self.own().len();
        let objects = start..start + applied.objects.len();
        self.objects.splice(start..start, applied.objects);
        self.batches.push(Batch { owner, objects: objects.clone() });
        self.unfinished.extend(applied.unfinished);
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

/// For a command that is about one cluster.
pub fn only_one(mut clusters: Vec<Contents>) -> Result<Contents> {
    let names = crate::text::some_of(clusters.iter().map(|contents| &contents.name), 8);
    let only = clusters.pop().filter(|_| clusters.is_empty());
    only.ok_or_else(|| problem("the repository has several clusters", format!("name the folder of one: {names}")))
}
