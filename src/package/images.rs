//! `image-missing`: asks the registries for images.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::Package;
use super::settings::Settings;
use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding, Report};
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::util::error::{help_of, problem};
use crate::util::text::count;
use crate::util::threads::side_by_side;

/// For `--check-images` on a release as it is.
pub fn check_all(context: &Context, package: Option<&Package>, images: &BTreeSet<String>) -> Result<Report> {
    require_network(context, "--check-images")?;
    context.status("Checking", count(images.len(), "image"));
    let help = "set the chart's value for this image to one that exists, or copy it to that registry";
    missing(context, &Fetcher::new(context)?, package, images, help)
}

pub fn require_network(context: &Context, flag: &str) -> Result<()> {
    if context.offline {
        bail!(problem(format!("{flag} asks the registries, which --offline forbids"), "leave out one of the two"));
    }
    Ok(())
}

/// Less what the package's settings allow.
pub fn missing(
    context: &Context,
    fetcher: &Fetcher,
    package: Option<&Package>,
    images: &BTreeSet<String>,
    help: &str,
) -> Result<Report> {
    let findings = side_by_side(&Vec::from_iter(images), |image| Ok(judge(image, fetcher.has_image(image), help)))?;
    let mut report = Report::from(Vec::from_iter(findings.into_iter().flatten()));
    Settings::of(context, package)?.allowed.apply(context, &mut report, |_| false);
    Ok(report)
}

fn judge(image: &str, answer: Result<bool>, help: &str) -> Option<Finding> {
    let object = ObjectRef::other("Image", image);
    match answer {
        Ok(true) => None,
        Ok(false) => {
            Some(Finding::error(CheckId::ImageMissing, object, "the registry does not have this image").help(help))
        }
        Err(error) => Some(
            Finding::warning(CheckId::ImageMissing, object, "the registry did not say whether it has this image")
                .detail("cause", format!("{error:#}"))
                .help(help_of(&error).unwrap_or("check the registry's address, and your login for it")),
        ),
    }
}
