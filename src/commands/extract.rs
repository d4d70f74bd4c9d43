//! `crdpack extract`: one file a CRD, from any chart or bundle.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::crd::extract::{is_of_package, is_ours};
use crate::crd::normalise::{self, Normaliser};
use crate::crd::{Crd, extract, json_schema, switches};
use crate::helm::render::Helm;
use crate::k8s::Object;
use crate::package::bundle;
use crate::package::plan::with_dependencies;
use crate::package::target::{RenderFlags, Target};
use crate::release::probe::{Probe, describe_unrendered, why_not_frozen};
use crate::report::{Format, Report, Section};
use crate::source::{Fetcher, Policy, SourceSpec};
use crate::util::context::{Context, Outcome};
use crate::util::error::problem;
use crate::util::scratch::write_atomically;
use crate::util::text::{count, some_of};

#[derive(Debug, Clone, clap::Args)]
pub struct ExtractOptions {
    /// A chart, a YAML bundle, a folder of manifests or a kustomization: a path, a URL, oci://… or REPO.git/DIR@REF
    pub chart: String,
    /// The Helm repository that has the chart of that name
    #[arg(long, value_name = "URL")]
    pub repo: Option<String>,
    /// The chart's version [default: the newest]
    #[arg(long)]
    pub version: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Also write JSON Schemas for kubeconform and editors, as GROUP/KIND_VERSION.json
    #[arg(long, value_name = "DIR")]
    pub schemas: Option<PathBuf>,
    /// Overwrite files there that crdpack did not write
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub render: RenderFlags,
}

pub fn run(context: &Context, options: &ExtractOptions) -> Result<Outcome> {
    let (objects, versions) = load(context, options)?;
    let crds = extract::by_name(&objects)?;
    crds.values().filter_map(|crd| extract::v1beta1_warning(*crd)).for_each(|warning| context.warn(warning));

    let service = extract::webhook_service(&objects);
    let normaliser = Normaliser { versions: &versions, conversion_service: service.as_ref(), ..Normaliser::default() };
    let out = context.path(&options.out);
    let file = |(_, crd): (_, &Crd<'_>)| Ok((out.join(normalise::file_name(*crd)?), normaliser.file(*crd)));
    let files: Vec<_> = crds.par_iter().map(file).collect::<Result<_>>()?;

    if !options.force {
        refuse_to_overwrite(&files)?;
    }
    fs_err::create_dir_all(&out)?;
    files.iter().try_for_each(|(path, text)| write_atomically(path, text.as_bytes()))?;
    context.status("Extracted", format!("{} into {}", count(files.len(), "CRD"), out.display()));
    warn_of_leftovers(context, &out, &files)?;
    if let Some(folder) = options.schemas.as_ref().map(|folder| context.path(folder)) {
        let schemas: Vec<_> = crds.values().flat_map(|crd| json_schema::files(*crd)).collect();
        for (path, schema) in &schemas {
            write_atomically(&folder.join(path), format!("{schema:#}\n").as_bytes())?;
        }
        context.status("Wrote", format!("{} into {}", count(schemas.len(), "schema"), folder.display()));
    }

    let paths = files.iter().map(|(path, _)| path.display().to_string());
    let mut report = Report::listing();
    match context.format {
        Format::Text => {
            return context.print(&paths.map(|path| path + "\n").collect::<String>()).map(|()| Outcome::Passed);
        }
        Format::Json => report.data.extend([("files".to_owned(), paths.collect())]),
        _ => report.sections.push(Section::List { title: "Files".to_owned(), items: paths.collect() }),
    }
    report.print(context)
}

/// The source's objects, and the versions that their labels may hold.
fn load(context: &Context, options: &ExtractOptions) -> Result<(Vec<Object>, Vec<String>)> {
    let mut source = SourceSpec { path: Some(options.chart.clone()), ..SourceSpec::default() };
    if options.repo.is_some() || !context.path(&options.chart).exists() {
        source = SourceSpec::from_argument(&options.chart, options.repo.as_deref(), options.version.as_deref())?;
    }
    let fetcher = Fetcher::new(context)?;
    if let Some(fetched) = bundle::fetch(context, &fetcher, &source, Policy::default())? {
        let objects = bundle::objects(&fetched.pin.source, &fetched.files)?;
        if Crd::among(&objects).next().is_none() {
            bail!(problem(
                format!("{source} has no Chart.yaml, and no CRD either"),
                "name a chart, or manifests that hold CRDs"
            ));
        }
        return Ok((objects, Vec::from_iter(source.version)));
    }
    let (chart, render) = match source.own_path() {
        Some(path) => Target::load(context, Some(Path::new(path)), &options.render).map(|it| (it.chart, it.options))?,
        None => {
            let fetched = fetcher.chart(&source, None, Policy::default())?;
            let chart = with_dependencies(&fetcher, &fetched, &[], Policy::default())?.0.chart;
            options.render.options(context, chart.name(), None).map(|render| (chart, render))?
        }
    };
    let helm = Helm::locate(context)?;
    let probe = Probe::new(&helm, &chart, &render)?;
    probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
    let unrendered = switches::unrendered(&chart, &probe.objects)?;
    if !unrendered.is_empty() {
        context
            .note(format!("{}; to extract them, give the values that render them", describe_unrendered(&unrendered)));
    }
    let generated = probe.with_generated_ca()?;
    generated.iter().for_each(|name| context.warn(format!("left out {}", why_not_frozen(name))));
    for object in extract::companions(&probe.objects) {
        context.note(format!("left out {} of {}: it is not a CRD", object.id(), object.origin.file));
    }
    let mut objects = probe.objects;
    objects.retain(|object| Crd::new(object).is_none_or(|crd| !generated.contains(crd.name())));
    Ok((objects, extract::versions_of(&chart)?))
}

fn refuse_to_overwrite(files: &[(PathBuf, String)]) -> Result<()> {
    const HELP: &str = "choose another --out, or pass --force to overwrite";
    let mut foreign = Vec::new();
    for (path, new) in files {
        let Ok(present) = std::fs::read(path) else { continue };
        if is_of_package(&present) && !is_of_package(new.as_bytes()) {
            bail!(problem(format!("{} belongs to a package, whose `sync` writes it", path.display()), HELP));
        }
        foreign.extend((!is_ours(&present)).then(|| path.display().to_string()));
    }
    if !foreign.is_empty() {
        bail!(problem(format!("crdpack did not write {}", some_of(foreign, 3)), HELP));
    }
    Ok(())
}

/// They are not removed, since several charts may share the folder.
fn warn_of_leftovers(context: &Context, out: &Path, written: &[(PathBuf, String)]) -> Result<()> {
    let mut others: BTreeSet<PathBuf> = fs_err::read_dir(out)?.flatten().map(|entry| entry.path()).collect();
    for (path, _) in written {
        others.remove(path);
    }
    others.retain(|path| std::fs::read(path).is_ok_and(|bytes| is_ours(&bytes)));
    if !others.is_empty() {
        let others = some_of(others.iter().map(|path| path.display().to_string()), 3);
        context.warn(format!("this chart has no CRD for {others}, from an earlier `extract`"));
    }
    Ok(())
}
