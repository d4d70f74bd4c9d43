//! Loads the charts in `charts/` at every depth, within limits on them all together.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};

use super::{Chart, Dependency, Subchart, files_under};
use crate::util::error::problem;
use crate::util::limits;
use crate::util::text::binary_size;

/// What a file costs beyond its name and contents.
const FILE_OVERHEAD: usize = 128;

pub fn load(chart: &Chart) -> Result<Vec<Subchart>> {
    Loader::default().below(chart, 0)
}

#[derive(Default)]
struct Loader {
    /// As Helm will render them: an alias repeats all that is below it.
    charts: usize,
    expanded: u64,
}

impl Loader {
    fn below(&mut self, parent: &Chart, depth: usize) -> Result<Vec<Subchart>> {
        let mut names: Vec<&str> =
            parent.files.keys().filter_map(|path| path.strip_prefix("charts/")?.split('/').next()).collect();
        names.dedup();
        names.retain(|name| !name.starts_with(['_', '.']) && !name.ends_with(".prov"));
        if !names.is_empty() && depth >= limits::CHART_NESTING {
            bail!(problem(
                format!("subcharts nest deeper than the limit of {}", limits::CHART_NESTING),
                "flatten the chart"
            ));
        }
        let mut subcharts = Vec::new();
        for path in names.into_iter().map(|name| format!("charts/{name}")) {
            let before = self.charts;
            let chart = (self.chart(parent, &path, depth))
                .with_context(|| format!("cannot load {path} of the chart {}", parent.name()))?;
            let listed = parent.metadata.dependencies.iter().filter(|dependency| dependency.name == chart.name());
            let mut entries: Vec<Option<Dependency>> = listed.cloned().map(Some).collect();
            if entries.is_empty() {
                entries.push(None);
            }
            self.charts = before + entries.len() * (1 + self.charts - before);
            if self.charts > limits::SUBCHARTS {
                let cause = format!("with their aliases, the subcharts pass the limit of {}", limits::SUBCHARTS);
                bail!(problem(cause, "split the chart"));
            }
            let subchart = |dependency| Subchart { path: path.clone(), dependency, chart: chart.clone() };
            subcharts.extend(entries.into_iter().map(subchart));
        }
        Ok(subcharts)
    }

    fn chart(&mut self, parent: &Chart, path: &str, depth: usize) -> Result<Chart> {
        let chart = match parent.files.get(path) {
            Some(archive) => self.unpack(archive)?,
            None => Chart::new(files_under(&parent.files, path))?,
        };
        let subcharts = self.below(&chart, depth + 1)?;
        Ok(Chart { subcharts: Arc::new(OnceLock::from(subcharts)), ..chart })
    }

    fn unpack(&mut self, archive: &[u8]) -> Result<Chart> {
        let chart = Chart::from_archive(archive)?;
        let sizes = chart.files.iter().map(|(path, bytes)| (FILE_OVERHEAD + path.len() + bytes.len()) as u64);
        self.expanded += sizes.sum::<u64>();
        if self.expanded > limits::SUBCHART_BYTES {
            let cause =
                format!("the subcharts together expand past the limit of {}", binary_size(limits::SUBCHART_BYTES));
            bail!(problem(cause, "split the chart"));
        }
        Ok(chart)
    }
}
