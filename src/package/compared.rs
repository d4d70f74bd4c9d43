//! One side of a comparison: a chart, a package, YAML, or a folder or archive with any of those inside.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use rayon::prelude::*;

use crate::crd::{self, Crd};
use crate::helm::chart::{Chart, Dependency, archive, files_under, is_manifest};
use crate::helm::render::{Helm, RenderOptions};
use crate::k8s::{Object, Place};
use crate::package::changes::Side;
use crate::package::definitions::holds_chart;
use crate::package::remote::Named;
use crate::package::target::{RenderFlags, Target};
use crate::release::manifests::read_objects;
use crate::release::probe::Probe;
use crate::release::renders::Renders;
use crate::util::context::Context;
use crate::util::error::{Help, problem};
use crate::util::text;

pub struct ComparedInput {
    pub charts: Vec<Target>,
    /// The objects that are in no chart.
    loose: Vec<Object>,
    /// The release that they are for, unless there is just one chart.
    options: RenderOptions,
}

const GZIP: [u8; 2] = [0x1f, 0x8b];

impl ComparedInput {
    pub fn load(context: &Context, given: &Path, flags: &RenderFlags) -> Result<Self> {
        const HELP: &str = "name a chart's folder or archive, a package, a file of CRDs, or a folder with those inside";
        let path = context.path(given);
        let input = if path.is_dir() {
            Self::folder(context, given, flags)?
        } else if is_archive(&path) {
            Self::archive(context, &path, flags).with_context(|| format!("cannot read {}", path.display()))?
        } else {
            Self { loose: read_objects(context, &[given]).help(HELP)?, ..Self::empty(context, flags)? }
        };
        if input.charts.is_empty() && input.loose.iter().all(|object| object.kind().is_empty()) {
            bail!(problem(format!("there is no chart and no CRD in {}", path.display()), HELP));
        }
        Ok(input)
    }

    pub fn of(target: Target) -> Self {
        Self { options: target.options.clone(), charts: vec![target], loose: Vec::new() }
    }

    pub fn named(context: &Context, named: &Named, flags: &RenderFlags) -> Result<Self> {
        match named {
            Named::Local(path) => Self::load(context, path, flags),
            Named::Remote(_) => named.load(context, flags).map(Self::of),
        }
    }

    fn empty(context: &Context, flags: &RenderFlags) -> Result<Self> {
        Ok(Self { charts: Vec::new(), loose: Vec::new(), options: flags.options(context, "default", None)? })
    }

