//! `crdpack extract`: one file a CRD, from any chart.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;

use crate::context::{Context, Outcome};
use crate::crd::extract::{is_of_package, is_ours, with_header};
use crate::crd::normalise::{self, Normaliser};
use crate::crd::{Crd, extract, switches};
use crate::error::problem;
use crate::package::target::{RenderFlags, Target};
use crate::release::probe::{Probe, describe_unrendered, why_not_frozen};
use crate::render::Helm;
use crate::report::{Format, Report, Section};
use crate::scratch::write_atomically;
use crate::text::{count, some_of};

pub fn run(context: &Context, chart: &Path, out: &Path, flags: &RenderFlags, force: bool) -> Result<Outcome> {
    let target = Target::load(context, Some(chart), flags)?;
    let helm = Helm::locate(context)?;
    let probe = Probe::new(&helm, &target.chart, &target.options)?;
    probe.describe_enabled().into_iter().for_each(|enabled| context.note(enabled));
    let unrendered = switches::unrendered(&target.chart, &probe.objects)?;
    if !unrendered.is_empty() {
        context
            .note(format!("{}; to extract them, give the values that render them", describe_unrendered(&unrendered)));
    }
    let mut crds = extract::by_name(&probe.objects)?;
    for name in probe.with_generated_ca()? {
        context.warn(format!("left out {}", why_not_frozen(&name)));
        crds.remove(name.as_str());
    }
    for object in extract::companions(&probe.objects) {
        context.note(format!("left out {} of {}: it is not a CRD", object.id(), object.origin.file));
    }
    crds.values().filter_map(|crd| extract::v1beta1_warning(*crd)).for_each(|warning| context.warn(warning));

    let (versions, service) = (extract::versions_of(&target.chart)?, extract::webhook_service(&probe.objects));
    let normaliser = Normaliser { versions: &versions, owner: None, conversion_service: service.as_ref() };
    let out = context.path(out);
    let file =
        |(_, crd): (_, &Crd<'_>)| Ok((out.join(normalise::file_name(*crd)?), with_header(&normaliser.text(*crd))));
    let files: Vec<_> = crds.par_iter().map(file).collect::<Result<_>>()?;

    if !force {
        refuse_to_overwrite(&files)?;
    }
    fs_err::create_dir_all(&out)?;
    files.iter().try_for_each(|(path, text)| write_atomically(path, text.as_bytes()))?;
    context.status("Extracted", format!("{} into {}", count(files.len(), "CRD"), out.display()));
    warn_of_leftovers(context, &out, &files)?;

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
