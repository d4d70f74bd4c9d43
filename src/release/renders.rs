//! A release's objects at an install, and at an upgrade.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::helm::chart::Chart;
use crate::helm::chart::templates::makes_random_text;
use crate::k8s::Object;
use crate::package::keeper;
use crate::util::text::pattern;

#[derive(Clone, Default)]
pub struct Renders {
    pub installed: Vec<Object>,
    pub upgraded: Vec<Object>,
    /// A second render of the upgrade, which shows what is random.
    pub again: Vec<Object>,
}

impl Renders {
    /// For objects that are the same however they are installed.
    pub fn fixed(objects: Vec<Object>) -> Self {
        Self { upgraded: objects.clone(), again: objects.clone(), installed: objects }
    }

    /// `render` is told whether to render an upgrade. It is called only if that can make a difference.
    pub fn of(
        chart: &Chart,
        values: &Value,
        installed: Vec<Object>,
        mut render: impl FnMut(bool) -> Result<Vec<Object>>,
    ) -> Self {
        // Many charts refuse an upgrade without a cluster to read their passwords from.
        let upgraded = if tells_upgrades_apart(chart) { render(true).ok() } else { None };
        let again = if may_vary(chart, values) { render(upgraded.is_some()).ok() } else { None };
        let upgraded = upgraded.unwrap_or_else(|| installed.clone());
        Self { again: again.unwrap_or_else(|| upgraded.clone()), installed, upgraded }
    }

    pub fn extend(&mut self, other: Self) {
        self.installed.extend(other.installed);
        self.upgraded.extend(other.upgraded);
        self.again.extend(other.again);
    }
}

fn may_vary(chart: &Chart, values: &Value) -> bool {
    static CLOCK_OR_KEY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?-u)[{(|=]-? ?now\b|\bgen(?:CA|SelfSignedCert|SignedCert)"));
    makes_random_text(chart, values) || chart.any_template(|text| CLOCK_OR_KEY.is_match(text))
}

pub fn tells_upgrades_apart(chart: &Chart) -> bool {
    chart.all_templates().any(|(path, text)| {
        let renders_objects = !keeper::is_our_template(path) && !path.ends_with("NOTES.txt");
        renders_objects && (text.contains("Release.IsUpgrade") || text.contains("Release.IsInstall"))
    })
}
