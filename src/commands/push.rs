//! `push`: the archive to an OCI registry.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use serde_json::json;

use crate::helm::chart::{CHART_DIR, Chart};
use crate::package::fleet::{AllFlag, View};
use crate::package::stale_archive;
use crate::report::{Format, Report, Section};
use crate::source::{Fetcher, Pushed};
use crate::util::context::{Context, Outcome};
use crate::util::error::{Help, problem};

#[derive(Debug, clap::Args)]
pub struct PushOptions {
    /// oci://registry/path, to which the chart's name and version are added
    destination: String,
    /// The archive [default: the package's, in dist/]
    archive: Option<PathBuf>,
    /// Replace different bytes that have the same version
    #[arg(long)]
    force: bool,
    /// Publish every package under this folder
    #[arg(long, conflicts_with = "archive")]
    all: bool,
}

pub fn run(context: &Context, options: &PushOptions) -> Result<Outcome> {
    if !options.destination.starts_with("oci://") {
        bail!(problem(
            "the destination does not start with oci://",
            "run `crdpack push oci://registry/path [ARCHIVE]`; for a classic repository, use `crdpack package --index`"
        ));
    }
    if context.offline {
        bail!(problem("a push needs the network", "leave out --offline"));
    }
    if options.all {
        return AllFlag { all: true }.run_as(context, View::OneTable, |context| as_row(context, options));
    }
    let (reference, report) = push(context, options)?;
    if matches!(context.format, Format::Text | Format::Markdown) {
        context.print(&format!("{reference}\n"))?;
        return Ok(Outcome::Passed);
    }
    report.print(context)
}

/// For one package of many.
fn as_row(context: &Context, options: &PushOptions) -> Result<Report> {
    let (reference, mut report) = push(context, options)?;
    let push = &report.data["push"];
    let state = if push["uploaded"] == true { "pushed" } else { "unchanged" };
    let rows = vec![vec![push["tag"].as_str().unwrap_or_default().to_owned(), state.to_owned(), reference]];
    report.sections.push(Section::table("Archives", &["Tag", "Result", "Reference"], rows));
    Ok(report)
}

/// Gives the reference by digest, and the data for JSON.
fn push(context: &Context, options: &PushOptions) -> Result<(String, Report)> {
    let path = options.archive.as_ref().map_or_else(|| own_archive(context), |named| Ok(context.path(named)))?;
    let bytes = fs_err::read(&path).help("run `crdpack package` first, or name a .tgz archive")?;
    stale_archive::expect_current(context, &path, &bytes, options.archive.is_some())?;
    let provenance = path.with_added_extension("prov");
    let provenance = provenance.exists().then(|| fs_err::read(provenance)).transpose()?;
    let Pushed { repository, tag, manifest, uploaded } = Fetcher::new(context)?
        .push(&options.destination, bytes.into(), provenance.map(Into::into), options.force)
        .with_context(|| format!("cannot push {}", path.display()))?;
    match uploaded {
        true => context.status("Pushed", format!("{repository}:{tag}")),
        false => context.status("Unchanged", format!("{repository}:{tag} has these bytes already")),
    }

    let reference = format!("{repository}@{}", manifest.prefixed());
    let mut report = Report::listing();
    let push = json!({"reference": reference, "tag": tag, "digest": manifest.prefixed(), "uploaded": uploaded});
    report.data.insert("push".to_owned(), push);
    Ok((reference, report))
}

fn own_archive(context: &Context) -> Result<PathBuf> {
    let folder = context.path(CHART_DIR);
    if !folder.is_dir() {
        bail!(problem("there is no package here, and no archive was named", "name the .tgz after the destination"));
    }
    Ok(context.path("dist").join(Chart::load(&folder)?.archive_name()))
}
