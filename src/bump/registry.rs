//! `image-missing`: asks the registries for the images that a bump brings in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Moved, Previous};
use crate::helm::chart::Chart;
use crate::helm::render::Helm;
use crate::k8s::ObjectRef;
use crate::k8s::images::{self, Name};
use crate::package::settings::Settings;
use crate::package::target::Target;
use crate::release::images::missing;
use crate::report::{CheckId, Finding, Report, Severity};
use crate::source::{Fetcher, image_tag};
use crate::util::context::Context;
use crate::util::text::count;
use crate::util::threads::side_by_side;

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
    let mut report = Report::from(if asks_all {
        let old = images_of(context, &previous.chart, &target)?;
        let new = images_of(context, &moved.chart, &target)?;
        let added: Vec<&String> = new.difference(&old).collect();
        context.status("Checking", count(added.len(), "new image"));
        missing(fetcher, &added, HELP)?
    } else {
        check_moved_tags(context, fetcher, moved)?
    });
    Settings::of(context, target.package.as_ref())?.allowed.apply(context, &mut report, |_| false);
    let explain = |it: Finding| if it.severity == Severity::Error { with_lag(fetcher, it) } else { it };
    Ok(report.findings.into_iter().map(explain).collect())
}

/// A warning for each tag that is missing, since a rebuilt image is often published days after upstream's.
/// Only registries for which the user has a mirror or a login are asked.
fn check_moved_tags(context: &Context, fetcher: &Fetcher, moved: &Moved) -> Result<Vec<Finding>> {
    if context.offline {
        return Ok(Vec::new());
    }
    // Values may keep the registry under a key of its own, and the repository alone would mean Docker Hub.
    let has_host = |repository: &str| repository.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']));
    let moves = moved.followed.images.iter().filter(|it| has_host(&it.what));
    let images: Vec<String> = moves.map(|it| format!("{}:{}", it.what, it.to)).collect();
    let findings = side_by_side(&images, |image| Ok(look_up(context, fetcher, image)))?;
    Ok(findings.into_iter().flatten().collect())
}

fn look_up(context: &Context, fetcher: &Fetcher, image: &str) -> Option<Finding> {
    if !fetcher.has_access_to(image) {
        return None;
    }
    match fetcher.has_image(image) {
        Ok(true) => None,
        Ok(false) => {
            let object = ObjectRef::other("Image", image);
            let finding = Finding::warning(CheckId::ImageMissing, object, "the registry does not have this image");
            Some(with_lag(fetcher, finding.help(HELP)))
        }
        Err(error) => {
            context.note(format!("{image} is not checked: {error:#}"));
            None
        }
    }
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
