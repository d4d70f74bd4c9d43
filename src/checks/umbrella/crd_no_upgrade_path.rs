//! `crd-no-upgrade-path` under Flux, where the remedy is a value of the umbrella.

use super::Package;
use crate::kube::value::nested;
use crate::kube::yaml;
use crate::report::Finding;

pub const ID: &str = "crd-no-upgrade-path";

/// Rewords the release's finding. `setting` is the umbrella's value that becomes the HelmRelease's `upgrade.crds`.
pub fn advise(finding: &mut Finding, package: &Package<'_>, setting: Option<&[String]>) {
    finding.message = finding.message.replace("`helm upgrade`", "Flux");
    finding.locations.push(package.location());
    let Some(setting) = setting else {
        finding.help = format!("set `spec.upgrade.crds: CreateReplace` in the HelmRelease {}", package.release.key());
        return;
    };
    let keys: Vec<&str> = setting.iter().map(String::as_str).collect();
    let escaped: Vec<String> = keys.iter().map(|key| key.replace('.', r"\.")).collect();
    let values = yaml::to_string(&nested(&keys, "CreateReplace".into()));
    finding.help = format!(
        "give the umbrella `--set {}=CreateReplace`, or these values:\n{}",
        escaped.join("."),
        values.trim_end()
    );
}
