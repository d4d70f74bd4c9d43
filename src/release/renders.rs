//! A release's objects at an install, and at an upgrade.

use anyhow::Result;

use crate::chart::Chart;
use crate::crd::keeper;
use crate::kube::Object;

#[derive(Clone, Default)]
pub struct Renders {
    pub installed: Vec<Object>,
    pub upgraded: Vec<Object>,
}

impl Renders {
    /// For objects that are the same however they are installed.
    pub fn fixed(objects: Vec<Object>) -> Self {
        Self { upgraded: objects.clone(), installed: objects }
    }

    /// `render` is told whether to render an upgrade. It is called only if that can make a difference.
    pub fn of(chart: &Chart, installed: Vec<Object>, mut render: impl FnMut(bool) -> Result<Vec<Object>>) -> Self {
        // Many charts refuse an upgrade without a cluster to read their passwords from.
        if tells_upgrades_apart(chart)
            && let Ok(upgraded) = render(true)
        {
            return Self { installed, upgraded };
        }
        Self::fixed(installed)
    }

    pub fn extend(&mut self, other: Self) {
        self.installed.extend(other.installed);
        self.upgraded.extend(other.upgraded);
    }
}

pub fn tells_upgrades_apart(chart: &Chart) -> bool {
    let family = chart.family().unwrap_or_default();
    family.iter().flat_map(|member| member.chart.templates()).any(|(path, text)| {
        let renders_objects = !keeper::is_our_template(path) && !path.ends_with("NOTES.txt");
        renders_objects && (text.contains("Release.IsUpgrade") || text.contains("Release.IsInstall"))
    })
}
