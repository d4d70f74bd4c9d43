//! `crdpack package`: `sync --check`, `verify`, then the archive and what describes it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use crate::cluster::rehearsal::{self, RehearsalOptions};
use crate::gitops::umbrella::member;
use crate::helm::chart::{Chart, archive};
use crate::k8s::{Lookup, images};
use crate::package::images::check_all;
use crate::package::plan;
use crate::package::target::{RenderFlags, Target};
use crate::package::tree::Tree;
use crate::package::verify::{Verified, VerifyOptions};
use crate::package::{Lock, sbom, sync_digest, version_check};
use crate::report::{Finding, Report, Section};
use crate::source::index;
use crate::util::context::{Context, Outcome};
use crate::util::digest::Digest;
use crate::util::scratch::write_atomically;
use crate::util::threads::both;

#[derive(Debug, Clone, clap::Args)]
pub struct PackageOptions {
    /// Where the archive goes
    #[arg(long, value_name = "DIR", default_value = "dist")]
    pub out: PathBuf,
    /// Add the archive to this index.yaml of a classic Helm repository
    #[arg(long, value_name = "FILE")]
    pub index: Option<PathBuf>,
    /// The URL under which the index lists the archive [default: relative to the index]
    #[arg(long, value_name = "URL", requires = "index")]
    pub base_url: Option<String>,
    /// Require a higher version and a changelog entry, if the chart has changed since this git revision
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// Also install each profile on a throwaway control plane, as `rehearse` does
    #[arg(long)]
    pub rehearse: bool,
    /// Ask the registries for every image that the chart renders or declares
    #[arg(long)]
    pub check_images: bool,
    #[command(flatten)]
    pub render: RenderFlags,
}

pub fn run(context: &Context, options: &PackageOptions) -> Result<Report> {
    let mut tree = Tree::open(context)?;
    let (kptfile, lock) = (tree.kptfile()?, tree.lock()?);
    let target = tree.chart().and_then(|chart| Target::planned(context, chart, &kptfile, &options.render));
    let (target, lock) = match (target, lock) {
        (Ok(target), Some(lock)) => (target, lock),
        // Report drift first: it is usually why the chart fails to load.
        (target, _) => {
            let drift = plan::check(context, &mut tree)?;
            return if drift.is_empty() { target.map(|_| Report::default()) } else { Ok(drift.into()) };
        }
    };
    if let Some(finding) = plan::findings::old_keeper(&tree)? {
        return Ok(vec![finding].into());
    }
    if target.options.supplied_values()?.entries().next().is_some() {
        context.note("the values given apply to the checks and the image list; the archive keeps chart/values.yaml");
    }
    let path = context.path(&options.out).join(target.chart.archive_name());

    let doubt = sync_digest::doubt(context, &tree, &kptfile, &lock)?;
    let (drift, built) = both(|| drift(context, &mut tree, doubt), || build(context, &target));
    let drift = drift?;
    if !drift.is_empty() {
        return Ok(drift.into());
    }
    let (Verified { mut report, renders }, archive) = built?;
    let mut images = images::references(renders.iter().flat_map(|render| &render.objects));
    images.extend(target.chart.declared_images()?);
    if let Some(revision) = &options.base {
        report.findings.extend(version_check::check(context, &target, revision)?);
    }
    if options.check_images {
        report.append(check_all(context, target.package.as_ref(), &images)?);
    }
    if options.rehearse {
        report.append(rehearsal::rehearse(context, &target, &RehearsalOptions::default())?);
    }
    let mut report = report.less_hidden(context);
    if report.outcome(context) == Outcome::Passed {
        // The index may refuse these bytes, which must then not replace the archive that it lists.
        let index = options
            .index
            .as_ref()
            .map(|index| RepositoryIndex::merged(context, index, &target.chart, &archive, options))
            .transpose()?;
        publish(&path, &archive, &target.chart, &lock, &images, &mut report)?;
        index.map(RepositoryIndex::write).transpose()?;
        context.status("Packaged", format!("{} {}", target.chart.name(), target.chart.version()));
    }
    Ok(report)
}

fn drift(context: &Context, tree: &mut Tree, doubt: Option<String>) -> Result<Vec<Finding>> {
    let Some(doubt) = doubt else { return Ok(Vec::new()) };
    context.detail("Checking", format!("against upstream, because {doubt}"));
    plan::check(context, tree)
}

fn build(context: &Context, target: &Target) -> Result<(Verified, Vec<u8>)> {
    let options = VerifyOptions { skip_drift: true, ..VerifyOptions::default() };
    let (verified, archive) = both(|| member::verify(context, target, &options), || archive::write(&target.chart));
    Ok((verified?, archive?))
}

/// A repository's new index, which no other crdpack can change until it is written.
struct RepositoryIndex {
    path: PathBuf,
    text: String,
    _turn: Option<std::fs::File>,
}

impl RepositoryIndex {
    fn merged(context: &Context, file: &Path, chart: &Chart, archive: &[u8], options: &PackageOptions) -> Result<Self> {
        let path = context.path(file);
        let folder = std::path::absolute(&path)?.parent().map(Path::to_owned).unwrap_or_default();
        fs_err::create_dir_all(&folder)?;
        // The package's own folder is locked already.
        let is_package = folder.canonicalize().ok() == context.dir.canonicalize().ok();
        let turn = std::fs::File::open(folder).ok().filter(|folder| !is_package && folder.lock().is_ok());
        let present = path.exists().then(|| crate::util::text::read(&path)).transpose()?;
        let text = index::merge(present.as_deref(), chart, Digest::of(archive), options.base_url.as_deref());
        Ok(Self { text: text.with_context(|| format!("cannot add to {}", path.display()))?, path, _turn: turn })
    }

    fn write(self) -> Result<()> {
        write_atomically(&self.path, self.text.as_bytes())
    }
}

/// The archive goes last, so that one which is there has its companions.
fn publish(
    path: &Path,
    archive: &[u8],
    chart: &Chart,
    lock: &Lock,
    images: &BTreeSet<String>,
    report: &mut Report,
) -> Result<()> {
    let digest = Digest::of(archive);
    let checksum = format!("{digest}  {}\n", chart.archive_name());
    let image_list: String = images.iter().map(|image| format!("{image}\n")).collect();
    let sbom = format!("{:#}\n", sbom::document(chart, digest, lock, images));
    let outputs = [
        ("images", path.with_extension("images.txt"), image_list.as_bytes()),
        ("sbom", path.with_extension("cdx.json"), sbom.as_bytes()),
        ("checksum", path.with_extension("tgz.sha256"), checksum.as_bytes()),
        ("archive", path.to_owned(), archive),
    ];
    for (key, path, bytes) in &outputs {
        write_atomically(path, bytes)?;
        report.data.insert((*key).to_owned(), path.display().to_string().into());
    }
    report.data.insert("sha256".to_owned(), digest.to_string().into());
    report.sections.extend(Section::list("Archive", vec![path.display().to_string(), digest.prefixed()]));
    Ok(())
}
