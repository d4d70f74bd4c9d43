//! Which of an umbrella's values becomes a HelmRelease's `upgrade.crds`.
//!
//! Each likely value is set to a mark of its own, and one more render shows where the marks land.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::gitops::flux::HelmRelease;
use crate::helm::chart::{Chart, values};
use crate::helm::render::Helm;
use crate::k8s::{Lookup, Object};
use crate::package::target::Target;
use crate::util::value::set_at;

const MARK: &str = "crdpack-mark-";
/// A map with one of these describes a package, and may take Flux's settings though it has none yet.
const PACKAGE_KEYS: [&str; 6] = ["flux", "sourceType", "git", "helmRepo", "chart", "dependsOn"];

/// The path of the value, by the HelmRelease's `namespace/name`.
pub type CrdSettingPaths = BTreeMap<String, Vec<String>>;

/// An umbrella that refuses the marks gives none. `releases` are the HelmReleases' names.
pub fn find(helm: &Helm, umbrella: &Target, releases: &[&str]) -> CrdSettingPaths {
    let Ok((paths, objects)) = render_marked(helm, umbrella, releases) else { return BTreeMap::new() };
    let objects = super::surroundings::as_installed(&objects, umbrella);
    let setting = |release: HelmRelease<'_>| {
        let index: usize = release.spec()["upgrade"]["crds"].text().strip_prefix(MARK)?.parse().ok()?;
        Some((release.key().to_string(), paths.get(index)?.clone()))
    };
    HelmRelease::among(&objects).filter_map(setting).collect()
}

fn render_marked(helm: &Helm, umbrella: &Target, releases: &[&str]) -> Result<(Vec<Vec<String>>, Vec<Object>)> {
    let mut marked = umbrella.options.supplied_values()?;
    let all = values::merged([&umbrella.chart.values()?, &marked]);
    let paths = candidates(&all, &[], releases);
    if paths.is_empty() {
        return Ok(Default::default());
    }
    for (index, path) in paths.iter().enumerate() {
        set_at(&mut marked, path, format!("{MARK}{index}").into());
    }
    let mut files = umbrella.chart.files().clone();
    files.remove("values.schema.json");
    let objects = helm.render(&Chart::new(files)?, &umbrella.options.with_only(marked))?;
    Ok((paths.iter().map(|path| path.iter().map(|key| (*key).to_owned()).collect()).collect(), objects))
}

fn candidates<'v>(values: &'v Value, path: &[&'v str], releases: &[&str]) -> Vec<Vec<&'v str>> {
    let is_package = PACKAGE_KEYS.iter().any(|key| values.get(key).is_some());
    let is_release = values.get("enabled").is_some() && path.last().is_some_and(|key| releases.contains(key));
    let mut found = Vec::new();
    if values["upgrade"].is_object() {
        found.push([path, &["upgrade", "crds"]].concat());
    } else if is_package || is_release {
        found.push([path, &["flux", "upgrade", "crds"]].concat());
    }
    if path.is_empty() || !is_package {
        let maps = values.entries().filter(|(key, value)| value.is_object() && !matches!(*key, "flux" | "values"));
        found.extend(maps.flat_map(|(key, value)| candidates(value, &[path, &[key]].concat(), releases)));
    }
    found
}
