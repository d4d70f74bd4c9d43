//! Renders a chart as an upgrade does, where that can differ from an install.

use anyhow::Result;

use crate::chart::Chart;
use crate::crd::keeper;
use crate::render::{Helm, Staged};

/// Gives `render` the chart as an upgrade. Many charts refuse that without a cluster to read their passwords from, and
/// then it gets the chart as an install.
pub fn or_installed<'a, T>(helm: &'a Helm, chart: &Chart, render: impl Fn(Staged<'a>) -> Result<T>) -> Result<T> {
    if tells_upgrades_apart(chart)
        && let Ok(rendered) = render(helm.stage(chart)?.for_upgrade())
    {
        return Ok(rendered);
    }
    render(helm.stage(chart)?)
}

pub fn tells_upgrades_apart(chart: &Chart) -> bool {
    let family = chart.family().unwrap_or_default();
    family.iter().flat_map(|member| member.chart.templates()).any(|(path, text)| {
        let renders_objects = !keeper::is_our_template(path) && !path.ends_with("NOTES.txt");
        renders_objects && (text.contains("Release.IsUpgrade") || text.contains("Release.IsInstall"))
    })
}
