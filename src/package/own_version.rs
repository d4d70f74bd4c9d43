//! The package's own version, when it changes and upstream stays.

use anyhow::Result;

use super::Kptfile;
use super::tree::{CHANGELOG, Tree, in_chart};
use crate::bump::merge::changelog;
use crate::source::version::{Version, without_v};
use crate::yaml;

/// `-bb.1` becomes `-bb.2`. Without a suffix, only a chart with no upstream knows that its next version is free.
pub fn next(version: &str, kptfile: &Kptfile) -> Option<String> {
    let next_revision = || {
        let suffix = format!("-{}.", kptfile.suffix.as_ref()?);
        let (release, revision) = version.rsplit_once(&suffix)?;
        Some(format!("{release}{suffix}{}", revision.parse::<u32>().ok()?.checked_add(1)?))
    };
    let next_patch = || {
        let now = Version::parse(version).filter(|now| kptfile.upstream.is_none() && !now.is_prerelease())?;
        let v = version.strip_suffix(without_v(version))?;
        Some(format!("{v}{}.{}.{}", now.major, now.minor, now.patch.checked_add(1)?))
    };
    next_revision().or_else(next_patch)
}

/// Gives the new version, if the package has a next one.
pub fn raise(tree: &mut Tree) -> Result<Option<String>> {
    let Some(version) = next(tree.chart()?.version(), &tree.kptfile()?) else { return Ok(None) };
    tree.edit(&in_chart("Chart.yaml"), |text| yaml::edit::set(text, &["version"], &version.as_str().into()))?;
    Ok(Some(version))
}

/// The same, with `change` as its entry in the changelog, if there is one.
pub fn raise_for(tree: &mut Tree, change: &str) -> Result<Option<String>> {
    let Some(version) = raise(tree)? else { return Ok(None) };
    add_to_changelog(tree, &version, &[change.into()]);
    Ok(Some(version))
}

/// Does nothing if the package has no changelog, or that has the version already.
pub fn add_to_changelog(tree: &mut Tree, version: &str, items: &[String]) {
    let today = jiff::Zoned::now().date();
    if let Some(edited) = tree.get(CHANGELOG).and_then(|it| changelog::add_entry(it, version, today, items)) {
        tree.write(CHANGELOG, edited);
    }
}
