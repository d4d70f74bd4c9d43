//! Looks up the tags that a bump has moved, since a rebuilt image is often published days after upstream's.

use anyhow::Result;

use super::Moved;
use crate::k8s::ObjectRef;
use crate::k8s::images::Name;
use crate::package::settings::Settings;
use crate::report::{CheckId, Finding, Report, Severity};
use crate::source::{Fetcher, image_tag};
use crate::util::context::Context;
use crate::util::threads::side_by_side;

/// A warning for each that is missing. Only registries for which the user has a mirror or a login are asked.
pub fn check(context: &Context, fetcher: &Fetcher, moved: &Moved) -> Result<Vec<Finding>> {
    if context.offline {
        return Ok(Vec::new());
    }
    // Values may keep the registry under a key of its own, and the repository alone would mean Docker Hub.
    let has_host = |repository: &str| repository.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']));
    let moves = moved.followed.images.iter().filter(|it| has_host(&it.what));
    let images: Vec<String> = moves.map(|it| format!("{}:{}", it.what, it.to)).collect();
    let findings = side_by_side(&images, |image| Ok(look_up(context, fetcher, image)))?;
    let mut report = Report::from(findings.into_iter().flatten().collect::<Vec<_>>());
    Settings::of(context, moved.target(context)?.package.as_ref())?.allowed.apply(context, &mut report, |_| false);
    Ok(report.findings)
}

fn look_up(context: &Context, fetcher: &Fetcher, image: &str) -> Option<Finding> {
    if !fetcher.has_access_to(image) {
        return None;
    }
    match fetcher.has_image(image) {
        Ok(true) => None,
        Ok(false) => {
            let object = ObjectRef::other("Image", image);
            let finding = Finding::warning(CheckId::ImageMissing, object, "the registry does not have this image")
                .help("wait until it is published, or choose another tag with `crdpack bump --image NAME=TAG`");
            Some(with_lag(fetcher, finding))
        }
        Err(error) => {
            context.note(format!("{image} is not checked: {error:#}"));
            None
        }
    }
}

/// Says how far the registry has got, for each image that `--check-images` has found missing.
pub fn explain(fetcher: &Fetcher, findings: Vec<Finding>) -> Vec<Finding> {
    findings.into_iter().map(|it| if it.severity == Severity::Error { with_lag(fetcher, it) } else { it }).collect()
}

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
