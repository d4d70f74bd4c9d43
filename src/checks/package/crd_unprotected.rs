//! `crd-unprotected`: CRDs in the release's manifest that Helm would delete.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::checks::Release;
use crate::crd::{Crd, DIGEST, RESOURCE_POLICY};
use crate::helm::chart::Chart;
use crate::k8s::Place;
use crate::package::keeper::{self, Keepers};
use crate::report::{CheckId, Finding, Severity};
use crate::util::text::{self, pattern};

const ID: CheckId = CheckId::CrdUnprotected;
const PACKAGE_IT: &str = "package the chart with `crdpack init`, which moves them to crds/";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Remedy {
    /// The template reads this value, which turns `keep` on.
    KeepValue(String),
    /// The template reads this value, a map of annotations.
    AnnotationsValue(String),
    NoValue,
    /// The keeper renders it, and something has removed the annotation that its file had.
    Restore,
}

pub fn check(release: &Release<'_>) -> Vec<Finding> {
    // Rendered YAML may never pass through Helm.
    let Some(chart) = release.chart else { return Vec::new() };
    if !release.installer.runs_helm() {
        return Vec::new();
    }
    let keepers = Keepers::of(chart, release.values);
    let mut by_remedy: BTreeMap<Remedy, Vec<Crd<'_>>> = BTreeMap::new();
    for crd in release.crds().filter(|crd| release.installer.spares(crd).is_none() && !crd.is_hook()) {
        if crd.origin.place == Place::Template {
            by_remedy.entry(remedy_in_template(chart, crd)).or_default().push(crd);
        } else if keepers.manage(crd) && crd.annotation(DIGEST).is_some() {
            // To a file of upstream's, the keeper adds `keep` itself.
            by_remedy.entry(Remedy::Restore).or_default().push(crd);
        }
    }
    let is_package = release.has_kptfile || keeper::is_in(chart);
    by_remedy.iter().filter_map(|(remedy, crds)| finding(release, is_package, remedy, crds)).collect()
}

fn remedy_in_template(chart: &Chart, crd: Crd<'_>) -> Remedy {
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
        return Remedy::KeepValue(from_top(&found[1]));
    }
    // Annotations that are not only the CRDs' would keep the whole release.
    let mut paths = ANNOTATIONS.captures_iter(template).map(|found| from_top(&found[1]));
    paths.find(|path| path.to_lowercase().contains("crd")).map_or(Remedy::NoValue, Remedy::AnnotationsValue)
}

fn finding(release: &Release<'_>, is_package: bool, remedy: &Remedy, crds: &[Crd<'_>]) -> Option<Finding> {
    let first = crds.first()?;
    // Many charts do this on purpose, but a package promises to keep its users' data.
    let severity = if is_package { Severity::Warning } else { Severity::Note };
    let message = format!("`helm uninstall` deletes {}, with all stored objects", text::count(crds.len(), "CRD"));
    let cause =
        format!("the manifest lacks `{RESOURCE_POLICY}: keep`, so an upgrade that drops a CRD can delete it too");
    let finding = Finding::new(severity, ID, first.id(), message)
        .detail("CRDs", text::some_of(crds.iter().map(|crd| crd.name()), 4))
        .detail("cause", cause)
        .help(help(release, is_package, remedy));
    let finding = match remedy {
        Remedy::NoValue if !is_package && !release.installer.is_flux() => finding
            .edit_or(format!("annotate them `{RESOURCE_POLICY}: keep` in their template, or {PACKAGE_IT}"), PACKAGE_IT),
        _ => finding,
    };
    Some(finding.at(release.locate(first, &["metadata", "name"])))
}

fn help(release: &Release<'_>, is_package: bool, remedy: &Remedy) -> String {
    let keep = format!("`{RESOURCE_POLICY}: keep`");
    match remedy {
        Remedy::KeepValue(path) => format!("set the value `{path}` to true"),
        Remedy::AnnotationsValue(path) => format!("add {keep} to the value `{path}`"),
        Remedy::NoValue if release.installer.is_flux() => {
            format!("add the annotation {keep} with a patch under the HelmRelease's `postRenderers`")
        }
        Remedy::NoValue if is_package => format!(
            "add `strip: true` under `crds:` in kptfile and run `crdpack sync`, which moves them to crds/ or gives them \
             {keep}. A CRD of a shared API must also be in `crds.include`"
        ),
        Remedy::NoValue => PACKAGE_IT.to_owned(),
        Remedy::Restore => format!("leave {keep} as `crdpack sync` wrote it: no edit or post-renderer may change it"),
    }
}