    fn folder(context: &Context, given: &Path, flags: &RenderFlags) -> Result<Self> {
        let (mut input, mut files) = (Self::empty(context, flags)?, Vec::new());
        let (mut pending, mut seen) = (BTreeSet::from([given.to_owned()]), BTreeSet::new());
        while let Some(next) = pending.pop_first() {
            let path = context.path(&next);
            if holds_chart(&path) {
                input.charts.push(Target::load(context, Some(&next), flags)?);
            } else if path.is_dir() && seen.insert(fs_err::canonicalize(&path)?) {
                let names = fs_err::read_dir(&path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
                let visible = names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
                pending.extend(visible.map(|name| next.join(name)));
            } else if path.is_file() && is_manifest(&path.to_string_lossy()) {
                files.push(path);
            }
        }
        let crds = files.par_iter().map(|file| crds_in(&file.display().to_string(), &fs_err::read(file)?));
        input.loose = crds.collect::<Result<Vec<_>>>()?.concat();
        Ok(input)
    }

    fn archive(context: &Context, path: &Path, flags: &RenderFlags) -> Result<Self> {
        let mut files = archive::read(fs_err::File::open(path)?)?;
        let mut charts = Vec::new();
        while let Some(metadata) =
            files.keys().filter(|file| Path::new(file).ends_with("Chart.yaml")).min_by_key(|it| it.len())
        {
            let folder = metadata.trim_end_matches("Chart.yaml").to_owned();
            let chart =
                Chart::new(folder.strip_suffix('/').map_or_else(|| files.clone(), |it| files_under(&files, it)))?;
            let options = flags.options(context, chart.name(), None)?;
            charts.push(Target { chart, path: PathBuf::from(path), package: None, options });
            files.retain(|file, _| !file.starts_with(&folder));
        }
        let crds = files.par_iter().filter(|(file, _)| is_manifest(file)).map(|(file, bytes)| crds_in(file, bytes));
        Ok(Self { charts, loose: crds.collect::<Result<Vec<_>>>()?.concat(), ..Self::empty(context, flags)? })
    }

    pub fn only_chart(&self) -> Option<&Target> {
        if let [only] = &self.charts[..] { Some(only) } else { None }
    }

    pub fn options(&self) -> &RenderOptions {
        self.only_chart().map_or(&self.options, |target| &target.options)
    }

    /// Takes the other's release name and namespace, or every object that is named after them would differ.
    pub fn render_as(&mut self, other: &Self) {
        let ours = match &mut self.charts[..] {
            [Target { package: Some(_), .. }] => return,
            [_] if other.only_chart().is_none() => return,
            [ours] => &mut ours.options,
            _ => &mut self.options,
        };
        ours.name.clone_from(&other.options().name);
        ours.namespace.clone_from(&other.options().namespace);
    }

    /// `options` are for an input that is one chart. A CRD that a chart installs stands for any loose copy of it.
    pub fn render(
        &self,
        context: &Context,
        options: &RenderOptions,
        runs_helm: bool,
        finds_optional_crds: bool,
    ) -> Result<Side<'_>> {
        let mut all = Side::new(self.only_chart().map(|target| &target.chart), options, Renders::default());
        for target in &self.charts {
            let options = if self.charts.len() == 1 { options } else { &target.options };
            match render(context, target, options, runs_helm, finds_optional_crds) {
                Ok((renders, optional_crds)) => {
                    all.renders.extend(renders);
                    all.optional_crds.extend(optional_crds);
                }
                // A chart in a source tree may need a build step first.
                Err(error) if !self.loose.is_empty() => {
                    context.warn(format!("left out the chart {}: {error:#}", target.path.display()));
                }
                Err(error) => return Err(error),
            }
        }
        let known = Crd::among(all.renders.installed.iter().chain(&all.optional_crds)).map(|crd| crd.name().to_owned());
        let mut known: BTreeSet<String> = known.collect();
        let is_new = |object: &&Object| Crd::new(object).is_none_or(|crd| known.insert(crd.name().to_owned()));
        all.renders.extend(Renders::fixed(self.loose.iter().filter(is_new).cloned().collect()));
        Ok(all)
    }
}

/// Also gives the optional CRDs.
fn render(
    context: &Context,
    target: &Target,
    options: &RenderOptions,
    runs_helm: bool,
    finds_optional_crds: bool,
) -> Result<(Renders, Vec<Object>)> {
    let helm = Helm::locate(context)?;
    let chart = renderable(context, target)?;
    let render = |is_upgrade: bool| helm.stage(&chart)?.for_upgrade(is_upgrade && runs_helm).render(options);
    let (installed, optional_crds) = if finds_optional_crds {
        let probe = Probe::new(&helm, &chart, options)?;
        let optional = Crd::among(&probe.objects).filter(|crd| !probe.by_default.contains(crd.name()));
        let optional = optional.map(|crd| crd.object().clone()).collect();
        (probe.as_given, optional)
    } else {
        (render(false)?, Vec::new())
    };
    Ok((Renders::of(&chart, &options.supplied_values()?, installed, render), optional_crds))
}

fn is_archive(path: &Path) -> bool {
    let mut start = [0; 2];
    // A pipe would lose the bytes that are read from it.
    path.is_file()
        && std::fs::File::open(path).and_then(|mut file| std::io::Read::read_exact(&mut file, &mut start)).is_ok()
        && start == GZIP
}

/// Only files that mention CRDs have to parse, and a kustomize patch of a CRD is not one.
fn crds_in(file: &str, bytes: &[u8]) -> Result<Vec<Object>> {
    let Some(text) = text::decode(bytes).ok().filter(|text| text.contains(crd::KIND)) else { return Ok(Vec::new()) };
    let mut objects = Object::parse_all(&text, file, Place::Plain)?;
    objects.retain(|object| Crd::new(object).is_some_and(|crd| !crd.resource_kind().is_empty()));
    Ok(objects)
}

/// The chart less the dependencies that nobody has downloaded, as in a source tree, for Helm would refuse it.
fn renderable(context: &Context, Target { chart, path, .. }: &Target) -> Result<Chart> {
    let missing = chart.missing_dependencies()?;
    for Dependency { name, .. } in &missing {
        context.warn(format!("left out {name}, a dependency that is not in {}/charts", path.display()));
    }
    chart.without_dependencies(|it| missing.contains(&it))
}
