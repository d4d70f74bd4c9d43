//! `crd-unprotected`: CRDs in the release's manifest that Helm would delete.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::checks::Release;
use crate::crd::{Crd, DIGEST};
use crate::helm::chart::Chart;
use crate::k8s::Place;
use crate::package::keeper::{self, Keepers};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::{self, pattern};

const ID: CheckId = CheckId::CrdUnprotected;
const KEEP: &str = "`helm.sh/resource-policy: keep`";
const PACKAGE_IT: &str = "package the chart with `crdpack init`, which moves them to crds/";

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Rendered YAML may never pass through Helm.
    let Some(chart) = release.chart else { return Vec::new() };
    if !release.installer.runs_helm() {
        return Vec::new();
    }
    let keepers = Keepers::of(chart, release.values);
    let is_package = release.has_kptfile || keeper::is_in(chart);
    let mut by_remedy: BTreeMap<String, Vec<Crd<'_>>> = BTreeMap::new();
    for crd in release.crds().filter(|crd| release.installer.spares(crd).is_none() && !crd.is_hook()) {
        let remedy = if crd.origin.place == Place::Template {
            remedy_in_template(chart, crd).unwrap_or_else(|| remedy_without_value(release, is_package))
        } else if keepers.manage(crd) && crd.annotation(DIGEST).is_some() {
            // To a file of upstream's, the keeper adds `keep` itself.
            format!("leave {KEEP} as `crdpack sync` wrote it: no edit or post-renderer may change it")
        } else {
            continue;
        };
        by_remedy.entry(remedy).or_default().push(crd);
    }
    by_remedy.iter().filter_map(|(remedy, crds)| finding(release, is_package, remedy, crds)).collect()
}

/// A value that the template reads, and that can add the annotation.
fn remedy_in_template(chart: &Chart, crd: Crd<'_>) -> Option<String> {
    // An `if` on one value, with no other action between it and the annotation.
    static KEEP_SWITCH: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"\bif\s+\$?\.Values\.(\w+(?:\.\w+)*)\s*-?\}\}(?:\{?[^{])*?\{?helm\.sh/resource-policy\W+keep")
    });
    static ANNOTATIONS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\.Values\.((?:\w+\.)*\w*[aA]nnotations)\b"));
    let template = chart.source_of(&crd.origin.file).unwrap_or_default();
    let (mut subcharts, mut file) = (String::new(), crd.origin.file.as_str());
    while let Some((key, inner)) = file.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        (subcharts, file) = (format!("{subcharts}{key}."), inner);
    }
    let from_top =
        |path: &str| if path.starts_with("global.") { path.to_owned() } else { format!("{subcharts}{path}") };
    if let Some(found) = KEEP_SWITCH.captures(template) {
        return Some(format!("set the value `{}` to true", from_top(&found[1])));
    }
    // Annotations that are not only the CRDs' would keep the whole release.
    let mut paths = ANNOTATIONS.captures_iter(template).map(|found| from_top(&found[1]));
    paths.find(|path| path.to_lowercase().contains("crd")).map(|path| format!("add {KEEP} to the value `{path}`"))
}

fn remedy_without_value(release: &Release<'_>, is_package: bool) -> String {
    if release.installer.is_flux() {
        format!("add the annotation {KEEP} with a patch under the HelmRelease's `postRenderers`")
    } else if is_package {
        format!(
            "add `strip: true` under `crds:` in kptfile and run `crdpack sync`, which moves them to crds/ or gives them \
             {KEEP}. A CRD of a shared API must also be in `crds.include`"
        )
    } else {
        PACKAGE_IT.to_owned()
    }
}

fn finding(release: &Release<'_>, is_package: bool, remedy: &str, crds: &[Crd<'_>]) -> Option<Finding> {
    let first = crds.first()?;
    // Many charts do this on purpose, but a package promises to keep its users' data.
    let severity = if is_package { Severity::Warning } else { Severity::Note };
    let message = format!("`helm uninstall` deletes {}, with all stored objects", text::count(crds.len(), "CRD"));
    let finding = Finding::new(severity, ID, first.id(), message)
        .detail("CRDs", text::some_of(crds.iter().map(|crd| crd.name()), 4))
        .detail("cause", format!("the manifest lacks {KEEP}, so an upgrade that drops a CRD can delete it too"))
        .at(release.locate(first, &["metadata", "name"]));
    Some(match remedy {
        PACKAGE_IT => finding.edit_or(format!("annotate them {KEEP} in their template, or {PACKAGE_IT}"), PACKAGE_IT),
        _ => finding.help(remedy),
    })
}
