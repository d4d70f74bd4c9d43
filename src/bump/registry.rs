//! `image-missing`: asks the registries for the images that a bump brings in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Moved, Previous};
use crate::helm::chart::Chart;
use crate::helm::render::Helm;
use crate::k8s::images::{self, Name};
use crate::package::images::missing;
use crate::package::target::Target;
use crate::report::{Finding, Severity};
use crate::source::{Fetcher, image_tag};
use crate::util::context::Context;
use crate::util::text::count;

const HELP: &str = "wait until it is published, or choose another tag with `crdpack bump --image NAME=TAG`";

/// With `asks_all`, every new image is looked up, and one that is missing is an error.
pub fn check(
    context: &Context,
    fetcher: &Fetcher,
    previous: &Previous,
    moved: &Moved,
    asks_all: bool,
) -> Result<Vec<Finding>> {
    let target = moved.target(context)?;
    let images = if asks_all {
        let old = images_of(context, &previous.chart, &target)?;
        let added = &images_of(context, &moved.chart, &target)? - &old;
        context.status("Checking", count(added.len(), "new image"));
        added
    } else if context.offline {
        BTreeSet::new()
    } else {
        moved_tags(fetcher, moved)
    };
    let mut findings = Vec::new();
    for finding in missing(context, fetcher, target.package.as_ref(), &images, HELP)?.findings {
        let is_missing = finding.severity == Severity::Error;
        let mut finding = if is_missing { with_lag(fetcher, finding) } else { finding };
        // Only a warning, since a rebuilt image is often published days after upstream's.
        if !asks_all {
            finding.severity = if is_missing { Severity::Warning } else { Severity::Note };
        }
        findings.push(finding);
    }
    Ok(findings)
}

/// Only in registries for which the user has a mirror or a login.
fn moved_tags(fetcher: &Fetcher, moved: &Moved) -> BTreeSet<String> {
    // Values may keep the registry under a key of its own, and the repository alone would mean Docker Hub.
    let moves = moved.followed.images.iter().filter(|it| Name::parse(&it.what).has_host());
    moves.map(|it| format!("{}:{}", it.what, it.to)).filter(|image| fetcher.has_access_to(image)).collect()
}

/// Says how far the registry has got.
fn with_lag(fetcher: &Fetcher, finding: Finding) -> Finding {
    let image = finding.object.name.clone();
    let Name { repository, tag: Some(tag), .. } = Name::parse(&image) else { return finding };
    // Not every registry lets its readers list tags.
    let listed = fetcher.image_tags(&image).unwrap_or_default();
    let found = image_tag::neighbours(tag, &listed);
    match found.older.first() {
        Some(newest) if found.newer.is_empty() => finding
            .detail("lags", format!("the registry's newest tag of this flavour is {newest}, which is behind {tag}"))
            .help(format!("wait until it is published, or add `--image {repository}={newest}` to the bump")),
        _ => finding,
    }
}

/// Those that the chart declares, or renders for any profile.
pub fn images_of(context: &Context, chart: &Chart, target: &Target) -> Result<BTreeSet<String>> {
    let helm = Helm::locate(context)?;
    let (staged, mut found) = (helm.stage(chart)?, chart.declared_images()?);
    let profiles = target.kptfile().into_iter().flat_map(|kptfile| kptfile.profiles.values());
    for options in profiles.map(|profile| target.profile_options(profile)).chain([Ok(target.options.clone())]) {
        // Values that do not render are for the verification to report.
        let objects = staged.render(&options?).unwrap_or_default();
        found.extend(images::references(&objects));
    }
    Ok(found)
}
