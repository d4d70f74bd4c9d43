//! Whether an archive still holds the package's chart. Files are compared, as a checkout or a CI job resets times.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};

use super::tree::Tree;
use crate::helm::chart::{CHART_DIR, Chart, archive};
use crate::util::context::Context;
use crate::util::error::problem;
use crate::util::text::{some_of, with_unix_newlines};

/// Refuses an archive of the chart's own name and version that has other files. One that `is_named` by the user may
/// be anyone's, so it counts only if crdpack packed it.
pub fn expect_current(context: &Context, path: &Path, bytes: &[u8], is_named: bool) -> Result<()> {
    if !context.path(CHART_DIR).is_dir() {
        return Ok(());
    }
    // The push itself reports an archive that cannot be read.
    let Ok(packed) = Chart::from_archive(bytes) else { return Ok(()) };
    let is_ours = archive::write(&packed)? == bytes;
    if is_named && !is_ours {
        return Ok(());
    }
    let chart = Tree::open(context)?.chart()?;
    if is_named && chart.archive_name() != packed.archive_name() {
        return Ok(());
    }
    let is_comparable = |file: &str| match file {
        // `helm package --sign` rewrites these.
        _ if !is_ours => !matches!(file, "Chart.yaml" | "Chart.lock") && !file.starts_with("charts/"),
        // A job that only publishes need not have the vendored archives.
        _ if file.starts_with("charts/") && file.ends_with(".tgz") => chart.files().contains_key(file),
        _ => true,
    };
    let differs = |file: &str| {
        let [ours, theirs] = [&chart, &packed].map(|it| it.files().get(file).map(|bytes| with_unix_newlines(bytes)));
        ours != theirs
    };
    let files: BTreeSet<&String> = chart.files().keys().chain(packed.files().keys()).collect();
    let changed: Vec<_> = files.into_iter().filter(|file| is_comparable(file) && differs(file)).collect();
    if !changed.is_empty() {
        bail!(problem(
            format!("{} is older than the chart, in which these have changed: {}", path.display(), some_of(changed, 5)),
            "run `crdpack package` again"
        ));
    }
    Ok(())
}
