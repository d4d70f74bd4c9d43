//! `image-missing`: asks the registries for images.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding};
use crate::source::Fetcher;
use crate::util::context::Context;
use crate::util::error::{help_of, problem};
use crate::util::text::count;
use crate::util::threads::side_by_side;

/// For `--check-images` on a release as it is.
pub fn check_all(context: &Context, images: &BTreeSet<String>) -> Result<Vec<Finding>> {
    require_network(context)?;
    context.status("Checking", count(images.len(), "image"));
    let help = "set the chart's value for this image to one that exists, or copy it to that registry";
    missing(&Fetcher::new(context)?, &Vec::from_iter(images), help)
}

pub fn require_network(context: &Context) -> Result<()> {
    if context.offline {
        bail!(problem("--check-images asks the registries, which --offline forbids", "leave out one of the two"));
    }
    Ok(())
}

pub fn missing(fetcher: &Fetcher, images: &[&String], help: &str) -> Result<Vec<Finding>> {
    let findings = side_by_side(images, |image| Ok(judge(image, fetcher.has_image(image), help)))?;
    Ok(findings.into_iter().flatten().collect())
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
