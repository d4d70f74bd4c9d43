//! `crdpack extract`: one file a CRD, from any chart.

mod probe;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use serde_json::json;

pub use probe::Probe;

use super::target::{RenderFlags, Target};
use crate::chart::{Chart, values};
use crate::context::{Context, Outcome};
use crate::crd::normalise::{self, Normaliser};
use crate::crd::{Crd, extract};
use crate::error::problem;
use crate::kube::Object;
use crate::render::{Helm, RenderOptions};
use crate::report::Format;
use crate::text::{count, some_of};
use crate::tree::write_atomically;

/// The first line of each CRD file that crdpack writes, by which it knows one of its own.
pub const HEADER: &str = "# Extracted by crdpack; edits are overwritten.\n";

pub fn is_ours(file: &[u8]) -> bool {
    file.starts_with(HEADER.trim_end().as_bytes())
}

pub fn run(context: &Context, chart: &Path, out: &Path, flags: &RenderFlags, force: bool) -> Result<Outcome> {
    let target = Target::load(context, Some(chart), flags)?;
    let helm = Helm::locate(context)?;
    let probe = Probe::new(&helm, &target.chart, &target.options)?;
    if probe.enabled != json!({}) {
        context.note(format!("set {} to render all the CRDs", values::describe(&probe.enabled)));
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
    let file = |(_, crd): (_, &Crd<'_>)| {
        Ok((out.join(normalise::file_name(*crd)?), HEADER.to_owned() + &normaliser.text(*crd)))
    };
    let files: Vec<_> = crds.par_iter().map(file).collect::<Result<_>>()?;

    let foreign =
        files.iter().filter(|(path, _)| !force && std::fs::read(path).is_ok_and(|present| !is_ours(&present)));
    let foreign: Vec<String> = foreign.map(|(path, _)| path.display().to_string()).collect();
    if !foreign.is_empty() {
        bail!(problem(
            format!("crdpack did not write {}", some_of(foreign, 3)),
            "choose another --out, or pass --force to overwrite"
        ));
    }
    fs_err::create_dir_all(&out)?;
    files.iter().try_for_each(|(path, text)| write_atomically(path, text.as_bytes()))?;
    context.status("Extracted", format!("{} into {}", count(files.len(), "CRD"), out.display()));
    warn_of_leftovers(context, &out, &files)?;

    let paths = files.iter().map(|(path, _)| path.display().to_string());
    context.print(&match context.format {
        Format::Json => format!("{:#}\n", json!({"version": 1, "findings": [], "files": paths.collect::<Vec<_>>()})),
        _ => paths.map(|path| path + "\n").collect(),
    })?;
    Ok(Outcome::Passed)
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

/// The release's objects, with the chart's CRD switches on.
pub fn all_objects(helm: &Helm, chart: &Chart, options: &RenderOptions) -> Result<Vec<Object>> {
    Ok(Probe::new(helm, chart, options)?.objects)
}

/// The CRDs whose `caBundle` differs between two like renders.
pub fn generated_cas(first: &[Object], second: &[Object]) -> BTreeSet<String> {
    let bundle = |crd: Crd<'_>| Some((crd.name().to_owned(), normalise::ca_bundle(crd)?.to_owned()));
    let second: BTreeSet<_> = Crd::among(second).filter_map(bundle).collect();
    Crd::among(first).filter_map(bundle).filter(|found| !second.contains(found)).map(|(name, _)| name).collect()
}

pub fn why_not_frozen(name: &str) -> String {
    format!(
        "{name}: its conversion webhook holds a CA that the chart generates at each render, so a copy would trust no certificate"
    )
}
